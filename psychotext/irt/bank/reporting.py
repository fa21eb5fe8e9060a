"""How abilities are reported: the reporting scale, and the cuts that divide it into levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from psychotext.exceptions import OptionError
from psychotext.findings import quoted
from psychotext.irt.latent.population import Population
from psychotext.irt.scoring.scores import Method

_FARTHEST_CUT = 6  # standard deviations from the mean ability


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Scale:
    """A scale score is ``slope * theta + intercept``, rounded to a multiple of ``step`` and then bounded.

    A step of zero means no rounding, and a bound of None means no bound.
    """

    slope: float
    intercept: float
    low: float | None = None
    high: float | None = None
    step: float = 0.0

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.low, self.high) if bound is not None]
        if not all(map(_is_number, (self.slope, self.intercept, self.step, *bounds))):
            raise OptionError("The scale's mean, sd, bounds and step must be finite numbers.")
        if self.slope <= 0 or self.step < 0:
            raise OptionError("The scale's sd must be above zero, and its step zero or more.")

    @classmethod
    def standardising(
        cls,
        population: Population,
        mean: float,
        sd: float,
        low: float | None,
        high: float | None,
        step: float | None,
    ) -> Self:
        """The scale on which the population has this mean and sd."""
        given = cls(sd, mean, low, high, step or 0.0)
        if not given.bounds[0] < mean < given.bounds[1]:
            raise OptionError(f"The scale's mean, {mean:g}, must lie between its low and its high.")
        if step is None:  # whole numbers, or as many decimals as give ten steps to a standard deviation
            step = min(10.0 ** (math.floor(math.log10(sd)) - 1), 1.0)
        return replace(given, step=step).rescaled(population.sd, population.mean)

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    def scores(self, theta: np.ndarray) -> np.ndarray:
        exact = self.slope * np.asarray(theta, dtype=float) + self.intercept
        rounded = (np.floor(exact / self.step + 0.5) * self.step).round(10) if self.step else exact
        return rounded.clip(*self.bounds)

    def rescaled(self, slope: float, intercept: float) -> Self:
        """The same scale scores, from abilities that have become ``slope * theta + intercept``."""
        return replace(
            self, slope=self.slope / slope, intercept=self.intercept - self.slope * intercept / slope
        )


_THETA = Scale(1.0, 0.0)


@dataclass(frozen=True)
class Reporting:
    """``cuts`` gives each level's lowest score, in ascending order: a scale score, or else a theta.

    ``method`` is how the reported abilities are estimated.
    """

    scale: Scale | None = None
    cuts: Mapping[str, float] = field(default_factory=dict)
    method: Method = "eap"

    def __bool__(self) -> bool:
        return self.scale is not None or bool(self.cuts)

    @property
    def levels(self) -> list[str]:
        """The names of the levels, lowest first. There is one more than there are cuts."""
        return [f"below {next(iter(self.cuts))}", *self.cuts] if self.cuts else []

    @property
    def thresholds(self) -> np.ndarray:
        """The theta at which each level begins. It allows for rounding: 449.5 is reported as 450."""
        scale, cuts = self.scale or _THETA, np.array([*self.cuts.values()], dtype=float)
        if scale.step:
            cuts = (np.ceil((cuts / scale.step).round(9)) - 0.5) * scale.step
        return (cuts - scale.intercept) / scale.slope

    def level_of(self, theta: np.ndarray) -> pd.Categorical:
        """The level of the reported score, so that nobody is shown a passing score and a fail."""
        scores = (self.scale or _THETA).scores(theta)
        positions = np.searchsorted([*self.cuts.values()], scores, side="right")
        return pd.Categorical.from_codes(np.where(np.isnan(scores), -1, positions), self.levels, ordered=True)

    def columns(self, theta: np.ndarray, se: np.ndarray) -> dict[str, Any]:
        """Those of ``scale_score``, ``scale_se`` and ``level`` that apply."""
        columns: dict[str, Any] = {}
        if self.scale is not None:
            errors = np.where(np.isnan(theta), np.nan, self.scale.slope * np.asarray(se))
            scores = self.scale.scores(theta)
            columns = {"scale_score": np.where(np.isinf(scores), np.nan, scores), "scale_se": errors}
        return columns | ({"level": self.level_of(theta)} if self.cuts else {})

    def with_scale(self, scale: Scale, population: Population | None) -> "Reporting":
        """The cuts stay at the same abilities, and are restated on the new scale."""
        cuts = (scale.slope * self.thresholds + scale.intercept).round(8)
        if scale.step:
            cuts = np.ceil((cuts / scale.step).round(8)) * scale.step
        return replace(self, scale=scale).with_cuts(dict(zip(self.cuts, cuts, strict=True)), population)

    def completed_by(self, other: "Reporting") -> "Reporting":
        """This one, with the other's cuts if it has none, and with all of the other if it is empty."""
        if self.cuts:
            return self
        return (
            other if self.scale is None else replace(other.with_scale(self.scale, None), method=self.method)
        )

    def with_cuts(self, cuts: Mapping[str, float] | pd.Series, population: Population | None) -> "Reporting":
        """With a population, a cut is also refused if nearly everyone would fall on one side of it."""
        if not isinstance(cuts, Mapping | pd.Series) or not all(_is_number(cut) for _, cut in cuts.items()):
            raise OptionError('Give each cut a name and a finite number, as in {"pass": 450}.')
        ordered = sorted((round(float(cut), 8), str(name).strip()) for name, cut in cuts.items())
        result = replace(self, cuts={name: cut for cut, name in ordered})
        if "" in result.cuts or (ordered and len(set(result.levels)) <= len(ordered)):
            raise OptionError("Every cut needs a name of its own.")
        scale, names = self.scale or _THETA, pd.Index(list(result.cuts))
        for (cut, name), theta in zip(ordered, result.thresholds, strict=True):
            if not scale.bounds[0] < cut <= scale.bounds[1]:
                end, bound = ("highest", scale.high) if cut > scale.bounds[1] else ("lowest", scale.low)
                raise OptionError(
                    f'The cut "{name}" at {cut:g} is impossible: the {end} scale score is {bound:g}, so '
                    "everyone would be on one side of it. Move it inside the scale."
                )
            if population is not None and abs(theta - population.mean) > _FARTHEST_CUT * population.sd:
                unit = "scale scores" if self.scale else "theta, since the bank has no reporting scale,"
                raise OptionError(
                    f'The cut "{name}" at {cut:g} is out of everyone\'s reach. Cuts are in {unit} and the '
                    f"mean is {scale.slope * population.mean + scale.intercept:.4g}, with an sd of "
                    f"{scale.slope * population.sd:.4g}. Move the cut, or set the scale first. For a raw "
                    "score, look up its equivalent in the score table."
                )
        if len(empty := names[:-1][np.diff(result.thresholds) == 0]):
            raise OptionError(
                f"Nobody could be at the level {quoted(empty)}: the next cut is at the same reported score. "
                "Move one of them."
            )
        return result

    def rescaled(self, slope: float, intercept: float) -> "Reporting":
        """The same scale scores and levels, from abilities that have become ``slope * theta + intercept``."""
        if self.scale is not None:
            return replace(self, scale=self.scale.rescaled(slope, intercept))
        return replace(self, cuts={name: slope * cut + intercept for name, cut in self.cuts.items()})

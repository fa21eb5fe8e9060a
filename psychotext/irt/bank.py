"""Calibrated items, and what can be done with them."""

import warnings
from collections.abc import Mapping
from os import PathLike
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from psychotext.data import matrix as mx
from psychotext.data.responses import Responses, as_table
from psychotext.exceptions import ConvergenceWarning, DataError, DataWarning, OptionError
from psychotext.findings import counted, facts_text, html_repr, quoted
from psychotext.irt import tables
from psychotext.irt.latent import Grid, Latent
from psychotext.irt.models import get_model
from psychotext.irt.models.base import ItemModel
from psychotext.irt.priors import Prior, describe_priors
from psychotext.irt.scoring import METHODS, score_matrix
from psychotext.runtime import row_blocks


class Calibration(NamedTuple):
    """What a bank remembers of the fit that made it."""

    n_persons: float
    converged: bool


class ItemBank:
    """Item parameters with their metric, priors and ability distribution. Immutable.

    Get one from `psychotext.fit_irt`, `psychotext.load` or `ItemBank.from_frame`. An item without
    an estimate stays in the bank as NaN and takes no part in scores.
    """

    __slots__ = ("_calibration", "_latent", "_model", "_priors", "_stored")

    def __init__(
        self,
        model: ItemModel,
        stored: pd.DataFrame,
        latent: Latent,
        priors: Mapping[str, Prior],
        calibration: Calibration | None = None,
    ) -> None:
        self._calibration = calibration
        self._model = model
        self._stored = stored
        self._latent = latent
        self._priors = dict(priors)

    @staticmethod
    def from_frame(
        table: pd.DataFrame, *, D: float | None = None, mean: float = 0.0, sd: float = 1.0
    ) -> "ItemBank":
        """A bank of parameters from elsewhere.

        Parameters
        ----------
        table : DataFrame
            By item id, with ``b`` and optionally ``a``, ``c`` (or ``g``) and ``u``; or with ``slope``
            and ``intercept`` (or ``a1`` and ``d``) in place of ``a`` and ``b``.
        D : float
            The constant that multiplies the slopes: 1 or 1.702. An a/b table needs it here or in a
            column ``D``; a slope-intercept table defaults to 1.
        mean, sd : float
            The ability distribution, used as the prior of EAP and MAP scores.

        Examples
        --------
        >>> import pandas as pd, psychotext as pt
        >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"a": [1.0], "b": [0.5]}, index=["q1"]), D=1.702)
        >>> float(bank.items.loc["q1", "a"])
        1.702
        """
        if not (np.isfinite(mean) and 0 < sd < np.inf):
            raise OptionError("mean must be finite and sd above zero.")
        stored = tables.read_parameters(table, D).assign(n=np.nan, flags="")
        return ItemBank(get_model(tables.simplest_model(stored)), stored, Latent(float(mean), float(sd)), {})

    @property
    def model(self) -> str:
        """The model's name, such as ``"3pl"``."""
        return self._model.name

    @property
    def metric(self) -> str:
        """The metric of `items`."""
        return tables.METRIC

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The priors under which the items were calibrated."""
        return MappingProxyType(self._priors)

    @property
    def latent_mean(self) -> float:
        """The mean of ability."""
        return self._latent.mean

    @property
    def latent_variance(self) -> float:
        """The variance of ability."""
        return self._latent.sd**2

    @property
    def items(self) -> pd.DataFrame:
        """By item id: a, b, c, their standard errors, n and flags; u too, unless it is always 1.

        The metric is logistic, D = 1. A fixed parameter, or one at a bound, has no standard error.
        """
        table = self._stored[[*tables.shown_columns(self._stored, ["a", "b"]), "n", "flags"]].copy()
        table.attrs["metric"] = self.metric
        return table

    def parameters(self, *, form: str = "difficulty", D: float = 1.0) -> pd.DataFrame:
        """The parameters in another form or metric, labelled by a column ``D``.

        Parameters
        ----------
        form : {"difficulty", "slope-intercept"}
            The logit is ``D * a * (theta - b)``, or ``D * (slope * theta + intercept)``.
        D : float
            1.702 gives the normal metric.
        """
        return tables.parameter_form(self._stored, form, D)

    def probability(self, theta: Any) -> pd.DataFrame:
        """The probability of a right answer: abilities x items."""
        theta = _abilities(theta)
        return self._by_theta(np.exp(self._model.log_probabilities(self._values(), theta)[:, 1]), theta)

    def information(self, theta: Any) -> pd.DataFrame:
        """Each item's Fisher information: abilities x items. A row's sum is the test information."""
        theta = _abilities(theta)
        return self._by_theta(self._model.information(self._values(), theta), theta)

    @property
    def marginal_reliability(self) -> float:
        """The mean over the ability distribution of I / (I + 1 / variance), I being test information.

        Where persons met different items, each item counts by the share of persons who met it.
        """
        grid = Grid(121)
        information = self._typical_information(self._latent.nodes(grid))
        return float(np.exp(grid.log_weights) @ (information / (information + 1 / self.latent_variance)))

    def score(self, responses: Any, *, method: str = "eap") -> pd.DataFrame:
        """Estimate abilities. Items are matched by id, and any may be absent.

        Parameters
        ----------
        responses : Responses, DataFrame, array, Series or dict
            A Series or dict by item id is one person.
        method : {"eap", "map", "ml", "wle"}
            The posterior mean or mode, maximum likelihood, or Warm's weighted likelihood.

        Returns
        -------
        DataFrame
            By person id, in the order given: ``theta``, ``se``, ``n`` (answers used), ``n_correct`` and
            ``flags``. An estimate that does not exist is NaN with the flag ``no_estimate``. With
            ``no_answers``, EAP and MAP are the prior's mean.
        """
        if not isinstance(method, str) or (method := method.lower()) not in METHODS:
            raise OptionError(f"There is no scoring method {method!r}. Choose from {quoted(METHODS)}.")
        if self._calibration is not None and not self._calibration.converged:
            warnings.warn(
                "These scores rest on a fit that did not converge.", ConvergenceWarning, stacklevel=2
            )
        table = as_table(responses)
        values = self._values()
        calibrated = ~np.isnan(values).any(axis=1)
        scores = self._aligned(table.scores, table.items, calibrated)
        theta, se = score_matrix(self._model, values[calibrated], self._latent, scores, method)

        answered, right = mx.row_counts(scores), mx.row_counts(scores, mx.RIGHT)
        if method in ("eap", "map"):
            theta[answered == 0], se[answered == 0] = self._latent.mean, self._latent.sd
        kinds = ["", "all_wrong", "all_right", "no_answers"]
        flags = np.array([*kinds, *(f"{kind};no_estimate".lstrip(";") for kind in kinds)], dtype=object)
        kind = np.select([answered == 0, right == answered, right == 0], [3, 2, 1])
        columns = {"theta": theta, "se": se, "n": answered, "n_correct": right}
        return pd.DataFrame(
            {**columns, "flags": flags[kind + 4 * np.isnan(theta)]}, index=table.persons.copy()
        )

    def simulate(self, n_persons: int | None = None, *, theta: Any = None, seed: Any = None) -> Responses:
        """Simulated answers to every calibrated item.

        Parameters
        ----------
        n_persons : int, optional
            How many persons to draw from the bank's ability distribution.
        theta : sequence or Series, optional
            Their abilities instead. A Series gives the person ids.
        seed : int or numpy Generator, optional
            For a draw that can be repeated.
        """
        if (n_persons is None) == (theta is None) or (n_persons is not None and n_persons < 1):
            raise OptionError("Pass either a positive n_persons or theta=.")
        generator = np.random.default_rng(seed)
        persons = theta.index if isinstance(theta, pd.Series) else None
        if theta is None:
            theta = generator.normal(self._latent.mean, self._latent.sd, n_persons)
        theta, values = _abilities(theta), self._values()
        calibrated = ~np.isnan(values).any(axis=1)
        scores = np.empty((len(theta), calibrated.sum()), dtype=np.int8)
        for rows in row_blocks(len(theta), 2**16 // len(values)):
            chance = np.exp(self._model.log_probabilities(values[calibrated], theta[rows])[:, 1]).T
            scores[rows] = generator.random(chance.shape) < chance
        return Responses.from_wide(
            pd.DataFrame(scores, index=persons, columns=self._stored.index[calibrated])
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bank as versioned JSON, which `psychotext.load` reads."""
        from psychotext.storage.bank import save_bank

        save_bank(self, path)

    def summary(self) -> str:
        """The model, its metric and priors, and the item table, as text."""
        return f"{self._heading()}\n\n{self.items.to_string(float_format='{:.3f}'.format, max_rows=100)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._model.title}, {counted(len(self._stored), 'item')}>"

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return html_repr(self._heading(), self.items)

    def _facts(self) -> dict[str, str]:
        return {
            "Model": f"{self._model.title}, {counted(len(self._stored), 'item')}",
            "Metric": self.metric,
            "Priors": describe_priors(self._priors),
            "Ability": f"normal, mean {self.latent_mean:.4g}, variance {self.latent_variance:.4g}",
        }

    def _heading(self) -> str:
        return facts_text(self._facts())

    def _values(self) -> np.ndarray:
        return self._model.from_report(self._stored[list(self._model.reported)].to_numpy())

    def _typical_information(self, theta: np.ndarray) -> np.ndarray:
        """Test information, each item counted by the share of persons who met it."""
        exposure = (
            1.0 if self._calibration is None else self._stored[["n"]].to_numpy() / self._calibration.n_persons
        )
        return np.nansum(self._model.information(self._values(), theta) * exposure, axis=0)

    def _by_theta(self, by_item: np.ndarray, theta: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(by_item.T, index=pd.Index(theta, name="theta"), columns=self._stored.index.copy())

    def _aligned(self, scores: mx.Matrix, items: pd.Index, calibrated: np.ndarray) -> mx.Matrix:
        """The scores with one column per calibrated item, in the bank's order."""
        ids, given = self._stored.index.astype(str), items.astype(str)
        columns = given.get_indexer(ids[calibrated])
        if (columns < 0).all():
            raise DataError(
                f"None of the items answered ({quoted(items, most=3)}) is calibrated in the bank "
                f"({quoted(ids[calibrated], most=3)}). Items are matched by id: name them as in the bank."
            )
        if len(unknown := items[~given.isin(ids)]):
            message = f"Not in the bank, so left out of the scores: {quoted(unknown)}."
            warnings.warn(message, DataWarning, stacklevel=3)
        aligned = mx.take_columns(scores, np.maximum(columns, 0))
        if (columns >= 0).all():
            return aligned
        is_given = columns >= 0 if mx.is_dense(aligned) else columns[aligned.indices] >= 0
        return mx.with_values(aligned, mx.stored(aligned) * is_given)


def _abilities(theta: Any) -> np.ndarray:
    abilities = np.atleast_1d(np.asarray(theta, dtype=float))
    if abilities.ndim != 1 or not abilities.size or not np.isfinite(abilities).all():
        raise OptionError("theta must be a finite number or a flat sequence of them.")
    return abilities

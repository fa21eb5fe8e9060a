"""The result of a calibration."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psychotext.data.responses import Responses, as_table
from psychotext.data.table import ResponseTable, whole_if_possible
from psychotext.findings import counted, facts_text, item_flags, review_table, review_text
from psychotext.irt.bank.inheritance import inherited
from psychotext.irt.bank.item_bank import ItemBank
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.calibration.estimation import Estimates
from psychotext.irt.calibration.plausible import plausible_table
from psychotext.irt.calibration.review import fit_findings
from psychotext.irt.calibration.specification import Specification
from psychotext.irt.latent.population import SHAPE_POINTS
from psychotext.irt.scoring.scores import Method

_BAND_WIDTH = 0.5

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class FitRecord:
    """What an `IRTFit` holds beside its bank. ``cache`` keeps what is worked out from the fit later."""

    spec: Specification
    estimates: Estimates
    review: pd.DataFrame
    cache: dict[Hashable, Any] = field(default_factory=dict)


class IRTFit(ItemBank):
    """An `ItemBank` together with the responses it came from and how well it fits them. Immutable.

    Made by `psychotext.fit_irt`.
    """

    __slots__ = ("_fit",)

    def __init__(self, spec: Specification, estimates: Estimates) -> None:
        findings = chain(
            fit_findings(spec, estimates, estimates.reported_errors(spec.model)), estimates.findings
        )
        review = review_table(findings)
        self._fit = FitRecord(spec, estimates, review)
        record = estimates.bank(spec, item_flags(review, spec.responses.items))
        super().__init__(inherited(record, spec.responses, spec.bank))

    @property
    def responses(self) -> Responses:
        """The responses that were fitted."""
        return Responses(self._fit.spec.responses)

    @property
    def log_likelihood(self) -> float:
        """The marginal log-likelihood at the estimates, without the priors' term."""
        return self._fit.estimates.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether the fit reached its optimum."""
        return self._fit.estimates.converged

    @property
    def n_cycles(self) -> int:
        """The EM cycles run."""
        return self._fit.estimates.cycles

    @property
    def n_persons(self) -> float:
        """The weighted number of persons with at least one answer."""
        return whole_if_possible(np.array(self._fit.spec.responses.n_respondents)).item()

    @property
    def n_items(self) -> int:
        """The number of items, those without an estimate included."""
        return len(self._record.items)

    @property
    def n_parameters(self) -> int:
        """The number of parameters estimated. Fixed ones do not count."""
        return self._fit.estimates.n_parameters

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with `n_persons` as the sample size."""
        return math.log(self.n_persons) * self.n_parameters - 2 * self.log_likelihood

    @property
    def review(self) -> pd.DataFrame:
        """What needs a second look, most urgent first: ``flag``, ``item`` and ``message``."""
        return self._fit.review.copy()

    @property
    def regression(self) -> pd.DataFrame | None:
        """The regression of ability on the ``covariates``, or None.

        By ``term``: ``estimate``, ``se``, the 95% interval from ``lower`` to ``upper``, and ``p``. There is
        an ``Intercept`` only where anchors or the items' priors set the scale's origin.
        """
        spec, estimates = self._fit.spec, self._fit.estimates
        if spec.covariates is None or (regression := estimates.regression) is None:
            return None
        covariance = estimates.population_covariance
        covariance = np.full((regression.free.size,) * 2, np.nan) if covariance is None else covariance
        table = spec.covariates.table(regression.values[:, 0], covariance[::2, ::2], self._degrees_of_freedom)
        return table if estimates.has_intercept else table.iloc[1:]

    @property
    def residual_variance(self) -> float | None:
        """The variance of ability around its `regression`, or None. `latent_variance` is the total."""
        regression = self._fit.estimates.regression
        return None if regression is None else float(regression.sds[0] ** 2)

    @property
    def item_regression(self) -> pd.DataFrame | None:
        """The regression of difficulty on the ``item_covariates``, as in `regression`, or None."""
        covariates, found = self._fit.spec.item_covariates, self._fit.estimates.item_regression
        if covariates is None or found is None:
            return None
        return covariates.table(found.coefficients, found.covariance, self._degrees_of_freedom)

    @property
    def item_residual_variance(self) -> float | None:
        """The variance of difficulty around its `item_regression`, if ``item_residual`` asked for one."""
        found = self._fit.estimates.item_regression
        return None if found is None else found.residual_variance

    @property
    def histogram(self) -> pd.DataFrame | None:
        """With ``ability="histogram"``, the ``share`` of persons and their ``density`` by ``theta``."""
        population = self._record.population
        if population.shape is None:
            return None
        theta, shares = population.mean + population.sd * SHAPE_POINTS, np.exp(population.shape)
        return pd.DataFrame(
            {"share": shares, "density": shares / (theta[1] - theta[0])}, pd.Index(theta, name="theta")
        )

    def score(
        self,
        responses: Responses | pd.DataFrame | pd.Series | Mapping[Any, float] | ArrayLike | None = None,
        *,
        method: Literal["eap", "map", "ml", "wle"] | None = None,
        groups: pd.Series | Mapping[Any, Hashable] | ArrayLike | None = None,
        subscales: bool = False,
    ) -> pd.DataFrame:
        """Estimate abilities, as `ItemBank.score` does. A person's covariates never enter their score.

        Parameters
        ----------
        responses : Responses, DataFrame, array, Series or dict, optional
            The answers; by default those that were fitted.
        method : {"eap", "map", "ml", "wle"}, optional
            The posterior mean or mode, maximum likelihood, or Warm's weighted likelihood.
        groups : Series by person id, sequence, "test" or False, optional
            The groups that give the priors of EAP and MAP.
        subscales : bool
            Whether to score each subscale of the item table too.

        Returns
        -------
        DataFrame
            By person id: ``theta``, ``se``, ``n``, ``n_correct``, ``flags``, and the further columns that
            `ItemBank.score` describes.
        """
        answers = self.responses if responses is None else responses
        return super().score(answers, method=method, groups=groups, subscales=subscales)

    def plausible_values(
        self,
        responses: Responses | pd.DataFrame | np.ndarray | None = None,
        *,
        n: int = 10,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Draw abilities from each person's posterior, given their answers and their group or covariates.

        Unlike scores, these have the population's variance. They are for statistics of groups, with
        `psychotext.combine_plausible_values`, and never for judging a person. If the fit has standard
        errors, each column is drawn under its own draw of the population's parameters.

        Parameters
        ----------
        responses : Responses, DataFrame or 2-D array, optional
            The answers; by default those that were fitted. After a regression, the persons must be among
            those fitted, whose covariates are known.
        n : int
            How many values to draw for each person, at most 1,000.
        seed : int
            The same seed gives the same values.

        Returns
        -------
        DataFrame
            By person id: ``pv1``, ``pv2`` and so on, on the scale of theta.

        References
        ----------
        Mislevy (1991). Randomization-based inference about latent variables from complex samples.
        *Psychometrika*, 56, 177-196.
        """
        record, answers = self._record, self.responses if responses is None else responses
        table = self._grouped(as_table(answers, None, record.max_score, rule=record.rule))
        return plausible_table(self._fit.spec, self._fit.estimates, record, table, n, seed)

    def plot(self) -> "Figure":
        """Draw an overview of the items, the persons and the test's precision.

        Returns
        -------
        matplotlib.figure.Figure
            The figure of `psychotext.plots.overview`.
        """
        from psychotext.plots.irt import overview

        return overview(self)

    def observed_proportions(self) -> pd.DataFrame:
        """The share of the points in bands of ability.

        Each person is spread over the bands by their posterior, so that measurement error does not
        make the points steeper than a true curve.

        Returns
        -------
        DataFrame
            One row for each item and band: ``item``, the band's mean ``theta``, the expected number ``n`` of
            answers in it, and the ``proportion`` of the points that they earned.
        """
        counts, theta = (
            self._fit.estimates.counts,
            self._fit.estimates.population.nodes(self._fit.estimates.grid),
        )
        points, shares_of_points = (
            (theta - self._record.population.mean) / self._record.population.sd,
            self._record.points / self._record.points[:, -1:],
        )
        # A node between two bands is shared by them, so that no band gets more nodes than another.
        centres = np.arange(-4, 4 + _BAND_WIDTH, _BAND_WIDTH)
        spacing = points[1] - points[0]
        shares = np.clip((_BAND_WIDTH / 2 - np.abs(points[:, None] - centres)) / spacing + 0.5, 0, 1)
        answers = counts.sum(axis=1)
        size = answers @ shares
        items, bands = np.nonzero(size > 0.01)
        return pd.DataFrame(
            {
                "item": self._record.items.index[items],
                "theta": ((answers * theta) @ shares)[items, bands] / size[items, bands],
                "n": size[items, bands],
                "proportion": (np.einsum("jkq,jk->jq", counts, shares_of_points) @ shares)[items, bands]
                / size[items, bands],
            }
        )

    def report(self, path: str | PathLike[str], *, persons: bool = False) -> None:
        """Write the self-contained HTML report, with the checks of fit and, for a few groups, DIF.

        Parameters
        ----------
        path : path
            The file to write.
        persons : bool
            Whether to list the persons with their scores. A report gets passed round, so by default it
            names nobody.
        """
        from psychotext.report.calibration import write_report

        write_report(self, path, persons=persons)

    def to_excel(self, path: str | PathLike[str]) -> None:
        """Write one workbook: the summary, the review list, and the tables of items, persons and checks.

        Parameters
        ----------
        path : path
            The file to write.
        """
        from psychotext.report.workbook import write_workbook

        write_workbook(self, path)

    @property
    def _degrees_of_freedom(self) -> float:
        return math.inf if self._fit.spec.survey is None else self._fit.spec.survey.df

    def _with_record(self, record: BankRecord) -> Self:
        """What was worked out from the fit may not hold under another scale or other cuts."""
        other = super()._with_record(record)
        other._fit = replace(self._fit, cache={})  # noqa: SLF001
        return other

    def _grouped(self, table: ResponseTable) -> ResponseTable:
        """The very responses that were fitted keep their groups, though those were given apart."""
        table, own = super()._grouped(table), self._fit.spec.responses
        if table.groups is not None or own.groups is None or table.persons.nlevels != own.persons.nlevels:
            return table
        rows = own.persons.get_indexer(table.persons)
        is_same = (rows >= 0).all() and all(
            np.array_equal(theirs, mine[rows])
            for theirs, mine in zip(table.person_totals, own.person_totals, strict=True)
        )
        return replace(table, groups=own.groups[rows]) if is_same else table

    def _facts(self) -> dict[str, str]:
        estimates, facts = self._fit.estimates, super()._facts()
        if estimates.regression is not None:
            explained = estimates.regression.explained_variance / self.latent_variance
            facts["Covariates"] = f"explain {explained:.1%} of the variance of ability; see the regression"
        if estimates.item_regression is not None:
            variance = self.item_residual_variance
            residual = "no residual" if variance is None else f"a residual variance of {variance:.3g}"
            facts["Item covariates"] = f"explain difficulty with {residual}; see the item regression"
        if self.groups is None and np.isfinite(log_sd_error := estimates.population.errors[0, 1]):
            facts["Ability"] += f" (standard error {2 * self.latent_variance * log_sd_error:.3g})"
        if self._fit.spec.is_anchor.any():
            facts["Anchors"] = f"{counted(self._fit.spec.is_anchor.sum(), 'item')} held at the bank's values"
        state = "converged" if self.converged else "NOT CONVERGED"
        return facts | {
            "Persons": f"{self.n_persons:,.0f}",
            "Fit": f"{state} after {counted(self.n_cycles, 'EM cycle')} on {estimates.grid.size} nodes"
            + ("" if estimates.backend == "numpy" else f" ({estimates.backend})")
            + ", resumed from a checkpoint" * estimates.resumed,
            "Log-likelihood": f"{self.log_likelihood:,.3f} with {counted(self.n_parameters, 'parameter')}",
            "AIC, BIC": f"{self.aic:,.1f}, {self.bic:,.1f}"
            + " (rough, under survey weights)" * bool(self._fit.spec.survey),
            "Marginal reliability": f"{self.marginal_reliability:.3f}",
            "Standard errors": estimates.se_method or "not computed",
        }

    def _heading(self) -> str:
        return f"{facts_text(self._facts())}\n\n{review_text(self._fit.review)}"


def fit_record(fit: IRTFit) -> FitRecord:
    return fit._fit  # noqa: SLF001


def computed_once(fit: IRTFit, key: Hashable, compute: Callable[[], T]) -> T:
    """Keep a result with its fit, so that the checks, the report and the workbook share it."""
    cache = fit_record(fit).cache
    if key not in cache:
        cache[key] = compute()
    return cache[key]


def own_scores(fit: IRTFit, method: Method) -> pd.DataFrame:
    """The scores of the persons who were fitted."""
    return computed_once(fit, ("scores", method), lambda: fit.score(fit.responses, method=method))

"""`check_fit` and its result."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from psychotext.ctt.evidence import has_sampling_weights
from psychotext.ctt.kinds import scale_names
from psychotext.data import matrix as mx
from psychotext.exceptions import OptionError, PsychotextWarning
from psychotext.findings import (
    Finding,
    Summarised,
    counted,
    facts_text,
    findings_of,
    quoted,
    review_table,
    review_text,
    thresholds,
)
from psychotext.irt.calibration.results import IRTFit, fit_record, own_scores
from psychotext.irt.diagnostics import dimensions, m2, residuals, review, s_x2, structured
from psychotext.irt.diagnostics.fitted import SMALLEST_BOOKLET, Fitted
from psychotext.irt.diagnostics.multiplicity import adjusted
from psychotext.irt.dimensions.results import MultidimensionalFit
from psychotext.irt.models.base import has_guessing
from psychotext.irt.scoring.raw_scores import ability_unit

_MOST_ITEMS_FOR_WLE, _MOST_ANSWERS_FOR_WLE = 2000, 2_000_000
_ADAPTED = (
    "S-X2, M2 and the checks of the items' correlations are left out, because abler persons met other items "
    "than weaker ones. That is so in an adaptive test; if cohorts sat different forms, fit them as groups, "
    "or with the cohort as a covariate."
)
_ITEM_COLUMNS = [
    *("s_x2", "df", "p", "rmsea", "p_adjusted", "infit", "z_infit", "outfit", "z_outfit", "rmsd"),
    *("posterior_infit", "posterior_outfit"),
]


@dataclass(frozen=True, eq=False, repr=False)
class FitChecks(Summarised):
    """What `psychotext.check_fit` found. A check that could not be made is NaN or empty, with a note.

    Attributes
    ----------
    items : DataFrame
        By item id: ``s_x2`` with its ``df``, ``p``, ``rmsea`` and ``p_adjusted``; ``rmsd``; ``infit``
        and ``outfit`` at the EAP scores; and ``posterior_infit`` and ``posterior_outfit``, which are 1
        under the model, with their ``z_infit`` and ``z_outfit``.
    persons : DataFrame
        By person id: ``lz``, ``lz_star`` and its one-sided ``p``. Low values are unlikely patterns.
    q3 : DataFrame
        Items x items.
    overall : Series
        ``m2``, ``df``, ``p``, ``rmsea`` with a 90% interval, and ``srmsr``. A questionnaire of up to 40
        items also has ``c2``, ``c2_df``, ``c2_p`` and ``c2_rmsea`` with its interval. Where items with
        several categories are too few for M2, C2 also stands in its place, and the Series is named "C2".
    eigenvalues : DataFrame
        By component: the ``eigenvalue``, the one ``expected`` of one dimension, and its ``upper`` limit.
    review : DataFrame
        The fit's review list together with the findings of these checks.
    notes : tuple of str
        What was left out, and why.
    residual_correlations : DataFrame
        Items x items, in place of Q3 for a fit with dimensions or testlets: the observed correlations less
        the model's.
    """

    items: pd.DataFrame
    persons: pd.DataFrame
    q3: pd.DataFrame
    overall: pd.Series
    eigenvalues: pd.DataFrame
    review: pd.DataFrame
    notes: tuple[str, ...]
    residual_correlations: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    _person_weights: np.ndarray | float = field(default=1.0, kw_only=True)

    @property
    def n_dimensions(self) -> int | None:
        """One, and each next eigenvalue that is above 1, its upper limit and 1.1 times the expected."""
        return dimensions.n_dimensions(self.eigenvalues)

    def __repr__(self) -> str:
        return f"<FitChecks: {counted(len(self.items), 'item')}, {counted(len(self.review), 'finding')}>"

    def _shown(self) -> pd.DataFrame:
        return self.items

    def _heading(self) -> str:
        return "\n".join([facts_text(self._facts()), *self.notes, "", review_text(self.review)])

    def _facts(self) -> dict[str, str]:
        overall, facts = m2.most_powerful(self.overall), {}
        if np.isfinite(overall["m2"]):
            facts[overall.name] = f"{overall['m2']:,.1f} on {overall['df']:,.0f} df, p = {overall['p']:.3g}"
            facts["RMSEA"] = (
                f"{overall['rmsea']:.3f} (90% interval {overall['rmsea_lower']:.3f} to "
                f"{overall['rmsea_upper']:.3f})"
            )
        if np.isfinite(overall["srmsr"]):
            facts["SRMSR"] = f"{overall['srmsr']:.3f}"
        if self.n_dimensions is not None:
            facts["Dimensions"] = f"{self.n_dimensions}, by parallel analysis"
        if (p := self.persons["p"]).isna().all():
            return facts
        odd, n = ((self._person_weights * own).sum() for own in (p < thresholds.UNLIKELY_PATTERN, p.notna()))
        return facts | {"Person fit": f"{odd:,.0f} of {n:,.0f} unlikely at the 1% level, by lz*"}


def check_fit(fit: IRTFit, *, seed: int = 0) -> FitChecks:
    """Item fit, person fit, local dependence, overall fit and dimensionality.

    Parameters
    ----------
    fit : IRTFit
        A result of `psychotext.fit_irt`.
    seed : int
        Decides the simulations of the parallel analysis.

    Returns
    -------
    FitChecks
        Tables of the statistics, and the fit's review list together with what they found.

    References
    ----------
    Orlando and Thissen (2000) for S-X2, Snijders (2001) for lz*, Yen (1984) for Q3, Maydeu-Olivares and
    Joe (2006) for M2, Cai and Monroe (2014) for C2, and Drasgow and Lissak (1983) for the parallel analysis.

    Examples
    --------
    >>> import psychotext as pt
    >>> checks = pt.check_fit(pt.fit_irt(pt.load_dataset("lsat6"), model="2pl", priors=None))
    >>> round(float(checks.overall["m2"]), 2), checks.n_dimensions
    (4.74, 1)
    """
    if not isinstance(fit, IRTFit):
        raise OptionError(
            "check_fit takes a result of fit_irt. To check a bank, fit new responses with it as anchors=."
        )
    fitted = (
        structured.Structured.of_structure(fit) if isinstance(fit, MultidimensionalFit) else Fitted.of(fit)
    )
    responses = fitted.responses
    # Statistics that expect a random sample of the population on each item would reject any model.
    is_adapted = (
        not mx.is_complete(fitted.codes)
        and fitted.selection_share(_scores(fit, fitted, "eap")) > thresholds.ADAPTIVE_SHARE
    )
    booklets = [] if is_adapted else fitted.booklets
    items, overall = (
        s_x2.s_x2(fitted, booklets).join(residuals.posterior_fit(fitted)),
        m2.overall_fit(booklets),
    )
    notes = [_ADAPTED] if is_adapted else list(_booklet_notes(fitted, items, overall))
    if has_sampling_weights(responses):
        notes.append(
            "The tests allow for the sampling weights by the effective sample size, "
            f"{fitted.weights.sum():,.0f}. They do not allow for clusters."
        )
    if fitted.estimates.contrary.any():
        left_out = quoted(responses.items[fitted.estimates.contrary])
        notes.append(f"The checks leave out what runs backwards, which this model cannot hold: {left_out}.")

    if not isinstance(fitted, structured.Structured):
        items = items.join(residuals.mean_squares(fitted, _scores(fit, fitted, "eap")))
    items = (
        items.assign(p_adjusted=adjusted(items["p"].to_numpy())).set_axis(fitted.ids).reindex(responses.items)
    )
    person_weights = np.sign(responses.weights) if has_sampling_weights(responses) else responses.weights
    found = _Found(
        [
            *findings_of(fit.review),
            *review.item_findings(items, responses),
            *review.overall_findings(m2.most_powerful(overall), [each.weights.sum() for each in booklets]),
        ],
        notes,
    )
    persons = pd.DataFrame(np.nan, responses.persons.copy(), ["lz", "lz_star", "p"])
    q3 = eigenvalues = correlations = pd.DataFrame()
    if isinstance(fitted, structured.Structured):
        notes.append(
            "Person fit, Q3, parallel analysis and infit at the scores are for one ability, and are left out."
        )
        if fit_record(fit).spec.covariates is not None:
            notes.append(
                "The checks take the abilities of all persons together for normal. Covariates that part the "
                "persons into distant groups can then pass for misfit."
            )
        if not is_adapted:
            correlations = _residual_correlations(fitted, found)
    else:
        persons = _person_fit(fit, fitted, notes)
        found.findings.extend(review.person_findings(persons, person_weights, responses))
        if not is_adapted:
            eigenvalues = _eigenvalues(fitted, seed, found)
        q3 = _q3(fit, fitted, found)
    return FitChecks(
        items.reindex(columns=_ITEM_COLUMNS),
        persons,
        q3,
        overall,
        eigenvalues,
        review_table(found.findings),
        tuple(notes),
        residual_correlations=correlations,
        _person_weights=person_weights,
    )


class _Found(NamedTuple):
    """What the checks have to say so far. Each adds to these lists."""

    findings: list[Finding]
    notes: list[str]

    @property
    def has_dimensions(self) -> bool:
        return any(finding.flag == "multidimensional" for finding in self.findings)


def _scores(fit: IRTFit, fitted: Fitted, method: Literal["eap", "wle"]) -> np.ndarray:
    """The abilities of the persons who are checked, on the first dimension if there are several."""
    with warnings.catch_warnings(action="ignore", category=PsychotextWarning):
        if fitted.estimates.contrary.any():
            scores = fit.select(fitted.ids).score(fit.responses, method=method)
        else:
            scores = own_scores(fit, method)
    return scores.iloc[fitted.persons, 0].to_numpy()


def _person_fit(fit: IRTFit, fitted: Fitted, notes: list[str]) -> pd.DataFrame:
    theta, population, ids = _scores(fit, fitted, "eap"), fitted.form.population, fitted.responses.persons
    if len(fitted.items) > _MOST_ITEMS_FOR_WLE and mx.n_filled(fitted.codes) > _MOST_ANSWERS_FOR_WLE:
        notes.append("At this size, person fit is taken at the EAP estimate and not at the WLE.")
    else:
        theta = np.where(np.isnan(wle := _scores(fit, fitted, "wle")), theta, wle)
    unit = ability_unit(fitted.form.model.slopes(fitted.form.values), population)
    reach = population.mean + 8 * unit * np.array([-1, 1])
    persons = (
        residuals.person_fit(fitted, theta.clip(*reach)).set_axis(fitted.persons).reindex(range(len(ids)))
    )
    return persons.assign(p=ndtr(persons["lz_star"])).set_axis(ids.copy())


def _eigenvalues(fitted: Fitted, seed: int, found: _Found) -> pd.DataFrame:
    if not (3 <= len(fitted.items) <= dimensions.MOST_ITEMS and fitted.weights.sum() >= 10):
        found.notes.append(f"Parallel analysis needs 3 to {dimensions.MOST_ITEMS} items and 10 persons.")
        return pd.DataFrame()
    eigenvalues = dimensions.parallel_analysis(fitted, seed)
    if not found.has_dimensions:
        with_guessing = has_guessing(fitted.form.model, fitted.form.values)
        found.findings.extend(
            review.dimension_findings(eigenvalues, fitted.responses, with_guessing=with_guessing)
        )
    return eigenvalues


def _q3(fit: IRTFit, fitted: Fitted, found: _Found) -> pd.DataFrame:
    if len(fitted.items) > residuals.MOST_ITEMS_IN_PAIRS:
        found.notes.append(f"Q3 is left out above {residuals.MOST_ITEMS_IN_PAIRS:,} items.")
        return pd.DataFrame()
    pairs, scales = (
        residuals.q3(fitted, _scores(fit, fitted, "eap")),
        scale_names(fitted.responses)[fitted.items],
    )
    if found.has_dimensions and len(set(scales)) > 1:
        # That the items of one subscale go together has been said already.
        pairs = pairs._replace(p=np.where(scales[:, None] == scales, 1, pairs.p))
    found.findings.extend(review.pair_findings(pairs, fitted.ids, fitted.responses))
    return pd.DataFrame(pairs.q3, fitted.ids, fitted.ids)


def _residual_correlations(fitted: structured.Structured, found: _Found) -> pd.DataFrame:
    if len(fitted.items) > residuals.MOST_ITEMS_IN_PAIRS:
        found.notes.append(
            f"Residual correlations are left out above {residuals.MOST_ITEMS_IN_PAIRS:,} items."
        )
        return pd.DataFrame()
    correlations, n = structured.residual_correlations(fitted)
    found.findings.extend(structured.pair_findings(fitted, correlations, n))
    return pd.DataFrame(correlations, fitted.ids, fitted.ids)


def _booklet_notes(fitted: Fitted, items: pd.DataFrame, overall: pd.Series) -> Iterator[str]:
    if not fitted.booklets:
        yield f"S-X2 and M2 need {SMALLEST_BOOKLET} persons who answered the same items, and there are none."
        return
    persons = np.concatenate([booklet.persons for booklet in fitted.booklets])
    if len(fitted.booklets) > 1 or len(persons) < len(fitted.persons):
        used, everyone = (fitted.responses.weights[own].sum() for own in (persons, fitted.persons))
        yield (
            f"S-X2 and {m2.most_powerful(overall).name} need complete answers. They use {used:,.0f} of "
            f"{everyone:,.0f} persons, in {counted(len(fitted.booklets), 'set')} of those in one group who "
            "answered the same items."
        )
    if items["s_x2"].isna().all():
        yield f"S-X2 needs more total scores than item parameters, and at most {s_x2.MOST_ITEMS} items."
    elif fitted.form.model.estimates_spread or fitted.table.common is not None:
        yield (
            "S-X2 has more degrees of freedom than in R mirt, which for every item also subtracts the "
            "variance of ability and any parameters that the items have in common."
        )
    if np.isnan(overall["m2"]):
        yield f"M2 needs more pairs of items than parameters, and at most {m2.MOST_ITEMS} items."

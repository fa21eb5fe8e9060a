"""Everything that is worked out for the report of a calibration, each part once and only when it is used."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from psychotext.ctt.analysis import ItemAnalysis, item_analysis
from psychotext.ctt.kinds import kind_of, subscales
from psychotext.data.responses import as_table
from psychotext.data.table import ResponseTable, whole_if_possible
from psychotext.data.worths import counts_in_steps
from psychotext.decisions.classification import Classification, classification
from psychotext.findings import Finding, facts_of, merged_review, review_table
from psychotext.findings.advice import Kind
from psychotext.irt.bank.abilities import cuts_out_of_reach
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.score_tables import has_table_by, table_by
from psychotext.irt.calibration.results import IRTFit, computed_once, own_scores
from psychotext.irt.diagnostics.check import FitChecks, check_fit
from psychotext.irt.diagnostics.dif import DIF, dif_of_fit
from psychotext.irt.dimensions.bank import items_of
from psychotext.irt.dimensions.results import MultidimensionalFit, item_view, structure_tables
from psychotext.irt.scoring.scores import Method

_LONGEST_FORM = 300
_OF_A_SUBSCALE = ("theta", "se", "scale_score", "scale_se")
_OF_ESTIMATION = ("not_converged", "at_bound")


@dataclass(frozen=True, eq=False)
class Analyses:
    """``dif_column`` names the column of the persons that holds groups which serve only for DIF.

    Where the fit is an ordinary one, ``subscale_fits`` may give each subscale its scores, and ``testlet_fit``
    may say how much the passages matter.
    """

    fit: IRTFit
    method: Method
    with_checks: bool = True
    reference: Hashable = None
    dif_column: str | None = None
    plausible_values: pd.DataFrame | None = None
    population: pd.DataFrame | None = None
    subscale_fits: Mapping[Hashable, IRTFit] = field(default_factory=dict)
    testlet_fit: MultidimensionalFit | None = None

    @classmethod
    def of(cls, fit: IRTFit, *, with_checks: bool = True) -> "Analyses":
        return cls(fit, items_of(fit).reporting.method, with_checks)

    @cached_property
    def table(self) -> ResponseTable:
        return as_table(self.fit.responses)

    @cached_property
    def structure(self) -> dict[str, pd.DataFrame]:
        """The tables of a fit with several dimensions or testlets. An ordinary fit has none."""
        return structure_tables(self.fit) if isinstance(self.fit, MultidimensionalFit) else {}

    @cached_property
    def structure_shown(self) -> dict[str, pd.DataFrame]:
        """That, or else what the fit with testlets says of the passages."""
        if self.testlet_fit is None:
            return self.structure
        tables = structure_tables(self.testlet_fit)
        return {name: tables[name] for name in ("dimensions", "testlets")}

    @property
    def has_one_ability(self) -> bool:
        return not self.structure or len(self.structure["dimensions"]) == 1

    @property
    def by_item(self) -> IRTFit:
        """The fit with each item against the ability that it measures, for the items' curves."""
        return item_view(self.fit) if isinstance(self.fit, MultidimensionalFit) else self.fit

    @property
    def record(self) -> BankRecord:
        return items_of(self.fit)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.table)

    @cached_property
    def is_in_steps(self) -> bool:
        """Whether this is an exam whose raw scores differ from its points."""
        return self.kind == "exam" and counts_in_steps(self.table)

    @property
    def contexts(self) -> list[str]:
        """What decides the wording of `terms.term`."""
        return [self.kind, *["partial_credit"] * (self.table.n_categories > 2)]

    @cached_property
    def classical(self) -> ItemAnalysis:
        return computed_once(self.fit, "classical", lambda: item_analysis(self.fit.responses))

    @cached_property
    def scores(self) -> pd.DataFrame:
        if self.subscale_fits:
            by_subscale = [
                own_scores(fit, self.method).filter(_OF_A_SUBSCALE).add_suffix(f"_{name}")
                for name, fit in self.subscale_fits.items()
            ]
            return pd.concat([own_scores(self.fit, self.method), *by_subscale], axis=1)
        if subscales(self.table) and not self.structure:
            return self.fit.score(self.fit.responses, method=self.method, subscales=True)
        return own_scores(self.fit, self.method)

    @cached_property
    def checks(self) -> FitChecks | None:
        return computed_once(self.fit, "checks", lambda: check_fit(self.fit)) if self.with_checks else None

    @cached_property
    def dif(self) -> DIF | None:
        if self.dif_column is None:
            return dif_of_fit(self.fit, None, self.reference) if self.with_checks else None
        assert self.table.person_table is not None
        return dif_of_fit(self.fit, self.table.person_table[self.dif_column], self.reference)

    @property
    def facts(self) -> dict[str, str]:
        return facts_of(self.fit) | (facts_of(self.checks) if self.checks else {})

    @cached_property
    def review(self) -> pd.DataFrame:
        further = [*self.subscale_fits.values(), *([] if self.testlet_fit is None else [self.testlet_fit])]
        review = (self.checks or self.fit).review
        unreachable = []
        if self.record.reporting.cuts and not self.structure:
            unreachable = cuts_out_of_reach(self.record, self.method, self.scores["level"].array)
        return merged_review(
            review_table(Finding("unreachable_cut", None, message) for message in unreachable),
            # Subscales that are scored apart are known to measure different things.
            review[review["flag"] != "multidimensional"] if self.subscale_fits else review,
            self.dif and self.dif.review,
            *(fit.review[fit.review["flag"].isin(_OF_ESTIMATION)] for fit in further),
        )

    @cached_property
    def is_one_form(self) -> bool:
        """Whether most persons answered each item that counts."""
        return bool((self.fit.items["n"][self.record.is_counted] > 0.5 * self.fit.n_persons).all())

    @cached_property
    def score_table(self) -> pd.DataFrame | None:
        is_due = not self.structure and self.is_one_form and 0 < self.record.is_counted.sum() <= _LONGEST_FORM
        return (
            table_by(self.record, self.method) if is_due and has_table_by(self.record, self.method) else None
        )

    @cached_property
    def cuts(self) -> pd.DataFrame | None:
        """The figures of each cut, with a raw score only where the table of raw scores gives one."""
        if self.classification is None:
            return None
        return self.classification.cuts.drop(
            columns=[] if has_table_by(self.record, self.method) else "raw_score"
        )

    @cached_property
    def classification(self) -> Classification | None:
        """Its figures are for a person who answers every item, so they need one form of independent items."""
        is_due = self.record.reporting.cuts and self.is_one_form and not self.structure
        return classification(self.fit, method=self.method) if is_due else None

    @cached_property
    def levels(self) -> pd.DataFrame | None:
        """How many persons are at each level. A survey's weights count in the shares only."""
        if not (cuts := self.record.reporting.cuts):
            return None
        by_level = pd.Series(self.table.weights).groupby(self.scores["level"].array, observed=False)
        n = by_level.size() if self.table.has_survey_weights else by_level.sum()
        percent = 100 * by_level.sum() / by_level.sum().sum()
        columns = {
            "cut": [None, *cuts.values()],
            "n": whole_if_possible(n.to_numpy()),
            "percent": percent.to_numpy(),
            "percent_at_least": percent[::-1].cumsum().to_numpy()[::-1],
        }
        return pd.DataFrame(columns, pd.Index(list(n.index), name="level"))

    @cached_property
    def subscales(self) -> pd.DataFrame | None:
        """With the reliability of each one's theta, where that comes from a dimension or a fit of its own."""
        reliabilities = {name: fit.marginal_reliability for name, fit in self.subscale_fits.items()}
        if not self.has_one_ability:
            reliabilities = self.structure["dimensions"]["reliability"].to_dict()
        if (scales := self.classical.scales) is None:
            return None
        reliability = pd.Series(reliabilities, dtype=float).rename(str).reindex(scales.index.astype(str))
        if reliability.isna().all():
            return scales
        return scales.drop(columns="note").assign(reliability=reliability.to_numpy(), note=scales["note"])

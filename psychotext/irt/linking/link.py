"""Put one calibration on the scale of another, through the items that they share."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import cast

import pandas as pd

from psychotext.data.table import ScoringRule, excluded
from psychotext.exceptions import DataError, DataWarning, EstimateWarning, OptionError
from psychotext.findings import Summarised, counted, quoted, review_table, review_text
from psychotext.irt.bank.facts import linking_error_text
from psychotext.irt.bank.item_bank import ItemBank, record_of
from psychotext.irt.bank.merging import shared_rule
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.linking.constants import METHODS, Method
from psychotext.irt.linking.drift import (
    FEWEST_LEFT,
    checked_constants,
    common_items,
    drift_findings,
    drift_table,
    purified,
)

_REMEDY = "Leave it out with exclude= or drop_drifting= (--drop-drifting)."


@dataclass(frozen=True, eq=False, repr=False)
class Link(Summarised):
    """What `psychotext.link` found: an ability theta of the new calibration is ``A * theta + B`` on the base.

    Attributes
    ----------
    method : str
        The method behind ``A``, ``B``, ``bank`` and ``drift``.
    constants : DataFrame
        ``A`` and ``B`` by every method.
    bank : ItemBank
        The new calibration on the base scale, with the base's reporting scale and cuts.
    drift : DataFrame
        By common item: ``b_base``, the linked ``b_new``, their ``difference`` and its ``robust_z``, the
        ``rmsd`` between the two curves, and whether it was ``used``. Whether it ``drifts`` is judged on a
        link without the items that do.
    review : DataFrame
        The findings, as in `IRTFit.review`.
    """

    method: str
    constants: pd.DataFrame
    bank: ItemBank
    drift: pd.DataFrame
    review: pd.DataFrame

    @property
    def A(self) -> float:
        """The slope of the transformation."""
        return float(self.constants.loc[self.method, "A"])

    @property
    def B(self) -> float:
        """Its intercept."""
        return float(self.constants.loc[self.method, "B"])

    @property
    def error(self) -> float | None:
        """The linking error: how much the new mean ability would vary with other common items, in theta.

        It is the jackknife's standard error over those items, and None if they are too few.
        """
        return self.bank.linking_error

    def __repr__(self) -> str:
        return f"<Link: {self.method}, A = {self.A:.3f}, B = {self.B:.3f}>"

    def _shown(self) -> pd.DataFrame:
        return self.drift

    def _heading(self) -> str:
        items = counted(self.drift["used"].sum(), "common item")
        first = f"Linked by {self.method} on {items}: base = A * new + B"
        error = linking_error_text(record_of(self.bank)) or "unknown, with so few common items"
        constants = self.constants.to_string(float_format="{:.4f}".format)
        return f"{first}\n{constants}\nLinking error: {error}\n\n{review_text(self.review)}"


def link(
    new: ItemBank,
    base: ItemBank,
    *,
    method: Method = "stocking-lord",
    exclude: Hashable | Iterable[Hashable] = None,
    drop_drifting: bool = False,
) -> Link:
    """Link a new calibration to a base one, and check the common items for drift.

    If both are Rasch or partial credit calibrations, A is 1.

    Parameters
    ----------
    new, base : IRTFit or ItemBank
        Items are matched by id. The new calibration's pretest items are not used, and neither are
        credited items or those known only from their text.
    method : {"stocking-lord", "haebara", "mean-mean", "mean-sigma"}
        The first two match the curves over the base's ability distribution.
    exclude : id or list, optional
        Common items to leave out of the link.
    drop_drifting : bool
        Leave out the item that drifts most and link again, until none drifts or three are left.

    Returns
    -------
    Link
        The constants, the new bank on the base scale, and the drift of each common item.

    References
    ----------
    Stocking and Lord (1983), Applied Psychological Measurement, 7, 201-210.

    Haebara (1980), Japanese Psychological Research, 22, 144-149.

    Examples
    --------
    >>> import pandas as pd, psychotext as pt
    >>> base = pt.ItemBank.from_frame(pd.DataFrame({"a": [1.0, 1.5, 0.8], "b": [-1.0, 0.0, 1.0]}), D=1)
    >>> new = pt.ItemBank.from_frame(pd.DataFrame({"a": [2.0, 3.0, 1.6], "b": [-1.0, -0.5, 0.0]}), D=1)
    >>> pt.link(new, base)
    <Link: stocking-lord, A = 2.000, B = 1.000>
    """
    if not (isinstance(new, ItemBank) and isinstance(base, ItemBank)):
        raise OptionError("link takes two fits or banks. For a table of parameters, use ItemBank.from_frame.")
    if (method := cast(Method, str(method).lower().replace("_", "-"))) not in METHODS:
        raise OptionError(f"There is no linking method {method!r}. Choose from {quoted(METHODS)}.")
    own, target = record_of(new), record_of(base)
    items = common_items(own, target)
    used = ~excluded(items.new.items.index, exclude)
    if used.sum() < (1 if items.slope else 2):
        raise DataError("A link needs two common items, and holds better with many. Add or keep more.")
    pure = purified(items, method, used, FEWEST_LEFT if drop_drifting else max(FEWEST_LEFT, used.sum() // 2))
    used = pure["used"].to_numpy() if drop_drifting else used
    chosen = checked_constants(items, method, used)
    constants = {name: chosen if name == method else items.constants(name, used) for name in METHODS}
    drift = drift_table(items, chosen, used).assign(drifts=pure["drifts"])

    if len(drifting := drift.index[drift["drifts"] & used]):
        message = f"The link rests on items that have drifted: {quoted(drifting)}. See its drift table."
        warnings.warn(message, EstimateWarning, stacklevel=2)
    linked = own.rescaled(*chosen)
    linked = replace(
        linked,
        rule=_linked_rule(own, target),
        reporting=target.reporting.completed_by(linked.reporting),
        linking_error=items.error(method, used),
    )
    return Link(
        method,
        pd.DataFrame(constants, index=["A", "B"]).T.rename_axis("method"),
        ItemBank(linked),
        drift,
        review_table(drift_findings(drift, "the base", _REMEDY)),
    )


def _linked_rule(new: BankRecord, base: BankRecord) -> ScoringRule:
    """The new calibration's rule for absent answers, or the base's if it had no need of one."""
    consequence = "The link takes the difference for one of ability. Calibrate both under one rule."
    rule = replace(shared_rule(new, base, consequence), categories=new.rule.categories)
    for one, other in ((new, base), (base, new)):
        has_blanks = one.calibration is not None and (one.items["n"] < one.calibration.n_persons).any()
        if has_blanks and one.rule.meaning_of_blanks() is None and _counts_blanks_as_wrong(other.rule):
            message = f"Blanks were wrong in one calibration, and left out of the other. {consequence}"
            warnings.warn(message, DataWarning, stacklevel=3)
            return new.rule
    return rule


def _counts_blanks_as_wrong(rule: ScoringRule) -> bool:
    treatment = rule.treatment()
    by_meaning = {"omitted": treatment.omitted_as, "not_reached": treatment.not_reached_as}
    return by_meaning.get(rule.meaning_of_blanks() or "") == "wrong"

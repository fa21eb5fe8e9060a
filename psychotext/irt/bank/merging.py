"""Items that join a bank, from another calibration or from their text."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data.source import Source
from psychotext.data.table import ScoringRule
from psychotext.exceptions import DataError, DataWarning, OptionError
from psychotext.findings import quoted
from psychotext.irt.bank.importing.columns import Columns
from psychotext.irt.bank.importing.items import items_of
from psychotext.irt.bank.inheritance import coded_like
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.latent.population import Population


def merged(bank: BankRecord, other: BankRecord | pd.DataFrame) -> BankRecord:
    """The bank with another's items, or with predictions. The other supplies what the bank does not state."""
    if not isinstance(other, BankRecord):
        return bank.with_rows(_merged_rows(bank.rows(), predicted_items(other, bank.rows())))
    bank, other = coded_like(bank, other), coded_like(other, bank)
    own, new = (
        each.rows().assign(codes=[each.rule.categories.get(str(item)) for item in each.items.index])
        for each in (bank, other)
    )
    rows = _merged_rows(own, new)
    # An anchor keeps its estimate, but the newer calibration says whether it is still a pretest item.
    is_scored = new["scored"][new["source"] != "text"].rename(index=str).to_dict()
    rows["scored"] = [is_scored.get(str(item), scored) for item, scored in rows["scored"].items()]
    is_credited = rows.index.astype(str).isin(other.items.index[other.is_credited].astype(str))
    if len(kept := rows.index[is_credited & ~rows["credited"].to_numpy(bool)]):
        warnings.warn(
            f"Credited in the newer calibration, but kept in the merged bank with an earlier estimate: "
            f"{quoted(kept)}. If such an item is flawed or has leaked, exclude it from later tests.",
            DataWarning,
            stacklevel=3,
        )
    categories = {str(item): codes for item, codes in rows["codes"].dropna().items()}
    lender = other if bank.ability_is == "guessed" else bank
    return replace(
        bank.with_rows(rows),
        population=_with_groups_of(lender.population, other.population),
        ability_is=lender.ability_is,
        rule=replace(shared_rule(bank, other, "The first one's rule is kept."), categories=categories),
        reporting=bank.reporting.completed_by(other.reporting),
        knows_lowest_score=bank.knows_lowest_score and other.knows_lowest_score,
    )


def shared_rule(own: BankRecord, other: BankRecord, consequence: str) -> ScoringRule:
    """The one way in which two banks count absent answers: the first one's, unless only the other has any."""
    first, second = (replace(bank.rule, categories={}) for bank in (own, other))
    meanings = {
        (rule.treatment(), rule.meaning_of_blanks() or "missing", rule.infer_not_reached)
        for rule in (first, second)
        if rule.describe()
    }
    if len(meanings) > 1:
        warnings.warn(
            f"The banks count absent answers in different ways. In the first: {first.describe()} In the "
            f"other: {second.describe()} {consequence}",
            DataWarning,
            stacklevel=4,
        )
    return first if first.describe() else second


def _merged_rows(own: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Items keep their places, and new ones follow."""
    old = own.rename(index=str).reindex(new.index.astype(str)).set_axis(new.index)
    is_held = (new["b"] == old["b"]) & new["se_b"].isna() & (new["scores"] == old["scores"])
    is_weaker = new["b"].isna() | new["credited"] | ((new["source"] == "text") & (old["source"] != "text"))
    both = pd.concat([own, new[old["b"].isna() | ~(is_held | is_weaker)]])
    latest = pd.Series(range(len(both))).groupby(both.index.astype(str), sort=False).last()
    rows = both.iloc[latest.to_numpy()]
    subscales = {str(item): name for each in (own, new) for item, name in each["subscale"].items() if name}
    return rows.assign(subscale=[subscales.get(str(item), "") for item in rows.index])


def _with_groups_of(own: Population, other: Population) -> Population:
    """The other's further groups join with no weight, so that the population as a whole stays the same."""
    if other.names is None or own.shape is not None:
        return own
    groups = own.table() if own.names is not None else own.table().set_axis(["(all)"])
    further = other.table()[~other.names.astype(str).isin(groups.index.astype(str))]
    if further.empty:
        return own
    return Population.from_table(pd.concat([groups, further.assign(n=0)]).rename_axis("group"))


def predicted_items(predictions: Any, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Rasch items, or with the median slope and asymptotes of the dichotomous items in ``like``."""
    typical, model = {"a": 1.0, "c": 0.0, "u": 1.0}, "rasch"
    if like is not None:
        binary = like[(like["scores"].map(len) == 2) & like["b"].notna()]
        typical = dict(binary[list(typical)].median()) if len(binary) else typical | {"a": like["a"].median()}
        model = binary["model"].mode()[0] if len(binary) else "2pl"
    items = items_of(Columns(read_predictions(predictions).assign(**typical)), 1.0)
    return items.assign(n=0, source="text", model=model)


def read_predictions(table: Any) -> pd.DataFrame:
    """``b`` and ``se_b`` by item id, from a text predictor's table."""
    if table is None:
        return pd.DataFrame({"b": [], "se_b": []})
    if not isinstance(table, pd.DataFrame):
        raise OptionError(
            "Predictions from text are the table that a model's predict gives: difficulty and sd."
        )
    source = Source.of(table, "The table of predictions")
    source.check_columns(table)
    name = source.named(table, ["question_id", "item", "item_id", "id"])
    ids = pd.Index(table.index if name is None else table[name], name="item")
    columns = source.required(table, ["difficulty", "b"]), source.required(table, ["sd", "se_b"])
    b, sd = (source.numbers(table, column) for column in columns)
    source.refuse(table, columns[1], sd <= 0, "above zero")
    if ids.astype(str).has_duplicates:
        raise DataError(f'{source.name} lists "{ids[ids.astype(str).duplicated()][0]}" twice. Keep one row.')
    # A file does not keep its scale, but intervals of logits never all lie between 0 and 1.
    limits = [
        source.numbers(table, end, may_be_blank=True)
        for end in ("lower", "upper")
        if end in table and not table[end].astype(str).str.contains("inf").any()
    ]
    looks_like_shares = len(limits) == 2 and np.min(limits) >= 0 and np.max(limits) <= 1
    if table.attrs.get("scale", "proportion" if looks_like_shares else "logit") != "logit":
        raise DataError(
            f"{source.name} holds proportions wrong, and a bank needs b in logits. Train the predictor on a "
            "fit or a bank.json, in place of the responses."
        )
    return pd.DataFrame({"b": b, "se_b": sd}, index=ids)

"""The reliability and the scores of each subscale, and how often each category was chosen."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from psychotext.ctt.evidence import evidence_per_weight
from psychotext.ctt.forms import WHOLE, whole_form
from psychotext.ctt.items import ratio, standing_of
from psychotext.ctt.kinds import is_scored, kind_of, rating_ranges, scale_names, scored_table, subscales
from psychotext.ctt.reliability import omega, reliability
from psychotext.data.table import ResponseTable, whole_if_possible

_COLUMNS = [
    "n_items",
    "n_persons",
    "mean",
    "sd",
    "alpha",
    "alpha_lower",
    "alpha_upper",
    "omega",
    "sem",
    "note",
]


class ScaleTables(NamedTuple):
    scales: pd.DataFrame
    scores: pd.DataFrame
    alpha_if_deleted: pd.Series


def scale_tables(table: ResponseTable) -> ScaleTables | None:
    """The statistics and the scores of each subscale. A questionnaire is at least one scale."""
    rows, scores, if_deleted = {}, {}, []
    for name, scale in _scored_scales(table).items():
        form = whole_form(scale)
        ids, means = scale.items[form.items], standing_of(scale).means[form.items]
        summary, alphas = reliability(form, means, ids.astype(str).to_numpy(), evidence_per_weight(table))
        answered, totals = scale.person_totals
        scores[f"sum_{name}"] = np.where(answered == len(ids), totals, np.nan)
        scores[f"mean_{name}"] = ratio(totals.astype(float), answered)
        sizes = {"n_items": len(ids), "n_persons": whole_if_possible(np.array(form.weights.sum())).item()}
        rows[name] = summary | sizes | {"omega": np.nan}
        if np.isfinite(summary["alpha"]):
            rows[name]["omega"] = omega(form._replace(weights=form.weights * evidence_per_weight(table)))
        if_deleted.append(pd.Series(alphas, ids))
    if not rows:
        return None
    scales = pd.DataFrame.from_dict(rows, orient="index")[_COLUMNS].rename_axis("scale")
    return ScaleTables(scales, pd.DataFrame(scores, table.persons.copy()), pd.concat(if_deleted))


def _scored_scales(table: ResponseTable) -> dict[Hashable, ResponseTable]:
    """Each named subscale without its pretest items, if that leaves any answers."""
    parts = subscales(table) or {scale_names(table)[0]: table}
    if list(parts) == [""] and kind_of(table) == "questionnaire":
        parts = {WHOLE: table}
    return {
        name: scored_table(part)
        for name, part in parts.items()
        if name != "" and part.item_answers[is_scored(part)].any()
    }


def category_table(table: ResponseTable) -> pd.DataFrame | None:
    """Every score from the floor to the item's highest; None for right and wrong answers."""
    if table.n_categories == 2:
        return None
    totals, scores = table.item_totals.T, np.arange(table.n_categories)
    floors, tops = (ends[:, None] for ends in rating_ranges(table))
    items, shown = np.nonzero((totals > 0) | ((scores >= floors) & (scores <= tops)))
    n = totals[items, shown]
    return pd.DataFrame(
        {"n": whole_if_possible(n), "proportion": ratio(n, table.item_answers[items])},
        pd.MultiIndex.from_arrays([table.items[items], shown], names=["item", "score"]),
    )

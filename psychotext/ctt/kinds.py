"""What kind of data a table holds, and the part that each item plays in it."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from psychotext.data.coding.spelling import number
from psychotext.data.table import ResponseTable
from psychotext.findings.advice import ADVICE, FIT_THE_SUBSCALES, Advice, Kind

_LONGEST_HUMAN_TEST = 600
_LONGEST_RATING_SCALE = 11

T = TypeVar("T")


def once_per_table(compute: Callable[[ResponseTable], T]) -> Callable[[ResponseTable], T]:
    """Keep a result, which must not refer to its table, so that a fit and `item_analysis` share it."""
    results: WeakKeyDictionary[ResponseTable, T] = WeakKeyDictionary()

    @wraps(compute)
    def cached(table: ResponseTable) -> T:
        if table not in results:
            results[table] = compute(table)
        return results[table]

    return cached


@once_per_table
def kind_of(table: ResponseTable) -> Kind:
    """A guess, which decides how findings are worded and where a rating scale starts."""
    is_reversed = _item_fact(table, "reversed", False).any()
    if table.key is None and (is_reversed or (_are_ratings(table) and not _are_points(table))):
        return "questionnaire"
    # Models are named as in "owner/name", and answer more items than any person would.
    are_named_as_models = all(isinstance(name, str) and "/" in name for name in table.persons[:20])
    is_long = table.item_answers.sum() > _LONGEST_HUMAN_TEST * table.n_respondents
    return "models" if are_named_as_models or is_long else "exam"


def may_be_marks(table: ResponseTable, *, from_zero: bool = True) -> bool:
    """Whether what was taken for a questionnaire could as well be questions that are all worth the same."""
    is_plain = kind_of(table) == "questionnaire" and not table.rule.categories and not subscales(table)
    return is_plain and not (from_zero and rating_ranges(table)[0].any())


def _are_points(table: ResponseTable) -> bool:
    """The file says what the items are worth, or has fractions of a point."""
    written = {text for own in table.rule.categories.values() for text in own}
    return bool(table.worths) or any(number(text) % 1 > 0 for text in written)


def _are_ratings(table: ResponseTable) -> bool:
    """Ratings have a few categories, which start at 1 or are the same for most items. Marks do not."""
    is_used = table.item_totals[:, table.item_answers > 0] > 0
    n_used, tops = is_used.sum(axis=0), table.item_maxima[table.item_answers > 0]
    if n_used.max() > _LONGEST_RATING_SCALE:
        return False
    if (n_used > 2).sum() <= 0.8 * (n_used > 1).sum():
        # Subscales of ratings from 1 may have some questions of yes or no beside them.
        return bool(subscales(table)) and (n_used > 2).mean() > 0.5 and not is_used[0, n_used > 2].any()
    return bool(is_used[0].mean() < 0.5 or np.bincount(tops).max() > 0.6 * len(tops))


def advice_for(table: ResponseTable) -> Advice:
    advice = ADVICE[kind_of(table)]
    return advice._replace(multidimensional=FIT_THE_SUBSCALES) if len(set(scale_names(table))) > 1 else advice


@once_per_table
def rating_ranges(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Each item's lowest and highest score: 0 and the highest given, or the ends of its rating scale.

    Subscales that reach the same highest answer are taken to share one rating scale.
    """
    if kind_of(table) != "questionnaire":
        return np.zeros(len(table.items), int), table.item_maxima
    ends = pd.DataFrame({"lowest": (table.item_totals > 0).argmax(axis=0), "highest": table.item_maxima})
    is_yes_or_no = (table.item_totals[0] > 0) & (table.item_maxima == 1)
    ends = ends[(table.item_answers > 0) & ~is_yes_or_no].reindex(ends.index)
    tops = ends["highest"].groupby(scale_names(table)).transform("max")
    tops = tops.mask(is_yes_or_no & (ends["lowest"].median() > 0))
    # Most items reach the true ends, and a stray code beyond them does not move the median.
    lowest, highest = ends.groupby(tops).transform("median").fillna(0).to_numpy(int).T
    return np.minimum(lowest, 1), np.maximum(highest, table.item_maxima)


def is_scored(table: ResponseTable) -> np.ndarray:
    """Which items count in totals, as pretest items do not."""
    return _item_fact(table, "scored", True).astype(bool)


def is_credited(table: ResponseTable) -> np.ndarray:
    """Which items everyone was given the points for, so that there is nothing to review."""
    return _item_fact(table, "credited", False).astype(bool)


def scored_table(table: ResponseTable) -> ResponseTable:
    scored = is_scored(table)
    return table if scored.all() or not scored.any() else table.without_items(table.items[~scored])


def scale_names(table: ResponseTable) -> np.ndarray:
    """Each item's subscale, or an empty text."""
    return _item_fact(table, "scale", "")


@once_per_table
def subscales(table: ResponseTable) -> dict[Hashable, ResponseTable]:
    """A table for each subscale, if there are several."""
    names = scale_names(table)
    if len(distinct := pd.unique(names)) < 2:
        return {}
    return {name: table.without_items(table.items[names != name]) for name in distinct}


def compared_within(table: ResponseTable) -> list[ResponseTable]:
    """The subscales, if items are compared within them. An exam has one total, whatever its parts."""
    return list(subscales(table).values()) if kind_of(table) == "questionnaire" else []


def _item_fact(table: ResponseTable, name: str, default: object) -> np.ndarray:
    facts = table.item_table
    if facts is None or name not in facts:
        return np.full(len(table.items), default, dtype=object)
    return facts[name].reindex(table.items).astype(object).to_numpy(na_value=default)

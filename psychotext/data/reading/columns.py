"""Which columns of a wide file are not items, where the user has not said."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from psychotext.data.coding import MISSING_MARKS, SCORES, Coding, distinct_labels, label, label_set
from psychotext.data.coding.spelling import number
from psychotext.data.formats.sheet import is_nested
from psychotext.data.matrix import HIGHEST_SCORE, WRONG
from psychotext.data.names import plain_name, words
from psychotext.data.reading.layout import NAMES
from psychotext.data.source import as_numbers

_NEVER_ITEMS = {
    *(name for role in ("person", "test", "weights") for name in NAMES[role]),
    *words("""
        age sex gender male female group country school class section grade education date time timestamp
        email emailaddress username firstname lastname surname fullname comment comments notes remarks
        total totalscore rawscore score sum percent percentage mean pass passed theta
        ses ethnicity treatment condition cohort gradelevel wave
    """),
}
# Beside the items q1, q2 and so on: q1_rt, time_q1 or q1_feedback.
_ABOUT = "(rt|time|secs?|seconds|duration|latency|conf|confidence|feedback|comments?)"
_ABOUT_AN_ITEM = re.compile(f"{_ABOUT}(.*#)|(.*#){_ABOUT}")
_ROWS_SAMPLED = 2000
_PER_CENT = 100
_ROWS_TO_JUDGE = 20
_MOST_LEVELS = 12  # of an item, beside others that have few


class Sorted(NamedTuple):
    items: list[Any]
    doubtful: list[Any]  # items that are unlike their neighbours


def sorted_columns(frame: pd.DataFrame, coding: Coding) -> Sorted:
    """Set aside the columns whose names, or else whose values, are unlike the others'."""
    names = [name for name, first in frame.iloc[0].items() if not (_is_background(name) or is_nested(first))]
    if not names or (isinstance(coding.key, list | tuple | str) and len(coding.key) == len(names)):
        return Sorted(names, [])
    sample = frame.iloc[:: len(frame) // _ROWS_SAMPLED + 1][names]
    stems = pd.Series([_stem(name) for name in names])
    has_sibling = stems.duplicated(keep=False).to_numpy()
    is_unreadable, scores = unreadable(sample, coding), _as_scores(sample, coding)
    is_item, is_doubtful = _by_name(stems, is_unreadable)
    n_levels = _n_levels(scores)
    if len(frame) >= _ROWS_TO_JUDGE / 2 and coding.special_codes().get("") is None:
        is_item &= ~_are_unused(frame[names], sample, stems)
    # Measurements, such as times and replicate weights, have many values in every column of their kind.
    is_measured = pd.Series(n_levels > _MOST_LEVELS).groupby(stems).transform("all").to_numpy()
    has_few_levels = is_item & ~is_unreadable & (n_levels <= _MOST_LEVELS / 2)
    if has_few_levels.sum() > 2:
        is_item &= ~(is_measured & (is_unreadable | (coding.max_score is None)))
    # If most columns cannot be read, they lack a key or labels, and the error will ask for these.
    if 2 * is_unreadable[is_item].sum() <= is_item.sum() or (coding.labels and not is_unreadable.all()):
        is_item &= ~is_unreadable
    if not coding.is_raw and coding.labels is None and is_item.sum() > 2:
        left = scores.loc[:, is_item]
        is_item[is_item] = ~_far_above(left, coding, has_sibling[is_item]) & ~_are_sums(left)
        if len(frame) >= _ROWS_TO_JUDGE and is_item.any() and np.quantile(n_levels[is_item], 0.3) >= 4:
            is_doubtful |= n_levels <= 2  # such as a yes or no among ratings
    columns = np.array(names, dtype=object)
    return Sorted(list(columns[is_item]), list(columns[is_item & is_doubtful]))


def with_marked(frame: pd.DataFrame, items: list[Any], worths: Mapping[Any, float]) -> list[Any]:
    """The items and the other columns that are worth points, such as an essay's, without any totals."""
    kept: dict[Any, np.ndarray] = {}
    for name in frame:
        if name in items or (worths.get(name, 0) not in (0, _PER_CENT) and not _is_background(name)):
            column = np.append(worths.get(name, np.nan), as_numbers(frame[name].iloc[:_ROWS_SAMPLED]))
            if not (name in worths and _adds_up(column, list(kept.values()), is_item=name in items)):
                kept[name] = column
    return list(kept)


def _adds_up(column: np.ndarray, earlier: list[np.ndarray], *, is_item: bool) -> bool:
    """Whether a column, headed by its worth, is the total of the two or more just before it."""
    if len(earlier) < 2 or column[0] <= earlier[-1][0]:
        return False
    is_equal = np.isclose(np.nancumsum(earlier[::-1], axis=0)[1:], np.nan_to_num(column))
    # Raw answers do not add up, so then the worths decide alone, about a column that has no key.
    if np.isnan(np.array(earlier)[:, 1:]).all(axis=1).any():
        return bool(is_equal[-1, 0] and not is_item)
    return bool((is_equal[:, 0] & (is_equal.mean(axis=1) > 0.8)).any())


def _is_background(name: object) -> bool:
    """A total may have its maximum in its name, as in "Grade/10.00"."""
    return re.sub(r"/[\d,]+$", "", plain_name(name)) in _NEVER_ITEMS or str(name).startswith("cov_")


def _by_name(stems: pd.Series, is_unreadable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns may be items, and which are doubtful, where items are numbered in series."""
    is_numbered = stems.str.contains("#").to_numpy()
    is_in_series = is_numbered & stems.duplicated(keep=False).to_numpy()
    has_series = is_in_series.sum() > max(2, is_numbered.sum() / 2)
    is_doubtful = ~is_in_series & has_series
    described = stems.map(lambda stem: (match := _ABOUT_AN_ITEM.fullmatch(stem)) and (match[2] or match[3]))
    is_item = ~described.isin(stems[~is_unreadable]).to_numpy()
    is_item &= ~(is_doubtful & stems.str.rstrip("#").isin(_NEVER_ITEMS).to_numpy())
    if is_numbered.sum() > max(2, (~is_numbered & ~is_unreadable).sum()):
        # Background columns stand before or after the numbered items.
        is_end = is_item & is_numbered & ~is_doubtful
        is_inside = np.logical_or.accumulate(is_end) & np.logical_or.accumulate(is_end[::-1])[::-1]
        is_item &= is_inside | is_numbered
    return is_item, is_doubtful


def _are_unused(frame: pd.DataFrame, sample: pd.DataFrame, stems: pd.Series) -> np.ndarray:
    """Empty columns, unless they are named like others that are not."""

    def are_empty(rows: pd.DataFrame) -> np.ndarray:
        positions, options = distinct_labels(rows.to_numpy())
        return (np.array(options) == "")[positions].all(axis=0)

    is_unused = pd.Series(are_empty(sample)).groupby(stems).transform("all").to_numpy(copy=True)
    is_unused[is_unused] = are_empty(frame.loc[:, is_unused])
    return is_unused & ~is_unused.all()


def unreadable(frame: pd.DataFrame, coding: Coding) -> np.ndarray:
    """The columns most of whose values could be no score, label or option."""
    positions, options = distinct_labels(frame.to_numpy())
    is_given = ~np.isin(options, [*MISSING_MARKS, *coding.special_codes()])
    pairs = np.unique(positions.astype(np.int64) * frame.shape[1] + np.arange(frame.shape[1]))
    if coding.is_raw:  # free text and ids, in which nearly everyone differs
        return np.bincount(pairs % frame.shape[1]) > max(12, 0.8 * len(frame))
    points = np.array([*map(number, options)])
    # Halves, thirds and quarters are twelfths.
    could_be = (
        (points >= 0) & (points <= HIGHEST_SCORE) & (np.abs(points * 12 - np.round(points * 12)) < 0.05)
    )
    could_be |= np.isin(options, list(SCORES))
    if coding.labels is not None and not isinstance(coding.labels, Mapping):
        could_be = np.isin(options, list(label_set(coding.labels)))
    # A value that most columns share, such as -99, is a code that the error will ask about.
    is_shared = np.bincount(pairs // frame.shape[1], minlength=len(options)) > max(1, frame.shape[1] / 2)
    is_odd = (is_given & ~could_be & ~is_shared)[positions].sum(axis=0)
    has_labels = [
        getattr(dtype, "ordered", False) or (isinstance(coding.labels, Mapping) and name in coding.labels)
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
    ]
    return (2 * is_odd > is_given[positions].sum(axis=0)) & ~np.array(has_labels, dtype=bool)


def _as_scores(frame: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """NaN for what is no number, or is a code for no answer."""
    positions, options = distinct_labels(frame.to_numpy())
    special = coding.special_codes()
    points = [
        np.nan if text in special else SCORES.get(text, number(text) + WRONG) - WRONG for text in options
    ]
    return pd.DataFrame(np.array(points, dtype=float)[positions])


def _n_levels(scores: pd.DataFrame) -> np.ndarray:
    return (np.diff(np.sort(scores.to_numpy(), axis=0), axis=0, prepend=-np.inf) > 0).sum(axis=0)


def _far_above(scores: pd.DataFrame, coding: Coding, has_sibling: np.ndarray) -> np.ndarray:
    """Columns such as totals and ages. One that is named like others must have no low value at all."""
    highest = coding.max_score or scores.max().median()
    has_no_low_value = (scores.min() > 2 * highest + 2) & (_n_levels(scores) > 5)
    return np.where(has_sibling, has_no_low_value, scores.median() > highest)


def _are_sums(scores: pd.DataFrame) -> np.ndarray:
    """The columns that add up a run of others, as the total of a part of the test does."""
    is_sum, values = np.zeros(scores.shape[1], dtype=bool), np.nan_to_num(scores.to_numpy())
    # Only columns that vary enough are judged, so that none is a sum by chance.
    is_varied = ((values != 0).sum(axis=0) >= _ROWS_TO_JUDGE / 2) & (_n_levels(scores) > 2)
    if len(scores) < _ROWS_TO_JUDGE or not is_varied.any():
        return is_sum
    # One random whole number stands for each column, and adds up as the columns do.
    marks = np.random.default_rng(0).integers(1, 2**30, len(values)) @ np.round(
        values.clip(0, 1e4) * 12
    ).astype(np.int64)
    ends = {total: end for end, total in enumerate(np.cumsum([0, *marks]).tolist())}
    for column in np.flatnonzero(is_varied)[np.argsort(-marks[is_varied])][:100]:
        runs = ((start, ends.get(total + int(marks[column]), 0)) for total, start in ends.items())
        is_sum[column] = any(end - start > 1 and not start <= column < end for start, end in runs)
    return is_sum


def leading_id_column(frame: pd.DataFrame, taken: Collection[Any]) -> Any:
    """The first column, if its values can only be ids."""
    name, values = frame.columns[0], frame.iloc[:, 0].map(label)
    if name in taken or not values.is_unique:
        return None
    is_wordy = all(len(text) > 1 and text not in MISSING_MARKS | SCORES.keys() for text in values)
    return name if len(values) > 12 or is_wordy else None


def named_alike(names: Iterable[Any], items: Iterable[Any]) -> list[Any]:
    """Those of the ``names`` that belong to a series of the numbered ``items``."""
    series = {stem for stem in map(_stem, items) if "#" in stem}
    return [name for name in names if _stem(name) in series]


def _stem(name: object) -> str:
    """What numbered items share: Q7 and Q12b are both "q#"."""
    return re.sub(r"#[a-z]$", "#", re.sub(r"\d+", "#", plain_name(name)))


def are_pattern_counts(frame: pd.DataFrame, name: Any, patterns: list[Any]) -> bool:
    """Whether each row is a different pattern, and the column ``name`` says how many gave it."""
    counts = as_numbers(frame[name])
    if not (counts % 1 == 0).all() or frame[patterns].astype(str).duplicated().any():
        return False
    if (counts == sum(np.nan_to_num(as_numbers(frame[item])) for item in patterns)).all():
        return False  # it is the total score
    # In a short test a good part of all possible patterns occurs; in a long one, most occur once.
    is_dense = 4 * len(frame) >= 2 ** len(patterns) and (counts.max() > 1 or plain_name(name) != "n")
    is_sparse = plain_name(name) == "count" and counts.min() == 1 and 2 * (counts == 1).sum() > len(counts)
    return bool(is_dense or is_sparse or "freq" in plain_name(name))

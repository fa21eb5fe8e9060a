"""The tables of persons: their names beside their scores and, for a class, who missed what."""

import re

import numpy as np
import pandas as pd

from psychotext.ctt.kinds import is_scored, may_be_marks, rating_ranges
from psychotext.data import matrix as mx
from psychotext.data.names import plain_name
from psychotext.data.table import ResponseTable
from psychotext.data.worths import points_by_score
from psychotext.report.analyses import Analyses

LARGEST_CLASS = 200
_MOST_ITEMS_MARKED, _MOST_MARKS = 300, 2_000_000
_PERSON = "(student|pupil|candidate|participant|respondent|person)"
_NAME = re.compile(
    f"({_PERSON}'?s?)?(full|first|last|sur|given|family|fore|middle|user|vor|nach)?name|{_PERSON}|first|last"
)


def person_table(analyses: Analyses, *, with_marks: bool) -> pd.DataFrame:
    """By person id: the names, the scores, and the file's other columns."""
    added = point_totals(analyses.table) if with_marks else {}
    if analyses.kind == "questionnaire" and (sums := analyses.classical.scale_scores) is not None:
        added |= {name: column.to_numpy() for name, column in sums.items()}
    if analyses.checks is not None and not analyses.structure:
        added["lz_star"] = analyses.checks.persons["lz_star"].to_numpy()
    return with_own_columns(analyses.scores.assign(**added), analyses.table)


def with_own_columns(results: pd.DataFrame, table: ResponseTable) -> pd.DataFrame:
    """Results by person, after the persons' names and before the other columns of the user's file."""
    own, names = own_columns(table), name_columns(table)
    others = own.drop(columns=names).rename(columns={name: f"{name} (as given)" for name in results})
    return pd.concat([own[names], results, others], axis=1)


def own_columns(table: ResponseTable) -> pd.DataFrame:
    """The columns of the user's file that are not items."""
    return pd.DataFrame(index=table.persons) if table.person_table is None else table.person_table


def name_columns(table: ResponseTable) -> list[str]:
    return [name for name in own_columns(table) if _NAME.fullmatch(plain_name(name))]


def full_names(table: ResponseTable) -> pd.Index:
    """One label for each person. An id that is a number or an address is added only to tell two apart."""
    parts = own_columns(table)[name_columns(table)].fillna("").astype(str)
    if parts.empty:
        return table.persons
    ids = pd.Series(list(map(str, table.persons)))
    is_code = ids.str.fullmatch(r"\d+|\S+@\S+")
    names = pd.Series(
        [_joined([own, *row]) for own, row in zip(ids.mask(is_code, ""), parts.to_numpy(), strict=True)]
    )
    is_unclear = names.duplicated(keep=False) | (names == "")
    return pd.Index(names.mask(is_unclear, names + " (" + ids + ")"), name="name")


def _joined(parts: list[str]) -> str:
    """Without the parts that a longer one repeats, as a whole name does the first and the last."""
    words = {part: set(re.findall(r"\w+", part)) for part in parts if part}
    return " ".join(part for part, own in words.items() if not any(own < other for other in words.values()))


def has_marks(analyses: Analyses, *, is_asked: bool) -> bool:
    """Whether to say who missed what: for a class, or for any exam whose persons are to be listed."""
    n_persons, n_items = analyses.table.scores.shape
    if n_items > _MOST_ITEMS_MARKED or n_persons * n_items > _MOST_MARKS:
        return False
    if analyses.kind == "exam":
        return is_asked or n_persons <= LARGEST_CLASS
    return is_asked and may_be_marks(analyses.table)


def mark_table(table: ResponseTable) -> pd.DataFrame:
    """Persons x items: the points earned, and NaN for an item that was not presented."""
    return pd.DataFrame(_points(table)[0], table.persons, table.items)


def mistake_table(table: ResponseTable) -> pd.DataFrame:
    """Persons x items, as text: blank for full marks, and otherwise the wrong option or the points."""
    table = table.fetched()
    (earned, highest), codes = _points(table), mx.dense(table.codes)
    cells = np.where(earned > 0, np.char.mod("%.3g", earned), "\N{MULTIPLICATION SIGN}").astype(object)
    if table.answers is not None:
        options = np.array([own if 0 < len(own) <= 2 else "" for own in table.options], dtype=object)
        chosen = options[mx.dense(table.answers)]
        cells = np.where((earned == 0) & (chosen != ""), chosen, cells)
    cells = np.select(
        [earned >= highest, codes < 0, codes == mx.NOT_PRESENTED],
        ["", "\N{EN DASH}", "\N{MIDDLE DOT}"],
        cells,
    )
    return pd.DataFrame(cells, full_names(table), table.items)


def point_totals(table: ResponseTable) -> dict[str, np.ndarray | list[str]]:
    counts, (earned, highest) = is_scored(table), _points(table)
    earned, highest, ids = earned[:, counts], highest[counts], table.items[counts].astype(str)
    points, out_of = np.nansum(earned, axis=1), ~np.isnan(earned) @ highest
    return {
        "points": points,
        "out_of": out_of,
        "percent": 100 * points / np.where(out_of > 0, out_of, np.nan),
        "missed": ["; ".join(ids[own]) for own in earned < highest],
    }


def _points(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Persons x items: the points earned; and each item's full marks."""
    (by_score, highest), codes = points_by_score(table), mx.dense(mx.fetched(table.scores))
    if may_be_marks(table):
        highest = rating_ranges(table)[1]
    earned = by_score[np.arange(len(highest)), codes - mx.WRONG]
    return np.where(codes == mx.NOT_PRESENTED, np.nan, earned), highest

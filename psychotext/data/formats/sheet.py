"""What every reader of a table gives back."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from psychotext.data.names import plain_name, words
from psychotext.data.source import cell_text
from psychotext.exceptions import DataError
from psychotext.findings import quoted

ROWS_SEARCHED = 50  # for a header
SUMMARIES = {
    *words("total totals sum mean average classaverage overallaverage median"),
    *words("summe gesamt mittelwert durchschnitt moyenne promedio média totale totaal gemiddelde"),
}


class Stated(TypedDict, total=False):
    """What a file says about itself. Most names are those of options of `psychotext.read_responses`."""

    person: str | None
    test: str | None
    weights: str
    items: list[str]
    not_items: list[str]
    key: Any
    omitted: str
    not_reached: str
    max_score: int
    categories: dict[str, dict[str, int]]
    worths: dict[str, float]  # each item's points, of which its cells are shares


class Sheet(NamedTuple):
    """``frame`` is indexed by row number."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    has_header: bool = True  # if not, the first row may be one
    declared: Mapping[str, frozenset[str]] = MappingProxyType({})  # each column's codes for missing answers
    stated: Stated = Stated()
    answers: pd.DataFrame | None = None  # the chosen options, where the frame has their scores
    padded: pd.DataFrame | None = None  # the cells with their spaces, which count in a string of answers

    def with_notes(self, *notes: str) -> "Sheet":
        return self._replace(notes=self.notes + notes)

    def under_first_row(self) -> "Sheet":
        """With its first row as the header, unless it has one."""
        if self.has_header:
            return self
        names = list(self.frame.iloc[0]) if len(self.frame) else []
        return self._replace(frame=self.frame.iloc[1:].set_axis(names, axis=1), has_header=True)

    def as_text(self) -> pd.DataFrame:
        """The cells as a CSV file would hold them."""
        cells = self.frame.astype(object)
        return cells.map(lambda cell: cell if is_nested(cell) else cell_text(cell)).astype(object)


def is_nested(cell: object) -> bool:
    return isinstance(cell, list | dict | np.ndarray)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """With its rows counted from 1, and its columns named in text."""
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).set_axis(
        [cell_text(name) for name in frame.columns], axis=1
    )


def header_position(rows: Sequence[Sequence[str]], width: int) -> int | None:
    """The first row that is not empty, a title, a comment, or headings over groups of columns."""
    for position, (row, below) in enumerate(pairwise([*rows, []])):
        n_filled = sum(bool(cell.strip()) for cell in row)
        is_title = n_filled < max(min(width - 1, 2), width / 2) or (n_filled == 1 < width and row[0].strip())
        is_comment = len(row) != width and bool(row) and row[0].startswith("#")
        are_names = len(set(below)) == width and all(
            cell.strip()[:1].isalpha() and len(cell) > 1 for cell in below
        )
        if not (is_title or is_comment or (are_names and n_filled <= width - 2)):
            return position
    return None


def text_sheet(cells: np.ndarray, rows: np.ndarray) -> Sheet:
    """Cells as stripped text, without empty rows and columns. ``rows`` has the number of each row."""
    positions, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
    texts = np.array([cell_text(value) for value in distinct], dtype=object)
    positions = positions.reshape(cells.shape)
    filled = (texts != "")[positions]
    kept = np.ix_(filled.any(axis=1), filled.any(axis=0))
    frame = pd.DataFrame(texts[positions[kept]], rows[filled.any(axis=1)], dtype=object)
    has_padding = any(isinstance(value, str) and value.startswith(" ") for value in distinct)
    return Sheet(
        frame, has_header=False, padded=pd.DataFrame(cells[kept], frame.index) if has_padding else None
    )


def chosen_table(
    path: Path, sizes: Mapping[str, int], name: str | None, usual: Sequence[str], noun: str
) -> tuple[str, tuple[str, ...]]:
    """Choose among a file's tables: the one named, else one with a usual name, else the largest."""
    if name is not None:
        matches = [own for own in sizes if own == name] or [
            own for own in sizes if plain_name(own) == plain_name(name)
        ]
        if not matches:
            raise DataError(f'{path} has no {noun} "{name}". Name one of {quoted(list(sizes), most=12)}.')
        return matches[0], ()
    filled = [own for own, size in sizes.items() if size]
    if not filled:
        raise DataError(f"{path} is empty. It needs a table with a header and at least one row.")
    best = max(filled, key=lambda own: (plain_name(own) in usual, sizes[own]))
    note = f'Read the {noun} "{best}" of {quoted(filled, most=12)}. For another, pass sheet= (--sheet).'
    return best, (note,) * (len(filled) > 1)

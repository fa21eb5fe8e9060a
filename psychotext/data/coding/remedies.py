"""Why a cell is not a score, and the remedy that is likeliest to be the right one."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from psychotext.data.coding.spelling import number
from psychotext.data.matrix import HIGHEST_SCORE
from psychotext.findings import counted, quoted

_MOST_LABELS = 20
_USUAL_CODES = re.compile(r"-\d{1,4}|9*[6-9]|([6-9])\1+|\D{1,12}")
_ABSENT = re.compile("(?i)abs(ent)?|ex(cused|empt)?")
_NO_ITEM = (
    "If it is not an item, leave it out with exclude= (--exclude), or say which are with items= (--items)."
)
_LACKS_KEY = "The item table has no key for this item. Fill it in, or delete the item's row."
_CHOOSE_MODEL = "choose a model such as gpcm or 3pl+gpcm (--model)"
_KEY = "If the cells are raw answers, pass key= (--key), or name the right one with correct= (--correct)."


class Cells(NamedTuple):
    """Cells as positions in ``options``. ``locate`` names one by its flat position."""

    positions: np.ndarray
    options: tuple[str, ...]
    item_of_cell: np.ndarray
    items: pd.Index
    locate: Callable[[int], str]

    def items_at(self, mask: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.item_of_cell, mask.shape)[mask]

    def texts_at(self, mask: np.ndarray) -> list[str]:
        """Numbers come first, in the order of their size."""
        texts = [self.options[position] for position in np.unique(self.positions[mask])]
        return [texts[at] for at in np.argsort([*map(number, texts)], kind="stable")]


class Fault:
    """Cells that are not what was expected, among those that are ``answered``. The first is described."""

    def __init__(self, cells: Cells, is_faulty: np.ndarray, answered: np.ndarray) -> None:
        first = int(is_faulty.argmax())
        by_item = np.bincount(cells.items_at(is_faulty), minlength=len(cells.items))
        self.item = int(np.broadcast_to(cells.item_of_cell, is_faulty.shape).flat[first])
        self.place, self.value = cells.locate(first), cells.options[cells.positions.flat[first]]
        self.values, self.all_values = cells.texts_at(is_faulty), cells.texts_at(answered)
        self.items, self.n_cells = cells.items[by_item > 0], int(by_item.sum())
        self.share = self.n_cells / np.count_nonzero(answered)
        self.share_of_item = by_item[self.item] / np.count_nonzero(cells.items_at(answered) == self.item)
        self.is_widespread = 2 * len(self.items) > len(cells.items)
        n_rows = np.count_nonzero(is_faulty.any(axis=1)) if is_faulty.ndim == 2 else 0
        self.is_one_row = n_rows == 1 and len(is_faulty) > 3 and self.n_cells > 2 and self.is_widespread
        self._cells, self._answered = cells, answered

    def message(self, wanted: str, remedy: str) -> str:
        items = (
            f", in {quoted(self.items, most=12)}" if len(self.items) > 1 and not self.is_widespread else ""
        )
        if self.is_one_row:
            remedy = f"{remedy} All are in this row, so if it holds headings or totals, delete it."
        count = counted(self.n_cells, "such cell")
        return f'{self.place}: "{self.value}" is not {wanted} ({count}{items}). {remedy}'

    def not_a_label(self, labels: list[str]) -> str:
        if close := get_close_matches(self.value.upper(), labels, 1, 0.85):
            remedy = f'If it means "{close[0].lower()}", correct it. If not, add it to labels= (--labels).'
        elif self.share_of_item > 0.5 and not self.is_widespread:
            remedy = f"Give this item its own, as labels={{item: [...]}}. {_NO_ITEM}"
        else:
            remedy = (
                "Add it to labels= (--labels) in its place; or, if it is no answer, pass it as missing= "
                "(--missing)."
            )
        return self.message(f"one of the item's labels, {quoted([*map(str.lower, labels)], most=12)}", remedy)

    def not_a_score(self, highest: int, *, lacks_key: bool = False) -> str:
        """``lacks_key`` says that other items have a key in the item table."""
        wanted = f"a score from 0 to {highest}" if highest > 1 else "a score of 0 or 1"
        is_raw = lacks_key and self.share_of_item > 0.5
        return self.message(wanted, _LACKS_KEY if is_raw else self._right_or_wrong() or self._cause(highest))

    def not_binary(self, *, is_declared: bool) -> str:
        if is_declared:
            return f"{self.place}: this item has more than two levels of score, so {_CHOOSE_MODEL}."
        if self.is_widespread and len(self.values) > 1:
            remedy = f"If the cells are ratings, choose the model grm; if points, {_CHOOSE_MODEL}. {_KEY}"
        elif self.n_cells > 1 and self.share_of_item > 0.02:
            remedy = f"If it is partial credit, {_CHOOSE_MODEL}."
        else:
            remedy = f"If it is a slip, correct it. If it is partial credit, {_CHOOSE_MODEL}."
        return self.message("a score of 0 or 1", self._right_or_wrong() or remedy)

    def _right_or_wrong(self) -> str:
        """The remedy for answers that are right or wrong, but are written in other ways than 1 and 0."""
        amounts = np.array([*map(number, self.all_values)])
        if self.all_values == ["1", "2"]:
            return "The scores are coded 1 and 2: say which is right with correct=2 (--correct 2), or 1."
        if self.share_of_item < 0.1 or self.n_cells < 3:
            return ""
        if len(amounts) == 2 and np.isnan(amounts).all():
            return f"The answers are {quoted(self.all_values)}: say which is right with correct= (--correct)."
        if np.isnan(amounts).any() or not (amounts <= 0).any() or amounts.max() > HIGHEST_SCORE:
            return ""
        # Negative codes for no answer stand beside zeros, and a penalty is a fraction or stands for them.
        if 0 in amounts and (amounts[amounts < 0] % 1 == 0).any():
            return ""
        points = np.array([*map(number, self._cells.options)])
        is_right = self._answered & (points > 0)[self._cells.positions]
        by_item = pd.Series(self._cells.positions[is_right]).groupby(self._cells.items_at(is_right)).nunique()
        if by_item.empty or by_item.max() > 1:
            return ""
        full = self._cells.texts_at(is_right)
        flags = " ".join(f"--correct {text}" for text in full)
        return (
            "Every answer earns all of its item's points or none. To count them as right and wrong, pass "
            f"correct=[{', '.join(full)}] ({flags}). To keep the points as weights in each person's "
            'per cent, also add a row "Points Possible" under the header.'
        )

    def _cause(self, highest: int) -> str:
        amount, amounts = number(self.value), np.array([*map(number, self.values)])
        could_be_marks = bool(((amounts >= 0) & (amounts <= HIGHEST_SCORE) & (amounts % 1 == 0)).all())
        marks = f"If they are marks, give the highest with max_score= (--max-score), and {_CHOOSE_MODEL}."
        if self.is_widespread and self.share > 0.3 and len(self.values) > 1:
            if could_be_marks:
                return f"{marks} {_KEY}"
            if (amounts % 1 > 0).any():
                return "The models need scores in steps, so round the values or cut them into levels."
            if len(self.all_values) > _MOST_LABELS:
                return f"{_KEY} {_NO_ITEM}"
            return (
                f"{_KEY} If they are ratings, list them from lowest to highest with labels= (--labels); "
                f"they are {quoted(self.all_values, most=_MOST_LABELS)}."
            )
        if self.share_of_item > 0.5 and not self.is_widespread and self.n_cells > 1:
            return f"Most of this item's values are like it. {_NO_ITEM} {marks * could_be_marks}".strip()
        if amount > 0 and amount % 1:
            return (
                "It is a fraction of a point. To count it as partial credit, give the most points for an "
                f"item with max_score= (--max-score), and {_CHOOSE_MODEL}. Halves to tenths can be read."
            )
        if not _USUAL_CODES.fullmatch(self.value):
            return marks if could_be_marks and self.n_cells > 1 else "Correct it, or empty the cell."
        as_missing = f'missing="{self.value}" (--missing)'
        # A skipped answer counts as wrong, which means nothing on a rating scale or for an absent pupil.
        if (highest > 1 and "0" not in self.all_values) or _ABSENT.fullmatch(self.value):
            return f'If "{self.value}" stands for no answer, pass {as_missing}.'
        return (
            f'If "{self.value}" marks a skipped answer, pass omitted="{self.value}" (--omitted); if an item '
            f"that was not shown, {as_missing}. "
            + marks.replace("they are marks", "it is a mark")
            * could_be_marks
        ).strip()

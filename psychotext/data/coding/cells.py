"""The user's account of how the cells are written, and the codes that follow from it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from psychotext.data.coding.item_table import accepted_answers, parse_key, rows_for
from psychotext.data.coding.points import FINEST_FRACTION, fewest_steps, highest_score, plain_scores
from psychotext.data.coding.remedies import Cells, Fault
from psychotext.data.coding.spelling import MISSING_MARKS, SCORES, distinct_answers, label, label_set, number
from psychotext.data.matrix import HIGHEST_SCORE, NOT_PRESENTED, NOT_REACHED, OMITTED, RIGHT, WRONG
from psychotext.data.names import Names, Selection
from psychotext.exceptions import DataError, OptionError
from psychotext.findings import quoted

Codes: TypeAlias = str | float | Iterable[str | float] | None
CountsAs: TypeAlias = Literal["wrong", "missing"]
Labels: TypeAlias = Sequence[str | float] | Mapping[Any, Sequence[str | float] | Mapping[Any, int]] | None
Categories: TypeAlias = dict[str, int]  # the score of each value that an item's cells may hold

_ANSWERS_TO_JUDGE, MOST_OPTIONS = 30, 10
_UNREAD = -3  # the code of a cell that has no meaning


class Decoded(NamedTuple):
    """Cell codes and, for raw answers, each cell's position in ``options`` and each item's key."""

    codes: np.ndarray
    answers: np.ndarray | None = None
    options: tuple[str, ...] = ()
    key: tuple[frozenset[str], ...] | None = None
    notes: tuple[str, ...] = ()
    not_binary: str = ""  # where the first score above 1 stands, and what to do about it
    categories: Mapping[str, Categories] | None = None  # by item id, where cells are not the scores
    blanks: np.ndarray | None = None  # the empty cells that were left out


@dataclass(frozen=True, eq=False)
class Coding:
    """The options of `Responses.from_wide` that say what cells mean. ``item_table`` is already parsed."""

    key: Any = field(default=None, repr=False)
    correct: Codes = None
    omitted: Codes = None
    not_reached: Codes = None
    missing: Codes = None
    max_score: int | None = None
    omitted_as: CountsAs | None = None
    not_reached_as: CountsAs | None = None
    infer_not_reached: bool = False
    labels: Labels = None
    reverse: Selection = None
    match_case: bool = False
    item_table: pd.DataFrame | None = field(default=None, repr=False)
    # What a file says that each item is worth, and whether its cells are shares of that or points.
    worths: Mapping[str, float] = field(default_factory=dict)
    are_shares: bool = False

    def __post_init__(self) -> None:
        has_key = self.key is not None or self.correct is not None
        if self.max_score is not None and (has_key or self.max_score not in range(1, HIGHEST_SCORE + 1)):
            raise OptionError(
                f"max_score is a whole number from 1 to {HIGHEST_SCORE}, and goes without a key."
            )
        if (self.key is not None) + (self.correct is not None) + self._table_has_key > 1:
            raise OptionError("Give the right answers once: in key= (--key), correct= or the item table.")
        if has_key and not isinstance(self.labels, Mapping | None):
            raise OptionError("Answers are right or wrong by a key, or ordered by labels=, but not both.")
        given = [
            code for codes in (self.omitted, self.not_reached, self.missing) for code in label_set(codes)
        ]
        if len(set(given)) < len(given):
            raise OptionError("Omitted, not reached and missing each need codes of their own.")

    @property
    def _table_has_key(self) -> bool:
        return self.item_table is not None and "key" in self.item_table and self.item_table["key"].any()

    @property
    def is_raw(self) -> bool:
        """Whether cells hold answers that a key has yet to score."""
        return self.key is not None or self.correct is not None or bool(self._table_has_key)

    @property
    def highest(self) -> int | None:
        """The highest score that a cell may hold, if the user or the file states one."""
        most = 0 if self.are_shares else math.ceil(max(self.worths.values(), default=0))
        return self.max_score or (most if 1 < most <= HIGHEST_SCORE else None)

    def listed_items(self) -> list[Any]:
        """The items that the item table or the key names."""
        if self.item_table is not None:
            return list(self.item_table.index)
        return list(self.key.keys()) if isinstance(self.key, Mapping | pd.Series) else []

    def special_codes(self) -> dict[str, int]:
        kinds = ((self.missing, NOT_PRESENTED), (self.not_reached, NOT_REACHED), (self.omitted, OMITTED))
        return {text: code for codes, code in kinds for text in label_set(codes)}

    def decode(
        self, values: np.ndarray, item_of_cell: np.ndarray, items: pd.Index, locate: Callable[[int], str]
    ) -> Decoded:
        """Score ``values``; ``locate`` names the cell at a flat position."""
        is_plain = not self.is_raw and self.labels is None and not self.special_codes()
        if is_plain and (codes := plain_scores(values)) is not None:
            return Decoded(codes, blanks=None if codes.all() else codes == NOT_PRESENTED)
        cells = Cells(*distinct_answers(values, match_case=self.match_case), item_of_cell, items, locate)
        keys, categories = self._keys(items), self._categories(items)
        for position, key in enumerate(keys):
            if key is not None:
                categories.pop(position, None)
        as_scores, highest = self._as_scores(cells.options)
        is_scored = np.array([key is None and at not in categories for at, key in enumerate(keys)])
        fractions = self._fractions(cells, is_scored, highest)
        codes = self._codes(cells, as_scores, keys, categories | fractions)

        if (is_unread := codes == _UNREAD).any():
            fault = Fault(cells, is_unread, is_unread | (codes > 0))
            own = categories.get(fault.item)
            if own is None:
                raise DataError(fault.not_a_score(highest, lacks_key=self.is_raw))
            raise DataError(fault.not_a_label(list(own)))
        notes, not_binary = [], ""
        if (is_partial := codes > RIGHT).any():
            fault = Fault(cells, is_partial, codes > 0)
            not_binary = fault.not_binary(is_declared=fault.item in categories | fractions)
            notes.append(f"Scores go up to {codes.max() - WRONG}, and are read as ratings or partial credit.")
        if fractions:
            notes.append(
                f"Fractions of a point, so scored in steps of the smallest: {quoted(items[list(fractions)])}."
            )
        decoded = Decoded(
            codes,
            notes=tuple(notes),
            not_binary=not_binary,
            categories={str(items[position]): own for position, own in (categories | fractions).items()},
            # A blank sorts first among the options.
            blanks=None if "" in self.special_codes() else cells.positions == 0,
        )
        return self._with_answers(decoded, cells, keys) if self.is_raw else decoded

    def _facts(self, items: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(index=items) if self.item_table is None else rows_for(self.item_table, items)

    def _keys(self, items: pd.Index) -> list[frozenset[str] | None]:
        """The accepted answers of each item, or None if its cells are not raw answers."""
        if self.correct is not None:
            return [accepted_answers(self.correct)] * len(items)
        if self.key is None and not self._table_has_key:
            return [None] * len(items)
        facts = self._facts(items)
        key = parse_key(facts["key"] if self.key is None else self.key, items)
        keyed, answers = Names(key), list(key.values())
        # An item that everyone is credited for needs no right answer.
        unkeyed = [frozenset[str]() if own else None for own in facts.get("credited", [False] * len(items))]
        keys = [
            default if (position := keyed.position(item)) is None else answers[position]
            for item, default in zip(items, unkeyed, strict=True)
        ]
        # An item with points and no key, such as an essay, holds marks.
        is_marked = items.astype(str).isin(() if self.are_shares else list(self.worths))
        if self.key is not None and len(lacking := items[[own is None for own in keys] & ~is_marked]):
            raise DataError(
                f"The key has no answer for {quoted(lacking)}. Add each to the "
                "key, or leave it out with exclude= (--exclude)."
            )
        return keys

    def _categories(self, items: pd.Index) -> dict[int, Categories]:
        """By the position of each item that has labels."""
        if self.labels is None:
            return {}
        if not isinstance(self.labels, Mapping):
            return dict.fromkeys(range(len(items)), self._numbered(self.labels))
        names = Names(items)
        positions = {names.position(item): own for item, own in self.labels.items()}
        return {at: self._numbered(own) for at, own in positions.items() if at is not None}

    def _numbered(self, labels: Any) -> Categories:
        if isinstance(labels, Mapping):
            return {label(text): int(score) for text, score in labels.items()}
        texts = [text for text in map(label, labels) if text not in self.special_codes()]
        if isinstance(labels, str) or not 2 <= len(set(texts)) == len(texts) <= HIGHEST_SCORE + 1:
            raise OptionError(
                f"labels= (--labels) lists two or more different answers, lowest first; not {labels!r}."
            )
        return {text: score for score, text in enumerate(texts)}

    def _as_scores(self, options: tuple[str, ...]) -> tuple[list[int], int]:
        """The code of each option as a score, and the highest score."""
        texts, special = [text.upper() for text in options], self.special_codes()
        highest = self.highest or highest_score(set(texts) - MISSING_MARKS - special.keys())
        meanings = {str(score): WRONG + score for score in range(highest + 1)} | SCORES
        meanings |= dict.fromkeys(MISSING_MARKS, NOT_PRESENTED) | special
        return [meanings.get(text, _UNREAD) for text in texts], highest

    def _fractions(self, cells: Cells, is_scored: np.ndarray, highest: int) -> dict[int, Categories]:
        """Items with halves or other fractions of a point are scored in steps of the smallest."""
        special = self.special_codes()
        points = np.array([np.nan if text.upper() in special else number(text) for text in cells.options])
        points[(points < 0) | (points > highest)] = np.nan
        if not (points % 1 > 0).any():
            return {}
        is_fraction = (points % 1 > 0)[cells.positions] & is_scored[cells.item_of_cell]
        if np.count_nonzero(is_fraction) < 2 and self.highest is None:  # one alone may be a slip
            return {}
        fractions = {}
        by_item = pd.Series(cells.positions[is_fraction]).groupby(cells.items_at(is_fraction)).unique()
        for item, own in by_item.items():
            if n_steps := fewest_steps(points[own], 1, FINEST_FRACTION):
                texts = [*map(str, range(highest + 1)), *(cells.options[position] for position in own)]
                scores = {text: round(number(text) * n_steps) for text in sorted(texts, key=number)}
                fractions[item] = {text: score for text, score in scores.items() if score <= HIGHEST_SCORE}
        return fractions

    def _codes(
        self,
        cells: Cells,
        as_scores: list[int],
        keys: list[frozenset[str] | None],
        categories: dict[int, Categories],
    ) -> np.ndarray:
        """First what each option means for each kind of item, and then what it means for single items."""
        special = self.special_codes()
        absent = [
            special.get(text.upper(), NOT_PRESENTED if text in MISSING_MARKS else None)
            for text in cells.options
        ]
        by_kind = np.array(
            [as_scores, *([rest if code is None else code for code in absent] for rest in (WRONG, _UNREAD))],
            dtype=np.int8,
        )
        kinds = np.array(
            [1 if key is not None else 2 * (at in categories) for at, key in enumerate(keys)], np.int8
        )
        if (kinds == kinds[0]).all():
            codes = by_kind[kinds[0]][cells.positions]
        else:
            codes = by_kind[kinds[cells.item_of_cell], cells.positions]

        spelled_as: dict[str, list[int]] = {}
        for position, text in enumerate(cells.options):
            if text.upper() not in special:
                spelled_as.setdefault(text.upper(), []).append(position)
        meanings = [
            [
                (position, WRONG + score)
                for text, score in (dict.fromkeys(key, 1) if key else categories.get(item, {})).items()
                for position in spelled_as.get(text.upper(), ())
                if not (key and self.match_case) or cells.options[position] == text
            ]
            for item, key in enumerate(keys)
        ]
        for turn in range(max(map(len, meanings))):
            position, code = np.array([own[turn] if turn < len(own) else (-1, 0) for own in meanings]).T
            is_match = cells.positions == position.astype(cells.positions.dtype)[cells.item_of_cell]
            np.copyto(codes, code.astype(np.int8)[cells.item_of_cell], where=is_match)
        return codes

    def _with_answers(self, decoded: Decoded, cells: Cells, keys: list[frozenset[str] | None]) -> Decoded:
        """Check the key against the answers, and keep both for the distractor table."""
        special, written = self.special_codes(), {text.upper(): text for text in cells.options}
        key = tuple(
            frozenset(text if self.match_case else written.get(text.upper(), text) for text in own or ())
            for own in keys
        )
        accepted = frozenset().union(*key)
        if clash := sorted(text for text in accepted if text.upper() in special):
            raise OptionError(
                f'"{clash[0]}" is both a right answer and a code for a missing one. Change one.'
            )
        given = {text for text in cells.options if text.upper() not in special} - (MISSING_MARKS - accepted)
        if not all(keys):
            given &= set(
                cells.texts_at(np.array([*map(bool, keys)])[cells.item_of_cell] & (decoded.codes > 0))
            )
        if given and (not given & accepted or (given <= {"0", "1"} and not accepted <= {"0", "1"})):
            raise DataError(
                f"The answers ({quoted(sorted(given))}) do not match the key ({quoted(sorted(accepted))}). "
                "Write both the same way, or leave the key out if the answers are already scored."
            )
        notes = list(decoded.notes)
        if unchosen := [at for at, own in enumerate(key) if own and given and not own & given]:
            finding = f"Nobody gave the key of {quoted(cells.items[unchosen])}, to that or any other item"
            # Among a few options that many have chosen from, a key that never occurs is none of them.
            n_answers = np.bincount(cells.items_at(decoded.codes > 0), minlength=len(key))[unchosen]
            is_credited = self._facts(cells.items).get("credited", np.zeros(len(key), dtype=bool))
            is_impossible = (n_answers >= _ANSWERS_TO_JUDGE) & ~np.asarray(is_credited)[unchosen]
            if self._table_has_key and len(given) <= MOST_OPTIONS and is_impossible.any():
                raise DataError(
                    f"{finding}: the item table has {quoted(sorted(accepted - given))}, and the answers are "
                    f"{quoted(sorted(given), most=MOST_OPTIONS)}. Correct the key. To accept "
                    'either of two answers, write "A|C".'
                )
            notes.append(f"{finding}. Check it.")
        if never_right := sorted(given - accepted):
            notes.append(
                f"Right for no item, so scored wrong: {quoted(never_right)}. "
                "If one of them marks a skipped answer, pass it as omitted= (--omitted)."
            )
        return decoded._replace(answers=cells.positions, options=cells.options, key=key, notes=tuple(notes))

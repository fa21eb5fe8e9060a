"""What a `Responses` holds, and the views of it that the analyses share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from psychotext.data import matrix as mx
from psychotext.data.connections import item_components
from psychotext.data.names import Names, as_list
from psychotext.data.partitions import Partitioned
from psychotext.data.source import as_numbers
from psychotext.exceptions import DataError, OptionError
from psychotext.findings import counted, quoted

MATRICES = ("codes", "answers", "cell_tests", "blanks")
_ANSWERS_TO_JUDGE = 30

Weights: TypeAlias = str | pd.Series | Sequence[float] | np.ndarray | None


@dataclass(frozen=True)
class Treatment:
    """Whether omitted and not-reached answers count as "wrong" or as "missing"."""

    omitted_as: str = "wrong"
    not_reached_as: str = "missing"

    def __post_init__(self) -> None:
        for option, value in vars(self).items():
            if value not in ("wrong", "missing"):
                raise OptionError(f'{option} must be "wrong" or "missing", not {value!r}.')

    def apply(self, codes: np.ndarray) -> np.ndarray:
        treated = np.maximum(codes, mx.NOT_PRESENTED)
        for code, treated_as in ((mx.OMITTED, self.omitted_as), (mx.NOT_REACHED, self.not_reached_as)):
            if treated_as == "wrong":
                treated[codes == code] = mx.WRONG
        return treated


@dataclass(frozen=True)
class ScoringRule:
    """What the user stated about how cells become scores. A bank keeps it, so it holds plain JSON values.

    ``categories`` gives the score of each value as it was written, for the items that have labels or
    fractions of a point, or were reversed. The other fields are options of `Responses.from_wide`.
    """

    omitted: list[str] = field(default_factory=list)
    not_reached: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    omitted_as: str | None = None
    not_reached_as: str | None = None
    infer_not_reached: bool = False
    categories: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def treatment(self) -> Treatment:
        return Treatment(self.omitted_as or "wrong", self.not_reached_as or "missing")

    def meaning_of_blanks(self) -> str | None:
        """The field whose codes include the blank, if any does."""
        return next(
            (kind for kind in ("omitted", "not_reached", "missing") if "" in getattr(self, kind)), None
        )

    def for_items(self, items: Iterable[object]) -> "ScoringRule":
        ids = set(map(str, items))
        return replace(self, categories={item: own for item, own in self.categories.items() if item in ids})

    def describe(self) -> str:
        """In words; empty if nothing was stated."""
        sentences, treatment = [], self.treatment()
        for codes, kind, stated, counts_as in (
            (self.omitted, "Omitted answers", self.omitted_as, treatment.omitted_as),
            (self.not_reached, "Items not reached", self.not_reached_as, treatment.not_reached_as),
            (self.missing, "Missing answers", None, "missing"),
        ):
            if codes or stated:
                marks = f" ({', '.join(code.lower() or 'blank' for code in codes)})" if codes else ""
                sentences.append(f"{kind}{marks} are {'wrong' if counts_as == 'wrong' else 'left out'}.")
        if self.infer_not_reached:
            sentences.append("Omissions after the last answer are not reached.")
        if self.categories:
            sentences.append(
                f"Labels, points or reversal give the scores of {quoted(list(self.categories))}."
            )
        return " ".join(sentences)


class Worth(NamedTuple):
    """The points that an item is worth, and the number in a cell that earns them all."""

    points: float
    as_written: float


@dataclass(frozen=True, eq=False)
class ResponseTable:
    """``answers`` and ``cell_tests`` have the layout of ``codes`` and index ``options`` and ``tests``."""

    codes: mx.Matrix
    persons: pd.Index
    items: pd.Index
    weights: np.ndarray
    treatment: Treatment = Treatment()
    answers: mx.Matrix | None = None
    options: tuple[str, ...] = ()
    key: tuple[frozenset[str], ...] | None = None
    cell_tests: mx.Matrix | None = None
    tests: pd.Index | None = None
    reading_notes: tuple[str, ...] = ()
    not_binary: str = ""
    has_survey_weights: bool = False  # the weights are a sample's, and do not count persons
    groups: pd.Categorical | None = None  # by person
    groups_are_tests: bool = False
    item_table: pd.DataFrame | None = None  # in the order of the items
    person_table: pd.DataFrame | None = None  # in the order of the persons
    rule: ScoringRule = field(default_factory=ScoringRule)
    worths: Mapping[str, Worth] = field(default_factory=dict)  # by item id, where the file states them
    # What a bank's rule needs: the blanks that were left out of a table or a log, and whether the cells
    # were scores that some rule had already been applied to.
    blanks: np.ndarray | None = None
    n_blank_rows: int = 0
    is_final: bool = False

    @cached_property
    def scores(self) -> mx.Matrix:
        """The codes after treatment: only scores and not presented remain."""
        if mx.lowest_code(self.codes) >= 0:
            return self.codes
        treatment = self.treatment
        return mx.with_values(self.codes, lambda codes, _: treatment.apply(codes))

    @cached_property
    def person_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's number of scored answers, and their total score."""
        answered = self.scores.shape[1] if mx.is_complete(self.scores) else mx.row_counts(self.scores)
        return np.broadcast_to(answered, len(self.persons)), mx.row_counts(
            self.scores, mx.RIGHT if self.n_categories == 2 else mx.SCORE
        )

    @cached_property
    def n_categories(self) -> int:
        return mx.highest_code(self.scores)

    @cached_property
    def item_totals(self) -> np.ndarray:
        """Scores x items: the weighted number of answers with each score."""
        codes = range(mx.WRONG, mx.WRONG + self.n_categories)
        if mx.is_dense(self.scores) and (self.weights == 1).all() and mx.is_complete(self.scores):
            higher = [
                mx.column_sums(self.scores, code, self.weights.astype(np.float32)) for code in codes[1:]
            ]
            return np.array([len(self.persons) - sum(higher), *higher])
        return np.array([mx.column_sums(self.scores, code, self.weights) for code in codes])

    @property
    def item_answers(self) -> np.ndarray:
        """Each item's weighted number of scored answers."""
        return self.item_totals.sum(axis=0)

    @property
    def item_maxima(self) -> np.ndarray:
        """Each item's highest score given, and at least 1."""
        return (np.arange(self.n_categories)[:, None] * (self.item_totals > 0)).max(axis=0, initial=1)

    @cached_property
    def stated_scores(self) -> np.ndarray:
        """The score that earns each item's stated points, and 0 where none is known."""
        scores = np.zeros(len(self.items))
        for position, item in enumerate(self.items.astype(str) if self.worths else ()):
            if item not in self.worths:
                continue
            scores[position] = self.worths[item].as_written
            if written := self.rule.categories.get(item):
                points, steps = as_numbers(pd.Series(list(written))), np.array(list(written.values()))
                # Words and reversed ratings are not points.
                are_points = points[steps.argmax()] == points.max() > 0
                scores[position] = scores[position] * steps.max() / points.max() if are_points else 0
        return scores

    @property
    def full_scores(self) -> np.ndarray:
        """Each item's score for full marks: the stated one, or else the highest given."""
        return np.where(self.stated_scores > 0, self.stated_scores, self.item_maxima)

    @property
    def given_scores(self) -> np.ndarray:
        """Scores x items: whether anyone gave an answer with that score. Omissions are not answers."""
        ones = np.ones(len(self.persons), dtype=np.float32)
        codes = range(mx.WRONG, mx.WRONG + self.n_categories)
        return np.array([mx.column_sums(self.codes, code, ones) > 0 for code in codes])

    @cached_property
    def stray_scores(self) -> list[tuple[Any, int, str]]:
        """The item, the score and a message, for each score that looks like a slip or a missing code."""
        if self.n_categories == 2:
            return []
        is_above = np.arange(self.n_categories)[:, None] > self.full_scores + 1e-6
        above = [
            (
                self.items[item],
                score,
                f'Item "{self.items[item]}" has {counted(self.item_totals[score, item], "answer")} above the '
                "points that it is worth. Extra credit counts as written; if it is a slip, correct it.",
            )
            for score, item in np.argwhere(is_above & (self.item_totals > 0)).tolist()
        ]
        return above + [
            (
                self.items[item],
                score,
                f'Item "{self.items[item]}" has the score {score} '
                f"({counted(self.item_totals[score, item], 'answer')}), "
                "unlike the rest of the data. If that is a slip, correct it; if a code for no answer, pass "
                f"missing={score} (--missing {score}).",
            )
            for score, item in _strays(self.item_totals * self.given_scores)
            if str(self.items[item]) not in self.rule.categories and not self.stated_scores[item]
        ]

    @cached_property
    def item_blocks(self) -> np.ndarray:
        """For each item, the first item of its block. Items that share a person are in one block."""
        return item_components(self.scores, self.weights)

    @property
    def sizes(self) -> str:
        """The numbers of persons, items and answers, in words."""
        sizes = {"person": len(self.persons), "item": len(self.items), "answer": mx.n_filled(self.scores)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items())

    def fetched(self) -> "ResponseTable":
        """The table in this process, for work that is not done on a cluster."""
        return self._with_matrices(mx.fetched) if isinstance(self.codes, Partitioned) else self

    def require_binary(self) -> None:
        if self.n_categories > 2:
            raise DataError(
                self.not_binary or "Some scores are above 1, and this needs right and wrong answers."
            )

    @property
    def n_respondents(self) -> float:
        """The weighted number of persons with at least one scored answer."""
        return float(self.weights[self.person_totals[0] > 0].sum())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was understood, and how each kind of absent answer is treated."""
        notes = [*self.reading_notes, *(message for _, _, message in self.stray_scores)]
        for code, kind, treated_as in (
            (mx.OMITTED, "Omitted", self.treatment.omitted_as),
            (mx.NOT_REACHED, "Not reached", self.treatment.not_reached_as),
        ):
            if count := mx.count(self.codes, code):
                outcome = "scored wrong" if treated_as == "wrong" else "left out"
                notes.append(f"{kind}: {counted(count, 'answer')}, {outcome}.")
        if "" in self.rule.omitted and self.treatment.omitted_as == "wrong":
            is_skipped = 2 * mx.column_sums(self.codes, mx.OMITTED, self.weights) > self.item_answers
            if is_skipped.any():
                notes.append(
                    f"Most persons left {quoted(self.items[is_skipped])} blank, which counts as wrong. Where "
                    "an item was not shown, as with pretest items that take turns, write NA in the cell."
                )
        if mx.is_dense(self.codes) and (count := mx.count(self.codes, mx.NOT_PRESENTED)):
            is_open = self.blanks is not None and self.blanks.any()
            notes.append(
                f"Not presented: {counted(count, 'blank or missing cell')}, left out."
                + ' If blanks are skipped answers, pass omitted="" (--omitted "").' * bool(is_open)
            )
        if count := int((self.person_totals[0] == 0).sum()):
            notes.append(f"No answers at all: {counted(count, 'person')}, left out of every statistic.")
        return tuple(notes)

    def with_notes(self, *notes: str) -> "ResponseTable":
        return replace(self, reading_notes=(*self.reading_notes, *notes))

    def without_items(self, items: Any) -> "ResponseTable":
        kept = np.flatnonzero(~excluded(self.items, items))
        return self._with_matrices(
            lambda matrix: mx.take_columns(matrix, kept),
            items=self.items[kept],
            key=None if self.key is None else tuple(self.key[item] for item in kept),
            item_table=None if self.item_table is None else self.item_table.iloc[kept],
        )

    def with_unanswered(self, items: pd.Index) -> "ResponseTable":
        """With further items, which nobody was shown."""

        def widen(part: mx.Matrix) -> mx.Matrix:
            if mx.is_dense(part):
                return np.pad(part, ((0, 0), (0, len(items))))
            return type(part)(
                (part.data, part.indices, part.indptr), (part.shape[0], part.shape[1] + len(items))
            )

        ids, facts = self.items.append(items).rename("item"), self.item_table
        if facts is not None:
            flags = {name: name == "scored" for name in ("scored", "credited", "reversed") if name in facts}
            facts = pd.concat([facts, pd.DataFrame(flags, items)]).set_axis(ids)
        return self._with_matrices(
            lambda matrix: mx.mapped(widen, matrix),
            items=ids,
            item_table=facts,
            key=None if self.key is None else self.key + (frozenset(),) * len(items),
        )

    def with_weights(self, weights: Any) -> "ResponseTable":
        """Weights from a Series by person id, or a sequence in the order of the persons."""
        if isinstance(weights, pd.Series):
            if weights.index.has_duplicates:
                raise DataError("The weights list a person twice. Give one weight per person id.")
            weights = weights.reindex(self.persons)
        if np.shape(weights) != (len(self.persons),):
            raise DataError(
                f"weights= must hold one number for each of the {len(self.persons):,} persons. "
                "Pass a Series by person id."
            )
        numbers = parse_weights(pd.Series(np.asarray(weights)), lambda row: f'Person "{self.persons[row]}"')
        if not numbers.any():
            raise DataError("Every weight is zero. Give at least one person a positive weight.")
        return replace(self, weights=numbers, has_survey_weights=False)

    def _with_matrices(self, change: Callable[[mx.Matrix], mx.Matrix], **others: Any) -> "ResponseTable":
        present = [name for name in MATRICES if getattr(self, name) is not None]
        return replace(self, **{name: change(getattr(self, name)) for name in present}, **others)


def _strays(totals: np.ndarray) -> list[tuple[int, int]]:
    """Scores and items: a rare score past the range that the other items share, or far above its item's."""
    is_given, answers = totals > 0, totals.sum(axis=0)
    found = []
    for item in np.flatnonzero((answers >= _ANSWERS_TO_JUDGE) & (is_given.sum(axis=0) > 2)):
        scores = np.flatnonzero(is_given[:, item])
        for end, next_to_it in ((scores[0], scores[1]), (scores[-1], scores[-2])):
            beyond = is_given[:next_to_it] if end < next_to_it else is_given[next_to_it + 1 :]
            is_alone = beyond.sum() == 1 and len(answers) > 2 and is_given[next_to_it].mean() >= 0.75
            is_rare = totals[end, item] <= max(1, 0.01 * answers[item])
            if (is_alone and is_rare) or end - next_to_it > max(2, next_to_it):
                found.append((int(end), int(item)))
    return found


def excluded(ids: pd.Index, names: Any) -> np.ndarray:
    """Which ids the user named for exclusion; a name that matches none is an error."""
    if not as_list(names):
        return np.zeros(len(ids), dtype=bool)
    mask = Names(ids).selected(names, "exclude", "The test")
    if mask.all():
        raise DataError("Every item is excluded. Keep at least one.")
    return mask


def parse_weights(values: pd.Series, locate: Callable[[int], str]) -> np.ndarray:
    positions, distinct = pd.factorize(
        values.map(str) if values.dtype == object else values, use_na_sentinel=False
    )
    weights = as_numbers(pd.Series(np.asarray(distinct)))[positions]
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = int(bad.argmax())
        raise DataError(
            f'{locate(row)}: the weight is "{values.iloc[row]}". Give everyone a number of zero or more.'
        )
    return weights


def whole_if_possible(counts: np.ndarray) -> np.ndarray:
    """Counts as integers, unless fractional weights made them fractions."""
    return counts.astype(np.int64) if (counts == np.floor(counts)).all() else counts

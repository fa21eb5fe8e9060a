"""The public face of response data."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psychotext.data import matrix as mx
from psychotext.data.coding import Coding
from psychotext.data.coding.cells import Codes, CountsAs, Labels
from psychotext.data.coding.item_table import GivenKey, parse_item_table
from psychotext.data.groups import with_groups
from psychotext.data.long import Duplicates, Log, Unit
from psychotext.data.names import Selection
from psychotext.data.recoding import with_defaults, with_rule
from psychotext.data.source import Source
from psychotext.data.table import ResponseTable, ScoringRule, Weights
from psychotext.data.wide import as_frame, wide_table
from psychotext.exceptions import DataError

_SCORES = np.append(np.nan, np.arange(mx.HIGHEST_SCORE + 1))  # by code
# Marks a frame whose items are already reversed and whose omissions are counted, so no bank does it again.
ALREADY_SCORED = "psychotext_scored"
_STATUS = {
    mx.NOT_REACHED: "not reached",
    mx.OMITTED: "omitted",
    mx.WRONG: "wrong",
    mx.RIGHT: "right",
}


class Responses:
    """Who answered what, and how. Immutable; ids stay as they were written.

    Make one with `from_wide`, `from_long` or `psychotext.read_responses`. Three kinds of absent
    answer are kept apart: *not presented* is always left out, *omitted* is wrong by default, and
    *not reached* is left out by default.

    Parameters
    ----------
    table : ResponseTable
        The coded responses. This class is internal, so use one of the functions above.
    """

    __slots__ = ("_table",)

    def __init__(self, table: ResponseTable) -> None:
        if not isinstance(table, ResponseTable):
            raise DataError("Make responses with Responses.from_wide, Responses.from_long or read_responses.")
        self._table = table

    @classmethod
    def from_wide(
        cls,
        frame: pd.DataFrame | pd.Series | Mapping[Any, Any] | ArrayLike,
        *,
        key: GivenKey = None,
        correct: Codes = None,
        omitted: Codes = None,
        not_reached: Codes = None,
        missing: Codes = None,
        max_score: int | None = None,
        omitted_as: CountsAs | None = None,
        not_reached_as: CountsAs | None = None,
        infer_not_reached: bool = False,
        person: Hashable = None,
        test: Hashable = None,
        group: Hashable = None,
        weights: Weights = None,
        items: Selection = None,
        item_table: pd.DataFrame | None = None,
        keep: Selection = None,
        labels: Labels = None,
        reverse: Selection = None,
        match_case: bool = False,
    ) -> "Responses":
        """Responses from a persons x items table.

        Parameters
        ----------
        frame : DataFrame or 2-D array
            Whole-number scores, or raw answers if there is a key. NaN is not presented. A Series,
            dict or list is one person.
        key : mapping, Series or sequence, optional
            Each item's right answer, by item id or in column order. ``"A|C"`` accepts either.
        correct : value or list, optional
            What counts as right for every item, such as 2 for scores coded 1 and 2.
        omitted, not_reached, missing : value or list, optional
            The codes for skipped, not reached and not presented. ``""`` stands for a blank.
        max_score : int, optional
            The highest partial-credit score. By default, a number far above the others is refused.
        omitted_as, not_reached_as : {"wrong", "missing"}, optional
            How those answers count in every analysis. By default, as the bank that scores them says; or
            else omitted answers are wrong, and items not reached are missing.
        infer_not_reached : bool
            Take the omissions after a person's last answer, in column order, as not reached.
        person, test, group : column name, optional
            Person ids (by default the index), the test form that each person sat, and their group.
        weights : column name, Series by person id or sequence, optional
            Case weights or pattern counts: a weight of 3 counts as three such persons.
        items : str or list, optional
            The columns that are items: names, a range such as ``"Q1:Q40"``, or a pattern such as
            ``"M0*"``. The others go to `person_table`.
        item_table : DataFrame, optional
            One row per item, by its index or a column ``item``, with any of the columns ``key``,
            ``scored``, ``credited``, ``scale``, ``passage`` and ``reversed``, and any others. See
            :ref:`item-table`. The columns of ``frame`` that it does not list go to `person_table`.
        keep : column name or list, optional
            Columns for `person_table`. They may have blanks.
        labels : list, or mapping from item id to list, optional
            The answers of a rating scale from lowest to highest, which score 0, 1, 2 and so on. An ordered
            categorical brings its own.
        reverse : str or list, optional
            Items to turn round, so that their highest answer scores lowest. Given as for ``items``.
        match_case : bool
            Whether an answer must have the case of its key, as "Co" and "CO" do in chemistry.

        Returns
        -------
        Responses
            One person for each row, and one item for each other column.

        Examples
        --------
        >>> import psychotext as pt
        >>> pt.Responses.from_wide([["A", "C"], ["B", "C"]], key=["A", "C"])
        <Responses: 2 persons, 2 items, 4 answers>
        """
        coding = Coding(
            key,
            correct,
            omitted,
            not_reached,
            missing,
            max_score,
            omitted_as,
            not_reached_as,
            infer_not_reached,
            labels=labels,
            reverse=reverse,
            match_case=match_case,
            item_table=parse_item_table(item_table),
        )
        return cls(
            _from_wide(
                frame, coding, person=person, test=test, group=group, weights=weights, items=items, keep=keep
            )
        )

    @classmethod
    def from_long(
        cls,
        frame: pd.DataFrame,
        *,
        person: Hashable = "person",
        item: Hashable = "item",
        score: Hashable = "score",
        response: Hashable = None,
        test: Hashable = None,
        group: Hashable = None,
        unit: Unit = "person",
        duplicates: Duplicates = "error",
        weights: Weights = None,
        key: GivenKey = None,
        correct: Codes = None,
        omitted: Codes = None,
        not_reached: Codes = None,
        missing: Codes = None,
        max_score: int | None = None,
        omitted_as: CountsAs | None = None,
        not_reached_as: CountsAs | None = None,
        items: Selection = None,
        item_table: pd.DataFrame | None = None,
        keep: Selection = None,
        labels: Labels = None,
        reverse: Selection = None,
        match_case: bool = False,
    ) -> "Responses":
        """Responses from a log with one row per answer, kept sparse.

        Parameters
        ----------
        frame : DataFrame
            The log.
        person, item, score : column name
            The person's id, the item's id and the score.
        response : column name, optional
            Raw answers. With ``key`` they are scored; beside ``score`` they feed the distractor table.
        test, group : column name, optional
            The test and the person's group. If they are the same column, a person who sat several
            tests has one ability per sitting.
        unit : {"person", "sitting"}
            What has one ability: a person, or a person in one test.
        duplicates : {"error", "first", "last"}
            What to do when a person answers an item twice.
        weights : column name, Series by person id or sequence, optional
            Case weights, as in `from_wide`.
        key : mapping or Series, optional
            Each item's right answer, by item id.
        correct, omitted, not_reached, missing, max_score, omitted_as, not_reached_as : optional
            What the cells mean and how absent answers count, as in `from_wide`.
        items, item_table, labels, reverse, match_case : optional
            Which items are read and what is known of them, as in `from_wide`.
        keep : column name or list, optional
            Columns for `person_table`, with one value for each person, or none.

        Returns
        -------
        Responses
            Persons and items in order of first appearance.
        """
        if not isinstance(frame, pd.DataFrame):
            raise DataError("from_long takes a DataFrame. To read a file, use psychotext.read_responses.")
        coding = Coding(
            key,
            correct,
            omitted,
            not_reached,
            missing,
            max_score,
            omitted_as,
            not_reached_as,
            labels=labels,
            reverse=reverse,
            match_case=match_case,
            item_table=parse_item_table(item_table),
        )
        columns = (person, item, score, response, test, group, weights)
        log = Log(coding, *columns, items=items, keep=keep, unit=unit, duplicates=duplicates)
        return cls(log.table(frame, Source()))

    @property
    def persons(self) -> pd.Index:
        """Person ids; (person, test) pairs where the unit is a sitting."""
        return self._table.persons.copy()

    @property
    def items(self) -> pd.Index:
        """Item ids."""
        return self._table.items.copy()

    @property
    def n_persons(self) -> int:
        """The number of rows, whatever their weights."""
        return len(self._table.persons)

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self._table.items)

    @property
    def weights(self) -> pd.Series:
        """Case weights by person id."""
        return pd.Series(self._table.weights, index=self.persons, name="weight", copy=True)

    @property
    def groups(self) -> pd.Series | None:
        """Each person's group, if there are groups."""
        groups = self._table.groups
        return None if groups is None else pd.Series(np.asarray(groups), self.persons, name="group")

    @property
    def item_table(self) -> pd.DataFrame | None:
        """What was given about each item, by item id, if anything was. See :ref:`item-table`."""
        return None if self._table.item_table is None else self._table.item_table.copy()

    @property
    def person_table(self) -> pd.DataFrame | None:
        """Names and the other columns that are not items, by person id, if there are any."""
        return None if self._table.person_table is None else self._table.person_table.copy()

    @property
    def notes(self) -> tuple[str, ...]:
        """What was understood when the data were read, and how absent answers are treated."""
        return self._table.notes

    def exclude(self, items: Hashable | Iterable[Hashable]) -> "Responses":
        """The same responses without one item or several.

        Parameters
        ----------
        items : id or list of ids
            The items to leave out.

        Returns
        -------
        Responses
            The other items, with every person.
        """
        return Responses(self._table.without_items(items))

    def to_wide(self) -> pd.DataFrame:
        """The scores as the analyses see them.

        Returns
        -------
        DataFrame
            Persons x items, with NaN where there is no score.
        """
        mx.require_room(self._table.scores, bytes_per_cell=17)
        scores = _SCORES[mx.dense(self._table.scores)]
        frame = pd.DataFrame(scores, index=self.persons, columns=self.items)
        if self._table.rule != ScoringRule():
            frame.attrs[ALREADY_SCORED] = True
        return frame

    def to_long(self) -> pd.DataFrame:
        """The responses as a log, with one row for each item that a person was shown.

        Returns
        -------
        DataFrame
            ``person``; ``test`` and ``group``, if there are any; ``item``; ``score``, as the analyses
            count it; and ``status``: right, wrong, scored (partial credit), omitted or not reached.
        """
        table = self._table.fetched()
        rows, columns = mx.cells(table.codes)
        codes = mx.at_cells(table.codes, table.codes)
        log = table.persons[rows].to_frame(index=False)
        if table.tests is not None:
            log["test"] = table.tests[mx.at_cells(table.cell_tests, table.codes)]
        if table.groups is not None:
            log["group"] = np.asarray(table.groups)[rows]
        log["item"] = table.items[columns]
        log["score"] = _SCORES[table.treatment.apply(codes)]
        log["status"] = (
            pd.Series(codes).map(_STATUS).mask((codes > 0) & (table.item_maxima[columns] > 1), "scored")
        )
        return log

    def __repr__(self) -> str:
        return f"<Responses: {self._table.sizes}>"


def as_table(
    responses: Any, groups: Any = None, max_score: int | None = None, rule: ScoringRule | None = None
) -> ResponseTable:
    """The table inside `Responses`, or the one that a wide DataFrame or array describes.

    ``groups`` is as in `psychotext.fit_irt`, and ``rule`` is that of a bank which is to score the responses.
    """
    if isinstance(responses, Responses):
        return with_groups(with_rule(responses._table, rule), groups)  # noqa: SLF001, RUF100
    frame = as_frame(responses)
    column = groups if isinstance(groups, str) and groups in frame.columns else None
    defaults = {} if rule is None or ALREADY_SCORED in frame.attrs else vars(rule)
    coding = Coding(**with_defaults({"max_score": max_score}, defaults))
    return with_groups(with_rule(_from_wide(frame, coding, group=column), rule), None if column else groups)


def _from_wide(data: Any, coding: Coding, **columns: Any) -> ResponseTable:
    frame = as_frame(data)
    table = wide_table(frame, Source(), coding, **columns)
    return replace(table, is_final=True) if ALREADY_SCORED in frame.attrs else table

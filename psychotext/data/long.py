"""Responses from a log with one row per answer. Logs are never made dense."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from psychotext.data import matrix as mx
from psychotext.data.coding import Coding, Decoded, distinct_labels
from psychotext.data.groups import sittings, sorted_groups
from psychotext.data.source import Source
from psychotext.data.table import ResponseTable, Treatment, excluded, parse_weights
from psychotext.exceptions import DataError, OptionError
from psychotext.findings import counted


def long_table(
    frame: pd.DataFrame,
    source: Source,
    coding: Coding,
    treatment: Treatment,
    *,
    person: Hashable,
    item: Hashable,
    score: Hashable,
    response: Hashable = None,
    test: Hashable = None,
    group: Hashable = None,
    weights: Any = None,
    exclude: Any = None,
    unit: str = "person",
    duplicates: str = "error",
) -> ResponseTable:
    _check_options(coding, response, test, unit, duplicates)
    source.check_columns(frame)
    rows, persons = source.ids(frame, person, "person")
    columns, items = source.ids(frame, item, "item")
    cell_tests, tests = (None, None) if test is None else source.ids(frame, test, "test")
    groups_are_tests = group is not None and group == test
    if tests is not None and (unit == "sitting" or groups_are_tests):
        rows, persons = sittings(rows, persons, cell_tests, tests, only_if_needed=unit != "sitting")
    groups = None if group is None else _person_groups(frame, source, group, rows, len(persons))

    weight_values = np.ones(len(persons))
    if isinstance(weights, str):
        weight_values = _person_weights(frame, source, weights, rows, len(persons))

    if (dropped := excluded(items, exclude)).any():
        kept = ~dropped[columns]
        frame, rows, items = frame[kept], rows[kept], items[~dropped]
        columns = (np.cumsum(~dropped) - 1)[columns[kept]]
        cell_tests = None if cell_tests is None else cell_tests[kept]

    decoded = _decode(frame, source, coding, columns, items, score, response)
    notes = list(decoded.notes)
    order = np.flatnonzero(decoded.codes)
    if blank := len(frame) - len(order):
        notes.append(
            f"Not presented: {counted(blank, 'row')} with a blank or missing answer, left out. "
            'If blanks are skipped answers, pass omitted="" (--omitted "").'
        )

    cell_numbers = rows[order] * len(items) + columns[order]
    by_cell = np.argsort(cell_numbers, kind="stable")
    order = order[by_cell]
    repeats = np.flatnonzero(np.diff(cell_numbers[by_cell]) == 0)
    if repeats.size and duplicates == "error":
        first, second = order[repeats[0]], order[repeats[0] + 1]
        other_test = cell_tests is not None and cell_tests[first] != cell_tests[second]
        raise DataError(
            f"{source.name}, {source.row(frame, first)} and {source.row(frame, second)}: person "
            f'"{frame[person].iloc[first]}" answers item "{items[columns[first]]}" twice '
            f"({counted(repeats.size, 'repeated row')} in all). "
            + ('For one ability per test sat, pass unit="sitting" (--unit sitting). ' if other_test else "")
            + 'To keep one answer, pass duplicates="first" or "last" (--duplicates).'
        )
    if repeats.size:
        order = np.delete(order, repeats + 1 if duplicates == "first" else repeats)
        notes.append(f"Repeated answers: {counted(repeats.size, 'row')} dropped, keeping the {duplicates}.")

    index_type = np.int32 if len(order) < 2**31 else np.int64
    starts = np.searchsorted(rows[order], np.arange(len(persons) + 1)).astype(index_type)
    indices = columns[order].astype(index_type)

    def matrix(values: np.ndarray | None) -> mx.Matrix | None:
        if values is None:
            return None
        return sparse.csr_array((values[order], indices, starts), shape=(len(persons), len(items)))

    table = ResponseTable(
        codes=matrix(decoded.codes),
        persons=persons,
        items=items,
        weights=weight_values,
        treatment=treatment,
        answers=matrix(decoded.answers),
        options=decoded.options,
        key=decoded.key,
        cell_tests=matrix(None if cell_tests is None else cell_tests.astype(np.int32)),
        tests=tests,
        reading_notes=tuple(notes),
        not_binary=decoded.not_binary,
        groups=groups,
        groups_are_tests=groups_are_tests,
    )
    return table if weights is None or isinstance(weights, str) else table.with_weights(weights)


def _check_options(coding: Coding, response: Hashable, test: Hashable, unit: str, duplicates: str) -> None:
    if unit not in ("person", "sitting"):
        raise OptionError(f'unit must be "person" or "sitting", not {unit!r}.')
    if unit == "sitting" and test is None:
        raise OptionError('unit="sitting" needs the column of test ids: pass test= (--test).')
    if duplicates not in ("error", "first", "last"):
        raise OptionError(f'duplicates must be "error", "first" or "last", not {duplicates!r}.')
    if coding.key is not None and response is None:
        raise OptionError("A key needs the column of raw answers: pass response= (--response).")
    if coding.key is not None and not isinstance(coding.key, Mapping | pd.Series):
        raise OptionError("A log has no item order, so its key must be a mapping from item id to answer.")


def _decode(
    frame: pd.DataFrame,
    source: Source,
    coding: Coding,
    columns: np.ndarray,
    items: pd.Index,
    score: Hashable,
    response: Hashable,
) -> Decoded:
    if coding.key is not None or (coding.is_raw and response is not None and score not in frame.columns):
        name, option = response, "response"
    elif response is not None and score not in frame.columns:
        raise DataError(f'{source.name} has raw answers in "{response}" but no scores. Pass key= (--key).')
    else:
        name, option = score, "score"
    values = source.column(frame, name, option).to_numpy()
    decoded = coding.decode(values, columns, items, lambda row: source.cell(frame, row, name))
    if coding.is_raw or response is None:
        return decoded

    # The scores stand as given; the answers beside them only feed the distractor table.
    answers, options = distinct_labels(source.column(frame, response, "response").to_numpy())
    special = coding.special_codes()
    codes = decoded.codes
    for position, text in enumerate(options):
        if text in special:
            codes[(answers == position) & (codes < mx.RIGHT)] = special[text]
    return decoded._replace(answers=answers, options=options) if options != ("",) else decoded


def _person_weights(
    frame: pd.DataFrame, source: Source, name: str, rows: np.ndarray, n_persons: int
) -> np.ndarray:
    by_row = parse_weights(source.column(frame, name, "weights"), lambda row: source.cell(frame, row, name))
    weights = np.empty(n_persons)
    weights[rows] = by_row
    if (differs := weights[rows] != by_row).any():
        raise DataError(
            f"{source.cell(frame, int(differs.argmax()), name)}: this person has another weight in a "
            "later row. Give each person one weight."
        )
    return weights


def _person_groups(
    frame: pd.DataFrame, source: Source, name: Hashable, rows: np.ndarray, n_persons: int
) -> pd.Categorical:
    by_row, names = source.ids(frame, name, "group")
    positions = np.empty(n_persons, dtype=by_row.dtype)
    positions[rows] = by_row
    if (differs := positions[rows] != by_row).any():
        raise DataError(
            f"{source.cell(frame, int(differs.argmax()), name)}: this person is in another group in a "
            "later row. Give each person one group; if the groups are tests, name the column as test= too."
        )
    return sorted_groups(positions, names)

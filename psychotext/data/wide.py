"""Responses from a persons x items table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data import matrix as mx
from psychotext.data.coding import Coding
from psychotext.data.groups import sorted_groups
from psychotext.data.source import Source
from psychotext.data.table import ResponseTable, Treatment, excluded, parse_weights
from psychotext.exceptions import DataError


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame from an array, or from one person's Series, dict or list."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        data = pd.Series(data)
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if np.ma.isMaskedArray(data):
        return pd.DataFrame(np.ma.atleast_2d(data))
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise DataError("The rows differ in length. Pad them with NaN for items not presented.") from error
    if array.ndim not in (1, 2):
        raise DataError(
            f"Expected a persons x items DataFrame or 2-D array, not {type(data).__name__} with "
            f"{array.ndim} dimensions. To read a file, use psychotext.read_responses."
        )
    return pd.DataFrame(np.atleast_2d(array), copy=False)


def wide_table(
    frame: pd.DataFrame,
    source: Source,
    coding: Coding,
    treatment: Treatment,
    *,
    person: Hashable = None,
    test: Hashable = None,
    group: Hashable = None,
    weights: Any = None,
    exclude: Any = None,
    infer_not_reached: bool = False,
) -> ResponseTable:
    source.check_columns(frame)
    persons = _person_ids(frame, source, person)
    weight_column = weights if isinstance(weights, str) else None
    weight_values = np.ones(len(frame))
    if weight_column is not None:
        column = source.column(frame, weight_column, "weights")
        weight_values = parse_weights(column, lambda row: source.cell(frame, row, weight_column))
    tests, person_tests = None, None
    if test is not None:
        person_tests, tests = source.ids(frame, test, "test")

    is_item = ~frame.columns.isin([name for name in (person, test, group, weight_column) if name is not None])
    if not is_item.any():
        raise DataError(f"{source.name} has no item columns. Give each item a column.")
    is_item[is_item] = ~excluded(frame.columns[is_item], exclude)
    body = frame if is_item.all() else frame.loc[:, is_item]
    items = body.columns.rename("item")

    def locate(position: int) -> str:
        row, column = divmod(position, len(items))
        return source.cell(frame, row, items[column])

    decoded = coding.decode(body.to_numpy(), np.arange(len(items)), items, locate)
    codes = _mark_not_reached(decoded.codes) if infer_not_reached else decoded.codes
    table = ResponseTable(
        codes=codes,
        persons=persons,
        items=items,
        weights=weight_values,
        treatment=treatment,
        answers=decoded.answers,
        options=decoded.options,
        key=decoded.key,
        cell_tests=None if person_tests is None else np.broadcast_to(person_tests[:, None], codes.shape),
        tests=tests,
        reading_notes=decoded.notes,
        not_binary=decoded.not_binary,
        groups=None if group is None else sorted_groups(*source.ids(frame, group, "group")),
        groups_are_tests=group is not None and group == test,
    )
    return table if weights is None else table.with_weights(weight_values if weight_column else weights)


def _person_ids(frame: pd.DataFrame, source: Source, person: Hashable) -> pd.Index:
    if person is not None:
        positions, distinct = source.ids(frame, person, "person")
        persons = distinct[positions]
    elif source.is_file:
        persons = pd.RangeIndex(1, len(frame) + 1, name="person")
    else:
        persons = frame.index if frame.index.nlevels > 1 else frame.index.rename("person")
    if persons.has_duplicates:
        row = int(persons.duplicated().argmax())
        remedy = "Give each row its own id" if person is not None else "Call reset_index(drop=True)"
        raise DataError(
            f'{source.name}, {source.row(frame, row)}: person "{persons[row]}" has a row already. '
            f"{remedy}, or delete the repeat. A table with one row per answer needs its item column "
            "named with item= (--item)."
        )
    return persons


def _mark_not_reached(codes: np.ndarray) -> np.ndarray:
    """Omissions after a person's last answer become not reached."""
    past_last_answer = ~np.logical_or.accumulate((codes > 0)[:, ::-1], axis=1)[:, ::-1]
    return np.where(past_last_answer & (codes == mx.OMITTED), np.int8(mx.NOT_REACHED), codes)

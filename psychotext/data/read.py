"""Read responses and keys from files."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from psychotext.data import layout
from psychotext.data.coding import Codes, Coding, label, parse_key
from psychotext.data.delimited import read_rows
from psychotext.data.long import long_table
from psychotext.data.responses import Responses
from psychotext.data.source import Source
from psychotext.data.table import ResponseTable, Treatment, as_list
from psychotext.data.wide import wide_table
from psychotext.exceptions import DataError, OptionError
from psychotext.findings import quoted

_KEY_NAMES = {"KEY", "KEYS", "ANSWER", "ANSWER KEY", "CORRECT", "CORRECT ANSWER", "CORRECT_ANSWER"}


def read_responses(
    path: str | PathLike[str],
    *,
    key: Any = None,
    correct: Codes = None,
    omitted: Codes = None,
    not_reached: Codes = None,
    missing: Codes = None,
    max_score: int | None = None,
    omitted_as: str = "wrong",
    not_reached_as: str = "missing",
    infer_not_reached: bool = False,
    person: str | None = None,
    item: str | None = None,
    score: str | None = None,
    response: str | None = None,
    test: str | None = None,
    group: str | None = None,
    weights: str | None = None,
    exclude: Any = None,
    include: Any = None,
    unit: str = "person",
    duplicates: str = "error",
) -> Responses:
    """Read a wide table or a long log from a CSV or TSV file, gzipped or not.

    The layout and the columns' roles are recognised by name; `Responses.notes` says what was
    understood. The options not described here are those of `Responses.from_wide` and
    `Responses.from_long`.

    Parameters
    ----------
    path : path
        The file.
    key : path, mapping or Series, optional
        Right answers. A key file has the columns ``item`` and ``key``, or item ids over one row.
    person, item, score, response, test, weights : str, optional
        Columns, where their names are not recognised. Naming ``item`` makes the file a log.
    group : str, optional
        The column of groups, which is never recognised by its name.
    exclude : id or list, optional
        Items, or other columns of a wide table, to leave out unread.
    include : id or list, optional
        Columns of a wide table that are items although their names say otherwise.
    """
    if not isinstance(path, str | PathLike):
        raise OptionError(
            "read_responses takes a path. For data in memory use Responses.from_wide or from_long."
        )
    source = Source(str(path), is_file=True)
    frame, notes = layout.with_header(read_rows(Path(path)))
    source.check_columns(frame)
    coding = Coding(
        read_key(Path(key)) if isinstance(key, str | PathLike) else key,
        correct,
        omitted,
        not_reached,
        missing,
        max_score,
    )
    treatment = Treatment(omitted_as, not_reached_as)

    roles = {
        "person": person,
        "item": item,
        "score": score,
        "response": response,
        "test": test,
        "weights": weights,
    }
    known_items = as_list(include) + (list(coding.key.keys()) if hasattr(coding.key, "keys") else [])
    taken = {*roles.values(), *known_items, *as_list(exclude)}
    roles = {
        role: layout.find_column(frame, role, taken) if name is None else name for role, name in roles.items()
    }

    roles["group"] = group

    if roles["item"] is not None and (item is not None or roles["score"] or roles["response"]):
        if infer_not_reached:
            raise OptionError("A log has no item order, so not-reached answers need a code: not_reached=.")
        table = _read_long(
            frame, source, coding, treatment, roles, exclude=exclude, unit=unit, duplicates=duplicates
        )
    elif score is not None or response is not None or unit != "person":
        raise DataError(f"{path} has no column of item ids, which a log needs. Name it with item= (--item).")
    else:
        table = _read_wide(frame, source, coding, treatment, roles, known_items, exclude, infer_not_reached)
    if exclude := as_list(exclude):
        notes.append(f"Excluded on request: {quoted(exclude, most=20)}.")
    return Responses(replace(table, reading_notes=(*table.reading_notes, *notes)))


def read_key(path: Path) -> pd.Series:
    """Right answers by item id."""
    rows = read_rows(path)
    header = [label(cell) for cell in rows.iloc[0]]
    named = rows.iloc[1:].set_axis(list(rows.iloc[0]), axis=1)
    item_column = layout.find_column(named, "item")
    key_column = next((position for position, name in enumerate(header) if name in _KEY_NAMES), None)
    if key_column is not None and len(header) > 1:
        item_position = int(key_column == 0) if item_column is None else header.index(label(item_column))
        items, answers = named.iloc[:, item_position], named.iloc[:, key_column]
    elif len(rows) == 2 and item_column is None:
        items, answers = rows.iloc[0], rows.iloc[1]
    elif len(header) == 2:
        body = rows if item_column is None else named
        items, answers = body.iloc[:, 0], body.iloc[:, 1]
    else:
        raise DataError(f'{path} is not a key. Give it the columns "item" and "key", with one row per item.')
    key = pd.Series(answers.to_numpy(), index=items.to_numpy())
    try:
        parse_key(key, key.index)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    return key


def _read_long(
    frame: pd.DataFrame,
    source: Source,
    coding: Coding,
    treatment: Treatment,
    roles: dict[str, Any],
    **options: Any,
) -> ResponseTable:
    roles = dict(roles)
    if roles["person"] is None:
        raise DataError(
            f"{source.name} looks like a log but has no person ids. Name them with person= (--person)."
        )
    if coding.key is not None:
        roles["response"], roles["score"] = roles["response"] or roles["score"], None
    elif roles["score"] is None:
        roles["response"], roles["score"] = None, roles["response"] or "score"
    table = long_table(frame, source, coding, treatment, **roles, **options)
    return replace(
        table, reading_notes=(_understood("a log with one row per answer", roles), *table.reading_notes)
    )


def _read_wide(
    frame: pd.DataFrame,
    source: Source,
    coding: Coding,
    treatment: Treatment,
    roles: dict[str, Any],
    known_items: list[Any],
    exclude: Any,
    infer_not_reached: bool,
) -> ResponseTable:
    roles = {role: roles[role] for role in ("person", "test", "group", "weights")}
    if roles["person"] is None:
        roles["person"] = layout.leading_id_column(frame, [*known_items, *roles.values(), *as_list(exclude)])
    notes = [_understood("a table of persons by items", roles)]

    layout.check_last_row(frame, source, roles["person"])
    has_key_row = roles["person"] in frame.columns and label(frame[roles["person"]].iloc[0]) in _KEY_NAMES
    if has_key_row:
        notes.append(
            f"Row {frame.index[0]} is a key" + (", which the given one overrides." if coding.is_raw else ".")
        )
        coding = coding if coding.is_raw else replace(coding, key=frame.iloc[0])
        frame = frame.iloc[1:]

    if others := layout.non_item_columns(
        frame, source, coding, {*roles.values(), *known_items, *as_list(exclude)}
    ):
        notes.append(
            f"Not items, so left out: {quoted(others, most=20)}. To fit one, pass include= (--include)."
        )
        frame = frame.drop(columns=others)
    table = wide_table(
        frame, source, coding, treatment, **roles, exclude=exclude, infer_not_reached=infer_not_reached
    )
    return replace(table, reading_notes=(*notes, *table.reading_notes))


def _understood(shape: str, roles: dict[str, Any]) -> str:
    columns = [f'{role} from "{name}"' for role, name in roles.items() if name is not None]
    if roles["person"] is None:
        columns.insert(0, "persons numbered from 1")
    return f"Read as {shape}: {', '.join(columns)}."

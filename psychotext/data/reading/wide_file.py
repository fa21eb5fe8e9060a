"""A file of persons by items: its rows that are not persons, and its columns that are not items."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data.coding import Coding, label
from psychotext.data.coding.item_table import KEY_NAMES, listed_among
from psychotext.data.formats.fixed_width import split_answer_column
from psychotext.data.formats.sheet import SUMMARIES, Sheet
from psychotext.data.long import check_options
from psychotext.data.names import IfPresent, Names, as_list, plain_name
from psychotext.data.reading import columns, layout
from psychotext.data.reading.layout import Request, Roles
from psychotext.data.source import as_numbers
from psychotext.data.table import ResponseTable
from psychotext.data.wide import wide_table
from psychotext.findings import quoted

_MAXIMA = {
    *("pointspossible", "possiblepoints", "possible", "points", "outof", "fullmarks", "marksavailable"),
    *(start + end for start in ("max", "maximum") for end in ("", "points", "score", "mark", "marks")),
}
_KEY_ROWS = {*map(plain_name, KEY_NAMES)}
_ITEM_FACTS = {"key", "label", "gold", "goldlabel", "target", "difficulty", "pvalue", "accuracy", "task"}
_ROW_NUMBERS = ("", "rownames", "unnamed0", "pattern")


def read_wide(sheet: Sheet, request: Request) -> ResponseTable:
    source = request.source
    source.check_columns(sheet.frame)
    found = request.roles(sheet)
    roles = {role: found[role] for role in ("person", "test", "group", "weights")}
    listed = request.coding.listed_items()
    strings = found["response"] if request.named["response"] else None
    sheet = split_answer_column(sheet, source, strings, roles.values(), listed, request.coding.key)
    sheet = _rescored(sheet, request.coding)
    notes = list(sheet.notes)
    include = _included([name for name in sheet.frame.columns if name not in roles.values()], request, notes)
    if roles["person"] is None and "items" not in sheet.stated:
        roles["person"] = columns.leading_id_column(sheet.frame, [*listed, *include, *roles.values()])

    layout.check_last_row(sheet.frame, source, roles["person"])
    frame, maxima = _without_maxima(sheet.frame, roles["person"], notes)
    frame, key_row = _without_key(frame, request, roles["person"], notes)
    if key_row is not None:
        request = request.with_coding(key=key_row)
    if roles["weights"] is None:
        roles["weights"] = _pattern_counts(frame, roles["person"], [*include, *listed], notes)
    items = _items(sheet._replace(frame=frame), request, roles, listed, notes)
    if request.items is None and listed:
        notes += _unlisted(frame.columns.drop([*items, *include]), items, request)
    if request.items is None and key_row is not None:
        items = [name for name in items if label(key_row[name])]
    if request.items is None and request.coding.item_table is None and maxima:
        taken = [*roles.values(), *source.kept(frame, request.keep).values(), *include]
        items = columns.with_marked(frame.drop(columns=taken, errors="ignore"), items, maxima)
    if "worths" in sheet.stated:
        request = request.with_coding(worths=sheet.stated["worths"], are_shares=True)
    elif maxima:
        chosen = frame.columns[Names(frame.columns).selected(items + include, "items", source.name)]
        request = request.with_coding(worths={str(name): maxima[name] for name in chosen if name in maxima})
    unit, wave = request.unit or "person", request.wave(frame)
    if wave is not None and roles["person"] is not None and not frame[roles["person"]].is_unique:
        roles["test"], unit = wave, "sitting"
        notes.append(layout.waves_apart(wave))
    check_options(unit, roles["test"], request.duplicates)
    table = wide_table(
        frame,
        source,
        request.coding,
        **roles,
        items=items + include,
        exclude=request.exclude,
        keep=request.keep,
        unit=unit,
        answers=sheet.answers,
    )
    understood = layout.understood("a table of persons by items", roles)
    return replace(table, reading_notes=(understood, *notes, *table.reading_notes))


def read_turned(sheet: Sheet, request: Request) -> ResponseTable:
    """A table with a row for each item and a column for each person or model."""
    source, item = request.source, request.roles(sheet)["item"]
    source.check_columns(sheet.frame)
    layout.check_last_row(sheet.frame, source, item)
    positions, ids = source.ids(sheet.frame, item, "item")
    body = sheet.frame.drop(columns=item).set_axis(ids[positions].rename(None))
    is_about_items = body.columns.map(plain_name).isin(SUMMARIES | _ITEM_FACTS)
    is_person = ~columns.unreadable(body, request.coding) & ~is_about_items
    frame = body.loc[:, is_person].T
    notes = [f'The rows are items, since the first column is "{item}", and the other columns are persons.']
    if not is_person.all():
        notes.append(f"Not persons, so left out: {quoted(body.columns[~is_person], most=20)}.")
    frame.insert(0, "person", frame.index, allow_duplicates=True)
    turned = Sheet(frame, (*sheet.notes, *notes), stated={"person": "person", "items": list(body.index)})
    return read_wide(turned, replace(request, named=request.named | {"item": None}))


def _included(columns: list[Any], request: Request, notes: list[str]) -> list[Any]:
    """The columns that ``include`` names. A script may name the same for files that lack some of them."""
    names = Names(columns)
    wanted = [entry for entry in as_list(request.include) if not isinstance(entry, IfPresent)]
    if absent := [entry for entry in wanted if not names.matches(entry)]:
        notes.append(f"Named by include= (--include), but not in the file: {quoted(absent)}.")
    present = [entry for entry in as_list(request.include) if entry not in absent]
    return list(compress(columns, names.selected(present, "include", request.source.name)))


def _rescored(sheet: Sheet, coding: Coding) -> Sheet:
    """A key or labels from the user apply to the chosen options, in place of the platform's points."""
    if sheet.answers is None or not (coding.is_raw or not isinstance(coding.labels, Mapping | None)):
        return sheet
    answers = sheet.answers
    if coding.item_table is not None and "key" in coding.item_table:
        keyed = Names(coding.item_table["key"].dropna().index)
        answers = answers[[name for name in answers.columns if keyed.position(name) is not None]]
    return sheet._replace(frame=sheet.frame.assign(**answers), answers=None)


def _without_key(
    frame: pd.DataFrame, request: Request, person: Any, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The rows that are persons, and the row that is the key, if it is to be used."""
    key_row = None
    ends = [] if person is None or frame.empty else frame.index[[0, -1]]
    if rows := [row for row in ends if plain_name(frame.at[row, person]) in _KEY_ROWS]:
        is_overridden = request.coding.is_raw
        notes.append(f"Row {rows[0]} is a key{', which the given one overrides' * is_overridden}.")
        key_row, frame = None if is_overridden else frame.loc[rows[0]], frame.drop(index=rows[0])
    request.source.check_columns(frame)
    return frame, key_row


def _without_maxima(
    frame: pd.DataFrame, person: Any, notes: list[str]
) -> tuple[pd.DataFrame, dict[Any, float]]:
    """A gradebook may have a row, above or below the persons, with the points that each item is worth."""
    headed = [
        (position, name)
        for position in dict.fromkeys([*range(len(frame))[:3], *range(len(frame))[-2:]])
        for name in (*frame.iloc[position, :2], frame.iloc[position].get(person))
        if plain_name(name) in _MAXIMA
    ]
    for position, name in sorted(headed, key=lambda found: plain_name(found[1]) == "max"):
        points = pd.Series(as_numbers(frame.iloc[position]), frame.columns)
        points = points[np.isfinite(points) & (points >= 0) & (points.index != person)]
        cells = pd.DataFrame({own: as_numbers(frame[own]) for own in points.index})
        # Max may be a pupil, and is taken for one unless no score is higher and none of his is 0.
        is_max = plain_name(name) == "max"
        if points.empty or (is_max and not (points >= np.fmax(cells.max(), 0.01)).all()):
            continue
        notes.append(
            f'Row {frame.index[position]}, "{name}", has the highest scores and is not a person.'
            + " If it is one, write the name in full." * is_max
        )
        # Over ratings from 1, such a row gives the tops of their scales, which are not points.
        are_ratings = plain_name(name) in ("max", "maximum") and not (cells == 0).any(axis=None)
        return frame.drop(index=frame.index[position]), {} if are_ratings else points.to_dict()
    return frame, {}


def _items(sheet: Sheet, request: Request, roles: Roles, listed: list[Any], notes: list[str]) -> list[Any]:
    """Those that the user names or lists; else those that the format names; else those that look alike."""
    if request.items is not None:
        return as_list(request.items)
    if (table := request.coding.item_table) is not None:
        return list(sheet.frame.columns[listed_among(table, Names(sheet.frame.columns), request.source.name)])
    taken = [*roles.values(), *request.source.kept(sheet.frame, request.keep).values()]
    frame = sheet.frame.drop(columns=[name for name in sheet.frame.columns if name in taken])
    names = Names(frame.columns)
    positions = {item: names.position(item) for item in listed}
    if found := [frame.columns[position] for position in positions.values() if position is not None]:
        if absent := [item for item, position in positions.items() if position is None]:
            notes.append(f"In the key, but not in the file: {quoted(absent)}.")
        return found
    if "items" in sheet.stated:
        return [name for name in sheet.stated["items"] if name in frame.columns]
    frame = frame.drop(columns=sheet.stated.get("not_items", []), errors="ignore")
    items, doubtful = columns.sorted_columns(frame, request.coding)
    if doubtful:
        notes.append(
            f"Fitted as items, although unlike the others: {quoted(doubtful, most=20)}. "
            "To leave one out, pass exclude= (--exclude)."
        )
    return items


def _unlisted(others: pd.Index, items: list[Any], request: Request) -> list[str]:
    """A row that was forgotten in a key would change every score, so it has a note of its own."""
    names = Names(others)
    excluded = [position for entry in as_list(request.exclude) for position in names.matches(entry)]
    alike = columns.named_alike(others.delete(excluded), items)
    note = (
        f"Named like the items, but not in the key or the item table, so they count in no score: "
        f"{quoted(alike, most=20)}. If they should, add a row for each."
    )
    return [note] if alike else []


def _pattern_counts(frame: pd.DataFrame, person: Any, items: list[Any], notes: list[str]) -> Any:
    """The column that says how many gave each pattern. Any other column of weights has to be named."""
    name = layout.find_column(frame, "weights", items)
    column = name or layout.find_column(frame, "tally", items)
    is_anonymous = person is None or plain_name(person) in _ROW_NUMBERS
    patterns = [own for own in frame.columns if own not in (column, person)]
    if column and is_anonymous and patterns and columns.are_pattern_counts(frame, column, patterns):
        return column
    notes += [layout.not_weights(name)] if name else []
    return None

"""Tables as one Excel workbook, under readable headings. Numbers are shown rounded and stored whole."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from psychotext.files import write_files
from psychotext.findings import TITLES
from psychotext.irt.calibration.results import IRTFit
from psychotext.report.analyses import Analyses
from psychotext.report.calibration.summary import plain_summary
from psychotext.report.tables import SETTINGS_COLUMNS, result_tables
from psychotext.report.terms import VERBATIM, decimals_of, term

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

ROWS_PER_SHEET = 1_000_000  # Excel has 1,048,576
_LARGEST_EXACT = 10**15
_NARROWEST, _WIDEST = 11, 100  # characters
_HEADED_BY_IDS = ("marks", "q3", "residual_correlations", "loadings")
# XML cannot hold these characters. Excel writes them as _x0001_, and guards text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(fit: IRTFit, path: str | PathLike[str]) -> None:
    analyses = Analyses.of(fit)
    write_files({Path(path): calibration_workbook(analyses, result_tables(analyses))})


def calibration_workbook(
    analyses: Analyses, tables: Mapping[str, pd.DataFrame], source: str | None = None
) -> bytes:
    notes = [("Note", note) for note in analyses.fit.responses.notes]
    lines = [*plain_summary(analyses, source).items(), *analyses.facts.items(), *notes]
    summary = pd.DataFrame(lines, columns=["fact", "value"]).set_index("fact")
    review = analyses.review.assign(finding=analyses.review["flag"].map(TITLES)).set_index("flag")
    sheets = {"summary": summary, "review": review[["finding", "item", "message"]], **tables}
    return workbook_bytes(
        {**sheets, "terms": _glossary(tables, analyses.contexts)}, contexts=analyses.contexts
    )


def workbook_bytes(tables: Mapping[str, pd.DataFrame], *, contexts: Sequence[str] | None = None) -> bytes:
    """A sheet for each table with its index; a very long one goes on in further sheets.

    With ``contexts`` for `terms.term`, the columns get a reader's headings in place of their names.
    """
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for name, table in tables.items():
        own = [VERBATIM] if contexts is None else _contexts(name, contexts)
        for number, start in enumerate(range(0, max(len(table), 1), ROWS_PER_SHEET), 1):
            sheet = book.create_sheet(name if number == 1 else f"{name} {number}")
            _fill(sheet, table.iloc[start : start + ROWS_PER_SHEET], own)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def _contexts(name: str, shared: Sequence[str]) -> list[str]:
    return [VERBATIM] if name in _HEADED_BY_IDS else [name, *shared]


def _glossary(tables: Mapping[str, pd.DataFrame], contexts: Sequence[str]) -> pd.DataFrame:
    rows = [
        (name, own.heading, column, own.meaning)
        for name, table in tables.items()
        for column in table
        if (own := term(column, *_contexts(name, contexts))).meaning
    ]
    return pd.DataFrame(rows, columns=["sheet", "heading", "name_in_the_CSV", "meaning"]).set_index("sheet")


def _fill(sheet: "Worksheet", table: pd.DataFrame, contexts: Sequence[str]) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    flat, headings, cells = table.reset_index(allow_duplicates=True), [], []
    for place, (name, column) in enumerate(flat.items()):
        # The ids keep their column's name, by which other sheets and programs look them up.
        own = term(name, *([VERBATIM] if place < table.index.nlevels else contexts))
        headings.append(_holding(heading := WriteOnlyCell(sheet), own.heading))
        heading.font, heading.alignment = Font(bold=True), Alignment(wrap_text=True, vertical="bottom")
        cells.append(cell := WriteOnlyCell(sheet))
        if column.dtype.kind == "f":
            places = decimals_of(column, own) if VERBATIM not in contexts else 3 * bool((column % 1).any())
            cell.number_format = f"0.{'0' * places}".rstrip(".")
        widest = max(map(len, _texts(own.heading, column)), default=0) + 2
        if widest > _WIDEST and name not in SETTINGS_COLUMNS:
            cell.alignment = Alignment(wrap_text=True, vertical="top")
        dimensions = sheet.column_dimensions[get_column_letter(place + 1)]
        dimensions.width, dimensions.hidden = min(max(widest, _NARROWEST), _WIDEST), name in SETTINGS_COLUMNS
    sheet.freeze_panes = "B2"
    sheet.append(headings)
    # A row is written as it is appended, so one styled cell can serve a whole column.
    for row in flat.itertuples(index=False, name=None):
        sheet.append([_holding(cell, value) for cell, value in zip(cells, row, strict=True)])


def _texts(heading: str, column: pd.Series) -> Iterator[str]:
    """What a column must be wide enough for. A heading wraps between its words."""
    yield from heading.split()
    yield from (value for value in column.iloc[:200] if isinstance(value, str))


def _holding(cell: "Cell", value: object) -> "Cell | None":
    if (
        value is None
        or value is pd.NA
        or value == ""
        or (isinstance(value, float) and not math.isfinite(value))
    ):
        return None
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < _LARGEST_EXACT):
        cell.value = value
    else:
        cell.value = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
        cell.data_type = "s"  # never a formula or an error, whatever it begins with
    return cell

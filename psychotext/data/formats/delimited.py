"""Text with a separator between its fields: CSV, TSV, and the tables that R prints and writes."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from psychotext.data import limits
from psychotext.data.formats.content import require_room
from psychotext.data.formats.sheet import ROWS_SEARCHED, Sheet, header_position, trimmed
from psychotext.exceptions import DataError

_SEPARATORS = ",;\t|"
_CHARACTERS_SNIFFED = 1 << 22
_BYTES_PER_CELL = 44
# R prints a list as "$name" above each of its tables.
_R_HEADING = re.compile(r"^\$\w+\s*$", re.MULTILINE)


class Dialect(NamedTuple):
    separator: str
    n_skipped: int  # rows above the header
    n_lines: int  # up to the header's end
    header: list[str]
    n_fields: int  # of the first row below it
    has_row_names: bool  # R leaves their column out of the header


def read_delimited(path: Path, text: str) -> Sheet:
    limits.check_lines(path, text)
    dialect = sniff(path, text)
    separator, width = dialect.separator, len(dialect.header)
    require_room(path, text.count(separator) if separator != " " else len(text) // 2, _BYTES_PER_CELL)
    try:
        stream = io.StringIO(_spaced(text) if separator == " " else text, newline=None)
        for _ in islice(_reader(stream, separator), dialect.n_skipped):
            pass
        body = ('""' + separator) * dialect.has_row_names + stream.read()
        try:
            rows = _parse(body, separator, width)
        except pd.errors.ParserError:
            rows = None
        if rows is None or (rows[width - 1] == "").any():
            # The fast parser pads short rows with blanks, which would pass for missing answers.
            _check_widths(path, body, dialect)
        if rows is None:
            rows = _parse(body, separator, width, usecols=range(width))
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise not_csv(path, error) from error
    return Sheet(trimmed(rows.to_numpy(), dialect.n_skipped + 1), has_header=False)


def sniff(path: Path, text: str) -> Dialect:
    head = text[: max(_CHARACTERS_SNIFFED, text.find("\n") + 1)]
    try:
        samples = {mark: _sample(head, mark) for mark in _SEPARATORS if mark == "," or mark in head}
        separator = max(samples, key=lambda mark: _regularity(samples[mark]))
        if not has_separators(head) and _is_spaced_table(spaced := _sample(_spaced(head), " ")):
            separator, samples = " ", {" ": spaced}
    except csv.Error as error:
        raise not_csv(path, error) from error
    rows, width = [row for row, _ in samples[separator]], _regularity(samples[separator])[1]
    if (position := header_position(rows, width)) is None:
        raise not_csv(path, f"no header among its first {ROWS_SEARCHED} rows")
    header, below = rows[position], [row for row in rows[position + 1 :] if any(map(str.strip, row))]
    has_row_names = (
        len(below) > 1 - (separator == " ")
        and all(len(row) == len(header) + 1 for row in below)
        and any(row[-1].strip() for row in below)
        and len({row[0] for row in below}) == len(below)
    )
    n_fields = len(below[0]) if below else len(header)
    header = [""] * has_row_names + header
    return Dialect(separator, position, samples[separator][position][1], header, n_fields, has_row_names)


def has_separators(text: str) -> bool:
    """Whether at least half of the first lines hold one of the usual separators."""
    lines = [line for line in text[:_CHARACTERS_SNIFFED].splitlines()[:ROWS_SEARCHED] if line.strip()]
    return 2 * sum(any(mark in line for mark in _SEPARATORS) for line in lines) >= max(len(lines), 1)


def not_csv(path: Path, reason: object) -> DataError:
    return DataError(f"{path} is not valid CSV ({reason}). Name every column, and close every quote.")


def wrong_width(path: Path, row: int, n_fields: int, width: int) -> DataError:
    return DataError(
        f"{path}, row {row}: {n_fields} fields, where the header has {width}. "
        "Give every row one field per column, blank where there is no answer."
    )


def _reader(stream: io.StringIO, separator: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_LINE))
    return csv.reader(stream, delimiter=separator, skipinitialspace=True)


def _sample(head: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the line on which it ends."""
    reader = _reader(io.StringIO(head, newline=None), separator)
    return [(row, reader.line_num) for row in islice(reader, ROWS_SEARCHED)]


def _regularity(sample: list[tuple[list[str], int]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row) for row, _ in sample if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _is_spaced_table(sample: list[tuple[list[str], int]]) -> bool:
    count, width = _regularity(sample)
    return width > 1 and count >= max(sum(bool(row) for row, _ in sample) - 2, 1) and len(sample) > 1


def _spaced(text: str) -> str:
    """Without spaces at the ends of lines, and of a printed list only the first table."""
    headings = [*islice(_R_HEADING.finditer(text), 2)]
    lines = (text[: headings[1].start()] if len(headings) > 1 else text).splitlines()
    return "\n".join(line.strip() for line in lines)


def _parse(body: str, separator: str, width: int, usecols: range | None = None) -> pd.DataFrame:
    return pd.read_csv(
        io.StringIO(body),
        sep=separator,
        header=None,
        usecols=usecols,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).reindex(columns=range(width), fill_value="")


def _check_widths(path: Path, body: str, dialect: Dialect) -> None:
    width = len(dialect.header)
    needed = max((column + 1 for column, name in enumerate(dialect.header) if name.strip()), default=0)
    for number, row in enumerate(_reader(io.StringIO(body), dialect.separator), dialect.n_skipped + 1):
        too_short = len(row) < needed and any(cell.strip() for cell in row)
        if too_short or any(cell.strip() for cell in row[width:]):
            raise wrong_width(path, number, len(row), width)

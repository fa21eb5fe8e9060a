"""Files of records with named fields: JSON lines, a JSON list, or CSV with a header."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from psychotext.data.delimited import read_rows, read_text
from psychotext.data.source import Source
from psychotext.exceptions import DataError


def read_records(path: Path) -> list[tuple[str, Any]]:
    """Each record, after its place in the file."""
    text = read_text(path)
    opening = text.lstrip()[:1]
    if opening == "[":
        return [(f"record {number}", record) for number, record in enumerate(_json(path, text, 1), 1)]
    if opening == "{" or {".json", ".jsonl"} & set(path.suffixes):
        # Not splitlines(): text may hold other line separators, which JSON leaves unescaped.
        lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
        return [(f"line {number}", _json(path, line, number)) for number, line in lines if line.strip()]
    table = read_table(path)
    return [(f"row {row}", record) for row, record in zip(table.index, table.to_dict("records"), strict=True)]


def read_record_table(path: Path) -> pd.DataFrame:
    """The records as a table, like that of `read_table`."""
    rows = {}
    for place, record in read_records(path):
        if not isinstance(record, dict):
            raise DataError(f'{path}, {place}: not a record. Write it as {{"name": value, ...}}.')
        rows[int(place.split()[-1])] = record
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    table.attrs["file"] = str(path)
    return table


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file with a header as text, indexed by row number. `Source.of` knows its name."""
    rows = read_rows(path)
    table = rows.iloc[1:].set_axis(list(rows.iloc[0]), axis=1)
    Source(str(path), is_file=True).check_columns(table)
    table.attrs["file"] = str(path)
    return table


def _json(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise DataError(
            f"{path}, line {line}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Write one whole record on each line, or one list of records."
        ) from error

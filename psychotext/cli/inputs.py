"""Files that may hold one of several things."""

import re
from pathlib import Path
from typing import Any

from psychotext.cli.options import read
from psychotext.data.delimited import read_text
from psychotext.data.layout import find_column
from psychotext.data.records import read_table
from psychotext.data.source import Source
from psychotext.storage import load_bank
from psychotext.text.targets import ID_COLUMNS


def read_difficulties(path: Path, reading: dict[str, Any]) -> Any:
    """A bank, a table of difficulties or responses, whichever the file holds."""
    opening = read_text(path)[:4096].lstrip().lower()
    if opening.startswith("{"):
        return load_bank(path)
    if re.search(r"\b(difficulty|b)\b", opening) and not reading.get("person"):
        table, source = read_table(path), Source()
        has_ids = source.named(table, ID_COLUMNS) is not None or table.shape[1] == 2
        has_values = source.named(table, ("difficulty", "b")) is not None
        if has_ids and has_values and find_column(table, "person") in (None, "", "id"):
            return table
    return read(path, reading)

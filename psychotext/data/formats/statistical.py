"""SPSS and Stata files. Their codes for missing values stay apart, so that omitted need not mean absent."""

import io
from pathlib import Path
from typing import Any

import pandas as pd

from psychotext.data.coding import label
from psychotext.data.formats.content import readable, require_room
from psychotext.data.formats.sheet import Sheet, numbered

_BYTES_PER_CELL = 60


def read_spss(path: Path, content: bytes) -> Sheet:
    frame, about = _read(path, content, "read_sav", "an SPSS file")
    declared = {
        name: frozenset(
            label(value)
            for value in frame[name].dropna().unique()
            if any(span["lo"] <= value <= span["hi"] for span in spans)
        )
        for name, spans in about.missing_ranges.items()
    }
    return Sheet(frame, declared=declared)


def read_stata(path: Path, content: bytes) -> Sheet:
    frame, about = _read(path, content, "read_dta", "a Stata file")
    declared = {}
    for name, letters in about.missing_user_values.items():
        frame[name] = frame[name].replace({letter: f".{letter}" for letter in letters})
        declared[name] = frozenset(label(f".{letter}") for letter in letters)
    return Sheet(frame, declared=declared)


def _read(path: Path, content: bytes, reader: str, kind: str) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    with readable(path, kind):
        about = read(io.BytesIO(content), metadataonly=True, output_format="dict")[1]
        require_room(path, (about.number_rows or 0) * about.number_columns, _BYTES_PER_CELL)
        # As a data frame, a missing whole number beside one of Stata's lettered codes comes back as 0.
        columns, about = read(io.BytesIO(content), user_missing=True, output_format="dict")
    return numbered(pd.DataFrame(columns, dtype=object)), about

"""One reader for each format. A file is known by its content, whatever its name."""

from collections.abc import Sequence
from pathlib import Path

from psychotext.data.formats.content import decoded, read_bytes, read_head
from psychotext.data.formats.delimited import read_delimited
from psychotext.data.formats.json_records import is_json, json_records, record_table
from psychotext.data.formats.parquet import read_parquet
from psychotext.data.formats.r import read_r
from psychotext.data.formats.sheet import Sheet
from psychotext.data.formats.statistical import read_spss, read_stata
from psychotext.data.formats.workbook import read_workbook
from psychotext.exceptions import DataError, OptionError

_SIGNATURES = {
    "parquet": (b"PAR1",),
    "zip": (b"PK\x03\x04",),
    "workbook": (b"\xd0\xcf\x11\xe0",),
    "spss": (b"$FL2", b"$FL3"),
    "stata": (
        b"<stata_dta>",
        *(bytes([release, order, 1, 0]) for release in range(104, 116) for order in (1, 2)),
    ),
    "r": (b"X\n\0", b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"A\n2\n1", b"A\n3\n2"),
}


def kind_of(path: Path) -> str:
    """One of the binary formats, or "text"."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file.")
    head = read_head(path, 16)[0]
    return next((kind for kind, marks in _SIGNATURES.items() if head.startswith(marks)), "text")


def read_sheet(path: Path, name: str | None = None, usual: Sequence[str] = ()) -> Sheet:
    """The table in a file. Of several, ``name`` picks one, and those with a ``usual`` name come first."""
    kind = kind_of(path)
    if kind in ("zip", "workbook"):
        return read_workbook(path, read_bytes(path), name, usual)
    if kind == "r":
        return read_r(path, read_bytes(path), name, usual)
    if name is not None:
        raise OptionError(
            f"sheet= (--sheet) is for workbooks and R files, and {path} is neither. Leave it out."
        )
    if kind == "parquet":
        return read_parquet(path)
    if kind != "text":
        return (read_spss if kind == "spss" else read_stata)(path, read_bytes(path))
    return text_sheet(path, decoded(path, read_bytes(path)))


def text_sheet(path: Path, text: str) -> Sheet:
    if not text.strip():
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    if is_json(path, text):
        return Sheet(record_table(path, json_records(path, text)))
    return read_delimited(path, text)

"""A CSV or TSV file as a table of text, indexed by row number."""

import codecs
import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from psychotext.exceptions import DataError

_SEPARATORS = ",;\t|"
_ROWS_SNIFFED = 50
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def read_rows(path: Path) -> pd.DataFrame:
    """Every row from the header on, as stripped text. Titles and empty rows are left out."""
    text = read_text(path)
    if not text.strip():
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    try:
        separator, n_skipped, width = _sniff(text)
        stream = io.StringIO(text, newline=None)
        for _ in islice(_reader(stream, separator), n_skipped):
            pass
        body = stream.read()
        try:
            rows = _parse(body, separator, width)
        except pd.errors.ParserError:
            rows = None
        if rows is None or (rows[width - 1] == "").any():
            # The fast parser pads short rows with blanks, which would pass for missing answers.
            _check_widths(path, body, separator, width, n_skipped)
        if rows is None:
            rows = _parse(body, separator, width, usecols=range(width))
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(
            f"{path} is not valid CSV ({error}). Name every column, and close every quote."
        ) from error

    positions, distinct = pd.factorize(rows.to_numpy().ravel())
    stripped = np.array([value.strip() for value in distinct], dtype=object)
    positions = positions.reshape(rows.shape)
    filled = (stripped != "")[positions]
    kept = np.flatnonzero(filled.any(axis=1))
    cells = stripped[positions[kept][:, filled.any(axis=0)]]
    return pd.DataFrame(cells, index=kept + n_skipped + 1, dtype=object)


def read_text(path: Path) -> str:
    """The text of a file in any common encoding, gzipped or not."""
    return _decode(path, _read_bytes(path))


def _read_bytes(path: Path) -> bytes:
    try:
        content = path.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a damaged gzip file ({error}). Copy or compress it again.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _decode(path: Path, content: bytes) -> str:
    text = None
    if not content.startswith(_WORKBOOK_SIGNATURES):
        has_utf16_mark = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = content.decode("utf-16" if has_utf16_mark else "utf-8-sig")
        except UnicodeDecodeError:
            text = _decode_legacy(content)
    if text is None or "\0" in text:
        raise DataError(f"{path} is not a text file that psychotext can read. Save it as CSV in UTF-8.")
    return text.rstrip("\x1a")


def _decode_legacy(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # A few accents in a sea of digits fit many code pages; the Western one is by far the likeliest.
    match = from_bytes(content, cp_isolation=["cp1252"]).best() or from_bytes(content).best()
    return None if match is None else str(match)


def _reader(stream: io.StringIO, separator: str) -> Iterator[list[str]]:
    return csv.reader(stream, delimiter=separator, skipinitialspace=True)


def _sniff(text: str) -> tuple[str, int, int]:
    """The separator, the number of rows above the header, and the header's width."""
    head = text[: 1 << 22]
    samples = {
        separator: list(islice(_reader(io.StringIO(head, newline=None), separator), _ROWS_SNIFFED))
        for separator in _SEPARATORS
        if separator == "," or separator in head
    }

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in samples[separator] if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    separator = max(samples, key=regularity)
    width = regularity(separator)[1]
    for position, row in enumerate(samples[separator]):
        filled = [cell for cell in row if cell.strip()]
        is_comment = len(row) != width and bool(row) and row[0].startswith("#")
        if len(filled) >= max(min(width - 1, 2), width / 2) and not is_comment:
            return separator, position, len(row)
    raise csv.Error(f"no header among its first {_ROWS_SNIFFED} rows")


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


def _check_widths(path: Path, body: str, separator: str, width: int, n_skipped: int) -> None:
    needed = width
    for position, row in enumerate(_reader(io.StringIO(body), separator)):
        if position == 0:
            needed = max((column + 1 for column, name in enumerate(row) if name.strip()), default=0)
        too_short = len(row) < needed and any(cell.strip() for cell in row)
        if too_short or any(cell.strip() for cell in row[width:]):
            raise DataError(
                f"{path}, row {position + n_skipped + 1}: {len(row)} fields, where the header has {width}. "
                "Give every row one field per column, blank where there is no answer."
            )

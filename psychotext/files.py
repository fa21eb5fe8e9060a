"""Write outputs whole or not at all."""

import json
import math
import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from psychotext.exceptions import StorageError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_files(contents: Mapping[Path, str | bytes | None]) -> None:
    """Write every file beside its place first, and only then move them in. None removes a stale file."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if content is None:
                continue
            if path.is_dir():
                raise StorageError(f"Cannot write {path}: it is a folder. Name a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{uuid.uuid4().hex}.part")
            with drafts[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path in contents:
            if path in drafts:
                drafts[path].replace(path)
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Choose another place, or close the file."
        ) from error
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def csv_text(table: pd.DataFrame) -> str:
    """The table with its index, and an apostrophe before any text that a spreadsheet would run."""
    flat = table.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(flat.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            flat.isetitem(position, flat.iloc[:, position].map(_inert))
    flat.columns = flat.columns.map(_inert)
    return flat.to_csv(index=False, lineterminator="\n", float_format="%.10g")


def json_text(content: Any) -> str:
    """Strict JSON: NaN becomes null."""
    return json.dumps(_plain(content), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def _plain(content: Any) -> Any:
    if isinstance(content, Mapping):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(value) for value in content]
    if isinstance(content, np.generic):
        content = content.item()
    if isinstance(content, float):
        return content if math.isfinite(content) else None
    return content if content is None or isinstance(content, int | str) else str(content)

"""Language models' outputs on disk, so that each is computed once."""

import hashlib
import json
import os
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import platformdirs

from psychotext.exceptions import DataWarning

Compute = Callable[[list[Any]], Iterable[tuple[int, list[float]]]]


def cache_folder() -> Path:
    return Path(os.environ.get("PSYCHOTEXT_CACHE") or platformdirs.user_cache_dir("psychotext"))


def remembered(model: str, requests: Sequence[Any], compute: Compute) -> list[list[float]]:
    """One output per request. ``compute`` gets the new ones, and yields (position, output) in any order.

    Each output is stored as it comes, so an interrupted run loses nothing.
    """
    identity = _identity(model)
    keys = [hashlib.sha256(json.dumps([identity, request]).encode()).hexdigest() for request in requests]
    known = _stored(keys)
    new = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
    if new:
        new_keys, can_store = list(new), True
        for position, output in compute(list(new.values())):
            known[new_keys[position]] = output
            can_store = can_store and _store(new_keys[position], output)
    return [known[key] for key in keys]


def _identity(model: str) -> str:
    """A folder's weights may be trained further under the same name."""
    if not Path(model).is_dir():
        return model
    files = sorted(Path(model).resolve().glob("*.safetensors"))
    return json.dumps([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _path() -> Path:
    return cache_folder() / "outputs.sqlite"


def _stored(keys: list[str]) -> dict[str, list[float]]:
    if not _path().is_file():
        return {}
    try:
        with closing(sqlite3.connect(_path(), timeout=60)) as database:
            query = "SELECT key, output FROM outputs WHERE key = ?"
            return {row[0]: json.loads(row[1]) for key in keys for row in database.execute(query, (key,))}
    except (sqlite3.Error, ValueError):
        return {}


def _store(key: str, output: list[float]) -> bool:
    try:
        _path().parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(_path(), timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS outputs (key TEXT PRIMARY KEY, output TEXT)")
            database.execute("REPLACE INTO outputs VALUES (?, ?)", (key, json.dumps(output)))
    except (sqlite3.Error, OSError) as error:
        warnings.warn(
            f"Cannot use the cache {_path()} ({error}), so these outputs will be computed again next time. "
            "Delete the file, or set PSYCHOTEXT_CACHE to another folder.",
            DataWarning,
            stacklevel=2,
        )
        return False
    return True

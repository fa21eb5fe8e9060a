"""Refuse a job that would not fit in memory, before it starts."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from psychotext.exceptions import OptionError, TooLargeError

SETTING = "PSYCHOTEXT_MEMORY_GB"
_ALWAYS_FITS = 1 << 26
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def require_memory(n_bytes: float, job: str, remedy: str, *, available: float | None = None) -> None:
    """``available`` is by default what this process may still take."""
    if n_bytes < _ALWAYS_FITS:
        return
    available = free_memory() if available is None else available
    if n_bytes > available:
        raise TooLargeError(
            f"{job} needs about {size_text(n_bytes)} of memory, and {size_text(available)} is free. {remedy}"
        )


def size_text(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes, 0) / 1e6:,.0f} MB"


def free_memory() -> float:
    """The least that the machine, a container and the limits of the process leave."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    if stated := os.environ.get(SETTING):
        with suppress(ValueError):
            if 0 < float(stated) < math.inf:
                return float(stated) * 1e9 - used.rss
        raise OptionError(
            f'{SETTING} is "{stated}". Set it to a number of gigabytes, such as 8, or unset it.'
        )
    left = [psutil.virtual_memory().available, *(limit - used.rss for limit in _container_limits())]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        left.append(limit - used.vms)
    return min(left)


def _container_limits() -> Iterator[int]:
    """Of the control groups that hold this process, as Docker and Slurm set them."""
    folders = {Path()}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            own = Path(line.rpartition(":")[2].lstrip("/"))
            folders |= {own, *own.parents}
    for folder in folders:
        for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int((_CONTROL_GROUPS / file).read_text())

"""Threads, progress bars, random numbers and optional libraries."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from psychotext.exceptions import MissingExtraError

_OWN_STREAMS = 2017
_THREAD_NAME = "psychotext"

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def progress(steps: Iterable[Job], label: str, *, total: int | None = None) -> Iterable[Job]:
    """Show a bar once the work has lasted a second, and only on a terminal."""
    if not on_terminal():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=label, total=total, delay=1, leave=False)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of a library that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {error.name}, which comes with the "{extra}" extra. '
            f'In the psychotext folder, run: pip install ".[{extra}]"'
        ) from error


def random_stream(seed: int, *keys: int) -> np.random.Generator:
    """Independent of ``default_rng(seed)``, with which a user may have simulated the very same data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_OWN_STREAMS, *keys)))


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Consecutive slices of near-equal length, none longer than ``size``."""
    n_blocks = -(-n_rows // max(size, 1))
    return [slice(n_rows * k // n_blocks, n_rows * (k + 1) // n_blocks) for k in range(n_blocks)]


def thread_count() -> int:
    """The cores this process may use, capped by ``OMP_NUM_THREADS``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(requested)) if requested.isdecimal() and int(requested) > 0 else cores


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from competing with our own threads for the cores."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


def map_blocks(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Run jobs on all cores. Outcomes come in order, so sums do not depend on the core count."""
    threads = thread_count()
    # A job that waited for other jobs of its own pool could wait for ever.
    if len(jobs) <= 1 or threads == 1 or threading.current_thread().name.startswith(_THREAD_NAME):
        return map(work, jobs)
    return _pool(os.getpid(), threads).map(work, jobs)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _pool(process_id: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process: a forked child inherits the pool but none of its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=_THREAD_NAME)

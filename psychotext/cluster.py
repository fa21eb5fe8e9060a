"""Start or join a Dask cluster."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from psychotext.exceptions import ClusterError, OptionError
from psychotext.runtime import needs_extra, thread_count

_SECONDS_TO_CONNECT = 10
# A terminal sends Ctrl-C to the workers too. They are to stop when this process closes them, and quietly.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


def is_client(value: Any) -> bool:
    return "distributed" in sys.modules and isinstance(value, sys.modules["distributed"].Client)


def checked_client(value: Any) -> Any:
    if not is_client(value):
        raise OptionError("client must be a dask.distributed.Client, such as Client(address).")
    if value.status != "running":
        raise ClusterError("The Dask client is closed. Connect again, and read the responses again.")
    if not value.nthreads():
        raise ClusterError("The Dask cluster has no workers. Start some, or call client.wait_for_workers(1).")
    return value


@contextmanager
def connected(address: str | None = None) -> Iterator[Any]:
    """A client of the scheduler at ``address``; or the user's current one; or else of a local cluster."""
    with needs_extra("cluster"):
        import distributed

    with ExitStack() as stack:
        if address is not None:
            try:
                client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ClusterError(
                    f'No Dask scheduler answers at "{address}". Check that it runs, and write its address '
                    "as tcp://HOST:PORT."
                ) from error
            stack.enter_context(client)
        else:
            try:
                client = distributed.default_client()
            except ValueError:
                client = stack.enter_context(_local_client(distributed))
        yield checked_client(client)


@contextmanager
def _local_client(distributed: Any) -> Iterator[Any]:
    with _main_hidden(), ExitStack() as stack:
        stack.enter_context(_environment_kept())
        with _environment_kept():
            cluster = distributed.LocalCluster(
                n_workers=thread_count(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                preload=[_IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
            )
        yield stack.enter_context(distributed.Client(stack.enter_context(cluster), set_as_default=False))


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Dask limits its workers' threads through this process's environment, which would limit ours too."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A new worker would otherwise run the user's script again, unless that guards against it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main

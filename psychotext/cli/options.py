"""Options that several commands share."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]
_SECTIONS: dict[click.Parameter, str] = {}

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

method_option = click.option(
    "--method",
    type=click.Choice(["eap", "map", "ml", "wle"], case_sensitive=False),
    help="How abilities are estimated. By default eap, or the method saved with a bank's scale and cuts.",
)
device_option = click.option("--device", help="cpu, cuda, cuda:N or mps.  [default: the best there is]")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="For results that can be repeated.",
)
vectors_option = click.option(
    "--vectors",
    metavar="SOURCE",
    help="Word vectors: a file, a model's name, or random.  [default: a small download]",
)


scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, such as tcp://HOST:8786."
)


def comma_separated(text: str) -> list[str]:
    """The names in "grade, topic"."""
    return [name.strip() for name in text.split(",") if name.strip()]


def together(options: Sequence[Decorator]) -> Decorator:
    """Several options as one decorator, listed in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


class SectionedCommand(click.Command):
    """A command with so many options that its help lists them by `section`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(_SECTIONS.get(parameter, "Help"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def section(heading: str, *options: Decorator) -> Decorator:
    """Options that a `SectionedCommand` lists under this heading."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        command = together(options)(command)
        for parameter in command.__click_params__:  # type: ignore[attr-defined]
            _SECTIONS.setdefault(parameter, heading)
        return command

    return decorate


def taken(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options from the rest, to hand them on together."""
    return {name: options.pop(name) for name in names}


@contextmanager
def resumable(out: Path) -> Iterator[Path]:
    """A folder for checkpoints, which is removed once the results are written."""
    folder = out / ".psychotext-checkpoints"
    try:
        yield folder
    except KeyboardInterrupt:
        if folder.exists():
            click.echo("\nInterrupted. Run the same command to resume.", err=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def cluster(scheduler: str | None, *, is_wanted: bool = False) -> Iterator[Any]:
    """A client of that scheduler, of a local cluster if one is wanted, or None."""
    if scheduler is None and not is_wanted:
        yield None
        return
    from psychotext.cluster import connected

    # Dask logs a traceback for each broken connection. What stops the work is raised as well.
    logging.disable(logging.ERROR)
    try:
        with connected(scheduler) as client:
            n_threads = sum(client.nthreads().values())
            click.echo(f"Dask cluster: {n_threads} threads at {client.scheduler.address}")
            yield client
    finally:
        logging.disable(logging.NOTSET)

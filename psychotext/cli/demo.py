"""``psychotext demo``."""

import shlex
from importlib import import_module
from pathlib import Path

import click

from psychotext.cli.calibrate import calibrate
from psychotext.cli.options import FOLDER
from psychotext.cli.probe import run
from psychotext.exceptions import MissingExtraError


@click.command()
@click.option(
    "--out", type=FOLDER, default="psychotext-demo", show_default=True, help="Folder for the results."
)
@click.pass_context
def demo(context: click.Context, out: Path) -> None:
    """Calibrate a simulated exam that has one wrong key, then probe three small networks.

    Nothing is downloaded. The probe needs the torch extra, and is skipped without it.

    \b
    Example:
      psychotext demo --out demo
    """
    from psychotext.data.bundled import simulated_exam
    from psychotext.files import write_files
    from psychotext.serialise import csv_text

    answers, key = simulated_exam()
    answers_path, key_path = out / "simulated_exam.csv", out / "simulated_key.csv"
    write_files({answers_path: csv_text(answers), key_path: csv_text(key.to_frame())})
    click.echo("Wrote a simulated exam.")
    _run(context, "calibrate", calibrate, answers_path, "--key", key_path, "--omitted", "X", "--out", out)
    try:
        import_module("psychotext.device")
    except MissingExtraError as error:
        click.echo(f"\nThe probe is skipped. {error}")
        return

    folder = _write_task(out / "simulated_task")
    click.echo("\nWrote a simulated task: reviews to classify, and simulated people's answers.")
    small = ["--sizes", "30,120,480,1920", "--seeds", "2", "--dimension", "16", "--max-epochs", "4"]
    _run(context, "probe run", run, folder, *small, "--vectors", "random", "--out", out / "probe")
    click.echo(f"\nStart with the exam.\nReport: {(out / 'report.html').resolve()}")


def _write_task(folder: Path) -> Path:
    from psychotext.files import write_files
    from psychotext.probe.simulate import simulate_task
    from psychotext.serialise import csv_text

    task = simulate_task()
    assert task.responses is not None
    tables = {
        "items": task.items.set_index("item"),
        "train": task.train.set_index("text"),
        "responses": task.responses.to_wide(),
    }
    write_files({folder / f"{name}.csv": csv_text(table) for name, table in tables.items()})
    return folder


def _run(context: click.Context, name: str, command: click.Command, *given: object) -> None:
    arguments = list(map(str, given))
    click.echo(f"Now running:\n  psychotext {name} {shlex.join(arguments)}\n")
    with command.make_context(name, arguments, parent=context) as inner:
        command.invoke(inner)

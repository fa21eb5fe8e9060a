"""``psychotext demo``."""

import shlex
from pathlib import Path

import click

from psychotext.cli.calibrate import calibrate
from psychotext.cli.options import FOLDER


@click.command()
@click.option(
    "--out", type=FOLDER, default="psychotext-demo", show_default=True, help="Folder for the results."
)
@click.pass_context
def demo(context: click.Context, out: Path) -> None:
    """Calibrate a simulated multiple-choice exam that has one wrong key.

    \b
    Example:
      psychotext demo --out demo
    """
    from psychotext.data.bundled import simulated_exam
    from psychotext.files import csv_text, write_files

    answers, key = simulated_exam()
    answers_path, key_path = out / "simulated_exam.csv", out / "simulated_key.csv"
    write_files({answers_path: csv_text(answers), key_path: csv_text(key.to_frame())})
    arguments = [str(answers_path), "--key", str(key_path), "--omitted", "X", "--out", str(out)]
    click.echo(f"Wrote a simulated exam. Now running:\n  psychotext calibrate {shlex.join(arguments)}\n")
    with calibrate.make_context("calibrate", arguments, parent=context) as inner:
        calibrate.invoke(inner)

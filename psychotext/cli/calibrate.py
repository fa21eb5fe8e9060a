"""``psychotext calibrate``."""

import warnings
from pathlib import Path
from typing import Any

import click

from psychotext.cli.options import (
    EXISTING_FILE,
    FOLDER,
    method_option,
    read,
    reading_options,
    refuse_to_overwrite,
)
from psychotext.exceptions import PsychotextWarning


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--out", type=FOLDER, required=True, help="Folder for the results.")
@click.option("--model", default="3pl", show_default=True, help="rasch, 1pl, 2pl, 3pl or 4pl.")
@click.option(
    "--priors",
    type=click.Choice(["default", "none"], case_sensitive=False),
    default="default",
    show_default=True,
    help="none is plain maximum likelihood.",
)
@click.option(
    "--guessing", type=click.FloatRange(0, 1, max_open=True), help="Fix c at this value for all items."
)
@click.option("--max-cycles", type=click.IntRange(1), default=2000, show_default=True, help="Most EM cycles.")
@method_option
@click.option(
    "--scaling",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    metavar="D",
    help="Metric of items.csv: 1 (logistic, the default) or 1.702 (normal).",
)
@click.option("--slope-intercept", is_flag=True, help="Add slopes and intercepts to items.csv.")
@reading_options
def calibrate(
    file: Path,
    out: Path,
    model: str,
    priors: str,
    guessing: float | None,
    max_cycles: int,
    method: str,
    scaling: float,
    slope_intercept: bool,
    **reading: Any,
) -> None:
    """Calibrate a test: classical statistics, IRT, scores and a report.

    FILE is a CSV with one row per person and one column per item, or a log with one row per answer.

    \b
    Example:
      psychotext calibrate answers.csv --key key.csv --omitted 8 --out results
    """
    from psychotext.cli.outputs import NAMES, write_calibration
    from psychotext.irt.calibrate import fit_irt

    refuse_to_overwrite([out / name for name in NAMES], [file, reading["key"]])
    responses = read(file, reading)
    # The printed review list says all that these warnings would.
    with warnings.catch_warnings(action="ignore", category=PsychotextWarning):
        fixed = None if guessing is None else {"c": guessing}
        fit = fit_irt(responses, model=model, priors=priors, fixed=fixed, max_cycles=max_cycles)
        write_calibration(
            fit, out, title=file.name, method=method, scaling=scaling, slope_intercept=slope_intercept
        )

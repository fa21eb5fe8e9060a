"""The command: read, fit, analyse, write."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psychotext.cli.banks import with_reporting
from psychotext.cli.calibrate.options import calibrate_options
from psychotext.cli.options import FILE_OR_FOLDER, SectionedCommand, cluster, resumable, taken
from psychotext.cli.reading import read
from psychotext.cli.writing import claim
from psychotext.exceptions import ConvergenceWarning, EstimateWarning

if TYPE_CHECKING:
    from psychotext.data.table import ResponseTable
    from psychotext.irt.bank.item_bank import ItemBank


@click.command(cls=SectionedCommand)
@click.argument("file", type=FILE_OR_FOLDER)
@calibrate_options
def calibrate(
    file: Path,
    out: Path,
    anchors: Path | None,
    text_priors: Path | None,
    reporting: Mapping[str, Any],
    ability: Mapping[str, Any],
    backend: str,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Calibrate a test: classical statistics, IRT, checks, scores and a report.

    FILE has one row per person and one column per item, or is a log with one row per answer: CSV, Excel,
    Parquet, SPSS, Stata, R, answer strings or JSON lines. A log may be a folder of CSV or Parquet files.
    If interrupted, the same command resumes.

    \b
    Example:
      psychotext calibrate answers.csv --key key.csv --omitted 8 --out results
      psychotext calibrate quiz.csv --model auto --list-persons --out class
      psychotext calibrate survey.csv --item-table items.csv --model grm --out scales
      psychotext calibrate 2025.csv --scale-mean 500 --scale-sd 100 --cut pass=450 --out 2025
      psychotext calibrate 2026.csv --anchors 2025/bank.json --dif gender --out 2026
      psychotext calibrate timss.csv --items 'M0*' --survey-weights TOTWGT --covariates female --out timss
      psychotext calibrate logs/ --model 2pl --backend dask --out national
    """
    from psychotext.cli.calibrate import modelling
    from psychotext.cli.calibrate.fitting import fitted
    from psychotext.cli.calibrate.outputs import NAMES, write_calibration
    from psychotext.cli.calibrate.population import population_tables
    from psychotext.data.reading.records import read_table
    from psychotext.data.responses import as_table
    from psychotext.irt.dimensions.bank import items_of
    from psychotext.report.analyses import Analyses

    destination = claim(out, NAMES)
    bank = _anchor_bank(anchors, ability, reporting)
    predictions = None if text_priors is None else read_table(text_priors)
    model = taken(options, *modelling.NAMES)
    analysis = taken(options, "method", "with_checks", "reference", "dif_column")
    analysis["method"] = analysis["method"] or ("eap" if bank is None else items_of(bank).reporting.method)
    n_draws, seed = options.pop("n_plausible_values"), options.pop("seed")
    if n_draws and options["weights"]:
        raise click.UsageError(
            "--plausible-values needs a row for each person, and --weights counts several in one. "
            "For a sample, pass --survey-weights."
        )
    output = taken(options, "excel", "scaling", "slope_intercept", "list_persons")
    dif_column = analysis["dif_column"]
    explanatory = (*model["covariates"], *filter(None, [dif_column]))
    kept = (*options["keep"], *modelling.survey_columns(model), *explanatory)
    if analysis["reference"] is not None and not (dif_column or options["group"]):
        raise click.UsageError("--reference names one of the groups of --dif or --group. Pass one of them.")
    if scheduler is not None and backend not in ("auto", "dask"):
        raise click.UsageError(
            f"--scheduler goes with the dask backend, not {backend}. Leave one of them out."
        )
    with (
        cluster(scheduler, is_wanted=backend == "dask") as client,
        resumable(out) as checkpoints,
        # The printed review list says all that these warnings would.
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        warnings.catch_warnings(action="ignore", category=EstimateWarning),
    ):
        rule = None if bank is None else items_of(bank).rule
        responses = read(file, options | {"keep": kept, "client": client}, rule)
        table = as_table(responses)
        table = table.with_notes(*modelling.missing_code_notes(table, explanatory, options["missing"]))
        if dif_column is not None:
            modelling.check_dif_groups(table, dif_column)
        given = {
            "anchors": bank,
            "text_priors": predictions,
            "backend": client or backend,
            "checkpoints": checkpoints,
            "reference": None if bank else _reference_of_fit(table, analysis["reference"], dif_column),
        }
        arguments = modelling.fit_arguments(table, model)
        arguments |= {name: value for name, value in given.items() if value is not None}
        fits = fitted(table, arguments, reporting if bank is None else {}, analysis["method"])
        for note in fits.fit.responses.notes:
            if note not in responses.notes:
                click.echo(f"  {note}")
        if n_draws:
            analysis |= population_tables(fits.fit, arguments, n=n_draws, seed=seed)
        analyses = Analyses(**vars(fits), **analysis)
        write_calibration(analyses, destination, title=file.resolve().name, anchors=bank, **output)


def _reference_of_fit(table: "ResponseTable", reference: str | None, dif_column: str | None) -> str | None:
    """With --dif it is one of that column's groups, and concerns the fit only if the fit has it too."""
    groups = [] if table.groups is None else table.groups.categories.astype(str)
    return reference if dif_column is None or reference in groups else None


def _anchor_bank(
    path: Path | None, ability: Mapping[str, Any], reporting: Mapping[str, Any]
) -> "ItemBank | None":
    """The anchors with the reporting scale and cuts, which the fit inherits. Faults show before the fit."""
    import pandas as pd

    from psychotext.irt.bank.item_bank import ItemBank, record_of
    from psychotext.storage import load_bank

    has_scale = bool(set(reporting) - {"cuts"})
    if path is None:
        if ability:
            raise click.UsageError("--ability-mean, --ability-sd and --lowest-score describe --anchors.")
        if has_scale:
            with_reporting(ItemBank.from_frame(pd.DataFrame({"b": [0.0]}), D=1), reporting)
        return None
    bank = load_bank(path, **ability)
    if has_scale and record_of(bank).reporting.scale is not None:
        raise click.UsageError(
            f"{path} has a reporting scale, and a new one would make the scores incomparable with the "
            "earlier ones. Leave the --scale options out."
        )
    return with_reporting(bank, reporting)

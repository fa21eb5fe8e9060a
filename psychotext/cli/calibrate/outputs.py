"""Everything that a calibration writes and prints."""

from typing import Any

import click

from psychotext import __version__
from psychotext.cli.writing import Destination
from psychotext.ctt.kinds import may_be_marks
from psychotext.findings import facts_text, review_text, table_text
from psychotext.irt.bank.item_bank import ItemBank
from psychotext.irt.calibration.results import fit_record
from psychotext.report import tables
from psychotext.report.analyses import Analyses
from psychotext.report.calibration import report_html
from psychotext.report.workbook import calibration_workbook
from psychotext.serialise import csv_text, json_text
from psychotext.storage.bank import bank_text

_OTHERS = ("bank.json", "merged_bank.json", "report.html", "results.xlsx", "fit.json")
NAMES = (*(f"{name}.csv" for name in tables.NAMES), *_OTHERS)
_FACTS = (
    *("model", "metric", "log_likelihood", "converged", "n_cycles", "n_persons", "n_items", "n_parameters"),
    *("aic", "bic", "latent_mean"),
)
_FACTS_OF_ONE_ABILITY = ("latent_variance", "marginal_reliability")
_PRINTED = ("levels", "subscales", "correlations", "testlets", "regression", "item_regression", "population")
_MOST_CELLS_UNASKED = 100_000  # a workbook takes a second or two for this many


def write_calibration(
    analyses: Analyses,
    destination: Destination,
    *,
    title: str,
    anchors: ItemBank | None,
    excel: bool | None,
    list_persons: bool,
    scaling: float,
    slope_intercept: bool,
) -> None:
    fit = analyses.fit
    results = tables.result_tables(
        analyses, scaling=scaling, slope_intercept=slope_intercept, list_persons=list_persons
    )
    is_small = sum(table.size for table in results.values()) <= _MOST_CELLS_UNASKED
    has_workbook = is_small if excel is None else excel
    contents = {f"{name}.csv": csv_text(table) for name, table in results.items()}
    destination.write(
        contents
        | {
            "bank.json": bank_text(fit),
            "merged_bank.json": None if anchors is None else bank_text(anchors.merge(fit)),
            "report.html": report_html(analyses, title=title, list_persons=list_persons),
            "results.xlsx": calibration_workbook(analyses, results, title) if has_workbook else None,
            "fit.json": json_text(_summary(analyses)),
        }
    )
    click.echo(f"\n{facts_text(analyses.facts)}\n")
    is_exploratory = "Rotation" in analyses.facts
    for name in filter(results.__contains__, [*_PRINTED, *["loadings"] * is_exploratory]):
        shown = results[name].drop(columns="note", errors="ignore")
        click.echo(f"{name}.csv\n{table_text(shown, max_rows=40, na_rep='')}\n")
    for note in _notes(analyses, list_persons=list_persons):
        click.echo(f"{note}\n")
    click.echo(f"{review_text(analyses.review)}\n")
    if excel is None and not is_small:
        click.echo("At this size the Excel workbook is written only with --excel.")
    click.echo(f"Report: {(destination.folder / 'report.html').resolve()}")


def _notes(analyses: Analyses, *, list_persons: bool = False) -> list[str]:
    """What a reader of the scores and of DIF must know, beyond how the file was read."""
    notes = [] if analyses.dif is None else [f"DIF: {note}" for note in analyses.dif.notes]
    if analyses.method != "eap" and analyses.score_table is None and analyses.record.reporting:
        notes.append(
            f"With --method {analyses.method}, only the Rasch and 1PL models give a table from raw score to "
            "scale score. For the others, use eap."
        )
    if analyses.subscale_fits:
        notes.append(
            "The subscales cannot be fitted as correlated dimensions here; --dimensions scale says why. Each "
            "theta_NAME comes from a calibration of that subscale alone, in subscale_items.csv. The figures "
            "above, theta, items.csv and bank.json are for all the items taken as one trait."
        )
    if may_be_marks(analyses.table, from_zero=not list_persons):
        notes.append(
            'The scores were taken for ratings. If they are marks, add a row "Points Possible" under the '
            "header, with what each question is worth."
        )
    if "prior_group" in analyses.scores:
        notes.append(
            "Each score uses the prior of the person's group, so equal answers score differently in "
            "different groups. To test DIF and leave the scores alone, pass --dif in place of --group."
        )
    return notes


def _summary(analyses: Analyses) -> dict[str, Any]:
    fit, checks, decisions = analyses.fit, analyses.checks, analyses.classification
    estimates = fit_record(fit).estimates
    return {name: getattr(fit, name) for name in _FACTS} | {
        **{name: getattr(fit, name) if analyses.has_one_ability else None for name in _FACTS_OF_ONE_ABILITY},
        "alpha": analyses.classical.alpha,
        "priors": {name: str(prior) for name, prior in fit.priors.items()},
        "standard_errors": estimates.se_method,
        "backend": estimates.backend,
        "resumed": estimates.resumed,
        "scoring_method": analyses.method,
        "linking_error": analyses.record.linking_error,
        "classification": decisions and decisions.indices.to_dict("index"),
        "overall_fit": checks and checks.overall.to_dict() | {"n_dimensions": checks.n_dimensions},
        "notes": [*fit.responses.notes, *_notes(analyses)],
        "review": analyses.review.to_dict("records"),
        "written_by": f"psychotext {__version__}",
    }

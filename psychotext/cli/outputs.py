"""Everything that a calibration writes and prints."""

from pathlib import Path
from typing import Any

import click

from psychotext import __version__
from psychotext.files import csv_text, json_text, write_files
from psychotext.findings import facts_text, item_flags, review_text
from psychotext.irt.bank import ItemBank
from psychotext.report.analyses import Analyses
from psychotext.report.calibration import report_html
from psychotext.storage.bank import bank_text

NAMES = (
    *("items.csv", "persons.csv", "fit.json", "bank.json", "report.html"),
    *("forms.csv", "items_by_test.csv", "distractors.csv"),
    *("item_fit.csv", "q3.csv", "score_table.csv", "groups.csv", "dif.csv", "merged_bank.json"),
)


def write_calibration(
    analyses: Analyses,
    out: Path,
    *,
    title: str,
    method: str,
    anchors: ItemBank | None,
    scaling: float = 1.0,
    slope_intercept: bool = False,
) -> None:
    fit, classical, scores, checks, dif = analyses
    review = analyses.review
    parameters = fit.parameters(D=scaling)
    if slope_intercept:
        other = fit.parameters(form="slope-intercept", D=scaling)
        parameters = parameters.join(other[["slope", "intercept", "se_slope", "se_intercept"]])
    leading = ["n", "p_value", "point_biserial"]
    others = classical.items.drop(columns=[*leading, "flags"])
    items = (
        classical.items[leading]
        .join(parameters)
        .join(others)
        .join(fit.items.filter(["source", "model", "scores"]))
    )
    items["flags"] = item_flags(review, items.index)

    facts: tuple[str, ...] = (
        "model",
        "metric",
        "log_likelihood",
        "converged",
        "n_cycles",
        "n_persons",
        "n_items",
        "n_parameters",
    )
    facts += ("aic", "bic", "latent_mean", "latent_variance", "marginal_reliability")
    summary = {name: getattr(fit, name) for name in facts} | {
        "alpha": classical.alpha,
        "priors": {name: str(prior) for name, prior in fit.priors.items()},
        "standard_errors": fit._estimates.se_method,
        "scoring_method": method,
        "overall_fit": checks and checks.overall.to_dict() | {"n_dimensions": checks.n_dimensions},
        "notes": list(fit.responses.notes),
        "review": review.to_dict("records"),
        "written_by": f"psychotext {__version__}",
    }
    optional: tuple[Any, ...] = (
        classical.distractors,
        checks and checks.items,
        checks and checks.q3,
        analyses.score_table,
        fit.groups,
        dif and dif.items,
    )
    contents = (
        csv_text(items),
        csv_text(scores if checks is None else scores.assign(lz_star=checks.persons["lz_star"])),
        json_text(summary),
        bank_text(fit),
        report_html(analyses, title=title),
        csv_text(classical.forms),
        csv_text(classical.by_test) if len(classical.forms) > 1 else None,
        *(None if table is None or table.empty else csv_text(table) for table in optional),
        None if anchors is None else bank_text(anchors.merge(fit)),
    )
    write_files({out / name: text for name, text in zip(NAMES, contents, strict=True)})
    heading = facts_text(fit._facts() | (checks._facts() if checks else {}))
    click.echo(f"\n{heading}\n\n{review_text(review)}\n\nReport: {(out / 'report.html').resolve()}")

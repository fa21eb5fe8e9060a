"""Everything that a calibration writes and prints."""

from pathlib import Path

import click

from psychotext import __version__
from psychotext.ctt.analysis import item_analysis
from psychotext.files import csv_text, json_text, write_files
from psychotext.irt.results import IRTFit
from psychotext.report.calibration import report_html
from psychotext.storage.bank import bank_text

NAMES = (
    *("items.csv", "persons.csv", "fit.json", "bank.json", "report.html"),
    *("forms.csv", "items_by_test.csv", "distractors.csv"),
)


def write_calibration(
    fit: IRTFit,
    out: Path,
    *,
    title: str,
    method: str = "eap",
    scaling: float = 1.0,
    slope_intercept: bool = False,
) -> None:
    classical = item_analysis(fit.responses)
    scores = fit.score(fit.responses, method=method)
    parameters = fit.parameters(D=scaling)
    if slope_intercept:
        other = fit.parameters(form="slope-intercept", D=scaling)
        parameters = parameters.join(other[["slope", "intercept", "se_slope", "se_intercept"]])
    leading = ["n", "p_value", "point_biserial"]
    others = classical.items.drop(columns=[*leading, "flags"])
    items = classical.items[leading].join(parameters).join(others).join(fit.items["flags"])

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
        "notes": list(fit.responses.notes),
        "review": fit.review.to_dict("records"),
        "written_by": f"psychotext {__version__}",
    }
    contents = (
        csv_text(items),
        csv_text(scores),
        json_text(summary),
        bank_text(fit),
        report_html(fit, classical, scores, title=title),
        csv_text(classical.forms),
        csv_text(classical.by_test) if len(classical.forms) > 1 else None,
        None if classical.distractors is None else csv_text(classical.distractors),
    )
    write_files({out / name: text for name, text in zip(NAMES, contents, strict=True)})
    click.echo(f"\n{fit._heading()}\n\nReport: {(out / 'report.html').resolve()}")

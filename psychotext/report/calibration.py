"""Fill the report's template."""

from os import PathLike
from pathlib import Path
from typing import Any

from psychotext import plots
from psychotext.ctt.analysis import ItemAnalysis
from psychotext.files import write_files
from psychotext.findings import TITLES, grouped, item_flags
from psychotext.irt.results import IRTFit
from psychotext.plots.irt import ability_range
from psychotext.report.analyses import Analyses
from psychotext.report.figures import image_uri, small_curves
from psychotext.report.page import render

MOST_CURVES = 600
MOST_FORMS = 100
MOST_OPTIONS = 8


def write_report(fit: IRTFit, path: str | PathLike[str]) -> None:
    write_files({Path(path): report_html(Analyses.of(fit), title="Calibration")})


def report_html(analyses: Analyses, *, title: str) -> str:
    fit, classical, scores, checks, dif = analyses
    items = (
        classical.items.drop(columns=["n", "flags"])
        .join(fit.items)
        .assign(flags=item_flags(analyses.review, fit.items.index))
    )
    items["flags"] = [[TITLES[flag] for flag in flags.split(";") if flag] for flags in items["flags"]]
    calibrated = items[items["b"].notna()]
    flagged = calibrated[calibrated["flags"].map(bool)]
    drawn = list((calibrated if len(calibrated) <= MOST_CURVES else flagged).index[:MOST_CURVES])
    return render(
        "calibration.html",
        title=title,
        fit=fit,
        facts=fit._facts(),
        review=grouped(analyses.review),
        notes=fit.responses.notes,
        forms=classical.forms.head(MOST_FORMS).to_dict("index"),
        n_forms=len(classical.forms),
        distribution=_only_distribution(classical),
        items=items.to_dict("index"),
        parameters=[name for name in items.filter(regex=r"^[abcu]\d*$") if name in "ab" or items[name].any()],
        has_partial_credit=fit._model.n_categories > 2,
        has_sources=(items["source"] != "responses").any(),
        checks=checks,
        dif=dif,
        score_table=analyses.score_table,
        curves=small_curves(fit, drawn),
        n_calibrated=len(calibrated),
        ability_ticks=ability_range(fit, 5),
        options=_options(classical, drawn),
        information=image_uri(lambda ax: plots.information(fit, ax=ax), 3.8),
        person_item_map=image_uri(lambda ax: plots.person_item_map(fit, scores=scores, ax=ax), 5.0),
    )


def _only_distribution(classical: ItemAnalysis) -> list[float]:
    return list(classical.score_distribution["n"]) if len(classical.forms) == 1 else []


def _options(classical: ItemAnalysis, items: list[Any]) -> dict[Any, list[dict[str, Any]]]:
    """Each drawn item's commonest options, in their own order."""
    if classical.distractors is None:
        return {}
    options = classical.distractors.reset_index()
    options = options[options["item"].isin(items)]
    rank = options.groupby("item", sort=False)["n"].rank(method="first", ascending=False)
    shown = options[(rank <= MOST_OPTIONS) | options["is_key"]]
    return {item: own.to_dict("records") for item, own in shown.groupby("item", sort=False)}

"""Fill the report's template."""

from os import PathLike
from pathlib import Path
from statistics import NormalDist

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psychotext import plots
from psychotext.files import write_files
from psychotext.findings import facts_of, grouped
from psychotext.irt.calibration.results import IRTFit
from psychotext.plots.export import blank_figure
from psychotext.plots.irt import ability_range
from psychotext.plots.scores import mark_cuts, score_histogram
from psychotext.plots.style import BLUE, GREY, prepared
from psychotext.report import persons
from psychotext.report.analyses import Analyses
from psychotext.report.calibration import items as item_parts
from psychotext.report.calibration.summary import plain_summary
from psychotext.report.figures import figure_uri, image_uri
from psychotext.report.page import render

ROWS_AT_ONCE = 1000
_LONGEST_LIST = 150  # characters


def write_report(fit: IRTFit, path: str | PathLike[str], *, persons: bool = False) -> None:
    write_files({Path(path): report_html(Analyses.of(fit), list_persons=persons)})


def report_html(analyses: Analyses, *, title: str | None = None, list_persons: bool = False) -> str:
    """``title`` is the name of the file of responses, if they came from one."""
    fit, items = analyses.fit, item_parts.item_rows(analyses)
    columns = item_parts.main_columns(items, analyses)
    with_marks = list_persons and persons.has_marks(analyses, is_asked=True)
    return render(
        "calibration.html",
        title=title or "Calibration",
        analyses=analyses,
        summary=plain_summary(analyses, title),
        review=grouped(analyses.review),
        facts=facts_of(fit),
        check_facts=analyses.checks and facts_of(analyses.checks),
        persons=_listed_persons(analyses, with_marks=with_marks) if list_persons else None,
        mistakes=persons.mistake_table(analyses.table)
        if with_marks and len(analyses.scores) <= persons.LARGEST_CLASS
        else None,
        columns=columns,
        # Past the first rows the cells are data for the page's script, which is far lighter.
        rows=list(zip(*(column.cells for column in columns), strict=True)),
        rows_at_once=ROWS_AT_ONCE,
        further=item_parts.further_statistics(items),
        thresholds=item_parts.thresholds(items),
        category_shares=item_parts.category_shares(analyses),
        cards=item_parts.cards(analyses, items.loc[item_parts.drawn_items(items)]),
        n_calibrated=items["b"].notna().sum(),
        ability_ticks=item_parts.ability_ticks(analyses),
        figures=_figures(analyses),
    )


def _listed_persons(analyses: Analyses, *, with_marks: bool) -> pd.DataFrame:
    """Names and scores only. The file's other columns, such as addresses, stay out of the report."""
    table, names = persons.person_table(analyses, with_marks=with_marks), persons.name_columns(analyses.table)
    marks = ["points", "out_of", "percent"] if with_marks else ["n"]
    reported = ["scale_score", "scale_se"] if "scale_score" in table else ["theta", "se"]
    by_subscale = [name for name in analyses.scores if name.startswith(f"{reported[0]}_")]
    # Where items are named by their whole text, the table of who missed what says it more briefly.
    is_brief = with_marks and table["missed"].str.len().max() <= _LONGEST_LIST
    missed = ["missed"] if with_marks and (is_brief or len(table) > persons.LARGEST_CLASS) else []
    estimates = table.filter([*reported, "level", *by_subscale]).where(table["n"] > 0)
    return pd.concat([table[[*names, *marks]], estimates, table.filter(missed)], axis=1)


def _figures(analyses: Analyses) -> dict[str, str]:
    fit = analyses.fit
    if analyses.has_one_ability:
        figures = {"scores": image_uri(lambda ax: _draw_scores(analyses, ax), 3.2, width=4.8)}
    else:
        figures = {"scores": figure_uri(_histograms_by_dimension(analyses))}
    if analyses.structure:
        return figures
    figures["information"] = image_uri(lambda ax: plots.information(fit, ax=ax), 4.4)
    figures["map"] = image_uri(lambda ax: plots.person_item_map(fit, scores=analyses.scores, ax=ax), 4.4)
    if fit.histogram is not None:
        figures["ability"] = image_uri(lambda ax: _draw_ability(fit, ax), 3.0, width=4.8)
    if analyses.record.reporting:
        figures["errors"] = image_uri(lambda ax: _draw_errors(analyses, ax), 3.2, width=4.8)
    return figures


def _histograms_by_dimension(analyses: Analyses) -> Figure:
    names, scores = analyses.structure["dimensions"].index, analyses.scores
    n_rows = (len(names) + 1) // 2
    figure = blank_figure(5.2, 1.7 * n_rows + 0.3)
    for place, name in enumerate(names, 1):
        theta = scores[f"theta_{name}"].where(scores["n"] > 0)
        score_histogram(
            theta, analyses.fit.responses.weights, f"Theta: {name}", figure.add_subplot(n_rows, 2, place)
        )
    return figure


def _draw_scores(analyses: Analyses, ax: Axes) -> None:
    """The score that readers know best: the reported one, or else the raw one if those can be compared."""
    scores, reporting = analyses.scores, analyses.record.reporting
    n_answers = scores["n"][scores["n"] > 0]
    if reporting.scale is not None:
        name, label = "scale_score", "Scale score"
    elif not reporting.cuts and analyses.is_one_form and (n_answers == n_answers.max()).mean() > 0.8:
        name, label = "n_correct", "Number right" if analyses.table.n_categories == 2 else "Raw score"
    else:
        name, label = "theta", "Theta"
    score_histogram(scores[name].where(scores["n"] > 0), analyses.fit.responses.weights, label, ax)
    mark_cuts(ax, reporting.cuts)


def _draw_ability(fit: IRTFit, ax: Axes) -> None:
    assert fit.histogram is not None
    theta, normal = ability_range(fit), NormalDist(fit.latent_mean, fit.latent_variance**0.5)
    prepared(ax).plot(fit.histogram["density"], color=BLUE)
    ax.plot(theta, list(map(normal.pdf, theta)), "--", color=GREY)
    ax.set(xlabel="Theta", ylabel="Density", xlim=theta[[0, -1]], ylim=(0, None))


def _draw_errors(analyses: Analyses, ax: Axes) -> None:
    """The conditional standard error, in the units that are reported."""
    record, theta = analyses.record, ability_range(analyses.fit)[20:-20]
    scale, errors = record.reporting.scale, record.typical_information(theta).clip(1e-12) ** -0.5
    scores, errors = (
        (theta, errors) if scale is None else (scale.slope * theta + scale.intercept, scale.slope * errors)
    )
    low, high = scores[[0, -1]] if scale is None else scores[[0, -1]].clip(*scale.bounds)
    prepared(ax).plot(scores, errors, color=BLUE)
    ax.set(xlabel="Theta" if scale is None else "Scale score", ylabel="Standard error", xlim=(low, high))
    ax.set_ylim(0, 1.05 * min(errors.max(), 4 * errors.min()))
    mark_cuts(ax, record.reporting.cuts)

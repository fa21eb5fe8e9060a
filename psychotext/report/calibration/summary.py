"""The plain summary that opens the report and the workbook. It uses no term that it does not explain."""

from collections.abc import Hashable, Iterator
from datetime import date

import numpy as np
import pandas as pd

from psychotext.ctt.kinds import advice_for, rating_ranges, scale_names
from psychotext.data import matrix as mx
from psychotext.data.coding.spelling import number
from psychotext.data.table import ResponseTable
from psychotext.findings import TITLES, counted, quoted
from psychotext.irt.calibration.results import fit_record
from psychotext.irt.latent.covariates import INTERCEPT
from psychotext.report.analyses import Analyses
from psychotext.report.persons import LARGEST_CLASS, has_marks, point_totals

_ALL_ALIKE = "in which every item counts alike"
_BY_SHARPNESS = "in which an item counts for more the better it tells persons apart"
_MODELS = {
    **dict.fromkeys(["rasch", "1pl", "pcm", "rsm"], _ALL_ALIKE),
    **dict.fromkeys(["3pl", "4pl"], f"{_BY_SHARPNESS}, and which allows for lucky guesses"),
}
_USES = {
    0.9: "high enough for important decisions about individuals",
    0.8: "good enough for most decisions about individuals",
    0.7: "enough to compare groups, but individual scores are rough",
    -np.inf: "too low to judge individuals by these scores alone",
}
# Findings whose titles a committee would not know.
_CONCERNS = {
    "not_converged": "The calculation did not finish, so the figures are provisional",
    "unreachable_cut": "A cut lies beyond every possible score, so everyone is on one side of it",
    "survey_weights": "Sampling weights seem to have been taken for counts of persons",
    "wrong_key": "The key may be wrong",
    "reversed": "Answers may need to be scored in reverse",
    "stray_score": "A score may be a slip, or a code for no answer",
    "no_guessing": "The model allows for guessing, but the answers show none",
    "multidimensional": "The items measure more than one thing",
    "negative_slope": "Abler persons score lower on an item",
    "no_variance": "Everyone has the same score on an item",
    "dif": "An item may favour one group over an equally able one",
    "drift": "An item has changed since the earlier test, which moves everyone's score",
    "item_misfit": "Answers to an item do not follow the model",
    "local_dependence": "Some items overlap, so the test may be less reliable than it seems",
    "model_misfit": "The model does not describe the answers well as a whole",
    "person_misfit": "Unusually many persons have odd patterns of answers",
    "low_slope": "An item hardly tells persons apart",
    "weak_dimension": "A scale has too few items to be measured",
    "coarse_integral": "The calculation is a little less exact than usual",
    "at_bound": "An estimate stopped at its limit",
}
_MOST_LISTED, _MOST_CONCERNS = 8, 5


def plain_summary(analyses: Analyses, source: str | None = None) -> dict[str, str]:
    """Paragraphs by heading. ``source`` is the name of the file of responses."""
    parts = {
        "What was analysed": _analysed(analyses, source),
        "How it was scored": _scored(analyses),
        "The results": _results(analyses),
        "How reliable it is": _reliability(analyses),
        "What needs a decision": _decisions(analyses),
    }
    return {heading: text for heading, sentences in parts.items() if (text := " ".join(sentences))}


def _analysed(analyses: Analyses, source: str | None) -> Iterator[str]:
    fit, table, today = analyses.fit, analyses.table, date.today()
    persons = counted(fit.n_persons, advice_for(table).person)
    origin = "" if source is None else f" in {source}"
    yield f"The answers of {persons} to {counted(fit.n_items, 'item')}{origin}."
    yield f"They were analysed on {today.day} {today:%B %Y}."
    if len(pretest := fit.items.index[~analyses.record.is_scored]):
        yield f"Only being tried out, and counted in no score: {quoted(pretest)}."
    if analyses.subscales is not None and len(analyses.subscales) > 1:
        names = analyses.subscales.index
        yield f"The items form {len(names)} subscales: {quoted(names, most=_MOST_LISTED)}."
    if fit.groups is not None:
        yield f"The persons are in {counted(len(fit.groups), 'group')}: {quoted(fit.groups.index)}."
    if (sample := fit_record(fit).spec.survey) is not None:
        yield "They are a sample, weighted to stand for a population."
        if sample.units is None:
            yield "The errors assume that persons were drawn one by one, and are too small if schools were."
        else:
            yield f"The errors allow for how it was drawn ({sample.description})."
    if not analyses.is_one_form:
        yield "Persons met different items, so their raw scores cannot be compared; their model scores can."


def _scored(analyses: Analyses) -> Iterator[str]:
    yield from _marking(analyses)
    record, scale = analyses.record, analyses.record.reporting.scale
    kind = _MODELS.get(record.model.name.split("+")[0], _BY_SHARPNESS)
    measure = "level of the trait" if analyses.kind == "questionnaire" else "ability"
    yield f"Each person's {measure} (theta) comes from the {record.model.title} model, {kind}."
    if not analyses.has_one_ability:
        names = analyses.structure["dimensions"].index
        yield (
            f"There is one theta for each of {len(names)} dimensions ({quoted(names, most=_MOST_LISTED)}), "
            "and each also draws on the answers to the others, as far as they correlate."
        )
    if analyses.subscale_fits:
        yield (
            "It takes all the items as one trait. Each subscale also has a theta of its own, from a separate "
            "analysis of its items."
        )
    if "testlets" in analyses.structure:
        passages = counted(len(analyses.structure["testlets"]), "passage")
        yield f"The model allows for what the items of one passage have in common ({passages})."
    if "prior_group" in analyses.scores:
        yield (
            "A score also draws on the average of the person's group, so equal answers can score differently."
        )
    if n_anchors := fit_record(analyses.fit).spec.is_anchor.sum():
        yield f"Scores are comparable with an earlier test's, through {counted(n_anchors, 'shared item')}."
    if scale is None and not analyses.structure:
        population = record.population
        yield (
            f"Theta averages {population.mean:z.2f}, with a standard deviation "
            f"(spread) of {population.sd:.2f}."
        )
    elif scale is not None:
        limits = {"from": scale.low, "up to": scale.high}
        bounds = "".join(f" {word} {limit:g}" for word, limit in limits.items() if limit is not None)
        yield f"It is reported as a scale score{bounds}."


def _marking(analyses: Analyses) -> Iterator[str]:
    table = analyses.table
    if analyses.kind == "questionnaire":
        ends = pd.DataFrame(np.transpose(rating_ranges(table)), scale_names(table))[table.item_answers > 0]
        by_subscale = ends.groupby(level=0, sort=False).max().drop_duplicates().to_numpy()
        ranges = " or ".join(f"{floor} to {top}" for floor, top in by_subscale)
        yield f"Answers are ratings from {ranges}{_labels(table)}."
    elif table.n_categories > 2:
        yield "Answers can earn part of an item's points."
        if not table.worths:
            yield "The file does not say what each is worth, so it is out of the most that anyone earned."
    else:
        yield f"Answers are right or wrong{', by the key' * (table.key is not None)}."
    if analyses.is_in_steps:
        yield "A raw score counts one for each step of credit, and so differs from the points."
    for fact, start in (("reversed", "Scored in reverse"), ("credited", "Everyone gets the points for")):
        if table.item_table is not None and np.any(table.item_table.get(fact, False)):
            yield f"{start}: {quoted(table.items[table.item_table[fact]], most=_MOST_LISTED)}."
    for code, kind, counts_as in (
        (mx.OMITTED, "Skipped items", table.treatment.omitted_as),
        (mx.NOT_REACHED, "Items not reached", table.treatment.not_reached_as),
        (mx.NOT_PRESENTED, "Missing answers", "missing"),
    ):
        is_relevant = code != mx.NOT_PRESENTED or (analyses.is_one_form and mx.is_dense(table.codes))
        if is_relevant and (count := mx.count(table.codes, code)):
            yield f"{kind} ({count:,}) {'earn nothing' if counts_as == 'wrong' else 'are left out'}."


def _labels(table: ResponseTable) -> str:
    """The words of a rating scale in brackets, if the answers were words."""
    is_reversed = table.item_table is not None and table.item_table.get("reversed", False)
    plain = table.items[~np.broadcast_to(is_reversed, len(table.items))].astype(str)
    scales = {
        tuple(sorted(own, key=own.__getitem__))
        for own in (table.rule.categories.get(item, {}) for item in plain)
    }
    words = scales.pop() if len(scales) == 1 else ()
    return f" ({', '.join(words).lower()})" if any(np.isnan(number(word)) for word in words) else ""


def _results(analyses: Analyses) -> Iterator[str]:
    table, scores, forms = analyses.table, analyses.scores, analyses.classical.forms
    if "scale_score" in scores:
        yield f"The mean scale score is {_mean(scores['scale_score'], table.weights):,.1f}."
    if (levels := analyses.levels) is not None:
        for name, level in levels.iloc[1:].iterrows():
            yield f'{level["percent_at_least"]:.1f}% reach "{name}", which starts at {level["cut"]:g}.'
    yield from _population(analyses)
    if (groups := analyses.fit.groups) is not None and len(groups) > 1:
        low, high = (groups.loc[name] for name in groups["mean"].agg(["idxmin", "idxmax"]))
        yield (
            f'Mean theta runs from {low["mean"]:z.2f} in "{low.name}" to '
            f'{high["mean"]:z.2f} in "{high.name}".'
        )
    for measure, effects in (
        ("ability", analyses.fit.regression),
        ("difficulty", analyses.fit.item_regression),
    ):
        if effects is not None:
            effects = effects[effects.index.get_level_values(0) != INTERCEPT]
            clear = effects.index[effects["p"] < 0.05 / max(len(effects), 1)].unique(0)
            yield f"Of the covariates, these go with {measure} beyond chance: {quoted(clear) or 'none'}."
    items = analyses.classical.items[analyses.record.is_scored].dropna(subset="p_value")
    if analyses.kind == "questionnaire":
        if "mean" in items:
            low, high = (items.loc[name] for name in items["mean"].agg(["idxmin", "idxmax"]))
            yield (
                f'Item means run from {low["mean"]:.2f} ("{low.name}") to {high["mean"]:.2f} ("{high.name}").'
            )
        return
    if has_marks(analyses, is_asked=False) and (table.n_categories > 2 or analyses.is_in_steps):
        percent = _mean(pd.Series(point_totals(table)["percent"]), table.weights)
        yield f"On average, a person earns {percent:.0f}% of the points."
    elif table.n_categories == 2:
        yield f"Of all answers, {_mean(items['p_value'], items['n'].to_numpy()):.0%} are right."
    elif len(forms) == 1 and np.isfinite(mean := forms["mean"].iloc[0]):
        yield f"The mean raw score is {mean:.1f}."
    if len(table.persons) <= LARGEST_CLASS and len(hardest := items["p_value"].nsmallest(3)) < len(items):
        unit = "right" if table.n_categories == 2 else "of the points"
        shares = (
            f'"{item}" ({share:.0%} {unit}{_favourite(analyses, item)})' for item, share in hardest.items()
        )
        yield f"The hardest items, which may be worth going over, are {', '.join(shares)}."


def _population(analyses: Analyses) -> Iterator[str]:
    """Scores are drawn towards the mean, so a population's shares differ from those of its scores."""
    if analyses.population is None or not analyses.has_one_ability:
        return
    everyone = analyses.population.xs("all", level="group")
    mean, places = everyone.loc["mean"], 2 if analyses.record.reporting.scale is None else 1
    yield (
        f"Allowing for measurement error, the population's mean is {mean['estimate']:z,.{places}f} "
        f"(95% interval {mean['lower']:z,.{places}f} to {mean['upper']:z,.{places}f})."
    )
    for name in analyses.record.reporting.cuts:
        yield f'Of the population, {everyone.loc[f"share {name}", "estimate"]:.1%} reach "{name}".'


def _favourite(analyses: Analyses, item: Hashable) -> str:
    """The commonest wrong answer, if the options are known."""
    if (options := analyses.classical.distractors) is None or item not in options.index:
        return ""
    wrong = options.loc[item].query("not is_key")["proportion"]
    return f"; {wrong.max():.0%} chose {wrong.idxmax()}" if len(wrong) else ""


def _decisions(analyses: Analyses) -> Iterator[str]:
    if analyses.review.empty:
        yield "Nothing was flagged." + " The checks of fit were not run." * (analyses.checks is None)
        return
    # An item is named once, under its most serious finding.
    concerns: dict[str, list[Hashable]] = {}
    named: set[Hashable] = set()
    for flag, items in zip(analyses.review["flag"], analyses.review["items"], strict=True):
        if (new := [item for item in items if item not in named]) or not items:
            concerns.setdefault(flag, []).extend(new)
            named.update(new)
    for flag, items in list(concerns.items())[:_MOST_CONCERNS]:
        yield _CONCERNS.get(flag, TITLES[flag]) + (f": {quoted(items)}." if items else ".")
    yield f"The review has {'more findings, and ' * (len(concerns) > _MOST_CONCERNS)}the evidence and advice."


def _reliability(analyses: Analyses) -> Iterator[str]:
    fit, scores, scales = analyses.fit, analyses.scores, analyses.subscales
    yield "Reliability runs from 0, where scores are all chance, to 1, where they would repeat exactly."
    if not analyses.has_one_ability or analyses.subscale_fits:
        dimensions: pd.DataFrame = analyses.structure.get("dimensions", scales)
        by_dimension = dimensions["reliability"].dropna()
        each = ", ".join(f'{value:.2f} for "{name}"' for name, value in by_dimension.items())
        yield f"Here it is {each}. The lowest is {_use(by_dimension.min())}."
        yield from _alphas(scales)
        return
    yield f"Here it is {fit.marginal_reliability:.2f}, which is {_use(fit.marginal_reliability)}."
    if "reliability_ignoring_testlets" in (dimensions := analyses.structure.get("dimensions", ())):
        yield (
            "Ignoring the passages would put it at "
            f"{dimensions['reliability_ignoring_testlets'].iloc[0]:.2f}."
        )
    if analyses.testlet_fit is not None:
        with_passages = analyses.structure_shown["dimensions"].iloc[0]
        gap = with_passages["reliability_ignoring_testlets"] - with_passages["reliability"]
        size = f"{gap:.2f}" if gap >= 0.01 else "less than 0.01"
        yield f"Allowing for what the items of one passage have in common would lower it by {size}."
    if np.isfinite(alpha := analyses.classical.alpha):
        yield f"That of the raw score (alpha) is {alpha:.2f}."
    yield from _alphas(scales)
    errors, unit = (scores["scale_se"], "points") if "scale_se" in scores else (scores["se"], "in theta")
    if np.isfinite(alpha) and not analyses.record.reporting:
        error = analyses.classical.forms["sem"].iloc[0]
        steps = "steps" if analyses.is_in_steps else "points"
        yield f"About two in three raw scores lie within {error:.1f} {steps} of the person's true one."
    elif np.isfinite(error := errors[scores["n"] > 0].median()) and round(fit.marginal_reliability, 2):
        yield (
            f"About two in three scores lie within {error:.{2 + (error >= 100)}g} "
            f"{unit} of the person's true one."
        )
    if (decisions := analyses.classification) is not None:
        yield (
            f"An estimated {decisions.accuracy:.0%} of persons get their true level, and "
            f"{decisions.consistency:.0%} would get the same level on a similar test."
        )
    if (linking_error := analyses.record.linking_error) is not None:
        scale = analyses.record.reporting.scale
        shift = linking_error * (1 if scale is None else scale.slope)
        yield (
            "The link to the earlier test may shift all scores by about "
            f"{shift:.2g} {unit} (the linking error)."
        )


def _alphas(scales: pd.DataFrame | None) -> Iterator[str]:
    if scales is not None and len(alphas := scales["alpha"].dropna()) > 1:
        yield f"For the subscales' raw scores, it runs from {alphas.min():.2f} to {alphas.max():.2f} (alpha)."


def _use(reliability: float) -> str:
    return next((use for least, use in _USES.items() if round(reliability, 2) >= least), "unknown")


def _mean(values: pd.Series, weights: np.ndarray) -> float:
    is_known = values.notna().to_numpy()
    return float(np.average(values[is_known], weights=weights[is_known])) if is_known.any() else np.nan

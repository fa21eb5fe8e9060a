"""Items whose slope is tiny or negative, beyond chance."""

from collections.abc import Iterator

import numpy as np

from psychotext.ctt import evidence
from psychotext.ctt.items import point_biserials, ratio
from psychotext.ctt.kinds import advice_for, kind_of
from psychotext.findings import Finding, counted, said_once, thresholds
from psychotext.irt.calibration.estimation import Estimates
from psychotext.irt.calibration.specification import Specification
from psychotext.irt.em.objective import by_chunks
from psychotext.irt.models.base import has_guessing

_NOTABLE_DIFFERENCE = 0.1


def slope_findings(spec: Specification, estimates: Estimates) -> Iterator[Finding]:
    """The slopes judged are those without priors, which a prior or a common slope would hide."""
    model, table = spec.model, spec.categories
    fitted = model.slopes(estimates.values)
    # The order of a nominal item's categories means nothing, and so neither does a plain slope.
    is_ordered = np.array([part is not None and part.is_ordered for part in model.parts_of(estimates.values)])
    has_plain = is_ordered & ~np.isnan(estimates.plain_slopes)
    standardised = fitted * estimates.population.sd
    slopes = np.where(has_plain, estimates.plain_slopes, standardised)
    if not (is_tiny := slopes < thresholds.TINY_SLOPE).any():
        return
    spreads, answers = _measured_spreads(spec, estimates), evidence.effective_answers(table)

    def judged(*, with_guessing: bool) -> evidence.Verdicts:
        weakest = evidence.weakest_sound_slopes(spec.responses, with_guessing=with_guessing)
        credible = np.maximum(slopes, thresholds.LOWEST_CREDIBLE_SLOPE)
        found, sound = (evidence.implied_correlations(table, each * spreads) for each in (credible, weakest))
        return evidence.judge_correlations(found, sound, answers, len(slopes))

    is_faulty, is_negative = judged(with_guessing=kind_of(spec.responses) != "questionnaire")
    is_faulty = is_faulty & is_tiny
    if not has_guessing(model, estimates.values) and is_faulty.sum() <= thresholds.MANY_ITEMS:
        yield from said_once(
            "low_slope",
            table.items,
            judged(with_guessing=False).is_faulty & is_tiny & ~is_faulty,
            together=f"Without priors, the slope is under {thresholds.TINY_SLOPE} for",
            advice="Guessing can flatten a hard item this much: try the 3PL, or else check the scoring.",
        )
    if not is_faulty.any():
        return

    ids, advice = table.items, advice_for(spec.responses)
    belongs_elsewhere = is_faulty & (point_biserials(spec.responses) > thresholds.SOUND_CORRELATION)
    has_dimensions = belongs_elsewhere.sum() >= thresholds.ITEMS_OF_A_DIMENSION
    if has_dimensions:
        yield Finding(
            "multidimensional",
            None,
            f"The test has several dimensions: {counted(belongs_elsewhere.sum(), 'item')} correlate well "
            "with the others, and yet not with the one trait that this model measures.",
            advice=advice.multidimensional,
        )
    if is_faulty.sum() > thresholds.MANY_ITEMS:
        # That the test has many such items is then beyond doubt, and the estimates say best which they are.
        is_faulty |= is_tiny & (answers >= thresholds.FEW_ANSWERS)
    is_negative &= is_faulty

    def claim(item: int) -> str:
        text = f'Item "{ids[item]}" has a slope of {slopes[item]:.2f}'
        if abs(standardised[item] - fitted[item]) > _NOTABLE_DIFFERENCE * abs(fitted[item]):
            text += " per standard deviation of ability"
        if has_plain[item] and abs(slopes[item] - standardised[item]) > _NOTABLE_DIFFERENCE:
            screen = "2PL" if model.n_categories == 2 else "graded model"
            text += f" in a {screen} without priors, though this fit gives it {standardised[item]:.2f}"
        placed = " It was estimated after the fit, so it has no effect on the other items."
        return f"{text}.{placed if estimates.contrary[item] else ''}"

    for flag, chosen, size, remedy in (
        ("negative_slope", is_negative, "negative", advice.runs_backwards),
        ("low_slope", is_faulty & ~is_negative, f"under {thresholds.TINY_SLOPE}", advice.low_slope),
    ):
        yield from said_once(
            flag,
            ids,
            chosen,
            each=claim,
            together=f"Without priors, the slope is {size} for",
            advice=remedy,
            most=0 if has_dimensions else thresholds.MANY_ITEMS,
        )


def _measured_spreads(spec: Specification, estimates: Estimates) -> np.ndarray:
    """The spread of the scores of those who answered each item, in standard deviations of ability.

    A slope shows only over this spread, which is narrow on a short test and on an adaptive one.
    """
    answers, population = estimates.counts.sum(axis=1), estimates.population
    occupied = answers.sum(axis=0) > 1e-6
    answers, theta = answers[:, occupied], population.nodes(estimates.grid)[occupied]

    def information_of(items: slice) -> np.ndarray:
        return np.nan_to_num(spec.model.information(estimates.values[items], theta) * answers[items])

    length = answers.sum() / spec.responses.n_respondents
    information = (
        length * by_chunks(information_of, len(answers), len(theta)).sum(axis=0) / answers.sum(axis=0)
    )
    z, error_variances = (theta - population.mean) / population.sd, 1 / (1 + information * population.sd**2)
    mean, square, error = (ratio(answers @ each, answers.sum(axis=1)) for each in (z, z**2, error_variances))
    variance = np.maximum(square - mean**2, 0)
    return np.sqrt(np.maximum(variance - error, 0.1 * variance))

"""How much the answers can show, and whether an item's correlation with ability is beyond chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from psychotext.ctt.items import item_ranges, point_biserials, ratio, score_spreads, standing_of
from psychotext.ctt.kinds import kind_of, once_per_table
from psychotext.data.table import ResponseTable
from psychotext.findings import thresholds

_LEAST_SHARE_NOT_GUESSED = 0.3


def critical_z(n_tests: float) -> float:
    """The z that none of so many one-sided tests of a sound test exceeds, at the usual level."""
    return float(-ndtri(thresholds.LEVEL / max(n_tests, 1)))


@once_per_table
def has_sampling_weights(table: ResponseTable) -> bool:
    """Whether the weights are a survey's, or are unlike counts of persons who gave the same answers."""
    if table.has_survey_weights:
        return True
    weights = table.weights
    if weights.min() == weights.max() or np.ptp(weights := weights[weights > 0]) == 0:
        return False
    # Where most patterns of answers never occur, some of those that do must be rare.
    are_patterns_sparse = table.person_totals[0].max() > np.log2(50 * len(weights))
    is_none_rare = are_patterns_sparse and weights.min() >= thresholds.SMALLEST_SURVEY_WEIGHT
    return bool(is_none_rare or (weights != np.round(weights)).any())


def to_effective_size(weights: np.ndarray) -> np.ndarray:
    """Sampling weights, rescaled to add up to Kish's effective sample size."""
    return weights * weights.sum() / max(weights @ weights, 1e-300)


def evidence_per_weight(table: ResponseTable) -> float:
    """How many independent persons one unit of weight is worth."""
    if not has_sampling_weights(table):
        return 1.0
    return float(to_effective_size(table.weights).sum() / table.weights.sum())


def effective_answers(table: ResponseTable) -> np.ndarray:
    return table.item_answers * evidence_per_weight(table)


def implied_correlations(table: ResponseTable, slopes: np.ndarray) -> np.ndarray:
    """Each item's correlation with ability, approximately, if it had this slope per standard deviation.

    It grows as in a logistic regression at first, and levels off at what a perfect item would reach.
    """
    sd, cumulative, highest = score_spreads(table)
    linear = slopes * ratio((cumulative * (1 - cumulative)).sum(axis=0), sd)
    return linear / np.sqrt(1 + ratio(linear, highest) ** 2)


def weakest_sound_slopes(table: ResponseTable, *, with_guessing: bool) -> np.ndarray:
    """The slope that the weakest sound item would show. Guessing flattens the curve of a hard one."""
    if not with_guessing:
        return np.full(len(table.items), thresholds.WEAKEST_SOUND_SLOPE)
    return thresholds.WEAKEST_SOUND_SLOPE * _not_guessed(1 - ratio(table.item_totals[0], table.item_answers))


def _not_guessed(right: np.ndarray) -> np.ndarray:
    """The share of the right answers that are no guesses, for each proportion right."""
    share = ratio(right - thresholds.GUESSING, right * (1 - thresholds.GUESSING))
    return np.fmax(share, _LEAST_SHARE_NOT_GUESSED)


def looks_reversed(table: ResponseTable) -> np.ndarray:
    """Which items would be far more like the others, in correlation and difficulty, if they were reversed.

    The measure is a Bayes factor, and its limit grows with the number of items.
    """
    correlations, highest = point_biserials(table), score_spreads(table)[2]
    if (is_known := np.isfinite(correlations)).sum() < thresholds.ITEMS_TO_COMPARE:
        return np.zeros(len(correlations), dtype=bool)
    floors, ranges = item_ranges(table)
    p_values = ((standing_of(table).means - floors) / ranges).clip(1e-3, 1 - 1e-3)
    typical = max(np.median(ratio(correlations, highest)[is_known]), 0) * highest
    z, noise = _fisher_z(correlations), 1 / np.maximum(effective_answers(table) - 3, 1e-6)

    def log_density(sign: int, right: np.ndarray) -> np.ndarray:
        mean = _fisher_z(typical * (1 if kind_of(table) == "questionnaire" else _not_guessed(right)))
        variance = noise + (thresholds.SPREAD_OF_CORRELATIONS * mean) ** 2
        return -((sign * z - mean) ** 2 / variance + np.log(variance)) / 2

    probits = ndtri(p_values)
    by_difficulty = -2 * probits * np.median(probits[is_known]) / max(probits[is_known].var(), 0.25)
    # An item may well be much harder than the rest, so its difficulty alone is never enough.
    most = np.log(thresholds.ODDS_FROM_DIFFICULTY)
    log_odds = log_density(-1, 1 - p_values) - log_density(1, p_values) + by_difficulty.clip(-most, most)
    is_likely = log_odds > np.log(thresholds.ODDS_PER_ITEM * len(correlations))
    return is_likely & (correlations < thresholds.NEGATIVE_CORRELATION)


def _fisher_z(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -0.999, 0.999))


class Verdicts(NamedTuple):
    is_faulty: np.ndarray  # significantly below the weakest sound item, over all items
    is_negative: np.ndarray  # faulty, and also significantly below zero


def judge_correlations(
    correlations: np.ndarray, weakest_sound: np.ndarray, n_answers: np.ndarray, n_tests: int
) -> Verdicts:
    """By Fisher's z."""
    root_n = np.sqrt(np.maximum(n_answers - 3, 0))
    z, sound_z = (_fisher_z(each) * root_n for each in (correlations, weakest_sound))
    is_faulty = z - sound_z < -critical_z(n_tests)
    is_negative = (z < ndtri(thresholds.SECOND_LEVEL)) & (correlations < thresholds.NEGATIVE_CORRELATION)
    return Verdicts(is_faulty, is_faulty & is_negative)

"""Classical item statistics, from sums that never make sparse data dense."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from psychotext.ctt.kinds import compared_within, is_scored, once_per_table, rating_ranges, scored_table
from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable, whole_if_possible

_EXTREME_SHARE = 0.27


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


class RestSums(NamedTuple):
    """Weighted sums of 1, the rest score and its square, over some answers."""

    n: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    def correlation_within(
        self, everyone: "RestSums", squared_scores: np.ndarray | None = None
    ) -> np.ndarray:
        """The correlation between giving one of these answers and the rest score.

        If the sums are weighted by a score, ``squared_scores`` is the sum of its square.
        """
        share, mean = ratio(self.n, everyone.n), ratio(everyone.total, everyone.n)
        variance = ratio(everyone.squares, everyone.n) - mean**2
        own = ratio(self.n if squared_scores is None else squared_scores, everyone.n) - share**2
        spread = np.where((variance > 1e-12) & (own > 1e-12), own * variance, 0)
        return np.clip(ratio(ratio(self.total, everyone.n) - share * mean, np.sqrt(spread)), -1, 1)


class Standing(NamedTuple):
    """How well each person did, allowing for which items they met.

    A person's *surplus* is their total score less the sum of those items' mean scores. Their
    *rest score* for an item is the mean surplus on the others: with complete data, the usual total
    without the item, shifted and scaled. Pretest items count in no surplus.
    """

    means: np.ndarray  # by item
    surplus: np.ndarray
    answered: np.ndarray
    rest_scale: np.ndarray  # one over the number of other answers; zero for those who gave none


@once_per_table
def standing_of(table: ResponseTable) -> Standing:
    answered, totals = scored_table(table).person_totals
    means = ratio(np.arange(table.n_categories) @ table.item_totals, table.item_answers)
    surplus = totals - mx.row_sums(table.scores, None, np.nan_to_num(means) * is_scored(table))
    return Standing(means, surplus, answered, np.nan_to_num(ratio(np.ones(len(surplus)), answered - 1)))


@once_per_table
def point_biserials(table: ResponseTable) -> np.ndarray:
    """Each item's correlation with its rest score, which is ``scale * (surplus - own)``."""
    if parts := compared_within(table):
        within = pd.concat(pd.Series(point_biserials(part), part.items) for part in parts)
        return within.reindex(table.items).to_numpy()
    means, surplus, _, scale = standing_of(table)
    terms = [scale > 0, scale, scale * surplus, scale**2, scale**2 * surplus, (scale * surplus) ** 2]
    by_person = np.column_stack(terms) * table.weights[:, None]
    sums, scores = [], np.arange(table.n_categories)
    for score in scores.tolist():
        # Sums over those with this score; u stands for the scale, and s for the surplus.
        n, u, us, uu, uus, uuss = mx.column_sums(table.scores, mx.WRONG + score, by_person).T
        own = (score - means) * is_scored(table)
        sums.append(np.array([n, us - own * u, uuss - 2 * own * uus + own**2 * uu]))
    everyone, scored, squared = (RestSums(*np.tensordot(scores**power, sums, 1)) for power in range(3))
    return scored.correlation_within(everyone, squared.n)


@once_per_table
def extreme_groups(table: ResponseTable) -> np.ndarray:
    """Persons x 2: weight in the upper and lower 27%. Those tied at a cut share the places left."""
    _, surplus, answered, _ = standing_of(table)
    weights = table.weights * (answered > 0)
    mean_surplus = surplus / np.maximum(answered, 1)
    _, level = np.unique(np.round(mean_surplus, 10), return_inverse=True)
    size = np.bincount(level, weights)
    below = np.cumsum(size) - size
    above = size.sum() - size - below
    inside = [np.clip(ratio(_EXTREME_SHARE * size.sum() - before, size), 0, 1) for before in (above, below)]
    return np.nan_to_num(np.column_stack(inside))[level] * weights[:, None]


def score_spreads(table: ResponseTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's standard deviation, its shares at or below each score, and its highest possible
    correlation with a normal ability.
    """
    shares = ratio(table.item_totals, np.broadcast_to(table.item_answers, table.item_totals.shape))
    scores, cumulative = np.arange(len(shares)), shares.cumsum(axis=0)[:-1].clip(0, 1)
    sd = np.sqrt(np.maximum(scores**2 @ shares - (scores @ shares) ** 2, 0))
    ordinates = np.exp(-(ndtri(cumulative) ** 2) / 2).sum(axis=0) / np.sqrt(2 * np.pi)
    return sd, cumulative, ratio(ordinates, sd)


def item_ranges(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Each item's score that earns nothing, and how far its highest score lies above that."""
    floors = rating_ranges(table)[0]
    return floors, np.maximum(table.full_scores - floors, 1)


def _upper_less_lower(table: ResponseTable) -> pd.Series:
    """The difference in mean score between the extreme groups."""
    if parts := compared_within(table):
        return pd.concat(map(_upper_less_lower, parts)).reindex(table.items)
    groups = extreme_groups(table)
    upper, lower = ratio(*(mx.column_sums(table.scores, code, groups) for code in (mx.SCORE, None))).T
    return pd.Series(upper - lower, table.items)


def item_statistics(table: ResponseTable) -> pd.DataFrame:
    means, (floors, ranges) = standing_of(table).means, item_ranges(table)
    p_value, point_biserial, answers = (means - floors) / ranges, point_biserials(table), table.item_answers
    sd, _, highest_correlation = score_spreads(table)
    moments = {"mean": means, "sd": sd * np.sqrt(ratio(answers, answers - 1))}
    return pd.DataFrame(
        {
            "n": whole_if_possible(answers),
            **(moments if table.n_categories > 2 else {}),
            "p_value": p_value,
            "difficulty": 1 - p_value,
            "point_biserial": point_biserial,
            "biserial": ratio(point_biserial, highest_correlation),
            "upper_lower": _upper_less_lower(table).to_numpy() / ranges,
            "n_omitted": whole_if_possible(mx.column_sums(table.codes, mx.OMITTED, table.weights)),
            "n_not_reached": whole_if_possible(mx.column_sums(table.codes, mx.NOT_REACHED, table.weights)),
        },
        index=table.items.copy(),
    )

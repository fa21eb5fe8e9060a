"""The probability of each level: for a true ability, and for the estimate that a test gives of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, sici

from psychotext.data.matrix import WRONG
from psychotext.irt.latent.population import Population
from psychotext.irt.latent.quadrature import Grid
from psychotext.irt.models.base import has_guessing
from psychotext.irt.scoring.raw_scores import Form, score_distribution
from psychotext.irt.scoring.scores import score_matrix
from psychotext.irt.scoring.simulation import simulated_scores
from psychotext.runtime import random_stream, row_blocks

_MOST_SUMS = 2000  # the values that a weighted sum is rounded to
# A sum over more items than this is as good as normal, and its exact distribution would take long.
_MOST_EXACT_ITEMS = 250
_SHORT_TEST = 30  # on which guessing often gives the likelihood two peaks
_N_SITTINGS, _LEAST_SITTINGS = 60_000, 100  # simulated in all, and at each ability


def level_shares(nodes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Nodes x levels: weights that sum a smooth density over each level, from equally spaced nodes.

    They integrate the density's sinc interpolant, so a threshold need not lie on a node. Some are negative.
    """
    distances = (thresholds - nodes[:, None]) / (nodes[1] - nodes[0])
    return np.diff(0.5 + sici(np.pi * distances)[0] / np.pi, axis=1, prepend=0, append=1)


class Sums(NamedTuple):
    """The ``values`` of a sum over items, and their ``probabilities``: values x abilities."""

    values: np.ndarray
    probabilities: np.ndarray


class Placement:
    """Each method gives thresholds x groups x abilities: the probability that a score reaches each cut.

    ``theta`` are the nodes of the ability distribution, and ``priors`` each group's weights on them.
    """

    def __init__(self, form: Form, groups: Population, thresholds: np.ndarray, grid: Grid) -> None:
        self.form, self.thresholds, self._grid = form, thresholds, grid
        self._groups = replace(groups.plain(), shared_frame=form.population.frame)
        self.theta, self.priors = form.population.nodes(grid), np.exp(self._groups.log_weights(grid))

    def by_normal_errors(self) -> np.ndarray:
        """Rudner's approximation: an estimate is normal around the ability, with variance 1 / information."""
        distances = self.theta - self.thresholds[:, None]
        return self._in_every_group(ndtr(distances * np.sqrt(information(self.form, self.theta))))

    def by_raw_score(self) -> tuple[np.ndarray, np.ndarray]:
        """Lee's method. Also the lowest raw score that reaches each cut in the score table, or NaN."""
        sums = self._sums(self.form.points)
        overall = np.exp(self.form.population.log_weights(self._grid))
        reaches = self._posterior_means(sums, overall) >= self.thresholds[:, None]
        lowest = np.where(reaches.any(axis=1), sums.values[reaches.argmax(axis=1)], np.nan)
        return self._in_every_group(reaches @ sums.probabilities), lowest

    def by_pattern(self, method: str) -> np.ndarray:
        """An estimate reaches a cut when the log-likelihood rises steeply enough at that cut.

        That slope is a weighted sum of the answers, so it has a distribution like that of a raw score.
        A mode is not found by its slope where there can be several, so those cases are simulated.
        """
        model, values, _, population = self.form
        if method == "map" and population.shape is not None:
            by_group = [self._simulated(self._groups.group(k), method) for k in range(len(self.priors))]
            return np.stack(by_group, axis=1)
        if method == "ml" and len(values) < _SHORT_TEST and has_guessing(model, values):
            return self._in_every_group(self._simulated(population, method))
        return np.array([self._reaches(threshold, method) for threshold in self.thresholds])

    def _simulated(self, population: Population, method: str) -> np.ndarray:
        """Thresholds x abilities, from seeded sittings, most of which are at the common abilities."""
        density = np.exp(-(((self.theta - population.mean) / population.sd) ** 2) / 2)
        sizes = _LEAST_SITTINGS + (_N_SITTINGS * density / density.sum()).astype(int)
        model, values, points, _ = self.form
        as_codes = self.form._replace(
            points=np.broadcast_to(WRONG + np.arange(model.n_categories), points.shape)
        )
        codes = simulated_scores(as_codes, self.theta.repeat(sizes), random_stream(0))
        reaches = score_matrix(model, values, population, codes, method)[0] >= self.thresholds[:, None]
        return np.add.reduceat(reaches, sizes.cumsum() - sizes, axis=1, dtype=int) / sizes

    def _in_every_group(self, reaching: np.ndarray) -> np.ndarray:
        return reaching[:, None].repeat(len(self.priors), axis=1)

    def _reaches(self, threshold: float, method: str) -> np.ndarray:
        model, values, _, population = self.form
        probabilities, slopes, curvatures = (
            table[..., 0] for table in model.theta_derivatives(values, np.array([threshold]))
        )
        at_cut = (probabilities * slopes**2).sum()
        if method == "eap":
            # The posterior mean depends on the slope over the whole width of the posterior.
            points, weights = np.polynomial.hermite_e.hermegauss(5)
            nearby = threshold + points / np.sqrt(at_cut + population.sd**-2)
            slopes = model.theta_derivatives(values, nearby)[1] @ (weights / weights.sum())
        points, unit = _as_whole_numbers(np.where(probabilities > 0, slopes, np.nan))
        sums = self._sums(points)
        if method == "eap":
            return (self._posterior_means(sums, self.priors) >= threshold) @ sums.probabilities
        needed = {
            "ml": 0.0,
            "map": (threshold - self._groups.means) / self._groups.sds**2,
            "wle": -(probabilities * slopes * curvatures).sum() / max(2 * at_cut, 1e-300),
        }[method]
        least = np.broadcast_to((probabilities * points).sum() + needed / unit, len(self.priors))
        return (sums.values >= least[:, None]) @ sums.probabilities

    def _sums(self, points: np.ndarray) -> Sums:
        """The distribution of the sum of ``points``, which are whole numbers by item and category."""
        values = np.arange(points.min(axis=1).sum(), points.max(axis=1).sum() + 1)
        if len(points) <= _MOST_EXACT_ITEMS:
            order = points.argsort(axis=1)
            ascending = np.take_along_axis(points, order, axis=1)
            by_category = np.take_along_axis(self.form.probabilities(self.theta), order[..., None], axis=1)
            return Sums(values, score_distribution(by_category, ascending - ascending[:, :1]))
        mean, variance = np.zeros((2, len(self.theta)))
        for items in row_blocks(len(points), _MOST_EXACT_ITEMS):
            by_category = self.form._replace(values=self.form.values[items]).probabilities(self.theta)
            first, second = (np.einsum("jkq,jk->jq", by_category, points[items] ** k) for k in (1, 2))
            mean, variance = mean + first.sum(axis=0), variance + (second - first**2).sum(axis=0)
        values = values[:: -(-len(values) // _MOST_SUMS)]
        below = ndtr((values[1:, None] - 0.5 - mean) / np.sqrt(np.maximum(variance, 1e-12)))
        return Sums(values, np.diff(below, axis=0, prepend=0, append=1))

    def _posterior_means(self, sums: Sums, priors: np.ndarray) -> np.ndarray:
        """Priors x sums: the mean ability of those with each. A sum that nobody gets takes a lower one's."""
        share, total = np.array([priors, priors * self.theta]) @ sums.probabilities.T
        means = np.divide(total, share, out=np.full(share.shape, -np.inf), where=share > 1e-250)
        return np.where(np.isinf(means), np.maximum.accumulate(means, axis=1), means)


def information(form: Form, theta: np.ndarray) -> np.ndarray:
    """The form's Fisher information at each ability."""
    blocks = row_blocks(len(form.values), _MOST_EXACT_ITEMS)
    return np.sum([form.model.information(form.values[items], theta).sum(axis=0) for items in blocks], axis=0)


def _as_whole_numbers(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Items x categories in whole units above each item's lowest, and the unit. NaN becomes 0.

    The largest step between categories is a whole number of units, so Rasch models' weights stay exact.
    """
    weights = weights - np.nanmin(weights, axis=1, keepdims=True)
    step = max(np.nanmax(np.abs(np.diff(weights))), 1e-300)
    unit = step / max(round(_MOST_SUMS * step / max(np.nanmax(weights, axis=1).sum(), step)), 12)
    return np.nan_to_num(weights / unit).round().astype(int), unit

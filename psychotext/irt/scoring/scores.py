"""Ability estimates from known item parameters.

Every method is a matrix product of the answers with tables on a grid, so one person and a
million take the same path.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, cast, get_args

import numpy as np

from psychotext.data import matrix as mx
from psychotext.exceptions import OptionError
from psychotext.findings import quoted
from psychotext.irt.em.objective import by_chunks, probability_table
from psychotext.irt.estep.indicators import Block, Indicators
from psychotext.irt.estep.posterior import Posteriors
from psychotext.irt.latent.population import SHAPE_POINTS, Population
from psychotext.irt.latent.quadrature import Grid, needed_spacing
from psychotext.irt.models.base import ItemModel
from psychotext.irt.scoring.raw_scores import ability_unit
from psychotext.runtime import map_blocks, one_blas_thread, progress

Method = Literal["eap", "map", "ml", "wle"]
METHODS = get_args(Method)

BlockScorer = Callable[[Block], np.ndarray]

_VAST_BANK = 2000
_WINDOW = np.arange(-2, 4)
_COEFFICIENTS = np.linalg.inv(np.vander(_WINDOW, increasing=True))


def scoring_method(name: object) -> Method:
    if not isinstance(name, str) or name.lower() not in METHODS:
        raise OptionError(f"There is no scoring method {name!r}. Choose from {quoted(METHODS)}.")
    return cast(Method, name.lower())


def score_matrix(
    model: ItemModel,
    values: np.ndarray,
    population: Population,
    scores: mx.Matrix,
    method: str,
    priors: np.ndarray | None = None,
) -> np.ndarray:
    """Theta and its standard error, 2 x persons.

    Where the estimate does not exist, its error is NaN, and theta is infinite on the side that is likelier.
    ``priors`` is each person's own mean and sd, 2 x persons, in place of those of ``population``.
    """
    longest = int(mx.row_counts(scores).max())

    def score_part(part: mx.Matrix, own_priors: np.ndarray | None) -> np.ndarray:
        own = None if own_priors is None else own_priors.T
        with one_blas_thread():
            indicators = Indicators(mx.fastest_layout(part), model.n_categories)
            if method == "eap":
                scorer = _posterior_means(model, values, population, indicators, longest, own)
            else:
                scorer = _modes(model, values, population, indicators, method, own)
            blocks = progress(map_blocks(scorer, indicators.blocks), "Scoring", total=len(indicators.blocks))
            return np.hstack(list(blocks)).T

    return mx.by_parts(score_part, mx.stacked, scores, None if priors is None else priors.T).T


def _posterior_means(
    model: ItemModel,
    values: np.ndarray,
    population: Population,
    indicators: Indicators,
    longest: int,
    priors: np.ndarray | None,
) -> BlockScorer:
    # Sized for a long test, so that the grid seldom depends on who is in the batch. A vast bank's tables
    # would be too large for that.
    length = max(longest, 300 if len(values) <= _VAST_BANK else 32)
    information = np.sort(model.information(values, population.nodes(Grid(25))), axis=0)[-length:]
    spacing = needed_spacing(information.sum(axis=0).max(), np.abs(model.slopes(values)).max(), population.sd)
    reach = 8.0
    if priors is not None:
        spacing = min(spacing, priors[1].min() / population.sd)
        reach = max(reach, (np.abs(priors[0] - population.mean) + 7 * priors[1]).max() / population.sd)
    grid = Grid.resolving(0.7 * min(spacing, 0.25), reach)
    flat = indicators.flatten(probability_table(model, values, population.nodes(grid)))
    # A normal log density is linear in the point and its square, so every person can have their own.
    terms = population.log_weights(grid) if priors is None else np.array([grid.points, -(grid.points**2) / 2])
    posteriors = Posteriors(flat, terms)

    def score(block: Block) -> np.ndarray:
        features = None
        if priors is not None:
            means, sds = (priors[:, block.rows] - [[population.mean], [0]]) / population.sd
            features = Block(block.rows, slice(None), np.column_stack([means / sds**2, sds**-2]))
        density = posteriors.of(block.widened(float), features).density
        mean, square = np.array([grid.points, grid.points**2]) @ density
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return np.array([population.mean + population.sd * mean, population.sd * spread])

    return score


def _modes(
    model: ItemModel,
    values: np.ndarray,
    population: Population,
    indicators: Indicators,
    method: str,
    priors: np.ndarray | None,
) -> BlockScorer:
    """Find the highest mode on the grid, then the root of the estimating equation between two nodes."""
    # Nodes are even in t, with theta = mean + scale * sinh(t): close near the middle, and out to 40 units.
    slopes = np.maximum(np.abs(model.slopes(values)), 1e-9)
    unit = ability_unit(slopes, population)
    scale = 4 * unit
    spacing = np.clip(0.4 / slopes.max(), 0.02 * population.sd, 0.1 * unit) / scale
    steps = spacing * np.arange(-(half := math.ceil(3 / spacing)), half + 1)
    theta, widths = population.mean + scale * np.sinh(steps), scale * np.cosh(steps) * spacing

    def flat_table(term: Callable[..., np.ndarray]) -> np.ndarray:
        def of(items: slice) -> np.ndarray:
            derivatives = model.theta_derivatives(values[items], theta)
            return np.broadcast_to(term(*derivatives), derivatives[0].shape)

        return indicators.flatten(by_chunks(of, len(values), len(theta)))

    score_table = flat_table(lambda _, first, __: first)
    if method == "wle":
        information_table = flat_table(lambda p, first, _: (p * first * first).sum(axis=1, keepdims=True))
        bias_table = flat_table(lambda p, first, second: (p * first * second).sum(axis=1, keepdims=True))

    def score(block: Block) -> np.ndarray:
        block = block.widened(float)
        equation = block.sum_by_person(score_table)
        if method == "map":
            mean, sd = (population.mean, population.sd) if priors is None else priors[:, block.rows]
            equation += _log_prior_slope(population, (theta[:, None] - mean) / sd) / sd
        elif method == "wle":
            presented = replace(block, matrix=block.matrix[:1]) if indicators.complete else block
            information = np.maximum(presented.sum_by_person(information_table), 1e-300)
            equation += presented.sum_by_person(bias_table) / (2 * information)

        height = np.cumsum(equation * widths[:, None], axis=0)
        node = np.clip(height.argmax(axis=0), 2, len(theta) - 4)
        persons = np.arange(len(node))
        exists = height[node, persons] > np.maximum(height[0], height[-1]) + 1e-8
        window = (node + _WINDOW[:, None], persons)
        offset, derivative = _falling_root(_COEFFICIENTS @ equation[window])
        root = steps[node] + spacing * offset
        precision = -derivative / (scale * np.cosh(root) * spacing)
        exists &= precision > 0
        estimates = [population.mean + scale * np.sinh(root), np.where(exists, precision, 1) ** -0.5]
        limits = [np.copysign(np.inf, height[-1] - height[0]), np.full(len(node), np.nan)]
        return np.where(exists, estimates, limits)

    return score


def _log_prior_slope(population: Population, z: np.ndarray) -> np.ndarray:
    """The derivative of the log prior density at these standard scores."""
    if population.shape is None:
        return -z
    from scipy.interpolate import CubicSpline

    # Beyond its last points, a histogram falls off as the normal distribution does.
    departure = CubicSpline(SHAPE_POINTS, population.shape + SHAPE_POINTS**2 / 2)
    return np.nan_to_num(departure(z, 1, extrapolate=False)) - z


def _falling_root(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each column's polynomial falls through zero in [0, 1], and its derivative there."""
    polyval = np.polynomial.polynomial.polyval
    derivative = np.polynomial.polynomial.polyder(coefficients)
    offset = np.full(coefficients.shape[1], 0.5)
    for _ in range(6):
        slope = np.minimum(polyval(offset, derivative, tensor=False), -1e-200)
        offset = np.clip(offset - polyval(offset, coefficients, tensor=False) / slope, 0, 1)
    return offset, polyval(offset, derivative, tensor=False)

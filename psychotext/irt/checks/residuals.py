"""What is left of each answer once ability is known: infit and outfit, RMSD, Q3 and lz*."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from psychotext.ctt.items import ratio
from psychotext.data import matrix as mx
from psychotext.irt.checks.fitted import Fitted
from psychotext.runtime import row_blocks

MOST_ITEMS_IN_PAIRS = 1000
_NODES = 161
_LEAST_VARIANCE = 1e-5**0.5  # as in mirt, so that one fluke cannot decide an item's outfit
_CELLS_PER_BLOCK = 1 << 17


class _Answers:
    """The answers of some persons, with the model's tables interpolated at each one's ability."""

    def __init__(self, fitted: Fitted, rows: slice, position: np.ndarray) -> None:
        block = fitted.codes[rows]
        self.rows, (self.persons, self.items) = rows, mx.cells(block)
        self.categories = mx.at_cells(block, block).astype(int) - mx.WRONG
        self.weights = fitted.weights[rows][self.persons]
        own = position[rows][self.persons]
        self._node = np.minimum(own.astype(int), _NODES - 2)
        self._share = own - self._node

    def at(self, table: np.ndarray) -> np.ndarray:
        """From items x nodes, or from items x categories x nodes at the category given."""
        place = (self.items, self.categories)[: table.ndim - 1]
        return table[(*place, self._node)] * (1 - self._share) + table[(*place, self._node + 1)] * self._share


def _nodes(theta: np.ndarray) -> np.ndarray:
    return np.linspace(theta.min() - 1e-6, theta.max() + 1e-6, _NODES)


def _answers(fitted: Fitted, theta: np.ndarray) -> Iterator[_Answers]:
    position = np.interp(theta, _nodes(theta), np.arange(_NODES))
    size = min(_CELLS_PER_BLOCK * len(theta) // mx.n_filled(fitted.codes), 4096)
    return (_Answers(fitted, rows, position) for rows in row_blocks(len(theta), size))


def _moments(fitted: Fitted, theta: np.ndarray) -> list[np.ndarray]:
    """Each item's mean, variance and fourth central moment at the nodes."""
    chances, points = fitted.form.chances(_nodes(theta)), fitted.form.points[:, :, None]
    mean = (chances * points).sum(axis=1)
    squares = (points - mean[:, None]) ** 2
    return [mean, *(np.maximum((chances * each).sum(axis=1), 1e-12) for each in (squares, squares**2))]


def mean_squares(fitted: Fitted, theta: np.ndarray) -> pd.DataFrame:
    """Infit and outfit, with Wilson and Hilferty's z."""
    tables, sums = _moments(fitted, theta), np.zeros((6, len(fitted.items)))
    for answers in _answers(fitted, theta):
        mean, variance, fourth = map(answers.at, tables)
        squares, variance = (answers.categories - mean) ** 2, np.maximum(variance, _LEAST_VARIANCE)
        terms = (1, squares / variance, squares, variance, fourth / variance**2, fourth - variance**2)
        sums += [np.bincount(answers.items, answers.weights * term, sums.shape[1]) for term in terms]
    n, standardised, squares, variance, kurtosis, excess = sums
    table: dict[str, np.ndarray] = {}
    for name, value, square in (
        ("infit", squares / variance, excess / variance**2),
        ("outfit", standardised / n, kurtosis / n**2 - 1 / n),
    ):
        spread = np.sqrt(np.clip(square, 1e-12, 2))
        table |= {name: value, f"z_{name}": (np.cbrt(value) - 1) * 3 / spread + spread / 3}
    return pd.DataFrame(table)


def rmsd(fitted: Fitted) -> np.ndarray:
    """Between the observed and the fitted curve, over those who answered, as a share of the item's range."""
    estimates, form = fitted.fit._estimates, fitted.form
    counts = estimates.counts[fitted.items]
    occupied = counts.sum(axis=(0, 1)) > 1e-9
    counts, theta = counts[:, :, occupied], estimates.population.frame.nodes(estimates.grid)[occupied]
    answers, shares = counts.sum(axis=1), form.points / form.points[:, -1:]
    gaps = np.einsum("jkq,jk->jq", counts - form.chances(theta) * answers[:, None], shares)
    return np.sqrt((gaps**2 / np.maximum(answers, 1e-12)).sum(axis=1) / answers.sum(axis=1))


def q3(fitted: Fitted, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Yen's correlation of residuals for each pair of items, and the persons who answered both."""
    mean, size = _moments(fitted, theta)[0], len(fitted.items)
    n, totals, squares, products = np.zeros((4, size, size))
    for answers in _answers(fitted, theta):
        weights = fitted.weights[answers.rows, None]
        seen, residuals = np.zeros((2, len(weights), size))
        seen[answers.persons, answers.items] = 1
        residuals[answers.persons, answers.items] = answers.categories - answers.at(mean)
        for total, left, right in (
            (n, seen, seen),
            (totals, residuals, seen),
            (squares, residuals**2, seen),
            (products, residuals, residuals),
        ):
            total += left.T @ (right * weights)
    variances = np.nan_to_num(squares - ratio(totals**2, n)).clip(0)
    spreads = np.sqrt(variances * variances.T) * (n > 2)
    return ratio(products - ratio(totals * totals.T, n), np.where(spreads > 1e-9, spreads, 0)), n


def person_fit(fitted: Fitted, theta: np.ndarray) -> pd.DataFrame:
    """The standardised log-likelihood lz, and Snijders's lz*, which allows for the estimation of ability."""
    model, values, nodes = fitted.form.model, fitted.form.values, _nodes(theta)
    chances, slopes, _ = model.theta_derivatives(values, nodes)
    logs = model.log_probabilities(values, nodes)
    logs = logs - (chances * logs).sum(axis=1, keepdims=True)
    tables = [logs, slopes, *((chances * term).sum(axis=1) for term in (logs**2, logs * slopes, slopes**2))]
    parts = [
        [np.bincount(answers.persons, answers.at(table)) for table in tables]
        for answers in _answers(fitted, theta)
    ]
    surprise, score, variance, covariance, information = np.hstack(parts)
    slope = np.nan_to_num(ratio(covariance, information))
    left = variance - slope * covariance
    return pd.DataFrame(
        {
            "lz": ratio(surprise, np.sqrt(variance)),
            "lz_star": ratio(surprise - slope * score, np.sqrt(np.where(left > 1e-3, left, 0))),
        }
    )

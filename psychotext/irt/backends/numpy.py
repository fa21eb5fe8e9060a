"""The E-step on the CPU: two matrix products per block of persons."""

import numpy as np

from psychotext.data import matrix as mx
from psychotext.irt.backends.base import Statistics
from psychotext.irt.backends.missing_information import missing_information
from psychotext.irt.indicators import Block, Indicators, exponentiate
from psychotext.irt.patterns import Patterns
from psychotext.runtime import map_blocks

# Single precision halves the time. Small problems have no time to save, and on very long tests
# a person's log-likelihood is too large for seven digits.
_SINGLE_FROM_CELLS = 400_000
_SINGLE_UP_TO_LENGTH = 300

# On a long test a block of persons with like scores occupies few nodes, and finding them pays.
_SCOUT_FROM_BLOCKS, _SCOUT_FROM_LENGTH = 4, 50
_SCOUT_STRIDE = 4
_NEGLIGIBLE: dict[type, float] = {np.float32: 13.0, np.float64: 21.0}  # log density below the peak


class NumpyBackend:
    def __init__(self, patterns: Patterns) -> None:
        self._indicators = Indicators(patterns.scores)
        self._patterns = patterns
        is_large = mx.stored(patterns.scores).size >= _SINGLE_FROM_CELLS
        self._dtype: type = (
            np.float32 if is_large and patterns.longest <= _SINGLE_UP_TO_LENGTH else np.float64
        )
        self.epsilon = float(np.finfo(self._dtype).eps)
        self._scouts = (
            mx.is_dense(patterns.scores)
            and len(self._indicators.blocks) >= _SCOUT_FROM_BLOCKS
            and patterns.longest >= _SCOUT_FROM_LENGTH
        )

    def expect(
        self,
        log_probabilities: np.ndarray,
        log_weights: np.ndarray,
        *,
        precise: bool = False,
        basis: np.ndarray | None = None,
    ) -> Statistics:
        if basis is not None:
            return self._expect_between_knots(log_probabilities, log_weights, basis)
        dtype = np.float64 if precise else self._dtype
        indicators = self._indicators
        flat = indicators.flatten(log_probabilities)
        if indicators.complete:
            flat[-1] += log_weights
        flat = flat.astype(dtype)
        log_prior: np.ndarray = log_weights.astype(dtype)[:, None]

        def log_joint(block: Block, marks: mx.Matrix, nodes: slice) -> np.ndarray:
            sums = block.sum_by_person(marks, np.ascontiguousarray(flat[:, nodes]))
            if not indicators.complete:
                sums += log_prior[nodes]
            return sums

        def expect_block(block: Block) -> tuple[slice, np.ndarray, np.ndarray, float]:
            marks, weights = block.cast(dtype), self._patterns.weights[block.rows]
            nodes = slice(None)
            if self._scouts:
                nodes = _occupied(
                    log_joint(block, marks, slice(None, None, _SCOUT_STRIDE)), _NEGLIGIBLE[dtype]
                )
            posterior = log_joint(block, marks, nodes)
            peak, mass = exponentiate(posterior)
            posterior *= (weights / mass).astype(dtype)
            counts = marks.T @ posterior.T
            persons = counts[-1] if indicators.complete else posterior.sum(axis=1)
            return nodes, counts, persons, float(weights @ (np.log(mass, dtype=np.float64) + peak))

        counts, persons, log_likelihood = np.zeros(flat.shape), np.zeros(len(log_weights)), 0.0
        sums = map_blocks(expect_block, indicators.blocks)
        for block, (nodes, its_counts, its_persons, its_likelihood) in zip(
            indicators.blocks, sums, strict=True
        ):
            counts[block.columns, nodes] += its_counts
            persons[nodes] += its_persons
            log_likelihood += its_likelihood
        return Statistics(indicators.unflatten(counts), persons, log_likelihood)

    def _expect_between_knots(
        self, log_probabilities: np.ndarray, log_weights: np.ndarray, basis: np.ndarray
    ) -> Statistics:
        indicators = self._indicators
        flat = indicators.flatten(log_probabilities)

        def expect_block(block: Block) -> tuple[np.ndarray, np.ndarray, float]:
            marks, weights = block.cast(np.float64), self._patterns.weights[block.rows]
            posterior = basis @ block.sum_by_person(marks, flat) + log_weights[:, None]
            peak, mass = exponentiate(posterior)
            posterior *= weights / mass
            return (
                marks.T @ (posterior.T @ basis),
                posterior.sum(axis=1),
                float(weights @ (np.log(mass) + peak)),
            )

        counts, persons, log_likelihood = np.zeros(flat.shape), np.zeros(len(log_weights)), 0.0
        sums = map_blocks(expect_block, indicators.blocks)
        for block, (its_counts, its_persons, its_likelihood) in zip(indicators.blocks, sums, strict=True):
            counts[block.columns] += its_counts
            persons += its_persons
            log_likelihood += its_likelihood
        return Statistics(indicators.unflatten(counts, least=-np.inf), persons, log_likelihood)

    def missing_information(
        self,
        log_probabilities: np.ndarray,
        log_weights: np.ndarray,
        gradients: np.ndarray,
        latent_gradients: np.ndarray,
        *,
        blockwise: bool,
    ) -> np.ndarray:
        return missing_information(
            self._patterns, log_probabilities, log_weights, gradients, latent_gradients, blockwise
        )


def _occupied(scouted: np.ndarray, negligible: float) -> slice:
    """The span of nodes that holds every person's posterior, from a look at every few nodes."""
    alive = np.flatnonzero((scouted > scouted.max(axis=0) - negligible).any(axis=1))
    return slice(max((alive[0] - 1) * _SCOUT_STRIDE + 1, 0), (alive[-1] + 1) * _SCOUT_STRIDE)

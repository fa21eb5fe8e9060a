"""The E-step on the CPU: two matrix products per block of persons."""

from typing import NamedTuple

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


class _BlockSums(NamedTuple):
    nodes: slice
    counts: np.ndarray
    groups: np.ndarray
    persons: np.ndarray  # for each of those groups
    log_likelihood: float


class NumpyBackend:
    def __init__(self, patterns: Patterns) -> None:
        self._indicators = Indicators(patterns.scores, patterns.n_categories)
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
        dtype = np.float64 if precise or basis is not None else self._dtype
        indicators, groups = self._indicators, self._patterns.groups
        groups = groups if len(log_weights) > 1 else np.broadcast_to(0, groups.shape)
        flat = indicators.flatten(log_probabilities)
        # With one group and no gaps, the constant column carries the prior and counts the persons.
        is_folded = indicators.complete and len(log_weights) == 1 and basis is None
        if is_folded:
            flat[-1] += log_weights[0]
        flat = flat.astype(dtype)
        log_priors: np.ndarray = np.ascontiguousarray(log_weights.T, dtype)

        def log_joint(block: Block, marks: mx.Matrix, nodes: slice) -> np.ndarray:
            if basis is None:
                sums = block.sum_by_person(marks, np.ascontiguousarray(flat[:, nodes]))
            else:
                sums = basis @ block.sum_by_person(marks, flat)
            if not is_folded:
                sums += (
                    log_priors[nodes] if len(log_weights) == 1 else log_priors[nodes][:, groups[block.rows]]
                )
            return sums

        def expect_block(block: Block) -> _BlockSums:
            marks, weights = block.cast(dtype), self._patterns.weights[block.rows]
            nodes = slice(None)
            if self._scouts and basis is None:
                nodes = _occupied(
                    log_joint(block, marks, slice(None, None, _SCOUT_STRIDE)), _NEGLIGIBLE[dtype]
                )
            posterior = log_joint(block, marks, nodes)
            peak, mass = exponentiate(posterior)
            posterior *= (weights / mass).astype(dtype)
            counts = marks.T @ (posterior.T if basis is None else posterior.T @ basis)
            runs = np.append(0, np.flatnonzero(np.diff(groups[block.rows])) + 1)
            persons = counts[-1:] if is_folded else np.add.reduceat(posterior, runs, axis=1).T
            log_likelihood = float(weights @ (np.log(mass, dtype=np.float64) + peak))
            return _BlockSums(nodes, counts, groups[block.rows][runs], persons, log_likelihood)

        counts, persons, log_likelihood = np.zeros(flat.shape), np.zeros(log_weights.shape), 0.0
        for block, sums in zip(indicators.blocks, map_blocks(expect_block, indicators.blocks), strict=True):
            counts[block.columns, sums.nodes] += sums.counts
            np.add.at(persons[:, sums.nodes], sums.groups, sums.persons)
            log_likelihood += sums.log_likelihood
        return Statistics(
            indicators.unflatten(counts, least=0 if basis is None else -np.inf), persons, log_likelihood
        )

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

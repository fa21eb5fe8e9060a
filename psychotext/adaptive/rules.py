"""One step of an adaptive test, for many sittings at once. A live sitting is a batch of one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from psychotext.adaptive.content import Content
from psychotext.adaptive.pool import BARRED, Pool
from psychotext.decisions.levels import level_shares

# Why a sitting stopped. Where several reasons hold, the first is given.
REASONS = ("confident", "precise", "max_items", "no_items")
GOES_ON = -1
_SMALLEST_TOTAL = 1e-100


class Stopping(NamedTuple):
    min_items: int
    max_items: int
    se: float | None
    confidence: float | None


class States:
    """Sittings that have each answered ``n_asked`` items, one to a row, with room to branch.

    ``posterior`` is by node and not normalised, ``standing`` by item, and ``counts`` by quota.
    The posterior's ``moments`` are the orders 0, 1 and 2 x sittings.
    """

    moments: np.ndarray

    def __init__(self, prior: np.ndarray, standing: np.ndarray, n_quotas: int, room: int) -> None:
        self.n_asked = 0
        self._tables = [
            np.empty((room, len(prior))),
            np.empty((room, standing.shape[1]), standing.dtype),
            np.empty((room, n_quotas)),
        ]
        self._use_rows(len(standing))
        self.posterior[:], self.standing[:], self.counts[:] = prior, standing, 0

    def branch(self, parents: np.ndarray) -> None:
        """Make each row a copy of its parent. A row that is its own parent costs nothing."""
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        sources = parents.take(moved)
        for table in self._tables:
            if table.size:
                table[moved] = table.take(sources, axis=0)
        self._use_rows(len(parents))

    def _use_rows(self, n_rows: int) -> None:
        self.posterior, self.standing, self.counts = (table[:n_rows] for table in self._tables)


class Step(NamedTuple):
    """Each sitting's estimate, and either its next item or its place in `REASONS`."""

    theta: np.ndarray
    se: np.ndarray
    item: np.ndarray
    reason: np.ndarray


@dataclass(frozen=True, eq=False)
class Rules:
    """``enemies`` is items x items, and ``thresholds`` the abilities at which the bank's levels begin."""

    pool: Pool
    content: Content
    enemies: sparse.csr_array
    stopping: Stopping
    thresholds: np.ndarray

    def begin(self, standing: np.ndarray, room: int = 1) -> States:
        states = States(self.pool.prior, standing, self.content.n_quotas, room)
        states.moments = self._powers @ states.posterior.T
        return states

    def record(self, states: States, items: np.ndarray, categories: np.ndarray) -> None:
        """Add one more answer to each sitting."""
        states.posterior *= self.pool.likelihoods(items, categories)
        moments = self._powers @ states.posterior.T
        if (total := moments[0]).min() < _SMALLEST_TOTAL:
            states.posterior /= total[:, None]
            moments = moments / total
        states.standing.put(np.arange(len(items)) * self.pool.n_items + items, BARRED)
        if self.enemies.nnz:
            states.standing[self.enemies[items].nonzero()] = BARRED
        if self.content.n_quotas:
            states.counts += self.content.memberships[self.content.kinds[items]]
        states.moments, states.n_asked = moments, states.n_asked + 1

    def step(self, states: States) -> Step:
        pool, stopping = self.pool, self.stopping
        z, square = states.moments[1:] / states.moments[0]
        theta, se = pool.centre + pool.unit * z, pool.unit * np.sqrt(np.maximum(square - z**2, 0))
        reason = np.full(
            len(z), REASONS.index("max_items") if states.n_asked >= stopping.max_items else GOES_ON
        )
        if states.n_asked >= stopping.min_items:
            may_stop = self.content.is_met(states.counts)
            if stopping.se is not None:
                reason[may_stop & (se <= stopping.se)] = REASONS.index("precise")
            if stopping.confidence is not None:
                is_sure = self.confidence(states, theta) >= stopping.confidence
                reason[may_stop & is_sure] = REASONS.index("confident")
        item = self._next_items(states, z, np.flatnonzero(reason == GOES_ON))
        reason[(reason == GOES_ON) & (item < 0)] = REASONS.index("no_items")
        return Step(theta, se, item, reason)

    def confidence(self, states: States, theta: np.ndarray) -> np.ndarray:
        """The posterior probability that each ability lies in the level of its estimate."""
        levels = np.searchsorted(self.thresholds, theta, side="right")
        return (states.posterior @ self._in_level)[np.arange(len(theta)), levels] / states.moments[0]

    def _next_items(self, states: States, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The most informative item of the most needed kinds that still have one."""
        items = np.full(len(z), -1)
        if not self.content.n_quotas:
            items[rows] = self.pool.most_informative(z, states.standing, rows, states.n_asked)
            return items
        priority = self.content.priorities(states.counts[rows], states.n_asked)
        while len(rows):
            highest = priority.max(axis=1, keepdims=True)
            is_wanted = (priority == highest) & np.isfinite(highest)
            wanted = (self.content.kinds, is_wanted)
            items[rows] = self.pool.most_informative(z, states.standing, rows, states.n_asked, wanted)
            tries_again = (items[rows] < 0) & is_wanted.any(axis=1)
            rows, priority = rows[tries_again], np.where(is_wanted, -np.inf, priority)[tries_again]
        return items

    @cached_property
    def _powers(self) -> np.ndarray:
        return self.pool.grid.points ** np.arange(3)[:, None]

    @cached_property
    def _in_level(self) -> np.ndarray:
        return level_shares(self.pool.grid.points, self.pool.standard(self.thresholds))

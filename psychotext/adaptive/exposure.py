"""Exposure control: each sitting begins with some items resting, so that none is seen too often."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from psychotext.adaptive.pool import OPEN, RESTING
from psychotext.runtime import random_stream

_WAVE = 300  # simulated sittings between two updates
_SETTLED_WAVES = 20
_FADING = 0.6
_SLACK, _LEAST_SLACK = 0.005, 2  # a share of the sittings, and a number of them


@dataclass(eq=False)
class Exposure:
    """An item is open to a sitting with its own probability, and to none while it is at its limit.

    The probabilities suit the bank's ability distribution, and need no memory of other sittings. The counts
    keep the limit when the persons turn out different.
    """

    limit: float
    open_probability: np.ndarray
    n_asked: np.ndarray
    n_started: int = 0
    _by_position: Counter[int] = field(default_factory=Counter)

    def start(self, n_sittings: int, generator: np.random.Generator) -> np.ndarray:
        """Sittings x items: each item's standing in that many new sittings."""
        self.n_started += n_sittings
        return _drawn(self.open_probability, n_sittings, generator)

    def count(self, item: int, position: int) -> None:
        """Count an item of a live sitting. Sittings that began in another process show at later positions."""
        self.n_asked[item] += 1
        self._by_position[position] += 1
        self.n_started = max(self.n_started, self._by_position[position])

    def hold_back(self, standing: np.ndarray, *, is_live: bool) -> None:
        """Rest the items that are at their limit.

        Live sittings may overlap, so they check before every item. They get a little slack, so that the
        first few do not disturb one another.
        """
        slack = max(_LEAST_SLACK, _SLACK * self.n_started) * is_live
        spent = np.flatnonzero(self.n_asked >= self.limit * self.n_started + slack)
        standing[:, spent] = np.maximum(standing[:, spent], RESTING)


def open_probabilities(
    limit: float, n_items: int, times_asked: Callable[[np.ndarray, np.random.Generator], np.ndarray]
) -> np.ndarray:
    """The item-eligibility method of van der Linden and Veldkamp (2004), run on simulated sittings.

    ``times_asked`` simulates sittings with the given standings. An item that is asked in a share r of the
    sittings to which it is open may be open to limit / r of them. Resting the best items exposes the next
    best, so early waves are forgotten until that has settled.
    """
    generator, probability = random_stream(0), np.ones(n_items)
    n_open, n_asked = np.zeros((2, n_items))
    n_early = min(round(10 + 2 / limit), 100)
    for wave in range(n_early + _SETTLED_WAVES):
        memory = _FADING if wave < n_early else 1
        n_open = memory * n_open + _WAVE * probability
        n_asked = memory * n_asked + times_asked(_drawn(probability, _WAVE, generator), generator)
        probability = limit * n_open / np.maximum(n_asked, limit * n_open)
    return probability


def _drawn(open_probability: np.ndarray, n_sittings: int, generator: np.random.Generator) -> np.ndarray:
    standing = np.full((n_sittings, len(open_probability)), OPEN, dtype=np.uint8)
    limited = np.flatnonzero(open_probability < 1)
    is_open = generator.random((n_sittings, len(limited))) < open_probability[limited]
    standing[:, limited] = np.where(is_open, OPEN, RESTING)
    return standing

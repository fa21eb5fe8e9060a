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
_FREE_USES = 3  # of an item, so that the first few live sittings do not disturb one another


@dataclass(eq=False)
class Exposure:
    """How often each item has been asked.

    An item is open to a sitting with its own probability, which suits the bank's ability distribution and
    needs no memory of other sittings. These counts keep the limit when the persons turn out different.
    """

    limit: float
    n_asked: np.ndarray
    n_started: int = 0
    _by_position: Counter[int] = field(default_factory=Counter)

    def count(self, item: int, position: int) -> None:
        """Count an item of a live sitting. Sittings that began in another process show at later positions."""
        self.n_asked[item] += 1
        self._by_position[position] += 1
        self.n_started = max(self.n_started, self._by_position[position])

    def hold_back(self, standing: np.ndarray, *, is_live: bool) -> None:
        """Rest the items that are at their limit. Live sittings may overlap, and check before every item."""
        spent = np.flatnonzero(self.n_asked >= max(self.limit * self.n_started, _FREE_USES * is_live))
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
        n_asked = memory * n_asked + times_asked(drawn_standing(probability, _WAVE, generator), generator)
        probability = limit * n_open / np.maximum(n_asked, limit * n_open)
    return probability


def drawn_standing(
    open_probability: np.ndarray, n_sittings: int, generator: np.random.Generator
) -> np.ndarray:
    """Sittings x items: each item's standing in that many new sittings."""
    standing = np.full((n_sittings, len(open_probability)), OPEN, dtype=np.uint8)
    limited = np.flatnonzero(open_probability < 1)
    is_open = generator.random((n_sittings, len(limited))) < open_probability[limited]
    standing[:, limited] = np.where(is_open, OPEN, RESTING)
    return standing

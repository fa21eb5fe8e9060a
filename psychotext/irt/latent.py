"""The ability distribution, and the grid on which it is integrated."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MOST_NODES = 1601
_WIDEST_SPACING = 1 / 3


@dataclass(frozen=True)
class Latent:
    """A normal distribution of ability."""

    mean: float = 0.0
    sd: float = 1.0

    def nodes(self, grid: "Grid") -> np.ndarray:
        return self.mean + self.sd * grid.points


@dataclass(frozen=True)
class Grid:
    """Equally spaced standard scores with normal weights."""

    size: int
    reach: float = 6.0

    @cached_property
    def points(self) -> np.ndarray:
        return np.linspace(-self.reach, self.reach, self.size)

    @cached_property
    def log_weights(self) -> np.ndarray:
        log_density = -(self.points**2) / 2
        return log_density - math.log(np.exp(log_density).sum())

    @classmethod
    def resolving(cls, spacing: float, reach: float = 6.0) -> "Grid":
        half = math.ceil(reach / min(spacing, _WIDEST_SPACING))
        return cls(min(2 * half + 1, _MOST_NODES), reach)


def needed_spacing(information: float, steepest: float, sd: float) -> float:
    """The widest spacing, in standard scores, that integrates every posterior well.

    The trapezoid rule misses a share of about ``2 exp(-2 (pi s / h)^2)`` of a posterior of spread
    ``s``, and about ``exp(-2 pi^2 / (a h))`` of a logistic curve of slope ``a``.
    """
    posterior_sd = (1 + information * sd**2) ** -0.5
    return min(1.25 * posterior_sd, 1.5 / max(steepest * sd, 1e-9))

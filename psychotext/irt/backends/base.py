"""What the EM loop asks of an E-step."""

from typing import NamedTuple, Protocol

import numpy as np


class Statistics(NamedTuple):
    """Sums over persons, so those of separate partitions add up."""

    counts: np.ndarray  # expected answers: items x categories x nodes
    persons: np.ndarray  # expected persons: groups x nodes
    log_likelihood: float


class Backend(Protocol):
    """Holds the responses, and sees a model only as a table of items x categories x nodes."""

    # The relative rounding error of an E-step that is not asked to be precise.
    epsilon: float

    def expect(
        self,
        log_probabilities: np.ndarray,
        log_weights: np.ndarray,
        *,
        precise: bool = False,
        basis: np.ndarray | None = None,
    ) -> Statistics:
        """One E-step. ``log_weights`` is groups x nodes.

        With ``basis`` (nodes x knots), the table and the counts are by knot, and a count may be negative.
        """

    def missing_information(
        self,
        log_probabilities: np.ndarray,
        log_weights: np.ndarray,
        gradients: np.ndarray,
        latent_gradients: np.ndarray,
        *,
        blockwise: bool,
    ) -> np.ndarray:
        """The posterior covariance of the complete-data score, summed over persons.

        ``gradients`` is items x parameters x categories x nodes and ``latent_gradients`` is
        groups x parameters x nodes. The result is square, item parameters first; or, if ``blockwise``,
        items x parameters x parameters.
        """

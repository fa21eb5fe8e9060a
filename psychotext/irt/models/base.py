"""What the estimation and scoring code asks of an item model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from psychotext.irt.models.parameters import ParameterTable
from psychotext.irt.models.priors import Prior


class ItemModel(ABC):
    """A model holds no estimates. ``values`` is always items x internal parameters.

    ``theta`` is the nodes that all items share, or items x nodes.
    """

    name: str
    title: str
    internal: tuple[str, ...]
    reported: tuple[str, ...]
    # Internal parameters whose standard errors a bank keeps beside the reported ones.
    also_stored: tuple[str, ...]
    # The reported parameters that the model estimates, with the prior families each allows.
    prior_families: Mapping[str, tuple[str, ...]]
    default_priors: Mapping[str, Prior]
    estimates_spread: bool = False
    common_slope: bool = False
    fewest_answers: int
    n_categories: int = 2
    is_ordered: bool = True

    @abstractmethod
    def log_probabilities(self, values: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Items x categories x nodes."""

    @abstractmethod
    def gradients(self, values: np.ndarray, theta: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, and their logarithms' derivatives by the first ``width`` parameters.

        The derivatives are items x parameters x categories x nodes.
        """

    @abstractmethod
    def theta_derivatives(self, values: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """P, P'/P and P''/P with respect to ability, each items x categories x nodes."""

    @abstractmethod
    def report(self, values: np.ndarray) -> np.ndarray:
        """Items x reported parameters."""

    @abstractmethod
    def from_report(self, reported: np.ndarray) -> np.ndarray:
        """The inverse of `report`."""

    @abstractmethod
    def is_possible(self, reported: np.ndarray) -> np.ndarray:
        """Which items' reported parameters give probabilities."""

    @abstractmethod
    def report_jacobian(self, values: np.ndarray) -> np.ndarray:
        """Items x reported x internal."""

    @abstractmethod
    def slopes(self, values: np.ndarray) -> np.ndarray:
        """How fast each item's log-odds change with ability."""

    @abstractmethod
    def scale_directions(self, values: np.ndarray) -> np.ndarray:
        """How parameters change per unit shift and stretch of ability: items x parameters x 2."""

    @abstractmethod
    def parameter_table(
        self,
        totals: np.ndarray,
        slopes: np.ndarray,
        fixed: Mapping[str, np.ndarray],
        priors: Mapping[str, Prior],
    ) -> ParameterTable:
        """The table to start from, given answers by item and category and a first idea of the slopes.

        NaN in ``fixed`` is not fixed.
        """

    @abstractmethod
    def exists_without_variance(self, table: ParameterTable) -> np.ndarray:
        """Which items would have an estimate even if everyone gave them the same answer."""

    def expected_terms(
        self, values: np.ndarray, theta: np.ndarray, counts: np.ndarray, width: int
    ) -> tuple[np.ndarray, ...]:
        """Each item's log-likelihood of expected ``counts``, with its gradient and Fisher information."""
        probabilities, gradients = self.gradients(values, theta, width)
        expected = (probabilities * counts.sum(axis=1, keepdims=True)).reshape(len(counts), 1, -1)
        gradients = gradients.reshape(len(counts), width, -1)
        return (
            np.einsum("jkq,jkq->j", counts, np.log(np.maximum(probabilities, 1e-300))),
            (gradients @ counts.reshape(len(counts), -1, 1))[:, :, 0],
            (gradients * expected) @ gradients.transpose(0, 2, 1),
        )

    def parts_of(self, values: np.ndarray) -> "list[ItemModel | None]":
        """Each item's own model."""
        return [self] * len(values)

    def prior_columns(self, name: str) -> list[int]:
        """The reported parameters on which the prior of that name sits."""
        return [self.reported.index(name)] if name in self.reported else []

    def prior_cells(self, name: str, values: np.ndarray) -> np.ndarray:
        """The same, marked among items x reported parameters."""
        cells = np.zeros((len(values), len(self.reported)), dtype=bool)
        cells[:, self.prior_columns(name)] = True
        return cells

    def rescaled(self, values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
        """The same items on the scale ``slope * theta + intercept``."""
        return values + self.scale_directions(values) @ [-intercept / slope, 1 / slope - 1]

    def information(self, values: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Fisher information about ability: items x nodes."""
        probabilities, first, _ = self.theta_derivatives(values, theta)
        return (probabilities * first**2).sum(axis=1)


def has_guessing(model: ItemModel, values: np.ndarray) -> bool:
    return "c" in model.reported and bool((model.report(values)[:, model.reported.index("c")] > 0).any())

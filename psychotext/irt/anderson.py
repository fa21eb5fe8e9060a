"""Anderson acceleration of a fixed-point iteration."""

from collections import deque
from collections.abc import Callable

import numpy as np

_MEMORY = 12


class Anderson:
    """Remembers recent points and their steps, and combines them so that the step vanishes."""

    def __init__(self) -> None:
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY + 1)

    def forget(self) -> None:
        self._history.clear()

    def extrapolate(
        self, point: np.ndarray, image: np.ndarray, whiten: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        """A better guess than ``image``, or None. ``whiten`` maps rows of steps to a Euclidean space."""
        self._history.append((image, image - point))
        if len(self._history) < 2:
            return None
        images, steps = (np.array(column) for column in zip(*self._history, strict=True))
        steps = whiten(steps)
        changes = np.diff(steps, axis=0)
        lengths = np.linalg.norm(changes, axis=1) + 1e-300
        changes /= lengths[:, None]
        gram = changes @ changes.T + 1e-9 * np.eye(len(changes))
        mixture = np.linalg.solve(gram, changes @ steps[-1]) / lengths
        return image - mixture @ np.diff(images, axis=0)

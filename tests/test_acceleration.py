import numpy as np
import pytest
from numpy.testing import assert_allclose

from psychotext.irt import anderson


@pytest.mark.parametrize("start", [0.01, -0.2, 0.9])
def test_extrapolation_leaves_a_saddle_for_the_peak(start):
    """-(x^2 - 1)^2 - y^2 has a saddle at the origin, and its peaks at x = 1 and x = -1."""

    def height(point):
        return -((point[0] ** 2 - 1) ** 2) - point[1] ** 2

    def climbed(point):
        return point + 0.02 * np.array([4 * point[0] * (1 - point[0] ** 2), -2 * point[1]])

    point, history = np.array([start, 0.5]), ()
    for _ in range(40):
        history = anderson.remembering(history, point, image := climbed(point))
        guess = anderson.extrapolate(history, lambda steps: steps)
        if guess is None:
            point = image
        elif np.abs(guess - point).max() < 1e-7:
            break
        elif height(guess) < height(point) - 0.05:  # as the loop forgives rounding in single precision
            point, history = image, ()
        else:
            point = guess
    assert_allclose(np.abs(point), [1, 0], atol=1e-4)

"""Parameter expansion: move the whole scale at once, which plain EM does very slowly.

Shifting or stretching ability can be undone by changing every item, so the responses say little
about either move, while the complete data that EM imagines say a lot. The step taken here is the
objective's own gradient along the two moves over their true curvature. It is zero wherever that
gradient is, so priors, fixed parameters and bounds keep their fixed point.
"""

import numpy as np

from psychotext.irt.objective import Expansion, Objective

_LARGEST_MOVE = 0.5


def rescale(
    objective: Objective,
    before: np.ndarray,
    likelihood: Expansion,
    after: np.ndarray,
    latent_information: np.ndarray,
) -> np.ndarray:
    """Improve the M-step from ``before`` to ``after``; ``likelihood`` was evaluated at ``before``."""
    model, table = objective.model, objective.table
    width = table.width
    old, new = model.scale_directions(before), model.scale_directions(after)

    pinned = ~table.free | (after <= table.lower) | (after >= table.upper)
    held = ((new != 0) & pinned[:, :, None]).any(axis=1) | table.has_followers[:, None]
    if table.shared is not None:
        held |= held.any(axis=0) & new[:, table.shared].any(axis=0)
    moved = new * ~held[:, None, :]

    prior = objective.prior_terms(after)
    gradient = np.einsum("jpm,jp->m", (old * ~held[:, None, :])[:, :width], likelihood.gradient)
    gradient += np.einsum("jpm,jp->m", moved[:, :width], prior.gradient)
    curvature = (
        np.diag(latent_information)
        + _along(moved[:, :width], prior.information)
        + _along((new - moved)[:, :width], likelihood.information)
    )
    move = np.clip(np.linalg.solve(curvature, gradient), -_LARGEST_MOVE, _LARGEST_MOVE)
    return table.project(after + moved @ move)


def _along(directions: np.ndarray, information: np.ndarray) -> np.ndarray:
    return (directions.transpose(0, 2, 1) @ information @ directions).sum(axis=0)

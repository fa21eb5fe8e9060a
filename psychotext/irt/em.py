"""The EM loop of Bock and Aitkin (1981), shared by every model and backend."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psychotext.irt.anderson import Anderson
from psychotext.irt.backends.base import Backend, Statistics
from psychotext.irt.expansion import rescale
from psychotext.irt.latent import Grid, Latent, needed_spacing
from psychotext.irt.models.base import ItemModel
from psychotext.irt.mstep import maximise
from psychotext.irt.objective import Objective, by_chunks, prior_terms, probability_table
from psychotext.irt.parameters import ParameterTable
from psychotext.runtime import progress

SMALLEST_SD, LARGEST_SD = 1e-3, 20.0
_SCORING_ROUNDS = 3
_STEEP = 6.0


@dataclass(frozen=True, eq=False)
class Problem:
    model: ItemModel
    table: ParameterTable
    backend: Backend
    longest: int  # the most answers that one person gave


@dataclass(frozen=True, eq=False)
class Solution:
    values: np.ndarray
    latent: Latent
    grid: Grid
    statistics: Statistics
    converged: bool
    cycles: int


class _Cycle(NamedTuple):
    """One EM update. Points are the item parameters, flattened, and then the latent spread."""

    image: np.ndarray
    root: np.ndarray  # per item, a square root of the information per answer

    def whiten(self, steps: np.ndarray) -> np.ndarray:
        """Steps in units of their effect on one answer, so that flat directions count for little."""
        n_items, width, _ = self.root.shape
        by_item = steps[:, :-1].reshape(len(steps), n_items, -1)[:, :, :width]
        whitened = (by_item.transpose(1, 0, 2) @ self.root).transpose(1, 0, 2)
        return np.column_stack([whitened.reshape(len(steps), -1), steps[:, -1]])


def run_em(problem: Problem, *, tolerance: float, max_cycles: int, precise: bool = True) -> Solution:
    """Climb until the next step would change no item's curve by more than ``tolerance``.

    With ``precise``, the statistics returned are those of a double-precision E-step at the estimates;
    without, they are not to be used.
    """
    model, table, epsilon = problem.model, problem.table, problem.backend.epsilon
    tolerance = max(tolerance, 800 * epsilon)  # below this, rounding steers the extrapolation
    point = np.append(table.start, 1.0)
    grid = _grid_for(problem, point, None)
    anderson = Anderson()
    retreat = None  # the plain EM step, while an extrapolated one is on trial
    best, last_distance, likely_last = -math.inf, 0.0, False

    # An iterator has no length: a bar that counted up to max_cycles would promise the wrong time.
    for cycles in progress(iter(range(1, max_cycles + 1)), "EM cycles"):
        is_precise = precise and (likely_last or epsilon < 1e-12)
        statistics = _expect(problem, point, grid, precise=is_precise)
        height = statistics.log_likelihood + prior_terms(model, table, _split(problem, point)[0]).value.sum()
        if retreat is not None and not height >= best - (epsilon + 1e-13) * abs(best):
            point, retreat, likely_last = retreat, None, False
            anderson.forget()
            continue

        cycle = _update(problem, point, grid, statistics)
        guess = anderson.extrapolate(point, cycle.image, cycle.whiten)
        following = cycle.image if guess is None else _project(problem, guess)
        best, retreat = height, None if guess is None else cycle.image
        # EM's own step understates the way left to go, so the extrapolated one must be short too.
        distance = float(np.abs(cycle.whiten(np.array([cycle.image, following]) - point)).max())
        likely_last, last_distance = distance**2 < tolerance * last_distance, distance

        is_close = guess is not None and distance < tolerance
        if is_close or cycles % 4 == 2:
            finer = _grid_for(problem, cycle.image, statistics)
            if finer.size > 1.1 * grid.size or finer.knots.size > 1.1 * grid.knots.size:
                grid, retreat = finer, None
            elif is_close:
                if not is_precise or grid.n_knots:
                    point, grid = following, Grid(grid.size)
                    statistics = _expect(problem, point, grid, precise=True) if precise else statistics
                return Solution(*_split(problem, point), grid, statistics, converged=True, cycles=cycles)
        point = following

    point, grid = point if retreat is None else retreat, Grid(grid.size)
    statistics = _expect(problem, point, grid, precise=True) if precise else statistics
    return Solution(*_split(problem, point), grid, statistics, converged=False, cycles=max_cycles)


def _split(problem: Problem, point: np.ndarray) -> tuple[np.ndarray, Latent]:
    return point[:-1].reshape(problem.table.start.shape), Latent(sd=float(point[-1]))


def _project(problem: Problem, point: np.ndarray) -> np.ndarray:
    values, latent = _split(problem, point)
    return np.append(problem.table.project(values), np.clip(latent.sd, SMALLEST_SD, LARGEST_SD))


def _expect(problem: Problem, point: np.ndarray, grid: Grid, *, precise: bool) -> Statistics:
    values, latent = _split(problem, point)
    table = probability_table(problem.model, values, latent.nodes(grid.knots))
    return problem.backend.expect(table, grid.log_weights, precise=precise, basis=grid.basis)


def _update(problem: Problem, point: np.ndarray, grid: Grid, statistics: Statistics) -> _Cycle:
    model, table = problem.model, problem.table
    values, latent = _split(problem, point)
    objective = Objective.on_occupied_nodes(model, table, latent.nodes(grid.knots), statistics.counts)
    likelihood = objective.likelihood_terms(values)
    terms = likelihood.plus(objective.prior_terms(values))
    n_persons = statistics.persons.sum()
    improved = maximise(objective, values, terms, rounds=_SCORING_ROUNDS)
    improved = rescale(objective, values, likelihood, improved, n_persons * np.array([latent.sd**-2, 2]))
    sd = latent.sd
    if model.estimates_spread:
        sd *= math.sqrt(statistics.persons @ grid.points**2 / n_persons)

    per_answer = terms.information / (objective.counts.sum(axis=(1, 2)) + 1)[:, None, None]
    diagonal = np.einsum("jpp->jp", per_answer)
    diagonal += 1e-10 * diagonal + 1e-12
    return _Cycle(_project(problem, np.append(improved, sd)), np.linalg.cholesky(per_answer))


def _grid_for(problem: Problem, point: np.ndarray, statistics: Statistics | None) -> Grid:
    """A grid fine enough for the narrowest posterior: that of the longest test, where it measures best."""
    model = problem.model
    values, latent = _split(problem, point)
    theta = latent.mean + latent.sd * np.linspace(-3, 3, 13)
    information = by_chunks(lambda items: model.information(values[items], theta), len(values), len(theta))
    answers = None if statistics is None else statistics.counts.sum(axis=(1, 2))
    peak = problem.longest * np.average(information, axis=0, weights=answers).max()
    steepest, table = np.abs(model.slopes(values)).max(), problem.table
    # Knots must also suit the slopes of the next few cycles, which only a prior or a bound holds back.
    reachable = np.abs(model.slopes(np.where(table.free, table.upper, values))).max()
    foreseen = min(reachable, max(steepest, _STEEP)) if table.priors else reachable
    return Grid.resolving(needed_spacing(peak, steepest, latent.sd)).with_knots(foreseen * latent.sd)

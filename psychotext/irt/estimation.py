"""From responses to estimates: screen the slopes, fit the items that vary, then place the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from psychotext.data.table import ResponseTable
from psychotext.exceptions import IdentificationError
from psychotext.findings import counted
from psychotext.irt.backends import BackendFactory
from psychotext.irt.backends.base import Backend
from psychotext.irt.em import Problem, Solution, run_em
from psychotext.irt.inference import itemwise_covariance, observed_uncertainty
from psychotext.irt.latent import Grid, Latent
from psychotext.irt.models import MODELS
from psychotext.irt.models.base import ItemModel
from psychotext.irt.mstep import maximise
from psychotext.irt.objective import Objective, probability_table
from psychotext.irt.parameters import ParameterTable
from psychotext.irt.patterns import Patterns, patterns_of
from psychotext.irt.priors import Prior
from psychotext.runtime import one_blas_thread

_SCREEN = MODELS["2pl"]
_STEEPEST_SCREENED = 6.0


@dataclass(frozen=True)
class Settings:
    model: ItemModel
    priors: Mapping[str, Prior]
    fixed: Mapping[str, np.ndarray]
    backend: BackendFactory
    se: bool
    tolerance: float
    max_cycles: int


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays have a row for every item of the responses, NaN where there is no estimate."""

    table: ParameterTable
    values: np.ndarray
    covariance: np.ndarray
    plain_slopes: np.ndarray  # from a 2PL without priors
    contrary: np.ndarray  # placed after the fit, because a common slope cannot hold them
    counts: np.ndarray
    latent: Latent
    sd_error: float
    grid: Grid
    log_likelihood: float
    n_parameters: int
    converged: bool
    cycles: int
    se_method: str | None


def estimate(responses: ResponseTable, settings: Settings) -> Estimates:
    model = settings.model
    totals = np.column_stack(responses.item_totals)
    plain_slopes = np.full(len(totals), np.nan)
    table = model.parameter_table(totals, np.ones(len(totals)), settings.fixed, settings.priors)
    answered, all_fixed = responses.item_answers > 0, table.free.sum(axis=1) == 0
    # An item without variance says nothing about ability, and only a prior can place it. Fitting
    # it with the others would let that prior move them.
    joint = (totals.min(axis=1) > 0) | (all_fixed & answered)
    if not joint.any():
        raise IdentificationError(
            "No item has both right and wrong answers, so nothing can be calibrated. Add more persons; "
            "to score one person, use a saved bank."
        )

    with one_blas_thread():
        patterns = patterns_of(responses, joint)
        items = patterns.items
        _check_identified(model, table.take(items), patterns)
        backend = settings.backend(patterns)
        is_screen = model is _SCREEN and not settings.priors and not settings.fixed
        if not is_screen and len(items) > 2:
            plain_slopes[items] = _screen_slopes(totals[items], backend, patterns.longest)
            table = model.parameter_table(
                totals, np.nan_to_num(plain_slopes, nan=1), settings.fixed, settings.priors
            )
        contrary = _contrary(model, table, plain_slopes, responses.item_answers)
        if contrary.any():
            joint &= ~contrary
            patterns = patterns_of(responses, joint)
            items, backend = patterns.items, settings.backend(patterns)
        problem = Problem(model, table.take(items), backend, patterns.longest)
        solution = run_em(problem, tolerance=settings.tolerance, max_cycles=settings.max_cycles)
    if is_screen:
        plain_slopes[items] = model.slopes(solution.values)

    values = np.where(all_fixed[:, None], table.start, np.nan)
    values[items] = solution.values
    counts = np.zeros((*totals.shape, solution.grid.size))
    counts[items] = solution.statistics.counts
    covariance = np.full((*values.shape, values.shape[1]), np.nan)
    sd_error, se_method = np.nan, None
    if settings.se:
        covariance[items], sd_error, se_method = observed_uncertainty(problem, solution)

    estimates = Estimates(
        table=table,
        values=values,
        covariance=covariance,
        plain_slopes=plain_slopes,
        contrary=contrary,
        counts=counts,
        latent=solution.latent,
        sd_error=sd_error,
        grid=solution.grid,
        log_likelihood=solution.statistics.log_likelihood,
        n_parameters=problem.table.n_free + model.estimates_spread,
        converged=solution.converged,
        cycles=solution.cycles,
        se_method=se_method,
    )
    placed = ~joint & answered & model.exists_without_variance(table)
    if placed.any():
        with one_blas_thread():
            estimates = _place(
                estimates, placed, patterns_of(responses, joint | placed), solution, items, settings
            )
    return estimates


def _screen_slopes(totals: np.ndarray, backend: Backend, longest: int) -> np.ndarray:
    """Rough 2PL slopes without priors: they show what a prior or a common slope would hide."""
    table = _SCREEN.parameter_table(totals, np.ones(len(totals)), {}, {})
    reach = np.where(_SCREEN.scale_directions(table.start)[:, :, 1] != 0, _STEEPEST_SCREENED, np.inf)
    table = replace(table, lower=np.maximum(table.lower, -reach), upper=np.minimum(table.upper, reach))
    problem = Problem(_SCREEN, table, backend, longest)
    solution = run_em(problem, tolerance=1e-2, max_cycles=40, precise=False)
    return _SCREEN.slopes(solution.values)


def _contrary(
    model: ItemModel, table: ParameterTable, plain_slopes: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """Clearly reversed items on which a common slope would be forced, shrinking the whole scale.

    Plain maximum likelihood keeps them in, as any other tool would.
    """
    has_common_slope = table.shared is not None or model.estimates_spread
    # A slope near zero has a standard error of about 2.5 / sqrt(n).
    contrary = plain_slopes < -np.maximum(0.3, 8 / np.sqrt(np.maximum(answers, 1)))
    contrary &= (
        (model.slopes(table.start) > 0) & table.free.any(axis=1) & model.exists_without_variance(table)
    )
    others_remain = np.isfinite(plain_slopes).sum() - contrary.sum() >= 2
    return contrary & bool(has_common_slope and table.priors and others_remain)


def _place(
    estimates: Estimates,
    placed: np.ndarray,
    patterns: Patterns,
    solution: Solution,
    fitted: np.ndarray,
    settings: Settings,
) -> Estimates:
    """Estimate items from their priors and the abilities that the other items measured."""
    model, grid = settings.model, solution.grid
    theta, backend = solution.latent.nodes(grid), settings.backend(patterns)
    is_new = placed[patterns.items]
    new = patterns.items[is_new]
    table = estimates.table.take(new)
    if table.shared is not None:
        shares = estimates.table.free[fitted, table.shared]
        table = table.holding_shared(solution.values[shares, table.shared].mean() if shares.any() else 1.0)

    values = estimates.values.copy()
    values[new] = table.start
    log_probabilities = probability_table(model, values[patterns.items], theta)
    log_probabilities[is_new] = 0
    counts = estimates.counts.copy()
    counts[new] = backend.expect(log_probabilities, grid.log_weights, precise=True).counts[is_new]
    objective = Objective(model, table, theta, counts[new])
    values[new] = maximise(objective, table.start, objective.terms(table.start), rounds=200)

    covariance = estimates.covariance.copy()
    if settings.se:
        covariance[new] = itemwise_covariance(table, objective.terms(values[new]).information, table.free)
    whole = backend.expect(
        probability_table(model, values[patterns.items], theta), grid.log_weights, precise=True
    )
    return replace(
        estimates,
        values=values,
        covariance=covariance,
        counts=counts,
        log_likelihood=whole.log_likelihood,
        n_parameters=estimates.n_parameters + table.n_free,
    )


def _check_identified(model: ItemModel, table: ParameterTable, patterns: Patterns) -> None:
    """Parameters must not outnumber the proportions that the patterns can show. Priors do not count."""
    n_items = len(patterns.items)
    available = sum(math.comb(n_items, size) for size in range(1, min(patterns.longest, 6) + 1))
    needed = table.n_free + model.estimates_spread
    if needed <= available:
        return
    if patterns.longest == 1:
        reason = "nobody answered more than one item that has variance"
        remedy = "Each person must answer several; check that the person ids are right."
    else:
        reason = f"it has {needed} parameters, and {counted(n_items, 'item')} can determine {available}"
        remedy = (
            "Rasch and 1PL need 2 items with variance, the 2PL needs 3, the 3PL 4 and the 4PL 5. "
            "Choose a simpler model, fix some parameters, or add items."
        )
    raise IdentificationError(f"The {model.title} model is not identified: {reason}. {remedy}")

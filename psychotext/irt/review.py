"""What in a calibration needs a second look."""

from collections.abc import Iterator

import numpy as np
from scipy.special import pdtrc

from psychotext.ctt.review import data_findings
from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable
from psychotext.findings import Finding, counted
from psychotext.irt.estimation import Estimates
from psychotext.irt.models.base import ItemModel
from psychotext.irt.objective import probability_table
from psychotext.runtime import row_blocks

TINY_SLOPE = 0.3
_NO_SPREAD = 0.05
_FEWEST_ZEROS = 5


def fit_findings(
    model: ItemModel, responses: ResponseTable, estimates: Estimates, errors: np.ndarray
) -> Iterator[Finding]:
    if not estimates.converged:
        yield Finding(
            "not_converged",
            None,
            f"The fit stopped after {counted(estimates.cycles, 'cycle')} without converging, so it is "
            "not final. Raise max_cycles (--max-cycles), use the default priors, or choose a simpler model.",
        )
    # The classical check for a wrong key costs a pass over the data; a sound slope rules it out.
    suspects = ~(estimates.plain_slopes > TINY_SLOPE)
    for finding in data_findings(responses, fewest_answers=model.fewest_answers, suspects=suspects):
        yield _with_consequence(finding, responses, estimates) if finding.flag == "no_variance" else finding
    yield from _slope_findings(model, responses, estimates)
    yield from _bound_findings(model, responses, estimates, errors)
    yield from _zero_score_findings(model, responses, estimates)


def _with_consequence(finding: Finding, responses: ResponseTable, estimates: Estimates) -> Finding:
    position = responses.items.get_loc(finding.item)
    if np.isnan(estimates.values[position]).any():
        consequence = "Without priors it has no estimate, and it is left out of the fit and the scores."
    elif estimates.table.free[position].any():
        consequence = "Its estimates rest on the priors, and it has no effect on the other items."
    else:
        consequence = "Its parameters are fixed."
    return finding._replace(message=f"{finding.message} {consequence}")


def _slope_findings(model: ItemModel, responses: ResponseTable, estimates: Estimates) -> Iterator[Finding]:
    plain, fitted = estimates.plain_slopes, model.slopes(estimates.values)
    # With few answers a slope without priors is so noisy that only a clearly negative one is news.
    threshold = np.select(
        [responses.item_answers >= 30, responses.item_answers >= 10], [TINY_SLOPE, -0.5], -np.inf
    )
    for position in np.flatnonzero((plain < threshold) | (fitted < TINY_SLOPE)):
        item = responses.items[position]
        slope, shown = np.fmin(plain[position], fitted[position]), fitted[position]
        message = f'Item "{item}" has a slope of {slope:.2f}'
        if abs(slope - shown) > 0.005:
            message += f" in a 2PL without priors, though this fit gives it {shown:.2f}"
        if slope < 0:
            advice = "Abler persons do worse on it: check its key, or exclude it and fit again."
            if estimates.contrary[position]:
                advice += " It was placed after the fit, so it has no effect on the other items."
            yield Finding("negative_slope", item, f"{message}. {advice}")
        else:
            advice = "Among these persons it hardly tells abler from weaker, so its b means little."
            yield Finding("low_slope", item, f"{message}. {advice}")


def _bound_findings(
    model: ItemModel, responses: ResponseTable, estimates: Estimates, errors: np.ndarray
) -> Iterator[Finding]:
    table = estimates.table
    at_bound, reported = table.at_bound(estimates.values), model.report(estimates.values)
    remedy = "" if table.priors else " The default priors keep estimates inside their bounds."
    for position in np.flatnonzero(at_bound.any(axis=1)):
        item = responses.items[position]
        stuck = " and ".join(
            f"{model.reported[column]} = {round(reported[position, column], 3):g}"
            for column in np.flatnonzero(at_bound[position])
        )
        yield Finding(
            "at_bound", item, f'Item "{item}" stopped at a bound, {stuck}, with no standard error.{remedy}'
        )
    if estimates.se_method is not None:
        lost = np.isnan(errors) & table.estimated & ~at_bound & ~np.isnan(reported)
        for item in responses.items[lost.any(axis=1) & ~at_bound.any(axis=1)]:
            yield Finding(
                "no_standard_error",
                item,
                f'The answers do not determine item "{item}", so it has no standard errors. '
                "Use priors or a simpler model.",
            )
    if estimates.latent.sd < _NO_SPREAD:
        yield Finding(
            "at_bound",
            None,
            "The variance of ability is at its bound of 0: the items have nothing in common. Check the key.",
        )


def _zero_score_findings(
    model: ItemModel, responses: ResponseTable, estimates: Estimates
) -> Iterator[Finding]:
    """Compare the persons who got nothing right with the number that the fitted model expects."""
    answered, right = responses.person_totals
    weights = responses.weights * (answered > 0)
    observed = weights[right == 0].sum()
    if observed < _FEWEST_ZEROS:
        return
    grid = estimates.grid
    log_wrong = np.nan_to_num(probability_table(model, estimates.values, estimates.latent.nodes(grid))[:, 0])
    if mx.is_complete(responses.scores):
        chances = np.full(len(weights), np.exp(log_wrong.sum(axis=0) + grid.log_weights).sum())
    else:
        chances = np.concatenate(
            [
                np.exp(mx.row_sums(responses.scores[rows], None, log_wrong) + grid.log_weights).sum(axis=1)
                for rows in row_blocks(len(weights), 1 << 14)
            ]
        )
    expected = weights @ chances
    if observed > 1.5 * expected and pdtrc(np.floor(observed) - 1, expected) < 1e-3:
        yield Finding(
            "zero_scores",
            None,
            f"{counted(observed, 'person')} got nothing right, where the model expects {expected:,.1f}. "
            "If they were absent, or their blanks were written as 0, leave those rows blank and fit again.",
        )

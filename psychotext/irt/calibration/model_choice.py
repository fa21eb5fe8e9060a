"""Which model the data can bear, and whether they show the guessing that a model assumes."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from psychotext.ctt.evidence import evidence_per_weight
from psychotext.ctt.kinds import advice_for, kind_of
from psychotext.ctt.review import typical_answers
from psychotext.data.table import ResponseTable
from psychotext.findings import Finding, counted, thresholds
from psychotext.irt.calibration.estimation import Estimates
from psychotext.irt.calibration.specification import Specification
from psychotext.irt.models.dichotomous.logistic import FLOOR

_MOST_ITEMS_POOLED = 1000


def advised_model(table: ResponseTable) -> str:
    """The largest usual model that the typical item has answers enough for."""
    n_answers, n_used = typical_answers(table), (table.item_totals > 0).sum(axis=0)
    n_items = (n_used > 1).sum()
    if n_answers < thresholds.ANSWERS_FOR_SLOPES or n_items < thresholds.ITEMS_FOR_SLOPES:
        binary, partial = "rasch", "pcm"
    elif kind_of(table) == "questionnaire":
        binary, partial = "2pl", "grm"
    elif n_answers < thresholds.ANSWERS_FOR_GUESSING or n_items < thresholds.ITEMS_FOR_GUESSING:
        binary, partial = "2pl", "gpcm"
    else:
        binary, partial = "3pl", "gpcm"
    if table.n_categories == 2:
        return binary
    return f"{binary}+{partial}" if (table.item_maxima == 1).any() and (n_used == 2).any() else partial


def without_guessing(name: str) -> str:
    """The model to use in place of this one where the data show no guessing."""
    return "+".join("2pl" if part in ("3pl", "4pl") else part for part in name.split("+"))


def _estimates_guessing(spec: Specification, estimates: Estimates) -> np.ndarray:
    """For each item, whether its lower asymptote was estimated."""
    if "c" not in spec.model.reported:
        return np.zeros(len(estimates.values), dtype=bool)
    return estimates.table.estimated[:, spec.model.reported.index("c")] & ~np.isnan(estimates.values[:, 0])


def sample_size_findings(spec: Specification, estimates: Estimates) -> Iterator[Finding]:
    """One line where the model asks more of the data than the simplest would."""
    model, table, free = spec.model, spec.responses, estimates.table.free
    n_answers = typical_answers(table)
    has_slopes = free[model.scale_directions(estimates.table.start)[:, :, 1] != 0].any()
    needed = max(
        model.fewest_answers,
        thresholds.FEWEST_FOR_GUESSING if _estimates_guessing(spec, estimates).any() else 0,
    )
    if n_answers < needed and has_slopes and not model.common_slope:
        person = advice_for(table).person
        yield Finding(
            "few_persons",
            None,
            f"The typical item was answered by {counted(n_answers, person)}, and the {model.title} model "
            f"needs {needed} at the very least.",
            advice=f'Use the model "{advised_model(table)}", which model="auto" (--model auto) chooses.',
        )


def guessing_findings(spec: Specification, estimates: Estimates) -> Iterator[Finding]:
    """Pool the lower asymptotes as the likelihood alone would place them, by one Newton step."""
    model, items = spec.model, np.flatnonzero(_estimates_guessing(spec, estimates))
    items = items[np.argsort(-spec.responses.item_answers[items], kind="stable")[:_MOST_ITEMS_POOLED]]
    values, counts = estimates.values[items], estimates.counts[items] * evidence_per_weight(spec.responses)
    if not counts.any():
        return
    probabilities, gradients = model.gradients(values, estimates.population.nodes(estimates.grid), FLOOR + 1)
    expected = probabilities * counts.sum(axis=1, keepdims=True)
    gradient = np.einsum("jpkq,jkq->jp", gradients, counts)
    information = np.einsum("jpkq,jrkq,jkq->jpr", gradients, gradients, expected) + 1e-6 * np.eye(FLOOR + 1)
    # With ability taken as known the information is too high. The step then stays too near the prior,
    # which is safe, but the standard error is too small, and is doubled.
    by_floor = np.linalg.inv(information)[:, FLOOR]
    floors, precisions = values[:, FLOOR] + (by_floor * gradient).sum(axis=1), 1 / by_floor[:, FLOOR]
    pooled, error = np.average(floors, weights=precisions), 2 * precisions.sum() ** -0.5
    upper = pooled - ndtri(thresholds.LEVEL) * error
    if pooled < thresholds.NO_GUESSING and upper < thresholds.LOW_GUESSING:
        simpler = without_guessing(model.name)
        yield Finding(
            "no_guessing",
            None,
            f"The data show no guessing: together the items put the lower asymptote at {max(pooled, 0):.2f}. "
            "A model that looks for it gives distorted slopes, difficulties and intervals.",
            advice=f'Use the 2PL: model="{simpler}" (--model {simpler}).',
        )

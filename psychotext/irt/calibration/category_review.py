"""Scores that nobody had, and stray ones."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from psychotext.ctt.evidence import evidence_per_weight
from psychotext.ctt.kinds import rating_ranges
from psychotext.data.table import ResponseTable
from psychotext.findings import Finding, said_once, thresholds
from psychotext.irt.calibration.estimation import Estimates
from psychotext.irt.calibration.specification import Specification
from psychotext.irt.models.categories import BINARY
from psychotext.irt.models.polytomous.rating_scale import RatingScale

_SCORING_OF_UNUSED = "In later scoring, a score that nobody had counts as the next lower one."


def category_findings(spec: Specification, estimates: Estimates) -> Iterator[Finding]:
    """Gaps in an item's scores; and missing ends, where most items have them."""
    table = spec.responses
    if table.n_categories == 2:
        return
    ids, is_used = table.items, table.item_totals > 0
    for item, score, message in table.stray_scores:
        is_used[score, ids.get_loc(item)] = False
        yield Finding("stray_score", item, message)
    if not (partial := [(own[0], own[-1]) for own in spec.scores if own != BINARY]):
        return
    usual, count = Counter(partial).most_common(1)[0]
    scores = np.arange(table.n_categories)[:, None]
    tops = np.where(is_used, scores, 0).max(axis=0)
    if count > 0.75 * len(ids) - 1:
        tops = np.where([own != BINARY for own in spec.scores], np.maximum(tops, usual[1]), tops)
    lowest = np.maximum(is_used.any(axis=1).argmax(), rating_ranges(table)[0])
    is_unused = (table.item_totals == 0) & (scores >= lowest) & (scores <= tops)
    is_unused &= ~spec.is_anchor & (is_used.sum(axis=0) > 1)
    is_unused &= is_used.sum(axis=0).max() > 2  # where every item earns all or nothing, gaps are meant
    is_rated = np.array([isinstance(part, RatingScale) for part in spec.model.parts_of(estimates.values)])
    yield from _rating_scale_findings(spec, is_rated & ~spec.is_anchor)
    is_unused &= ~is_rated

    def claim(item: int) -> str:
        unused, used = (map(str, each) for each in (np.flatnonzero(is_unused[:, item]), spec.scores[item]))
        return (
            f'Nobody scored {" or ".join(unused)} on item "{ids[item]}", so its categories are the scores '
            f"{', '.join(used)}."
        )

    is_odd = (is_unused & _is_beside_well_used(table)).any(axis=0)
    for chosen, together, most in (
        (is_odd, "Some scores do not occur in", thresholds.MANY_ITEMS),
        (is_unused.any(axis=0) & ~is_odd, "As can happen by chance, some rare scores do not occur in", 0),
    ):
        yield from said_once(
            "unused_category",
            ids,
            chosen,
            each=claim,
            together=together,
            advice=_SCORING_OF_UNUSED,
            most=most,
        )


def _is_beside_well_used(table: ResponseTable) -> np.ndarray:
    """Scores x items: whether the next score up or down is so common that this one should occur too."""
    padded = np.pad(table.item_totals * evidence_per_weight(table), ((1, 1), (0, 0)))
    return np.maximum(padded[:-2], padded[2:]) >= thresholds.WELL_USED_CATEGORY


def _rating_scale_findings(spec: Specification, is_rated: np.ndarray) -> Iterator[Finding]:
    """Items share a rating scale, so one of them keeps a category that it lacks as long as another has it."""
    if not is_rated.any():
        return
    table, scale = spec.responses, spec.scores[is_rated.argmax()]
    if gaps := [str(score) for score in range(scale[0], scale[-1]) if score not in scale]:
        yield Finding(
            "unused_category",
            None,
            f"Nobody scored {' or '.join(gaps)} on any item, so the rating scale's categories are the scores "
            f"{', '.join(map(str, scale))}, one step apart.",
            advice=_SCORING_OF_UNUSED,
        )
    is_lacking = (table.item_totals == 0) & _is_beside_well_used(table) & is_rated
    is_lacking &= np.isin(np.arange(table.n_categories), scale)[:, None] & (
        (table.item_totals > 0).sum(axis=0) > 1
    )
    yield from said_once(
        "unused_category",
        table.items,
        is_lacking.any(axis=0),
        each=lambda item: (
            f"Nobody scored {' or '.join(map(str, np.flatnonzero(is_lacking[:, item])))} on item "
            f'"{table.items[item]}", though the rating scale model gives all items the same categories.'
        ),
        together="Some of the rating scale's categories do not occur in",
        advice='If the items do not all offer the same answers, use the model "pcm".',
    )

"""The points that scores earn, as the file wrote them or says that the items are worth."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from psychotext.data.coding.spelling import number
from psychotext.data.table import ResponseTable, Worth


def with_worths(table: ResponseTable, points: Mapping[str, float], *, are_shares: bool) -> ResponseTable:
    """``points`` is by item id. The cells were points too, or else shares of those."""
    worths = {}
    for position, item in enumerate(table.items.astype(str)):
        if points.get(item, 0) > 0:
            is_share = are_shares or (table.key is not None and bool(table.key[position]))
            worths[item] = Worth(points[item], 1 if is_share else points[item])
    return replace(table, worths=worths)


def points_by_score(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Items x scores: the points earned; and each item's full marks, by default the most that anyone had."""
    scores = np.arange(table.n_categories, dtype=float)
    earned, stated = np.tile(scores, (len(table.items), 1)), np.full(len(table.items), np.nan)
    for position, item in enumerate(table.items.astype(str)):
        written = sorted((number(text), score) for text, score in table.rule.categories.get(item, {}).items())
        points, own = np.reshape(written, (-1, 2)).T
        if full_score := _full_score(table, item):
            stated[position] = table.worths[item].points
            earned[position] = scores / full_score * stated[position]
        elif len(points) and np.isfinite(points).all() and (np.diff(own) >= 0).all():
            is_used = own < table.n_categories
            earned[position, own[is_used].astype(int)] = points[is_used]
    return earned, np.where(np.isnan(stated), earned[np.arange(len(earned)), table.item_maxima], stated)


def full_scores(table: ResponseTable) -> np.ndarray:
    """Each item's highest possible score, as far as that is known."""
    if not table.worths:
        return table.item_maxima
    return np.maximum(table.item_maxima, [_full_score(table, item) for item in table.items.astype(str)])


def counts_in_steps(table: ResponseTable) -> bool:
    """Whether raw scores differ from points, as they do with halves or with weights."""
    if not table.worths and not table.rule.categories:
        return False
    differences = points_by_score(table)[0] - np.arange(table.n_categories)
    return not np.allclose(differences[table.item_totals.T > 0], 0)


def _full_score(table: ResponseTable, item: str) -> float:
    """The score that earns an item's stated points, or 0 if there is none. A bank's rule can change it."""
    written = table.rule.categories.get(item, {"1": 1})
    top = max(written, key=written.__getitem__)
    if item not in table.worths or not number(top) > 0:
        return 0
    return table.worths[item].as_written * written[top] / number(top)

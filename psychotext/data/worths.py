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
        written = table.rule.categories.get(item, {"1": 1})
        top = max(written, key=written.__getitem__)
        if points.get(item, 0) > 0 and number(top) > 0:
            is_whole = are_shares or (table.key is not None and bool(table.key[position]))
            full_score = (1 if is_whole else points[item]) * written[top] / number(top)
            worths[item] = Worth(points[item], full_score)
    return replace(table, worths=worths)


def points_by_score(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Items x scores: the points earned; and each item's full marks, by default the most that anyone had."""
    scores = np.arange(table.n_categories, dtype=float)
    earned, stated = np.tile(scores, (len(table.items), 1)), np.full(len(table.items), np.nan)
    for position, item in enumerate(table.items.astype(str)):
        written = sorted((number(text), score) for text, score in table.rule.categories.get(item, {}).items())
        points, own = np.reshape(written, (-1, 2)).T
        if worth := table.worths.get(item):
            earned[position], stated[position] = scores / worth.full_score * worth.points, worth.points
        elif len(points) and np.isfinite(points).all() and (np.diff(own) >= 0).all():
            is_used = own < table.n_categories
            earned[position, own[is_used].astype(int)] = points[is_used]
    return earned, np.where(np.isnan(stated), earned[np.arange(len(earned)), table.item_maxima], stated)


def full_scores(table: ResponseTable) -> np.ndarray:
    """Each item's highest possible score, as far as that is known."""
    if not table.worths:
        return table.item_maxima
    stated = [own.full_score if (own := table.worths.get(str(item))) else 0 for item in table.items]
    return np.maximum(table.item_maxima, stated)


def counts_in_steps(table: ResponseTable) -> bool:
    """Whether raw scores differ from points, as they do with halves or with weights."""
    if not table.worths and not table.rule.categories:
        return False
    differences = points_by_score(table)[0] - np.arange(table.n_categories)
    return not np.allclose(differences[table.item_totals.T > 0], 0)

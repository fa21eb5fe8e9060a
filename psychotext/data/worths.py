"""The points that scores earn, as the file wrote them or says that the items are worth."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from psychotext.data.coding.spelling import number
from psychotext.data.table import ResponseTable, Worth


def with_worths(table: ResponseTable, points: Mapping[str, float], *, are_shares: bool) -> ResponseTable:
    """``points`` is by item id. The cells were points too, or else shares of those."""
    # In a table of nothing but 0 and 1, as with a key, a 1 is a right answer and earns all the points.
    are_shares |= table.n_categories == 2 and not table.rule.categories
    worths = {}
    for position, item in enumerate(table.items.astype(str)):
        if item in points:
            is_share = are_shares or (table.key is not None and bool(table.key[position]))
            worths[item] = Worth(points[item], 1 if is_share else points[item])
    return replace(table, worths=worths)


def points_by_score(table: ResponseTable) -> tuple[np.ndarray, np.ndarray]:
    """Items x scores: the points earned; and each item's full marks, by default the most that anyone had."""
    scores, items = np.arange(table.n_categories, dtype=float), table.items.astype(str)
    earned = np.tile(scores, (len(items), 1))
    for position, item in enumerate(items):
        written = sorted((number(text), score) for text, score in table.rule.categories.get(item, {}).items())
        points, own = np.reshape(written, (-1, 2)).T
        if full_score := table.stated_scores[position]:
            earned[position] = scores / full_score * table.worths[item].points
        elif len(points) and np.isfinite(points).all() and (np.diff(own) >= 0).all():
            is_used = own < table.n_categories
            earned[position, own[is_used].astype(int)] = points[is_used]
    best = earned[np.arange(len(items)), table.item_maxima]
    stated = [table.worths[item].points if item in table.worths else np.nan for item in items]
    return earned, np.where(np.isnan(stated), best, stated)


def counts_in_steps(table: ResponseTable) -> bool:
    """Whether raw scores differ from points, as they do with halves or with weights."""
    if not table.worths and not table.rule.categories:
        return False
    differences = points_by_score(table)[0] - np.arange(table.n_categories)
    return not np.allclose(differences[table.item_totals.T > 0], 0)

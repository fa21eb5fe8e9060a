"""Scores in an order of their own, so that rounding cannot depend on the order of the input."""

from dataclasses import dataclass

import numpy as np

from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable
from psychotext.irt.indicators import fastest_layout


@dataclass(frozen=True, eq=False)
class Patterns:
    """Response patterns and their weights. Column k is item ``items[k]`` of the table.

    Dense patterns are distinct and sorted by number right, so that neighbours have much the same
    posterior. Sparse ones are sorted by first item, so that neighbours share items.
    """

    scores: mx.Matrix
    weights: np.ndarray
    items: np.ndarray
    longest: int


def patterns_of(table: ResponseTable, chosen: np.ndarray) -> Patterns:
    """The patterns on the ``chosen`` items, without persons who answered none or weigh nothing."""
    items = _canonical_items(table, np.flatnonzero(chosen))
    scores = mx.take_columns(table.scores, items)
    answered = table.person_totals[0] if chosen.all() else mx.row_counts(scores)
    weights = table.weights
    if not (useful := (answered > 0) & (weights > 0)).all():
        scores, weights = scores[useful], weights[useful]
    scores = fastest_layout(scores)
    longest = int(answered[useful].max(initial=0))
    keys = _row_keys(scores, longest)
    if not mx.is_dense(scores):
        order = np.lexsort((weights, keys, scores.indices[scores.indptr[:-1]]))
        return Patterns(scores[order], weights[order], items, longest)

    order = np.argsort(keys)
    is_new = np.ones(len(order), dtype=bool)
    suspects = np.flatnonzero(np.diff(keys[order]) == 0)
    is_new[suspects + 1] = (scores[order[suspects]] != scores[order[suspects + 1]]).any(axis=1)
    firsts = np.flatnonzero(is_new)
    return Patterns(
        np.take(scores, order[firsts], axis=0), np.add.reduceat(weights[order], firsts), items, longest
    )


def _canonical_items(table: ResponseTable, items: np.ndarray) -> np.ndarray:
    """By wrong and right answers; items level on both, by the totals of those who got them right."""
    wrong, right = (np.round(total[items], 6) for total in table.item_totals)
    _, group, sizes = np.unique(wrong + 1j * right, return_inverse=True, return_counts=True)
    moments = np.zeros((len(items), 2))
    if (tied := sizes[group] > 1).any():
        totals = table.person_totals[1]
        by_person = np.column_stack([totals**2, totals]) * table.weights[:, None]
        moments[tied] = mx.column_sums(mx.take_columns(table.scores, items[tied]), mx.RIGHT, by_person)
    return items[np.lexsort((*np.round(moments, 6).T, group))]


def _row_keys(scores: mx.Matrix, longest: int) -> np.ndarray:
    """The number right in the high bits and a hash of the row in the low, exact in a double."""
    spare_bits = longest.bit_length()
    hash_bits = max(53 - 2 * spare_bits, 1)
    words = np.random.default_rng(0).integers(2**hash_bits, size=(2, scores.shape[1])).astype(float)
    keys = mx.row_sums(scores, mx.RIGHT, words[0] + 2.0 ** (hash_bits + spare_bits))
    return keys if mx.is_complete(scores) else keys + mx.row_sums(scores, mx.WRONG, words[1])

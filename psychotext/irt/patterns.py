"""Scores in an order of their own, so that rounding cannot depend on the order of the input."""

from dataclasses import dataclass

import numpy as np

from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable
from psychotext.irt.indicators import fastest_layout


@dataclass(frozen=True, eq=False)
class Patterns:
    """Response patterns and their weights. Column k is item ``items[k]`` of the table.

    Dense patterns are distinct and sorted by total score, so that neighbours have much the same
    posterior. Sparse ones are sorted by first item, so that neighbours share items.
    """

    scores: mx.Matrix
    weights: np.ndarray
    items: np.ndarray
    longest: int
    groups: np.ndarray
    n_categories: int


def patterns_of(table: ResponseTable, chosen: np.ndarray, n_categories: int) -> Patterns:
    """The patterns on the ``chosen`` items, without persons who answered none or weigh nothing."""
    items = _canonical_items(table, np.flatnonzero(chosen))
    scores = mx.take_columns(table.scores, items)
    answered = table.person_totals[0] if chosen.all() else mx.row_counts(scores)
    weights = table.weights
    groups = np.zeros(len(weights), dtype=np.int8) if table.groups is None else table.groups.codes
    if not (useful := (answered > 0) & (weights > 0)).all():
        scores, weights, groups = scores[useful], weights[useful], groups[useful]
    scores = fastest_layout(scores)
    longest = int(answered[useful].max(initial=0))
    keys = _row_keys(scores, longest, table.n_categories)
    if not mx.is_dense(scores):
        order = np.lexsort((weights, keys, groups, scores.indices[scores.indptr[:-1]]))
        return Patterns(scores[order], weights[order], items, longest, groups[order], n_categories)

    order = np.argsort(keys) if table.groups is None else np.lexsort((keys, groups))
    is_new = np.ones(len(order), dtype=bool)
    suspects = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(groups[order]) == 0))
    is_new[suspects + 1] = (scores[order[suspects]] != scores[order[suspects + 1]]).any(axis=1)
    firsts = np.flatnonzero(is_new)
    distinct, totals = np.take(scores, order[firsts], axis=0), np.add.reduceat(weights[order], firsts)
    return Patterns(distinct, totals, items, longest, groups[order[firsts]], n_categories)


def _canonical_items(table: ResponseTable, items: np.ndarray) -> np.ndarray:
    """By their answers of each score; items level on all, by the totals of those who scored on them."""
    counts = np.round(table.item_totals[:, items], 6).T
    _, group, sizes = np.unique(counts, axis=0, return_inverse=True, return_counts=True)
    group, moments = group.ravel(), np.zeros((len(items), 2))
    if (tied := sizes[group] > 1).any():
        totals = table.person_totals[1]
        by_person = np.column_stack([totals**2, totals]) * table.weights[:, None]
        moments[tied] = mx.column_sums(mx.take_columns(table.scores, items[tied]), mx.SCORE, by_person)
    return items[np.lexsort((*np.round(moments, 6).T, group))]


def _row_keys(scores: mx.Matrix, longest: int, n_categories: int) -> np.ndarray:
    """The total score in the high bits and a hash of the row in the low, exact in a double."""
    spare_bits = (longest * (n_categories - 1)).bit_length()
    hash_bits = max(53 - 2 * spare_bits, 1)
    words = np.random.default_rng(0).integers(2**hash_bits, size=(2, scores.shape[1])).astype(float)
    keys = mx.row_sums(
        scores, mx.RIGHT if n_categories == 2 else mx.SCORE, words[0] + 2.0 ** (hash_bits + spare_bits)
    )
    return keys if mx.is_complete(scores) else keys + mx.row_sums(scores, mx.WRONG, words[1])

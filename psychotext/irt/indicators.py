"""Scores as blocks of 0/1 indicators, so that sums over a person's answers are matrix products.

A *table* is items x categories x nodes. `Indicators.flatten` lays one out as indicator
columns x nodes, and a block multiplies it by its persons' indicators.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from psychotext.data import matrix as mx
from psychotext.runtime import row_blocks

# Above this share of filled cells, dense products win although they multiply by zeros.
_DENSE_FROM = 0.12
_DENSE_CELLS_PER_BLOCK = 1 << 18
_SPARSE_CELLS_PER_BLOCK = 1 << 16


def fastest_layout(scores: mx.Matrix) -> mx.Matrix:
    if mx.n_filled(scores) >= _DENSE_FROM * scores.shape[0] * scores.shape[1]:
        return mx.dense(scores)
    return sparse.csr_array(scores)


@dataclass(frozen=True)
class Block:
    """Some persons' indicators, for the ``columns`` of a flat table that they use."""

    rows: slice
    columns: np.ndarray | slice
    marks: mx.Matrix

    def cast(self, dtype: type) -> mx.Matrix:
        """The indicators as floats. They are stored as bytes, and widened while in cache."""
        return self.marks.astype(dtype)

    def sum_by_person(self, marks: mx.Matrix, flat: np.ndarray) -> np.ndarray:
        """Nodes x persons."""
        if mx.is_dense(marks):
            return flat.T @ marks.T
        return np.ascontiguousarray((marks @ flat[self.columns]).T)


class Indicators:
    """The blocks of one score matrix."""

    def __init__(self, scores: mx.Matrix, n_categories: int = 2) -> None:
        self.n_items = scores.shape[1]
        self.n_categories = n_categories
        # With no gaps the lowest category is implied, and one constant column stands in for it.
        self.complete = mx.is_dense(scores) and mx.is_complete(scores)
        self.n_columns = self.n_items * (n_categories - self.complete) + self.complete
        self.blocks = self._dense_blocks(scores) if mx.is_dense(scores) else self._sparse_blocks(scores)

    def flatten(self, table: np.ndarray) -> np.ndarray:
        by_category = table.transpose(1, 0, 2)
        if not self.complete:
            return by_category.reshape(self.n_columns, -1)
        gains = (by_category[1:] - by_category[0]).reshape(self.n_columns - 1, -1)
        return np.vstack([gains, by_category[0].sum(axis=0)])

    def unflatten(self, counts: np.ndarray, *, least: float = 0) -> np.ndarray:
        """Counts by indicator column as a table. Rounding cannot take one below ``least``."""
        if self.complete:
            higher = counts[:-1].reshape(self.n_categories - 1, self.n_items, -1)
            counts = np.concatenate([np.maximum(counts[-1] - higher.sum(axis=0), least)[None], higher])
        return np.ascontiguousarray(counts.reshape(self.n_categories, self.n_items, -1).transpose(1, 0, 2))

    def _dense_blocks(self, scores: np.ndarray) -> list[Block]:
        marks = np.empty((len(scores), self.n_columns), dtype=bool)
        for plane, category in enumerate(range(self.complete, self.n_categories)):
            np.equal(
                scores, mx.WRONG + category, out=marks[:, plane * self.n_items : (plane + 1) * self.n_items]
            )
        if self.complete:
            marks[:, -1] = True
        size = int(np.clip(_DENSE_CELLS_PER_BLOCK // self.n_columns, 256, 2560))
        return [
            Block(rows, slice(None), marks[rows].view(np.uint8)) for rows in row_blocks(len(scores), size)
        ]

    def _sparse_blocks(self, scores: sparse.csr_array) -> list[Block]:
        size = min(_SPARSE_CELLS_PER_BLOCK * scores.shape[0] // max(scores.nnz, 1), 4096)
        blocks = []
        for rows in row_blocks(scores.shape[0], size):
            part = scores[rows]
            flat_columns = (part.data.astype(np.int32) - mx.WRONG) * self.n_items + part.indices
            columns, local = np.unique(flat_columns, return_inverse=True)
            entries = (np.ones(part.nnz, dtype=np.uint8), local.astype(np.int32), part.indptr)
            marks = sparse.csr_array(entries, shape=(part.shape[0], len(columns)))
            marks.sort_indices()
            blocks.append(Block(rows, columns, marks))
        return blocks


def exponentiate(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn nodes x persons log densities, in place, into densities that peak at 1.

    Returns each person's peak, which was taken out, and the sum of what is left.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    # Subnormal numbers, here or in the products that follow, are many times slower.
    np.clip(log_joint, -50 if log_joint.dtype == np.float32 else -300, 0, out=log_joint)
    np.exp(log_joint, out=log_joint)
    return peak, log_joint.sum(axis=0)

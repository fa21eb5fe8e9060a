"""The persons x items matrix of small integer codes, dense or sparse alike.

Zero means "not presented", so a sparse matrix stores only what was presented.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from psychotext.runtime import row_blocks

Matrix: TypeAlias = Any  # a numpy array or a scipy.sparse.csr_array

NOT_REACHED = -2
OMITTED = -1
NOT_PRESENTED = 0
WRONG = 1
RIGHT = 2  # partial credit goes on from here: a score of k has the code WRONG + k
HIGHEST_SCORE = 100

# In place of a code, these ask for sums of the scores and of their squares.
SCORE, SQUARED_SCORE = -101, -102

_CELLS_PER_BLOCK = 1 << 17


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def stored(matrix: Matrix) -> np.ndarray:
    """Every stored code."""
    return matrix if is_dense(matrix) else matrix.data


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if is_dense(matrix) else matrix.toarray()


def n_filled(matrix: Matrix) -> int:
    return int(np.count_nonzero(stored(matrix)))


def is_complete(matrix: Matrix) -> bool:
    return n_filled(matrix) == matrix.shape[0] * matrix.shape[1]


def cells(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Row and column of each filled cell, row by row."""
    if is_dense(matrix):
        rows, columns = np.nonzero(matrix)
        return rows, columns
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def at_cells(aligned: Matrix, matrix: Matrix) -> np.ndarray:
    """The entries of ``aligned``, which has the layout of ``matrix``, in the order of `cells`."""
    return aligned[matrix != 0] if is_dense(matrix) else aligned.data


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    """The same layout holding other values; zeros leave a sparse matrix."""
    if is_dense(matrix):
        return values
    result = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    result.eliminate_zeros()
    return result


def recoded(matrix: Matrix, by_item: np.ndarray) -> Matrix:
    """Each code replaced by its entry in ``by_item``, which is items x codes."""
    columns = np.arange(matrix.shape[1]) if is_dense(matrix) else matrix.indices
    return with_values(matrix, by_item.astype(np.int8)[columns, stored(matrix)])


def take_columns(matrix: Matrix, columns: np.ndarray) -> Matrix:
    return np.take(matrix, columns, axis=1) if is_dense(matrix) else matrix[:, columns].sorted_indices()


def row_counts(matrix: Matrix, code: int | None = None) -> np.ndarray:
    """How often each row holds ``code``, or any code."""
    return row_sums(matrix, code, np.ones(matrix.shape[1], dtype=np.float32)).astype(np.int64)


def row_sums(matrix: Matrix, code: int | None, by_column: np.ndarray) -> np.ndarray:
    """For each row, the sum of ``by_column`` over the cells that hold ``code``, or any code."""
    sums = np.zeros((matrix.shape[0], *by_column.shape[1:]), dtype=by_column.dtype)
    for rows, indicator in _indicators(matrix, code, by_column.dtype):
        sums[rows] = indicator @ by_column
    return sums


def column_sums(matrix: Matrix, code: int | None, by_row: np.ndarray) -> np.ndarray:
    """For each column, the sum of ``by_row`` over the cells that hold ``code``, or any code."""
    sums = np.zeros((matrix.shape[1], *by_row.shape[1:]))
    for rows, indicator in _indicators(matrix, code, by_row.dtype):
        sums += indicator.T @ by_row[rows]
    return sums


def _indicators(matrix: Matrix, code: int | None, dtype: np.dtype) -> Iterator[tuple[slice, Matrix]]:
    """0/1 matrices; dense ones come in blocks so that no floating-point copy of the whole is made."""

    def mark(codes: np.ndarray) -> np.ndarray:
        if code in (SCORE, SQUARED_SCORE):
            scores = np.maximum(codes - WRONG, 0).astype(dtype)
            return scores if code == SCORE else scores**2
        return (codes != NOT_PRESENTED if code is None else codes == code).astype(dtype)

    if is_dense(matrix):
        for rows in row_blocks(matrix.shape[0], _CELLS_PER_BLOCK // max(matrix.shape[1], 1)):
            yield rows, mark(matrix[rows])
    else:
        yield slice(None), sparse.csr_array((mark(matrix.data), matrix.indices, matrix.indptr), matrix.shape)

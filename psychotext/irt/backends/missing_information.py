"""The information lost by not knowing ability (Louis, 1982), on the CPU.

It is the posterior covariance of each person's complete-data score. Expanding that score in the
polynomials orthonormal under the person's own posterior turns the covariance into a sum of outer
products, one per degree. The score is smooth, so a few degrees stand in for the whole grid.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psychotext.data import matrix as mx
from psychotext.irt.indicators import exponentiate
from psychotext.irt.patterns import Patterns
from psychotext.runtime import map_blocks, progress, row_blocks

_HIGHEST_DEGREE = 20
# A degree that adds less than this share is the last. On a short test nearly all the information
# can be missing, so the little that is observed needs more digits.
_NEGLIGIBLE_SHARE, _NEGLIGIBLE_SHARE_IF_SHORT, _SHORT_TEST = 1e-4, 1e-6, 40
_PERSONS_PER_CHUNK = 512
_ITEMS_PER_SPARSE_CHUNK = 256


class _Chunk(NamedTuple):
    rows: slice
    items: np.ndarray


def missing_information(
    patterns: Patterns,
    log_probabilities: np.ndarray,
    log_weights: np.ndarray,
    gradients: np.ndarray,
    latent_gradients: np.ndarray,
    blockwise: bool,
) -> np.ndarray:
    n_items, width, n_categories, _ = gradients.shape
    by_node = np.ascontiguousarray(gradients.transpose(3, 2, 1, 0))
    codes = np.arange(mx.WRONG, mx.WRONG + n_categories)[:, None]
    is_dense = mx.is_dense(patterns.scores)
    negligible = _NEGLIGIBLE_SHARE_IF_SHORT if patterns.longest < _SHORT_TEST else _NEGLIGIBLE_SHARE

    def work(chunk: _Chunk) -> np.ndarray:
        items = slice(None) if is_dense else chunk.items
        scores = mx.dense(patterns.scores[chunk.rows][:, items])
        groups = patterns.groups[chunk.rows]
        marks = (scores[:, None, :] == codes).astype(float)
        table = log_probabilities[items].transpose(2, 1, 0).reshape(log_weights.shape[1], -1)
        posterior = table @ marks.reshape(len(marks), -1).T + log_weights[groups].T
        posterior /= exponentiate(posterior)[1]
        occupied = np.flatnonzero(posterior.max(axis=1) > 1e-13)
        nodes = slice(occupied[0], occupied[-1] + 1)
        factors = _factors(
            posterior[nodes],
            np.sqrt(patterns.weights[chunk.rows]),
            marks,
            by_node[nodes][..., items],
            latent_gradients[:, :, nodes],
            groups,
            negligible,
        )
        if not blockwise:
            return factors.T @ factors
        by_item = factors[:, : width * len(chunk.items)].reshape(len(factors), width, -1)
        return np.einsum("npj,nqj->jpq", by_item, by_item)

    size = n_items * width + latent_gradients[:, :, 0].size
    total = np.zeros((n_items, width, width) if blockwise else (size, size))
    chunks = list(_chunks(patterns.scores, blockwise))
    parts = progress(map_blocks(work, chunks), "Standard errors", total=len(chunks))
    for chunk, part in zip(chunks, parts, strict=True):
        if blockwise:
            total[chunk.items] += part
        elif is_dense:
            total += part
        else:
            places = _places(chunk.items, width, np.arange(n_items * width, size), n_items)
            total[np.ix_(places, places)] += part
    if blockwise:
        return total
    by_item = np.append(
        np.arange(n_items * width).reshape(width, n_items).T, np.arange(n_items * width, size)
    )
    return total[np.ix_(by_item, by_item)]


def _places(items: np.ndarray, width: int, latent: np.ndarray, n_items: int) -> np.ndarray:
    return np.append(np.arange(width)[:, None] * n_items + items, latent)


def _factors(
    posterior: np.ndarray,
    root_weights: np.ndarray,
    marks: np.ndarray,
    gradients: np.ndarray,
    latent_gradients: np.ndarray,
    groups: np.ndarray,
    negligible: float,
) -> np.ndarray:
    """Rows whose outer products sum to the covariance; columns run by parameter, then by item."""
    n_persons = posterior.shape[1]
    flat = gradients.reshape(len(gradients), -1)
    factors, explained = [], 0.0
    for polynomial in _orthonormal_polynomials(posterior):
        loading = (polynomial * posterior * root_weights).T
        by_category = (loading @ flat).reshape(n_persons, *gradients.shape[1:])
        chosen = np.einsum("nkpj,nkj->npj", by_category, marks).reshape(n_persons, -1)
        if latent_gradients.size:
            own = np.zeros((n_persons, *latent_gradients.shape[:2]))
            own[np.arange(n_persons), groups] = np.einsum("nq,npq->np", loading, latent_gradients[groups])
            chosen = np.hstack([chosen, own.reshape(n_persons, -1)])
        factors.append(chosen)
        added = np.einsum("nc,nc->c", factors[-1], factors[-1])
        explained = explained + added
        if (added <= negligible * explained + 1e-12).all():
            break
    return np.vstack(factors)


def _orthonormal_polynomials(posterior: np.ndarray) -> Iterator[np.ndarray]:
    """Degrees one and up at every node, for every person, by the Stieltjes recurrence."""
    nodes = np.arange(len(posterior), dtype=float)[:, None]
    previous, current = np.zeros_like(posterior), np.ones_like(posterior)
    norm = np.zeros(posterior.shape[1])
    for _ in range(max(min(_HIGHEST_DEGREE, len(posterior) - 1), 1)):
        centre = nodes[:, 0] @ (posterior * current**2)
        following = (nodes - centre) * current - norm * previous
        norm = np.sqrt(np.einsum("qn,qn->n", posterior, following**2))
        # A posterior that sits on a few nodes runs out of polynomials.
        previous, current = current, following / np.where(norm > 1e-4, norm, np.inf)
        yield current


def _chunks(scores: mx.Matrix, blockwise: bool) -> Iterator[_Chunk]:
    """Runs of persons with the items that they answered, few enough to treat as dense."""
    if mx.is_dense(scores):
        size = int(np.clip(2**18 // scores.shape[1], 16, _PERSONS_PER_CHUNK))
        yield from (_Chunk(rows, np.arange(scores.shape[1])) for rows in row_blocks(len(scores), size))
        return
    most_items = _ITEMS_PER_SPARSE_CHUNK * (2 if blockwise else 1)
    pending = row_blocks(scores.shape[0], _PERSONS_PER_CHUNK)
    while pending:
        rows = pending.pop()
        items = np.unique(scores.indices[scores.indptr[rows.start] : scores.indptr[rows.stop]])
        if len(items) <= most_items or rows.stop - rows.start <= 8:
            yield _Chunk(rows, items)
        else:
            middle = (rows.start + rows.stop) // 2
            pending += [slice(rows.start, middle), slice(middle, rows.stop)]

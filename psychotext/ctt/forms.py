"""Statistics of each test form: reliability, error of measurement and the spread of scores."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtri

from psychotext.ctt.items import ratio
from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable, whole_if_possible
from psychotext.runtime import row_blocks

WHOLE = "all"
_FULLEST_GAPS = 0.3  # with more of its cells empty, a test is not one form
_MOST_ITEMS_PAIRWISE = 3000
_MOST_BOOKLETS, _SMALLEST_BOOKLET = 50, 10
_STATISTICS = ("mean", "sd", "alpha", "alpha_lower", "alpha_upper", "split_half", "sem")


class Form(NamedTuple):
    """The answers given in one test, by those who gave any."""

    name: Hashable
    items: np.ndarray
    scores: mx.Matrix
    weights: np.ndarray


class FormTables(NamedTuple):
    forms: pd.DataFrame
    by_test: pd.DataFrame
    score_distribution: pd.DataFrame


def form_tables(table: ResponseTable) -> FormTables:
    summaries, by_test, distributions = {}, [], []
    maxima = table.item_maxima
    for form in _forms(table):
        n, points = (mx.column_sums(form.scores, code, form.weights) for code in (None, mx.SCORE))
        p_value = points / n / maxima[form.items]
        summary, if_deleted = _reliability(form, points / n, table.items[form.items])
        summaries[form.name] = {"n_persons": form.weights.sum(), "n_items": len(form.items), **summary}
        by_test.append((form.items, n, p_value, 1 - p_value, if_deleted))
        # Totals mean nothing where persons met different items.
        counts: np.ndarray = np.empty(0)
        if np.isfinite(summary["mean"]):
            counts = np.bincount(
                mx.row_counts(form.scores, mx.SCORE), form.weights, maxima[form.items].sum() + 1
            )
        distributions.append((np.arange(len(counts)), counts, counts / form.weights.sum()))

    names = pd.Index(list(summaries), name="test")
    forms = pd.DataFrame(list(summaries.values()), index=names)
    forms["n_persons"] = whole_if_possible(forms["n_persons"].to_numpy())
    return FormTables(
        forms,
        _stack(names, by_test, table.items, ["item", "n", "p_value", "difficulty", "alpha_if_deleted"]),
        _stack(names, distributions, pd.RangeIndex(maxima.sum() + 1), ["score", "n", "proportion"]),
    )


def _stack(names: pd.Index, parts: list[Any], labels: pd.Index, columns: list[str]) -> pd.DataFrame:
    positions, n, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    tests = names.repeat([len(part[0]) for part in parts])
    index = pd.MultiIndex.from_arrays([tests, labels[positions]], names=["test", columns[0]])
    return pd.DataFrame(dict(zip(columns[1:], [whole_if_possible(n), *others], strict=True)), index=index)


def _forms(table: ResponseTable) -> Iterator[Form]:
    """The user's tests; without test ids, the booklets that the data show, or the data as a whole."""
    present = (table.person_totals[0] > 0) & (table.weights > 0)
    if table.tests is not None:
        names, cell_tests = table.tests, mx.at_cells(table.cell_tests, table.codes)
    elif (booklets := _booklets(table, present)) is not None:
        names = pd.Index([f"booklet {number + 1}" for number in range(booklets.max() + 1)])
        cell_tests = booklets[mx.cells(table.codes)[0]]
    else:
        items = np.flatnonzero(table.item_answers)
        yield Form(WHOLE, items, mx.take_columns(table.scores[present], items), table.weights[present])
        return

    rows, columns = mx.cells(table.codes)
    scores = table.treatment.apply(mx.at_cells(table.codes, table.codes))
    used = np.flatnonzero((scores > 0) & present[rows])
    used = used[np.argsort(cell_tests[used], kind="stable")]
    for name, cells in zip(
        names, np.split(used, np.searchsorted(cell_tests[used], np.arange(1, len(names)))), strict=True
    ):
        if cells.size:
            persons, local_rows = np.unique(rows[cells], return_inverse=True)
            items, local_columns = np.unique(columns[cells], return_inverse=True)
            yield Form(
                name,
                items,
                sparse.csr_array((scores[cells], (local_rows, local_columns))),
                table.weights[persons],
            )


def _booklets(table: ResponseTable, present: np.ndarray) -> np.ndarray | None:
    """Each person's booklet, if everyone was shown one of a few sets of items."""
    if mx.is_complete(table.codes):
        return None
    # Words go by item id, so that the booklets' numbers do not depend on the order of the input.
    words = pd.util.hash_array(table.items.astype(str).to_numpy(dtype=object)) >> np.uint64(28)
    keys = mx.row_sums(table.codes, None, words.astype(float))
    distinct, booklet, sizes = np.unique(keys[present], return_inverse=True, return_counts=True)
    if not 1 < len(distinct) <= _MOST_BOOKLETS or sizes.min() < _SMALLEST_BOOKLET:
        return None
    booklets = np.zeros(len(keys), dtype=int)
    booklets[present] = booklet
    return booklets


def _reliability(form: Form, means: np.ndarray, ids: pd.Index) -> tuple[dict[str, Any], np.ndarray]:
    """The form's statistics with a note on any that are missing, and each item's alpha if deleted."""
    k, n = len(form.items), form.weights.sum()
    summary: dict[str, Any] = dict.fromkeys(_STATISTICS, np.nan)
    if_deleted = np.full(k, np.nan)
    gaps = 1 - mx.n_filled(form.scores) / (len(form.weights) * k)
    if gaps > _FULLEST_GAPS:
        note = f"Not a fixed form: on average a person answered {(1 - gaps) * k:,.1f} of its {k:,} items."
        return summary | {"note": note}, if_deleted
    summary["mean"] = means.sum()
    if k < 2 or n <= 1:
        return summary | {"note": "Reliability needs at least two items and two persons."}, if_deleted
    covariances = _pairwise_covariances(form) if gaps else _complete_covariances(form, means)
    if covariances is None:
        return summary | {
            "note": "Too many items, or too few persons per pair, to work around the gaps."
        }, if_deleted

    variances, times = covariances
    with_total = times(np.ones(k))
    total = with_total.sum()
    summary["sd"] = np.sqrt(max(total, 0))
    if total < 1e-9:
        return summary | {"note": "Everyone has the same total score."}, if_deleted

    alpha = k / (k - 1) * (1 - variances.sum() / total)
    # Feldt (1965): (1 - true alpha) / (1 - observed alpha) has an F distribution.
    lower, upper = 1 - (1 - alpha) * fdtri(n - 1, (n - 1) * (k - 1), [0.975, 0.025])
    summary |= {
        "alpha": alpha,
        "alpha_lower": lower,
        "alpha_upper": upper,
        "sem": np.sqrt(total * max(1 - alpha, 0)),
    }

    # Odd and even items in order of difficulty, which unlike their position is the same in any file.
    half = np.zeros(k)
    half[np.lexsort((ids.astype(str), np.round(with_total, 9), np.round(means, 9)))[::2]] = 1
    with_half = times(half)
    first, between = with_half @ half, with_half @ (1 - half)
    if (product := first * (total - first - 2 * between)) > 1e-12 and (
        r := between / np.sqrt(product)
    ) > -1 + 1e-9:
        summary["split_half"] = 2 * r / (1 + r)
    if k > 2:
        remaining = np.round(total - 2 * with_total + variances, 10)
        if_deleted = (k - 1) / (k - 2) * (1 - ratio(variances.sum() - variances, remaining))
    note = f"From pairwise covariances: {gaps:.1%} of the answers are missing." if gaps else ""
    return summary | {"note": note}, if_deleted


Covariances = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]


def _complete_covariances(form: Form, means: np.ndarray) -> Covariances:
    """The items' variances, and a product with their covariance matrix that never forms it."""
    n = form.weights.sum()

    def times(vector: np.ndarray) -> np.ndarray:
        centred = mx.row_sums(form.scores, mx.SCORE, vector) - means @ vector
        return mx.column_sums(form.scores, mx.SCORE, form.weights * centred) / (n - 1)

    return (mx.column_sums(form.scores, mx.SQUARED_SCORE, form.weights) - n * means**2) / (n - 1), times


def _pairwise_covariances(form: Form) -> Covariances | None:
    """The same where answers are missing: each covariance from those who answered both items."""
    k = len(form.items)
    if k > _MOST_ITEMS_PAIRWISE:
        return None
    both, right_and_seen, both_right = np.zeros((3, k, k))
    for rows in row_blocks(len(form.weights), 2048):
        scores, weights = mx.dense(form.scores[rows]), form.weights[rows, None]
        seen, right = (scores > 0).astype(float), np.maximum(scores - mx.WRONG, 0.0)
        both += seen.T @ (seen * weights)
        right_and_seen += right.T @ (seen * weights)
        both_right += right.T @ (right * weights)
    if both.min() <= 1:
        return None
    covariance = (both_right - right_and_seen * right_and_seen.T / both) / (both - 1)
    return np.diag(covariance), covariance.dot

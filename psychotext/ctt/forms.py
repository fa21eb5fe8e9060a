"""Statistics of each test form: reliability, error of measurement and the spread of scores."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from psychotext.ctt.evidence import evidence_per_weight
from psychotext.ctt.items import item_ranges
from psychotext.ctt.kinds import is_scored, scored_table
from psychotext.ctt.reliability import Form, reliability
from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable, Treatment, whole_if_possible

WHOLE = "all"
_MOST_BOOKLETS, _SMALLEST_BOOKLET = 50, 10
_CELLS_PER_BATCH = 1 << 21


class FormTables(NamedTuple):
    forms: pd.DataFrame
    by_test: pd.DataFrame
    score_distribution: pd.DataFrame


class _Described(NamedTuple):
    summary: dict[str, float | str]
    by_item: tuple[np.ndarray, ...]
    by_score: tuple[np.ndarray, ...]


class _Facts(NamedTuple):
    floors: np.ndarray
    ranges: np.ndarray
    is_scored: np.ndarray
    id_ranks: np.ndarray
    persons_per_weight: float


def form_tables(table: ResponseTable) -> FormTables:
    """The user's tests; without test ids, the booklets that the data show, or the data as a whole."""
    id_ranks = table.items.astype(str).argsort().argsort()
    facts = _Facts(*item_ranges(table), is_scored(table), id_ranks, evidence_per_weight(table))
    describe = partial(_describe, facts)
    if table.tests is not None:
        described = _by_test(table, table.tests, table.cell_tests, describe)
    elif (booklets := _booklets(scored_table(table))) is not None:
        names = pd.Index([f"booklet {number + 1}" for number in range(booklets.max() + 1)])
        described = _by_test(table, names, booklets, describe)
    else:
        described = {WHOLE: describe(whole_form(table))}

    names = pd.Index(list(described), name="test")
    summaries, by_item, by_score = zip(*described.values(), strict=True)
    forms = pd.DataFrame(list(summaries), index=names)
    forms["n_persons"] = whole_if_possible(forms["n_persons"].to_numpy())
    return FormTables(
        forms,
        _stack(names, by_item, table.items, ["item", "n", "p_value", "difficulty", "alpha_if_deleted"]),
        _stack(
            names,
            by_score,
            pd.RangeIndex(int(np.maximum(facts.floors + facts.ranges, table.item_maxima).sum()) + 1),
            ["score", "n", "proportion"],
        ),
    )


def whole_form(table: ResponseTable) -> Form:
    present, items = _is_present(table), np.flatnonzero(table.item_answers)
    return Form(items, mx.take_columns(mx.take_rows(table.scores, present), items), table.weights[present])


def _is_present(table: ResponseTable) -> np.ndarray:
    return (table.person_totals[0] > 0) & (table.weights > 0)


def _describe(facts: _Facts, form: Form) -> _Described:
    n, points = (mx.column_sums(form.scores, code, form.weights) for code in (None, mx.SCORE))
    p_value = (points / n - facts.floors[form.items]) / facts.ranges[form.items]
    kept, if_deleted = np.flatnonzero(facts.is_scored[form.items]), np.full(len(n), np.nan)
    scored = Form(form.items[kept], mx.take_columns(form.scores, kept), form.weights)
    summary, if_deleted[kept] = reliability(
        scored, (points / n)[kept], facts.id_ranks[scored.items], facts.persons_per_weight
    )
    # Totals mean nothing where persons met different items.
    counts: np.ndarray = np.empty(0)
    if np.isfinite(summary["mean"]):
        highest = int((facts.floors + facts.ranges)[scored.items].sum())
        counts = np.bincount(mx.row_counts(scored.scores, mx.SCORE), form.weights, highest + 1)
    return _Described(
        {"n_persons": form.weights.sum(), "n_items": len(kept), **summary},
        (form.items, n, p_value, 1 - p_value, if_deleted),
        (np.arange(len(counts)), counts, counts / form.weights.sum()),
    )


def _stack(
    names: pd.Index, parts: Sequence[tuple[np.ndarray, ...]], labels: pd.Index, columns: list[str]
) -> pd.DataFrame:
    positions, n, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    tests = names.repeat([len(part[0]) for part in parts])
    index = pd.MultiIndex.from_arrays([tests, labels[positions]], names=["test", columns[0]])
    return pd.DataFrame(dict(zip(columns[1:], [whole_if_possible(n), *others], strict=True)), index=index)


def _by_test(
    table: ResponseTable, names: pd.Index, tests: mx.Matrix, describe: Callable[[Form], _Described]
) -> dict[Hashable, _Described]:
    """``tests`` is by cell or by person. A batch of tests at a time has its answers brought together."""
    n_batches = min(-(-mx.n_filled(table.codes) // _CELLS_PER_BATCH), len(names))
    edges = np.linspace(0, len(names), n_batches + 1).astype(int)
    batches = mx.regrouped(
        partial(_sittings, table.treatment, edges),
        [partial(_describe_batch, describe)] * n_batches,
        table.codes,
        tests,
        table.weights,
    )
    return {names[test]: described for batch in batches for test, described in batch.items()}


class _Sittings(NamedTuple):
    """A row for each person in each test."""

    scores: sparse.csr_array
    tests: np.ndarray
    weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "_Sittings":
        return _Sittings(*(part[rows] for part in self))


def _sittings(
    treatment: Treatment, edges: np.ndarray, block: mx.Matrix, tests: mx.Matrix, weights: np.ndarray
) -> list[_Sittings]:
    rows, columns = mx.cells(block)
    scores = treatment.apply(mx.at_cells(block, block))
    used = (scores > 0) & (weights[rows] > 0)
    of_cells = tests[rows] if tests.ndim == 1 else mx.at_cells(tests, block)
    sitting, pairs = pd.factorize((of_cells.astype(np.int64) * len(weights) + rows)[used], sort=True)
    entries = (scores[used], (sitting.astype(np.int32), columns[used].astype(np.int32)))
    sittings = _Sittings(
        sparse.csr_array(entries, shape=(len(pairs), block.shape[1])),
        pairs // len(weights),
        weights[pairs % len(weights)],
    )
    return [sittings.take(slice(*ends)) for ends in pairwise(np.searchsorted(sittings.tests, edges))]


def _describe_batch(describe: Callable[[Form], _Described], pieces: list[_Sittings]) -> dict[int, _Described]:
    batch = _Sittings(*map(mx.stacked, zip(*pieces, strict=True)))
    batch = batch.take(np.argsort(batch.tests, kind="stable"))
    tests, starts = np.unique(batch.tests, return_index=True)
    described = {}
    for test, ends in zip(tests.tolist(), pairwise([*starts, len(batch.tests)]), strict=True):
        own = batch.take(slice(*ends))
        columns, items = pd.factorize(own.scores.indices, sort=True)
        scores = sparse.csr_array((own.scores.data, columns, own.scores.indptr))
        described[test] = describe(Form(items, mx.fastest_layout(scores), own.weights))
    return described


def booklet_keys(codes: mx.Matrix, items: pd.Index) -> np.ndarray:
    """A number for each person, which is the same for those who have codes for the same items."""
    # Hashing the ids keeps the keys free of the order of the input.
    hashes = pd.util.hash_array(items.astype(str).to_numpy(dtype=object)) >> np.uint64(28)
    return mx.row_sums(codes, None, hashes.astype(float))


def _booklets(table: ResponseTable) -> np.ndarray | None:
    """Each person's booklet, if everyone was shown one of a few sets of items."""
    if mx.is_complete(table.codes):
        return None
    keys, present = booklet_keys(table.codes, table.items), _is_present(table)
    distinct, booklet, sizes = np.unique(keys[present], return_inverse=True, return_counts=True)
    if not 1 < len(distinct) <= _MOST_BOOKLETS or sizes.min() < _SMALLEST_BOOKLET:
        return None
    booklets = np.zeros(len(keys), dtype=int)
    booklets[present] = booklet
    return booklets

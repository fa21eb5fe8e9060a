"""What in the responses themselves needs a second look."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from psychotext.ctt import evidence
from psychotext.ctt.distractors import BLANK, NOT_REACHED, OMITTED, distractor_table
from psychotext.ctt.items import point_biserials, ratio
from psychotext.ctt.kinds import advice_for, is_credited, kind_of, once_per_table
from psychotext.data import matrix as mx
from psychotext.data.coding.cells import MOST_OPTIONS
from psychotext.data.table import ResponseTable
from psychotext.findings import Finding, counted, quoted, said_once, thresholds

_REST_SCORE_VALIDITY = 0.8  # the correlation of a rest score with ability, on a test of modest length


def data_findings(
    table: ResponseTable,
    *,
    fewest_answers: int = thresholds.FEW_ANSWERS,
    suspects: np.ndarray | None = None,
    known: np.ndarray | None = None,
) -> Iterator[Finding]:
    """The findings that need no model.

    A fit may add what it knows: ``suspects`` marks the only items that could run backwards, and ``known``
    those that can do without answers.
    """
    needs_answers = ~is_credited(table) if known is None else ~is_credited(table) & ~known
    yield from _weight_findings(table)
    yield from _answer_findings(table, needs_answers, fewest_answers)
    yield from _variance_findings(table, needs_answers & ~_has_impossible_key(table))
    if table.answers is not None or suspects is None or suspects.any():
        yield from _key_findings(table, suspects)
    yield from _disconnected_blocks(table)


def typical_answers(table: ResponseTable) -> float:
    """The median number of answers to an item that has any."""
    answers = evidence.effective_answers(table)
    return float(np.median(answers[answers > 0])) if answers.any() else 0.0


def _weight_findings(table: ResponseTable) -> Iterator[Finding]:
    if evidence.has_sampling_weights(table) and not table.has_survey_weights:
        n_rows = ((table.weights > 0) & (table.person_totals[0] > 0)).sum()
        yield Finding(
            "survey_weights",
            None,
            f"The weights look like sampling weights, but were taken for counts: they turn "
            f"{counted(n_rows, 'person')} into {table.n_respondents:,.0f}, and standard errors are wrong.",
            advice="Give them as survey weights: survey=Survey(weights), or --survey-weights.",
        )


def _answer_findings(table: ResponseTable, needs_answers: np.ndarray, fewest: int) -> Iterator[Finding]:
    ids, answers = table.items, table.item_answers
    # That the whole sample is small is no fault of any item. If it is very small, that is said once.
    if is_tiny_sample := (typical := typical_answers(table)) < thresholds.VERY_FEW_ANSWERS:
        fewest = thresholds.VERY_FEW_ANSWERS
    answers_worth = evidence.effective_answers(table)
    is_thin = answers_worth < (fewest if is_tiny_sample else min(fewest, typical / 2))
    # In an adaptive test or a log, it is normal that some items are seldom given.
    lower, upper = np.quantile(answers[~is_thin], [0.25, 0.75]) if not is_thin.all() else (0, 1)
    most = thresholds.MANY_ITEMS if lower >= thresholds.EVEN_EXPOSURE * upper else 0
    yield from said_once(
        "no_answers",
        ids,
        needs_answers & (answers == 0),
        each=lambda item: f'Nobody answered item "{ids[item]}".',
        together="There are no answers to",
        most=most,
    )
    yield from said_once(
        "few_answers",
        ids,
        needs_answers & is_thin & (answers > 0),
        each=lambda item: (
            f'Item "{ids[item]}" has {counted(answers_worth[item], "answer")}; it needs {fewest} or more.'
        ),
        together=f"Estimates are rough, from fewer than {fewest} answers, for",
        most=0 if is_tiny_sample else most,
    )


def _has_impossible_key(table: ResponseTable) -> np.ndarray:
    """Which keys are none of the few options that were chosen. A typed answer may well be nobody's."""
    if table.key is None or len(table.options) > MOST_OPTIONS + 1:  # the blank is among them
        return np.zeros(len(table.items), dtype=bool)
    return np.array([bool(own) and own.isdisjoint(table.options) for own in table.key])


def _variance_findings(table: ResponseTable, needs_answers: np.ndarray) -> Iterator[Finding]:
    ids, answers, n_used = table.items, table.item_answers, (table.item_totals > 0).sum(axis=0)
    if not (is_constant := needs_answers & (n_used == 1)).any():
        return

    def claim(item: int) -> str:
        score = table.item_totals[:, item].argmax()
        outcome = ("wrong", "right")[score] if table.n_categories == 2 else f"scored {score}"
        return f'Every answer to item "{ids[item]}" is {outcome} ({counted(answers[item], "answer")}).'

    is_chance = is_constant & (_probability_of_no_variance(table, n_used > 1) > thresholds.LEVEL / len(ids))
    same = "everyone has the same score on"
    yield from said_once("no_variance", ids, is_constant & ~is_chance, each=claim, together=same.capitalize())
    together = f"As can happen by chance with this many answers, {same}"
    yield from said_once("no_variance", ids, is_chance, together=together)


def _probability_of_no_variance(table: ResponseTable, varies: np.ndarray) -> np.ndarray:
    """For each item's number of answers, if its difficulty were drawn like those of the items that vary."""
    lowest = table.item_totals.any(axis=1).argmax()
    probits = ndtri(ratio(table.item_totals[lowest], table.item_answers)[varies].clip(1e-4, 1 - 1e-4))
    centre, spread = (probits.mean(), max(probits.std(), 0.5)) if varies.sum() > 1 else (0, 1)
    shares = ndtr(centre + spread * (z := np.linspace(-6, 6, 49)))
    density = np.exp(-(z**2) / 2)
    n = evidence.effective_answers(table)[:, None]
    return (shares**n + (1 - shares) ** n) @ density / density.sum()


def _key_findings(table: ResponseTable, suspects: np.ndarray | None) -> Iterator[Finding]:
    ids, correlations = table.items, point_biserials(table)
    if _is_adapted(table):
        return
    answers = evidence.effective_answers(table)
    slopes = evidence.weakest_sound_slopes(table, with_guessing=kind_of(table) != "questionnaire")
    sound = evidence.implied_correlations(table, _REST_SCORE_VALIDITY * slopes)
    is_negative = evidence.judge_correlations(correlations, sound, answers, len(ids)).is_negative
    is_negative |= evidence.looks_reversed(table)
    rest, is_mistyped = "the test", _has_impossible_key(table) & ~is_credited(table)
    if kind_of(table) == "questionnaire":
        is_negative, rest = _negative_in_turn(table, is_negative), "its scale"

    def opening(item: int) -> str:
        if np.isnan(correlations[item]):
            return f'Nobody gave the keyed answer to item "{ids[item]}"'
        return f'Item "{ids[item]}" correlates {correlations[item]:+.2f} with the rest of {rest}'

    if (rivals := _best_distractors(table)) is not None:
        # A distractor is judged like a key in reverse, and one of several may look best by chance.
        rival = rivals["point_biserial"].to_numpy(dtype=float)
        verdicts = evidence.judge_correlations(-rival, np.nan_to_num(sound) / 2, answers, 3 * len(ids))
        is_outdone = (verdicts.is_negative | is_negative) & (
            rival > np.fmax(correlations, thresholds.RIVAL_CORRELATION)
        )
        is_outdone &= ~is_credited(table)
        is_negative, is_mistyped = is_negative & ~is_outdone, is_mistyped & ~is_outdone
        for item in np.flatnonzero(is_outdone).tolist():
            option = rivals["option"].iloc[item]
            keyed = f", not {' or '.join(sorted(table.key[item]))}" if table.key else ""
            claim = f'{opening(item)}; option "{option}" correlates {rival[item]:+.2f}.'
            yield Finding("wrong_key", ids[item], claim, advice=f"Its key may be {option}{keyed}.")
    yield from said_once(
        "wrong_key",
        ids,
        is_mistyped,
        each=lambda item: f"{opening(item)}, or gave that answer to any other item.",
        together="The key is an answer that nobody gave to any item, for",
        advice='Correct the key. To accept either of two answers, write them as "A|C".',
        most=thresholds.MANY_DECISIONS,
    )
    yield from said_once(
        "reversed" if kind_of(table) == "questionnaire" else "wrong_key",
        ids,
        is_negative if suspects is None else is_negative & suspects,
        each=lambda item: f"{opening(item)}.",
        together="The correlation with the other items is negative for",
        advice=advice_for(table).runs_backwards,
        most=thresholds.MANY_DECISIONS,
    )


def _negative_in_turn(table: ResponseTable, is_negative: np.ndarray) -> np.ndarray:
    """Reversed items spoil the rest score of sound ones, so each is left out before the next is judged."""
    candidates, remaining = np.flatnonzero(is_negative), table
    if not 2 <= len(candidates) <= thresholds.MANY_DECISIONS or is_negative.all():
        return is_negative
    for item in table.items[candidates[np.argsort(point_biserials(table)[candidates])]]:
        if point_biserials(remaining)[remaining.items.get_loc(item)] < 0:
            remaining = remaining.without_items([item])
    return ~table.items.isin(remaining.items)


def _is_adapted(table: ResponseTable) -> bool:
    """Where items are chosen to suit each person, scores hardly correlate, whatever their keys."""
    answers, correlations = table.item_answers, point_biserials(table)
    is_known = np.isfinite(correlations)
    if not is_known.any() or np.median(answers[is_known]) > 0.8 * table.n_respondents:
        return False
    return bool(np.median(correlations[is_known]) < thresholds.ADAPTIVE_CORRELATION)


@once_per_table
def _best_distractors(table: ResponseTable) -> pd.DataFrame | None:
    """For each item, the wrong option that able persons favour most."""
    if (distractors := distractor_table(table)) is None:
        return None
    options = distractors.reset_index()
    is_option = ~options["option"].isin([OMITTED, NOT_REACHED, BLANK])
    options = options[is_option & ~options["is_key"] & (options["n"] >= thresholds.RIVAL_ANSWERS)]
    best = options.sort_values("point_biserial", ascending=False).drop_duplicates("item")
    return best.set_index("item").reindex(table.items)


def _disconnected_blocks(table: ResponseTable) -> Iterator[Finding]:
    answered = table.item_answers > 0
    present = (table.person_totals[0] > 0) & (table.weights > 0)
    if table.person_totals[0][present].max(initial=0) >= answered.sum():
        return
    labels = table.item_blocks
    blocks, sizes = np.unique(labels[answered], return_counts=True)
    if len(blocks) == 1:
        return
    of_persons = (
        mx.row_sums(table.scores, None, labels.astype(float))[present] / table.person_totals[0][present]
    )
    persons = np.bincount(of_persons.astype(int), table.weights[present])
    described = [
        f"{counted(sizes[rank], 'item')} ({quoted(table.items[labels == blocks[rank]], most=1)}) "
        f"with {counted(persons[blocks[rank]], 'person')}"
        for rank in np.argsort(-sizes, kind="stable")[:4]
    ]
    yield Finding(
        "disconnected",
        None,
        f"The data fall into {len(blocks):,} blocks that share no item or person: {'; '.join(described)}"
        f"{'; and others' if len(blocks) > 4 else ''}. They are on one scale only if their persons are "
        "equally able. Add common items, or calibrate each block apart.",
    )

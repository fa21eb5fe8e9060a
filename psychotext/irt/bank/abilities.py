"""Score responses on a bank: match items by id, find each person's prior, and label the estimates."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from psychotext.data import matrix as mx
from psychotext.data.table import ResponseTable
from psychotext.exceptions import ConvergenceWarning, DataError, DataWarning
from psychotext.findings import quoted
from psychotext.irt.bank.inheritance import with_facts_of, with_scores_of
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.tables import ASK_FOR_ABILITY
from psychotext.irt.models.categories import Scores, categorised
from psychotext.irt.scoring.scores import score_matrix, scoring_method

RULE_NOTE = "The bank's scoring rule:"
GROUP_PRIORS = (
    "Each score uses the prior of the person's group (prior_group), so equal answers score differently in "
    "different groups. For one prior, score without the groups, or by WLE."
)
_NO_GROUPS = (
    "The responses name none of the bank's groups, so everyone has the prior of all groups together. For "
    "each group's own, pass groups= (--group)."
)
_ONE_SCALE = (
    "Each subscale's theta measures the whole test's one ability from that subscale's items. If the "
    "subscales measure different traits, give each its own dimension with dimensions= (--dimensions)."
)
_FROM_TEXT = (
    "Difficulties that were predicted from text are taken as exact, so the standard errors are too small. "
    "An adaptive sitting allows for their uncertainty."
)
_PERSONS_TO_JUDGE, _FAR = 100, 1.25  # standard deviations
_KINDS = ("", "all_wrong", "all_right", "no_answers")
_FLAGS = np.array([*_KINDS, *(f"{kind};no_estimate".lstrip(";") for kind in _KINDS)], dtype=object)

# Takes a mask of the items used, and their answers. Gives columns of scores, an ability and its error first.
Estimator: TypeAlias = Callable[[np.ndarray, mx.Matrix], dict[str, np.ndarray]]


class Answers(NamedTuple):
    """Persons x the items that count, as ``raw`` scores and as the bank's ``categories``.

    ``scores`` says, for each of these items, which score each of its categories stands for.
    """

    raw: mx.Matrix
    categories: mx.Matrix
    scores: list[Scores]


def ability_table(
    bank: BankRecord,
    table: ResponseTable,
    method: str,
    *,
    subscales: bool = False,
    estimator: Estimator | None = None,
) -> pd.DataFrame:
    """Each person's scores. ``attrs["notes"]`` says how the answers were counted, and what was assumed."""
    method = scoring_method(method)
    if has_prior := method in ("eap", "map"):
        bank.require_ability()
    if bank.calibration is not None and not bank.calibration.converged:
        warnings.warn("These scores rest on a fit that did not converge.", ConvergenceWarning, stacklevel=3)
    bank, notes = with_scores_of(with_facts_of(bank, table), table)
    answers = matched_answers(bank, table)
    groups, priors = _group_priors(bank, table) if has_prior else (None, None)
    estimate = estimator or partial(_one_ability, bank, method, priors)
    estimates = estimate(bank.is_counted, answers.categories)
    theta, se, *_ = estimates.values()
    counts = answer_columns(answers, theta)
    counts["n_correct"] = counts["n_correct"] + _credit(table, bank.items.index, bank.credits)
    absent = counts["n"] == 0
    if has_prior and estimator is None:
        overall = bank.population.mean, bank.population.sd
        theta[absent], se[absent] = overall if priors is None else priors[:, absent]
        counts["flags"][absent] = "no_answers"
        _check_assumed_ability(bank, theta[~absent], se[~absent])
    # Someone who answered nothing has the prior's mean, which must not be reported as a score or a pass.
    reported = bank.reporting.columns(np.where(absent, np.nan, theta), se)
    # An infinite estimate has a level and the scale's bound, but is no theta to report.
    theta[np.isinf(theta)] = np.nan
    columns = estimates | reported | counts
    if groups is not None:
        columns["prior_group"] = groups
    if subscales:
        by_subscale = _subscale_columns(bank, table, answers, estimate)
        columns |= by_subscale
        notes += [_ONE_SCALE] * bool(by_subscale)
    is_answered = bank.items.index.astype(str).isin(table.items.astype(str))
    if len(
        lacking := bank.items.index[is_answered & ~bank.is_calibrated & bank.is_scored & ~bank.is_credited]
    ):
        notes.append(f"Without an estimate in the bank, so left out of the scores: {quoted(lacking)}.")
    if bank.reporting.cuts and estimator is None:
        notes += cuts_out_of_reach(bank, method, columns["level"])
    scores = pd.DataFrame(columns, table.persons.copy())
    scores.attrs["notes"] = notes + _notes(bank, has_prior=has_prior, uses_groups=groups is not None)
    return scores


def _one_ability(
    bank: BankRecord, method: str, priors: np.ndarray | None, used: np.ndarray, categories: mx.Matrix
) -> dict[str, np.ndarray]:
    form = bank.form_of(used)
    theta, se = score_matrix(form.model, form.values, form.population, categories, method, priors)
    return {"theta": theta, "se": se}


def _subscale_columns(
    bank: BankRecord, table: ResponseTable, answers: Answers, estimate: Estimator
) -> dict[str, np.ndarray]:
    """Each subscale's items score the same ability as the whole test, so the scores can be compared."""
    columns: dict[str, np.ndarray] = {}
    names = bank.facts["subscale"].to_numpy()
    for name in filter(None, pd.unique(names[bank.is_counted])):
        own = np.flatnonzero(names[bank.is_counted] == name)
        categories, raw = mx.take_columns(answers.categories, own), mx.take_columns(answers.raw, own)
        estimates = list(estimate(bank.is_counted & (names == name), categories).values())
        theta, se = np.where(mx.row_counts(categories) == 0, np.nan, estimates)
        credit = _credit(table, bank.items.index, bank.credits * (names == name))
        scores = {"theta": np.where(np.isinf(theta), np.nan, theta), "se": se}
        scores |= replace(bank.reporting, cuts={}).columns(theta, se)
        scores["n_correct"] = mx.row_counts(raw, mx.SCORE) + credit
        columns |= {f"{kind}_{name}": values for kind, values in scores.items()}
    return columns


def cuts_out_of_reach(bank: BankRecord, method: str, levels: pd.Categorical) -> list[str]:
    """A note for each cut that lies beyond the scores of the worst and of the best possible answers."""
    if method == "ml" or {0, len(bank.reporting.cuts)} <= set(np.unique(levels.codes)):
        return []
    form = bank.form_of(bank.is_counted)
    is_rising, n_steps = form.model.slopes(form.values) >= 0, (np.diff(form.points) > 0).sum(axis=1)
    extremes = (mx.WRONG + n_steps * np.array([~is_rising, is_rising])).astype(np.int8)
    theta = score_matrix(form.model, form.values, form.population, extremes, method)[0]
    lowest, highest = theta if bank.reporting.scale is None else bank.reporting.scale.scores(theta)
    return [
        f'No answers to these items can {"reach" if cut > highest else "miss"} the cut "{name}" at {cut:g}: '
        f"{method.upper()} scores run from {lowest:.4g} to {highest:.4g}. Move the cut, or lengthen the test."
        for name, cut in bank.reporting.cuts.items()
        if cut > highest or cut <= lowest
    ]


def _credit(table: ResponseTable, items: pd.Index, credits: np.ndarray) -> np.ndarray | int:
    """Each person's points for the credited items that they were shown."""
    if not credits.any():
        return 0
    by_column = pd.Series(credits, items.astype(str)).reindex(table.items.astype(str), fill_value=0)
    shown = mx.with_values(table.codes, lambda codes, _: (codes != mx.NOT_PRESENTED).astype(np.int8))
    return mx.row_sums(shown, None, by_column.to_numpy(float)).round().astype(int)


def _check_assumed_ability(bank: BankRecord, theta: np.ndarray, se: np.ndarray) -> None:
    """Warn if the persons contradict the standard normal ability that stood in for an unstated one."""
    if bank.ability_is != "assumed" or len(theta) < _PERSONS_TO_JUDGE:
        return
    mean, sd = theta.mean(), np.sqrt(theta.var() + np.mean(se**2))
    if abs(mean - bank.population.mean) / bank.population.sd > _FAR or sd / bank.population.sd > _FAR:
        warnings.warn(
            f"{_assumption(bank)} That draws scores inwards, and still they show a mean of {mean:.2f} and "
            f"an sd of {sd:.2f}. {ASK_FOR_ABILITY}",
            DataWarning,
            stacklevel=4,
        )


def _assumption(bank: BankRecord) -> str:
    return (
        f"The table of parameters does not state its scale, so ability was assumed to have a mean of "
        f"{bank.population.mean:.4g} and an sd of {bank.population.sd:.4g}."
    )


def _notes(bank: BankRecord, *, has_prior: bool, uses_groups: bool) -> list[str]:
    pretest, credited = bank.items.index[~bank.is_scored], bank.items.index[bank.credits > 0]
    notes = {
        f"{RULE_NOTE} {bank.rule.describe()}": bool(bank.rule.describe()),
        f"Pretest items, which count in no score: {quoted(pretest)}.": len(pretest) > 0,
        f"Credited items, which add to raw scores but not to abilities: {quoted(credited)}.": len(credited)
        > 0,
        f"{_assumption(bank)} {ASK_FOR_ABILITY}": has_prior and bank.ability_is == "assumed",
        _FROM_TEXT: (bank.items["source"][bank.is_counted] == "text").any(),
        GROUP_PRIORS: uses_groups,
        _NO_GROUPS: has_prior and bank.population.names is not None and not uses_groups,
    }
    return [note for note, applies in notes.items() if applies]


def matched_answers(bank: BankRecord, table: ResponseTable) -> Answers:
    used = bank.is_counted
    raw, scores = _aligned(table, bank.items.index, used), list(compress(bank.scores, used))
    categories, strays = categorised(raw, scores)
    if strays.any():
        if bank.max_score is None:
            table.require_binary()
        names = quoted(bank.items.index[used][strays])
        warnings.warn(
            f"Scores that the bank lacks for {names} count as the next lower one.", DataWarning, stacklevel=4
        )
    return Answers(raw, categories, scores)


def answer_columns(answers: Answers, theta: np.ndarray) -> dict[str, np.ndarray]:
    """Each person's number of answers, raw score and flags."""
    categories, steps = answers.categories, np.array([len(own) - 1.0 for own in answers.scores])
    answered = mx.row_counts(categories)
    if (steps == 1).all():
        reached, most = mx.row_counts(categories, mx.RIGHT), answered
    else:
        reached, most = mx.row_counts(categories, mx.SCORE), mx.row_sums(categories, None, steps)
    kind = np.select([answered == 0, reached == most, reached == 0], [3, 2, 1])
    total = reached if categories is answers.raw else mx.row_counts(answers.raw, mx.SCORE)
    return {"n": answered, "n_correct": total, "flags": _FLAGS[kind + len(_KINDS) * ~np.isfinite(theta)]}


def _aligned(table: ResponseTable, bank_items: pd.Index, calibrated: np.ndarray) -> mx.Matrix:
    """The scores with one column per calibrated item, in the bank's order."""
    ids, given = bank_items.astype(str), table.items.astype(str)
    columns = given.get_indexer(ids[calibrated])
    if (columns < 0).all():
        raise DataError(
            f"None of the items answered ({quoted(table.items, most=3)}) is scored in the bank "
            f"({quoted(ids[calibrated], most=3)}). Items are matched by id: name them as in the bank."
        )
    if len(unknown := table.items[~given.isin(ids)]):
        warnings.warn(
            f"Not in the bank, so left out of the scores: {quoted(unknown)}.", DataWarning, stacklevel=5
        )
    aligned = mx.take_columns(table.scores, np.maximum(columns, 0))
    if (columns >= 0).all():
        return aligned
    return mx.with_values(aligned, lambda codes, items: codes * (columns[items] >= 0))


def _group_priors(bank: BankRecord, table: ResponseTable) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The group whose prior each person gets, if any, and that prior's mean and sd: 2 x persons."""
    if bank.population.names is None or table.groups is None:
        return None, None
    names = table.groups.categories
    known = bank.population.table().rename(index=str).reindex(names.astype(str))[["mean", "sd"]]
    if (is_new := known["mean"].isna().to_numpy()).any():
        new = quoted(names[is_new])
        message = f"Not groups of the bank, so scored with the prior of all groups together: {new}."
        warnings.warn(message, DataWarning, stacklevel=4)
    # A person without a group has the code -1, which picks the entry added at the end.
    overall = [bank.population.mean, bank.population.sd]
    priors = np.vstack([np.where(is_new[:, None], overall, known), overall])
    used = np.append(np.where(is_new, None, names.to_numpy(object)), [None])
    return used[table.groups.codes], priors[table.groups.codes].T

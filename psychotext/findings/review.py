"""Findings, and the ordered list that they make."""

import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from psychotext.findings import thresholds
from psychotext.findings.wording import counted, quoted

# Most severe first.
TITLES = {
    "not_converged": "Unfinished fit",
    "unreachable_cut": "Cut beyond the test's reach",
    "survey_weights": "Weights that look like a survey's",
    "wrong_key": "Likely wrong key",
    "reversed": "Likely worded in reverse",
    "stray_score": "Stray code",
    "disconnected": "Blocks that share no item or person",
    "few_persons": "Too few persons for the model",
    "no_guessing": "No sign of guessing",
    "zero_scores": "Suspicious pile of lowest scores",
    "multidimensional": "More than one dimension",
    "indistinct_dimensions": "Dimensions that cannot be told apart",
    "weak_dimension": "Dimension that is barely determined",
    "negative_slope": "Negative slope",
    "no_variance": "No variance",
    "no_answers": "No answers",
    "dif": "Differential item functioning",
    "drift": "Drifting anchor",
    "item_misfit": "Item misfit",
    "local_dependence": "Local dependence",
    "model_misfit": "Overall misfit",
    "person_misfit": "Person misfit",
    "unused_category": "Unused category",
    "low_slope": "Tiny slope",
    "coarse_integral": "Approximate integral",
    "at_bound": "Estimate at a bound",
    "no_standard_error": "No standard error",
    "few_answers": "Too few answers",
}
_RANKS = {flag: rank for rank, flag in enumerate(TITLES)}
# A symptom points to a cause found in the same item, or in the whole test, in place of its own advice.
_CAUSES = {
    "wrong_key": "the wrong key",
    "reversed": "the reversed wording",
    "multidimensional": "that the test measures several things",
    "drift": "the drift",
}
_SYMPTOMS = {"negative_slope", "item_misfit", "local_dependence", "model_misfit", "low_slope"}
_MOST_NAMED = 10


class Finding(NamedTuple):
    """A claim, and what to do about it.

    ``item`` is None when it concerns the whole test or many items. ``items`` are those that get its flag,
    if they are not just ``item``.
    """

    flag: str
    item: Hashable
    message: str
    items: tuple[Hashable, ...] = ()
    advice: str = ""


def said_once(
    flag: str,
    ids: pd.Index,
    chosen: np.ndarray,
    *,
    together: str,
    each: Callable[[int], str] | None = None,
    advice: str = "",
    most: int = thresholds.MANY_ITEMS,
) -> list[Finding]:
    """A finding for each ``chosen`` item, or a single one if there are over ``most``.

    ``each`` words the claim for the item at a position. ``together`` words it for all, before their names,
    and is always used if there is no ``each``.
    """
    positions = np.flatnonzero(chosen)
    if not len(positions):
        return []
    if each is not None and len(positions) <= most:
        return [Finding(flag, ids[position], each(int(position)), advice=advice) for position in positions]
    names = ids[positions]
    message = f"{together} {counted(len(names), 'item')}: {quoted(names, most=_MOST_NAMED)}."
    return [Finding(flag, None, message, tuple(names), advice)]


def review_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """The findings, most severe first. An item's other findings follow its most severe one."""
    by_severity = sorted(dict.fromkeys(findings), key=lambda finding: _RANKS[finding.flag])
    blocks: dict[Hashable, list[tuple[object, ...]]] = {}
    causes: dict[Hashable, str] = {}
    for finding in by_severity:
        flag, item, message, items, advice = finding
        items = items or (() if item is None else (item,))
        if advice and flag in _SYMPTOMS and (cause := _likeliest_cause(items, causes)):
            advice = f"The likeliest cause is {cause}."
        if flag in _CAUSES:
            for concerned in items or [None]:
                causes.setdefault(concerned, _CAUSES[flag])
        row = (flag, item, f"{message} {advice}".strip(), items)
        blocks.setdefault(finding if item is None else item, []).append(row)
    rows = [row for block in blocks.values() for row in block]
    return pd.DataFrame(rows, columns=["flag", "item", "message", "items"], dtype=object)


def _likeliest_cause(items: tuple[Hashable, ...], causes: dict[Hashable, str]) -> str | None:
    """The cause that half of the items have, or else that of the whole test, which is kept under None."""
    for cause, count in Counter(causes[item] for item in items if item in causes).most_common(1):
        if 2 * count >= len(items):
            return cause
    return causes.get(None)


def findings_of(review: pd.DataFrame) -> list[Finding]:
    return [Finding(*row) for row in review.itertuples(index=False)]


def merged_review(*reviews: pd.DataFrame | None) -> pd.DataFrame:
    """One list from those of a fit, its checks and DIF. A finding that several of them hold stands once."""
    return review_table(finding for own in reviews if own is not None for finding in findings_of(own))


def item_flags(review: pd.DataFrame, items: pd.Index) -> list[str]:
    """Each item's flags, joined by semicolons."""
    flags: dict[Hashable, dict[str, None]] = {}
    for concerned, flag in zip(review["items"], review["flag"], strict=True):
        for item in concerned:
            flags.setdefault(item, {})[flag] = None
    return [";".join(flags.get(item, ())) for item in items]


def grouped(review: pd.DataFrame) -> dict[str, list[str]]:
    """The messages by title. All of an item's stand under the title of its most severe finding."""
    messages: dict[str, list[str]] = {}
    first_flags: dict[Hashable, str] = {}
    for flag, item, message, *_ in findings_of(review):
        title = TITLES[flag if item is None else first_flags.setdefault(item, flag)]
        messages.setdefault(title, []).append(message)
    return messages


def review_text(review: pd.DataFrame, *, most_per_kind: int = 8) -> str:
    """The list for a terminal."""
    if review.empty:
        return "Review: nothing was flagged."
    lines = [f"Review ({counted(len(review), 'finding')})"]
    for title, messages in grouped(review).items():
        lines.append(f"  {title}")
        lines += [
            textwrap.fill(message, 100, initial_indent="    - ", subsequent_indent="      ")
            for message in messages[:most_per_kind]
        ]
        if len(messages) > most_per_kind:
            lines.append(f"    ... and {len(messages) - most_per_kind:,} more")
    return "\n".join(lines)

"""What is done to scores once the cells are read: reversing and crediting items, and a bank's rule."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data import matrix as mx
from psychotext.data.coding import Coding, label_set
from psychotext.data.coding.item_table import rows_for, understood
from psychotext.data.names import Names
from psychotext.data.table import ResponseTable, ScoringRule
from psychotext.data.worths import with_worths
from psychotext.exceptions import DataError
from psychotext.findings import counted, quoted

_ABSENT = ("omitted", "not_reached", "missing")


def finished(table: ResponseTable, coding: Coding) -> ResponseTable:
    """The table with the user's rule and item table, and its items reversed and credited as they say."""
    rule = replace(
        table.rule,
        **{kind: sorted(label_set(getattr(coding, kind))) for kind in _ABSENT},  # type: ignore[arg-type]
        omitted_as=coding.omitted_as,
        not_reached_as=coding.not_reached_as,
        infer_not_reached=coding.infer_not_reached,
    )
    table = _under(table, rule)
    if coding.worths:
        table = with_worths(table, coding.worths, are_shares=coding.are_shares)
    if coding.item_table is None and coding.reverse is None:
        return table
    facts = pd.DataFrame(index=table.items)
    if coding.item_table is not None:
        facts = rows_for(coding.item_table, table.items).copy()
        table, facts.attrs = table.with_notes(understood(facts)), {}
    if coding.reverse is not None:
        named = Names(table.items).selected(coding.reverse, "reverse", "The test")
        facts["reversed"] = named | facts.get("reversed", False)
    table = replace(table, item_table=facts)
    if np.any(facts.get("reversed", False)):
        table = _reversed(table, facts, coding.max_score)
    return _credited(table, facts["credited"].to_numpy()) if np.any(facts.get("credited", False)) else table


def with_defaults(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Reading options, with a file's or a bank's codes and labels wherever the user has said nothing else."""
    given = {kind: label_set(options.get(kind)) for kind in _ABSENT}
    claimed = frozenset().union(*given.values())
    merged = {
        **options,
        **{kind: own | (label_set(defaults.get(kind)) - claimed) for kind, own in given.items()},
    }
    if defaults.get("categories") and isinstance(labels := options.get("labels") or {}, Mapping):
        merged["labels"] = {**labels, **defaults["categories"]}
    return merged


def with_rule(table: ResponseTable, rule: ScoringRule | None) -> ResponseTable:
    """Responses scored as a bank's were. How absent answers count is the user's to override."""
    if rule is None or table.is_final:
        return table
    own, rule = table.rule, rule.for_items(table.items)
    if not rule.describe():
        return table
    blank = None if own.meaning_of_blanks() else rule.meaning_of_blanks()
    if blank in ("omitted", "not_reached"):
        table = _with_blanks_as(table, mx.OMITTED if blank == "omitted" else mx.NOT_REACHED)
        own = replace(own, **{blank: ["", *getattr(own, blank)]})  # type: ignore[arg-type]
    own = replace(
        own,
        omitted_as=own.omitted_as or rule.omitted_as,
        not_reached_as=own.not_reached_as or rule.not_reached_as,
        infer_not_reached=own.infer_not_reached or rule.infer_not_reached,
    )
    table = _in_categories(_under(table, own), rule.categories)
    note = f"Scored by the bank's rule, except where an option says otherwise. {table.rule.describe()}"
    return table if note in table.reading_notes else table.with_notes(note)


def _under(table: ResponseTable, rule: ScoringRule) -> ResponseTable:
    codes = table.codes
    if rule.infer_not_reached and mx.is_dense(codes):
        past_last_answer = ~np.logical_or.accumulate((codes > 0)[:, ::-1], axis=1)[:, ::-1]
        codes = np.where(past_last_answer & (codes == mx.OMITTED), np.int8(mx.NOT_REACHED), codes)
    return replace(table, codes=codes, rule=rule, treatment=rule.treatment())


def _with_blanks_as(table: ResponseTable, code: int) -> ResponseTable:
    if table.n_blank_rows:
        raise DataError(
            f"The bank counts a blank as a skipped answer, but this log was read without its "
            f'{counted(table.n_blank_rows, "blank row")}. Read it with omitted="", or with missing="" to '
            "leave them out."
        )
    if table.blanks is None:
        return table
    return replace(table, codes=np.where(table.blanks, np.int8(code), table.codes), blanks=None)


def _reversed(table: ResponseTable, facts: pd.DataFrame, max_score: int | None) -> ResponseTable:
    """An item is turned round on the range of its labels, or else on that of the items of its subscale."""
    chosen = np.flatnonzero(facts["reversed"])
    if keyed := [table.items[item] for item in chosen if table.key and table.key[item]]:
        raise DataError(f"{quoted(keyed)} cannot both have a key and be reversed. Remove one of the two.")
    is_given = table.given_scores
    is_typical = is_given & is_given[2:].any(axis=0)  # items scored 0 and 1 say nothing about a rating scale
    for item, score, _ in table.stray_scores:
        is_typical[score, table.items.get_loc(item)] = False
    scales = pd.factorize(facts["scale"])[0] if "scale" in facts else np.zeros(len(facts))
    highest = (is_typical * np.arange(len(is_typical))[:, None]).max(axis=0)
    tops = pd.Series(highest).groupby(scales).transform("max").to_numpy()
    categories, by_range = {}, defaultdict(list)
    for item in chosen:
        if (own := table.rule.categories.get(str(table.items[item]))) is None:
            # Subscales that reach the same highest answer are taken to share one rating scale.
            scores = np.flatnonzero(is_given[:, item] | is_typical[:, tops == tops[item]].any(axis=1))
            stated = max_score or int(table.stated_scores[item])
            is_binary = is_given[0, item] and not is_given[2:, item].any() and not stated
            low, high = (0, 1) if is_binary or not is_typical.any() else (scores.min(), scores.max())
            # No rating scale starts at 2, though nobody may have chosen its lowest answer.
            own = {str(score): score for score in range(min(low, 1), (stated or high) + 1)}
        low, high = min(own.values()), max(own.values())
        categories[str(table.items[item])] = {text: low + high - score for text, score in own.items()}
        by_range[low, high].append(table.items[item])
    notes = [
        f"Reversed, on scores from {low} to {high}: {quoted(items, most=20)}."
        for (low, high), items in sorted(by_range.items())
    ]
    if len({high for _, high in by_range}) > 1 and max_score is None:
        notes[-1] += " If all items offer the same answers, give the highest with max_score= (--max-score)."
    return _in_categories(table, categories).with_notes(*notes)


def _credited(table: ResponseTable, is_credited: np.ndarray) -> ResponseTable:
    """Everyone who was shown the item gets its highest score."""
    highest = (mx.WRONG + table.full_scores.round().clip(1, mx.HIGHEST_SCORE)).astype(np.int8)
    codes = mx.with_values(
        table.codes, lambda codes, items: np.where(is_credited[items] & (codes != 0), highest[items], codes)
    )
    return replace(table, codes=codes).with_notes(
        f"Everyone is credited for {quoted(table.items[is_credited], most=20)}."
    )


def _in_categories(table: ResponseTable, categories: Mapping[str, Mapping[str, int]]) -> ResponseTable:
    """Give these items' values, as they were written, other scores."""
    changed = {
        position: categories[item]
        for position, item in enumerate(table.items.astype(str))
        if item in categories
        and categories[item] != table.rule.categories.get(item)
        and not (table.key and table.key[position])
    }
    if not changed:
        return table
    is_given, now = table.given_scores, dict(table.rule.categories)
    new_codes = np.tile(np.arange(mx.WRONG + len(is_given), dtype=np.int8), (len(table.items), 1))
    for position, wanted in changed.items():
        item = str(table.items[position])
        if item in now and not now[item].keys() & wanted.keys():
            continue  # the user's labels are in other words, such as another language's
        written = now.get(item, {str(score): score for score in range(len(is_given))})
        for score in np.flatnonzero(is_given[:, position]):
            texts = [text for text, own in written.items() if own == score]
            if not (known := [wanted[text] for text in texts if text in wanted]):
                raise DataError(
                    f'Item "{item}" has the value {quoted(texts)}, but its values can only be '
                    f"{quoted(list(wanted), most=12)}. Write the answers in those."
                )
            new_codes[position, mx.WRONG + score] = mx.WRONG + known[0]
        now[item] = wanted
    codes = mx.with_values(
        table.codes, lambda codes, items: np.where(codes > 0, new_codes[items, np.maximum(codes, 0)], codes)
    )
    return replace(table, codes=codes, rule=replace(table.rule, categories=now))

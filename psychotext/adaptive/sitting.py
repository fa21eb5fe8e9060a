"""One person's way through an adaptive test."""

import warnings
from collections.abc import Hashable, Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from psychotext.adaptive.exposure import Exposure
from psychotext.adaptive.pool import OPEN, RESTING
from psychotext.adaptive.rules import GOES_ON, REASONS, Rules, Step
from psychotext.adaptive.saved import SavedSitting
from psychotext.data.responses import ALREADY_SCORED
from psychotext.data.source import cell_text
from psychotext.exceptions import DataError, DataWarning, StorageError
from psychotext.files import write_files
from psychotext.findings import counted, quoted
from psychotext.irt.bank.record import BankRecord

_SAME_ESTIMATE = 1e-3  # standard deviations of ability
_IF_FROM_ONE = "The table of parameters does not say where its scores start: read it with lowest_score=."


class Sitting:
    """One person's adaptive test. `AdaptiveTest.start` and `AdaptiveTest.resume` give one."""

    def __init__(
        self,
        record: BankRecord,
        rules: Rules,
        exposure: Exposure | None,
        standing: np.ndarray,
        answers: Iterable[tuple[int, int | None]] = (),
        asked: int | None = None,
    ) -> None:
        self._record, self._rules, self._exposure = record, rules, exposure
        self._answers: list[tuple[int, int | None]] = []
        self._states = rules.begin(standing)
        for position, score in answers:
            self._record_answer(position, score)
        is_new = not self._answers and asked is None
        self._step = self._next_step() if is_new else rules.step(self._states)
        if asked is not None:
            # The person may have seen this item, so it stays even if the bank has since gained a better one.
            self._step.item[0] = asked

    def next_item(self) -> Hashable:
        """The item to ask now. It stays the same until it is answered.

        Returns
        -------
        id or None
            The item's id in the bank, or None once the sitting is done.
        """
        return None if self.done else self._record.items.index[self._step.item[0]]

    def answer(self, item: Hashable, score: float | str | None) -> None:
        """Record the answer to the item that was asked, and update the estimate.

        Parameters
        ----------
        item : id
            The item that `next_item` gave. Any other is an error, and changes nothing.
        score : int or None
            0 or 1, or the partial-credit score, as `ItemBank.score` takes it. None is an omission, which
            counts as the bank says: as the lowest score, unless it was calibrated with omissions as missing.
        """
        if self.done or str(item) != str(self.next_item()):
            raise DataError(self._why_not(item))
        position = int(self._step.item[0])
        self._record_answer(position, self._score_of(position, score))
        self._step = self._next_step()
        if self.done and not self._record.knows_lowest_score and 0 not in self.answers.to_numpy():
            warnings.warn(f"These scores were counted from 0. {_IF_FROM_ONE}", DataWarning, stacklevel=2)

    @property
    def done(self) -> bool:
        """Whether the sitting has ended."""
        return bool(self._step.reason[0] != GOES_ON)

    @property
    def stop_reason(self) -> str | None:
        """``"confident"``, ``"precise"``, ``"max_items"`` or ``"no_items"``; None until the end."""
        return REASONS[self._step.reason[0]] if self.done else None

    @property
    def theta(self) -> float:
        """The ability so far: the posterior mean (EAP)."""
        return float(self._step.theta[0])

    @property
    def se(self) -> float:
        """The standard error of `theta`: the posterior standard deviation."""
        return float(self._step.se[0])

    @property
    def answers(self) -> pd.Series:
        """The scores by item id, in the order asked. An omission is NaN."""
        items = self._record.items.index[[position for position, _ in self._answers]]
        answers = pd.Series([score for _, score in self._answers], items, float, "score")
        if self._record.rule.categories:
            answers.attrs[ALREADY_SCORED] = True
        return answers

    @property
    def result(self) -> dict[str, float | str | None]:
        """``theta``, ``se``, ``n``, ``stop_reason`` and ``meets_quotas``, as plain values.

        A bank with a reporting scale adds ``scale_score`` and ``scale_se``. One with cuts adds ``level`` and
        ``confidence``, which is the probability that the true ability lies in that level. These are None
        until an answer has counted.
        """
        step, rules = self._step, self._rules
        columns = {"meets_quotas": rules.content.is_met(self._states.counts)}
        columns |= self._record.reporting.columns(step.theta, step.se)
        if len(rules.thresholds):
            columns["confidence"] = rules.confidence(self._states, step.theta).clip(0, 1)
        facts = {"theta": self.theta, "se": self.se, "n": len(self._answers), "stop_reason": self.stop_reason}
        values = {name: column.tolist()[0] for name, column in columns.items()}
        is_counted = self._record.rule.omitted_as != "missing"
        if not any(is_counted or score is not None for _, score in self._answers):
            values |= dict.fromkeys(values.keys() - {"meets_quotas"})
        return facts | values

    def to_json(self) -> str:
        """The sitting as versioned JSON, for a service to keep between requests.

        Returns
        -------
        str
            What `AdaptiveTest.resume` takes.
        """
        ids = self._record.items.index
        return SavedSitting(
            self._rules.stopping._asdict(),
            {str(ids[position]): score for position, score in self._answers},
            None if self.done else str(self.next_item()),
            self.theta,
            self.se,
            [str(item) for item in ids[self._states.standing[0] == RESTING]],
        ).text()

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_json` to a file, whole or not at all.

        Parameters
        ----------
        path : path
            The file, which `AdaptiveTest.resume` reads.
        """
        write_files({Path(path): self.to_json()})

    def __repr__(self) -> str:
        state = f"done ({self.stop_reason})" if self.done else "under way"
        answers = counted(len(self._answers), "answer")
        return f"<Sitting: {state}, {answers}, theta {self.theta:.3f}, se {self.se:.3f}>"

    def _next_step(self) -> Step:
        """An item counts as exposed once it is chosen, since other sittings choose before it is answered."""
        if self._exposure is None:
            return self._rules.step(self._states)
        self._exposure.hold_back(self._states.standing, is_live=True)
        if (step := self._rules.step(self._states)).reason[0] == GOES_ON:
            self._exposure.count(step.item[0], len(self._answers))
        return step

    def _score_of(self, position: int, given: float | str | None) -> int | None:
        if not (text := cell_text(int(given) if isinstance(given, bool | np.bool_) else given)):
            return None
        item = self._record.items.index[position]
        scores = self._record.scores[position]
        # The calibration may have seen only some scores of a rating scale, which the other items then show.
        may_be_unseen = self._record.calibration is not None and scores[-1] > 1
        span = self._record.points if may_be_unseen else np.array(scores)
        own = {str(score): score for score in range(span.min(), span.max() + 1)}
        if text not in (known := self._record.rule.categories.get(str(item), own)):
            hint = "" if self._record.knows_lowest_score else f" {_IF_FROM_ONE}"
            raise DataError(
                f'Item "{item}" cannot have the score "{text}". Give one of {quoted(list(known), most=12)}, '
                f"or None for an omission.{hint}"
            )
        score = max((score for score in scores if score <= known[text]), default=scores[0])
        if score != known[text]:
            message = f'The bank lacks the score {known[text]} for item "{item}", so it counts as {score}.'
            warnings.warn(message, DataWarning, stacklevel=3)
        return score

    def _record_answer(self, position: int, score: int | None) -> None:
        if score is not None:
            category = self._record.scores[position].index(score)
        else:
            category = self._rules.pool.n_categories if self._record.rule.omitted_as == "missing" else 0
        self._rules.record(self._states, np.array([position]), np.array([category]))
        self._answers.append((position, score))

    def _why_not(self, item: Hashable) -> str:
        if str(item) in self.answers.index.astype(str):
            problem = "has been answered already"
        else:
            problem = "was not asked"
        now = "The sitting is over." if self.done else f'The item to answer is "{self.next_item()}".'
        return f'Item "{item}" {problem}. {now}'


def resumed_sitting(
    record: BankRecord, rules: Rules, exposure: Exposure | None, saved: SavedSitting, origin: str
) -> Sitting:
    """The saved answers are scored afresh, and must give the saved estimate."""

    def another_test(difference: str) -> StorageError:
        return StorageError(
            f"{origin} was begun on another test: {difference}. Resume it with the same bank and options."
        )

    for name, value in rules.stopping._asdict().items():
        if saved.stopping.get(name) != value:
            raise another_test(f"its {name} was {saved.stopping.get(name)}, not {value}")
    ids = record.items.index.astype(str)
    seen = [*saved.answers] if saved.next_item is None else [*saved.answers, saved.next_item]
    if lacking := [item for item in seen if item not in ids]:
        raise another_test(f"this one lacks {quoted(lacking)}")
    answers = [(ids.get_loc(item), score) for item, score in saved.answers.items()]
    for position, score in answers:
        if score is not None and score not in record.scores[position]:
            raise another_test(f'here item "{ids[position]}" has no score {score!r}')

    standing = np.full((1, len(ids)), OPEN, dtype=np.uint8)
    standing[0, ids.isin(saved.resting)] = RESTING
    asked = None if saved.next_item is None else ids.get_loc(saved.next_item)
    sitting = Sitting(record, rules, exposure, standing, answers, asked)
    if not np.allclose(
        [sitting.theta, sitting.se], [saved.theta, saved.se], 0, _SAME_ESTIMATE * rules.pool.unit
    ):
        raise another_test(f"its answers gave theta {saved.theta:.3f}, and here give {sitting.theta:.3f}")
    if sitting.done != (asked is None):
        raise another_test("it ended at another point")
    return sitting

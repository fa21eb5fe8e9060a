"""What the exports of marked quizzes have in common: points, chosen options, names and attempts."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from psychotext.data.coding.points import in_steps
from psychotext.data.formats.sheet import SUMMARIES, Sheet, Stated
from psychotext.data.names import made_unique, plain_name
from psychotext.data.source import as_numbers
from psychotext.exceptions import DataError
from psychotext.findings import counted, quoted

SKIPPED = "-"
_LONGEST_TITLE = 80


class Question(NamedTuple):
    """``points`` is blank where it was not shown, `SKIPPED` or a number; other text awaits marking."""

    title: str
    points: pd.Series
    worth: float | None = None  # by default the most that anyone earned
    answers: pd.Series | None = None


class Quiz(NamedTuple):
    """One row for each attempt. Rows that share their ``ids`` and name are attempts by one person."""

    platform: str
    details: pd.DataFrame  # the columns that are not questions
    questions: Sequence[Question]
    ids: Sequence[str] = ()  # columns of the details, the best first
    names: pd.Series | None = None
    order: pd.Series | None = None  # of the attempts in time, if not that of the rows
    form: str | None = None  # the column that says which version was sat
    notes: Sequence[str] = ()


def quiz_sheet(quiz: Quiz, path: Path, *, last_attempt: bool) -> Sheet:
    notes = [f"The file is {quiz.platform}.", *quiz.notes]
    details = quiz.details.set_axis(made_unique(quiz.details.columns), axis=1)
    if details.size and plain_name(heading := details.iloc[-1, 0]) in SUMMARIES:
        notes.append(f'The last row, "{heading}", is not a person.')
        details = details.iloc[:-1]
    if quiz.names is not None:
        details = details.rename(columns=lambda name: "name" if name.lower() == "name" else name)
        details["name"] = quiz.names.str.strip()
    details = details.loc[_counted_attempts(quiz, details, notes, last=last_attempt)]
    person = _person_column(details, quiz.ids)
    if person == "person":
        details["person"] = made_unique(details["name"].replace("", "unnamed"))

    titles = [textwrap.shorten(own.title, _LONGEST_TITLE, placeholder="...") for own in quiz.questions]
    titles = made_unique([*details.columns, *(title or "untitled" for title in titles)])[details.shape[1] :]
    shares, answers, categories = {}, {}, {}
    marking = _Marking()
    for title, question in zip(titles, quiz.questions, strict=True):
        chosen = None if question.answers is None else question.answers[details.index]
        if question.worth == 0:
            if chosen is not None:
                details[title] = chosen
            continue
        shares[title], steps = marking.shares(title, question, details.index)
        if len(steps) > 2:
            categories[title] = steps
        if chosen is not None:
            answers[title] = chosen.mask(shares[title] == SKIPPED, SKIPPED)
    if not len(details) or not shares:
        lacking = "question that is worth points" if len(details) else "finished attempt"
        raise DataError(f"{path} is {quiz.platform}, but has no {lacking}. Export a marked quiz.")
    scores = pd.DataFrame(shares, dtype=object)
    stated = Stated(
        items=list(shares), person=person, test=quiz.form, categories=categories, worths=marking.worths
    )
    if (scores == SKIPPED).any(axis=None):
        stated["omitted"] = SKIPPED
    return Sheet(
        pd.concat([details, scores], axis=1),
        (*notes, *marking.notes()),
        stated=stated,
        answers=pd.DataFrame(answers, dtype=object) if answers else None,
    )


class _Marking:
    """Turns points into shares of a question's worth, and remembers what has to be said about it."""

    def __init__(self) -> None:
        self.worths: dict[str, float] = {}
        self.has_guessed_worth = False
        self.unmarked: list[str] = []
        self.clipped: list[str] = []
        self.rounded: list[str] = []

    def shares(self, title: str, question: Question, rows: pd.Index) -> tuple[pd.Series, dict[str, int]]:
        """The cells, and the score of each share. Shares mean the same however many steps are in use."""
        written = question.points[rows]
        points = as_numbers(written, may_be_thousands=False)
        is_number = np.isfinite(points)
        worth = question.worth or float(points[is_number].max(initial=0)) or 1.0
        scores, n_steps, is_exact = in_steps(points[is_number].clip(0, worth), worth)
        steps = {f"{round(step / n_steps, 4):g}": step for step in range(n_steps + 1)}
        cells = np.full(len(rows), "", dtype=object)
        cells[is_number] = np.array(list(steps), dtype=object)[scores]
        is_skipped = (written == SKIPPED).to_numpy()
        if question.answers is not None:
            is_skipped = is_skipped | ((question.answers[rows] == "") & (written != "") & ~(points > 0))
        cells[is_skipped] = SKIPPED
        self.worths[title] = worth
        self.has_guessed_worth |= question.worth is None
        self.unmarked += [title] * bool(((written != "") & (cells == "")).any())
        self.clipped += [title] * bool(((points < 0) | (points > worth + 0.011)).any())
        self.rounded += [title] * (not is_exact)
        return pd.Series(cells, rows, dtype=object), steps

    def notes(self) -> list[str]:
        findings = {
            "Answers that are not yet marked are left out, in": self.unmarked,
            "Points below zero count as zero, and extra credit as full marks, in": self.clipped,
            "Points are rounded to tenths of the question's worth, in": self.rounded,
        }
        notes = [f"{finding} {quoted(titles)}." for finding, titles in findings.items() if titles]
        if len({round(worth, 1) for worth in self.worths.values()}) > 1:
            notes.append(
                "The questions are worth different points. These weights are not used in raw scores or in "
                "theta, where a question scores 0 or 1, or one for each step of partial credit. They do "
                "count in a pupil's points and per cent."
            )
        if self.has_guessed_worth and set(self.worths.values()) != {1}:
            notes.append(
                "The file does not say what each question is worth, so it is out of the most that anyone "
                "earned. Per cents are too high if there is one on which nobody had full marks."
            )
        return notes


def _counted_attempts(quiz: Quiz, details: pd.DataFrame, notes: list[str], *, last: bool) -> pd.Index:
    """Rows without an id are never taken for one person, since two pupils may share a name."""
    if quiz.order is not None:
        details = details.loc[quiz.order[details.index].sort_values(kind="stable").index]
    identity = details[[*quiz.ids, *["name"] * (quiz.names is not None)]]
    has_id = ~details[list(quiz.ids)].isin(["", "0"]).all(axis=1)
    is_repeat = has_id & identity.duplicated(keep="last" if last else "first") if has_id.any() else has_id
    if is_repeat.any():
        notes.append(
            f"Each person's {'last' if last else 'first'} attempt counts; "
            f"{counted(is_repeat.sum(), 'other attempt')} left out."
            + ' For the last, pass duplicates="last" (--duplicates last).'
            * (not last)
        )
    return details.index[~is_repeat].sort_values()


def _person_column(details: pd.DataFrame, ids: Sequence[str]) -> str | None:
    """The first column that tells everyone apart; else a new one, made of their names."""
    for name in ids:
        if details[name].is_unique and (details[name] != "").all():
            return name
    return "person" if "name" in details and (details["name"] != "").any() else None

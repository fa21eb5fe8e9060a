"""Moodle's grades report: details, "Grade/10.00", and then "Q. 1 /1.00" and so on, in any language.

Its responses report has "Response 1" and perhaps "Right answer 1" in place of the points.
"""

import re

import numpy as np
import pandas as pd

from psychotext.data.coding.spelling import number
from psychotext.data.formats.platforms.quiz import SKIPPED, Question, Quiz
from psychotext.data.names import plain_name
from psychotext.findings import counted, quoted

_GRADE = re.compile(r"\D+/\s?\d+([.,]\d+)?")
_QUESTION = re.compile(r"\D{0,15}?(\d\S*?)\.?\s[^\d/]{0,15}/\s?(\d+(?:[.,]\d+)?)")
_IDS = ("idnumber", "username", "id", "studentid")
_NAMES = ("firstname", "surname", "lastname")
_RESPONSE = re.compile(r"Response (\d+)")


def recognises(head: pd.DataFrame) -> bool:
    grade = _grade_position(head)
    # A teacher's own gradebook has its total after the questions, but does not head them as Moodle does.
    names = [name for at, name in enumerate(head.columns) if at > grade or name.startswith("Q. ")]
    return grade > 0 and any(_QUESTION.fullmatch(name) or name == "Right answer 1" for name in names)


def read(table: pd.DataFrame) -> Quiz:
    # Columns are told apart by their places below, and a teacher may have moved some.
    places = [0 if plain_name(name) in _NAMES else 2 if _QUESTION.fullmatch(name) else 1 for name in table]
    table = table.iloc[:, np.argsort(places, kind="stable")]
    grade, notes = _grade_position(table), []
    # Moodle puts an apostrophe before a minus sign, so that a spreadsheet takes it for text.
    table = (
        table.apply(lambda column: column.str.replace(r"^'(?=-)", "", regex=True)) if len(table) else table
    )
    pupils = table.iloc[:, :grade]
    # The closing rows of averages have a heading in place of a surname, and no other details.
    has_heading = pupils.apply(lambda column: column.str.contains("(?i) average$")).any(axis=1)
    is_average = has_heading | ((pupils != "").sum(axis=1) <= (grade > 3))
    is_average = is_average[::-1].cummin()[::-1]
    if is_average.any():
        notes.append(f"Averages, and not persons: {quoted(pupils[is_average].max(axis=1).tolist())}.")
    if (is_unfinished := table.iloc[:, grade] == SKIPPED)[~is_average].any():
        n_rows = is_unfinished[~is_average].sum()
        notes.append(f"Not finished or never begun, so left out: {counted(n_rows, 'attempt')}.")
    table = table[~is_average & ~is_unfinished]

    matches = {at: match for at, name in enumerate(table.columns) if (match := _QUESTION.fullmatch(name))}
    questions = [
        Question(f"Q{match[1]}", table.iloc[:, at], number(match[2]), table.get(f"Response {match[1]}"))
        for at, match in matches.items()
    ]
    report = "grades" if questions else "responses"
    if not questions:
        questions = [
            _marked(table, match[1]) for name in table.columns if (match := _RESPONSE.fullmatch(name))
        ]
        notes.append("A response is right only if it equals the right answer. The grades report has points.")
    details = table.iloc[:, : grade + 1]
    ids = [name for name in details.columns if plain_name(name) in _IDS]
    ids += [name for name, column in details.items() if column.str.fullmatch(r"\S+@\S+").any()]
    first, second = details.iloc[:, 0], details.iloc[:, 1] if grade > 1 else ""
    names = first + " " + second if plain_name(details.columns[0]) == "firstname" else second + " " + first
    return Quiz(
        f"Moodle's {report} report", details, questions, ids, names, _start_times(details), notes=notes
    )


def _marked(table: pd.DataFrame, question: str) -> Question:
    """A question without a right answer, such as an essay, is worth nothing here."""
    chosen = table[f"Response {question}"]
    right = table.get(f"Right answer {question}", pd.Series(SKIPPED, table.index))
    points = (chosen == right).astype(int).astype(str).mask(chosen == SKIPPED, SKIPPED)
    return Question(f"Q{question}", points, int(not right.isin(["", SKIPPED]).all()), chosen)


def _grade_position(table: pd.DataFrame) -> int:
    return next((at for at, name in enumerate(table.columns) if _GRADE.fullmatch(name)), -1)


def _start_times(details: pd.DataFrame) -> pd.Series | None:
    """In other languages than English the order of the rows has to do."""
    started = details.get("Started on", details.get("Started"))
    times = None if started is None else pd.to_datetime(started, format="mixed", errors="coerce", utc=True)
    return None if times is None or times.isna().any() else times

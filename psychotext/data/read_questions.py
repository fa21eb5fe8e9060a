"""Read questions from a file."""

from os import PathLike
from pathlib import Path

from psychotext.data.question_records import parse_records
from psychotext.data.questions import Questions
from psychotext.data.records import read_records
from psychotext.exceptions import OptionError


def read_questions(path: str | PathLike[str]) -> Questions:
    """Read questions from JSON lines, a JSON list or a CSV file, gzipped or not.

    The fields are those of `Questions.from_records`; any others are ignored. In a CSV file the options
    are the columns ``option_a``, ``option_b`` and so on. `Questions.notes` says what was understood.
    """
    if not isinstance(path, str | PathLike):
        raise OptionError("read_questions takes a path. For data in memory use Questions.from_records.")
    return Questions(*parse_records(str(path), read_records(Path(path))))

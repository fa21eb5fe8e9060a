"""py-irt's JSON lines: {"subject_id": "m1", "responses": {"q1": 1, "q2": 0}}."""

from pathlib import Path

import pandas as pd

from psychotext.data.formats.json_records import Records
from psychotext.data.formats.sheet import Sheet
from psychotext.exceptions import DataError


def is_py_irt(records: Records) -> bool:
    return (
        bool(records)
        and isinstance(first := records[0][1], dict)
        and isinstance(first.get("responses"), dict)
    )


def py_irt_log(path: Path, records: Records) -> Sheet:
    """A subject on several lines is one person."""
    rows, lines = [], []
    for place, record in records:
        if not (
            isinstance(record, dict) and "subject_id" in record and isinstance(record.get("responses"), dict)
        ):
            raise DataError(
                f"{path}, {place}: not a subject. Write it as "
                f'{{"subject_id": "m1", "responses": {{"q1": 1}}}}.'
            )
        rows += [(record["subject_id"], item, score) for item, score in record["responses"].items()]
        lines += [int(place.split()[-1])] * len(record["responses"])
    return Sheet(
        pd.DataFrame(rows, lines, ["subject_id", "item", "score"], dtype=object), ("py-irt JSON lines.",)
    )

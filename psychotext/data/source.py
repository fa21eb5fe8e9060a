"""Where a table came from, for error messages."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from psychotext.exceptions import DataError
from psychotext.findings import quoted


@dataclass(frozen=True)
class Source:
    """A table's name. A file's table is indexed by line number."""

    name: str = "The table"
    is_file: bool = False

    def row(self, frame: pd.DataFrame, position: int) -> str:
        label = frame.index[position]
        return f"row {label}" if self.is_file else f'row "{label}"'

    def cell(self, frame: pd.DataFrame, position: int, column: object) -> str:
        return f'{self.name}, {self.row(frame, position)}, column "{column}"'

    def column(self, frame: pd.DataFrame, name: object, option: str) -> pd.Series:
        """The column that an option names."""
        if name not in frame.columns:
            raise DataError(
                f'{self.name} has no column "{name}". Its columns are {quoted(frame.columns, most=12)}; '
                f"name one of them with {option}= (--{option})."
            )
        return frame[name]

    def ids(self, frame: pd.DataFrame, name: object, option: str) -> tuple[np.ndarray, pd.Index]:
        """A column of ids as positions in its distinct values, in order of first appearance."""
        positions, distinct = pd.factorize(self.column(frame, name, option))
        distinct = pd.Index(np.asarray(distinct), name=option)
        blank = positions < 0
        if "" in distinct:
            blank |= positions == distinct.get_loc("")
        if blank.any():
            raise DataError(
                f"{self.cell(frame, int(blank.argmax()), name)}: the {option} id is blank. "
                "Fill it in or delete the row."
            )
        return positions, distinct

    def check_columns(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise DataError(f"{self.name} holds no responses. It needs a header and at least one row.")
        names = frame.columns.astype(str)
        if names.has_duplicates:
            raise DataError(
                f'{self.name} has more than one column "{names[names.duplicated()][0]}". '
                "Give each column its own name."
            )

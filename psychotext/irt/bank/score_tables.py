"""The table from raw score to reported score."""

import numpy as np
import pandas as pd

from psychotext.data.responses import as_table
from psychotext.irt.bank.abilities import ability_table
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.scoring.raw_scores import score_table


def has_table_by(record: BankRecord, method: str) -> bool:
    """EAP has a table for any model. Other methods need one pattern to stand for each raw score."""
    return method == "eap" or record.model.name in ("rasch", "1pl")


def table_by(record: BankRecord, method: str) -> pd.DataFrame:
    """By this method where it has a table, and otherwise by EAP."""
    table = score_table(record.form)
    table.index += record.credits.sum()
    table = table.assign(**record.reporting.columns(table["theta"].to_numpy(), table["se"].to_numpy()))
    if method == "eap" or not has_table_by(record, method):
        return table
    items = record.items.index[record.is_counted]
    patterns = pd.DataFrame(np.tri(len(items) + 1, len(items), -1), columns=items)
    scores = ability_table(record, as_table(patterns), method).set_axis(table.index)
    return table.assign(**scores[scores.columns.intersection(table.columns)])

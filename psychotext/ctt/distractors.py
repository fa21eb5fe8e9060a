"""Who chose each option of each item."""

import numpy as np
import pandas as pd

from psychotext.ctt.items import RestSums, Standing, ratio
from psychotext.data import matrix as mx
from psychotext.data.coding import MISSING_MARKS
from psychotext.data.table import whole_if_possible

OMITTED, NOT_REACHED, BLANK = "(omitted)", "(not reached)", "(blank)"


def distractor_table(standing: Standing) -> pd.DataFrame | None:
    """One row per item and option among the scored answers; None without raw answers."""
    table = standing.table
    if table.answers is None:
        return None
    keyed = frozenset().union(*table.key or ())
    chosen = [BLANK if text in MISSING_MARKS - keyed else text for text in table.options]
    names = np.array([*chosen, OMITTED, NOT_REACHED], dtype=object)

    codes = mx.at_cells(table.codes, table.codes)
    scores = table.treatment.apply(codes)
    options = mx.at_cells(table.answers, table.codes).astype(np.int64)
    options[codes == mx.OMITTED], options[codes == mx.NOT_REACHED] = len(names) - 2, len(names) - 1
    persons, items, options, scores = (part[scores > 0] for part in (*mx.cells(table.codes), options, scores))
    is_right = scores == mx.WRONG + table.item_maxima[items]
    choice, choices = pd.factorize(items * len(names) + options, sort=True)
    item_of, option_of = np.divmod(choices, len(names))

    def by_choice(values: np.ndarray) -> np.ndarray:
        return np.bincount(choice, values, minlength=len(choices))

    def by_item(sums: np.ndarray) -> np.ndarray:
        return np.bincount(item_of, sums)[item_of]

    weights, scale = table.weights[persons], standing.rest_scale[persons]
    rest = (standing.surplus[persons] - (scores - mx.WRONG - standing.means[items])) * scale
    sums = RestSums(*(by_choice(weights * term) for term in (scale > 0, rest, rest**2)))
    n = by_choice(weights)
    upper, lower = (by_choice(group[persons]) for group in standing.extreme_groups().T)
    return pd.DataFrame(
        {
            "is_key": by_choice(is_right) > by_choice(~is_right),
            "n": whole_if_possible(n),
            "proportion": ratio(n, by_item(n)),
            "point_biserial": sums.correlation_within(RestSums(*map(by_item, sums))),
            "upper": ratio(upper, by_item(upper)),
            "lower": ratio(lower, by_item(lower)),
        },
        index=pd.MultiIndex.from_arrays([table.items[item_of], names[option_of]], names=["item", "option"]),
    )

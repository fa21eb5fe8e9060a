"""Tables of item parameters, in and out, each labelled with its metric."""

from typing import Any

import numpy as np
import pandas as pd

from psychotext.exceptions import DataError, OptionError
from psychotext.findings import quoted
from psychotext.irt.models.base import ItemModel
from psychotext.irt.models.mixed import Mixed

METRIC = "logistic, D = 1"

_ALIASES = {"g": "c", "a1": "slope", "se_g": "se_c"}
_SCALED_BY_D = ["a", "se_a", "slope", "se_slope", "intercept", "se_intercept"]


def parameter_form(stored: pd.DataFrame, form: str, D: float) -> pd.DataFrame:
    """The stored parameters in the form and metric asked for, with a column ``D``."""
    if form not in ("difficulty", "slope-intercept"):
        raise OptionError(f'form must be "difficulty" or "slope-intercept", not {form!r}.')
    _check_scaling(D)
    if "part" in stored:
        if form != "difficulty":
            raise OptionError("The slope-intercept form is only for tests with one dichotomous model.")
        table = stored[shown_columns(stored, ["a", "b"])].copy()
        table[table.filter(regex=r"^(se_)?a\d*$").columns] /= D
        return table.assign(D=float(D))
    table = stored.assign(slope=stored["a"], se_slope=stored["se_a"], intercept=-stored["a"] * stored["b"])
    table[_SCALED_BY_D] /= D
    names = ["a", "b"] if form == "difficulty" else ["slope", "intercept"]
    return table[shown_columns(stored, names)].assign(D=float(D))


def shown_columns(stored: pd.DataFrame, leading: list[str]) -> list[str]:
    """The parameters and then their errors; the upper asymptote only if some item has one."""
    names = [*leading, *stored.filter(regex=r"^(c|[abc]\d+)$").columns]
    if "u" in stored and (stored["u"] != 1)[stored["u"].notna() | ("part" not in stored)].any():
        names.insert(len(leading) + 1, "u")
    return names + [f"se_{name}" for name in names]


def stored_columns(model: ItemModel) -> list[str]:
    return [
        *model.reported,
        *(f"se_{name}" for name in (*model.reported, *model.also_stored) if name != "part"),
    ]


def with_parts(table: pd.DataFrame, model: ItemModel) -> pd.DataFrame:
    """The columns that a bank of this model stores, for the items that it was made for."""
    stored = table.reindex(columns=stored_columns(model)).astype(float)
    return stored.assign(part=np.asarray(model.part_of_item, float)) if isinstance(model, Mixed) else stored


def read_parameters(table: Any, D: float | None) -> pd.DataFrame:
    """Stored parameters from a user's table. Columns are converted by their names, never by guess."""
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise DataError("Item parameters must be a DataFrame with one row per item.")
    table = table.set_index("item") if "item" in table.columns else table
    table = table.rename(columns=lambda name: _ALIASES.get(text := str(name).strip(), text))
    if "slope" in table.columns and "b" not in table.columns:
        table = table.rename(columns={"d": "intercept"})
    if table.columns.has_duplicates or table.index.astype(str).has_duplicates:
        raise DataError("The table of parameters repeats an item or a column. List each once.")
    if other := [name for name in ("d", "a2", "d1", "b1") if name in table.columns]:
        raise DataError(
            f'Column "{other[0]}" is ambiguous or belongs to another model. Name the columns a, b, c, u, '
            'or "slope" and "intercept" (mirt\'s a1 and d); the upper asymptote is "u".'
        )

    def numbers(name: str, default: float) -> pd.Series:
        if name not in table.columns:
            return pd.Series(default, index=table.index, dtype=float)
        values = pd.to_numeric(table[name], errors="coerce").astype(float)
        if (bad := ~np.isfinite(values) & table[name].notna()).any():
            raise DataError(
                f'Item "{bad.idxmax()}", column "{name}": "{table[name][bad].iloc[0]}" is not a number.'
            )
        return values

    has_intercept = {"slope", "intercept"} <= set(table.columns) and "b" not in table.columns
    if not has_intercept and "b" not in table.columns:
        raise DataError(
            f"The columns {quoted(table.columns)} do not name item parameters. "
            'Use a, b and optionally c and u; or "slope" and "intercept".'
        )
    scaling = _scaling(D, numbers("D", np.nan), default=1.0 if has_intercept else None)
    slope_name = "slope" if has_intercept or "a" not in table.columns else "a"
    slope = numbers(slope_name, 1.0)
    stored = pd.DataFrame(
        {
            "a": slope * scaling,
            "b": -numbers("intercept", np.nan) / slope if has_intercept else numbers("b", np.nan),
            "c": numbers("c", 0.0),
            "u": numbers("u", 1.0),
            "se_a": numbers(f"se_{slope_name}", np.nan) * scaling,
            **{f"se_{name}": numbers(f"se_{name}", np.nan) for name in "bcu"},
            "se_intercept": numbers("se_intercept", np.nan) * scaling,
        }
    ).rename_axis("item")
    _check_ranges(stored)
    return stored


def _scaling(D: float | None, labelled: pd.Series, default: float | None) -> float:
    stated = {*labelled.dropna(), *([] if D is None else [D])}
    if len(stated) > 1:
        raise DataError(f"The metric is stated in more than one way: D = {quoted(sorted(stated))}. Keep one.")
    scaling = stated.pop() if stated else default
    if scaling is None:
        raise DataError(
            "The table does not say which metric its slopes are in. Pass D=1 for the logistic metric "
            "(mirt, girth, psychotext) or D=1.702 for the normal one (often BILOG and published banks)."
        )
    _check_scaling(scaling)
    return scaling


def _check_scaling(D: float) -> None:
    if not 0 < D < np.inf:
        raise OptionError(f"D must be a positive number, usually 1 or 1.702, not {D!r}.")


def _check_ranges(stored: pd.DataFrame) -> None:
    calibrated = stored["b"].notna()
    for bad, problem in (
        (stored["a"] == 0, "its slope is zero. Leave the item out"),
        (
            calibrated & stored[["a", "c", "u"]].isna().any(axis=1),
            "a parameter is blank. Fill it in (c = 0 for none)",
        ),
        (
            (stored["c"] < 0) | (stored["u"] > 1) | (stored["c"] >= stored["u"]),
            "its asymptotes must satisfy 0 <= c < u <= 1. Give probabilities, not logits or per cent",
        ),
    ):
        if bad.any():
            raise DataError(f'Item "{bad.idxmax()}": {problem}.')
    if not calibrated.any():
        raise DataError("No item has a difficulty. Fill in the parameters of at least one.")


def simplest_model(stored: pd.DataFrame) -> str:
    """The name of the smallest model that holds these parameters."""
    known = stored.dropna(subset="b")
    if (known["u"] != 1).any():
        return "4pl"
    if (known["c"] != 0).any():
        return "3pl"
    return "2pl" if known["a"].nunique() > 1 else "rasch" if known["a"].iloc[0] == 1 else "1pl"

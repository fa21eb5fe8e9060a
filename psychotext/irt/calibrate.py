"""`fit_irt`: check the options, estimate, and review the result."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data.responses import as_table
from psychotext.exceptions import ConvergenceWarning, EstimateWarning, OptionError
from psychotext.findings import TITLES, quoted
from psychotext.irt.backends import get_backend
from psychotext.irt.estimation import Settings, estimate
from psychotext.irt.models import get_model
from psychotext.irt.models.base import ItemModel
from psychotext.irt.priors import resolve_priors
from psychotext.irt.results import IRTFit


def fit_irt(
    responses: Any,
    *,
    model: str = "3pl",
    priors: Any = "default",
    fixed: Any = None,
    weights: Any = None,
    backend: str = "auto",
    se: bool = True,
    tolerance: float = 1e-7,
    max_cycles: int = 2000,
) -> IRTFit:
    r"""Calibrate items by marginal maximum likelihood, or its mode under priors.

    .. math:: P(\text{right} \mid \theta) = c + \frac{u - c}{1 + e^{-a(\theta - b)}}

    Ability is standard normal, except that the Rasch model estimates its variance.

    Parameters
    ----------
    responses : Responses, DataFrame or 2-D array
        A DataFrame or array is persons x items of 0, 1 and NaN.
    model : {"rasch", "1pl", "2pl", "3pl", "4pl"}
        The item model.
    priors : "default", None or mapping
        None is plain maximum likelihood. A mapping such as ``{"c": Prior("beta", 6, 16), "b": None}``
        changes or drops single defaults.
    fixed : mapping or DataFrame, optional
        Values to hold, in the logistic metric: ``{"c": 0.25}`` for all items, ``{"b": {"q1": 0.0}}``
        for some, or a table by item id with NaN where a parameter is free.
    weights : Series by person id or sequence, optional
        Case weights or pattern counts, in place of any that the responses carry.
    backend : {"auto", "numpy"}
        What runs the E-step.
    se : bool
        Whether to compute standard errors from the observed information.
    tolerance : float
        Stop when the way left to go changes no item's curve by more than this, in standard
        deviations of one answer. Large problems run in single precision and stop at 1e-4.
    max_cycles : int
        The most EM cycles to run. A fit that needs more warns and has ``converged`` false.

    Examples
    --------
    >>> import psychotext as pt
    >>> fit = pt.fit_irt(pt.load_dataset("lsat6"), model="2pl", priors=None)
    >>> round(fit.log_likelihood, 3)
    -2466.653
    """
    item_model = get_model(model)
    if not tolerance > 0 or not isinstance(max_cycles, numbers.Integral) or max_cycles < 1:
        raise OptionError("tolerance must be above zero, and max_cycles a whole number of at least 1.")
    table = as_table(responses)
    if weights is not None:
        table = table.with_weights(weights)
    settings = Settings(
        model=item_model,
        priors=resolve_priors(priors, item_model.default_priors, item_model.prior_families),
        fixed=_fixed_by_item(fixed, item_model, table.items),
        backend=get_backend(backend),
        se=se,
        tolerance=tolerance,
        max_cycles=max_cycles,
    )
    fit = IRTFit(item_model, table, estimate(table, settings))
    _warn(fit.review)
    return fit


def _fixed_by_item(fixed: Any, model: ItemModel, items: pd.Index) -> dict[str, np.ndarray]:
    if fixed is None:
        return {}
    if not isinstance(fixed, Mapping | pd.DataFrame):
        raise OptionError('fixed must be a mapping such as {"c": 0.25}, or a table of parameters by item id.')
    ids = items.astype(str)
    by_item = {}
    for name, given in fixed.items():
        if name not in model.reported:
            raise OptionError(
                f'Cannot fix "{name}": the parameters are {quoted(model.reported)}. '
                'For single items write {"b": {"item id": 0.5}}.'
            )
        try:
            series = pd.Series(
                given, index=None if isinstance(given, Mapping | pd.Series) else ids, dtype=float
            )
        except (TypeError, ValueError) as error:
            raise OptionError(f'Fix "{name}" at one number, or at numbers by item id.') from error
        series.index = series.index.astype(str)
        if len(unknown := series.index.difference(ids)):
            raise OptionError(f'Cannot fix "{name}" of {quoted(unknown)}: the items are {quoted(ids)}.')
        if series.index.has_duplicates or np.isinf(series).any():
            raise OptionError(f'Fix "{name}" at one finite number per item.')
        by_item[name] = series.reindex(ids).to_numpy()
    return by_item


def _warn(review: pd.DataFrame) -> None:
    """One warning for an unfinished fit, and one for all else that was found."""
    unfinished = review["flag"] == "not_converged"
    for message in review["message"][unfinished]:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    if len(rest := review[~unfinished]):
        kinds = ", ".join(
            f"{TITLES[flag].lower()} ({count})" for flag, count in rest["flag"].value_counts().items()
        )
        more = f" See fit.review for the whole list: {kinds}." if len(rest) > 1 else ""
        warnings.warn(rest["message"].iloc[0] + more, EstimateWarning, stacklevel=3)

"""`fit_irt`: check the options, estimate, and review the result."""

import numbers
import warnings
from collections.abc import Hashable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psychotext.data.groups import with_groups
from psychotext.data.responses import Responses, as_table
from psychotext.data.table import ResponseTable, Weights
from psychotext.exceptions import ConvergenceWarning, EstimateWarning, OptionError
from psychotext.findings import TITLES
from psychotext.irt.bank.inheritance import reconciled
from psychotext.irt.bank.item_bank import ItemBank, record_of
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.calibration.estimation import Settings, estimate_on_scale
from psychotext.irt.calibration.footprint import require_room_to_fit
from psychotext.irt.calibration.model_choice import advised_model, without_guessing
from psychotext.irt.calibration.options import (
    AbilityShape,
    Fixed,
    fixed_by_item,
    sampled,
    with_item_regression,
    with_population,
)
from psychotext.irt.calibration.results import IRTFit
from psychotext.irt.calibration.specification import ModelChoice, model_of_anchors, specify
from psychotext.irt.dimensions.fit import fit_dimensions, supported
from psychotext.irt.dimensions.model import Compensatory
from psychotext.irt.dimensions.structure import Dimensions, Rotation, Testlets, structure_of
from psychotext.irt.em.checkpoints import Checkpoints
from psychotext.irt.estep import BackendChoice, chosen_backend
from psychotext.irt.latent.covariates import CovariateChoice
from psychotext.irt.latent.survey import Survey
from psychotext.irt.models.priors import PriorChoice, resolve_priors


def fit_irt(
    responses: Responses | pd.DataFrame | np.ndarray,
    *,
    model: ModelChoice | None = None,
    priors: PriorChoice = "default",
    fixed: Fixed | None = None,
    weights: Weights = None,
    groups: ArrayLike | bool | None = None,
    reference: Hashable = None,
    anchors: ItemBank | None = None,
    text_priors: pd.DataFrame | None = None,
    dimensions: Dimensions = None,
    rotation: Rotation | None = None,
    testlets: Testlets = None,
    bifactor: bool = False,
    covariates: CovariateChoice | None = None,
    ability: AbilityShape = "normal",
    survey: Survey | None = None,
    item_covariates: CovariateChoice | None = None,
    item_residual: bool = False,
    backend: BackendChoice = "auto",
    device: str = "auto",
    checkpoints: str | PathLike[str] | None = None,
    se: bool = True,
    tolerance: float = 1e-7,
    max_cycles: int = 2000,
) -> IRTFit:
    r"""Calibrate items by marginal maximum likelihood, or its mode under priors.

    .. math:: P(\text{right} \mid \theta) = c + \frac{u - c}{1 + e^{-a(\theta - b)}}

    Ability is standard normal, except that the Rasch and partial credit models estimate its variance,
    and anchors free its mean and variance.

    Parameters
    ----------
    responses : Responses, DataFrame or 2-D array
        A DataFrame or array is persons x items of scores and NaN.
    model : str or mapping, optional
        ``"rasch"``, ``"1pl"``, ``"2pl"``, ``"3pl"`` or ``"4pl"`` for right and wrong; ``"grm"``,
        ``"gpcm"``, ``"pcm"``, ``"rsm"`` (rating scale) or ``"nominal"`` for partial credit; one of each,
        such as ``"3pl+gpcm"``; or a name for every item id. By default it is the anchors' model, the Rasch
        model with ``item_covariates``, and otherwise the 3PL. ``"auto"`` is the largest usual model that
        the data can bear, and is the default for labels, fractions of a point, or stated points.
    priors : "default", None or mapping
        None is plain maximum likelihood. A mapping such as ``{"c": Prior("beta", 6, 16), "b": None}``
        changes or drops single defaults. Where the defaults of many items would outweigh few persons,
        they move to suit the data; the fit's ``priors`` are those that were used.
    fixed : mapping or DataFrame, optional
        Values to hold, in the logistic metric: ``{"c": 0.25}`` for all items, ``{"b": {"q1": 0.0}}``
        for some, or a table by item id with NaN where a parameter is free.
    weights : Series by person id or sequence, optional
        Counts of persons, in place of any that the responses carry. For sampling weights, use ``survey``.
    groups : Series by person id, sequence, "test" or False, optional
        Groups with their own mean and variance; by default those that the responses were read with.
        With ``"test"``, each sitting of a test has its own ability. Under priors, ten or more groups
        share strength, and the typical one is standard normal.
    reference : str or number, optional
        The group that is standard normal; by default the first by name.
    anchors : ItemBank, optional
        Its items are held at their values, and so put the others on its scale. Those whose ``source``
        is text, or both, are not held: their estimate so far is their prior. The fit takes over the bank's
        reporting scale and cuts, and flags anchors that have drifted.
    text_priors : DataFrame, optional
        Predictions of b from text, with ``difficulty`` and ``sd`` by item id. Each becomes its item's
        prior, and an item that nobody has answered enters the bank on that alone.
    dimensions : mapping, Series, DataFrame, str or int, optional
        Several correlated abilities: each item's dimension by item id (a list, or names between semicolons,
        for an item of several), each dimension's items, a table of items x dimensions with 0 and 1, or the
        name of a column of the item table. A number asks for an exploratory model. See
        :doc:`/guides/dimensions`.
    rotation : {"oblimin", "varimax", "none"}, optional
        For an exploratory model; by default oblimin.
    testlets : mapping, Series, str or False, optional
        Each item's passage by item id, or the name of a column of the item table. By default it is the
        column ``passage``, if there is one; False ignores that.
    bifactor : bool
        Whether each item has a slope of its own on its testlet, in place of one variance for the testlet.
    covariates : DataFrame by person id, or names of kept columns, optional
        Regress ability on these. Text and categorical columns get a term for each level but the first. See
        `IRTFit.regression` and :doc:`/guides/populations`.
    ability : {"normal", "histogram"}
        The distribution of ability. The shape of a histogram is estimated with the items.
    survey : Survey, optional
        Sampling weights, with any replicates or clusters.
    item_covariates : DataFrame by item id, or names of columns of the item table, optional
        Explain the difficulties by these, in the linear logistic test model. See `IRTFit.item_regression`
        and :doc:`/guides/item_covariates`.
    item_residual : bool
        Whether each difficulty has a normal residual around that regression.
    backend : {"auto", "numpy", "torch", "dask"} or dask.distributed.Client
        What runs the E-step. ``"auto"`` is the cluster that holds the responses, if one does; a CUDA GPU
        from 20 million answers on; and otherwise numpy. ``"dask"`` uses the current client, or starts a
        local cluster for the fit.
    device : str
        For torch: ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
    checkpoints : path, optional
        A folder in which the fit saves its state every ten seconds, and when it is interrupted. The same
        call then resumes.
    se : bool
        Whether to compute standard errors from the observed information.
    tolerance : float
        Stop when the way left to go changes no item's curve by more than this, in standard
        deviations of one answer. Large problems run in single precision, and stop at 1e-4 once no
        parameter moves by more than 0.0004.
    max_cycles : int
        The most EM cycles to run. A fit that needs more warns and has ``converged`` false.

    Returns
    -------
    IRTFit
        The calibrated bank, with the responses and the measures of fit. With dimensions or testlets it is
        a `MultidimensionalFit`.

    References
    ----------
    Bock and Aitkin (1981). Marginal maximum likelihood estimation of item parameters: application of an EM
    algorithm. *Psychometrika*, 46, 443-459.

    Examples
    --------
    >>> import psychotext as pt
    >>> fit = pt.fit_irt(pt.load_dataset("lsat6"), model="2pl", priors=None)
    >>> round(fit.log_likelihood, 3)
    -2466.653
    """
    if not tolerance > 0 or not isinstance(max_cycles, numbers.Integral) or max_cycles < 1:
        raise OptionError("tolerance must be above zero, and max_cycles a whole number of at least 1.")
    table = as_table(responses, None if isinstance(responses, Responses) else groups)
    if weights is not None:
        table = table.with_weights(weights)
    if isinstance(responses, Responses):
        table = with_groups(table, groups)
    table, sample = sampled(table, survey)
    if anchors is not None and not isinstance(anchors, ItemBank):
        raise OptionError(
            "anchors must be a bank or a fit. For a table of parameters, use ItemBank.from_frame."
        )
    table, bank = (table, None) if anchors is None else reconciled(table, record_of(anchors))
    if reference is not None and (table.groups is None or anchors is not None):
        raise OptionError(
            "reference= names one of the groups, and is not for use with anchors, which set the scale."
        )

    structure = structure_of(
        table.items,
        table.item_table,
        dimensions=dimensions,
        rotation=rotation,
        testlets=testlets,
        bifactor=bifactor,
    )
    for_one_ability = {
        "anchors= (--anchors)": anchors is not None,
        "text_priors= (--text-priors)": text_priors is not None,
        "covariates= (--covariates)": covariates is not None and bool(structure and structure.rotation),
        'ability="histogram" (--ability)': ability == "histogram",
        "item_covariates= (--item-covariates)": item_covariates is not None,
        f"the backend {backend!r} (--backend)": backend not in ("auto", "numpy"),
        "device= (--device)": device != "auto",
    }
    table, structure = supported(table, structure, for_one_ability)
    backend = backend if structure is None else "numpy"

    def fitted(model: ModelChoice) -> IRTFit:
        spec = with_population(
            replace(specify(table, model, bank, text_priors), survey=sample), covariates, ability
        )
        with_priors = spec.model if structure is None else Compensatory(spec.model, structure)
        resolved = resolve_priors(priors, with_priors.default_priors, with_priors.prior_families)
        held = fixed_by_item(fixed, spec.model, spec.responses.items)
        spec = with_item_regression(spec, item_covariates, has_residual=item_residual, fixed=held)
        require_room_to_fit(spec, se=se)

        def identity() -> list[Any]:
            parameters = spec.parameter_table(np.ones(len(spec.scores)), held, {})
            known = [
                *spec.identity,
                *(structure.identity if structure else ()),
                parameters.start,
                parameters.free,
            ]
            return [*known, resolved, reference, tolerance]

        saved = Checkpoints(None if checkpoints is None else Path(checkpoints), identity)
        with chosen_backend(backend, device, table.codes) as factory, saved.saved_if_interrupted():
            settings = Settings(resolved, held, factory, se, tolerance, max_cycles, reference, saved)
            if structure is not None:
                return fit_dimensions(spec, structure, settings)
            return IRTFit(spec, estimate_on_scale(spec, settings))

    is_auto = isinstance(model, str) and model.strip().lower() == "auto"
    if model is None or is_auto:
        model = _default_model(table, bank, is_auto=is_auto, explains_items=item_covariates is not None)
    fit = fitted(model)
    if is_auto and bank is None and not fixed and (fit.review["flag"] == "no_guessing").any():
        fit = fitted(without_guessing(fit.model))
    _warn(fit.review)
    return fit


def _default_model(
    table: ResponseTable, anchors: BankRecord | None, *, is_auto: bool, explains_items: bool
) -> str:
    if explains_items:
        return "rasch"
    # Steps that come from labels or stated points are meant, where a bare 2 could be a slip.
    with_steps = table.items[table.item_maxima > 1].astype(str)
    is_auto = (
        is_auto
        or bool(table.worths)
        or (len(with_steps) > 0 and with_steps.isin(list(table.rule.categories)).all())
    )
    return (anchors and model_of_anchors(anchors)) or (advised_model(table) if is_auto else "3pl")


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

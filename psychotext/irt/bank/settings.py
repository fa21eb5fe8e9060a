"""What a bank holds beside its items, as plain values for a saved bank or a column of a table."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data.matrix import HIGHEST_SCORE
from psychotext.data.table import ScoringRule
from psychotext.irt.bank.record import BankRecord, Calibration
from psychotext.irt.bank.reporting import Reporting, Scale
from psychotext.irt.latent.population import SHAPE_POINTS, Population
from psychotext.irt.scoring.scores import scoring_method

# The settings of a bank that has nothing but items and a normal population.
NO_SETTINGS: Mapping[str, Any] = {
    "calibration": None,
    "shape": None,
    "groups": None,
    "scoring_rule": {},
    "scale": None,
    "cuts": {},
    "method": "eap",
    "linking_error": None,
}
_GROUP_COLUMNS = ["n", "mean", "sd", "se_mean", "se_sd"]


def settings_of(bank: BankRecord) -> dict[str, Any]:
    population, scale, unstated = bank.population, bank.reporting.scale, asdict(ScoringRule())
    groups = population.table()[_GROUP_COLUMNS].rename_axis("group").reset_index()
    return {
        "latent": {"distribution": distribution_of(population), "mean": population.mean, "sd": population.sd},
        "shape": None if population.shape is None else population.shape.tolist(),
        "calibration": bank.calibration and bank.calibration._asdict(),
        "groups": None if population.names is None else groups.to_dict("records"),
        "scoring_rule": {name: value for name, value in asdict(bank.rule).items() if value != unstated[name]},
        "scale": scale and asdict(scale),
        "cuts": dict(bank.reporting.cuts),
        "method": bank.reporting.method,
        "linking_error": bank.linking_error,
    }


def distribution_of(population: Population) -> str:
    return "normal" if population.shape is None else "histogram"


def fields_from(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `settings_of`, as fields of a record. Damage raises the usual built-in errors."""
    calibration, scale, error = (settings[name] for name in ("calibration", "scale", "linking_error"))
    reporting = Reporting(scale and Scale(**scale), method=scoring_method(settings.get("method", "eap")))
    return {
        "population": _population(settings["latent"], settings["groups"], settings.get("shape")),
        "calibration": calibration
        and Calibration(**calibration | {"n_persons": float(calibration["n_persons"] or np.nan)}),
        "rule": _rule(settings["scoring_rule"]),
        "reporting": reporting.with_cuts(settings["cuts"], None),
        "linking_error": None if error is None else float(error),
    }


def distinct_ids(rows: list[dict[str, Any]], key: str) -> pd.Index:
    ids = pd.Index([row[key] for row in rows], name=key)
    if not all(isinstance(row[key], str | int | float) for row in rows) or ids.astype(str).has_duplicates:
        raise ValueError(f"one of its {key} ids is repeated or blank")
    return ids


def _rule(stated: Mapping[str, Any]) -> ScoringRule:
    rule = ScoringRule(**stated)
    rule.treatment()
    codes = [*rule.omitted, *rule.not_reached, *rule.missing]
    scores = [score for own in rule.categories.values() for score in own.values()]
    is_score = (type(score) is int and 0 <= score <= HIGHEST_SCORE for score in scores)
    if not (all(isinstance(code, str) for code in codes) and all(is_score)):
        raise ValueError("its scoring rule is impossible")
    return rule


def _population(
    latent: Mapping[str, Any], groups: list[dict[str, Any]] | None, shape: list[float] | None
) -> Population:
    population = Population.normal(latent["mean"], latent["sd"])
    if groups is not None:
        population = Population.from_table(pd.DataFrame(groups, distinct_ids(groups, "group")))
    if shape is not None:
        densities = np.array(shape, dtype=float)
        if densities.shape != SHAPE_POINTS.shape or not np.isfinite(densities).all():
            raise ValueError("its histogram is not whole")
        population = replace(population, shape=densities)
    is_possible = (population.sds > 0).all() and (population.sizes >= 0).all() and population.sizes.any()
    if not (is_possible and math.isfinite(population.mean + population.sd)):
        raise ValueError("its ability distribution is impossible")
    return population

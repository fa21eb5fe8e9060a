"""Item banks as versioned JSON."""

import math
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from psychotext.data.table import whole_if_possible
from psychotext.files import write_files
from psychotext.irt.bank import Calibration, ItemBank
from psychotext.irt.latent import Latent
from psychotext.irt.models import get_model
from psychotext.irt.priors import Prior
from psychotext.storage.documents import document_text, number

BANK_FORMAT = "psychotext item bank"
BANK_VERSION = 1


def bank_text(bank: ItemBank) -> str:
    return document_text(
        BANK_FORMAT,
        BANK_VERSION,
        {
            "model": bank.model,
            "metric": {"link": "logistic", "D": 1},
            "latent": {"distribution": "normal", **asdict(bank._latent)},
            "priors": {name: asdict(prior) for name, prior in bank.priors.items()},
            "calibration": None if bank._calibration is None else bank._calibration._asdict(),
            "items": bank._stored.reset_index().to_dict("records"),
        },
    )


def save_bank(bank: ItemBank, path: str | PathLike[str]) -> None:
    write_files({Path(path): bank_text(bank)})


def bank_from(content: dict[str, Any]) -> ItemBank:
    if content["format_version"] != BANK_VERSION or content["metric"] != {"link": "logistic", "D": 1}:
        raise ValueError("its version or metric is unknown")
    model = get_model(content["model"])
    latent = Latent(number(content["latent"]["mean"]), number(content["latent"]["sd"]))
    if not (math.isfinite(latent.mean) and latent.sd > 0):
        raise ValueError("its ability distribution is impossible")

    rows = content["items"]
    ids = pd.Index([row["item"] for row in rows], name="item")
    if not all(isinstance(row["item"], str | int | float) for row in rows) or ids.astype(str).has_duplicates:
        raise ValueError("an item id is repeated or blank")
    names = [*model.reported, *(f"se_{name}" for name in (*model.reported, *model.also_stored)), "n"]
    stored = pd.DataFrame(
        {name: [number(row[name]) for row in rows] for name in names}, index=ids, dtype=float
    )
    stored = stored.assign(
        n=whole_if_possible(stored["n"].to_numpy()), flags=[str(row["flags"]) for row in rows]
    )

    reported = stored[list(model.reported)].to_numpy()
    calibrated = ~np.isnan(reported).any(axis=1)
    if not calibrated.any():
        raise ValueError("it has no calibrated item")
    if (impossible := calibrated & ~model.is_possible(reported)).any():
        raise ValueError(f'item "{ids[impossible][0]}" has impossible parameters')

    calibration = content["calibration"]
    if calibration is not None:
        calibration = Calibration(number(calibration["n_persons"]), bool(calibration["converged"]))
    priors = {name: Prior(**prior) for name, prior in content["priors"].items()}
    return ItemBank(model, stored, latent, priors, calibration)

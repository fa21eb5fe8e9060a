"""Fit the model, with the subscales and passages that the item table implies as far as the options allow.

Where they cannot be in the one model, further fits say what can still be said about them.
"""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import click

from psychotext.cli.banks import with_reporting
from psychotext.ctt.kinds import is_scored, kind_of, scored_table, subscales
from psychotext.data.responses import Responses
from psychotext.data.table import ResponseTable
from psychotext.exceptions import DataError, IdentificationError, OptionError
from psychotext.findings import quoted
from psychotext.irt.bank.item_bank import record_of, with_method
from psychotext.irt.calibration.fit import fit_irt
from psychotext.irt.calibration.results import IRTFit
from psychotext.irt.dimensions.results import MultidimensionalFit
from psychotext.irt.scoring.scores import Method

_REFUSALS = (OptionError, IdentificationError)
_FEWEST_ITEMS_ALONE = 3


@dataclass
class Fits:
    """The calibration; each subscale's own, and one with testlets, where the calibration lacks them."""

    fit: IRTFit
    subscale_fits: dict[Hashable, IRTFit] = field(default_factory=dict)
    testlet_fit: MultidimensionalFit | None = None


def fitted(
    table: ResponseTable, arguments: Mapping[str, Any], reporting: Mapping[str, Any], method: Method
) -> Fits:
    """``arguments`` are those of `fit_irt`, and ``reporting`` is the scale and the cuts to be added."""
    arguments = dict(arguments)
    needs_ordinary_model = bool(reporting) or method != "eap"
    if needs_ordinary_model and arguments.get("dimensions", 1) != 1:
        raise click.UsageError(
            "A reporting scale, cuts and a --method other than eap are for one ability. Leave them out, or "
            "leave out --dimensions."
        )
    has_traits = "dimensions" not in arguments and "anchors" not in arguments and _has_traits(table)
    has_passages = "testlets" not in arguments and not arguments["bifactor"] and _has_passages(table)
    if has_traits and not needs_ordinary_model:
        with suppress(*_REFUSALS):
            fit = fit_irt(Responses(table), **arguments, dimensions="scale")
            click.echo("  Each subscale is a dimension of its own. For a single one, pass --dimensions 1.")
            return Fits(fit)
    if has_passages and needs_ordinary_model:
        arguments["testlets"] = False
        note = (
            "The scores take the items of a passage as independent, as anchoring, the table of raw scores "
            "and classification need."
        )
        if is_scored(table).all() and table.groups is None and method == "eap":
            note += " To allow for the passages, pass --testlets passage."
        table = table.with_notes(note)

    fit = with_reporting(fit_irt(Responses(table), **arguments), reporting)
    is_reported = not isinstance(fit, MultidimensionalFit) and record_of(fit).reporting
    fits = Fits(with_method(fit, method) if is_reported else fit)
    shared = {name: arguments[name] for name in ("priors", "survey", "max_cycles", "se") if name in arguments}

    def refit(part: ResponseTable, **options: Any) -> IRTFit:
        return fit_irt(Responses(part), model=fits.fit.model, **shared, **options)

    if has_traits:
        scale = {name: value for name, value in reporting.items() if name != "cuts"}
        own = _subscale_fits(table, lambda part: refit(part, reference=arguments.get("reference")))
        fits.subscale_fits = {name: with_reporting(fit, scale) for name, fit in own.items()}
    elif has_passages and not isinstance(fits.fit, MultidimensionalFit):
        with suppress(*_REFUSALS):
            fit = refit(scored_table(table), testlets="passage", groups=False, fixed=arguments.get("fixed"))
            fits.testlet_fit = fit if isinstance(fit, MultidimensionalFit) else None
    return fits


def _has_traits(table: ResponseTable) -> bool:
    """An exam has one total, whatever its parts, but a questionnaire's subscales measure different things."""
    return kind_of(table) == "questionnaire" and len(set(subscales(table)) - {""}) > 1


def _has_passages(table: ResponseTable) -> bool:
    if table.item_table is None or "passage" not in table.item_table:
        return False
    return bool(table.item_table["passage"].replace("", None).dropna().duplicated().any())


def _subscale_fits(table: ResponseTable, fit: Callable[[ResponseTable], IRTFit]) -> dict[Hashable, IRTFit]:
    fits, parts = {}, {name: part for name, part in subscales(table).items() if name != ""}
    for name, part in parts.items():
        if is_scored(part).sum() >= _FEWEST_ITEMS_ALONE:
            with suppress(*_REFUSALS, DataError):
                fits[name] = fit(part)
    if left_out := [name for name in parts if name not in fits]:
        click.echo(f"  Too few usable items for a theta, so only the mean and the sum: {quoted(left_out)}.")
    return fits

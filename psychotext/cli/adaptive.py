"""``psychotext adaptive``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from psychotext.cli import blueprint
from psychotext.cli.banks import ability_options, read_answers, reporting_options, with_reporting
from psychotext.cli.options import (
    EXISTING_FILE,
    FILE_OR_FOLDER,
    FOLDER,
    SectionedCommand,
    section,
    seed_option,
    taken,
)
from psychotext.cli.reading import reading_options
from psychotext.cli.writing import claim, overwrite_option

if TYPE_CHECKING:
    from psychotext.adaptive.simulation import AdaptiveSimulation

_NAMES = ("summary.csv", "by_ability.csv", "persons.csv", "answers.csv", "exposure.csv", "report.html")
_RULES = ("max_items", "min_items", "se", "confidence", "quotas", "enemies", "max_exposure")


@click.group()
def adaptive() -> None:
    """Try out an adaptive test on a bank.

    \b
    Example:
      psychotext adaptive simulate bank.json --se 0.3 --out adaptive
    """


@adaptive.command(cls=SectionedCommand)
@click.argument("bank", type=EXISTING_FILE)
@section("Output")
@click.option("--out", type=FOLDER, required=True, help="Folder for the results.")
@overwrite_option
@section("The test")
@click.option("--max-items", type=click.IntRange(1), default=30, show_default=True, help="Longest sitting.")
@click.option("--min-items", type=click.IntRange(1), default=1, show_default=True, help="Shortest sitting.")
@click.option("--se", type=float, help="Stop once the standard error of theta is this small.")
@click.option("--confidence", type=float, help="Stop once pass or fail is this probable, such as 0.95.")
@click.option(
    "--max-exposure", type=float, help="The largest share of sittings that see an item, such as 0.2."
)
@click.option(
    "--quota",
    "quotas",
    multiple=True,
    callback=blueprint.parsed_quotas,
    metavar="COLUMN=VALUE:N[-M|%]",
    help="Items per sitting, by a column of --item-table. May be repeated.",
)
@blueprint.enemies_option
@blueprint.predicted_option
@section("The persons")
@click.option(
    "--persons",
    "n_persons",
    type=click.IntRange(1),
    default=2000,
    show_default=True,
    help="How many to simulate.",
)
@click.option("--replay", type=FILE_OR_FOLDER, help="Real answers to use instead.")
@seed_option
@section("The scale and cuts", reporting_options, ability_options)
@section("The item table, and reading the file of --replay", reading_options)
def simulate(
    bank: Path,
    out: Path,
    predicted: Path | None,
    n_persons: int,
    replay: Path | None,
    seed: int,
    reporting: dict[str, Any],
    ability: dict[str, Any],
    **options: Any,
) -> None:
    """Give an adaptive test to simulated persons, or replay real answers.

    Reports the length, bias and error by ability, and each item's exposure. --item-table holds the
    quotas' columns and any column of enemies, and --exclude names items not to ask.

    \b
    Example:
      psychotext adaptive simulate bank.json --se 0.3 --max-exposure 0.25 --out adaptive
    """
    from psychotext.adaptive.design import AdaptiveTest
    from psychotext.storage import load_bank

    rules = taken(options, *_RULES)
    _refuse_unused(
        ["n_persons"] if replay else [name for name in options if name not in ("item_table", "exclude")]
    )
    destination = claim(out, _NAMES)
    pool = with_reporting(blueprint.with_predicted(load_bank(bank, **ability), predicted), reporting)
    # In a replay, --exclude may also name a column of the answers that is no item of the bank.
    ids = pool.items.index.astype(str)
    columns = [name for name in options["exclude"] if replay and name not in ids]
    left_out = [name for name in options["exclude"] if name not in columns]
    responses = None if replay is None else read_answers(replay, pool, options | {"exclude": tuple(columns)})
    if responses is not None and options["item_table"] is not None:
        # One form's table does not describe the rest of the bank, and nobody here answered those items.
        left_out += list(ids.difference(responses.items.astype(str)))
    attributes = blueprint.read_attributes(options["item_table"])
    test = AdaptiveTest(pool, items=attributes, exclude=left_out, **rules)
    if responses is None:
        result = test.simulate(n_persons=n_persons, seed=seed)
    else:
        result = test.replay(responses, seed=seed)
    destination.write(dict(zip(_NAMES, _contents(result, bank.name), strict=True)))
    click.echo(f"{result.summary()}\n\nReport: {(out / 'report.html').resolve()}")


def _refuse_unused(names: list[str]) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            hint = " The table of the items' attributes is --item-table." if option.name == "items" else ""
            where = "with" if context.params["replay"] else "without"
            raise click.UsageError(f"{option.opts[0]} has no effect {where} --replay.{hint}")


def _contents(result: "AdaptiveSimulation", title: str) -> list[str]:
    from psychotext.report.adaptive import adaptive_html
    from psychotext.serialise import csv_text

    tables = (
        result.overall.to_frame(),
        result.by_ability,
        result.persons,
        result.answers,
        result.exposure.to_frame(),
    )
    return [*map(csv_text, tables), adaptive_html(result, title=title)]

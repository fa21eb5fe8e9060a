"""``psychotext score``."""

from pathlib import Path
from typing import Any

import click

from psychotext.cli.banks import ability_options, read_answers, reporting_options, with_reporting
from psychotext.cli.options import EXISTING_FILE, FILE_OR_FOLDER, cluster, method_option, scheduler_option
from psychotext.cli.reading import reading_options
from psychotext.cli.writing import claim, overwrite_option

_OTHER_FORMATS = (".xls", ".ods", ".json", ".parquet", ".sav", ".dta", ".rds", ".html", ".pdf", ".gz", ".zip")


@click.command("score")
@click.argument("bank", type=EXISTING_FILE)
@click.argument("file", type=FILE_OR_FOLDER)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A .csv or .xlsx file."
)
@overwrite_option
@method_option
@click.option("--subscales", is_flag=True, help="Also score each subscale of the item table.")
@reporting_options
@ability_options
@scheduler_option
@reading_options
def score(
    bank: Path,
    file: Path,
    out: Path,
    *,
    method: Any,
    subscales: bool,
    reporting: dict[str, Any],
    ability: dict[str, Any],
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Score new responses on a calibrated bank.

    BANK is a bank.json, or a table of parameters such as mirt's. Items are matched by id.
    Blanks, labels and reversed items count as in the calibration, but a bank holds no key,
    so raw answers need --key again.

    \b
    Example:
      psychotext score results/bank.json new.csv --key key.csv --out scores.csv
    """
    from psychotext.findings import counted
    from psychotext.irt.bank.abilities import RULE_NOTE
    from psychotext.irt.dimensions.bank import items_of
    from psychotext.report.workbook import workbook_bytes
    from psychotext.serialise import csv_text
    from psychotext.storage import load_bank

    if (suffix := out.suffix.lower()) in _OTHER_FORMATS:
        raise click.UsageError(f"Scores are not written as {suffix}. Let --out end in .csv or .xlsx.")
    destination = claim(out.parent, [out.name])
    item_bank = with_reporting(load_bank(bank, **ability), reporting)
    method = method or items_of(item_bank).reporting.method
    with cluster(scheduler) as client:
        responses = read_answers(file, item_bank, reading | {"client": client})
        scores = item_bank.score(responses, method=method, subscales=subscales)
    destination.write(
        {out.name: workbook_bytes({"scores": scores}) if suffix == ".xlsx" else csv_text(scores)}
    )
    for note in scores.attrs.get("notes", ()):
        # Reading the answers has stated the rule, and perhaps the pretest items.
        if not note.startswith(RULE_NOTE) and not any(note in said for said in responses.notes):
            click.echo(f"  {note}")
    if subscales and not any(name.startswith("theta_") for name in scores):
        click.echo("  There are no subscales. Name them in the column scale of an --item-table.")
    for flag, count in scores["flags"][scores["flags"] != ""].value_counts().items():
        click.echo(f"  Flagged {flag}: {counted(count, 'person')}.")
    if "level" in scores:
        for level, count in scores["level"].value_counts(sort=False).items():
            click.echo(
                f"  {level}: {counted(count, 'person')} ({count / max(scores['level'].count(), 1):.1%})"
            )
    click.echo(f"{method.upper()} scores: {out.resolve()}")

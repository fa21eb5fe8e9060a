"""The labelled lines that describe a bank at the head of its summary."""

import pandas as pd

from psychotext.findings import counted, quoted
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.reporting import Scale
from psychotext.irt.bank.settings import distribution_of
from psychotext.irt.bank.tables import METRIC
from psychotext.irt.models.priors import describe_priors

_MOST_GROUPS_LISTED = 4
_ABILITY_IS = {
    "known": "",
    "assumed": " (assumed: the table of parameters did not state it)",
    "guessed": " (guessed from the items: the table of parameters did not state it)",
}


def bank_facts(bank: BankRecord) -> dict[str, str]:
    population, sources = bank.population, bank.items["source"].value_counts()
    facts = {
        "Model": f"{bank.model.title}, {counted(len(bank.items), 'item')}",
        "Metric": METRIC,
        "Priors": describe_priors(bank.priors),
        "Ability": f"{distribution_of(population)}, mean {population.mean:.4g}, "
        f"variance {population.sd**2:.4g}",
    }
    facts["Ability"] += _ABILITY_IS[bank.ability_is]
    pretest, reporting = bank.items.index[~bank.is_scored], bank.reporting
    optional = {
        "Groups": "" if population.names is None else _groups_text(population.table()),
        "Estimates from": ", ".join(f"{name} ({n:,})" for name, n in sources.items())
        * (list(sources.index) != ["responses"]),
        "Pretest items": quoted(pretest),
        "Credited items": quoted(bank.items.index[bank.is_credited]),
        "Scoring rule": bank.rule.describe(),
        "Reporting scale": "" if reporting.scale is None else _scale_text(reporting.scale),
        "Cuts": ", ".join(f"{name} from {cut:g}" for name, cut in reporting.cuts.items()),
        "Scored by": reporting.method.upper() * (reporting.method != "eap"),
        "Linking error": linking_error_text(bank),
    }
    return facts | {name: text for name, text in optional.items() if text}


def linking_error_text(bank: BankRecord) -> str:
    if (error := bank.linking_error) is None:
        return ""
    scale = bank.reporting.scale
    return f"{error:.3f} in theta" + (
        "" if scale is None else f", {round(scale.slope * error, 6):.3g} in scale scores"
    )


def _scale_text(scale: Scale) -> str:
    parts = {"at least": scale.low, "at most": scale.high, "in steps of": scale.step or None}
    line = f"{scale.slope:.6g} * theta {'-' if scale.intercept < 0 else '+'} {abs(scale.intercept):.6g}"
    return ", ".join([line, *(f"{words} {value:g}" for words, value in parts.items() if value is not None)])


def _groups_text(groups: pd.DataFrame) -> str:
    if len(groups) > _MOST_GROUPS_LISTED:
        return f"{len(groups):,}, with means from {groups['mean'].min():.2f} to {groups['mean'].max():.2f}"
    return "; ".join(
        f"{row.Index}: mean {row.mean:.3g}, variance {row.variance:.3g}" for row in groups.itertuples()
    )

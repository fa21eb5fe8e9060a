"""`classification` and its result."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from psychotext.decisions.levels import Placement, information, level_shares
from psychotext.exceptions import OptionError
from psychotext.findings import Summarised, counted, facts_text, quoted
from psychotext.irt.bank.item_bank import ItemBank, record_of
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.score_tables import has_table_by, table_by
from psychotext.irt.latent.quadrature import Grid
from psychotext.irt.scoring.scores import METHODS

_SHOWN_SCORES = np.linspace(-3, 3, 25)  # the standard scores of the conditional table
_LEAST_SHARE_ANSWERED = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Summarised):
    """What `psychotext.classification` returns. Shares are of the bank's ability distribution.

    Attributes
    ----------
    accuracy : float
        The share of persons whose reported level is their true level.
    consistency : float
        The share who would get the same level from two independent sittings.
    kappa : float
        The consistency beyond chance: 0 if levels were drawn at random, and 1 if they always agreed.
    table : DataFrame
        True levels x reported levels: the share of persons in each cell.
    cuts : DataFrame
        By cut, as a decision of its own: the ``cut``, its ``theta``, the standard error ``se`` there (and
        ``scale_se``), and the lowest ``raw_score`` that reaches it in the score table. Then the shares
        expected to reach it (``pass_rate``), to do so undeservedly (``false_pass``) and to miss it
        undeservedly (``false_fail``), and its ``accuracy`` and ``consistency``.
    conditional : DataFrame
        By true ``theta``: the conditional standard error ``se``, which is 1 / sqrt(information); with a
        reporting scale, ``scale_score`` and ``scale_se``; the true ``level``; and the ``accuracy`` and
        ``consistency`` for a person of that ability.
    indices : DataFrame
        ``accuracy``, ``consistency`` and ``kappa`` by approach: ``pattern`` for estimates from the whole
        pattern of answers, ``rudner`` for Rudner's normal approximation, and ``lee`` for raw scores.
    method : str
        How persons are scored.
    notes : tuple of str
        Any reason why the figures may not describe the real candidates.
    """

    accuracy: float
    consistency: float
    kappa: float
    table: pd.DataFrame
    cuts: pd.DataFrame
    conditional: pd.DataFrame
    indices: pd.DataFrame
    method: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Classification: accuracy {self.accuracy:.3f}, consistency {self.consistency:.3f}>"

    def _facts(self) -> dict[str, str]:
        return {
            "Scored by": "raw score" if self.method == "sum" else self.method.upper(),
            "Accuracy": f"{self.accuracy:.1%} get their true level",
            "Consistency": f"{self.consistency:.1%} would get the same level twice (kappa {self.kappa:.2f})",
        }

    def _heading(self) -> str:
        return "\n".join([facts_text(self._facts()), *self.notes])

    def _shown(self) -> pd.DataFrame:
        return self.cuts


def classification(
    bank: ItemBank, *, method: Literal["eap", "map", "ml", "wle", "sum"] | None = None
) -> Classification:
    """Work out how often the bank's cuts place a person rightly, and how often they would do so alike twice.

    The figures are for a person who answers every scored item. For one form of a larger bank, call
    `ItemBank.select` first; for an adaptive test, use `AdaptiveTest.simulate`.

    Parameters
    ----------
    bank : IRTFit or ItemBank
        With cuts: see `ItemBank.with_cuts`.
    method : {"eap", "map", "ml", "wle", "sum"}, optional
        How persons are scored: as in `ItemBank.score`, which also gives the default, or by raw score through
        `ItemBank.score_table`. If the bank has groups, EAP and MAP take the prior of each person's own.

    Returns
    -------
    Classification
        Accuracy and consistency, overall and for each cut, with pass rates and conditional standard errors.

    Notes
    -----
    With :math:`p_k(\\theta)` the probability of being reported at level k, accuracy is the mean of
    :math:`p_k(\\theta)` at the true level, and consistency that of :math:`\\sum_k p_k(\\theta)^2`. Rudner
    takes the estimate to be normal, which is rough on a short test and ignores a prior. Lee uses the exact
    distribution of raw scores. For patterns, Lee's calculation is applied to the weighted sum of answers that
    decides on which side of a cut the estimate falls. Two cases are simulated instead, with a fixed seed: MAP
    under a histogram of ability, and ML with guessing on fewer than 30 items.

    References
    ----------
    Rudner (2005), Practical Assessment, Research & Evaluation, 10(13).

    Lee (2010), Journal of Educational Measurement, 47, 1-17.

    Examples
    --------
    >>> import numpy as np, pandas as pd, psychotext as pt
    >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"a": 1.5, "b": np.linspace(-2, 2, 40)}), D=1)
    >>> round(pt.classification(bank.with_cuts({"pass": -0.5})).accuracy, 2)
    0.92
    """
    record = _record_with_cuts(bank)
    method = record.reporting.method if method is None else method
    if not isinstance(method, str) or (scoring := method.lower()) not in (*METHODS, "sum"):
        raise OptionError(f"There is no scoring method {method!r}. Choose from {quoted([*METHODS, 'sum'])}.")
    form, reporting = record.form, record.reporting
    # Half the usual spacing, since an integral that ends at a cut needs more nodes than a whole one.
    usual = form.grid()
    grid = Grid.resolving(usual.reach / (usual.size - 1), usual.reach)
    placement = Placement(form, record.population, reporting.thresholds, grid)
    theta, shares = placement.theta, record.population.sizes / record.population.sizes.sum()
    # From here on, each pair of a group and an ability is one kind of person.
    weights = shares[:, None] * placement.priors
    in_level = (weights[..., None] * level_shares(theta, reporting.thresholds)).reshape(weights.size, -1)
    by_raw_score, raw_cuts = placement.by_raw_score()
    raw_cuts += record.credits.sum()
    if scoring not in ("eap", "sum") and has_table_by(record, scoring):
        by_score = table_by(record, scoring)["level"]
        raw_cuts = np.array([by_score.index[by_score >= name].min() for name in reporting.cuts])
    reaching = {
        "pattern": placement.by_pattern("eap" if scoring == "sum" else scoring),
        "rudner": placement.by_normal_errors(),
        "lee": by_raw_score,
    }
    by_approach = {name: _level_probabilities(each.reshape(len(each), -1)) for name, each in reaching.items()}
    indices = pd.DataFrame({name: _indices(each, in_level) for name, each in by_approach.items()}).T
    approach = "lee" if scoring == "sum" else "pattern"
    reported, levels = by_approach[approach], pd.Index(reporting.levels)
    joint = (reported @ in_level).T.clip(0)
    over_groups = (reported.reshape(-1, *weights.shape) * weights).sum(axis=1) / weights.sum(axis=0)
    return Classification(
        **indices.loc[approach].to_dict(),
        table=pd.DataFrame(joint / joint.sum(), levels.rename("true"), levels.rename("reported")),
        cuts=_by_cut(record, reported, in_level, raw_cuts),
        conditional=_by_ability(record, theta, over_groups),
        indices=indices.rename_axis("approach"),
        method=scoring,
        notes=_notes(record, scoring),
    )


def _record_with_cuts(bank: ItemBank) -> BankRecord:
    if not isinstance(bank, ItemBank):
        raise OptionError("classification takes a fit or a bank of one dimension, with cuts.")
    if not record_of(bank).reporting.cuts:
        raise OptionError('The bank has no cuts. Set them with bank.with_cuts({"pass": ...}), or --cut.')
    return record_of(bank)


def _level_probabilities(reaching: np.ndarray) -> np.ndarray:
    """Levels x abilities, from the probabilities of reaching each cut."""
    return -np.diff(np.minimum.accumulate(reaching.clip(0, 1)), axis=0, prepend=1, append=0)


def _indices(reported: np.ndarray, in_level: np.ndarray) -> dict[str, float]:
    """``reported`` is levels x abilities, and ``in_level`` each ability's weight in each true level."""
    prior = in_level.sum(axis=1)
    consistency, by_chance = (reported**2).sum(axis=0) @ prior, ((reported @ prior) ** 2).sum()
    kappa = (consistency - by_chance) / (1 - by_chance) if by_chance < 1 - 1e-9 else np.nan
    return {"accuracy": min(np.trace(reported @ in_level), 1), "consistency": consistency, "kappa": kappa}


def _by_cut(record: BankRecord, reported: np.ndarray, in_level: np.ndarray, raw: np.ndarray) -> pd.DataFrame:
    reporting, prior = record.reporting, in_level.sum(axis=1)
    fails, truly_fails = reported.cumsum(axis=0)[:-1], in_level.T.cumsum(axis=0)[:-1]
    false_pass = ((1 - fails) * truly_fails).sum(axis=1).clip(0)
    false_fail = (fails * (prior - truly_fails)).sum(axis=1).clip(0)
    columns = {
        "cut": list(reporting.cuts.values()),
        "theta": reporting.thresholds,
        **_errors(record, reporting.thresholds).filter(["se", "scale_se"]),
        "raw_score": pd.array(raw, "Int64"),
        "pass_rate": (1 - fails).clip(0) @ prior,
        "false_pass": false_pass,
        "false_fail": false_fail,
        "accuracy": 1 - false_pass - false_fail,
        "consistency": (fails**2 + (1 - fails) ** 2) @ prior,
    }
    return pd.DataFrame(columns).set_axis(pd.Index(list(reporting.cuts), name="level"))


def _by_ability(record: BankRecord, nodes: np.ndarray, reported: np.ndarray) -> pd.DataFrame:
    theta = record.population.mean + record.population.sd * _SHOWN_SCORES
    table, shown = _errors(record, theta), np.array([np.interp(theta, nodes, row) for row in reported])
    accuracy = shown[table["level"].cat.codes, np.arange(len(theta))]
    table = table.assign(accuracy=accuracy, consistency=(shown**2).sum(axis=0))
    return table.set_axis(pd.Index(theta, name="theta"))


def _errors(record: BankRecord, theta: np.ndarray) -> pd.DataFrame:
    se = np.maximum(information(record.form, theta), 1e-300) ** -0.5
    return pd.DataFrame({"se": se} | record.reporting.columns(theta, se))


def _notes(record: BankRecord, method: str) -> tuple[str, ...]:
    items, calibration, notes = record.items[record.is_counted], record.calibration, []
    if calibration and (share := items["n"].mean() / calibration.n_persons) < _LEAST_SHARE_ANSWERED:
        notes.append(
            f"These figures are for someone who answers all {counted(len(items), 'scored item')}, but the "
            f"persons calibrated answered {share:.0%} of them on average. Select one form's items for theirs."
        )
    if n_predicted := (items["source"] == "text").sum():
        notes.append(
            f"The difficulty of {counted(n_predicted, 'item')} was predicted from text and is taken as "
            "exact, so these figures are too high."
        )
    if record.population.names is not None and method in ("eap", "map"):
        notes.append(
            "Each person is scored with the prior of their group, so the raw score that reaches a cut "
            "differs between the groups. The one shown is for a person without a group."
        )
    if record.ability_is != "known":
        notes.append(
            f"The bank states no ability distribution, so a mean of {record.population.mean:.3g} and an sd "
            f"of {record.population.sd:.3g} were assumed. The pass rates and the indices depend on it."
        )
    return tuple(notes)

"""Calibrated items, and what can be done with them."""

import copy
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psychotext.data.groups import with_groups
from psychotext.data.responses import Responses, as_table
from psychotext.data.table import ResponseTable, as_list
from psychotext.exceptions import DataWarning, OptionError
from psychotext.findings import Summarised, facts_text
from psychotext.irt.bank import tables
from psychotext.irt.bank.abilities import ability_table
from psychotext.irt.bank.export import mirt_table, parameter_table
from psychotext.irt.bank.facts import bank_facts
from psychotext.irt.bank.importing.items import ThresholdModel
from psychotext.irt.bank.importing.table import record_from_table
from psychotext.irt.bank.merging import merged, predicted_items
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.reporting import Scale
from psychotext.irt.bank.score_tables import table_by
from psychotext.irt.models import MODELS
from psychotext.irt.models.priors import Prior
from psychotext.irt.scoring.scores import Method
from psychotext.irt.scoring.simulation import simulated_scores

Bank = TypeVar("Bank", bound="ItemBank")
_NOTABLE_SHIFT = 0.02  # standard deviations of ability


class ItemBank(Summarised):
    """Item parameters with all that scoring needs, from the ability distribution to the cuts. Immutable.

    Get one from `psychotext.fit_irt`, `psychotext.load` or `ItemBank.from_frame`. An item without
    an estimate stays in the bank as NaN and takes no part in scores, and neither does a pretest item.

    Parameters
    ----------
    record : BankRecord
        The bank's content. This class is internal, so use one of the functions above.

    Examples
    --------
    >>> import numpy as np, pandas as pd, psychotext as pt
    >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"b": np.linspace(-2, 2, 12)}), D=1)
    >>> round(float(bank.score({0: 1, 11: 0}).loc[0, "theta"]), 2) + 0
    0.0
    """

    __slots__ = ("_parent", "_record")

    def __init__(self, record: BankRecord) -> None:
        self._record = record
        self._parent: ItemBank | None = None

    @staticmethod
    def from_frame(
        table: pd.DataFrame,
        *,
        D: float | None = None,
        model: ThresholdModel | None = None,
        mean: float | None = None,
        sd: float | None = None,
        lowest_score: int | None = None,
    ) -> "ItemBank":
        """Make a bank from parameters that were estimated elsewhere.

        Parameters
        ----------
        table : DataFrame
            By item id, with ``b`` and optionally ``a``, ``c`` (or ``g``) and ``u``; or with ``slope``
            and ``intercept`` (or ``a1`` and ``d``) in place of ``a`` and ``b``. Partial-credit items
            have ``b1``, ``b2``, ... or mirt's ``d1``, ``d2``, ... :doc:`/files/parameters` lists all columns.
        D : float, optional
            The constant that multiplies the slopes: 1 or 1.702. An a/b table needs it here or in a
            column ``D``; a slope-intercept table, or mirt's with ``a``, ``b``, ``g`` and ``u``,
            defaults to 1.
        model : {"grm", "gpcm", "pcm", "rsm"}, optional
            The model of the thresholds ``b1``, ``b2``, ..., unless a column ``model`` names it.
        mean, sd : float, optional
            The ability distribution, which is the prior of EAP and MAP scores. By default it is in the
            columns ``ability_mean`` and ``ability_sd``, or else standard normal; if the items lie far
            from that, whatever needs the distribution is an error that asks for it.
        lowest_score : {0, 1}, optional
            The score of the first category of items with thresholds, unless a column ``scores`` lists them.
            By default the responses decide, and it is an error if they cannot.

        Returns
        -------
        ItemBank
            The table's items, in the logistic metric.

        Examples
        --------
        >>> import pandas as pd, psychotext as pt
        >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"a": [1.0], "b": [0.5]}, index=["q1"]), D=1.702)
        >>> float(bank.items.loc["q1", "a"])
        1.702
        """
        return ItemBank(
            record_from_table(table, D=D, model=model, mean=mean, sd=sd, lowest_score=lowest_score)
        )

    @staticmethod
    def from_text(predictions: pd.DataFrame) -> "ItemBank":
        """Make a Rasch bank of items that nobody has sat, from a text model's predictions of b.

        To add such items to a calibrated bank, use `merge`.

        Parameters
        ----------
        predictions : DataFrame
            By item id, ``difficulty`` in logits and its ``sd``, as a text model's ``predict`` gives them.

        Returns
        -------
        ItemBank
            Items whose ``source`` is ``"text"``, with a standard normal ability.
        """
        return ItemBank(BankRecord.from_rows(predicted_items(predictions)))

    def merge(self, other: "ItemBank | pd.DataFrame") -> "ItemBank":
        """Add the items of another bank that is on the same scale, or predictions from text.

        A newer estimate replaces an older one, but an anchor keeps its record, and a prediction
        replaces only a prediction. A predicted item gets the bank's median slope and guessing.

        Parameters
        ----------
        other : ItemBank or DataFrame
            The newer bank, or predictions as in `from_text`.

        Returns
        -------
        ItemBank
            This bank's items in their order, followed by the new ones. The ability distribution, scoring
            rule, reporting scale and cuts are this bank's, or the other's where this one has none.
        """
        return self._derived(merged(self._record, record_of(other) if isinstance(other, ItemBank) else other))

    def select(self, items: Hashable | Iterable[Hashable]) -> "ItemBank":
        """Make a bank of some of the items, such as a form or a set of anchors.

        Parameters
        ----------
        items : id or list of ids
            The items to keep.

        Returns
        -------
        ItemBank
            Those items, in the order given, with this bank's groups, scoring rule, reporting scale and cuts.
        """
        return self._derived(self._record.select(as_list(items)))

    def with_scale(
        self,
        mean: float,
        sd: float,
        *,
        low: float | None = None,
        high: float | None = None,
        step: float | None = None,
    ) -> Self:
        """Add a reporting scale, which `score` and `score_table` then use.

        The scale stays tied to theta, so that later cohorts, linked or anchored to this bank, get scores
        that can be compared. Any cuts stay at the same abilities, as nearly as the new rounding allows.

        Parameters
        ----------
        mean, sd : float
            The mean and standard deviation that the bank's ability distribution has on the scale.
        low, high : float, optional
            The lowest and highest scale scores reported.
        step : float, optional
            Scale scores are rounded to a multiple of this, and not at all if it is 0. By default they are
            whole numbers, with one more decimal for an sd below 10, and two for one below 1.

        Returns
        -------
        ItemBank
            A copy with that scale. A fit remains a fit.

        Examples
        --------
        >>> import pandas as pd, psychotext as pt
        >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"b": [-1.0, 0.0, 1.0]}), D=1)
        >>> bank = bank.with_scale(mean=500, sd=100, low=200, high=800).with_cuts({"pass": 450})
        >>> bank.score_table()[["scale_score", "level"]].to_numpy().tolist()[:2]
        [[404.0, 'below pass'], [468.0, 'pass']]
        """
        record = self._record
        record.require_ability()
        scale = Scale.standardising(record.population, mean, sd, low, high, step)
        old = record.reporting.scale
        is_moved = old and not np.allclose([old.slope, old.intercept], [scale.slope, scale.intercept])
        if is_moved and record.linking_error is not None:
            warnings.warn(
                "This bank has a reporting scale from its link or anchors. The new one is set by this year's "
                "persons, so its scores cannot be compared with earlier ones. To keep them comparable, set "
                "no scale.",
                DataWarning,
                stacklevel=2,
            )
        reporting = record.reporting.with_scale(scale, record.population)
        shift = np.abs(reporting.thresholds - record.reporting.thresholds).max(initial=0)
        if shift > _NOTABLE_SHIFT * record.population.sd:
            warnings.warn(
                f"The scale's rounding moves a cut by {shift:.2g} in theta, which changes who reaches it. "
                "Use a finer step, or set the cuts again.",
                DataWarning,
                stacklevel=2,
            )
        return self._with_record(replace(record, reporting=reporting))

    def with_cuts(self, cuts: Mapping[str, float] | pd.Series) -> Self:
        """Set the cuts, such as a pass mark, from which `score` and `score_table` give each score a level.

        Parameters
        ----------
        cuts : mapping
            Each level's name and its lowest score: a scale score if the bank has a reporting scale, and
            otherwise a theta. The level under the first cut is called "below" that cut's name.

        Returns
        -------
        ItemBank
            A copy with these cuts in place of any earlier ones. A fit remains a fit.
        """
        record = self._record
        return self._with_record(
            replace(record, reporting=record.reporting.with_cuts(cuts, record.population))
        )

    @property
    def cuts(self) -> Mapping[str, float]:
        """Each level's lowest score, in ascending order."""
        return MappingProxyType(self._record.reporting.cuts)

    @property
    def linking_error(self) -> float | None:
        """The standard error, in theta, that the link or the anchors add to the mean ability, if any did."""
        return self._record.linking_error

    @property
    def groups(self) -> pd.DataFrame | None:
        """By group, if there are groups: ``n``, and the ``mean``, ``variance`` and ``sd`` of ability.

        ``se_mean`` and ``se_sd`` are NaN for a value that was held, and with over 50 groups.
        """
        population = self._record.population
        return None if population.names is None else population.table()

    @property
    def model(self) -> str:
        """The model's name, such as ``"3pl"``."""
        return self._record.model.name

    @property
    def metric(self) -> str:
        """The metric of `items`."""
        return tables.METRIC

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The priors under which the items were calibrated."""
        return MappingProxyType(self._record.priors)

    @property
    def latent_mean(self) -> float:
        """The mean of ability, over all groups."""
        return self._record.population.mean

    @property
    def latent_variance(self) -> float:
        """The variance of ability, over all groups."""
        return self._record.population.sd**2

    @property
    def items(self) -> pd.DataFrame:
        """By item id: a, b, c, their standard errors, n, flags and source; u too, unless it is always 1.

        ``source`` is ``"responses"``, ``"text"`` or ``"both"``. Partial-credit items have the thresholds
        b1, b2, ..., with b as their mean, and nominal ones have a1, ..., c1, ...; such a test also shows
        each item's ``model`` and ``scores``. Where the item table says so, there are also
        ``scored`` (false for a pretest item), ``credited`` and ``subscale``.

        The metric is logistic, D = 1. A fixed parameter, or one at a bound, has no standard error.
        """
        rows = self._record.rows()
        table = rows[[*tables.shown_columns(self._record.items, ["a", "b"]), "n", "flags", "source"]].copy()
        if self.model not in MODELS:
            table = table.assign(model=rows["model"], scores=rows["scores"].map(tables.scores_text))
        table = table.join(tables.stated_facts(rows))
        table.attrs["metric"] = self.metric
        return table

    def parameters(self, *, form: tables.TableForm = "difficulty", D: float = 1.0) -> pd.DataFrame:
        """Give the parameters in another form or metric.

        Parameters
        ----------
        form : {"difficulty", "slope-intercept", "mirt", "mirt-irt"}
            The logit is ``D * a * (theta - b)``, or ``D * (slope * theta + intercept)``. The last two
            are the table of mirt's ``coef`` with ``IRTpars`` false and true, where D is 1 and has no column.
        D : float
            The constant that multiplies the slopes; 1.702 gives the normal metric.

        Returns
        -------
        DataFrame
            By item id: the parameters of that form, their standard errors, ``D``, and the further columns
            that `from_frame` needs to give the same bank, such as ``ability_mean`` and ``ability_sd``.
            mirt's forms have them only where mirt's own columns would give other scores. But a bank that
            was itself read from a table keeps its ability distribution and coding in their ``attrs``, which
            ``to_csv`` does not write; ``psychotext convert`` does.
        """
        if form in ("mirt", "mirt-irt"):
            return mirt_table(self._record, form, D)
        return parameter_table(self._record, form=form, D=D)

    def probability(self, theta: ArrayLike) -> pd.DataFrame:
        """Give the probability of a right answer, or the expected share of an item's points.

        Parameters
        ----------
        theta : float or sequence
            The abilities.

        Returns
        -------
        DataFrame
            Abilities x items.
        """
        return self.expected_score(theta) / self._record.points[:, -1]

    def expected_score(self, theta: ArrayLike) -> pd.DataFrame:
        """Give each item's expected score.

        Parameters
        ----------
        theta : float or sequence
            The abilities.

        Returns
        -------
        DataFrame
            Abilities x items. A row's sum over the scored items is the test characteristic curve.
        """
        index = _abilities(theta)
        return self._by_item(self._record.expected_scores(index.to_numpy()), index)

    def category_probabilities(self, theta: ArrayLike) -> pd.DataFrame:
        """Give the probability of each score on each item.

        Parameters
        ----------
        theta : float or sequence
            The abilities.

        Returns
        -------
        DataFrame
            Abilities x (item, score).
        """
        record, index = self._record, _abilities(theta)
        by_item = zip(record.items.index, record.scores, record.probabilities(index.to_numpy()), strict=True)
        columns = {
            (item, score): probabilities
            for item, scores, by_category in by_item
            for score, probabilities in zip(scores, by_category, strict=False)
        }
        return pd.DataFrame(columns, index).rename_axis(columns=["item", "score"])

    def score_table(self) -> pd.DataFrame:
        """Convert raw scores to abilities, for someone who answers every scored item.

        For one form of a larger bank, call `select` first.

        Returns
        -------
        DataFrame
            By raw score: ``theta`` and ``se`` (the posterior mean and sd given that score), ``theta_tcc``
            (the ability whose expected score it is, or NaN), and the ``proportion`` and ``percentile``
            expected under the bank's ability distribution. With a reporting scale or cuts, also the
            ``scale_score``, ``scale_se`` and ``level`` of ``theta``. A Rasch or 1PL bank that was saved with
            another scoring method gives that method's estimates.

        References
        ----------
        Lord and Wingersky (1984), Applied Psychological Measurement, 8, 453-461.
        """
        return table_by(self._record, self._record.reporting.method)

    def information(self, theta: ArrayLike) -> pd.DataFrame:
        """Give each item's Fisher information about ability.

        Parameters
        ----------
        theta : float or sequence
            The abilities.

        Returns
        -------
        DataFrame
            Abilities x items. A row's sum over the scored items is the test information.
        """
        index = _abilities(theta)
        return self._by_item(self._record.model.information(self._record.values, index.to_numpy()), index)

    @property
    def marginal_reliability(self) -> float:
        """The mean over the ability distribution of I / (I + 1 / variance), I being test information.

        Where persons met different items, each item counts by the share of persons who met it.
        """
        return self._record.marginal_reliability

    def score(
        self,
        responses: Responses | pd.DataFrame | pd.Series | Mapping[Any, float] | ArrayLike,
        *,
        method: Literal["eap", "map", "ml", "wle"] | None = None,
        groups: pd.Series | Mapping[Any, Hashable] | ArrayLike | None = None,
        subscales: bool = False,
    ) -> pd.DataFrame:
        """Estimate abilities. Items are matched by id, and any may be absent.

        Blanks, omissions, labels and reversed items count as they did in the calibration, unless the
        responses were read with options that say otherwise.

        Parameters
        ----------
        responses : Responses, DataFrame, array, Series or dict
            The answers. A Series or dict by item id is one person.
        method : {"eap", "map", "ml", "wle"}, optional
            The posterior mean or mode, maximum likelihood, or Warm's weighted likelihood. By default EAP,
            unless ``psychotext calibrate --method`` saved another with the bank's scale or cuts.
        groups : Series by person id, sequence, "test" or False, optional
            As in `psychotext.fit_irt`. EAP and MAP take each person's prior from their group, and
            otherwise from all groups together.
        subscales : bool
            Also score the items of each subscale of the item table alone, on the test's one scale. For
            subscales that measure different traits, use ``dimensions=`` in `psychotext.fit_irt`.

        Returns
        -------
        DataFrame
            By person id, in the order given: ``theta``, ``se``, ``n`` (answers used), ``n_correct`` (the raw
            score) and ``flags``. An estimate that does not exist is NaN with the flag ``no_estimate``. With
            ``no_answers``, EAP and MAP are the prior's mean.

            With a reporting scale there are ``scale_score`` and its error ``scale_se``, and with cuts
            ``level``; someone without answers has none of them. An ML estimate that is infinite gets the
            scale's bound and the highest or lowest level. Where groups give the priors,
            ``prior_group`` names each person's. Subscales add ``theta_NAME``, ``se_NAME``, ``n_correct_NAME``
            and any scale scores. ``attrs["notes"]`` lists the rules and assumptions used.

        References
        ----------
        Bock and Mislevy (1982), Applied Psychological Measurement, 6, 431-444.

        Warm (1989), Psychometrika, 54, 427-450.
        """
        table = as_table(responses, groups, self._record.max_score, rule=self._record.rule)
        table = self._grouped(table) if groups is None else table
        method = self._record.reporting.method if method is None else method
        return ability_table(self._record, table, method, subscales=subscales)

    def simulate(
        self,
        n_persons: int | None = None,
        *,
        theta: ArrayLike | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> Responses:
        """Simulate answers to every calibrated item.

        Parameters
        ----------
        n_persons : int, optional
            How many persons to draw from the bank's ability distribution.
        theta : sequence or Series, optional
            Their abilities instead. A Series gives the person ids.
        seed : int or numpy Generator, optional
            For a draw that can be repeated.

        Returns
        -------
        Responses
            Each person's score on each item.
        """
        if (n_persons is None) == (theta is None) or (n_persons is not None and n_persons < 1):
            raise OptionError("Pass either a positive n_persons or theta=.")
        record, generator = self._record, np.random.default_rng(seed)
        form = record.form_of(record.is_calibrated)
        persons = theta.index if isinstance(theta, pd.Series) else None
        if n_persons is not None:
            record.require_ability()
            theta = form.population.sample(np.zeros(n_persons, dtype=int), generator)
        scores = simulated_scores(form, _abilities(theta).to_numpy(), generator)
        frame = pd.DataFrame(scores, persons, record.items.index[record.is_calibrated])
        table = as_table(frame, max_score=int(form.points.max()))
        return Responses(replace(table, rule=record.rule))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bank as versioned JSON, which `psychotext.load` reads.

        Parameters
        ----------
        path : path
            The file to write.
        """
        from psychotext.storage.bank import save_bank

        save_bank(self, path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {bank_facts(self._record)['Model']}>"

    def _shown(self) -> pd.DataFrame:
        return self.items

    def _facts(self) -> dict[str, str]:
        return bank_facts(self._record)

    def _heading(self) -> str:
        return facts_text(self._facts())

    def _with_record(self, record: BankRecord) -> Self:
        """A copy of the same class that holds another record."""
        other = copy.copy(self)
        other._record = record  # noqa: SLF001
        return other

    def _derived(self, record: BankRecord) -> "ItemBank":
        """A plain bank that still knows the groups of the persons who were fitted."""
        other = ItemBank(record)
        if record.population.names is not None:
            other._parent = self._parent or self
        return other

    def _grouped(self, table: ResponseTable) -> ResponseTable:
        """The responses with the groups that the calibration would have given them."""
        if self._parent is not None:
            return self._parent._grouped(table)  # noqa: SLF001
        calibration = self._record.calibration
        has_tests = calibration is not None and calibration.groups_are_tests and table.tests is not None
        return with_groups(table, "test") if has_tests and table.groups is None else table

    def _by_item(self, values: np.ndarray, abilities: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values.T, abilities, self._record.items.index.copy())


def record_of(bank: ItemBank) -> BankRecord:
    """The record inside a bank. Other modules work with this, and never with the bank's private members."""
    return bank._record  # noqa: SLF001


def with_method(bank: Bank, method: Method) -> Bank:
    """The bank, reporting abilities by this method from now on."""
    record = record_of(bank)
    return bank._with_record(replace(record, reporting=replace(record.reporting, method=method)))  # noqa: SLF001


def _abilities(theta: ArrayLike | None) -> pd.Index:
    abilities = np.atleast_1d(np.asarray(theta, dtype=float))
    if abilities.ndim != 1 or not abilities.size or not np.isfinite(abilities).all():
        raise OptionError("theta must be a finite number or a flat sequence of them.")
    return pd.Index(abilities, name="theta")

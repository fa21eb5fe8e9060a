"""Calibrated items that measure several abilities, or that share passages."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psychotext.data.responses import Responses, as_table
from psychotext.data.table import as_list
from psychotext.exceptions import OptionError
from psychotext.findings import counted, facts_of, facts_text, quoted, table_text
from psychotext.irt.bank.abilities import ability_table
from psychotext.irt.bank.export import parameter_form
from psychotext.irt.bank.item_bank import ItemBank, record_of
from psychotext.irt.bank.record import BankRecord
from psychotext.irt.bank.tables import TableForm
from psychotext.irt.dimensions.record import DimensionsRecord
from psychotext.irt.dimensions.scoring import estimated_abilities, simulated_scores
from psychotext.irt.models.priors import Prior, describe_priors

_FACTS_OF_THE_BASE = ("Credited items", "Scoring rule", "Reporting scale", "Cuts")


class MultidimensionalBank(ItemBank):
    """An `ItemBank` whose items measure several abilities, or belong to testlets. Immutable.

    Get one from `psychotext.fit_irt` with ``dimensions=`` or ``testlets=``, or from `psychotext.load`. It
    scores, simulates, selects and saves. Whatever needs a single ability and independent items, such as
    linking, assembly, adaptive testing or a test's information curve, refuses it with an `OptionError`.

    Examples
    --------
    >>> import psychotext as pt
    >>> lsat = pt.load_dataset("lsat7")
    >>> fit = pt.fit_irt(lsat, model="rasch", testlets=["x", "x", "x", "y", "y"])
    >>> fit.testlet_variances.round(1).to_dict()
    {'x': 0.4, 'y': 0.0}
    """

    def __init__(self, record: DimensionsRecord) -> None:
        self._dimensions = record

    @property
    def _record(self) -> BankRecord:  # type: ignore[override]
        """All that is meant for one ability reaches a bank through its record, and so is refused here."""
        structure = self._dimensions.structure
        raise OptionError(
            f"This needs one ability and independent items, and this bank has {structure.title}. "
            f"To get a bank for this purpose, {structure.remedy}."
        )

    @property
    def dimensions(self) -> list[Hashable]:
        """The names of the abilities. A testlet or bifactor model with only one calls it ``"general"``."""
        return list(self._dimensions.structure.dimensions)

    @property
    def model(self) -> str:
        """The name of the items' model, such as ``"grm"``."""
        return self._base.model

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The priors under which the items were calibrated."""
        return self._base.priors

    @property
    def groups(self) -> None:
        """Always None: these models have one group of persons."""
        return None

    @property
    def latent_mean(self) -> float:
        """The mean of every ability, which is zero."""
        return 0.0

    @property
    def latent_variance(self) -> float:
        """The variance of the general ability. Several dimensions have a `covariance` instead."""
        self._require_one_dimension("latent_variance", "covariance")
        return float(self._dimensions.factors.covariance[0, 0])

    @property
    def items(self) -> pd.DataFrame:
        """By item id: the columns of `ItemBank.items`, the item's place in the structure, and its slopes.

        ``a_NAME`` is the slope on each of several dimensions, and ``a_testlet`` the slope on the item's
        testlet effect, taken to have variance 1. For an item of one dimension, ``a`` is its slope on that.
        For an item of several, ``a`` is the length of those slopes, and ``b`` is the difficulty in their
        direction.
        """
        record, table = self._dimensions, self._base.items
        n_numbers = table.columns.get_loc("n")
        parts = [
            record.membership(),
            table.iloc[:, :n_numbers],
            record.slope_table(),
            table.iloc[:, n_numbers:],
        ]
        whole = pd.concat(parts, axis=1)
        whole.attrs = table.attrs
        return whole

    @property
    def correlations(self) -> pd.DataFrame:
        """The correlations between the abilities, free of measurement error: dimensions x dimensions."""
        return self._square(self._dimensions.factors.correlations)

    @property
    def correlation_errors(self) -> pd.DataFrame:
        """The standard errors of the `correlations`. NaN on the diagonal, and where they are held at zero."""
        return self._square(self._dimensions.factors.correlation_errors)

    @property
    def covariance(self) -> pd.DataFrame:
        """The abilities' covariances. The variances are 1, except under held slopes or a regression."""
        return self._square(self._dimensions.factors.covariance)

    @property
    def loadings(self) -> pd.DataFrame:
        """Standardised loadings, as in a factor analysis: items x dimensions.

        A bifactor model has a further column for each specific factor.
        """
        record = self._dimensions
        if record.structure.is_bifactor:
            return record.by_factor(record.loadings)
        general = record.loadings[:, : record.structure.n_dimensions]
        return pd.DataFrame(general, record.base.items.index.copy(), self.dimensions)

    @property
    def communalities(self) -> pd.Series:
        """By item id: the share of its latent response's variance that dimensions and testlet explain."""
        record = self._dimensions
        general, specific = np.hsplit(record.loadings, [record.structure.n_dimensions])
        shares = ((general @ record.factors.correlations) * general).sum(axis=1) + (specific**2).sum(axis=1)
        return pd.Series(shares, record.base.items.index.copy(), name="communality")

    @property
    def testlets(self) -> pd.DataFrame:
        """By testlet: ``n_items``, and the ``variance`` of its effect with that variance's ``se``.

        The variance is in the units of theta. In a bifactor model it is the sum of the squared
        specific slopes over that of the squared general ones, and has no standard error. It is NaN where
        nobody answered two items of the testlet, which then stand alone.
        """
        record, structure = self._dimensions, self._dimensions.structure
        columns = {
            "n_items": structure.sum_by_testlet(record.base.is_calibrated).astype(int),
            "variance": record.factors.testlet_variances,
            "se": record.factors.testlet_variance_errors,
        }
        return pd.DataFrame(columns, structure.testlets.copy())

    @property
    def testlet_variances(self) -> pd.Series:
        """By testlet, the variance of its effect. See `testlets`."""
        return self.testlets["variance"]

    @property
    def reliability(self) -> pd.Series:
        """By dimension: the share of its variance that the EAP scores of the calibration recovered."""
        if (reliability := self._dimensions.factors.reliability) is None:
            raise OptionError(
                "A selection of items has no reliability of its own. Fit these items to get one."
            )
        return pd.Series(reliability, self._dimensions.structure.dimensions.copy(), name="reliability")

    @property
    def reliability_ignoring_testlets(self) -> pd.Series | None:
        """By dimension: the `reliability` that the same model without its testlets claims.

        It is too high by as much as the items of a passage repeat one another. None without testlets.
        """
        claimed, names = (
            self._dimensions.factors.reliability_ignoring_testlets,
            self._dimensions.structure.dimensions,
        )
        return (
            None
            if claimed is None
            else pd.Series(claimed, names.copy(), name="reliability_ignoring_testlets")
        )

    @property
    def cuts(self) -> Mapping[str, float]:
        """Each level's lowest score, in ascending order."""
        return self._base.cuts

    @property
    def linking_error(self) -> None:
        """Always None: these banks are not linked."""
        return None

    @property
    def marginal_reliability(self) -> float:
        """The `reliability` of the general ability, where there is only one."""
        self._require_one_dimension("marginal_reliability", "reliability")
        return float(self.reliability.iloc[0])

    def parameters(self, *, form: TableForm = "difficulty", D: float = 1.0) -> pd.DataFrame:
        """The parameters in another form or metric.

        Parameters
        ----------
        form : {"difficulty", "slope-intercept", "mirt"}
            As in `ItemBank.parameters`.
        D : float
            1.702 gives the normal metric.

        Returns
        -------
        DataFrame
            By item id: the columns of `ItemBank.parameters`, and the slopes as in `items`. In mirt's form,
            ``a1``, ``a2``, ... are the slopes on the dimensions and then on each testlet's effect.
        """
        record = self._dimensions
        if form == "mirt-irt":
            raise OptionError('mirt has no a/b form for several dimensions. Use form="mirt".')
        table = parameter_form(record.base, form, D)
        if form != "mirt":
            return record.membership().join([table, record.slope_table() / D])
        slopes = record.by_factor(record.factors.slopes)
        slopes.columns = pd.Index([f"a{number + 1}" for number in range(slopes.shape[1])])
        return slopes.join(table.drop(columns="a1"), how="inner")

    def select(self, items: Hashable | Iterable[Hashable]) -> "MultidimensionalBank":
        """A bank of some of the items, with all the dimensions.

        Parameters
        ----------
        items : sequence
            Item ids, in the order wanted.

        Returns
        -------
        MultidimensionalBank
            It gives the same scores as this bank does for answers to these items.
        """
        return MultidimensionalBank(self._dimensions.select(as_list(items)))

    def with_scale(
        self,
        mean: float,
        sd: float,
        *,
        low: float | None = None,
        high: float | None = None,
        step: float | None = None,
    ) -> Self:
        """Add a reporting scale for the general ability. A bank of several dimensions refuses it.

        Parameters
        ----------
        mean, sd, low, high, step : float
            As in `ItemBank.with_scale`.

        Returns
        -------
        MultidimensionalBank
            A copy with that scale. A fit remains a fit.
        """
        return self._reporting_as(self._base.with_scale(mean, sd, low=low, high=high, step=step))

    def with_cuts(self, cuts: Mapping[str, float] | pd.Series) -> Self:
        """Set cuts on the general ability. A bank of several dimensions refuses them.

        Parameters
        ----------
        cuts : mapping
            As in `ItemBank.with_cuts`.

        Returns
        -------
        MultidimensionalBank
            A copy with these cuts. A fit remains a fit.
        """
        return self._reporting_as(self._base.with_cuts(cuts))

    def score(
        self,
        responses: Responses | pd.DataFrame | pd.Series | Mapping[Any, float] | ArrayLike | None = None,
        *,
        method: Literal["eap", "map", "ml", "wle"] | None = None,
        groups: pd.Series | Mapping[Any, Hashable] | ArrayLike | None = None,
        subscales: bool = False,
    ) -> pd.DataFrame:
        """Estimate abilities by their posterior means. Items are matched by id, and any may be absent.

        Parameters
        ----------
        responses : Responses, DataFrame, array, Series or dict
            A Series or dict by item id is one person. A fit scores its own responses by default.
        method : {"eap"}
            The other methods of `ItemBank.score` are refused.
        groups : None
            These banks have no groups.
        subscales : bool
            In a testlet model of one ability, as in `ItemBank.score`. The other models score each of their
            dimensions in any case.

        Returns
        -------
        DataFrame
            By person id: ``theta_NAME`` and ``se_NAME`` for each dimension, or ``theta`` and ``se`` where
            there is one; then ``n``, ``n_correct`` and ``flags``. Each score draws on the answers to all
            dimensions, through their correlations. A bifactor bank adds the same two columns for each
            specific factor, if there are at most 50.
        """
        record, structure = self._dimensions, self._dimensions.structure
        if str(method or "eap").lower() != "eap" or (groups is not None and groups is not False):
            raise OptionError(
                f'A bank with {structure.title} gives scores by method="eap" only, and has '
                "no groups. Leave method= (--method) and groups= out."
            )
        table = as_table(self._scored(responses), None, record.base.max_score, rule=record.base.rule)
        subscales &= structure.n_dimensions == 1 and not structure.is_bifactor
        estimator = partial(estimated_abilities, record)
        return ability_table(record.base, table, "eap", subscales=subscales, estimator=estimator)

    def simulate(
        self,
        n_persons: int | None = None,
        *,
        theta: ArrayLike | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> Responses:
        """Simulate answers to every calibrated item. Testlet effects are always drawn anew.

        Parameters
        ----------
        n_persons : int, optional
            How many persons to draw from the bank's ability distribution.
        theta : array or DataFrame, optional
            Their abilities instead: persons x dimensions. A DataFrame gives the person ids.
        seed : int or numpy Generator, optional
            For a draw that can be repeated.

        Returns
        -------
        Responses
            The simulated scores.
        """
        if (n_persons is None) == (theta is None) or (n_persons is not None and n_persons < 1):
            raise OptionError("Pass either a positive n_persons or theta=.")
        record, generator, names = self._dimensions, np.random.default_rng(seed), self.dimensions
        if n_persons is not None:
            theta = (
                generator.normal(size=(n_persons, len(names)))
                @ np.linalg.cholesky(record.factors.covariance).T
            )
        abilities = pd.DataFrame(theta, dtype=float)
        if set(abilities.columns) == set(names):
            abilities = abilities[names]
        if abilities.shape[1] != len(names) or not np.isfinite(abilities.to_numpy()).all():
            raise OptionError(f"theta needs a row for each person, with finite values for {quoted(names)}.")
        scores = simulated_scores(record, abilities.to_numpy(), generator)
        frame = pd.DataFrame(scores, abilities.index, record.base.items.index[record.base.is_calibrated])
        table = as_table(frame, max_score=int(record.base.points.max()))
        return Responses(replace(table, rule=record.base.rule))

    def __getstate__(self) -> Any:
        """For copies. The default would ask for the slot of the record, and be refused."""
        return self.__dict__

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._facts()['Model']}>"

    @property
    def _base(self) -> ItemBank:
        return ItemBank(self._dimensions.base)

    def _facts(self) -> dict[str, str]:
        record, structure = self._dimensions, self._dimensions.structure
        facts = {
            "Model": f"{record.model.title}, {counted(len(structure.pattern), 'item')}, {structure.title}",
            "Metric": self.metric,
            "Priors": describe_priors(self.priors),
        }
        if structure.rotation is not None:
            facts["Rotation"] = structure.rotation
        if not np.allclose(variances := np.diag(record.factors.covariance), 1):
            facts["Variance of ability"] = self._by_dimension(variances)
        if (reliability := record.factors.reliability) is not None:
            facts["Reliability"] = self._by_dimension(reliability)
            if (claimed := record.factors.reliability_ignoring_testlets) is not None:
                facts["Ignoring testlets"] = (
                    f"reliability would seem to be {self._by_dimension(claimed)}, overstated by "
                    f"{self._by_dimension(claimed - reliability)}"
                )
        of_base = facts_of(self._base)
        return facts | {name: of_base[name] for name in _FACTS_OF_THE_BASE if name in of_base}

    def _heading(self) -> str:
        structure, tables = self._dimensions.structure, {}
        if structure.n_dimensions > 1:
            tables["Correlations"] = self.correlations.rename_axis(index=None, columns=None)
        if structure.has_testlets:
            tables["Testlets"] = self.testlets
        texts = (f"{title}\n{table_text(table, max_rows=20)}" for title, table in tables.items())
        return "\n\n".join([facts_text(self._facts()), *texts])

    def _shown(self) -> pd.DataFrame:
        if self._dimensions.structure.rotation is not None:
            return self.loadings.join(self.communalities)
        # With one slope for each item, the columns of slopes would only repeat a.
        repeats = [f"{start}_{name}" for name in self.dimensions for start in ("a", "se_a")]
        return self.items.drop(
            columns=repeats if self._dimensions.structure.is_simple else [], errors="ignore"
        )

    def _scored(self, responses: Any) -> Any:
        if responses is None:
            raise OptionError("A bank holds no responses. Pass those that it is to score.")
        return responses

    def _reporting_as(self, base: ItemBank) -> Self:
        if len(self.dimensions) > 1:
            raise OptionError(
                "A reporting scale and cuts are for one ability, and this bank has "
                f"{self._dimensions.structure.title}. Rescale its scores, or fit each dimension by itself."
            )
        other = copy.copy(self)
        other._dimensions = replace(self._dimensions, base=record_of(base))  # noqa: SLF001
        return other

    def _by_dimension(self, numbers: np.ndarray) -> str:
        if len(numbers) == 1:
            return f"{numbers[0]:z.3f}"
        return ", ".join(
            f"{name} {number:.3f}" for name, number in zip(self.dimensions, numbers, strict=True)
        )

    def _square(self, matrix: np.ndarray) -> pd.DataFrame:
        names = self._dimensions.structure.dimensions
        return pd.DataFrame(matrix, names.copy(), names.copy(), copy=True)

    def _require_one_dimension(self, name: str, instead: str) -> None:
        if len(self.dimensions) > 1:
            raise OptionError(f"With several dimensions there is no single {name}. See .{instead}.")


def dimensions_of(bank: MultidimensionalBank) -> DimensionsRecord:
    """The record inside the bank, for the rest of the package."""
    return bank._dimensions  # noqa: SLF001


def items_of(bank: ItemBank) -> BankRecord:
    """The record of any bank, for what concerns single items: their ids, scores and scoring rule."""
    return dimensions_of(bank).base if isinstance(bank, MultidimensionalBank) else record_of(bank)

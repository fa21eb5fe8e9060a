"""`AdaptiveTest`: the options, checked once, from which sittings and simulations start."""

import math
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from psychotext.adaptive.batches import Outcomes, run_sittings
from psychotext.adaptive.content import Content
from psychotext.adaptive.exposure import Exposure, drawn_standing, open_probabilities
from psychotext.adaptive.pool import BARRED, OPEN, REACH, Pool, Respond, posterior_grid
from psychotext.adaptive.rules import Rules, Stopping
from psychotext.adaptive.saved import SavedSitting
from psychotext.adaptive.simulation import AdaptiveSimulation, simulation_of
from psychotext.adaptive.sitting import Sitting, resumed_sitting
from psychotext.assembly import request
from psychotext.assembly.blueprint import Blueprint
from psychotext.assembly.feasibility import first_forms
from psychotext.data import matrix as mx
from psychotext.data.formats.content import read_bytes
from psychotext.data.questions.collection import Questions
from psychotext.data.responses import Responses, as_table
from psychotext.exceptions import DataError, DataWarning, InfeasibleError, OptionError
from psychotext.findings import counted
from psychotext.irt.bank.abilities import matched_answers
from psychotext.irt.bank.inheritance import with_facts_of, with_scores_of
from psychotext.irt.bank.item_bank import ItemBank, record_of
from psychotext.memory import require_memory
from psychotext.runtime import progress, random_stream, row_blocks

_CELLS_AT_ONCE = 1 << 24  # sittings x (items and nodes)
# Exposure is counted between waves of sittings, so an item can pass its limit by one wave at most.
_LEAST_WAVES = 55
_SECONDS_TO_CHECK_QUOTAS = 10


class AdaptiveTest:
    """A test that asks each person the item that is most informative at their ability so far.

    Ability is the posterior mean (EAP) under the bank's ability distribution. Pretest items, items without an
    estimate, and those flagged for a wrong key or a negative slope are never asked. Make the test once, and
    `start` any number of sittings.

    Parameters
    ----------
    bank : IRTFit or ItemBank
        Any one-dimensional bank. An item predicted from text counts with the uncertainty of its b.
    max_items, min_items : int
        The longest and the shortest sitting.
    se : float, optional
        Stop once the standard error of theta is this small.
    confidence : float, optional
        Stop once the person's level, such as pass or fail, has this probability. The bank needs cuts: see
        `ItemBank.with_cuts`.
    items : DataFrame or Questions, optional
        Attributes by item id, for the quotas. A column ``enemies`` lists ids, separated by semicolons.
        A column ``scored`` overrules the bank.
    quotas : mapping, optional
        By attribute and value: a count, a (least, most) pair, or a share of the sitting, as in
        ``{"topic": {"algebra": 0.6, "geometry": 0.4}, "format": {"essay": (1, 2)}}``. A sitting does not stop
        early while it lacks the least of a quota.
    enemies : list of sets of ids, optional
        Of each set, a sitting has at most one.
    max_exposure : float, optional
        The largest share of the sittings in which an item is asked.
    exclude : id or list, optional
        Items not to ask.

    Attributes
    ----------
    notes : tuple of str
        The items that will not be asked and why, and anything that was assumed.

    References
    ----------
    Kingsbury, G. G., and Zara, A. R. (1989). Procedures for selecting items for computerized adaptive tests.
    *Applied Measurement in Education*, 2, 359-375.

    van der Linden, W. J., and Veldkamp, B. P. (2004). Constraining item exposure in computerized adaptive
    testing with shadow tests. *Journal of Educational and Behavioral Statistics*, 29, 273-291.

    Examples
    --------
    >>> import numpy as np, pandas as pd, psychotext as pt
    >>> bank = pt.ItemBank.from_frame(pd.DataFrame({"a": 2.0, "b": np.linspace(-3, 3, 61)}), D=1)
    >>> sitting = AdaptiveTest(bank, max_items=30, se=0.3).start()
    >>> while not sitting.done:
    ...     item = sitting.next_item()
    ...     sitting.answer(item, bank.items.loc[item, "b"] < 1)
    >>> round(sitting.theta), sitting.stop_reason
    (1, 'precise')
    """

    def __init__(
        self,
        bank: ItemBank,
        *,
        max_items: int = 30,
        min_items: int = 1,
        se: float | None = None,
        confidence: float | None = None,
        items: pd.DataFrame | Questions | None = None,
        quotas: request.Quotas | None = None,
        enemies: request.Enemies | None = None,
        max_exposure: float | None = None,
        exclude: Hashable | Iterable[Hashable] = None,
    ) -> None:
        request.require_bank(bank, "AdaptiveTest")
        usable, attributes, notes = request.usable_items(bank, items, exclude)
        stopping = _stopping(bank, min_items, max_items, se, confidence)
        self._bank, self._record = bank, record_of(usable)
        n_items = len(attributes)
        stopping = stopping._replace(max_items=min(stopping.max_items, max(n_items, min_items)))
        if request.item_sets(attributes).max() + 1 < n_items:
            notes.append("Items are chosen one by one, so a passage's questions are not kept together.")
        if not self._record.knows_lowest_score:
            notes.append("The table does not say where scores start, so they are taken to count from 0.")
        if (method := self._record.reporting.method) != "eap":
            notes.append(f"Sittings are scored by EAP, although the bank reports {method.upper()} scores.")
        self.notes = tuple(notes)

        content = Content(quotas, attributes, stopping.max_items)
        groups = request.enemy_groups(enemies, attributes, record_of(bank).items.index)
        name = f"a length of {min_items} to {max_items}"
        length = request.Quota(name, np.ones(n_items, dtype=bool), min_items, max_items)
        if content.counted or min_items > 1:
            blueprint = Blueprint.of_items(np.arange(n_items), length, content.counted, groups)
            first_forms(blueprint, time.monotonic() + _SECONDS_TO_CHECK_QUOTAS)
        self._max_exposure = _exposure_limit(max_exposure, stopping, n_items)
        shortest = max(min_items, sum(quota.least for quota in content.counted))
        pool = Pool(self._record, posterior_grid(self._record, shortest, stopping.max_items, stopping.se))
        thresholds = self._record.reporting.thresholds
        self._rules = Rules(pool, content, (groups.T @ groups).tocsr(), stopping, thresholds)

    def start(self, *, seed: int | None = None) -> Sitting:
        """Begin one person's sitting.

        Parameters
        ----------
        seed : int, optional
            For the draw that exposure control makes. Nothing else in a sitting is random.

        Returns
        -------
        Sitting
            With no answers yet.
        """
        exposure = self._live_exposure
        return Sitting(self._record, self._rules, exposure, self._standing(exposure, 1, _generator(seed)))

    def resume(self, saved: str | bytes | PathLike[str]) -> Sitting:
        """Go on with a saved sitting, in this process or another.

        Parameters
        ----------
        saved : str or path
            The text of `Sitting.to_json`, or the file of `Sitting.save`. It is an error if this test scores
            its answers differently, or has other rules for stopping.

        Returns
        -------
        Sitting
            As it was when saved, with the same next item.
        """
        if not isinstance(saved, str | bytes | PathLike):
            raise OptionError("resume takes the text of a sitting's to_json, or the path of its file.")
        origin = "The saved sitting"
        if isinstance(saved, PathLike) or (isinstance(saved, str) and "{" not in saved):
            origin, saved = str(saved), read_bytes(Path(saved))
        exposure = self._live_exposure
        return resumed_sitting(self._record, self._rules, exposure, SavedSitting.parse(saved, origin), origin)

    def simulate(
        self,
        theta: Sequence[float] | np.ndarray | pd.Series | None = None,
        *,
        n_persons: int | None = None,
        seed: int | None = None,
    ) -> AdaptiveSimulation:
        """Give the test to simulated persons.

        Parameters
        ----------
        theta : sequence or Series, optional
            Their true abilities. A Series gives the person ids.
        n_persons : int, optional
            Instead, how many persons to draw from the bank's ability distribution.
        seed : int, optional
            For a draw that can be repeated.

        Returns
        -------
        AdaptiveSimulation
            Each sitting's length and estimate, each item's exposure, and the bias and error by ability.
        """
        generator = _generator(seed)
        if theta is None and request.is_count(n_persons, 1):
            theta = self._drawn_abilities(n_persons or 0, generator)
        elif n_persons is not None or theta is None or np.ndim(theta) != 1:
            raise OptionError("Pass either theta, a sequence of abilities, or a positive n_persons=.")
        truth = pd.to_numeric(pd.Series(theta), errors="coerce").astype(float)
        abilities = truth.to_numpy()
        if truth.empty or not np.isfinite(abilities).all():
            raise OptionError("theta must hold a finite number for each person. Drop those without one.")
        if (np.abs(self._rules.pool.standard(abilities)) > REACH).mean() > 0.5:
            population = self._record.population
            raise OptionError(
                f"Most of these abilities are beyond the test's reach. Give them as theta, which has a mean "
                f"of {population.mean:.3g} and an sd of {population.sd:.3g} here, and not as scale scores."
            )
        respond = self._rules.pool.simulated_answers(abilities, generator)
        outcomes = self._run(len(truth), respond, generator)
        return simulation_of(self._record, outcomes, truth, self._max_exposure, self.notes, is_replay=False)

    def replay(self, responses: Responses | pd.DataFrame, *, seed: int | None = None) -> AdaptiveSimulation:
        """Give the test to real persons after the fact, by looking up the answers that they gave.

        Parameters
        ----------
        responses : Responses or DataFrame
            As `ItemBank.score` takes them. A person is asked only items that they answered.
        seed : int, optional
            For the draws that exposure control makes.

        Returns
        -------
        AdaptiveSimulation
            As from `simulate`, with each person's score on all their answers in place of the true ability.
        """
        whole = record_of(self._bank)
        table = as_table(responses, False, whole.max_score, rule=whole.rule)
        scores = self._bank.score(Responses(table), method="eap", groups=False)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # scoring has given them
            codes = mx.fetched(matched_answers(with_scores_of(self._record, table)[0], table).categories)
        # The responses' own item table may mark further items as pretest or credited.
        counts = with_facts_of(self._record, table).is_counted
        codes = mx.with_values(codes, lambda own, items: own * counts[items])
        rows = np.flatnonzero(mx.row_counts(codes))
        if n_absent := len(scores) - len(rows):
            message = f"Left out of the replay for want of answers: {counted(n_absent, 'person')}."
            warnings.warn(message, DataWarning, stacklevel=2)
        if not len(rows):
            raise DataError("Nobody answered an item that this test may ask, so there is nothing to replay.")

        def respond(persons: np.ndarray, items: np.ndarray) -> np.ndarray:
            return codes[rows[persons], items] - mx.WRONG

        def unanswered(persons: np.ndarray) -> np.ndarray:
            return mx.dense(codes[rows[persons]]) < mx.WRONG

        outcomes = self._run(len(rows), respond, _generator(seed), unanswered)
        notes = self.notes + ("Each row counts once, whatever its weight.",) * bool(
            (table.weights != 1).any()
        )
        truth = scores["theta"].iloc[rows]
        return simulation_of(self._record, outcomes, truth, self._max_exposure, notes, is_replay=True)

    def __repr__(self) -> str:
        length = self._rules.stopping.max_items
        return f"<AdaptiveTest: up to {length} of {counted(self._rules.pool.n_items, 'item')}>"

    def _run(
        self,
        n_persons: int,
        respond: Respond,
        generator: np.random.Generator,
        barred: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Outcomes:
        """Run the sittings wave by wave. ``barred`` marks, for some persons, the items not to ask."""
        pool, exposure = self._rules.pool, self._new_exposure()
        job = f"Simulating {n_persons:,} sittings"
        require_memory(n_persons * (100 + 13 * self._rules.stopping.max_items), job, "Take fewer at a time.")
        order, size = np.arange(n_persons), _CELLS_AT_ONCE // (pool.n_items + 4 * pool.grid.size)
        if exposure is not None:
            order, size = generator.permutation(order), min(size, n_persons // _LEAST_WAVES)
        outcomes = Outcomes(n_persons, pool.n_items)
        for wave in progress(row_blocks(n_persons, size), "Simulating"):
            persons = order[wave]
            standing = self._standing(exposure, len(persons), generator)
            if exposure is not None:
                exposure.hold_back(standing, is_live=False)
            if barred is not None:
                standing = np.where(barred(persons), np.uint8(BARRED), standing)
            run_sittings(self._rules, persons, standing, respond, outcomes)
            if exposure is not None:
                exposure.n_asked = outcomes.times_asked
        return outcomes

    def _standing(self, exposure: Exposure | None, n: int, generator: np.random.Generator) -> np.ndarray:
        """Without exposure control, one row serves all ``n`` sittings."""
        if exposure is None:
            return np.full((1, self._rules.pool.n_items), OPEN, dtype=np.uint8)
        exposure.n_started += n
        return drawn_standing(self._open_probability, n, generator)

    def _drawn_abilities(self, n_persons: int, generator: np.random.Generator) -> np.ndarray:
        return self._record.form.population.sample(np.zeros(n_persons, dtype=np.intp), generator)

    @cached_property
    def _live_exposure(self) -> Exposure | None:
        return self._new_exposure()

    def _new_exposure(self) -> Exposure | None:
        if self._max_exposure is None:
            return None
        return Exposure(self._max_exposure, np.zeros(self._rules.pool.n_items))

    @cached_property
    def _open_probability(self) -> np.ndarray:
        rules = self._rules

        def times_asked(standing: np.ndarray, generator: np.random.Generator) -> np.ndarray:
            respond = rules.pool.simulated_answers(self._drawn_abilities(len(standing), generator), generator)
            outcomes = Outcomes(len(standing), rules.pool.n_items)
            run_sittings(rules, np.arange(len(standing)), standing, respond, outcomes)
            return outcomes.times_asked

        return open_probabilities(self._max_exposure or 1, rules.pool.n_items, times_asked)


def _generator(seed: int | None) -> np.random.Generator:
    if not (seed is None or request.is_count(seed, 0)):
        raise OptionError("seed must be a whole number from 0.")
    return np.random.default_rng() if seed is None else random_stream(seed, 1)


def _stopping(
    bank: ItemBank, min_items: int, max_items: int, se: float | None, confidence: float | None
) -> Stopping:
    if not (request.is_count(min_items, 1) and request.is_count(max_items, min_items)):
        raise OptionError("min_items and max_items must be whole numbers from 1, and min_items no larger.")
    sd = bank.latent_variance**0.5
    if se is not None and not (isinstance(se, Real) and 0 < se < sd):
        raise OptionError(
            f"se must lie between 0 and {sd:.3g}, the standard deviation of ability. It is on the scale of "
            f"theta, not of reported scores: {0.3 * sd:.2g} gives a reliability of about 0.9."
        )
    if confidence is not None and not (isinstance(confidence, Real) and 0.5 < confidence < 1):
        raise OptionError("confidence must be a probability between 0.5 and 1, such as 0.95.")
    if confidence is not None and not record_of(bank).reporting.cuts:
        raise OptionError('confidence needs a pass mark: use bank.with_cuts({"pass": ...}), or --cut.')
    return Stopping(int(min_items), int(max_items), se and float(se), confidence and float(confidence))


def _exposure_limit(limit: float | None, stopping: Stopping, n_items: int) -> float | None:
    if limit is None or limit == 1:
        return None
    if not (isinstance(limit, Real) and 0 < limit < 1):
        raise OptionError("max_exposure must be a share between 0 and 1, such as 0.2.")
    is_fixed = stopping.se is None and stopping.confidence is None
    length = stopping.max_items if is_fixed else stopping.min_items
    if limit * n_items < length - 1e-9:
        raise InfeasibleError(
            f"Sittings of {counted(length, 'item')} with an exposure of at most {limit:g} need "
            f"{math.ceil(length / limit - 1e-9):,} items, and {n_items:,} are usable. Raise max_exposure "
            "(--max-exposure), shorten the test, or add items."
        )
    return limit

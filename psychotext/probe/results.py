"""The result of the probe's regression."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from psychotext.exceptions import OptionError
from psychotext.findings import Summarised, counted, quoted
from psychotext.probe.design import INTERACTION, Design
from psychotext.probe.outcomes import UNNAMED_TASK


@dataclass(frozen=True, eq=False, repr=False)
class ProbeFit(Summarised):
    """What `psychotext.fit_probe` found.

    Attributes
    ----------
    coefficients : DataFrame
        ``task``, ``model``, ``term``, ``estimate``, ``se``, ``statistic``, ``df``, ``p``, the 95%
        interval ``lower`` to ``upper``, and ``se_test``, the error that the test and the interval use.
    data : DataFrame
        The outcomes that were fitted, each with its ``difficulty``.
    excluded : DataFrame
        The items that were left out: ``task``, ``item`` and ``reason``.
    notes : tuple of str
        The exclusions in words, and every warning.
    rasch : ProbeFit or None
        The same regression on Rasch difficulty for all items, if difficulty came from a fit with slopes.
    """

    coefficients: pd.DataFrame
    data: pd.DataFrame
    excluded: pd.DataFrame
    notes: tuple[str, ...]
    rasch: "ProbeFit | None"
    _design: Design

    @property
    def size_center(self) -> float:
        """What was subtracted from log10 of the size, or from the size on the linear scale."""
        return self._design.center

    @property
    def interactions(self) -> pd.DataFrame:
        """The paper's claim by task and model: the interaction, and its ``meaning`` in one sentence."""
        table = self.coefficients[self.coefficients["term"] == INTERACTION].drop(columns="term")
        table = table.set_index(["task", "model"])
        return table.assign(meaning=[self._meaning(task, model) for task, model in table.index])

    def log_odds(
        self, difficulty: Any, size: Any, *, model: Hashable = None, task: Hashable = None
    ) -> np.ndarray:
        """The fitted log-odds of a right answer. Arrays broadcast; ``size`` is in its own units.

        ``model`` and ``task`` may be left out where there is only one.
        """
        return (
            self._design.matrix(difficulty, size)
            @ self._of(self.coefficients, task, model)["estimate"].to_numpy()
        )

    def summary(self) -> str:
        """The coefficients and what they mean, as text."""
        lines = [
            self._preamble(),
            "",
            self._shown().to_string(float_format="{:.3g}".format),
            "",
            *self._verdicts(),
        ]
        if self.rasch is not None:
            lines += ["", "On Rasch difficulty, with every item:", *self.rasch._verdicts()]
        return "\n".join(lines)

    def report(self, path: str | PathLike[str]) -> None:
        """Write the self-contained HTML report."""
        from psychotext.report.probe import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return (
            f"<ProbeFit: {counted(len(self._panels()), 'regression')}, {counted(len(self.data), 'outcome')}>"
        )

    @property
    def _has_task_names(self) -> bool:
        return list(self.data["task"].unique()) != [UNNAMED_TASK]

    def _shown(self) -> pd.DataFrame:
        return self.coefficients.set_index(["task", "model", "term"]).drop(columns="statistic")

    def _formula(self) -> str:
        name = self._design.size_name
        return f"size = {f'log10({name})' if self._design.is_log else name} - {self.size_center:.6g}"

    def _heading(self) -> str:
        return "\n".join([self._preamble(), *self._verdicts()])

    def _preamble(self) -> str:
        n_items = len(self.data[["task", "item"]].drop_duplicates())
        first = f"{counted(len(self.data), 'outcome')} on {counted(n_items, 'item')}; {self._formula()}."
        errors = "se is clustered by item and run; tests use se_test, which is never below a one-way error."
        return "\n".join([first, errors, *self.notes])

    def _verdicts(self) -> list[str]:
        return [
            textwrap.fill(
                f"{f'{task}, ' * self._has_task_names}{model}: interaction {row['estimate']:.3g} "
                f"(95% interval {row['lower']:.3g} to {row['upper']:.3g}). {row['meaning']}",
                100,
                subsequent_indent="  ",
            )
            for (task, model), row in self.interactions.iterrows()
        ]

    def _panels(self) -> list[tuple[Hashable, Hashable]]:
        return list(dict.fromkeys(zip(self.coefficients["task"], self.coefficients["model"], strict=True)))

    def _of(self, table: pd.DataFrame, task: Hashable, model: Hashable) -> pd.DataFrame:
        """The rows of one task and model."""
        for name, wanted in (("task", task), ("model", model)):
            offered = list(table[name].unique())
            if wanted not in offered and (wanted is not None or len(offered) > 1):
                raise OptionError(f"Choose a {name}= from {quoted(offered, most=20)}.")
            table = table if wanted is None else table[table[name] == wanted]
        return table

    def _meaning(self, task: Hashable, model: Hashable) -> str:
        terms, rows = (
            self._of(self.coefficients, task, model).set_index("term"),
            self._of(self.data, task, model),
        )
        ends = np.quantile(rows.drop_duplicates("item")["difficulty"], [0.1, 0.9])
        step = 1.0 if self._design.is_log else 10 ** np.floor(np.log10(np.ptp(rows["train_size"].to_numpy())))
        easy, hard = step * (terms.loc["size", "estimate"] + terms.loc[INTERACTION, "estimate"] * ends)
        growth = "ten times the" if self._design.is_log else f"{step:,.10g} more in"
        if terms.loc[INTERACTION, "upper"] < 0:
            verdict = "Easy items are learned faster" if easy > 0 else "Hard items lose more"
        elif terms.loc[INTERACTION, "lower"] > 0:
            verdict = "Hard items are learned faster" if hard > 0 else "Easy items lose more"
        else:
            verdict = "The data do not show that easy and hard items are learned at different rates"
        return (
            f"{verdict}: {growth} {self._design.size_label} changes the log-odds by {easy:+.2f} "
            f"on an easy item (b = {ends[0]:.1f}) and by {hard:+.2f} on a hard one (b = {ends[1]:.1f})."
        )

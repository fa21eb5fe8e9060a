"""Figures. Each takes a result and an optional Axes or Figure, and returns what it drew on."""

from psychotext.plots.irt import information, item_curves, person_item_map
from psychotext.plots.probe import machine_human, probe_contours, probe_curves, run_abilities
from psychotext.plots.text import attention, predicted_observed, predictor_bars

__all__ = [
    "attention",
    "information",
    "item_curves",
    "machine_human",
    "person_item_map",
    "predicted_observed",
    "predictor_bars",
    "probe_contours",
    "probe_curves",
    "run_abilities",
]

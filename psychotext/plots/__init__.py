"""Figures. Each takes a result and an optional Axes, and returns the Axes that it drew on."""

from psychotext.plots.irt import information, item_curves, person_item_map

__all__ = ["information", "item_curves", "person_item_map"]

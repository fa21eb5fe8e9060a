"""Figures as the content of a file, drawn without pyplot or a screen."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.figure import Figure

_UNDATED = {"png": {}, "svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


def blank_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """A PNG, SVG or PDF file, the same for the same figure."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "psychotext"}), warnings.catch_warnings():
        # In an SVG the viewer sets the text, with its own fonts.
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=150, metadata=_UNDATED[kind])
    return buffer.getvalue()

"""
Probe outcomes from anywhere
============================

Two simulated models answer items of known difficulty at five training sizes.
Only one learns easy items faster.
"""

import numpy as np
import pandas as pd

import psychotext as pt

generator = np.random.default_rng(0)
difficulty = pd.Series(generator.normal(size=150), index=[f"item{number}" for number in range(150)])
design = [["even", "easy first"], [100, 300, 1000, 3000, 10_000], range(3), difficulty.index]
outcomes = pd.MultiIndex.from_product(design, names=["model", "train_size", "run", "item"]).to_frame(
    index=False
)

b, size = outcomes["item"].map(difficulty), np.log10(outcomes["train_size"]) - 3
log_odds = 0.5 - 0.8 * b + size * (0.9 - 0.5 * b * (outcomes["model"] == "easy first"))
outcomes["correct"] = generator.logistic(size=len(outcomes)) < log_odds

probe = pt.fit_probe(outcomes, difficulty)
print(probe.summary())
pt.plots.probe_contours(probe).savefig("contours.png")

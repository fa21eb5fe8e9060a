"""
Score with a published bank
===========================

Score people on item parameters from elsewhere. The parameters and the answers are simulated.
"""

import numpy as np
import pandas as pd

import psychotext as pt

published = pd.DataFrame(
    {"a": np.linspace(0.6, 1.4, 20), "b": np.linspace(-2, 2, 20), "c": 0.2},
    index=[f"q{number}" for number in range(1, 21)],
)
bank = pt.ItemBank.from_frame(published, D=1.702)

print(bank.score({"q12": 1, "q3": 1, "q18": 0}))

theta = np.random.default_rng(0).normal(size=10_000)
responses = bank.simulate(theta=theta, seed=1)
for method in ("eap", "map", "ml", "wle"):
    estimates = bank.score(responses, method=method)["theta"]
    error = (estimates - theta).abs().median()
    print(f"{method}: median error {error:.3f}, {estimates.isna().sum()} without an estimate")

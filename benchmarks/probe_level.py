"""How often the probe finds an interaction that is not there, over 2,000 simulations of each design."""

import numpy as np
import pandas as pd
from scipy import stats

import psychotext as pt

N_ITEMS, SIZES, N_SEEDS = 100, [100, 300, 1000, 3000, 10000], 3
# Standard deviations of the item and run effects, and of each item's own gain from size.
DESIGNS = [(0.5, 0.3, 0.0), (1.5, 0.5, 0.0), (1.0, 0.4, 0.5)]

runs = pd.MultiIndex.from_product(
    [SIZES, range(N_SEEDS), range(N_ITEMS)], names=["train_size", "run", "item"]
)
outcomes = runs.to_frame(index=False).assign(model="simulated")
size = np.log10(np.repeat(SIZES, N_SEEDS))[:, None] - 3
generator = np.random.default_rng(0)
for item_sd, run_sd, gain_sd in DESIGNS:
    rows = []
    for _ in range(2000):
        b = generator.normal(size=N_ITEMS)
        log_odds = (
            generator.normal(0.5, item_sd, N_ITEMS) - 0.8 * b + size * generator.normal(0.7, gain_sd, N_ITEMS)
        )
        log_odds += generator.normal(0, run_sd, size.shape)
        outcomes["correct"] = (generator.logistic(size=log_odds.shape) < log_odds).ravel()
        rows.append(pt.fit_probe(outcomes, pd.Series(b)).coefficients.iloc[3])
    table = pd.DataFrame(rows)
    on_two_way = np.abs(table["estimate"] / table["se"]) > stats.t.ppf(0.975, table["df"])
    print(
        f"item sd {item_sd}, run sd {run_sd}, gain sd {gain_sd}: rejects {(table['p'] < 0.05).mean():.1%}; "
        f"on the two-way error alone {on_two_way.mean():.1%}"
    )

"""How often the tests of fit and DIF reject a true model at the 5% level, on simulated data."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import psychotext as pt

warnings.simplefilter("ignore", pt.exceptions.EstimateWarning)
generator = np.random.default_rng(0)


def simulate(model, theta, n_items=20):
    slopes, b = generator.lognormal(0.2, 0.25, (n_items, 1)), generator.normal(0, 0.8, (n_items, 1))
    at_least = expit(slopes * (theta[:, None, None] - b - ([-1, 0, 1] if model == "grm" else [0])))
    at_least = 0.2 + 0.8 * at_least if model == "3pl" else at_least
    return (generator.random((len(theta), n_items, 1)) < at_least).sum(axis=2)


print("Fit: 1,000 persons x 20 items, default priors, 100 replications")
for model in ("2pl", "3pl", "grm"):
    checks = [
        pt.check_fit(pt.fit_irt(simulate(model, generator.normal(size=1000)), model=model, se=False))
        for _ in range(100)
    ]
    rates = {
        "S-X2": [each.items["p"] for each in checks],
        "M2": [each.overall["p"] for each in checks],
        "lz*": [each.persons["p"] for each in checks],
    }
    print(model, *(f"{name} {np.mean(np.array(p) < 0.05):.1%}" for name, p in rates.items()), sep="  ")

print("DIF: 1,000 persons per group x 20 items, means 0.5 apart")
groups = np.repeat([0, 1], 1000)


def report(model, irt_model, replications, names):
    tables = (simulate(model, generator.normal(-0.5 * groups)) for _ in range(replications))
    items = pd.concat(pt.dif(table, groups=groups, model=irt_model).items for table in tables)
    print(
        model, *(f"{name} {(items[name] < 0.05).mean():.1%}" for name in names), f"of {len(items)}", sep="  "
    )


for model, replications in (("2pl", 60), ("grm", 30)):
    report(model, model, replications, ["irt_p"])
# The matched tests are quick, and get a longer series of their own.
generator = np.random.default_rng(0)
for model in ("2pl", "grm"):
    report(model, None, 150, ["mh_p", "logistic_p"])

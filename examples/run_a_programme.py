"""
Check, link and assemble
========================

Check a simulated year's calibration, put it on last year's scale, and build next year's forms.
"""

import numpy as np
import pandas as pd

import psychotext as pt

generator = np.random.default_rng(0)
ids = [f"q{number}" for number in range(60)]
truth = pd.DataFrame({"a": generator.lognormal(0.2, 0.2, 60), "b": generator.normal(size=60)}, index=ids)
pool = pt.ItemBank.from_frame(truth, D=1)
last_year = pt.fit_irt(pool.select(ids[:40]).simulate(2000, seed=1), model="2pl")
responses = pool.select(ids[25:]).simulate(theta=generator.normal(0.4, 1.1, 2000), seed=2)

this_year = pt.fit_irt(responses, model="2pl")
print(pt.check_fit(this_year).overall)

link = pt.link(this_year, last_year)  # or: pt.fit_irt(responses, model="2pl", anchors=last_year)
print(link.constants)
print(pt.equate(link.bank, last_year).head())

topics = pd.DataFrame({"topic": ["algebra", "geometry", "data"] * 20}, index=ids)
bank = last_year.merge(link.bank)
print(
    pt.assemble(bank, forms=2, length=15, items=topics, quotas={"topic": {"algebra": (4, 6)}}, tolerance=0.05)
)

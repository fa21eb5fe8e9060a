"""
Scale up
========

Calibrate a simulated log that lies in several Parquet files: on this machine, and then on a Dask cluster.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client

import psychotext as pt


def write_logs(folder):
    """A file for each test. Every examinee sits two, and so has rows in two files."""
    generator = np.random.default_rng(0)
    theta, b = generator.normal(size=6000), generator.normal(size=(6, 14))
    first = generator.integers(6, size=len(theta))
    for test in range(6):
        persons = np.flatnonzero((first == test) | (first == (test + 1) % 6))
        right = generator.logistic(size=(len(persons), 14)) < theta[persons, None] - b[test]
        table = pd.DataFrame(right, pd.Index(persons, name="examinee"), [f"T{test}-{k}" for k in range(14)])
        log = table.melt(var_name="question", value_name="score", ignore_index=False)
        log.reset_index().to_parquet(folder / f"test-{test}.parquet")


if __name__ == "__main__":  # a worker imports this file as it starts
    with tempfile.TemporaryDirectory() as scratch:
        write_logs(logs := Path(scratch))
        here = pt.fit_irt(pt.read_responses(logs), model="2pl", checkpoints=logs / ".checkpoints")
        print(here.items.head())

        # For a cluster that is already running: Client("tcp://HOST:8786")
        with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
            responses = pt.read_responses(logs, client=client)
            there = pt.fit_irt(responses, model="2pl")
            print(responses, there.score(responses).head(), sep="\n")
        print(f"The largest difference in b is {(here.items['b'] - there.items['b']).abs().max():.1e}.")

"""Adaptive tests on simulated banks: their quality, and their speed beside catsim and PyPI mirt (3 minutes).

The peers need ``pip install catsim mirt``, and are skipped if absent. Times are CPU seconds on one thread.
"""

import os

os.environ["RAYON_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
from importlib.util import find_spec

import numpy as np
import pandas as pd

import psychotext as pt

N_SITTINGS, MAX_ITEMS, SE = 10_000, 30, 0.3
THETA = np.random.default_rng(9).normal(size=N_SITTINGS)


def simulated_table(n_items, model):
    a, b, c = (np.random.default_rng(seed) for seed in range(3))
    guessing = c.beta(5, 17, n_items) * (model == "3pl")
    return pd.DataFrame({"a": a.lognormal(0.1, 0.3, n_items), "b": b.normal(size=n_items), "c": guessing})


def timed(work, repeats=1):
    """The least CPU time of some runs, and the result."""
    seconds = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def quality(model):
    bank = pt.ItemBank.from_frame(simulated_table(500, model), D=1)
    generator = np.random.default_rng(0)

    def mean_se(length):
        forms = [bank.select(generator.permutation(500)[:length]) for _ in range(10)]
        return np.mean([form.score(form.simulate(300, seed=1))["se"].mean() for form in forms])

    fixed = next(length for length in range(30, 200, 2) if mean_se(length) <= SE)
    print(f"{model}, 500 items: a random form needs {fixed} items for a mean standard error of {SE}")
    for limit in (None, 0.2):
        result = pt.AdaptiveTest(bank, max_items=100, se=SE, max_exposure=limit).simulate(THETA, seed=0)
        figures = result.overall[["mean_length", "mean_se", "coverage", "max_exposure"]].round(3).to_dict()
        print(f"  max_exposure {limit}: {figures}")


def choosing(n_items=10_000):
    bank = pt.ItemBank.from_frame(simulated_table(n_items, "3pl"), D=1)
    generator = np.random.default_rng(0)
    rules = {
        "items": pd.DataFrame({"topic": generator.integers(5, size=n_items)}),
        "quotas": {"topic": dict.fromkeys(range(5), 0.2)},
        "enemies": generator.permutation(n_items)[:2000].reshape(-1, 2),
        "max_exposure": 0.2,
    }
    for name, options in (("no rules", {}), ("quotas, enemies and exposure control", rules)):
        making, test = timed(lambda options=options: pt.AdaptiveTest(bank, **options))
        making += timed(test.start)[0]
        steps = []
        for _ in range(20):
            sitting = test.start()
            while not sitting.done:
                start = time.process_time()
                sitting.answer(sitting.next_item(), generator.integers(2))
                steps.append(1000 * (time.process_time() - start))
        print(
            f"{n_items:,} items, {name}: an answer and the next item take {np.median(steps):.2f} ms "
            f"(99th percentile {np.percentile(steps, 99):.2f}); making the test took {making:.1f} s"
        )


def with_mirt(table, theta):
    from mirt.cat import CATEngine
    from mirt.models.dichotomous import ThreeParameterLogistic, TwoParameterLogistic

    parameters = {"discrimination": table["a"].to_numpy(), "difficulty": table["b"].to_numpy()}
    if table["c"].any():
        model = ThreeParameterLogistic(len(table)).set_parameters(
            **parameters, guessing=table["c"].to_numpy()
        )
    else:
        model = TwoParameterLogistic(len(table)).set_parameters(**parameters)
    model._is_fitted = True
    engine = CATEngine(model, se_threshold=SE, max_items=MAX_ITEMS, seed=0)
    seconds, results = timed(lambda: engine.run_batch_simulation(theta), 2)
    return seconds, [each.n_items_administered for each in results], [each.theta for each in results]


def with_catsim(table, theta):
    from catsim import ItemBank, estimation, initialization, selection, simulation, stopping

    simulator = simulation.Simulator(ItemBank(table.assign(d=1.0).to_numpy()), theta)
    parts = (
        initialization.FixedPointInitializer(0),
        selection.MaxInfoSelector(),
        estimation.NumericalSearchEstimator(),
        stopping.MinErrorStopper(SE, max_items=MAX_ITEMS),
    )
    seconds = timed(lambda: simulator.simulate(*parts))[0]
    return seconds, list(map(len, simulator.administered_items)), simulator.latest_estimations


def speed(n_items, model):
    table = simulated_table(n_items, model)
    bank = pt.ItemBank.from_frame(table, D=1)
    making, test = timed(lambda: pt.AdaptiveTest(bank, max_items=MAX_ITEMS, se=SE), 3)
    for name, peer, n, n_rounds in (("mirt", with_mirt, 2000, 9), ("catsim", with_catsim, 50, 1)):
        if not find_spec(name):
            continue
        # A machine's speed drifts, so the two take turns. The peer runs fewer sittings, and is scaled up.
        rounds = []
        for _ in range(n_rounds):
            own, result = timed(lambda: test.simulate(THETA, seed=0), 5)
            seconds, lengths, estimates = peer(table, THETA[:n])
            rounds.append((own, seconds * N_SITTINGS / n))
        (own, seconds), ratios = np.median(rounds, axis=0), [theirs / ours for ours, theirs in rounds]
        print(
            f"{N_SITTINGS:,} sittings, {n_items:,} {model} items: {own:.3f} s after {making:.3f} s to make "
            f"the test; length {result.overall['mean_length']:.1f}, RMSE {result.overall['rmse']:.3f}\n"
            f"  {name}: {seconds:.1f} s, {np.median(ratios):.0f} times ours ({min(ratios):.0f} to "
            f"{max(ratios):.0f}); length {np.mean(lengths):.1f}, "
            f"RMSE {np.mean((estimates - THETA[:n]) ** 2) ** 0.5:.3f}"
        )


if __name__ == "__main__":
    for model in ("2pl", "3pl"):
        quality(model)
    choosing()
    for n_items in (100, 300, 1000, 10_000):
        for model in ("2pl", "3pl"):
            speed(n_items, model)

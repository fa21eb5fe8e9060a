"""Simulation and likelihoods written from the textbook formulas, with no help from the package."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logsumexp

import psychotext as pt


def chance(theta, a, b, c=0.0, u=1.0):
    return c + (u - c) * expit(a * (np.asarray(theta, float)[..., None] - b))


def simulate(n_persons, n_items, *, guessing=0.0, missing=0.0, seed=0):
    generator = np.random.default_rng(seed)
    truth = pd.DataFrame(
        {
            "a": generator.lognormal(0.3, 0.2, n_items),
            "b": generator.uniform(-1.5, 1.5, n_items),
            "c": guessing,
        },
        index=[f"q{number}" for number in range(n_items)],
    )
    theta = generator.normal(size=n_persons)
    scores = (generator.random((n_persons, n_items)) < chance(theta, *truth.to_numpy().T)).astype(float)
    scores[generator.random(scores.shape) < missing] = np.nan
    return pd.DataFrame(scores, columns=truth.index), truth, theta


def log_posterior_grid(scores, a, b, c=0.0, u=1.0, sd=1.0, size=201):
    z = np.linspace(-8, 8, size)
    p = chance(sd * z, a, b, c, u).clip(1e-300, 1 - 1e-16)
    scores = np.asarray(scores, float)
    return sd * z, (scores == 1) @ np.log(p).T + (scores == 0) @ np.log1p(-p).T - z**2 / 2 - logsumexp(
        -(z**2) / 2
    )


def log_likelihood(scores, *parameters, **options):
    return logsumexp(log_posterior_grid(scores, *parameters, **options)[1], axis=1).sum()


def default_log_prior(a, b, c):
    slope = stats.lognorm.logpdf(a, 0.6, scale=np.exp(0.5))
    return (slope + stats.norm.logpdf(b, 0, 3) + stats.beta.logpdf(c, 5, 17)).sum()


def hessian(function, point, step=1e-3):
    moves = step * np.eye(len(point))
    matrix = np.zeros((len(point), len(point)))
    for i, j in zip(*np.triu_indices(len(point)), strict=True):
        corners = [s * t * function(point + s * moves[i] + t * moves[j]) for s in (1, -1) for t in (1, -1)]
        matrix[i, j] = matrix[j, i] = sum(corners) / (4 * step**2)
    return matrix


def quiet_fit(responses, **options):
    """For tests in which the review list is beside the point."""
    with warnings.catch_warnings(action="ignore", category=pt.exceptions.EstimateWarning):
        return pt.fit_irt(responses, **options)


def as_log(scores):
    log = scores.rename_axis(index="person").melt(ignore_index=False, var_name="item", value_name="score")
    return log.dropna().reset_index()


def flagged(result, flag):
    return list(result.review.loc[result.review["flag"] == flag, "item"])


def message(result, flag):
    return " ".join(result.review.loc[result.review["flag"] == flag, "message"])


def brief_fit(kind, questions, difficulties, *, epochs=2, **settings):
    """A tiny network after a few epochs, for tests in which its quality is beside the point."""
    preset = pt.text.Preset(dimension=8, maps=(8, 8, 8, 8), hidden=8)
    with warnings.catch_warnings(action="ignore", category=pt.exceptions.ConvergenceWarning):
        return kind(
            **{"preset": preset, "vectors": "random", "max_epochs": epochs, "device": "cpu"} | settings
        ).fit(questions, difficulties)


def simulate_outcomes(
    generator,
    *,
    n_items=100,
    n_seeds=3,
    interaction=0.0,
    item_sd=0.0,
    run_sd=0.0,
    sizes=(100, 300, 1000, 3000, 10000),
):
    """Log-odds of 0.5 - 0.8 b + 0.7 s + interaction b s, plus effects of the item and of the run."""
    b = pd.Series(generator.normal(size=n_items), index=[f"i{number}" for number in range(n_items)])
    size = np.repeat(sizes, n_seeds)
    s = (np.log10(size) - np.log10(size).mean())[:, None]
    log_odds = 0.5 - 0.8 * b.to_numpy() + s * (0.7 + interaction * b.to_numpy())
    log_odds += generator.normal(0, item_sd, n_items) + generator.normal(0, run_sd, s.shape)
    outcomes = {
        "model": "net",
        "train_size": np.repeat(size, n_items),
        "run": np.repeat(np.tile(range(n_seeds), len(sizes)), n_items),
        "item": np.tile(b.index, len(size)),
        "correct": (generator.logistic(size=log_odds.shape) < log_odds).ravel().astype(int),
    }
    return pd.DataFrame(outcomes), b


def mixed_reference():
    """R mirt's results on a simulated test with partial credit, its scores and its groups."""
    frozen = json.loads((Path(__file__).parent / "reference" / "mixed.json").read_text())
    scores = pd.DataFrame(
        [list(map(int, row)) for row in frozen["responses"]], columns=[f"i{n}" for n in range(1, 11)]
    )
    return frozen, scores, pd.Series(np.repeat(["first", "second"], 450))

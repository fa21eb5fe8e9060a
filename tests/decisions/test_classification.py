import numpy as np
import pandas as pd
import pytest
from helpers import chance, quiet_fit, simulate
from numpy.testing import assert_allclose
from scipy import integrate, stats

import psychotext as pt
from psychotext.exceptions import OptionError

CUTS = {"pass": -0.6, "merit": 0.9}


def bank_of(model, n_items):
    table = simulate(1, n_items, guessing=0.2 * (model == "3pl"))[1]
    if model in ("grm", "gpcm"):
        steps = {f"b{k}": table["b"] + 0.8 * (k - 2) for k in (1, 2, 3)}
        return pt.ItemBank.from_frame(table[["a"]].assign(**steps), D=1, model=model, lowest_score=0)
    return pt.ItemBank.from_frame(table[["b"]] if model == "rasch" else table, D=1)


def brute_force(bank, method, n_persons):
    """Each person's true level, and the levels from two sittings that are scored as a user's would be."""
    theta = stats.norm.ppf((np.arange(n_persons) + 0.5) / n_persons)
    sittings = []
    for seed in (1, 2):
        scores = bank.score(
            bank.simulate(theta=theta, seed=seed), method="eap" if method == "sum" else method
        )
        if method == "sum":
            scores = bank.score_table().loc[scores["n_correct"]]
        estimate = scores["theta"].fillna(
            9 * scores.get("flags", pd.Series(dtype=str)).str.contains("all_right") - 4
        )
        sittings.append(np.digitize(estimate, list(bank.cuts.values())))
    return np.digitize(theta, list(bank.cuts.values())), *sittings


@pytest.mark.parametrize(
    ("model", "n_items", "method"),
    [
        ("rasch", 8, "eap"),
        ("rasch", 15, "wle"),
        ("2pl", 6, "eap"),
        ("2pl", 20, "ml"),
        ("3pl", 8, "ml"),
        ("3pl", 10, "eap"),
        ("3pl", 30, "map"),
        ("3pl", 30, "sum"),
        ("3pl", 260, "eap"),
        ("grm", 5, "eap"),
        ("gpcm", 8, "sum"),
    ],
)
def test_the_figures_are_those_of_brute_force(model, n_items, method):
    bank = bank_of(model, n_items).with_cuts(CUTS)
    result = pt.classification(bank, method=method)
    true, first, second = brute_force(bank, method, 10_000 if n_items > 100 else 30_000)
    assert result.accuracy == pytest.approx(np.mean([true == first, true == second]), abs=0.01)
    assert result.consistency == pytest.approx(np.mean(first == second), abs=0.01)
    assert_allclose(result.table, pd.crosstab(true, first, normalize=True), atol=0.01)
    for level, (_, cut) in enumerate(result.cuts.iterrows(), 1):
        passes, deserves = first >= level, true >= level
        simulated = [passes, passes & ~deserves, ~passes & deserves, passes == (second >= level)]
        expected = cut[["pass_rate", "false_pass", "false_fail", "consistency"]].astype(float)
        assert_allclose(expected, np.mean(simulated, axis=1), atol=0.01)


def test_rudner_and_lee_have_their_closed_forms():
    """With equal items, information is n p q and the raw score is binomial."""
    bank = pt.ItemBank.from_frame(pd.DataFrame({"b": np.zeros(20)}), D=1).with_cuts({"pass": 0.4})
    result, table = pt.classification(bank), bank.score_table()
    raw = table.index[table["level"] == "pass"].min()
    assert result.cuts.loc["pass", "raw_score"] == raw

    def se(theta):
        return (20 * chance(theta, 1, 0) * (1 - chance(theta, 1, 0)))[..., 0] ** -0.5

    def mean(function, low, high):
        return integrate.fixed_quad(lambda theta: function(theta) * stats.norm.pdf(theta), low, high, n=60)[0]

    for name, passes in {
        "rudner": lambda theta: stats.norm.sf(0.4, theta, se(theta)),
        "lee": lambda theta: stats.binom.sf(raw - 1, 20, chance(theta, 1, 0)[..., 0]),
    }.items():
        accuracy = stats.norm.cdf(0.4) - mean(passes, -8, 0.4) + mean(passes, 0.4, 8)
        consistency = mean(lambda theta, p=passes: p(theta) ** 2 + (1 - p(theta)) ** 2, -8, 8)
        assert_allclose(
            result.indices.loc[name, ["accuracy", "consistency"]], [accuracy, consistency], atol=1e-5
        )
    assert_allclose(result.indices.loc["pattern"], result.indices.loc["lee"])
    assert_allclose(result.conditional["se"], se(result.conditional.index))


def test_the_figures_do_not_depend_on_the_scale_and_allow_for_rounding():
    table = simulate(1, 25, guessing=0.2)[1]
    plain = pt.classification(pt.ItemBank.from_frame(table, D=1).with_cuts({"pass": -0.55}))
    moved = pt.ItemBank.from_frame(
        table.assign(a=table["a"] / 10, b=50 + 10 * table["b"]), D=1, mean=50, sd=10
    )
    # A score of 445 is reported as 450, and so passes.
    result = pt.classification(moved.with_scale(500, 100, step=10).with_cuts({"pass": 450}))
    assert_allclose(result.indices, plain.indices, atol=1e-6)
    assert_allclose(result.conditional["scale_se"], 100 * plain.conditional["se"])
    assert result.cuts.loc["pass", "theta"] == pytest.approx(44.5)


def test_a_cut_that_no_score_reaches_passes_nobody():
    result = pt.classification(bank_of("2pl", 4).with_cuts({"top": 3}))
    assert result.cuts.loc["top", "pass_rate"] == 0 and pd.isna(result.cuts.loc["top", "raw_score"])
    assert result.accuracy == pytest.approx(stats.norm.cdf(3), abs=1e-4) and "Accuracy" in str(result)


def test_a_bank_of_which_persons_saw_a_part_says_so():
    fit = quiet_fit(simulate(400, 12, missing=0.5)[0].dropna(how="all"), model="rasch").with_cuts(CUTS)
    assert "answers all 12 scored items" in pt.classification(fit).notes[0]


def test_bad_requests_are_named():
    bank = bank_of("2pl", 4)
    with pytest.raises(OptionError, match="with_cuts"):
        pt.classification(bank)
    with pytest.raises(OptionError, match="no scoring method"):
        pt.classification(bank.with_cuts(CUTS), method="mean")
    with pytest.raises(OptionError, match="a fit or a bank"):
        pt.classification(bank.items)


@pytest.mark.parametrize("method", ["eap", "map", "wle"])
def test_groups_are_scored_with_their_own_priors(method):
    source, generator = bank_of("2pl", 8), np.random.default_rng(0)
    groups = np.repeat(["low", "high"], [600, 400])
    answers = source.simulate(theta=generator.normal(np.where(groups == "low", 0, 1.5)), seed=0)
    fit = quiet_fit(answers, model="2pl", groups=groups, reference="low").with_cuts({"pass": 0.3})
    drawn = fit.groups.sample(40_000, replace=True, weights="n", random_state=0)
    theta = generator.normal(drawn["mean"], drawn["sd"])
    first, second = (
        fit.score(fit.simulate(theta=theta, seed=seed), method=method, groups=list(drawn.index))["level"]
        == "pass"
        for seed in (1, 2)
    )
    result = pt.classification(fit, method=method)
    expected = [np.mean(first == (theta >= 0.3)), np.mean(first == second), first.mean()]
    assert_allclose([result.accuracy, result.consistency, *result.cuts["pass_rate"]], expected, atol=0.007)


def test_map_scores_follow_a_histogram_of_ability():
    generator = np.random.default_rng(0)
    answers = bank_of("2pl", 12).simulate(theta=generator.normal(np.resize([-1.2, 1.2], 3000), 0.4), seed=0)
    fit = quiet_fit(answers, model="2pl", ability="histogram").with_cuts({"pass": 0.5})
    passes = fit.score(fit.simulate(30_000, seed=1), method="map")["level"] == "pass"
    assert pt.classification(fit, method="map").cuts["pass_rate"].item() == pytest.approx(
        passes.mean(), abs=0.01
    )

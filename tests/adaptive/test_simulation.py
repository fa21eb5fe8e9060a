import numpy as np
import pandas as pd
import pytest
from helpers import chance, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import psychotext as pt
from psychotext.exceptions import DataWarning, OptionError

GENERATOR = np.random.default_rng(0)
TRUTH = pd.DataFrame({"a": GENERATOR.lognormal(0.2, 0.3, 400), "b": GENERATOR.normal(size=400)}).rename(
    "q{}".format
)
BANK = pt.ItemBank.from_frame(TRUTH, D=1)
ITEMS = pd.DataFrame(
    {"topic": np.resize(list("wxyz"), 400), "kind": np.resize(list("pqr"), 400)}, TRUTH.index
)
THETA = GENERATOR.normal(size=3000)


def counts(simulation, column):
    answers = simulation.answers.reset_index()
    return pd.crosstab(answers["person"], answers["item"].map(ITEMS[column]))


def test_it_needs_half_the_items_of_a_random_form_and_its_intervals_cover():
    result = pt.AdaptiveTest(BANK, max_items=60, se=0.3).simulate(THETA, seed=0)
    persons, error = result.persons, result.persons["theta"] - THETA
    covered = (error.abs() <= 1.96 * persons["se"]).mean()
    assert (persons["se"] <= 0.3).mean() > 0.99 and 0.93 <= covered <= 0.97
    form = BANK.select(TRUTH.index[: round(2 * persons["n"].mean())])
    assert form.score(form.simulate(theta=THETA, seed=0))["se"].mean() > 0.3
    expected = [persons["n"].mean(), error.mean(), (error**2).mean() ** 0.5, covered]
    assert_allclose(result.overall[["mean_length", "bias", "rmse", "coverage"]], expected, atol=1e-3)
    assert result.exposure.sum() == pytest.approx(persons["n"].mean())


def test_simulated_answers_follow_the_model():
    answers = pt.AdaptiveTest(BANK, max_items=10).simulate(np.full(4000, 0.77), seed=1).answers
    a, b = TRUTH.loc[answers["item"]].to_numpy().T
    assert answers["score"].mean() == pytest.approx(chance(0.77, a, b).mean(), abs=0.008)


@pytest.mark.parametrize(("limit", "shift", "n_persons"), [(0.1, 0, 3000), (0.2, 1.5, 3000), (0.25, -1, 100)])
def test_exposure_is_kept_whoever_comes(limit, shift, n_persons):
    test = pt.AdaptiveTest(BANK, max_items=25, se=0.3, max_exposure=limit)
    result = test.simulate(shift + THETA[:n_persons], seed=0)
    asked = result.answers["item"].value_counts() / n_persons
    assert limit - 0.02 < asked.max() <= limit + 0.02 and not result.notes


def test_live_sittings_keep_the_exposure_limit_too():
    test, generator, asked = (
        pt.AdaptiveTest(BANK, max_items=5, max_exposure=0.2),
        np.random.default_rng(0),
        [],
    )
    for seed in range(150):
        sitting = test.start(seed=seed)
        while not sitting.done:
            asked.append(sitting.next_item())
            sitting.answer(asked[-1], generator.random() < 0.9)
    assert pd.Series(asked).value_counts().max() / 150 <= 0.22


@pytest.mark.parametrize(("n_sittings", "is_restarted"), [(200, False), (200, True), (30, False)])
def test_sittings_that_all_start_together_keep_the_exposure_limit(n_sittings, is_restarted):
    test, restarted = (pt.AdaptiveTest(BANK, max_items=6, max_exposure=0.2) for _ in range(2))
    sittings, generator = [test.start(seed=seed) for seed in range(n_sittings)], np.random.default_rng(0)
    for _ in range(6):
        sittings = [restarted.resume(own.to_json()) if is_restarted else own for own in sittings]
        for sitting in sittings:
            sitting.answer(sitting.next_item(), generator.random() < 0.9)
    # What was asked before a restart is not counted after it.
    asked = pd.concat(own.answers.iloc[int(is_restarted) :] for own in sittings).index
    assert asked.value_counts().max() / n_sittings <= 0.2


def test_a_replay_skips_what_the_responses_mark_as_credited():
    best = pt.AdaptiveTest(BANK).start().next_item()
    items = pd.DataFrame({"credited": TRUTH.index == best}, TRUTH.index)
    responses = pt.Responses.from_wide(BANK.simulate(50, seed=0).to_wide(), item_table=items)
    assert pt.AdaptiveTest(BANK, max_items=5).replay(responses).exposure[best] == 0


def test_a_process_that_resumes_more_sittings_than_it_began_keeps_them_precise():
    first, second = (pt.AdaptiveTest(BANK, max_items=6, max_exposure=0.3) for _ in range(2))
    second.start()
    errors, saved = [], [first.start(seed=seed).to_json() for seed in range(100)]
    for test in (first, second):
        generator, sittings = np.random.default_rng(0), list(map(test.resume, saved))
        for sitting in sittings:
            while not sitting.done:
                sitting.answer(sitting.next_item(), generator.integers(2))
        errors.append(np.mean([sitting.se for sitting in sittings]))
    assert errors[1] == pytest.approx(errors[0], rel=0.03)


def test_an_exposure_limit_that_cannot_be_kept_is_reported():
    test = pt.AdaptiveTest(BANK.select(TRUTH.index[:30]), se=0.3, max_exposure=0.3)
    assert "Over the exposure limit of 30%" in test.simulate(THETA[:200], seed=0).notes[0]


def test_quotas_and_enemies_hold_in_every_sitting():
    enemies = TRUTH["a"].nlargest(40).index.to_numpy().reshape(4, 10)
    quotas = {"topic": {"w": (4, 5), "x": (None, 1), "y": 3}, "kind": {"p": (6, None)}}
    test = pt.AdaptiveTest(BANK, max_items=12, se=0.5, items=ITEMS, quotas=quotas, enemies=enemies)
    result = test.simulate(THETA[:500], seed=0)
    topics, by_person = counts(result, "topic"), result.answers.groupby("person")["item"].agg(list)
    assert topics["w"].between(4, 5).all() and np.all(topics.get("x", 0) <= 1) and (topics["y"] == 3).all()
    assert (counts(result, "kind")["p"] >= 6).all() and result.persons["meets_quotas"].all()
    assert all(
        len(set(own)) == len(own) and np.isin(enemies, own).sum(axis=1).max() <= 1 for own in by_person
    )


def test_shares_hold_at_whatever_length_a_sitting_stops():
    test = pt.AdaptiveTest(BANK, se=0.3, items=ITEMS, quotas={"topic": {"w": 0.5, "x": 0.3}})
    result = test.simulate(THETA[:300], seed=0)
    assert (
        np.abs(counts(result, "topic")[["w", "x"]] - np.outer(result.persons["n"], [0.5, 0.3])).max(axis=None)
        < 1
    )


def test_confident_decisions_are_right_as_often_as_they_claim():
    result = pt.AdaptiveTest(BANK.with_cuts({"pass": 0.3}), confidence=0.95).simulate(THETA, seed=0).persons
    sure = result[result["stop_reason"] == "confident"]
    assert len(sure) > 2000 and ((sure["true_theta"] >= 0.3) == (sure["level"] == "pass")).mean() >= 0.95


def test_a_replay_is_what_live_sittings_would_have_been():
    scores, truth, _ = simulate(25, 40)
    bank = pt.ItemBank.from_frame(truth, D=1)
    test = pt.AdaptiveTest(bank, max_items=15, se=0.4, exclude="q3")
    result = test.replay(scores.iloc[:, ::-1])
    assert_allclose(result.persons["true_theta"], bank.score(scores)["theta"])
    for (_, own), (_, replayed) in zip(scores.iterrows(), result.persons.iterrows(), strict=True):
        sitting = test.start()
        while not sitting.done:
            sitting.answer(sitting.next_item(), own[sitting.next_item()])
        assert (sitting.theta, len(sitting.answers)) == pytest.approx(
            (replayed["theta"], replayed["n"]), abs=1e-5
        )


def test_a_replay_asks_only_what_was_answered():
    scores, truth, _ = simulate(50, 12, missing=0.5)
    scores.iloc[0] = np.nan
    with pytest.warns(DataWarning, match="1 person"):
        result = pt.AdaptiveTest(pt.ItemBank.from_frame(truth, D=1)).replay(scores)
    assert result.persons["n"].tolist() == scores[1:].count(axis=1).tolist()
    assert_allclose(result.persons["theta"], result.persons["true_theta"], atol=1e-4)


@settings(max_examples=5)
@given(st.floats(0.01, 200), st.floats(-1000, 1000))
def test_sittings_follow_a_linear_change_of_scale(slope, intercept):
    def persons(slope, intercept):
        table = pd.DataFrame({"a": TRUTH["a"] / slope, "b": slope * TRUTH["b"] + intercept})[:100]
        test = pt.AdaptiveTest(pt.ItemBank.from_frame(table, D=1, mean=intercept, sd=slope), se=0.4 * slope)
        return test.simulate(slope * THETA[:50] + intercept, seed=0).persons

    plain, moved = persons(1, 0), persons(slope, intercept)
    assert moved["n"].equals(plain["n"])
    assert_allclose((moved["theta"] - intercept) / slope, plain["theta"], atol=1e-5)


def test_a_seed_repeats_a_simulation_and_a_series_names_its_persons():
    test, theta = pt.AdaptiveTest(BANK, max_items=5, max_exposure=0.5), pd.Series({"ann": 1.0, "bo": -1.0})
    first = test.simulate(theta, seed=3)
    assert first.answers.equals(test.simulate(theta, seed=3).answers)
    assert first.persons["true_theta"].to_dict() == theta.to_dict()
    for arguments in ([], [[]], [[0, np.nan]], [500]):
        with pytest.raises(OptionError, match="theta"):
            test.simulate(*arguments)


def test_room_is_kept_for_a_quota_whose_items_are_all_in_some_topics():
    """The essays are the weakest items, so a greedy choice would fill their topics before it came to them."""
    is_essay = ITEMS["topic"].isin(["w", "x"]) & (TRUTH["a"] < 1)
    items = ITEMS.assign(format=np.where(is_essay, "essay", "choice"))
    quotas = {"topic": dict.fromkeys("wxyz", 3), "format": {"essay": 4, "choice": 8}}
    result = pt.AdaptiveTest(BANK, max_items=12, items=items, quotas=quotas).simulate(THETA[:200], seed=0)
    assert (counts(result, "topic") == 3).all(axis=None)
    assert (result.answers["item"].map(is_essay).groupby("person").sum() == 4).all()


def test_scale_scores_given_as_abilities_are_refused():
    bank = pt.ItemBank.from_frame(pd.DataFrame({"b": np.linspace(-2, 2, 9)}), D=1).with_scale(500, 100)
    with pytest.raises(pt.exceptions.OptionError, match="not as scale scores"):
        pt.AdaptiveTest(bank).simulate([450, 500, 600])

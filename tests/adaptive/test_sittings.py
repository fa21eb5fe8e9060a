import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import chance, log_posterior_grid, quiet_fit, simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import psychotext as pt
from psychotext.exceptions import DataError, DataWarning, InfeasibleError, OptionError, StorageError

TRUTH = simulate(1, 80, guessing=0.15)[1]
BANK = pt.ItemBank.from_frame(TRUTH, D=1)
ITEMS = pd.DataFrame({"topic": np.resize(["algebra", "geometry", "number", "data"], 80)}, TRUTH.index)
TEST = pt.AdaptiveTest(BANK, max_items=12)
GUARDED = pt.AdaptiveTest(
    BANK,
    max_items=8,
    max_exposure=0.4,
    items=ITEMS,
    quotas={"topic": {"data": 3}},
    enemies=[TRUTH.index[:30]],
)


def answered(sitting, scores):
    for score in scores:
        if not sitting.done:
            sitting.answer(sitting.next_item(), score)
    return sitting


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_each_item_is_the_most_informative_and_theta_is_the_posterior_mean(scores):
    sitting, (a, b, c) = TEST.start(), TRUTH.to_numpy().T
    for score in scores:
        p = chance(sitting.theta, a, b, c)
        left = pd.Series(a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2, TRUTH.index).drop(
            sitting.answers.index
        )
        assert left[sitting.next_item()] >= 0.995 * left.max()
        sitting.answer(sitting.next_item(), score)
    theta, log_posterior = log_posterior_grid([scores], *TRUTH.loc[sitting.answers.index].to_numpy().T)
    mean, variance = stats.rv_discrete(
        values=(theta, np.exp(log_posterior[0]) / np.exp(log_posterior).sum())
    ).stats()
    assert_allclose([sitting.theta, sitting.se], [mean, variance**0.5], atol=1e-4)
    assert (sitting.done, sitting.stop_reason, sitting.next_item()) == (True, "max_items", None)


def test_a_sitting_stops_as_soon_as_it_is_precise_and_long_enough():
    sitting, errors = pt.AdaptiveTest(BANK, se=0.45).start(), []
    while not sitting.done:
        errors.append(answered(sitting, [len(errors) % 2]).se)
    assert errors[-1] <= 0.45 < min(errors[:-1]) and sitting.stop_reason == "precise"
    assert len(answered(pt.AdaptiveTest(BANK, se=0.45, min_items=20).start(), [0, 1] * 15).answers) == 20


def test_a_confident_pass_has_the_stated_posterior_probability():
    bank = BANK.with_scale(500, 100, step=0).with_cuts({"pass": 470})
    sitting = answered(pt.AdaptiveTest(bank, confidence=0.95).start(), [1, 0, *[1] * 28])
    parameters = TRUTH.loc[sitting.answers.index].to_numpy().T
    theta, log_posterior = log_posterior_grid([sitting.answers], *parameters, size=16_000)
    result = sitting.result
    assert result["confidence"] == pytest.approx(
        np.average(theta > -0.3, weights=np.exp(log_posterior[0])), abs=1e-4
    )
    assert (result["level"], result["stop_reason"]) == ("pass", "confident") and result["confidence"] >= 0.95
    assert json.loads(json.dumps(result))["scale_score"] == pytest.approx(500 + 100 * sitting.theta)


def test_ratings_are_scored_as_the_bank_scores_them():
    generator = np.random.default_rng(0)
    ratings = (
        np.digitize(1.5 * generator.normal(size=(400, 1)) + generator.logistic(size=(400, 6)), [-2, 0, 2]) + 1
    )
    frame = pd.DataFrame(ratings, columns=list("abcdef")).assign(
        a=lambda own: 5 - own["a"], f=lambda own: own["f"].clip(1, 3)
    )
    fit = quiet_fit(pt.Responses.from_wide(frame, max_score=4, reverse=["a"]), model="grm")
    sitting, given_answers = (
        pt.AdaptiveTest(fit).start(),
        dict(zip("abcdef", [1, 4, 3, 4, 2, 4], strict=True)),
    )
    with pytest.raises(DataError, match='cannot have the score "0"'):
        sitting.answer(sitting.next_item(), 0)
    with pytest.warns(DataWarning, match='lacks the score 4 for item "f"'):
        while not sitting.done:
            sitting.answer(sitting.next_item(), given_answers[sitting.next_item()])
    expected = fit.score(given_answers | {"f": 3}).iloc[0]
    assert_allclose([sitting.theta, sitting.se], expected[["theta", "se"]].astype(float), atol=1e-4)
    assert fit.score(sitting.answers)["theta"].item() == pytest.approx(sitting.theta, abs=1e-4)


def test_a_sitting_without_an_answer_that_counts_has_no_level():
    responses = pt.Responses.from_wide(simulate(300, 6, missing=0.05)[0], omitted="", omitted_as="missing")
    test = pt.AdaptiveTest(quiet_fit(responses, model="rasch").with_cuts({"pass": -1}))
    assert answered(test.start(), [None] * 6).result["level"] is None
    assert answered(test.start(), [None, 1]).result["level"] == "pass"


@pytest.mark.parametrize("omitted_as", ["wrong", "missing"])
def test_an_omission_counts_as_in_the_calibration(omitted_as):
    responses = pt.Responses.from_wide(simulate(300, 6, missing=0.05)[0], omitted="", omitted_as=omitted_as)
    test = pt.AdaptiveTest(quiet_fit(responses, model="rasch"))
    sitting = test.resume(answered(test.start(), [None]).to_json())
    expected = answered(test.start(), [0]) if omitted_as == "wrong" else test.start()
    assert sitting.theta == pytest.approx(expected.theta, abs=1e-6) and sitting.answers.isna().tolist() == [
        True
    ]


def test_an_item_predicted_from_text_counts_for_what_it_is_worth():
    bank = pt.ItemBank.from_text(pd.DataFrame({"difficulty": 0.0, "sd": [1.5, 0.2]}, ["vague", "sharp"]))
    assert pt.AdaptiveTest(bank).start().next_item() == "sharp"
    theta, b = np.linspace(-8, 8, 201), np.linspace(-8, 8, 201)
    posterior = stats.norm.pdf(theta) * (chance(theta, 1, b) @ stats.norm.pdf(b, 0, 1.5))
    sitting = answered(pt.AdaptiveTest(bank, exclude="sharp").start(), [1])
    assert sitting.theta == pytest.approx(np.average(theta, weights=posterior), abs=1e-3)


def test_a_wrong_answer_is_refused_and_changes_nothing():
    sitting = answered(TEST.start(), [1])
    before, first, asked = sitting.to_json(), sitting.answers.index[0], sitting.next_item()
    for item, score, words in (
        (first, 1, "answered already"),
        ("q999", 1, f'was not asked. The item to answer is "{asked}"'),
        (asked, 2, 'cannot have the score "2"'),
        (asked, 0.5, 'cannot have the score "0.5"'),
        (asked, "B", 'cannot have the score "B"'),
    ):
        with pytest.raises(DataError, match=words):
            sitting.answer(item, score)
    assert sitting.to_json() == before
    with pytest.raises(DataError, match="The sitting is over"):
        answered(sitting, [1] * 11).answer(None, 1)


@given(st.lists(st.integers(0, 1), min_size=8, max_size=8), st.integers(0, 8), st.integers(0, 99))
def test_a_resumed_sitting_goes_on_as_the_original_does(scores, pause, seed):
    original = answered(GUARDED.start(seed=seed), scores[:pause])
    # The twin has its own counts of exposure, so that the two sittings do not use up each other's items.
    resumed = copy.deepcopy(GUARDED).resume(json.dumps(json.loads(original.to_json()), sort_keys=True))
    assert answered(resumed, scores[pause:]).to_json() == answered(original, scores[pause:]).to_json()


def test_a_saved_sitting_opens_from_a_file_and_the_first_format_still_does(tmp_path):
    table = pd.DataFrame({"b": [-1.0, -0.5, 0.0, 0.5, 1.0]}, list("abcde"))
    test = pt.AdaptiveTest(pt.ItemBank.from_frame(table, D=1), max_items=4)
    answered(test.start(), [1, 0]).save(tmp_path / "sitting.json")
    for path in (str(tmp_path / "sitting.json"), Path(__file__).parents[1] / "samples" / "sitting-v1.json"):
        sitting = test.resume(path)
        assert sitting.answers.to_dict() == {"c": 1, "d": 0} and sitting.next_item() == "b"


def test_a_sitting_of_another_test_or_a_damaged_one_is_refused():
    sitting = answered(TEST.start(), [1, 1, 0])
    text, content = sitting.to_json(), json.loads(sitting.to_json())
    harder = pt.ItemBank.from_frame(TRUTH.assign(b=TRUTH["b"] + 0.1), D=1)
    for test, saved, words in (
        (pt.AdaptiveTest(BANK, max_items=13), text, "its max_items was 12, not 13"),
        (pt.AdaptiveTest(BANK, max_items=12, exclude=sitting.next_item()), text, "this one lacks"),
        (pt.AdaptiveTest(harder, max_items=12), text, "its answers gave theta"),
        (TEST, text[:-20], "damaged"),
        (TEST, json.dumps(content | {"answers": content["answers"] * 2}), "asked twice"),
        (TEST, json.dumps(content | {"answers": [{"item": "q1", "score": [1]}]}), "has no score"),
        (TEST, json.dumps(content | {"format_version": 99}), "Upgrade"),
    ):
        with pytest.raises(StorageError, match=words):
            test.resume(saved)


def test_pretest_and_reversed_items_are_not_asked():
    table = TRUTH[:6].assign(a=[-3, 3, 1, 1, 1, 1], scored=[True, False, True, True, True, True])
    test = pt.AdaptiveTest(pt.ItemBank.from_frame(table, D=1))
    assert set(answered(test.start(), [1] * 6).answers.index) == {"q2", "q3", "q4", "q5"}
    assert 'Pretest items, so not used: "q1".' in test.notes


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"max_items": 0}, OptionError, "whole numbers from 1"),
        ({"se": 30}, OptionError, "on the scale of theta"),
        ({"confidence": 0.95}, OptionError, "needs a pass mark"),
        ({"max_exposure": 20}, OptionError, "share between 0 and 1"),
        ({"max_exposure": 0.1}, InfeasibleError, "need 300 items"),
        ({"min_items": 90, "max_items": 90}, InfeasibleError, "length of 90"),
        ({"quotas": {"topic": {"data": 21}}}, InfeasibleError, 'quota of 21 on topic "data"'),
        ({"quotas": {"topic": {"data": 16, "number": 16}}}, InfeasibleError, "length of 1 to 30"),
        ({"quotas": {"topic": {"data": 0.7, "number": 0.7}}}, OptionError, "add up to 140%"),
        ({"quotas": {"topic": {"data": 0.5, "number": 3}}}, OptionError, "mix counts with shares"),
    ],
)
def test_an_impossible_test_is_refused(options, error, words):
    with pytest.raises(error, match=words):
        pt.AdaptiveTest(BANK, items=ITEMS, **options)

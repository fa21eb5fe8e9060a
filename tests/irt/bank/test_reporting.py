"""Scale scores, levels, subscales, and the items that count in no ability."""

import numpy as np
import pandas as pd
import pytest
from helpers import quiet_fit, simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import psychotext as pt
from psychotext.exceptions import DataWarning, OptionError
from psychotext.irt.bank.item_bank import record_of

SCORES, TRUTH, _ = simulate(300, 10)
BANK = pt.ItemBank.from_frame(TRUTH, D=1, mean=0.5, sd=2)
SCALED = BANK.with_scale(mean=500, sd=100, low=400, high=600)


def test_scale_scores_are_standardised_rounded_and_bounded():
    scores = SCALED.with_cuts({"merit": 550, "pass": 450}).score(SCORES)
    due = (500 + 100 * (scores["theta"] - 0.5) / 2).round().clip(400, 600)
    assert_allclose(scores["scale_score"], due)
    assert {400, 600} <= set(due)
    assert_allclose(scores["scale_se"], 50 * scores["se"])
    assert list(scores["level"]) == list(np.select([due >= 550, due >= 450], ["merit", "pass"], "below pass"))
    assert list(BANK.score(SCORES)) == ["theta", "se", "n", "n_correct", "flags"]


@given(st.floats(401, 600), st.sampled_from([0, 0.1, 1, 10]))
def test_a_level_begins_where_the_reported_score_reaches_its_cut(cut, step):
    reporting = record_of(BANK.with_scale(500, 100, step=step).with_cuts({"pass": cut})).reporting
    columns = reporting.columns(reporting.thresholds + np.array([-1e-7, 1e-7]), np.ones(2))
    assert list(columns["level"]) == ["below pass", "pass"]
    assert columns["scale_score"][0] < cut <= columns["scale_score"][1] + 1e-8


def test_cuts_on_theta_stay_at_their_abilities_under_a_new_scale():
    assert BANK.with_cuts({"pass": 1.5}).with_scale(500, 100).cuts == {"pass": 550}


def test_a_cut_keeps_its_ability_through_rounding_or_says_so():
    coarse = BANK.with_scale(5, 2, step=1).with_cuts({"pass": 5})
    assert coarse.with_scale(500, 100).cuts == {"pass": 475}  # 4.5 was reported as 5
    with pytest.warns(DataWarning, match="moves a cut by 0.4"):
        BANK.with_cuts({"pass": -0.4}).with_scale(5, 2, step=1)


def test_a_bank_with_a_scale_and_no_cuts_takes_the_others():
    other = BANK.with_scale(50, 10, step=0).with_cuts({"pass": 45})
    assert SCALED.merge(other).cuts == pt.link(other, SCALED).bank.cuts == {"pass": 450}


def test_an_infinite_estimate_lies_where_the_likelihood_is_highest():
    table = pd.DataFrame({"a": 1.7, "b": np.linspace(-2, 2, 20), "c": 0.5})
    bank = pt.ItemBank.from_frame(table, D=1, mean=0, sd=1).with_scale(500, 100, low=200, high=800)
    scores = bank.score(pd.DataFrame([[0, 1] * 10, [1] * 20]), method="ml")
    assert scores["scale_score"].tolist() == [200, 800] and scores["theta"].isna().all()


def test_someone_without_a_score_has_no_level():
    sat = pd.DataFrame([[np.nan] * 10, [1] * 10], columns=TRUTH.index)
    bank = SCALED.with_cuts({"pass": 450})
    assert list(bank.score(sat)["level"].isna()) == [True, False]
    absent, perfect = bank.score(sat, method="ml")[["scale_score", "level", "scale_se"]].to_numpy()
    assert pd.isna(absent).all() and list(perfect[:2]) == [600, "pass"] and np.isnan(perfect[2])


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (lambda: SCALED.with_cuts({"pass": 601}), "impossible"),
        (lambda: SCALED.with_cuts({"pass": 400}), "impossible"),
        (lambda: BANK.with_cuts({"pass": 450}), "no reporting scale"),
        (lambda: SCALED.with_cuts({"pass": 450.2, "merit": 450.7}), "Nobody could"),
        (lambda: SCALED.with_cuts({"pass": np.nan}), "finite number"),
        (lambda: SCALED.with_cuts(450), "a name"),
        (lambda: BANK.with_scale(500, -100), "above zero"),
        (lambda: BANK.with_scale(500, 100, low=800, high=200), "between"),
        (lambda: BANK.with_scale("500", 100), "finite numbers"),
    ],
)
def test_impossible_scales_and_cuts_are_refused(work, words):
    with pytest.raises(OptionError, match=words):
        work()


def test_a_linked_bank_reports_on_the_bases_scale():
    base = SCALED.with_cuts({"pass": 450})
    moved = TRUTH.assign(a=TRUTH["a"] * 1.5, b=(TRUTH["b"] - 1) / 1.5)
    linked = pt.link(pt.ItemBank.from_frame(moved, D=1).with_scale(50, 10), base).bank
    reported = [bank.score(SCORES, method="wle")[["scale_score", "level"]] for bank in (linked, base)]
    assert_frame_equal(*reported)
    with pytest.warns(DataWarning, match="cannot be compared"):
        linked.with_scale(500, 100)


def test_the_commands_set_a_scale_and_cuts(run, tmp_path):
    BANK.save(bank := tmp_path / "bank.json")
    SCORES.to_csv(file := tmp_path / "answers.csv")
    scale = ["--scale-mean", 500, "--scale-sd", 100, "--scale-low", 400, "--scale-high", 600]
    run("convert", bank, *scale, "--cut", 450, "--out", exam := tmp_path / "exam.csv")
    said = run("score", exam, file, "--out", out := tmp_path / "scores.csv")
    due = SCALED.score(SCORES)["scale_score"]
    assert_allclose(pd.read_csv(out)["scale_score"], due)
    assert f"  pass: {(due >= 450).sum()} persons" in said
    for options, words in (
        (["--scale-mean", 500], "both"),
        (["--cut", "pass=high"], "not a name and a score"),
        (["--cut", 1, "--cut", 2], "its own name"),
    ):
        assert words in run("score", bank, file, *options, "--out", out, status=2)
    assert ".csv or .xlsx" in run("score", bank, file, "--out", tmp_path / "scores.json", status=2)


@pytest.fixture(scope="module")
def exam():
    facts = {"scored": TRUTH.index != "q0", "credited": TRUTH.index == "q1", "scale": [*"aaaaabbbbb"]}
    responses = pt.Responses.from_wide(SCORES, item_table=pd.DataFrame(facts, TRUTH.index))
    fit = quiet_fit(responses, model="2pl")
    return fit, pt.ItemBank.from_frame(fit.items[["a", "b"]][2:], D=1, mean=0, sd=1)


def test_pretest_items_count_in_nothing_and_credited_ones_only_add_their_points(exam):
    fit, rest = exam
    assert fit.items.loc["q0", "b"] == pytest.approx(TRUTH.loc["q0", "b"], abs=0.4)
    due = rest.score(SCORES.iloc[:, 2:])
    for answers in (fit.responses, SCORES):
        assert_frame_equal(fit.score(answers), due.assign(n_correct=due["n_correct"] + 1))
    assert fit.marginal_reliability == pytest.approx(rest.marginal_reliability)
    assert_frame_equal(fit.score_table(), rest.score_table().rename(index=lambda score: score + 1))
    equated = pt.equate(fit, rest)
    assert_allclose(equated["true_score"], equated.index - 1, atol=1e-6)
    link = pt.link(fit, pt.ItemBank.from_frame(TRUTH, D=1))
    assert list(link.drift.index) == list(TRUTH.index[2:])


def test_a_subscale_is_scored_from_its_own_items(exam):
    fit, rest = exam
    scores = fit.score(SCORES, subscales=True)
    for name, items, credit in (("a", TRUTH.index[2:5], 1), ("b", TRUTH.index[5:], 0)):
        due = rest.score(SCORES[items])[["theta", "se", "n_correct"]] + [0, 0, credit]
        assert_allclose(scores[[f"{kind}_{name}" for kind in due]], due, atol=1e-6)
    assert fit.score({"q2": 1}, subscales=True)["theta_b"].isna().all()


def test_a_cut_that_no_answers_reach_is_named():
    best = BANK.score(dict.fromkeys(TRUTH.index, 1))["theta"].iloc[0]
    notes = BANK.with_cuts({"merit": best - 0.01, "genius": best + 0.01}).score(SCORES[:3]).attrs["notes"]
    assert len(notes) == 1 and 'reach the cut "genius"' in notes[0]


def test_anchors_hand_on_their_scale_and_leave_out_items_that_do_not_count(exam):
    base = exam[0].with_scale(500, 100).with_cuts({"pass": 450})
    theta = np.random.default_rng(0).normal(0.5, 1, 500)
    cohort = exam[1].simulate(theta=theta, seed=0).to_wide()
    cohort = cohort.assign(q0=((theta < -1) != cohort["q9"]) * 1, q1=cohort["q2"][::-1].to_numpy())
    fit = quiet_fit(cohort, anchors=base)
    assert (fit.cuts, list(fit.items.index[~fit.items["scored"]])) == ({"pass": 450}, ["q0"])
    assert list(fit.items.index[fit.items["b"] != base.items["b"].reindex(fit.items.index)]) == ["q0", "q1"]
    scores = fit.score(cohort)
    assert_allclose(scores["scale_score"], (500 + 100 * scores["theta"]).round())
    assert scores["scale_score"].mean() == pytest.approx(550, abs=12)
    assert 0 < fit.linking_error < 0.1

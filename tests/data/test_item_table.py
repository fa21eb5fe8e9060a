"""The item table, and the labels, reversals and missing codes of a questionnaire."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_log
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import psychotext as pt
from psychotext.exceptions import DataError, OptionError

GENERATOR = np.random.default_rng(0)
ITEMS = ["q1", "q2", "q3", "q4"]
CHOSEN = pd.DataFrame(GENERATOR.choice(list("ABCD"), (40, 4)), columns=ITEMS).rename_axis("person")
RATINGS = pd.DataFrame(GENERATOR.integers(1, 6, (40, 4)), columns=ITEMS).rename_axis("person")
LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
WORDS = RATINGS.map(lambda rating: LABELS[rating - 1])
KEYS = pd.DataFrame({"item": ITEMS, "key": list("ABCD")})


def long(table):
    return table.reset_index().melt("person", var_name="item", value_name="score")


@pytest.mark.parametrize("layout", [lambda table: table.assign(q9="A").reset_index(), long])
@pytest.mark.parametrize("option", ["key", "item_table"])
def test_one_table_says_everything(write, layout, option):
    table = (
        "Item ID;Answer key;Status;Credit all;Subscale;Testlet;Words\nQ4;;operational;x;geo;;1,5\n"
        "Q1;a|b;operational;;alg;p1;12\nQ2;B;pretest;;alg;p1;7\nQ3;C;operational;;ALG;;9\n"
    )
    path = write(layout(CHOSEN).to_csv(index=False))
    responses = pt.read_responses(path, **{option: write(table, "items.csv")})
    right = [CHOSEN["q1"].isin(["A", "B"]), CHOSEN["q2"] == "B", CHOSEN["q3"] == "C", [True] * 40]
    assert_array_equal(responses.to_wide().T, right)
    facts = responses.item_table
    assert list(facts.index) == ITEMS and facts["scored"].tolist() == [True, False, True, True]
    assert facts["scale"].tolist() == ["alg", "alg", "alg", "geo"] and facts["passage"].count() == 2
    assert facts["Words"].tolist() == [12, 7, 9, 1.5]
    assert 'no effect on scoring: "Words"' in " ".join(responses.notes)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (KEYS.replace("q4", "q9"), 'lists "q9"'),
        (KEYS.replace("q4", "q1"), '"q1" has a row already'),
        (KEYS.replace("C", "Z"), 'key of "q3".*"Z"'),
        (KEYS.replace("C", None), 'column "q3".*has no key'),
        (KEYS.assign(key=[1, 2, 3, 4]), "do not match the key"),
        (KEYS.assign(reversed=[1, 0, 0, 0]), "both have a key and be reversed"),
        (KEYS.assign(scored=[1, 1, 1, "maybe"]), '"maybe" is not 1 or 0'),
        (KEYS.assign(scored=0), "no scored item"),
        (KEYS.assign(scored=1, pretest=[1, 0, 0, 0]), "possible for an item that is scored"),
    ],
)
def test_a_table_that_contradicts_the_data_or_itself(write, table, words):
    with pytest.raises(DataError, match=words):
        pt.read_responses(write(CHOSEN.to_csv()), item_table=write(table.to_csv(index=False), "items.csv"))


def test_a_table_of_a_whole_bank_serves_with_items_and_a_key_is_given_once():
    bank = pd.concat([KEYS, pd.DataFrame({"item": ["old"], "key": "A"})])
    assert list(pt.Responses.from_wide(CHOSEN, item_table=bank, items="q*").item_table.index) == ITEMS
    with pytest.raises(OptionError, match="once"):
        pt.Responses.from_wide(CHOSEN, item_table=KEYS, key="ABCD")


@pytest.mark.parametrize(
    "options",
    [
        {"reverse": ["Q2"]},
        {"item_table": pd.DataFrame({"reversed": [None, "yes", None, None]}, ITEMS)},
        {"item_table": pd.DataFrame({"keying": [1, -1, 1, 1]}, ITEMS)},
    ],
)
def test_an_item_turns_round_on_the_range_of_the_scale(options):
    ratings = RATINGS.assign(q2=RATINGS["q2"].clip(2, 3))
    due = ratings.assign(q2=6 - ratings["q2"])
    assert_array_equal(pt.Responses.from_wide(ratings, **options).to_wide(), due)
    assert_array_equal(pt.Responses.from_long(as_log(ratings), **options).to_wide(), due)


@given(st.permutations(LABELS), st.sets(st.sampled_from(ITEMS), min_size=1))
def test_labels_in_the_opposite_order_are_a_reversal(labels, items):
    one = pt.Responses.from_wide(WORDS, labels=labels, reverse=items).to_wide()
    other = pt.Responses.from_wide(
        WORDS, labels={item: labels[:: -1 if item in items else 1] for item in ITEMS}
    )
    assert_array_equal(one, other.to_wide())
    assert_array_equal(one[min(items)], [4 - labels.index(word) for word in WORDS[min(items)]])


def test_ordered_categoricals_bring_their_order(tmp_path):
    ordered = pd.CategoricalDtype(LABELS, ordered=True)
    assert_array_equal(pt.Responses.from_wide(WORDS.astype(ordered)).to_wide(), RATINGS - 1)
    for table in (WORDS.astype(ordered).reset_index(), long(WORDS).astype({"score": ordered})):
        table.to_parquet(tmp_path / "a")
        assert_array_equal(pt.read_responses(tmp_path / "a").to_wide(), RATINGS - 1)


def test_a_misspelt_label_and_a_stray_code_are_blamed_on_their_own_item():
    with pytest.raises(DataError, match=r'row "0", column "q3": "Agre".*means "agree"'):
        pt.Responses.from_wide(WORDS.assign(q3=["Agre", *WORDS["q3"][1:]]), labels=LABELS)
    notes = pt.Responses.from_wide(RATINGS.assign(q3=[6, *RATINGS["q3"][1:]])).notes
    assert [note[:25] for note in notes if note.startswith("Item")] == ['Item "q3" has the score 6']


def test_zero_may_mean_missing():
    assert_array_equal(
        pt.Responses.from_wide(RATINGS - 1, missing=0).to_wide(), (RATINGS - 1).replace(0, np.nan)
    )


def test_the_command_takes_labels_reversals_and_a_typed_key(write, run, tmp_path):
    options = (
        "--labels",
        ",".join(LABELS),
        "--reverse",
        "q2",
        "--items",
        "q1:q3",
        "--model",
        "pcm",
        "--no-checks",
    )
    output = run("calibrate", write(WORDS.to_csv()), *options, "--out", tmp_path / "a")
    assert "40 persons, 3 items" in output and 'Reversed, on scores from 0 to 4: "q2"' in output
    run("calibrate", write(CHOSEN.to_csv()), "--key", "ABCD", "--model", "rasch", "--out", tmp_path / "b")
    assert_array_equal(pd.read_csv(tmp_path / "b/items.csv")["p_value"], (list("ABCD") == CHOSEN).mean())


@pytest.mark.parametrize(
    ("other", "own", "floor"),
    [
        ([0, 3, 5], [2, 4, 5], 0),
        ([1, 3, 5], [2, 4, 5], 1),
        ([0, 1, 3], [2, 4, 5], 1),
        ([0, 3, 5], [1, 4, 5], 0),
    ],
)
def test_reversal_reaches_the_floor_that_nobody_in_the_subscale_chose(other, own, floor):
    ratings = pd.DataFrame({"a": other, "b": other[::-1], "c": own, "d": [3, 2, 4]})
    items = pd.DataFrame({"scale": [*"ppqq"], "reversed": [0, 0, 0, 1]}, ratings.columns)
    responses = pt.Responses.from_wide(ratings, item_table=items)
    assert responses.to_wide()["d"].tolist() == (floor + 5 - ratings["d"]).tolist()

"""What ``calibrate`` gives a licensing board, a researcher with a questionnaire, and a teacher."""

import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import quiet_fit, simulate
from numpy.testing import assert_allclose

import psychotext as pt

SCALE = ["--scale-mean", 500, "--scale-sd", 100, "--scale-low", 200, "--scale-high", 800, "--cut", "pass=450"]


@pytest.fixture
def calibrated(run, write, tmp_path):
    def calibrate(answers, *options, status=0):
        text = answers if isinstance(answers, str) else answers.to_csv(index_label="person")
        return run("calibrate", write(text), *options, "--out", tmp_path / "out", status=status)

    return calibrate


@pytest.fixture
def table(tmp_path):
    return lambda name: pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)


@pytest.fixture
def page(tmp_path):
    return lambda: (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def exam():
    return simulate(300, 10)[0].astype(int)


def test_a_pass_rate_is_that_of_the_scale_scores(calibrated, exam, table, page, tmp_path):
    calibrated(exam.assign(name=[f"Candidate {n}" for n in exam.index]), "--model", "rasch", *SCALE)
    persons, levels = table("persons"), table("levels")
    share = (persons["scale_score"] >= 450).mean()
    assert_allclose(levels["percent"], [100 - 100 * share, 100 * share])
    assert f"{share:.1%} reach" in page() and persons.columns[0] == "name"
    # Under the Rasch model the table of raw scores gives everyone's scale score.
    assert list(table("score_table")["scale_score"][exam.sum(axis=1)]) == list(persons["scale_score"])
    assert 0.7 < table("cuts").loc["pass", "accuracy"] < 1
    assert "Candidate" not in page()

    book = openpyxl.load_workbook(tmp_path / "out" / "results.xlsx")
    cells = {heading.value: cell for heading, cell in zip(*book["items"]["1:2"], strict=True)}
    assert not any("_" in heading for heading in cells)
    assert cells["Point-biserial"].number_format == "0.00" and cells["Answers"].value == 300
    assert cells["b"].value == pytest.approx(table("items")["b"].iloc[0], rel=1e-9)
    again = pt.read_parameters(tmp_path / "out" / "results.xlsx").score(exam)
    assert list(again["scale_score"]) == list(persons["scale_score"])


def test_the_table_of_raw_scores_follows_the_scoring_method(calibrated, exam, table, tmp_path):
    answers = (exam + 1).assign(sex=np.resize(["f", "m"], 300))
    calibrated(answers, "--correct", 2, "--model", "rasch", "--method", "wle", "--dif", "sex", *SCALE)
    persons, raw = table("persons"), exam.sum(axis=1).to_numpy()
    assert list(table("score_table")["scale_score"][raw]) == list(persons["scale_score"])
    assert table("cuts").loc["pass", "raw_score"] == raw[persons["level"] == "pass"].min()
    for sheet in openpyxl.load_workbook(tmp_path / "out" / "results.xlsx"):
        assert len({cell.value for cell in sheet[1]}) == sheet.max_column, sheet.title


def test_an_impossible_cut_is_refused_before_the_file_is_read(calibrated, exam):
    output = calibrated(exam, *SCALE, "--cut", "merit=900", status=1)
    assert '"merit" at 900 is impossible' in output and "300 persons" not in output


def test_anchors_keep_their_scale(calibrated, exam, tmp_path):
    pt.fit_irt(exam, model="rasch").with_scale(500, 100).save(bank := tmp_path / "last.json")
    assert "Leave the --scale options out" in calibrated(exam, "--anchors", bank, *SCALE, status=2)


def test_dif_leaves_the_scores_alone_and_counts_those_without_a_group(calibrated, table):
    scores = simulate(900, 10)[0].astype(int)
    sex = np.resize(["f", "m", "f", "m", ""], len(scores))
    scores.loc[(sex == "m") & (scores.index % 3 > 0), "q4"] = 0
    output = calibrated(
        scores.assign(Sex=sex), "--model", "2pl", "--no-checks", "--dif", "sex", "--reference", "m"
    )
    assert_allclose(
        table("persons")["theta"], pt.fit_irt(scores, model="2pl").score(scores)["theta"], atol=1e-8
    )
    assert table("dif").query("flagged")["item"].to_dict() == {"f": "q4"} and "180 persons" in output


def test_the_scoring_method_is_kept_with_the_scale(calibrated, run, table, exam, tmp_path):
    calibrated(exam, "--model", "rasch", *SCALE, "--method", "wle", "--no-checks")
    first, answers, out = table("persons")["scale_score"], tmp_path / "answers.csv", tmp_path / "out"
    for name in ("bank.json", "items.csv"):
        assert "WLE scores" in run("score", out / name, answers, "--out", out / f"{name}.csv")
        assert_allclose(table(name)["scale_score"], first)
    bank = pt.load(out / "bank.json")
    assert pt.classification(bank).cuts["raw_score"].tolist() == table("cuts")["raw_score"].tolist()
    assert_allclose(bank.score_table().loc[exam.sum(axis=1), "scale_score"], first)
    assert not np.allclose(bank.score(exam, method="eap")["scale_score"], first)
    run("calibrate", answers, "--anchors", out / "bank.json", "--no-checks", "--out", out / "next")
    assert_allclose(table("next/persons")["scale_score"], first)


def test_infinite_estimates_get_the_scales_bounds_and_a_level(calibrated, table, exam):
    exam = exam.copy()
    exam.iloc[0], exam.iloc[1] = 1, 0
    calibrated(exam, "--model", "rasch", *SCALE, "--method", "ml", "--no-checks")
    ends = table("persons")[["scale_score", "level"]].iloc[:2]
    assert ends.to_numpy().tolist() == [[800, "pass"], [200, "below pass"]]
    assert table("levels")["n"].sum() == len(exam) and table("score_table")["level"].notna().all()


def test_a_cut_that_no_answers_reach_needs_a_decision(calibrated, page, exam):
    output = calibrated(exam, "--model", "rasch", *SCALE[:4], "--cut", "pass=900", "--no-checks")
    assert 'can reach the cut "pass" at 900' in output and "beyond every possible score" in page()


def test_a_merged_bank_names_a_credited_anchor_and_replays_one_form(calibrated, run, write, exam, tmp_path):
    calibrated(exam, "--model", "rasch", "--no-checks")
    form, out = exam.iloc[:, 3:], tmp_path / "out"
    items = write(pd.DataFrame({"credited": [1] + [0] * 6}, form.columns).to_csv(index_label="item"), "i.csv")
    later = [write(form.to_csv(index_label="person"), "later.csv"), "--item-table", items]
    output = run("calibrate", *later, "--anchors", out / "bank.json", "--no-checks", "--out", out / "next")
    assert f'with an earlier estimate: "{form.columns[0]}"' in output
    run("adaptive", "simulate", out / "next/merged_bank.json", "--replay", *later, "--out", out / "replay")
    assert set(pd.read_csv(out / "replay/answers.csv")["item"]) == set(form.columns[1:])


def test_an_item_that_most_leave_blank_is_named(write):
    responses = pt.read_responses(write("id,q1,q2\na,1,\nb,,\nc,0,1\n"), omitted="")
    assert 'Most persons left "q2" blank' in " ".join(responses.notes)


def test_scores_that_use_a_groups_prior_say_so(calibrated, exam, page):
    output = calibrated(
        exam.assign(sex=np.resize(["f", "m"], 300)), "--model", "rasch", "--group", "sex", "--no-checks"
    )
    assert "--dif in place of --group" in output and "equal answers can score differently" in page()


def test_a_class_has_names_per_cent_and_who_missed_what(calibrated, table, page, write):
    answers = (
        "id,Name,Q1,Q2,Q3,Q4\n1,<i>Pupil 1,A,B,C,A\n2,Pupil 2,A,,D,B\n3,Pupil 3,B,B,C,D\n4,Pupil 4,C,A,D,D\n"
    )
    items = write("item,key,scored\nQ1,A,1\nQ2,B,1\nQ3,C,1\nQ4,D,0\n", "item_table.csv")
    calibrated(answers, "--item-table", items, "--omitted", "", "--model", "rasch", "--list-persons")
    persons = table("persons").fillna({"missed": ""})
    assert_allclose(persons["percent"], [100, 100 / 3, 200 / 3, 0])
    assert list(persons["missed"]) == ["", "Q2; Q3", "Q1", "Q1; Q2; Q3"]
    assert table("marks").loc[2].tolist() == ["Pupil 2", 1, 0, 0, 0]
    row = re.findall(r"<tr><td[^>]*>Pupil 2</td>(.*?)</tr>", page())[-1]
    assert re.findall(r">([^<]*)</td>", row) == ["", "\N{EN DASH}", "D", "B"]
    assert "&lt;i&gt;Pupil 1" in page()


def test_per_cent_is_of_the_points_as_written(calibrated, table, page):
    answers = "id,q1,q2,q3\n1,0.5,1,2\n2,1,0,1\n3,0,1,0\n4,1,1,2\n5,0.5,0,0\nabsent,,,\n"
    calibrated(answers, "--model", "pcm", "--list-persons")
    assert_allclose(table("persons")["percent"], [87.5, 50, 25, 100, 12.5, np.nan])
    row = re.search(r">absent</td>(.*?)</tr>", page())[1]
    assert re.findall(r">([^<]*)</td>", row) == ["0.00", "0", *["\N{EN DASH}"] * 3, ""]


def marks_of(worths, tops, n_pupils=25):
    """Simulated points. Nobody earns more than ``tops``."""
    generator = np.random.default_rng(3)
    points = generator.binomial(tops, generator.uniform(0.2, 0.9, (n_pupils, 1)))
    names = pd.Index([f"Pupil {k}" for k in range(n_pupils)], name="name")
    marks = pd.DataFrame(points, names, [f"Q{k + 1}" for k in range(len(tops))])
    row = pd.DataFrame([worths], pd.Index(["Points Possible"], name="name"), marks.columns)
    return marks, pd.concat([row, marks])


@pytest.mark.parametrize("unit", [1, 0.5])
@pytest.mark.parametrize(("worths", "tops"), [([1, 1, 2, 5, 10], [1, 1, 2, 3, 7]), ([4] * 6, [4] * 6)])
def test_per_cent_is_of_the_points_possible(calibrated, table, page, worths, tops, unit):
    marks, gradebook = marks_of(worths, tops)
    calibrated((unit * gradebook).to_csv(), "--model", "auto")
    percent = 100 * marks.sum(axis=1) / sum(worths)
    assert_allclose(table("persons")[["percent", "out_of"]], np.c_[percent, [unit * sum(worths)] * 25])
    assert_allclose(table("items")["p_value"], marks.mean() / worths)
    assert f"earns {percent.mean():.0f}% of the points" in page()
    assert ("differs from the points" in page()) == (unit != 1)


@pytest.mark.parametrize(
    ("rows", "percent"),
    [
        (
            "a,b,c|Points Possible,1,2,5|Al,1,1,1|Bo,0,0,1|Cy,1,0,0",
            [100, 62.5, 12.5],
        ),  # 0 and 1, with weights
        ("a,b,c|Points Possible,2,2,0|Al,2,2,1|Bo,0,1,1|Cy,1,0,0", [125, 50, 25]),  # a bonus
        ("a,b,c|Al,A,B,8|Bo,B,B,3|Cy,A,A,0|Points Possible,1,1,8|KEY,A,B,", [100, 40, 10]),  # with an essay
        ("a,b,c|Max,2,2,4|Bo,0,1,1|Cy,1,0,3|Out of,2,2,4", [100, 25, 50]),
        (
            "Q1,Q2,Q3,Part,Essay,All,%|Points Possible,1,1,1,3,17,20,100|Al,1,1,0,2,16,18,90|"
            "Bo,0,0,1,1,9,10,50|Cy,1,1,1,3,12,15,75",
            [90, 50, 75],
        ),
    ],
)
def test_gradebooks_as_teachers_keep_them(calibrated, table, rows, percent):
    calibrated("name," + rows.replace("|", "\n"))
    assert_allclose(table("persons")["percent"], percent)


def test_credit_and_extra_credit_go_by_the_stated_points(calibrated, table, write):
    gradebook = marks_of([1, 2, 5, 5], [1, 2, 5, 2])[1]
    gradebook.loc["Pupil 3", "Q1"] = 4
    items = write("item,credited\nQ1,0\nQ2,0\nQ3,0\nQ4,1\n", "items.csv")
    output = calibrated(gradebook.to_csv(), "--item-table", items)
    assert 'Item "Q1" has 1 answer above the points' in output
    assert_allclose(table("items")["p_value"][["Q1", "Q4"]], [gradebook["Q1"].iloc[1:].mean(), 1])
    assert_allclose(table("persons")["points"], gradebook.iloc[1:, :3].sum(axis=1) + 5)


@pytest.mark.parametrize(
    ("header", "details", "name"),
    [
        ("name,school name", "Al Lee{},Hill", "Al Lee0"),
        ("name,surname", "Al{},Lee", "Al0 Lee"),
        ("id,Name,First name,Last name", '1{0},"Lee{0}, Al",Al,Lee{0}', "Lee0, Al"),
    ],
)
def test_who_missed_what_gives_each_name_once(calibrated, page, header, details, name):
    rows = [f"{details.format(k)},{k % 2},{k // 3},{int(k > 0)}" for k in range(6)]
    calibrated("\n".join([f"{header},Q1,Q2,Q3", *rows]), "--model", "rasch", "--list-persons")
    assert f">{name}</td>" in page().split('class="marks')[-1]


def test_ratings_with_a_row_of_maxima_and_a_question_of_yes_or_no(calibrated, table, write):
    generator = np.random.default_rng(0)
    scores = generator.binomial([4, 4, 4, 6, 6, 6, 1], generator.uniform(0.1, 0.9, (200, 1)))
    ratings = pd.DataFrame(scores + np.array([1] * 6 + [0]), columns=[*"abcwxyz"])
    items = write("item,scale,reversed\na,p,0\nb,p,1\nc,p,0\nw,q,0\nx,q,0\ny,q,0\nz,q,0\n", "items.csv")
    options = ["--item-table", items, "--model", "grm", "--dimensions", 1, "--no-checks"]
    calibrated(pd.concat([ratings.max().to_frame("Max").T, ratings.assign(b=6 - ratings["b"])]), *options)
    assert_allclose(table("items")["p_value"], scores.mean(axis=0) / [4, 4, 4, 6, 6, 6, 1])
    assert table("categories").loc["z", "score"].tolist() == [0, 1]


def test_points_stay_as_written_under_the_steps_of_the_anchors(write, tmp_path):
    marks, gradebook = marks_of([2] * 6, [2] * 6, n_pupils=80)
    anchors = quiet_fit(pt.read_responses(write((gradebook / 2).to_csv())), model="pcm")
    later = pt.read_responses(write((gradebook // 2).to_csv()))
    quiet_fit(later, model="pcm", anchors=anchors).to_excel(tmp_path / "class.xlsx")
    persons = pd.read_excel(tmp_path / "class.xlsx", "persons", engine="openpyxl")
    assert_allclose(persons["Per cent right"], 100 * (marks // 2).mean(axis=1))


def test_points_possible_weigh_keyed_answers(calibrated, table):
    answers = "name,Q1,Q2,Q3\nKEY,A,B,C\nPoints Possible,1,1,3\nAl,A,B,A\nBo,B,A,C\nCy,A,C,C\n"
    calibrated(answers, "--model", "rasch")
    assert_allclose(table("persons")[["percent", "n_correct"]], [[40, 2], [60, 1], [80, 2]])


@pytest.mark.parametrize(("worths", "tops"), [([1, 2, 2, 5, 4], [1, 2, 2, 5, 3]), ([2] * 5, [2] * 5)])
def test_per_cent_is_moodles_own_grade(calibrated, table, page, worths, tops):
    marks = marks_of(worths, tops)[0]
    details = pd.DataFrame({"Surname": marks.index, "First name": "Al", "Grade/10.00": 0}, marks.index)
    details.iloc[1, 0] = "Pupil 0"
    details.insert(2, "ID number", range(100, 125))
    headed = marks.set_axis([f"Q. {k} /{worth}.00" for k, worth in enumerate(worths, 1)], axis=1)
    calibrated(details.join(headed).to_csv(index=False), "--model", "auto", "--list-persons")
    assert_allclose(table("persons")["percent"], 100 * marks.sum(axis=1) / sum(worths))
    assert all(f">{name}</td>" in page() for name in ("Al Pupil 0 (100)", "Al Pupil 0 (101)", "Al Pupil 2"))


def test_marks_that_look_like_ratings_are_listed_on_request(calibrated, table):
    marks = marks_of([4] * 6, [4] * 5 + [3])[0]
    output = calibrated(marks.to_csv(), "--model", "auto", "--list-persons")
    assert "taken for ratings" in output
    assert_allclose(table("persons")["percent"], 100 * marks.sum(axis=1) / 24)


def test_a_mistyped_key_in_a_class_is_called_so(calibrated, page):
    answers = pd.DataFrame(np.random.default_rng(0).choice([*"ABCD"], (20, 4)), columns=[*"pqrs"])
    calibrated(answers, "--key", "ABEC", "--model", "rasch")
    assert "The key may be wrong: &#34;r&#34;" in page() and "the same score" not in page()


def test_subscales_with_different_rating_scales(calibrated, table, page, write):
    generator = np.random.default_rng(0)
    chance = generator.uniform(0.1, 0.9, (300, 2)).repeat([3, 4], axis=1)
    ratings = pd.DataFrame(generator.binomial([4] * 3 + [6] * 4, chance), columns=[*"abcwxyz"])
    ratings[[*"wxyz"]] += 1
    items = write("item,scale\na,one\nb,one\nc,one\nw,two\nx,two\ny,two\nz,two\n", "items.csv")
    calibrated(ratings, "--item-table", items, "--model", "grm", "--scale-mean", 50, "--scale-sd", 10)
    assert "ratings from 0 to 4 or 1 to 7" in page()
    assert "Unused category" not in page() and "more than one thing" not in page()
    assert table("categories").loc["x", "score"].tolist() == [*range(1, 8)]


def test_a_questionnaire_has_means_frequencies_and_category_curves(calibrated, table, page, tmp_path):
    generator = np.random.default_rng(0)
    ratings = pd.DataFrame(
        1 + np.digitize(generator.normal(size=(250, 1)) + generator.normal(size=(250, 5)), [-1, 0, 1])
    )
    ratings = ratings.add_prefix("r")
    calibrated(ratings.assign(r4=5 - ratings["r4"]), "--model", "grm", "--reverse", "r4")
    assert_allclose(table("persons")["mean_all"], ratings.mean(axis=1))
    assert_allclose(table("items")["mean"], ratings.mean())
    assert list(table("categories").loc["r4", "n"]) == list(ratings["r4"].value_counts().sort_index())
    assert page().count('class="categories"') == 5 and "Thresholds" in page()
    assert not re.search(r"right answer|Proportion right|are right", page())
    assert json.loads((tmp_path / "out" / "fit.json").read_text())["model"] == "grm"
    assert_allclose(pt.read_parameters(tmp_path / "out" / "results.xlsx").items["b2"], table("items")["b2"])

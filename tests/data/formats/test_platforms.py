"""The same answers, saved as each platform saves them, read as the clean table does."""

import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import RESAVED, quiet_fit, simulate
from numpy.testing import assert_allclose, assert_array_equal

import psychotext as pt
from psychotext.exceptions import DataError

# Shares of each question's worth. NaN is a question that the pupil saw and skipped.
SHARES = np.array([[1, 0, 0.5], [0, 1, 1], [np.nan, 1, 0], [1, 0, 1]])
SCORES = [[1, 0, 1], [0, 1, 2], [0, 1, 0], [1, 0, 2]]
WORTHS = [0.83, 2, 1.67]


def text_of(rows, **dialect):
    csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def marked(shares, worths):
    """For each pupil, each question's number, worth, points and chosen option."""
    return [
        [
            (number, worth, np.nan_to_num(share) * worth, {1: "A", 0: "B", 0.5: "C"}.get(share, ""))
            for number, (share, worth) in enumerate(zip(row, worths, strict=True), 1)
        ]
        for row in shares
    ]


def moodle(pupils):
    header = ["Surname", "First name", "Email address", "State", "Time taken", "Grade/10.00"]
    rows = [
        [f"Lee{k}", "Ann", f"a{k}@example.org", "Finished", "9 mins", "1.00"]
        + [f"{points:.2f}" if answer else "-" for _, _, points, answer in pupil]
        for k, pupil in enumerate(pupils)
    ]
    averages = [
        [f"{kind} average", *[""] * 4, *["0.61"] * (1 + len(pupils[0]))] for kind in ("Group", "Overall")
    ]
    return [header + [f"Q. {number} /{worth:.2f}" for number, worth, _, _ in pupils[0]], *rows, *averages]


def canvas(pupils):
    titles = [
        cell for number, worth, _, _ in pupils[0] for cell in (f"70{number}: Which tree?", float(worth))
    ]
    rows = [
        [
            f"Ann Lee{k}",
            900 + k,
            "",
            "7b",
            *(cell for *_, points, own in pupil for cell in (own, round(points, 2))),
            *(1, 2, 1.0),
        ]
        for k, pupil in enumerate(pupils)
    ]
    return [["name", "id", "sis_id", "section", *titles, "n correct", "n incorrect", "score"], *rows]


def new_quizzes(pupils):
    block = ["ItemID", "ItemType", "Which tree?", "EarnedPoints", "Status"]
    rows = [
        [f"Ann Lee{k}", 900 + k, 1]
        + [cell for n, _, points, own in pupil for cell in (n, "choice", own, round(points, 2), "Graded")]
        + [1, 4.5]
        for k, pupil in enumerate(pupils)
    ]
    return [["Name", "ID", "Attempt", *block * len(pupils[0]), "NumberOfCorrect", "OverallScore"], *rows]


def google_forms(pupils):
    titles = ["Your name", *["Which tree?"] * len(pupils[0])]
    rows = [
        ["2024/05/03 9:00:00 AM GMT+1", "1.00 / 5", f"Ann Lee{k}", "-- / 0", ""]
        + [cell for _, worth, points, own in pupil for cell in (own, f"{points:.2f} / {worth}", "")]
        for k, pupil in enumerate(pupils)
    ]
    parts = ("", " [Punktzahl]", " [Feedback]")
    return [["Zeitstempel", "Gesamtpunktzahl", *(title + part for title in titles for part in parts)], *rows]


def microsoft_forms(pupils):
    titles = ["Your class", *(f"Which tree is number {number}?" for number, *_ in pupils[0])]
    rows = [
        [k + 1, "5/3/24 9:00:00", "anonymous", f"Ann Lee{k}", 1, "", "7b", "", ""]
        + [cell for *_, points, own in pupil for cell in (own, round(points, 2), "")]
        for k, pupil in enumerate(pupils)
    ]
    header = ["ID", "Start time", "Email", "Name", "Total points", "Quiz feedback"]
    return [header + [start + title for title in titles for start in ("", "Points - ", "Feedback - ")], *rows]


def zipgrade(pupils, parts=("Stu{}", "PriKey{}", "Points{}", "Mark{}")):
    rows = [
        ["Quiz", "Ann", f"Lee{k}", 5000 + k, 3, 1]
        + [cell for *_, points, own in pupil for cell in (own, "A", round(points, 2), "CX"[own != "A"])]
        for k, pupil in enumerate(pupils)
    ]
    header = ["QuizName", "FirstName", "LastName", "StudentID", "Earned Points", "Key Version"]
    return [header + [part.format(number) for number, *_ in pupils[0] for part in parts], *rows]


def newer_zipgrade(pupils):
    return zipgrade(
        pupils, ("#{} Student Response", "#{} Primary Answer", "#{} Points Earned", "#{} Grade Mark")
    )


def qualtrics(pupils, statuses=()):
    columns = {
        "StartDate": "startDate",
        "Status": "status",
        "Finished": "finished",
        "ResponseId": "_recordId",
    }
    columns |= {"Q9_TEXT": "QID9_TEXT", "Q8": "QID8_PAGE_SUBMIT", "cond1": "cond1", "SC0": "SC_9z"}
    columns |= {f"Q{number}": f"QID{number}" for number, *_ in pupils[0]}
    rows = [
        [
            "2024-05-03",
            status,
            1,
            f"R_{k}",
            1,
            1,
            k % 2,
            1,
            *({"A": 2, "": -99}.get(own, 3) for *_, own in pupil),
        ]
        for k, (pupil, status) in enumerate(zip(pupils, [*statuses, *[0] * len(pupils)], strict=False))
    ]
    texts = ["Start Date", "Response Type", "Finished", "Response ID", *["Which\ntree?"] * (len(columns) - 4)]
    return [list(columns), texts, [f'{{"ImportId":"{own}"}}' for own in columns.values()], *rows]


QUIZZES = [moodle, canvas, new_quizzes, google_forms, microsoft_forms, zipgrade, newer_zipgrade]
PUPILS = marked(SHARES, WORTHS)


@pytest.mark.parametrize("platform", QUIZZES)
@pytest.mark.parametrize("way", ["as is", "tabs in UTF-16", "title and empty rows", "zip", "workbook"])
def test_points_names_and_skipped_questions(write, platform, way):
    rows, packed = platform(PUPILS), io.BytesIO()
    if way == "zip":
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("Quiz.csv", text_of(rows))
    elif way == "workbook":
        pd.DataFrame(rows).to_excel(packed, header=False, index=False)
    responses = pt.read_responses(write(packed.getvalue() or RESAVED[way](text_of(rows))))
    assert_array_equal(responses.to_wide(), SCORES)
    assert list(responses.person_table["name"]) == [f"Ann Lee{k}" for k in range(4)]
    assert list(responses.to_long()["status"]).count("omitted") == 1
    assert "These weights are not used" in " ".join(responses.notes)


def test_every_platform_gives_the_fit_of_the_clean_table(write):
    scores = simulate(120, 5)[0].to_numpy(float)
    clean, pupils = quiet_fit(scores, model="2pl").items[["a", "b"]], marked(scores, [1] * 5)
    for platform in (*QUIZZES, qualtrics):
        responses = pt.read_responses(
            write(text_of(platform(pupils))), correct=2 if platform is qualtrics else None
        )
        assert_allclose(quiet_fit(responses, model="2pl").items[["a", "b"]], clean, atol=1e-10)


@pytest.mark.parametrize("platform", QUIZZES[1:])
def test_the_chosen_options_are_kept_and_a_key_marks_them_again(write, platform):
    path = write(text_of(platform(PUPILS)))
    first = (responses := pt.read_responses(path)).items[0]
    options = pt.item_analysis(responses).distractors.loc[first]
    assert options["n"].to_dict() == {"A": 2, "B": 1, "(omitted)": 1} and options.loc["A", "is_key"]
    assert_array_equal(pt.read_responses(path, key="BBB").to_wide(), SHARES == 0)
    table = pd.DataFrame({"key": ["A|B", None, None]}, responses.items)
    assert_array_equal(pt.read_responses(path, item_table=table).to_wide().sum(), [3, 2, 5])


def test_a_bank_scores_full_marks_alike_where_nobody_has_half(write):
    scores = simulate(200, 4)[0].to_numpy(float)
    shares = np.column_stack([scores[:, :2], scores[:, 2:].mean(axis=1)])
    responses = pt.read_responses(write(text_of(moodle(marked(shares, WORTHS)))))
    fit, is_whole = quiet_fit(responses, model="pcm"), shares[:, 2] != 0.5
    later = pt.read_responses(write(text_of(moodle(marked(shares[is_whole], WORTHS)))))
    assert_allclose(fit.score(later)["theta"], fit.score(responses)["theta"][is_whole], atol=1e-4)


GERMAN_MOODLE = """Nachname;Vorname;E-Mail-Adresse;Status;Bewertung/3,00;F 1 /1,00;F 2 /2,00;F 3 /0,00
Roy;Bo;b@example.org;Beendet;1,00;1,00;'-0,50;-
Roy;Bo;c@example.org;Beendet;Noch nicht bewertet;0,00;Bewertung notwendig;-
Roy;Bo;b@example.org;Beendet;3,00;0,00;2,00;-
Lee;Al;a@example.org;In Bearbeitung;-;-;-;-
Gesamtdurchschnitt;;;;2,00;0,50;0,75;-
"""


def test_moodle_in_another_language_with_attempts_and_penalties(write):
    responses = pt.read_responses(path := write(GERMAN_MOODLE))
    assert_array_equal(responses.to_wide(), [[1, 0], [0, np.nan]])
    assert (list(responses.persons), list(responses.items)) == (
        ["b@example.org", "c@example.org"],
        ["Q1", "Q2"],
    )
    for words in ("first attempt counts; 1 other", "not yet marked", "below zero", "Not finished", "Gesamt"):
        assert words in " ".join(responses.notes)
    assert pt.read_responses(path, duplicates="last").to_wide().loc["b@example.org"].tolist() == [0, 1]
    with pytest.raises(DataError, match="no finished attempt"):
        pt.read_responses(write("\n".join(GERMAN_MOODLE.split("\n")[::4])))


def test_canvas_lists_the_newest_attempt_first_and_blanks_a_question_not_drawn(write):
    header = "name,id,attempt,1: a,1.0,2: b,1.0,n correct,n incorrect,score\n"
    path = write(header + "Bo,7,2,x,1.0,,,1,0,1\nBo,7,1,y,0.0,,,0,1,0\nBo,8,1,,,z,1.0,1,0,1\n")
    assert_array_equal(pt.read_responses(path).to_wide(), [[0, np.nan], [np.nan, 1]])


def test_pupils_without_ids_are_never_taken_for_one(write):
    rows = zipgrade(PUPILS)
    for row in rows[1:]:
        row[2:4] = "Lee", 0
    assert list(pt.read_responses(write(text_of(rows))).persons)[:2] == ["Ann Lee", "Ann Lee (2)"]


def test_zipgrade_under_two_keys_and_in_its_standard_format(write):
    rows = zipgrade(PUPILS)
    rows[1][5:8] = 2, "D", "D"
    responses = pt.read_responses(write(text_of(rows)))
    assert_array_equal(responses.to_wide(), SCORES)
    assert "different keys" in " ".join(responses.notes) and set(responses.to_long()["test"]) == {"1", "2"}
    standard = "Quiz Name,ZipGrade Id,Num Correct,Key Version,Q1,Q2\nx,11,1,A,2,0\nx,12,1,A,0,2\n"
    assert_array_equal(pt.read_responses(write(standard)).to_wide(), np.eye(2))


def test_points_in_no_even_steps_are_rounded_and_named(write):
    pupils = [[(1, 1, points, "A")] for points in (1, 0.37, 0.81, 0.13)]
    responses = pt.read_responses(write(text_of(moodle(pupils))))
    assert responses.to_wide()["Q1"].tolist() == [10, 4, 8, 1]
    assert "rounded to tenths" in " ".join(responses.notes)


@pytest.mark.parametrize("header_rows", [(0, 1, 2), (0, 1), (0,)])
def test_qualtrics_without_its_metadata_and_previews(write, header_rows):
    rows = qualtrics(PUPILS, statuses=["Survey Preview"])
    path = write(text_of([*(rows[k] for k in header_rows), *rows[3:]]))
    responses = pt.read_responses(path, correct=2, exclude=None if 2 in header_rows else ["Q8", "cond1"])
    assert_array_equal(responses.to_wide(), [[0, 1, 1], [np.nan, 1, 0], [1, 0, 1]])
    assert list(responses.persons) == ["R_1", "R_2", "R_3"] and "SC0" in responses.person_table
    assert pt.read_responses(path, correct=2, omitted=-99).to_wide()["Q1"].tolist() == [0, 0, 1]


def test_moodles_responses_report(write):
    text = "Surname,First name,Grade/2.00,Response 1,Right answer 1,Response 2,Right answer 2\n"
    responses = pt.read_responses(write(text + "Lee,Al,1,oak,oak,Because.,-\nRoy,Bo,0,elm,oak,-,-\n"))
    assert responses.to_wide().to_dict() == {"Q1": {"Al Lee": 1, "Bo Roy": 0}}


def test_the_legacy_format_of_qualtrics(write):
    text = "V1,V2,V3,V4,V5,V6,V7,V8,V9,V10,Q1,Q2,\nResponseID,ResponseSet,Name,ExternalDataReference,"
    text += "EmailAddress,IPAddress,Status,StartDate,EndDate,Finished,Why?,How?,\n"
    text += "R_1,Default,Anonymous,,,,0,,,1,2,5,\nR_2,Default,Anonymous,,,,0,,,1,4,3,\n"
    assert pt.read_responses(write(text)).to_wide().T.to_dict("list") == {"R_1": [2, 5], "R_2": [4, 3]}


def test_an_export_with_half_points_calibrates_with_no_option(write, run, tmp_path):
    scores = simulate(60, 5)[0].to_numpy(float)
    shares = np.column_stack([scores[:, :3], scores[:, 3:].mean(axis=1)])
    run("calibrate", write(text_of(moodle(marked(shares, [1] * 4)))), "--no-checks", "--out", tmp_path / "a")
    assert list(pd.read_csv(tmp_path / "a" / "items.csv")["model"]) == ["rasch"] * 3 + ["pcm"]


@pytest.mark.parametrize("end", [" ", "\n"])
def test_a_title_in_google_forms_may_end_in_a_space(write, end):
    rows = google_forms(PUPILS)
    rows[0][5:8] = [name.replace("?", f"?{end}") for name in rows[0][5:8]]
    assert_array_equal(pt.read_responses(write(text_of(rows))).to_wide(), SCORES)


def test_a_google_form_without_points_is_a_questionnaire(write):
    rows = google_forms(marked(SHARES[[0, 1, 3]], [0, 0, 0]))
    for place in (5, 8, 11):
        rows[0][place : place + 3] = [name.replace("?", f" {place}?") for name in rows[0][place : place + 3]]
    responses = pt.read_responses(write(text_of(rows)), labels=["B", "C", "A"])
    assert_array_equal(responses.to_wide(), 2 * SHARES[[0, 1, 3]])


@pytest.mark.parametrize("repeats", [("2.0.1", "2.0.2"), ("2.0...8", "2...10")])
def test_canvas_saved_again_with_its_repeated_worths_numbered(write, repeats):
    rows = canvas(marked(SHARES, [2, 2, 2]))
    rows[0][7], rows[0][9] = repeats
    assert_array_equal(pt.read_responses(write(text_of(rows))).to_wide(), SCORES)


@pytest.mark.parametrize("order", [(2, 0, 1, 3, 4, 5, 6, 7, 8), (6, 2, 5, 0, 1, 7, 8), (1, 0, 6, 7, 8, 5)])
def test_moodle_with_its_columns_moved(write, order):
    responses = pt.read_responses(write(text_of([[row[k] for k in order] for row in moodle(PUPILS)])))
    assert_array_equal(responses.to_wide(), SCORES)
    names = responses.person_table.get("name", responses.persons)
    assert list(names) == [f"Ann Lee{k}" for k in range(4)]


def test_moodle_with_the_number_before_the_word(write):
    rows = moodle(PUPILS)
    rows[0][6:] = [f"{number}. kérdés /{worth}" for number, worth in enumerate(WORTHS, 1)]
    responses = pt.read_responses(write(text_of(rows)))
    assert_array_equal(responses.to_wide(), SCORES)
    assert list(responses.items) == ["Q1", "Q2", "Q3"]

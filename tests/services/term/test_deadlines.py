"""Deadlines and the late policy, from the commands through to the grades."""

import csv

import pytest

from bigrade import gradebook as gb
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook.factories import DAY, DUE, HOUR, open_nbgrader_gradebook
from tests.stock.guide import run_nbgrader, write_submission_directory

pytestmark = pytest.mark.slow


@pytest.fixture
def with_deadline(enrolled):
    enrolled.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"}, late={"percent_per_day": 25})
    return enrolled


def load_scores(term):
    return {student: row["score"] for student, row in term.load_grades().items()}


@pytest.mark.parametrize(
    ("date_words", "expected"),
    [
        (["2027-03-01 23:59 -0500"], "Mon 2027-03-01 23:59 EST (2027-03-02 04:59 UTC)"),
        (["2027-03-01", "23:59", "-0800"], "Tue 2027-03-02 02:59 EST (2027-03-02 07:59 UTC)"),
        (["March 1 2027 11:59 PM"], "Mon 2027-03-01 23:59 EST (2027-03-02 04:59 UTC)"),
        (["2027-03-01 23:59 Europe/Paris"], "Mon 2027-03-01 17:59 EST (2027-03-01 22:59 UTC)"),
        (["2027-07-01 23:59"], "Thu 2027-07-01 23:59 EDT (2027-07-02 03:59 UTC)"),
    ],
)
def test_due_prints_parsed_time(term, date_words, expected):
    term.append_settings(timezone="America/New_York")
    assert f"{ASSIGNMENT} is due {expected}." in term.run_command("due", ASSIGNMENT, *date_words)
    assert expected in term.run_command("due")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["due", ASSIGNMENT, "2027-03-01 23:59 Mars/Olympus"], "Mars/Olympus"),
        (["due", ASSIGNMENT, "03/04/2027"], "March 4 or April 3"),
        (["due", "pss", "2027-03-01"], f"Did you mean {ASSIGNMENT}?"),
        (["extend", ASSIGNMENT, "adda", "2027-03-09"], "Did you mean ada?"),
        (["extend", ASSIGNMENT, "ada", "2027-02-09"], "is no extension"),
        (["extend", ASSIGNMENT, "ada"], "either a date or --clear"),
    ],
)
def test_invalid_argument_is_reported_and_changes_nothing(
    with_deadline, arguments, expected_message
):
    before = with_deadline.run_command("due")
    assert expected_message in with_deadline.run_failing_command(*arguments)
    assert with_deadline.run_command("due") == before


def test_due_overrides_config_and_reports_it(with_deadline):
    with_deadline.submit_attempt("ada", DUE + HOUR)
    output = with_deadline.run_command("due", ASSIGNMENT, "2027-03-02")
    assert "This overrides Mon 2027-03-01 12:00 UTC in course_config.py." in output
    assert "ada on ps 6 -> 8" in output
    assert "from course_config.py" in with_deadline.run_command("due", ASSIGNMENT, "--clear")
    assert load_scores(with_deadline)["ada"] == 6


def test_penalty_is_recomputed_after_manual_grade_and_extension(with_deadline):
    with_deadline.submit_attempt("ada", DUE + HOUR, why="Because.")
    with gb.Gradebook(with_deadline.course) as gradebook:
        gb.set_manual_grades(gradebook, ASSIGNMENT, "why", {"ada": gb.ManualGrade(1)}, actor="ta")
    assert load_scores(with_deadline)["ada"] == 6
    assert "6 -> 8" in with_deadline.run_command("extend", ASSIGNMENT, "ADA", "2027-03-02")
    assert "8 -> 6" in with_deadline.run_command("extend", ASSIGNMENT, "ada", "--clear")


def test_extension_can_precede_submission(with_deadline):
    with_deadline.run_command("extend", ASSIGNMENT, "ada@uni.edu", "2027-03-03 12:00")
    with_deadline.submit_attempt("ada", DUE + 3 * DAY)
    assert load_scores(with_deadline)["ada"] == 6
    assert "ada has until Wed 2027-03-03 12:00 UTC." in with_deadline.run_command("due", ASSIGNMENT)


def test_the_better_of_the_last_on_time_and_the_last_late_attempt_counts(with_deadline):
    with_deadline.submit_attempt("ada", total=0, average=0)
    with_deadline.submit_attempt("ada", DUE + HOUR)
    with_deadline.submit_attempt("bob", half=0)
    with_deadline.submit_attempt("bob", DUE + HOUR)
    with_deadline.submit_attempt("cy")
    with_deadline.submit_attempt("cy", DUE + DAY)  # the same files
    with_deadline.submit_attempt("dee", None)
    assert load_scores(with_deadline) == {"ada": 6, "bob": 7, "cy": 8, "dee": 8, "eve": None}
    assert with_deadline.load_grades()["cy"]["seconds_late"] == 0
    assert "its time is unknown" in with_deadline.load_grades()["dee"]["notes"][0]


def test_grace_slip_days_and_cutoff_are_read_from_config(with_deadline):
    for student, delay in {"ada": HOUR / 2, "bob": DAY, "cy": 2 * DAY, "dee": 9 * DAY}.items():
        with_deadline.submit_attempt(student, DUE + delay)
    policy = {"percent_per_day": 25, "grace_minutes": 30, "cutoff_days": 2}
    with_deadline.append_settings(late=policy)
    assert load_scores(with_deadline) == {"ada": 8, "bob": 6, "cy": 4, "dee": 0, "eve": None}
    with_deadline.append_settings(late=policy | {"slip_days": 1})
    assert load_scores(with_deadline) == {"ada": 8, "bob": 8, "cy": 6, "dee": 0, "eve": None}


@pytest.mark.parametrize(
    "arguments",
    [
        ["due", ASSIGNMENT, "2027-03-03"],
        ["due", ASSIGNMENT, "2027-03-20"],  # which also changes the order of the assignments
        ["extend", ASSIGNMENT, "ada", "2027-03-03"],
        ["excuse", ASSIGNMENT, "ada"],
        ["late", "--slip-days", "2"],
    ],
)
def test_freed_slip_day_is_listed_once_on_the_other_assignment(enrolled, arguments):
    enrolled.copy_assignment("quiz")
    enrolled.append_settings(
        due={ASSIGNMENT: "2027-03-01 12:00", "quiz": "2027-03-08 12:00"},
        late={"percent_per_day": 25, "slip_days": 1},
    )
    enrolled.submit_attempt("ada", DUE + HOUR)
    enrolled.submit_attempt("ada", DUE + 8 * DAY, to="quiz")
    assert enrolled.run_command(*arguments).count("ada on quiz 6 -> 8") == 1


def test_roster_change_lists_the_score_that_it_moves(term):
    term.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"})
    term.submit_attempt("guest", total=0)
    term.submit_attempt("guest", DUE + HOUR)
    assert "guest on ps 8 -> 6" in term.import_roster("id\nada")  # both attempts now need review
    assert "guest on ps 6 -> 8" in term.run_command("roster", "add", "guest")


def test_extension_stays_listed_after_the_deadline_passes_it(with_deadline):
    with_deadline.submit_attempt("ada")
    with_deadline.run_command("extend", ASSIGNMENT, "ada", "2027-03-03 12:00")
    with_deadline.run_command("due", ASSIGNMENT, "2027-03-05")
    assert "until Wed 2027-03-03 12:00 UTC has no effect" in with_deadline.run_command("due")
    with_deadline.run_command("due", ASSIGNMENT, "--clear")
    assert "ada has until Wed 2027-03-03 12:00 UTC." in with_deadline.run_command("due")


def test_excusal_can_be_cleared(with_deadline):
    with_deadline.submit_attempt("ada")
    with_deadline.run_command("excuse", ASSIGNMENT, "ada")
    assert (with_deadline.load_grades()["ada"]["status"], load_scores(with_deadline)["ada"]) == (
        "excused",
        None,
    )
    with_deadline.run_command("excuse", ASSIGNMENT, "ada", "--clear")
    assert load_scores(with_deadline)["ada"] == 8


def test_nbgrader_penalties_and_export_match_for_graded_late_work(with_deadline):
    for student in ("ada", "bob"):
        write_submission_directory(
            StudentWork(with_deadline.course), student, "2027-03-02 12:00:01 UTC"
        )
    with_deadline.run_command("grade", ASSIGNMENT, "--jobs", 1)
    with gb.Gradebook(with_deadline.course) as gradebook:
        gb.set_manual_grades(
            gradebook,
            ASSIGNMENT,
            "why",
            dict.fromkeys(("ada", "bob"), gb.ManualGrade(1)),
            actor="ta",
        )
        with_deadline.run_command("extend", ASSIGNMENT, "bob", "2027-03-02 12:00")
        with open_nbgrader_gradebook(gradebook) as stock:
            penalties = [
                stock.find_submission(ASSIGNMENT, student).late_submission_penalty
                for student in ("ada", "bob")
            ]
    assert penalties == [4, 2]
    assert run_nbgrader(with_deadline.root, "export") == 0
    with (with_deadline.root / "grades.csv").open() as file:
        nbgrader_rows = list(csv.DictReader(file))
    assert nbgrader_rows == with_deadline.export_rows()
    assert [row["score"] for row in nbgrader_rows[:2]] == ["4.0", "6.0"]

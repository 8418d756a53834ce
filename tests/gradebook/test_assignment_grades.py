import json
from datetime import timedelta

import pytest

from bigrade import gradebook as gb
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    build_template,
    on_both_databases,
    submit_graded_attempt,
)

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)


def load_grade(gradebook, student="ann", assignment="ps1"):
    return gb.find_assignment_grade(gradebook, assignment, student)


@on_both_databases
def test_to_json_has_the_documented_keys(gradebook):
    submit_graded_attempt(gradebook, "007", mean=1, spread=0.5, essay="Because.")
    assert json.loads(json.dumps(load_grade(gradebook, "007").to_json())) == {
        "student": "007",
        "assignment": "ps1",
        "status": "graded",
        "score": 6,
        "max_score": 10,
        "held": True,
        "seconds_late": 0,
        "notes": [],
        "questions": {
            "mean": {"score": 4, "max_score": 4, "status": "passed", "hint": None},
            "spread": {"score": 2, "max_score": 4, "status": "partial", "hint": None},
            "essay": {"score": None, "max_score": 2, "status": "manual", "hint": None},
        },
    }


@on_both_databases
def test_distinguishes_zero_missing_excused_unreadable_and_pending(gradebook):
    gb.enrol_students(
        gradebook, [gb.StudentRecord(name) for name in ("zero", "absent", "ill", "broken", "new")]
    )
    submit_graded_attempt(gradebook, "zero")
    submit_graded_attempt(gradebook, "broken", status="unreadable")
    gb.set_excused(gradebook, "ps1", "ILL")
    gb.submit_attempt(gradebook, "ps1", Submission("new", {"work.ipynb": b""}), DUE)
    assert {
        grade.student: (grade.status, grade.score, grade.is_held)
        for grade in gb.load_assignment_grades(gradebook, "ps1")
    } == {
        "zero": ("graded", 0, False),
        "absent": ("missing", None, False),
        "ill": ("excused", None, False),
        "broken": ("unreadable", None, True),
        "new": ("pending", None, True),
    }


def test_excusal_can_be_revoked(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1)
    gb.set_excused(gradebook, "ps1", "ann")
    assert (load_grade(gradebook).status, load_grade(gradebook).score) == ("excused", None)
    gb.set_excused(gradebook, "ps1", "ann", excused=False)
    assert (load_grade(gradebook).status, load_grade(gradebook).score) == ("graded", 4)


@pytest.mark.parametrize(
    ("delay", "score"),
    [
        (-DAY, 8),
        (15 * MINUTE, 8),
        (16 * MINUTE, 7.2),
        (DAY + 15 * MINUTE, 7.2),
        (DAY + 16 * MINUTE, 6.4),
        (3 * DAY + 15 * MINUTE, 5.6),
        (3 * DAY + 16 * MINUTE, 0),
    ],
)
def test_penalty_grows_per_started_day_from_grace_period_to_cutoff(open_gradebook, delay, score):
    gradebook = open_gradebook(late={"grace_minutes": 15, "percent_per_day": 10, "cutoff_days": 3})
    submit_graded_attempt(gradebook, "ann", DUE + delay, mean=1, spread=1)
    assert (load_grade(gradebook).score, load_grade(gradebook).seconds_late) == (
        score,
        max(0, delay.total_seconds()),
    )


def test_penalty_never_exceeds_the_score(gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + 30 * DAY, mean=1)
    assert load_grade(gradebook).score == 0


@on_both_databases
def test_penalty_is_recomputed_after_manual_grade_extension_and_due_date(gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + DAY + HOUR, mean=1, spread=1, essay="Because.")
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": gb.ManualGrade(2)}, actor="ta")
    assert (load_grade(gradebook).score, load_grade(gradebook).penalty) == (8, 2)
    gb.set_extension(gradebook, "ps1", "ann", DUE + DAY)
    assert (load_grade(gradebook).score, load_grade(gradebook).seconds_late) == (9, 3600)
    gb.set_due_date(gradebook, "ps1", DUE + 2 * DAY)  # later than her extension, so it applies
    assert load_grade(gradebook).score == 10
    assert gb.load_assignment_dates(gradebook)["ps1"] == gb.AssignmentDates(
        DUE + 2 * DAY, is_due_overridden=True
    )
    gb.set_due_date(gradebook, "ps1", None)
    gb.set_extension(gradebook, "ps1", "ann", None)
    assert load_grade(gradebook).score == 8


def test_penalty_is_recomputed_after_config_change(gradebook, open_gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1)
    assert load_grade(open_gradebook(late={"percent_per_day": 50})).score == 2
    assert load_grade(open_gradebook(late={"percent_per_day": 50}, due={})).score == 4


def test_extension_can_precede_the_first_attempt(gradebook):
    gb.set_extension(gradebook, "ps1", "Ann", DUE + DAY)
    assert (load_grade(gradebook).status, load_grade(gradebook).due) == ("missing", DUE + DAY)
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1)
    assert (load_grade(gradebook).score, load_grade(gradebook).seconds_late) == (4, 0)


@pytest.mark.parametrize(
    ("policy", "score"), [("better", 4), ("last", 1.8), ("last_on_time", 4), ("best", 8)]
)
def test_late_policy_selects_the_attempt_that_counts(open_gradebook, policy, score):
    gradebook = open_gradebook(late={"percent_per_day": 10, "attempt": policy, "cutoff_days": 2})
    submit_graded_attempt(gradebook, "ann", DUE - DAY, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=1)
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=0.5)
    submit_graded_attempt(gradebook, "ann", DUE + 5 * DAY, mean=1, spread=0.9)  # past the cut-off
    assert load_grade(gradebook).score == score
    assert len(gb.load_attempts(gradebook, "ps1")) == 4


def test_late_attempt_counts_only_if_better_after_penalty(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1, spread=0.9)
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, spread=1)
    assert (load_grade(gradebook).score, load_grade(gradebook).notes) == (
        7.6,
        ("attempt 1 of 2 counts",),
    )
    submit_graded_attempt(gradebook, "bob", mean=1)
    submit_graded_attempt(gradebook, "bob", DUE + HOUR, mean=1, spread=1)
    assert (load_grade(gradebook, "bob").score, load_grade(gradebook, "bob").notes) == (
        7.2,
        ("1 day late: 10% off",),
    )


def test_unscored_attempt_that_could_be_best_holds_the_total(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1, spread=1, essay="Short.")
    gb.set_manual_grades(
        gradebook, "ps1", "essay", {"ann": gb.ManualGrade(0.5, "Say more.")}, actor="ta"
    )
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, spread=1, essay="Longer.")
    assert load_grade(gradebook).is_held
    # 9 less 10% is below the first attempt's 8.5.
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": gb.ManualGrade(1)}, actor="ta")
    assert (load_grade(gradebook).score, load_grade(gradebook).is_held) == (8.5, False)
    [essay] = gb.load_responses(gradebook, "ps1", "essay")
    assert (essay.source, essay.manual_grade) == ("Short.", gb.ManualGrade(0.5, "Say more."))


def test_identical_late_resubmission_is_on_time(open_gradebook):
    gradebook = open_gradebook(late={"percent_per_day": 10, "attempt": "last"})
    submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=1)
    submit_graded_attempt(gradebook, "ann", DUE + DAY, mean=1)
    assert (load_grade(gradebook).score, load_grade(gradebook).seconds_late) == (4, 0)


def test_attempt_without_timestamp_is_on_time_with_a_note(gradebook):
    submit_graded_attempt(gradebook, "ann", None, mean=1)
    assert (load_grade(gradebook).score, load_grade(gradebook).is_held) == (4, False)
    assert "time is unknown" in load_grade(gradebook).notes[0]


@on_both_databases
def test_slip_days_are_used_in_due_date_order_and_refunded_by_extension(open_gradebook):
    due = {"ps1": "2027-03-01 12:00", "a-later-one": "2027-03-11 12:00"}
    gradebook = open_gradebook(late={"percent_per_day": 10, "slip_days": 3}, due=due)
    gb.register_assignment(gradebook, build_template("a-later-one"))
    submit_graded_attempt(gradebook, "ann", DUE + 12 * DAY, to="a-later-one", mean=1)
    assert load_grade(gradebook, assignment="a-later-one").score == 4
    submit_graded_attempt(gradebook, "ann", DUE + 2 * DAY, mean=1)
    first, second = gb.load_assignment_grades(gradebook)
    assert (first.score, first.lateness.slip_days, first.slip_days_left) == (4, 2, 1)
    assert (second.score, second.lateness.slip_days, second.slip_days_left) == (3.6, 1, 0)
    gb.set_extension(gradebook, "ps1", "ann", DUE + 2 * DAY)
    assert load_grade(gradebook, assignment="a-later-one").score == 4


def test_slip_days_delay_the_cutoff_and_are_unused_past_it(open_gradebook):
    gradebook = open_gradebook(late={"slip_days": 2, "cutoff_days": 0})
    submit_graded_attempt(gradebook, "ann", DUE + 2 * DAY, mean=1)
    submit_graded_attempt(gradebook, "bob", DUE + 2 * DAY + HOUR, mean=1)
    assert [
        (grade.score, grade.slip_days_left) for grade in gb.load_assignment_grades(gradebook)
    ] == [
        (4, 0),
        (0, 2),
    ]


@on_both_databases
def test_student_ids_are_case_insensitive(gradebook):
    submit_graded_attempt(gradebook, "AB12", DUE - DAY, mean=0.5)
    submit_graded_attempt(gradebook, "ab12", mean=1)
    gb.enrol_students(gradebook, [gb.StudentRecord("Ab12", "Ada")])
    assert [(grade.student, grade.score) for grade in gb.load_assignment_grades(gradebook)] == [
        ("AB12", 4)
    ]
    assert gb.load_students(gradebook) == [gb.StudentRecord("AB12", "Ada")]


@on_both_databases
def test_submission_needs_review_until_its_student_is_enrolled(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1)
    gb.enrol_students(gradebook, [gb.StudentRecord("bob")])
    assert (load_grade(gradebook).status, load_grade(gradebook).is_held) == ("needs_review", True)
    assert load_grade(gradebook).notes == ("ann is not on the roster",)
    with pytest.raises(BigradeError, match="no student 'bbo' on the roster"):
        gb.set_extension(gradebook, "ps1", "bbo", DUE)
    gb.enrol_students(gradebook, [gb.StudentRecord("ann")])
    assert load_grade(gradebook).status == "graded"


def test_dropped_student_is_listed_only_with_an_attempt(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1)
    gb.enrol_students(
        gradebook, [gb.StudentRecord("ann", dropped=True), gb.StudentRecord("bob", dropped=True)]
    )
    assert [
        (grade.student, grade.status, grade.score) for grade in gb.load_assignment_grades(gradebook)
    ] == [("ann", "graded", 4)]

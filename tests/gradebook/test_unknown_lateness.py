"""Work that an LMS reports as late without a time, and the length of a late day."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.collection_history import undo_collection
from bigrade.gradebook.submission_times import load_grades_awaiting_time, set_submission_time
from tests.gradebook.collecting import collect_graded
from tests.gradebook.factories import DAY, DUE, HOUR, build_template, submit_graded_attempt

FULL_CREDIT = {"mean": 1, "spread": 1, "essay": 1}


def get_outcome(gradebook, assignment="ps1"):
    grade = gb.find_assignment_grade(gradebook, assignment, "ann")
    return grade.score, grade.is_held


@pytest.mark.parametrize(
    ("settings", "is_held"),
    [
        ({}, False),
        ({"late": {"grace_minutes": 5}}, False),
        ({"late": {"percent_per_day": 10}, "due": {}}, False),
        ({"late": {"percent_per_day": 10}}, True),
        ({"late": {"cutoff_days": 0}}, True),
        ({"late": {"slip_days": 1}}, True),
    ],
)
def test_is_held_only_if_a_later_policy_could_apply(open_gradebook, settings, is_held):
    collect_graded(open_gradebook(due={}), {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(open_gradebook(**settings)) == (10, is_held)


@pytest.mark.parametrize("policy", ["better", "last", "last_on_time", "best"])
@pytest.mark.parametrize("first_time", [DUE, DUE + HOUR])
def test_newer_attempt_is_held_under_each_attempt_policy(open_gradebook, policy, first_time):
    gradebook = open_gradebook(late={"percent_per_day": 10, "attempt": policy})
    submit_graded_attempt(gradebook, "ann", first_time, mean=0)
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(gradebook) == (10, True)


def test_better_on_time_attempt_counts_when_lateness_is_free(open_gradebook):
    gradebook = open_gradebook()
    submit_graded_attempt(gradebook, "ann", mean=1)
    collect_graded(gradebook, {"ann": {"mean": 0}}, is_reported_late=True)
    assert get_outcome(gradebook) == (4, False)


def test_time_ends_the_hold_and_can_be_corrected(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert [grade.student for grade in load_grades_awaiting_time(gradebook)] == ["ann"]
    for delay, expected_score in ((DAY + HOUR, 8), (HOUR, 9)):
        set_submission_time(gradebook, "ps1", "ann", DUE + delay)
        gb.import_submissions(gradebook, "ps1")
        assert get_outcome(gradebook) == (expected_score, False)
    assert len(gb.load_attempts(gradebook)) == 1
    assert load_grades_awaiting_time(gradebook) == []


def test_settlement_ends_the_hold(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    gb.resolve_submission(gradebook, "ps1", "ann", actor="prof", reason="waived")
    assert get_outcome(gradebook) == (10, False)


@pytest.mark.parametrize("later_report", [None, False, True])
def test_repeat_collection_keeps_the_report(gradebook, later_report):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=later_report)
    assert get_outcome(gradebook) == (10, True)


def test_edit_in_submitted_keeps_the_report(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    (gradebook.course.root / "submitted/ann/ps1/work.ipynb").write_text("repaired")
    gb.import_submissions(gradebook, "ps1")
    assert [each.is_reported_late for each in gb.load_attempts(gradebook)] == [True, True]


def test_files_that_were_on_time_stay_on_time(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=False)
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(gradebook) == (10, False)


def test_files_that_were_late_keep_their_penalty(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT}, DUE + HOUR)
    collect_graded(gradebook, {"ann": {"mean": 0}}, DUE + 2 * HOUR)
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(gradebook) == (9, False)


def test_first_report_on_recorded_files_holds_them_until_it_is_undone(gradebook):
    collect_graded(gradebook, {"ann": FULL_CREDIT})
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(gradebook) == (10, True)
    undo_collection(gradebook, "ps1")
    assert get_outcome(gradebook) == (10, False)


def test_later_assignment_is_held_while_its_slip_days_are_in_doubt(open_gradebook):
    gradebook = open_gradebook(
        late={"percent_per_day": 10, "slip_days": 1},
        due={"ps1": "2027-03-01 12:00", "ps2": "2027-03-08 12:00"},
    )
    gb.register_assignment(gradebook, build_template("ps2"))
    submit_graded_attempt(gradebook, "ann", DUE + 8 * DAY, to="ps2", **FULL_CREDIT)
    collect_graded(gradebook, {"ann": FULL_CREDIT}, is_reported_late=True)
    assert get_outcome(gradebook, "ps2") == (10, True)
    set_submission_time(gradebook, "ps1", "ann", DUE + HOUR)
    assert get_outcome(gradebook, "ps2") == (9, False)


@pytest.mark.parametrize(
    ("due", "submitted_at", "expected_days"),
    [
        ("2027-03-13 17:00", "2027-03-14 18:00", 1),  # the clocks go forward
        ("2027-03-13 17:00", "2027-03-14 18:01", 2),
        ("2027-11-06 17:00", "2027-11-07 16:00", 1),  # the clocks go back
        ("2027-11-06 17:00", "2027-11-07 16:01", 2),
    ],
)
def test_late_day_is_24_hours_across_a_clock_change(
    open_gradebook, due, submitted_at, expected_days
):
    gradebook = open_gradebook(timezone="America/New_York", due={"ps1": due})
    time = datetime.fromisoformat(submitted_at).replace(tzinfo=ZoneInfo("America/New_York"))
    submit_graded_attempt(gradebook, "ann", time)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").lateness.days == expected_days

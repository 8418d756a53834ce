"""An attempt with nothing to grade never displaces one that has, and staff can choose."""

from importlib import import_module

import pytest
from msgspec import structs
from sqlalchemy import text

from bigrade import gradebook as gb
from bigrade.gradebook import migrations, tables
from bigrade.gradebook.attempt_choices import ChoiceConflictError, choose_attempt
from bigrade.gradebook.attempt_history import load_attempt_history
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    build_result,
    build_template,
    on_both_databases,
    submit_graded_attempt,
)

POLICIES = ["better", "last", "last_on_time", "best"]
POINTS = {"mean": 4, "spread": 4}


@pytest.fixture
def open_course(open_gradebook):
    """ps1 and ps2 have no written question, so a graded total is not held."""

    def open_with_policy(**late):
        due = {"ps1": "2027-03-01 12:00", "ps2": "2027-03-08 12:00"}
        gradebook = open_gradebook(late={"percent_per_day": 10} | late, due=due)
        for name in due:
            directory = gradebook.course.get_solution_directory(name)
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "work.ipynb").touch()
            gb.register_assignment(gradebook, build_template(name, POINTS))
        return gradebook

    return open_with_policy


def get_grade(gradebook, assignment="ps1"):
    return gb.find_assignment_grade(gradebook, assignment, "ada")


def choose(gradebook, number, **options):
    options = {"actor": "tam", "reason": "she asked"} | options
    choose_attempt(gradebook, "ps1", "ada", number, **options)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("time", [DUE, DUE + DAY], ids=["on time", "late"])
def test_empty_attempts_neither_displace_nor_hold_nor_spend_slip_days(open_course, policy, time):
    gradebook = open_course(attempt=policy, slip_days=2)
    good = submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=0)
    submit_graded_attempt(gradebook, "ada", time)
    assert get_grade(gradebook).notes == ("attempt 1 of 2 counts: attempt 2 has nothing to grade",)
    assert get_grade(gradebook).selection_warning is None
    submit_graded_attempt(gradebook, "ada", time, status="unreadable")
    grade = get_grade(gradebook)
    assert (grade.attempt.id, grade.score, grade.is_held) == (good.id, 4, False)
    assert grade.slip_days_left == 2
    assert grade.selection_warning == "attempt 3 may contain work that could not be read"
    assert {each.auto_score for each in gb.load_responses(gradebook, "ps1")} == {4, 0}


@pytest.mark.parametrize("policy", POLICIES)
def test_empty_attempt_on_time_does_not_shut_out_a_late_one(open_course, policy):
    gradebook = open_course(attempt=policy)
    submit_graded_attempt(gradebook, "ada", DUE, status="unreadable")
    submit_graded_attempt(gradebook, "ada", DUE + HOUR, mean=1, spread=1)
    assert (get_grade(gradebook).score, get_grade(gradebook).is_held) == (7.2, False)


def test_unread_attempt_holds_the_zero_of_one_past_the_cutoff(open_course):
    gradebook = open_course(cutoff_days=1)
    submit_graded_attempt(gradebook, "ada", DUE, status="unreadable")
    submit_graded_attempt(gradebook, "ada", DUE + 2 * DAY, mean=1)
    assert get_grade(gradebook).is_held
    assert "attempt 1 came before the cut-off" in get_grade(gradebook).notes


def test_blank_attempt_does_not_displace_an_unread_one(open_course):
    gradebook = open_course()
    unread = submit_graded_attempt(gradebook, "ada", DUE - HOUR, status="unreadable")
    submit_graded_attempt(gradebook, "ada", DUE)
    assert (get_grade(gradebook).attempt.id, get_grade(gradebook).is_held) == (unread.id, True)


def test_unread_attempt_that_a_person_gave_points_to_has_work(open_course):
    gradebook = open_course()
    attempt = gb.submit_attempt(gradebook, "ps1", Submission("ada", {"a.pdf": b"%PDF"}), DUE)
    gb.store_results(gradebook, [(attempt, build_result(attempt, {}, POINTS, "unreadable"))])
    gb.set_manual_grades(gradebook, "ps1", "mean", {"ada": gb.ManualGrade(3)}, actor="tam")
    submit_graded_attempt(gradebook, "ada", DUE - DAY, mean=0.25)
    assert get_grade(gradebook).attempt.id == attempt.id


def test_stub_that_passes_a_test_is_not_work(open_course):
    gradebook = open_course()
    good = submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=1)
    fresh = gb.submit_attempt(gradebook, "ps1", Submission("ada", {"work.ipynb": b"{}"}), DUE)
    result = build_result(fresh, {"mean": 1}, POINTS)
    answers = tuple(structs.replace(each, source="") for each in result.answers)
    gb.store_results(gradebook, [(fresh, structs.replace(result, answers=answers))])
    assert get_grade(gradebook).attempt.id == good.id


def test_attempt_that_lacks_a_notebook_is_held_and_names_the_fuller_one(open_course):
    gradebook = open_course()
    submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE, status="needs_review", mean=1)
    assert get_grade(gradebook).is_held
    assert "attempt 1 answers spread, and this one does not" in get_grade(gradebook).notes


@on_both_databases
def test_choice_keeps_lateness_lists_every_moved_score_and_can_be_cleared(open_course):
    gradebook = open_course(slip_days=1)
    submit_graded_attempt(gradebook, "ada", DUE, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE + DAY + HOUR, mean=1, spread=0)
    submit_graded_attempt(gradebook, "ada", DUE + 7 * DAY + HOUR, to="ps2", mean=1, spread=1)
    with gb.track_score_changes("tested") as action:
        choose(gradebook, 2)
    changes = {each.assignment: each.score for each in gb.load_score_changes(gradebook, action)}
    assert changes == {"ps1": (8, 3.6), "ps2": (8, 7.2)}
    history = load_attempt_history(gradebook, get_grade(gradebook))
    assert [(x.grade.score, x.is_counting) for x in history.attempts] == [(8, False), (3.6, True)]
    assert [(x.number, x.choice.actor, x.choice.reason) for x in history.choices] == [
        (2, "tam", "she asked")
    ]
    choose(gradebook, None)
    assert (get_grade(gradebook).score, get_grade(gradebook, "ps2").score) == (8, 8)


def test_choice_covers_only_the_attempts_that_its_author_saw(open_course):
    gradebook = open_course()
    submit_graded_attempt(gradebook, "ada", DUE - 3 * HOUR, mean=1, spread=0)
    submit_graded_attempt(gradebook, "ada", DUE - 2 * HOUR, mean=0)
    choose(gradebook, 1)
    submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=0)  # the same files again
    submit_graded_attempt(gradebook, "ada", DUE - HOUR)
    assert (get_grade(gradebook).score, get_grade(gradebook).is_held) == (4, False)
    version = load_attempt_history(gradebook, get_grade(gradebook)).version
    submit_graded_attempt(gradebook, "ada", DUE, mean=1, spread=1)
    assert get_grade(gradebook).status == "needs_review"
    with pytest.raises(ChoiceConflictError):
        choose(gradebook, 1, expected_version=version)
    gb.resolve_submission(gradebook, "ps1", "ada", actor="tam", reason="1 still counts")
    assert (get_grade(gradebook).score, get_grade(gradebook).is_held) == (4, False)
    submit_graded_attempt(gradebook, "ada", DUE, mean=1, spread=0.5)
    assert get_grade(gradebook).status == "needs_review"
    choose(gradebook, 5)
    assert (get_grade(gradebook).score, get_grade(gradebook).is_held) == (8, False)


def test_zero_for_a_chosen_bad_attempt_leaves_the_good_one_intact(open_course):
    gradebook = open_course()
    submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE, status="unreadable")
    give_zero = {"actor": "tam", "reason": "a PDF", "zero_unscored": True}
    with pytest.raises(BigradeError, match="no open reason"):
        gb.resolve_submission(gradebook, "ps1", "ada", **give_zero)
    choose(gradebook, 2)
    gb.resolve_submission(gradebook, "ps1", "ada", **give_zero)
    assert get_grade(gradebook).score == 0
    choose(gradebook, None)
    assert get_grade(gradebook).score == 8


@pytest.mark.parametrize(
    ("number", "reason", "message"),
    [(0, "x", "no attempt 0"), (2, "x", "has 1 attempt"), (1, " ", "reason"), (None, "", "clear")],
)
def test_invalid_choice_is_refused(open_course, number, reason, message):
    gradebook = open_course()
    submit_graded_attempt(gradebook, "ada", mean=1)
    with pytest.raises(BigradeError, match=message):
        choose(gradebook, number, reason=reason)


def run_choice_migration(gradebook, published_at, assignment="ps1"):
    """Apply migration 0008 to the rows, as if `assignment` had been published at `published_at`."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    module = import_module(f"{migrations.__name__}.versions.0008_attempt_choice")
    with gradebook.write_transaction() as connection:
        statement = tables.assignment.update().filter_by(assignment=assignment)
        connection.execute(statement.values(published=published_at))
        connection.execute(text("DROP TABLE bigrade_attempt_choice"))
        with Operations.context(MigrationContext.configure(connection)):
            module.upgrade()


@on_both_databases
def test_upgrade_keeps_a_published_total_and_flags_it(open_course):
    gradebook = open_course()
    submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE)
    run_choice_migration(gradebook, DUE + DAY)
    grade = get_grade(gradebook)
    assert (grade.score, grade.is_held) == (0, False)
    assert grade.selection_warning == "an attempt with nothing to grade displaced attempt 1"
    assert load_attempt_history(gradebook, grade).has_choice
    choose(gradebook, None)
    assert (get_grade(gradebook).score, get_grade(gradebook).selection_warning) == (8, None)


@pytest.mark.parametrize(
    ("policy", "published_at"), [("better", None), ("better", DUE - HOUR), ("best", DUE + DAY)]
)
def test_upgrade_keeps_nothing_where_no_published_total_moves(open_course, policy, published_at):
    gradebook = open_course(attempt=policy)
    submit_graded_attempt(gradebook, "ada", DUE - HOUR, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE)
    run_choice_migration(gradebook, published_at)
    grade = get_grade(gradebook)
    assert (grade.score, grade.selection_warning) == (8, None)
    assert not load_attempt_history(gradebook, grade).has_choice


@pytest.mark.parametrize(("slip_days", "expected_scores"), [(1, (0, 7.2)), (0, (8, 7.2))])
def test_upgrade_keeps_the_slip_days_behind_a_later_published_total(
    open_course, slip_days, expected_scores
):
    gradebook = open_course(attempt="last", slip_days=slip_days)
    submit_graded_attempt(gradebook, "ada", DUE, mean=1, spread=1)
    submit_graded_attempt(gradebook, "ada", DUE + HOUR)
    submit_graded_attempt(gradebook, "ada", DUE + 7 * DAY + HOUR, to="ps2", mean=1, spread=1)
    run_choice_migration(gradebook, DUE + 9 * DAY, "ps2")
    assert (get_grade(gradebook).score, get_grade(gradebook, "ps2").score) == expected_scores

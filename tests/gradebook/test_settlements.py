"""A settlement covers only the reasons that its author saw."""

import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from tests.gradebook.factories import DUE, HOUR, submit_graded_attempt
from tests.gradebook.mark_helpers import load_total, reweight_questions, save_grade


def settle_submission(gradebook):
    return gb.resolve_submission(gradebook, "ps1", "ann", actor="ta", reason="Seen.")


def store_notes(gradebook, attempt, *notes, version="1"):
    result = replace(gb.find_current_result(gradebook, attempt), notes=notes, version=version)
    gb.store_results(gradebook, [(attempt, result)])


@pytest.fixture(autouse=True)
def attempt(gradebook):
    attempt = submit_graded_attempt(gradebook, "ann", DUE - HOUR, status="needs_review", mean=1)
    settle_submission(gradebook)
    return attempt


def test_new_note_of_the_grader_reopens_it(gradebook, attempt):
    store_notes(gradebook, attempt, "two copies differ")
    grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
    assert (grade.status, grade.is_held) == ("needs_review", True)
    assert grade.notes[-1] == "new since it was settled (Seen.): two copies differ"
    second_settlement = settle_submission(gradebook)
    assert load_total(gradebook) == (4, False)
    gb.undo_action(gradebook, second_settlement, actor="ta")
    assert load_total(gradebook) == (4, True)
    store_notes(gradebook, attempt, "something is odd")
    assert load_total(gradebook) == (4, False)


def test_another_version_may_reword_a_note_but_not_add_one(gradebook, attempt):
    store_notes(gradebook, attempt, "something is unusual", version="2")
    assert load_total(gradebook) == (4, False)
    store_notes(gradebook, attempt, "two copies differ", version="2")
    assert load_total(gradebook) == (4, True)
    store_notes(gradebook, attempt, "something is unusual", "two copies differ", version="2")
    assert load_total(gradebook) == (4, True)


def test_roster_without_the_student_reopens_it(gradebook):
    gb.enrol_students(gradebook, [gb.StudentRecord("bob")])
    assert load_total(gradebook) == (4, True)
    settle_submission(gradebook)
    assert load_total(gradebook) == (4, False)


def test_reweight_keeps_a_settled_total_within_the_maximum(gradebook):
    save_grade(gradebook, "spread", gb.ManualGrade(4))
    reweight_questions(gradebook, spread=2)
    assert load_total(gradebook) == (6, False)

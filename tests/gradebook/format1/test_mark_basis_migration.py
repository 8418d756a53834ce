"""Migration 0005, on marks and settlements that an earlier version stored."""

import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.gradebook import review_queries, tables
from bigrade.gradebook.mark_scaling import rescale_marks
from tests.gradebook.format1.original_term import create_format1_course
from tests.gradebook.mark_helpers import load_response, load_total, regrade_attempt, save_grade

pytestmark = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)


def build_edit(student, question, assignments):
    response = f"FROM bigrade_response WHERE student = '{student}' AND question = '{question}'"
    return f"UPDATE grade SET {assignments} WHERE id = (SELECT grade_id {response});"


SQL_SCRIPT = f"""
    {build_edit("ada", "style", "extra_credit = -0.5")}
    {build_edit("ada", "total", "manual_score = 0.5")}
    {build_edit("ben", "style", "extra_credit = -50")}
    {build_edit("cy", "style", "manual_score = 14")}
"""


@pytest.fixture
def course(tmp_path, database):
    return create_format1_course(tmp_path, "in place", database, SQL_SCRIPT)


def test_only_values_that_break_the_range_of_a_total_are_held(gradebook):
    assert review_queries.load_students_held_by_marks(gradebook, "ps1") == {"ben", "cy"}
    assert [load_total(gradebook, name)[1] for name in ("ada", "ben", "cy")] == [False, True, True]

    # The small deduction counts, also after an edit of the comment.
    save_grade(gradebook, "style", gb.ManualGrade(2, "Late.", -0.5), "ada")
    assert gb.find_assignment_grade(gradebook, "ps1", "ada").questions["style"].score == 1.5

    # A mark has seen the result that it was upgraded with.
    grade = gb.find_assignment_grade(gradebook, "ps1", "ada")
    regrade_attempt(gradebook, grade.attempt, total=0.3)
    assert load_response(gradebook, "total", "ada").manual_grade.is_outdated


def test_stored_marks_rubrics_and_history_scale(gradebook):
    questions = tuple(
        replace(question, points=question.points * 2)
        for question in gb.load_questions(gradebook, "ps1")
    )
    [raised, *_] = gb.load_audit_log(gradebook, "ps1", ["ben"], "essay")
    with gradebook.write_transaction() as connection:
        for question in questions:
            update = tables.question.update().filter_by(id=question.id)
            connection.execute(update.values(points=question.points))
        rescale_marks(connection, "ps1", "", questions)
    grade = load_response(gradebook, "essay", "ada").manual_grade
    assert (grade.score, grade.extra_credit, grade.rubric.is_score_typed) == (5, 0.25, False)
    assert grade.comment.startswith("- States linearity (+4)\n- Example (+1)\n")
    gb.undo_action(gradebook, raised.action, actor="ta")
    assert load_response(gradebook, "essay", "ben").score == 2 * raised.old.score


def test_settlement_survives_rewording_but_not_a_further_note(gradebook):
    attempt = gb.find_assignment_grade(gradebook, "ps1", "eve").attempt
    result = replace(gb.find_current_result(gradebook, attempt), version="9")
    notes = tuple(note.upper() for note in result.notes)
    for new_notes, expected_status in [(notes, "graded"), ((*notes, "new"), "unreadable")]:
        gb.store_results(gradebook, [(attempt, replace(result, notes=new_notes))])
        assert gb.find_assignment_grade(gradebook, "ps1", "eve").status == expected_status

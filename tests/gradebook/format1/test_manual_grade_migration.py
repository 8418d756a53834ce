"""Migration 0002, on the states of format 1 that the fixture's term does not contain."""

import pytest
from msgspec import msgpack

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade, RubricSelection
from tests.gradebook.factories import save_in_formgrader
from tests.gradebook.format1.original_term import ROUTES, create_format1_course

ADA_COMMENT = "- States linearity (+2)\n- Example (+0.5)\n\nWell argued."
DEE_COMMENT = "Pasted:\n- Example (+0.5)\n- Typo (-0.5)"  # the item Typo has been removed
CY_FIRST_ESSAY_HASH = "943e23255e82a1a63621"  # not in the attempt that counts


def build_formgrader_edit(student, question, score, comment):
    """Return SQL that changes only nbgrader's rows, as formgrader did in format 1."""
    response = f"FROM bigrade_response WHERE student = '{student}' AND question = '{question}'"
    return f"""
        UPDATE grade SET manual_score = {score} WHERE id = (SELECT grade_id {response});
        UPDATE comment SET manual_comment = '{comment}' WHERE id = (SELECT comment_id {response});
    """


# The item was reworded to "Example" while this answer did not count.
CY_FIRST_GRADE = {"score": 1.0, "comment": "- Gives an example (+1)", "extra_credit": None}
SQL_SCRIPT = f"""
    {build_formgrader_edit("dee", "essay", 0.5, DEE_COMMENT)}
    {build_formgrader_edit("ada", "style", 0.5, "Lowered.")}
    {build_formgrader_edit("ben", "style", "NULL", "")}
    UPDATE bigrade_change SET new = x'{msgpack.encode(CY_FIRST_GRADE).hex()}'
    WHERE key = '{CY_FIRST_ESSAY_HASH}';
"""


@pytest.fixture
def course(tmp_path, route, database):
    return create_format1_course(tmp_path, route, database, SQL_SCRIPT)


@pytest.mark.parametrize(("route", "database"), ROUTES, indirect=["database"])
def test_migrates_unlogged_edits_and_rubric_selections(gradebook, attempts):
    def load_essay_grade(student):
        return gb.load_manual_grades(gradebook, "ps1")["essay"][student]

    dee_grade = ManualGrade(0.5, DEE_COMMENT, None, RubricSelection((2,), "Pasted:\n- Typo (-0.5)"))
    ada_grade = ManualGrade(2.5, ADA_COMMENT, 0.25, RubricSelection((1, 2), "Well argued."))
    assert (load_essay_grade("dee"), load_essay_grade("ada")) == (dee_grade, ada_grade)
    assert gb.load_manual_grades(gradebook, "ps1")["style"] == {
        "ada": ManualGrade(0.5, "Lowered."),
        "cy": ManualGrade(1.5),
        "eve": ManualGrade(0),
    }
    imported = gb.load_audit_log(gradebook, limit=3)
    assert {(entry.student, entry.actor, entry.old, entry.new) for entry in imported} == {
        ("dee", "formgrader", ManualGrade(), dee_grade),
        ("ada", "formgrader", ManualGrade(2), ManualGrade(0.5, "Lowered.")),
        ("ben", "formgrader", ManualGrade(1), ManualGrade()),
    }

    # Undo finds no conflict, and restores a selection whose line has since been reworded.
    rubric_edit = gb.load_audit_log(gradebook, "ps1", ["ada"], "essay")[0]
    gb.undo_action(gradebook, rubric_edit.action, actor="ta1")
    assert "Gives an example" in load_essay_grade("ada").comment
    assert load_essay_grade("ada").rubric == ada_grade.rubric

    # A grade that was only in the audit log counts again when its answer does.
    first_attempt = attempts[5]
    submission = gb.load_submission(gradebook, first_attempt)
    attempt = gb.submit_attempt(gradebook, "ps1", submission, attempts[10].submitted_at)
    gb.store_results(gradebook, [(attempt, gb.find_current_result(gradebook, first_attempt))])
    assert load_essay_grade("cy") == ManualGrade(**CY_FIRST_GRADE, rubric=RubricSelection((2,)))

    save_in_formgrader(gradebook, "ben", "essay", 1)  # the triggers are installed
    assert load_essay_grade("ben") == ManualGrade(1)

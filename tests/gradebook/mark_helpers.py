"""Shorthands for the tests of manual grades. The assignment is ps1, and the default student ann."""

from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.gradebook.rubric_actions import edit_rubric_item
from bigrade.gradebook.rubrics import load_rubric
from bigrade.gradebook.scoring.rubric import GradeInput, RubricItem
from bigrade.models.result import Verdict, create_hold
from tests.gradebook.factories import POINTS, build_template


def load_response(gradebook, question, student="ann"):
    return gb.load_responses(gradebook, "ps1", question, [student])[0]


def load_total(gradebook, student="ann"):
    """Return the score, and whether it is held."""
    grade = gb.find_assignment_grade(gradebook, "ps1", student)
    return grade.score, grade.is_held


def save_grade(gradebook, question, grade, student="ann", **options):
    """Save `grade` from a page that has just been loaded."""
    versions = {student: load_response(gradebook, question, student).version}
    return gb.set_manual_grades(
        gradebook,
        "ps1",
        question,
        {student: grade},
        actor="ta",
        expected_versions=versions,
        **options,
    )


def regrade_attempt(gradebook, attempt, status="graded", **credits):
    """Store the result of the same answers with other `credits`. None is a hold."""
    result = gb.find_current_result(gradebook, attempt)
    answers = tuple(
        replace(answer, verdict=build_verdict(credits[answer.question]))
        if answer.question in credits
        else answer
        for answer in result.answers
    )
    gb.store_results(gradebook, [(attempt, replace(result, answers=answers, status=status))])


def build_verdict(credit):
    if credit is None:
        return create_hold("missing_package", "torch", "torch is missing")
    return Verdict({0: "failed", 1: "passed"}.get(credit, "partial"), float(credit))


def reweight_questions(gradebook, **points):
    """Register ps1 with other `points`. None removes the question."""
    remaining = {name: value for name, value in (POINTS | points).items() if value is not None}
    gb.register_assignment(gradebook, build_template(points=remaining))


def load_current_rubric(gradebook, question="essay"):
    with gradebook.read_transaction() as connection:
        return load_rubric(connection, "ps1", question)


def set_item(gradebook, item_id, text, points=0):
    """Set an item of the essay's rubric, or remove it if `text` is None. Return the action's id."""
    item = text and RubricItem(text, points)
    return edit_rubric_item(gradebook, "ps1", "essay", item_id, item, actor="ta", reason="")[0]


def select_items(gradebook, *item_ids, student="ann", **fields):
    grade_input = GradeInput(frozenset(item_ids), **fields)
    grade = load_current_rubric(gradebook).build_manual_grade(grade_input)
    return save_grade(gradebook, "essay", grade, student)

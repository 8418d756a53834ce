from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade
from tests.gradebook.factories import (
    POINTS,
    build_result,
    build_template,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)

ANSWERS = {"mean": 0.5, "spread": 1, "essay": "Because."}


def load_nbgrader_scores(gradebook):
    with open_nbgrader_gradebook(gradebook) as stock:
        submission = stock.find_submission("ps1", "ann")
        return submission.score, submission.max_score


@on_both_databases
def test_reweighting_rescales_automatic_scores_and_manual_grades(gradebook):
    submit_graded_attempt(gradebook, "ann", **ANSWERS)
    save_in_formgrader(gradebook, "ann", "essay", 2, comment="Good.")
    gb.register_assignment(gradebook, build_template(points=POINTS | {"mean": 10, "essay": 5}))
    grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
    assert (grade.score, grade.max_score) == load_nbgrader_scores(gradebook) == (14, 19)
    assert gb.load_responses(gradebook, "ps1", "essay")[0].manual_grade == ManualGrade(5, "Good.")


@on_both_databases
def test_added_question_holds_the_total_until_regraded(gradebook):
    attempt = submit_graded_attempt(gradebook, "ann", **ANSWERS)
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": ManualGrade(2)}, actor="ta")
    new_points = POINTS | {"median": 3}
    gb.register_assignment(gradebook, build_template(points=new_points))
    grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
    assert (grade.status, grade.is_held) == ("pending", True)
    assert grade.questions["median"].score is None
    gb.store_results(
        gradebook, [(attempt, build_result(attempt, ANSWERS | {"median": 1}, new_points))]
    )
    grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
    assert (grade.score, grade.is_held) == (11, False)
    assert load_nbgrader_scores(gradebook) == (11, 13)


@on_both_databases
def test_restoring_a_question_restores_its_manual_grades(gradebook):
    submit_graded_attempt(gradebook, "ann", **ANSWERS)
    save_in_formgrader(gradebook, "ann", "essay", 1.5, comment="Good.")
    gb.register_assignment(gradebook, build_template(points={"mean": 4, "spread": 4}))
    assert load_nbgrader_scores(gradebook) == (6, 8)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").questions.keys() == {"mean", "spread"}
    gb.register_assignment(gradebook, build_template())
    assert load_nbgrader_scores(gradebook) == (7.5, 10)
    assert gb.load_responses(gradebook, "ps1", "essay")[0].manual_grade == ManualGrade(1.5, "Good.")


@on_both_databases
def test_renaming_a_notebook_keeps_manual_grades(gradebook):
    submit_graded_attempt(gradebook, "ann", **ANSWERS)
    save_in_formgrader(gradebook, "ann", "essay", 1.5)
    template = build_template()
    notebooks = tuple(replace(notebook, name="renamed") for notebook in template.notebooks)
    questions = tuple(replace(question, notebook="renamed") for question in template.questions)
    gb.register_assignment(gradebook, replace(template, notebooks=notebooks, questions=questions))
    assert load_nbgrader_scores(gradebook) == (7.5, 10)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").score == 7.5


def test_question_without_answer_cell_stores_comment_on_its_grade_cell(gradebook):
    template = build_template()
    questions = tuple(replace(question, answer_ids=()) for question in template.questions)
    gb.register_assignment(gradebook, replace(template, questions=questions))
    submit_graded_attempt(gradebook, "ann", **ANSWERS)
    gb.set_manual_grades(
        gradebook, "ps1", "mean", {"ann": ManualGrade(comment="Close.")}, actor="ta"
    )
    with open_nbgrader_gradebook(gradebook) as stock:
        comments = stock.find_submission_notebook("work", "ps1", "ann").comments
        assert {c.to_dict()["name"]: c.comment for c in comments}["test_mean"] == "Close."


def test_source_cells_include_hidden_tests(gradebook):
    assert gb.load_source_cells(gradebook, "ps1")["work", "test_mean"] == "assert 1"

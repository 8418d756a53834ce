"""Builds courses, templates and synthetic results, so that gradebook tests run no grader."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from bigrade import gradebook as gb
from bigrade.course import Course, Settings
from bigrade.gradebook.spec_registration import load_spec_digest
from bigrade.models.result import QuestionResult, Result, Verdict
from bigrade.notebook.parsing import Cell
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import AssignmentTemplate, NotebookTemplate, Question, TemplateCell

DUE = datetime(2027, 3, 1, 12, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
POINTS = {"mean": 4, "spread": 4, "essay": 2}

on_both_databases = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)


def build_course(root, **settings):
    settings = {"course_id": "c", "due": {"ps1": "2027-03-01 12:00"}} | settings
    return Course(root, msgspec.convert(settings, Settings))


def build_template(assignment="ps1", points=POINTS):
    """Return a template. A question named essay* is manual, and any other has a hidden test."""

    def build_cell(kind, grade_id, **flags):
        return Cell(kind, "", metadata={"nbgrader": {"grade_id": grade_id, **flags}})

    cells, questions = [], []
    for name, max_score in points.items():
        if name.startswith("essay"):
            cells.append(
                TemplateCell(build_cell("markdown", name, solution=True), "answer", "", max_score)
            )
            questions.append(Question(name, "manual", max_score, "work", name, (name,)))
        else:
            cells.append(TemplateCell(build_cell("code", name, solution=True), "answer", ""))
            cells.append(
                TemplateCell(
                    build_cell("code", f"test_{name}", grade=True), "test", "assert 1", max_score
                )
            )
            questions.append(Question(name, "hidden", max_score, "work", f"test_{name}", (name,)))
    return AssignmentTemplate(
        assignment, (NotebookTemplate("work", tuple(cells), {}),), tuple(questions)
    )


def build_result(attempt, answers, points=POINTS, status="graded"):
    """Return a result for `answers`: a number is the credit, text is unscored, none is blank."""

    def build_verdict(answer):
        if isinstance(answer, str) or status == "unreadable":
            return Verdict("manual", None)
        if answer is None:
            return Verdict("unanswered", 0.0)
        return Verdict({0: "failed", 1: "passed"}.get(answer, "partial"), float(answer))

    question_results = tuple(
        QuestionResult(
            name, max_score, build_verdict(answers.get(name)), str(answers.get(name, ""))
        )
        for name, max_score in points.items()
    )
    notes = () if status == "graded" else ("something is odd",)
    files = {"work.ipynb": repr(answers).encode()}
    return Result(
        attempt.assignment,
        attempt.student,
        status,
        notes,
        question_results,
        files,
        attempt.digest,
        "e",
        "1",
    )


def submit_graded_attempt(gradebook, student, time=DUE, *, to="ps1", status="graded", **answers):
    """Submit `answers` to the assignment `to`, and store the result from `build_result`."""
    submission = Submission(student, {"work.ipynb": repr((answers, status)).encode()})
    attempt = gb.submit_attempt(gradebook, to, submission, time)
    points = {question.id: question.points for question in gb.load_questions(gradebook, to)}
    result = build_result(attempt, answers, points, status)
    if spec_digest := load_spec_digest(gradebook, to):  # or the result would be stale
        result = msgspec.structs.replace(result, spec_digest=spec_digest)
    gb.store_results(gradebook, [(attempt, result)])
    return attempt


def open_nbgrader_gradebook(gradebook):
    """Open the database of `gradebook` with nbgrader's API."""
    from nbgrader.api import Gradebook

    return Gradebook(
        gradebook.engine.url.render_as_string(hide_password=False), gradebook.course.id
    )


def save_in_formgrader(gradebook, student, cell, score=None, extra_credit=None, comment=None):
    """Write a grade and a comment through nbgrader's API, as formgrader's handlers do."""
    with open_nbgrader_gradebook(gradebook) as stock:
        grade = stock.find_grade(cell, "work", "ps1", student)
        grade.manual_score, grade.extra_credit = score, extra_credit
        grade.needs_manual_grade = score is None and grade.auto_score is None
        answer = cell.removeprefix("test_")
        stock.find_comment(answer, "work", "ps1", student).manual_comment = comment
        stock.db.commit()

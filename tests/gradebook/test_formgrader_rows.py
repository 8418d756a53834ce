import pytest
from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook.formgrader_rows import RowConflictError, load_row, save_row
from bigrade.gradebook.score_changes import load_score_log
from bigrade.models.errors import ValidationError
from tests.gradebook.factories import (
    POINTS,
    build_result,
    build_template,
    on_both_databases,
    open_nbgrader_gradebook,
    submit_graded_attempt,
)


def read_rows(gradebook, student="ada"):
    """Return the grade row and the comment row of the question `mean`."""
    with open_nbgrader_gradebook(gradebook) as stock:
        grade_id = stock.find_grade("test_mean", "work", "ps1", student).id
        comment_id = stock.find_comment("mean", "work", "ps1", student).id
    return load_row(gradebook, "grade", grade_id), load_row(gradebook, "comment", comment_id)


def save_values(gradebook, row, **values):
    kind = "comment" if "manual_comment" in row.values else "grade"
    return save_row(gradebook, kind, row.id, values, actor="ta", expected_version=row.version)


def regrade_attempt(gradebook, attempt, credit):
    """Store another automatic result for the same answer."""
    result = build_result(attempt, {"mean": 0})
    first, *others = result.answers
    first = structs.replace(first, verdict=structs.replace(first.verdict, credit=credit))
    gb.store_results(gradebook, [(attempt, structs.replace(result, answers=(first, *others)))])


@on_both_databases
def test_score_and_comment_are_saved_independently_under_the_actor(gradebook):
    submit_graded_attempt(gradebook, "ada", mean=0)
    grade, comment = read_rows(gradebook)
    save_values(gradebook, grade, manual_score=3.0)
    save_values(gradebook, comment, manual_comment="Close.")
    (response,) = gb.load_responses(gradebook, "ps1", "mean")
    assert (response.score, response.manual_grade.comment) == (3, "Close.")
    assert [entry.actor for entry in gb.load_audit_log(gradebook)] == ["ta", "ta"]
    assert [(each.actor, each.change.score) for each in load_score_log(gradebook)] == [
        ("ta", (0, 3))
    ]


def test_regrade_or_reweight_after_the_read_is_a_conflict(gradebook):
    attempt = submit_graded_attempt(gradebook, "ada", mean=0)
    grade, _ = read_rows(gradebook)
    regrade_attempt(gradebook, attempt, 1.0)
    with pytest.raises(RowConflictError) as raised:
        save_values(gradebook, grade, manual_score=2.0)
    gb.register_assignment(gradebook, build_template(points=POINTS | {"mean": 8}))
    with pytest.raises(RowConflictError):
        save_values(gradebook, raised.value.current_row, manual_score=2.0)


def test_outdated_mark_is_confirmed_by_its_score_and_not_by_a_comment(gradebook):
    attempt = submit_graded_attempt(gradebook, "ada", mean=0)
    grade, comment = read_rows(gradebook)
    save_values(gradebook, grade, manual_score=2.0)
    regrade_attempt(gradebook, attempt, 1.0)
    save_values(gradebook, comment, manual_comment="Close.")
    assert gb.load_responses(gradebook, "ps1", "mean")[0].manual_grade.is_outdated
    save_values(gradebook, read_rows(gradebook)[0], manual_score=2.0)
    assert not gb.load_responses(gradebook, "ps1", "mean")[0].manual_grade.is_outdated


@pytest.mark.filterwarnings("ignore:Object of type")  # from nbgrader's add_submission
def test_row_that_only_nbgrader_graded_is_checked_too(gradebook):
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.add_student("bob")
        stock.add_submission("ps1", "bob")
    grade, _ = read_rows(gradebook, "bob")
    with pytest.raises(ValidationError):
        save_values(gradebook, grade, manual_score=5.0)
    saved = save_values(gradebook, grade, manual_score=4.0)
    assert (saved.values["manual_score"], saved.values["needs_manual_grade"]) == (4, False)
    with pytest.raises(RowConflictError):
        save_values(gradebook, grade, manual_score=1.0)

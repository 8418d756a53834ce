import pytest

from bigrade import gradebook as gb
from bigrade.services.grading.batch import grade_assignment
from tests.courses import ASSIGNMENT
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

GRADED_STUDENTS = "s101", "s102", "s103"


@pytest.fixture
def rubric_grades(tam, get_path):
    """Add items 1 and 2 and grade three students, the last with item 1 and a typed score."""
    tam.get(get_path("why", "s101"))
    tam.submit_form("add_item", text="Says linear", points="0.5")
    tam.submit_form("add_item", text="Gives a case", points="0.25")
    forms = {"item": [1, 2], "comment": "Nice."}, {"item": [2]}, {"item": [1], "score": 0.9}
    for student, form in zip(GRADED_STUDENTS, forms, strict=True):
        tam.get(get_path("why", student))
        tam.submit_form("save", **form)
    tam.get(get_path("why", "s104"))


def load_comment(gradebook):
    return gb.load_responses(gradebook, ASSIGNMENT, "why", ["s101"])[0].manual_grade.comment


def test_selected_items_determine_score_and_comment(
    rubric_grades, get_scores, gradebook, tam, get_path
):
    assert get_scores("why", *GRADED_STUDENTS) == [0.75, 0.25, 0.9]
    assert load_comment(gradebook) == "- Says linear (+0.5)\n- Gives a case (+0.25)\n\nNice."
    page = tam.get(get_path("why", "s101"))
    assert (len(page.select_texts("[name=item][checked]")), page["#comment"]) == (2, "Nice.")


def test_item_edit_updates_grades_and_can_be_undone(rubric_grades, tam, get_scores, gradebook):
    tam.submit_form(
        "edit_item", item_id=1, expected_item="Says linear (+0.5)", text="Linearity", points=1
    )
    assert get_scores("why", *GRADED_STUDENTS) == [1, 0.25, 0.9]
    assert load_comment(gradebook).startswith("- Linearity (+1)\n")
    assert "Says linear" in tam.submit_form("undo")[".rubric"]
    assert get_scores("why", *GRADED_STUDENTS) == [0.75, 0.25, 0.9]


@pytest.mark.parametrize(("is_undone", "expected_score"), [(False, 0.35), (True, 0.75)])
def test_superseded_grade_receives_item_edits(
    rubric_grades, tam, course, get_scores, is_undone, expected_score
):
    def resubmit(old_text, new_text):
        path = course.root / "submitted/s101" / ASSIGNMENT / "sums.ipynb"
        path.write_text(path.read_text().replace(old_text, new_text))
        grade_assignment(course, ASSIGNMENT, "s101", jobs=1, backend=BACKEND)

    resubmit("Reason number", "Other reason")
    assert get_scores("why", "s101") == [None]
    tam.submit_form(
        "edit_item", item_id=1, expected_item="Says linear (+0.5)", text="Linearity", points=0.1
    )
    if is_undone:
        tam.submit_form("undo")
    resubmit("Other reason", "Reason number")
    assert get_scores("why", "s101") == [expected_score]


def test_grade_restored_by_undo_receives_later_item_edits(
    rubric_grades, tam, tia, get_path, get_scores
):
    tia.get(get_path("why", "s102"))
    tia.submit_form("save", item=[1])
    tam.submit_form(
        "edit_item",
        item_id=2,
        expected_item="Gives a case (+0.25)",
        text="Gives a case",
        points=0.1,
    )
    assert len(tia.submit_form("undo").select_texts("[name=item][value='2'][checked]")) == 1
    assert get_scores("why", "s102") == [0.1]


def test_removing_only_selected_item_unscores_answer(rubric_grades, tam, get_scores):
    tam.submit_form("remove_item", item_id=2, expected_item="Gives a case (+0.25)")
    assert get_scores("why", *GRADED_STUDENTS) == [0.5, None, 0.9]
    assert "Gives a case" in tam.submit_form("undo")[".rubric"]
    assert get_scores("why", *GRADED_STUDENTS) == [0.75, 0.25, 0.9]


def test_concurrently_removed_item_causes_conflict(rubric_grades, tam, tia, get_path):
    tia.get(get_path("why", "s105"))
    tam.submit_form("remove_item", item_id=2, expected_item="Gives a case (+0.25)")
    assert tia.submit_form("save", item=[2]).status == 409
    stale = {"item_id": 2, "expected_item": "Gives a case (+0.25)", "text": "New", "points": 1}
    assert tia.submit_form("edit_item", **stale).status == 409


def test_subtractive_rubric_starts_at_max_score_and_rejects_positive_item(
    tam, get_path, get_scores
):
    tam.get(get_path("why", "s101"))
    tam.submit_form("add_item", text="No case", points="−0.25")
    tam.submit_form("save", item=[1])
    assert get_scores("why", "s101") == [0.75]
    assert (
        "would then count from 0"
        in tam.submit_form("add_item", text="Bonus", points=1)["[role=alert]"]
    )


def test_rejects_invalid_item_with_specific_error(rubric_grades, tam):
    for text, points, expected_error in [
        ("Says  linear", 1, "already"),
        ("", 1, "needs a text"),
        ("Big", 5, "at most the question's 1"),
        ("Vague", "", "its points"),
    ]:
        assert (
            expected_error in tam.submit_form("add_item", text=text, points=points)["[role=alert]"]
        )


def test_comment_that_resembles_an_item_is_not_a_selection(
    rubric_grades, tam, get_path, get_scores
):
    line = "- Says linear (+0.5)"
    tam.submit_form("save", score=0.5, comment=line)
    page = tam.get(get_path("why", "s104"))
    assert (page.select_texts("[name=item][checked]"), page["#comment"]) == ([], line)
    tam.submit_form("edit_item", item_id=1, expected_item=line[2:], text="Linearity", points=1)
    assert get_scores("why", "s101", "s104") == [1, 0.5]

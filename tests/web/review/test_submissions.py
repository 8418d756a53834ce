import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from tests.courses import ASSIGNMENT
from tests.web.review.sample_class import UNREADABLE_STUDENT

pytestmark = pytest.mark.slow


def test_settling_conflicts_with_what_changed_after_the_page_loaded(tam, gradebook, aliases):
    def load_grade():
        return gb.find_assignment_grade(gradebook, ASSIGNMENT, UNREADABLE_STUDENT)

    grades = {UNREADABLE_STUDENT: gb.ManualGrade(1)}
    action = gb.set_manual_grades(gradebook, ASSIGNMENT, "why", grades, actor="tia")
    tam.get(f"review/{ASSIGNMENT}/submissions/{aliases[UNREADABLE_STUDENT]}")
    attempt = load_grade().attempt
    result = gb.find_current_result(gradebook, attempt)
    gb.store_results(gradebook, [(attempt, replace(result, notes=(*result.notes, "a new doubt")))])
    page = tam.click_button("Settle", reason="Nothing to recover.")
    assert (page.status, load_grade().status) == (409, "unreadable")
    assert "a new doubt" in page.text and "Nothing to recover." in page.text

    gb.undo_action(gradebook, action, actor="tia")
    assert tam.click_button("Settle", zero_unscored="on").status == 409
    tam.click_button("Settle", zero_unscored="on")
    assert (load_grade().score, load_grade().is_held) == (0, False)

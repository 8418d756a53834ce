import pytest
from nbgrader.api import Gradebook

from bigrade import gradebook as gb
from tests.courses import ASSIGNMENT

pytestmark = pytest.mark.slow

NEXT_PATH = f"review/{ASSIGNMENT}/questions/why/answers"


def test_two_tas_grade_each_answer_exactly_once(tam, tia, gradebook):
    active_tas, graded_aliases = [tam, tia], []
    for ta in active_tas:
        ta.get(NEXT_PATH)
    while active_tas := [ta for ta in active_tas if "/answers/" in ta.page.url]:
        for ta in active_tas:
            graded_aliases.append(ta.page.alias)
            assert ta.submit_form("save", score=1).status == 200
    assert len(graded_aliases) == len(set(graded_aliases)) == 12
    assert gb.load_responses(gradebook, ASSIGNMENT, "why", unscored_only=True) == []


def test_stale_save_shows_conflict_and_succeeds_on_resubmission(tam, tia, get_path, get_scores):
    tam.get(get_path("why", "s101"))
    assert "tam has this open" in tia.get(get_path("why", "s101"))[".notice"]
    tia.submit_form("save", score=1, comment="Good.")
    page = tam.submit_form("save", score=0.5, comment="Half.")
    assert (page.status, page["#comment"], get_scores("why", "s101")) == (409, "Half.", [1])
    assert "It now has 1 Good. , from tia" in page["[role=alert]"]
    tam.submit_form("save", score=0.5)
    assert get_scores("why", "s101") == [0.5]


def test_validation_error_does_not_mask_version_conflict(tam, tia, get_path):
    for ta in (tam, tia):
        ta.get(get_path("why", "s101"))
    tia.submit_form("save", score=1)
    assert [tam.submit_form("save", score=score).status for score in ("x", "0")] == [400, 409]


def test_formgrader_edit_causes_conflict_and_appears_in_history(tam, get_path, course):
    tam.get(get_path("why", "s101"))
    with Gradebook(course.database_url, course.id) as nbgrader_gradebook:
        nbgrader_gradebook.find_grade("why", "sums", ASSIGNMENT, "s101").manual_score = 0.25
        nbgrader_gradebook.db.commit()
    assert "It now has 0.25 , from formgrader" in tam.submit_form("save", score=1)["[role=alert]"]
    assert (
        "no mark → 0.25 saved in formgrader" in tam.get(f"review/{ASSIGNMENT}/history")["tbody tr"]
    )
    assert "11 to mark" in tam.get(f"review/{ASSIGNMENT}").text


def test_rejects_empty_grade_and_navigates_with_skip_and_back(tam):
    first = tam.get(NEXT_PATH).alias
    assert "Tick an item or give a score" in tam.submit_form("save")["[role=alert]"]
    second = tam.follow_link("Skip").alias
    third = tam.submit_form("save", score=1).alias
    assert len({first, second, third}) == 3
    assert tam.follow_link("Back").alias == second


def test_saved_comment_is_shared_until_deleted(tam, tia):
    tam.get(NEXT_PATH)
    tam.submit_form("save", score=1, comment="Well put.", save_comment="on")
    assert tia.get(NEXT_PATH).select_texts(".saved-comments button") == ["⇧1 Well put."]
    assert (
        tia.submit_form("delete_comment", comment_id=1).select_texts(".saved-comments button") == []
    )

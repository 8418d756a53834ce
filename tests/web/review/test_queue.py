from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.models.result import Verdict, create_hold
from bigrade.web.review.routes import SECTION
from tests.courses import ASSIGNMENT
from tests.gradebook import factories, postgres
from tests.web.review.client import ReviewClient
from tests.web.review.sample_class import STAFF_CONFIG, UNREADABLE_STUDENT
from tests.web.server import start_server

pytestmark = pytest.mark.slow

QUEUE_PATH = f"review/{ASSIGNMENT}"
STAFF_DETAIL = "ZeroDivisionError in the test"


def test_counts_remaining_work_by_question(tam):
    assert tam.get("review").select_texts("tbody tr") == [
        f"{ASSIGNMENT} 13 16 1 0 Report on {ASSIGNMENT}"
    ]
    page = tam.get(QUEUE_PATH)
    assert page.select_texts(".tile strong") == ["16", "1", "0", "0"]
    assert "total 3 of 13 1 to mark 6 groups to check Review total" in page.select_texts("tbody tr")
    assert "why written 1 of 13 12 to mark Mark why" in page.select_texts("tbody tr")
    assert "unreadable sums.ipynb cannot be read" in page["tbody tr"]


def test_unreadable_submission_shows_files_and_requires_reason_to_resolve(tam, gradebook):
    assert '{"cells": [' in tam.get(f"{QUEUE_PATH}/submissions")[".file-preview"]
    assert "why you settle it" in tam.submit_form("resolve", zero_unscored="on")["[role=alert]"]
    tam.submit_form("resolve", zero_unscored="on", reason="nothing to recover")
    grade = gb.find_assignment_grade(gradebook, ASSIGNMENT, UNREADABLE_STUDENT)
    assert (grade.status, grade.score, grade.is_held) == ("graded", 0, False)
    assert "in doubt → settled" in tam.get(f"{QUEUE_PATH}/history").text
    tam.submit_form("undo")
    assert gb.find_assignment_grade(gradebook, ASSIGNMENT, UNREADABLE_STUDENT).score is None


@pytest.mark.parametrize(
    "verdict",
    [
        Verdict("grader_error", None, traceback=STAFF_DETAIL),
        create_hold("missing_package", "scipy", "It imports scipy.", STAFF_DETAIL),
    ],
    ids=["grader_error", "hold"],
)
def test_answers_that_could_not_be_autograded_form_a_group_that_needs_a_score(
    tam, gradebook, get_scores, verdict
):
    for attempt in gb.load_attempts(gradebook, ASSIGNMENT, ["s101", "s102"]):
        result = gb.find_current_result(gradebook, attempt)
        answers = (replace(result.answers[0], verdict=verdict), *result.answers[1:])
        gb.store_results(gradebook, [(attempt, replace(result, answers=answers))])
    assert "2 could not be autograded" in tam.get(QUEUE_PATH).text
    assert STAFF_DETAIL in tam.follow_link("Could not be autograded").text
    assert "need one from you" in tam.submit_form("save")["[role=alert]"]
    tam.submit_form("save", score=2)
    assert get_scores("total", "s101", "s102") == [2, 2]


def test_finds_submission_by_id_or_alias_ignoring_case(tam, aliases):
    for query in ("S104", aliases["s104"].lower()):
        assert tam.get(f"{QUEUE_PATH}/submissions?find={query}").alias == aliases["s104"]
    assert "no graded work" in tam.get(f"{QUEUE_PATH}/submissions?find=nobody").text


def test_error_names_unknown_assignment_question_or_submission(tam):
    for path, expected_error in {
        "review/pss": "Did you mean ps?",
        f"{QUEUE_PATH}/questions/totl": "no question 'totl'",
        f"{QUEUE_PATH}/submissions/s101": "no such submission",
    }.items():
        assert expected_error in tam.get(path)["[role=alert]"]


def test_review_pages_require_staff_role(server, get_path, get_scores):
    assert server.get("s101", "review").status_code == 403
    assert server.get("s101", f"{QUEUE_PATH}/report").status_code == 403
    assert server.post("s101", get_path("why", "s101"), data={"do": "save"}).status_code == 403
    assert server.get("prof", QUEUE_PATH).status_code == 200


@pytest.mark.parametrize("on_postgres", [False, True])
def test_pages_work_on_both_databases_without_notebooks(tmp_path, on_postgres):
    with postgres.run_server() if on_postgres else nullcontext(lambda: None) as new_database:
        config = f"course_id = 'c'\n{STAFF_CONFIG}database = {new_database()!r}"
        (tmp_path / "course_config.py").write_text(config)
        with (
            start_server(Course.load(tmp_path), [SECTION]) as server,
            server.runtime.gradebook as gradebook,
        ):
            gb.register_assignment(
                gradebook, factories.build_template(points={"mean": 4, "essay/1": 2})
            )
            tam = ReviewClient(server, "tam")
            assert tam.get("review/ps1/report").status == 200
            for student in ("ada", "bob"):
                factories.submit_graded_attempt(
                    gradebook, student, mean=0.5, **{"essay/1": "Because."}
                )
            assert tam.get("review").select_texts("tbody td")[:2] == ["2", "2"]
            tam.get("review/ps1")
            tam.follow_link("Review")
            tam.submit_form("split")
            tam.submit_form("save")
            tam.get("review/ps1/questions/essay%2F1/answers")
            tam.submit_form("add_item", text="Right", points=2)
            tam.submit_form("save", item=[1], comment="Yes\0.", save_comment="on")
            assert len(tam.get("review/ps1/history").select_texts("tbody tr")) == 4
            assert "Highest 4" in tam.get("review/ps1/report")[".facts"]

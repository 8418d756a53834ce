"""Publishing through the service, with the real grader."""

import pytest

from bigrade import gradebook as gb
from bigrade.exchange.formatting import format_publication
from bigrade.gradebook.assignment_removal import set_removed
from bigrade.gradebook.regrade_requests import load_regrade_requests, set_regrade_reply
from bigrade.models.errors import BigradeError
from bigrade.services.exchange import releases
from tests.courses import ASSIGNMENT, CORRECT_ANSWERS
from tests.web.course_service import WRONG_TOTAL_SOURCE
from tests.web.exchange.test_pages import extract_text

pytestmark = pytest.mark.slow


@pytest.fixture
def published(service):
    """Ada has 7 of 8 points, and a comment."""
    service.submit_attempt(total=WRONG_TOTAL_SOURCE)
    service.grade_pending()
    service.set_manual_grade(comment="Well argued.")
    service.publish_grades()
    return service


def get_page_text(service, login="ada"):
    return extract_text(service.get(login, "work"))


def test_grade_feedback_and_reply_survive_later_attempts(published):
    service, client = published, published.create_client("ada")
    service.post("ada", f"regrade/{ASSIGNMENT}", data={"question": "total", "text": "Why?"})
    assert "Regrade request on total Waiting for a reply" in get_page_text(service)
    (request,) = load_regrade_requests(service.gradebook, ASSIGNMENT)
    set_regrade_reply(service.gradebook, request.id, "The signs.", actor="ta")

    def load_feedback():
        tag = client.get_overview().assignments[0].receipts[0].feedback_version
        return tag, client.fetch_feedback(ASSIGNMENT, 1)

    expected = load_feedback()
    assert "Well argued." in expected[1]["sums"]
    for answers, is_newer in (({"total": WRONG_TOTAL_SOURCE}, False), ({"why": "Other."}, True)):
        service.submit_attempt(**answers)
        service.grade_pending()
        text = get_page_text(service)
        assert "Grade 7 / 8" in text and "Regrade request on total Answered" in text
        assert ("handed in after grades were published" in text) == is_newer
        assert load_feedback() == expected
    assert "The signs." in service.get("ada", f"regrade/{ASSIGNMENT}").text


def test_newer_result_of_a_marked_answer_does_not_hold_the_published_total(service):
    """`average` has the same text in both attempts, and fails only in the first."""
    answer = "def average(xs):\n    return total(xs) / count(xs)"
    service.submit_attempt(average=answer)
    service.grade_pending()
    service.set_manual_grade()
    grades = {"ada": gb.ManualGrade(1)}
    gb.set_manual_grades(service.gradebook, ASSIGNMENT, "average", grades, actor="ta")
    service.publish_grades()
    service.submit_attempt(average=answer, total=f"{CORRECT_ANSWERS['total']}\ncount = len")
    service.grade_pending()
    assert "Grade 7 / 8" in get_page_text(service)


def test_publishing_regrades_stale_work_or_holds_it(published):
    service = published
    service.submit_attempt("bob", total=WRONG_TOTAL_SOURCE)
    service.grade_pending()
    service.set_manual_grade("bob")
    graders = service.course.root / "graders/test_ps.py"
    graders.write_text(graders.read_text().replace("numbers(rng, -99)", "numbers(rng, 9)"))

    text = format_publication(releases.publish_grades(service.gradebook, ASSIGNMENT))
    assert "held back until it is regraded (1): bob" in text and "stays until" in text
    assert "Grade 7 / 8" in get_page_text(service)
    assert "/ 8" not in get_page_text(service, "bob")
    with pytest.raises(BigradeError, match="no feedback"):
        service.create_client("bob").fetch_feedback(ASSIGNMENT, 1)

    assert "ada on ps 7 -> 8" in format_publication(service.publish_grades(), lists_scores=True)
    assert all("Grade 8 / 8" in get_page_text(service, login) for login in ("ada", "bob"))


def test_page_says_which_attempt_stands(service):
    service.submit_attempt()
    service.create_client("ada").submit_attempt(ASSIGNMENT, {"sums.ipynb": b"%PDF"})
    assert "Attempt 2 has nothing to grade, so attempt 1 stands." in get_page_text(service)


def test_removed_assignment_is_hidden_and_closed(service):
    service.submit_attempt()
    set_removed(service.gradebook, ASSIGNMENT, True)
    client = service.create_client("ada")
    assert client.get_overview().assignments == ()
    for request in (service.submit_attempt, lambda: client.fetch_assignment(ASSIGNMENT)):
        with pytest.raises(BigradeError, match="not an assignment that is open"):
            request()

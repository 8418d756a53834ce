import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.publication import record_publication
from bigrade.services.review.regrade_requests import MAX_REQUESTS_PER_QUESTION, MAX_TEXT_LENGTH
from tests.courses import ASSIGNMENT
from tests.web.review.client import ReviewClient
from tests.web.review.sample_class import OFF_BY_ONE_STUDENTS, SCRIPT_PAYLOAD

NEXT_PATH = f"review/{ASSIGNMENT}/requests/next"


@pytest.fixture
def published(gradebook):
    gb.set_manual_grades(
        gradebook,
        ASSIGNMENT,
        "why",
        dict.fromkeys(OFF_BY_ONE_STUDENTS, gb.ManualGrade(1)),
        actor="tam",
    )
    record_publication(gradebook, ASSIGNMENT)


def submit_request(server, login, question="total", text="Only 1 is off."):
    student = ReviewClient(server, login)
    student.get(f"regrade/{ASSIGNMENT}")
    return student.submit_form("ask", question=question, text=text)


def test_student_sees_reply_and_updated_score(server, published, tam, gradebook):
    assert (
        "Waiting for a reply"
        in submit_request(server, "s105", text=f"I am s105. {SCRIPT_PAYLOAD}").text
    )
    assert tam.get(f"review/{ASSIGNMENT}").select_texts(".tile strong")[3] == "1"
    assert tam.get(NEXT_PATH)["blockquote"] == f"I am [hidden]. {SCRIPT_PAYLOAD}"
    assert "A reply needs" in tam.submit_form("save", score=1)["[role=alert]"]
    assert "Answered" in tam.submit_form("save", score=1, reply="Half, then.").text
    page = ReviewClient(server, "s105").get(f"regrade/{ASSIGNMENT}")
    assert (page[".reply"], "Your score now: 1 / 2" in page.text) == ("Half, then.", True)
    assert (
        gb.load_audit_log(gradebook, ASSIGNMENT, ["s105"], "total")[0].reason == "regrade request"
    )
    assert (
        ReviewClient(server, "s106").get(f"regrade/{ASSIGNMENT}").select_texts("blockquote") == []
    )


def test_unpublished_or_held_grade_is_hidden_and_rejects_requests(server, gradebook):
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", {"s105": gb.ManualGrade(1)}, actor="tam")
    unpublished = submit_request(server, "s105")
    record_publication(gradebook, ASSIGNMENT)
    for page in (unpublished, submit_request(server, "s101")):
        assert "once your grade is published" in page["[role=alert]"]
        assert (page.select_texts("option"), page["textarea"]) == ([], "Only 1 is off.")


def test_rejects_invalid_request_and_preserves_text(server, published):
    page = submit_request(server, "s105", "nothing")
    assert (page["textarea"], "Choose the question" in page.text) == ("Only 1 is off.", True)
    for text in (" ", "x" * (MAX_TEXT_LENGTH + 1)):
        assert "needs a text" in submit_request(server, "s105", text=text)["[role=alert]"]


def test_limits_open_and_total_requests_per_question(server, published, tam):
    for _ in range(MAX_REQUESTS_PER_QUESTION):
        assert submit_request(server, "s105").status == 200
        assert "still to come" in submit_request(server, "s105")["[role=alert]"]
        tam.get(NEXT_PATH)
        tam.submit_form("save", reply="It stands.")
    assert "Talk to your instructor" in submit_request(server, "s105")["[role=alert]"]


def test_tas_lease_different_requests_and_second_reply_conflicts(
    server, published, tam, tia, get_scores
):
    for student in ("s105", "s106"):
        submit_request(server, student)
    assert tam.get(NEXT_PATH).alias != tia.get(NEXT_PATH).alias
    tia.get(tam.page.url)
    tam.submit_form("save", reply="No.")
    page = tia.submit_form("save", score=2, reply="Yes.")
    assert (page.status, page[".reply"], page["#reply"]) == (409, "No.", "Yes.")
    assert get_scores("total", "s105") == [0]
    assert tia.click_button("Save mine over it", score=9)["#reply"] == "Yes."
    student = ReviewClient(server, "s105")
    assert student.get(f"regrade/{ASSIGNMENT}")[".reply"] == "No."
    tia.click_button("Save and reply", score=2)
    assert student.get(f"regrade/{ASSIGNMENT}")[".reply"] == "No. tia added: Yes."
    assert get_scores("total", "s105") == [2]


def test_second_reply_keeps_the_colleagues_mark_if_its_score_was_not_edited(
    server, published, tam, tia, get_scores
):
    submit_request(server, "s105")
    tia.get(tam.get(NEXT_PATH).url)
    tam.submit_form("save", score=2, reply="Yes.")
    assert tia.click_button("Save and reply", reply="I agree.").status == 409
    assert "Answered" in tia.click_button("Save mine over it").text
    assert get_scores("total", "s105") == [2]

"""What a TA has typed survives a rejected form, an expired login and a restart."""

import pytest

from bigrade import gradebook as gb
from bigrade.services.review.anonymisation import Aliases
from bigrade.web.review.routes import SECTION
from tests.courses import ASSIGNMENT
from tests.web.review.client import ReviewClient
from tests.web.review.sample_class import SCRIPT_PAYLOAD, UNREADABLE_STUDENT
from tests.web.server import start_server


def use_cookie_login(client, login):
    del client.session.headers["Authorization"]
    client.session.cookies.set("mock-login", login)


def test_save_after_restart_succeeds(course):
    alias = Aliases(course.load_secret(), ASSIGNMENT, ["s105"]).by_student["s105"]
    with start_server(course, [SECTION]) as first_server:
        tam = ReviewClient(first_server, "tam")
        use_cookie_login(tam, "tam")
        page = tam.get(f"review/{ASSIGNMENT}/questions/total/groups/{alias}")
    with start_server(course, [SECTION]) as second_server:
        page.url = page.url.replace(first_server.url, second_server.url)
        assert "Marked 3 answers" in tam.click_button("Accept 0", score=1).text


def test_expired_login_shows_typed_values_and_saves_nothing(tam, get_path, get_scores):
    use_cookie_login(tam, "tam")
    tam.get(get_path("why", "s101"))
    tam.session.cookies.clear()
    page = tam.click_button("Save", score=1, comment=f"</textarea>{SCRIPT_PAYLOAD}")
    assert page.status == 403
    assert page.select_texts("textarea") == ["1", f"</textarea>{SCRIPT_PAYLOAD}"]
    assert get_scores("why", "s101") == [None]


def test_second_settlement_shows_its_reason(tam, tia, aliases):
    for client in (tam, tia):
        client.get(f"review/{ASSIGNMENT}/submissions/{aliases[UNREADABLE_STUDENT]}")
    tam.click_button("Settle", reason="Seen.")
    assert tia.click_button("Settle", reason="Truncated.")["#typed-values textarea"] == "Truncated."


@pytest.mark.parametrize("resource", ["groups", "answers"])
def test_rejects_negative_extra_credit(tam, get_path, gradebook, resource):
    tam.get(get_path("total", "s105", resource))
    page = tam.submit_form("save", extra_credit=-50, comment="Why.")
    assert (page.status, page["#comment"]) == (400, "Why.")
    assert "Extra credit must be from 0" in page["[role=alert]"]
    assert gb.load_audit_log(gradebook, ASSIGNMENT) == []

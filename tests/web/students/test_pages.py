"""The staff's pages for students and their attempts."""

import pytest
from typer.testing import CliRunner

from bigrade import gradebook as gb
from bigrade.cli import app
from bigrade.gradebook.regrade_requests import insert_regrade_request
from bigrade.services.review.anonymisation import Aliases
from tests.courses import ASSIGNMENT
from tests.web.course_service import WRONG_TOTAL_SOURCE
from tests.web.review.client import ReviewClient


@pytest.fixture
def staff(service):
    """Ada has a correct attempt, a worse one that counts, and a PDF. The first two are marked."""
    gb.enrol_students(service.gradebook, [gb.StudentRecord("ada", "Ada", "Lovelacé")])
    for score, answers in ((1, {}), (0.5, {"total": WRONG_TOTAL_SOURCE, "why": "Ada says so"})):
        service.submit_attempt(**answers)
        service.grade_pending()
        service.set_manual_grade(score=score, comment=f"<b>worth {score}</b>")
    service.create_client("ada").submit_attempt(ASSIGNMENT, {"Ada.pdf": b"%PDF by ada"})
    service.grade_pending()
    return ReviewClient(service.server, "ta")


def get_score(service):
    return gb.find_assignment_grade(service.gradebook, ASSIGNMENT, "ada").score


def test_student_page_shows_every_attempt_and_mark_and_chooses_one(service, staff):
    service.publish_grades()
    insert_regrade_request(service.gradebook, ASSIGNMENT, "ada", "why", "Look again")
    page = staff.get("students/ADA")
    first, second, third = page.select_texts(".attempts tbody tr")
    assert "8 / 8" in first and "counts" in second and "nothing to grade" in third
    assert "why does not count 1 <b>worth 1</b> 1 ta" in page["main"]
    assert "Look again" in page["main"] and "The student sees" not in page["main"]
    assert "%PDF by ada" in staff.get(f"students/ada/{ASSIGNMENT}/3")["main"]
    assert "result += x" in staff.get(f"students/ada/{ASSIGNMENT}/1").soup.get_text()

    staff.get("students/ada")
    service.create_client("ada").submit_attempt(ASSIGNMENT, {"b.pdf": b"%PDF"})
    page = staff.submit_form("choose", assignment=ASSIGNMENT, number=1, reason="she asked")
    assert page.status == 409 and 'value="she asked"' in page.text
    page = staff.submit_form("choose", assignment=ASSIGNMENT, number=1, reason="she asked")
    assert get_score(service) == 8 and "ada ps" in page["#score-changes"]
    assert "ta chose attempt 1. she asked" in page["main"]
    staff.submit_form("clear", assignment=ASSIGNMENT)
    assert get_score(service) < 8

    arguments = ["--course", str(service.course.root), "choose", ASSIGNMENT, "ada"]
    output = CliRunner().invoke(app, [*arguments, "1", "--reason", "again"]).output
    assert "Attempt 1 at ps counts." in output and "-> 8" in output
    assert "8 ->" in CliRunner().invoke(app, [*arguments, "--undo"]).output


def test_review_lists_and_chooses_attempts_without_the_name(service, staff):
    alias = Aliases(service.course.load_secret(), ASSIGNMENT, ["ada"]).by_student["ada"]
    pages = [staff.get(f"attempts/{ASSIGNMENT}/{alias}?attempt={number}") for number in (2, 3)]
    assert "says so" in pages[0]["main"] and "%PDF" in pages[1]["main"]
    pages.append(staff.submit_form("choose", number=1, reason="Ada asked"))
    assert get_score(service) == 8
    assert not any("ada" in page["main"].lower() or "students/ada" in page.text for page in pages)


def test_list_searches_pages_and_finds_attempts_to_check(service, staff):
    gb.enrol_students(service.gradebook, [gb.StudentRecord(f"s?{n:02}") for n in range(60)])
    assert staff.get("students?find=lovelace,+AD").select_texts("tbody th") == ["ada"]
    page = staff.get("students?filter=check")
    assert page.select_texts("tbody th") == ["ada"] and "attempt 3 may contain" in page["tbody"]
    staff.get("students?find=s%3F")
    assert len(staff.follow_link("Next").select_texts("tbody th")) == 10
    assert staff.follow_link("s?59")["h1"] == "s?59"
    for path in ("nobody", "%00", "ada/ps/9", "ada/%00/1"):
        assert staff.get(f"students/{path}").status == 404

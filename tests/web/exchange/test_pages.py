import html
import re
from datetime import UTC, datetime, timedelta

import pytest
import requests

from bigrade import gradebook as gb
from bigrade.exchange.archive import pack_files
from tests.courses import ASSIGNMENT
from tests.web.course_service import WRONG_TOTAL_SOURCE

pytestmark = pytest.mark.slow


def extract_text(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def send_browser_request(service, login, method, path, **options):
    """Send a request with cookies and an XSRF token, and follow redirects, as a browser does."""
    session = requests.Session()
    session.headers["Accept"] = "text/html"
    session.cookies.set("mock-login", login)
    xsrf = re.search(r'"xsrf" content="(.*)"', session.get(service.server.url).text)[1]
    return session.request(method, service.server.url + path, params={"_xsrf": xsrf}, **options)


def test_home_redirects_by_role(service):
    locations = [
        service.get(login).headers["Location"].split("/")[-1] for login in ("ada", "ta", "prof")
    ]
    assert locations == ["work", "assignments", "assignments"]


def test_shows_students_deadline_in_course_time_zone(service):
    service.append_config('timezone = "Asia/Tokyo"\ndue = {"ps": "2099-03-01 23:59"}')
    gb.set_extension(service.gradebook, ASSIGNMENT, "bob", datetime(2099, 3, 5, 3, tzinfo=UTC))
    assert "Deadline Sun 2099-03-01 23:59 JST" in extract_text(service.get("ada", "work"))
    assert "Your extended deadline Thu 2099-03-05 12:00 JST" in extract_text(
        service.get("bob", "work")
    )


def test_shows_receipt_grade_penalty_and_slip_days(service):
    service.append_config('late = {"percent_per_day": 10, "slip_days": 1}')
    gb.set_due_date(service.gradebook, ASSIGNMENT, datetime.now(UTC) - timedelta(hours=30))
    receipt = service.submit_attempt()
    service.grade_pending()
    service.set_manual_grade()
    service.publish_grades()
    text = extract_text(service.get("ada", "work"))
    for expected in (receipt.digest[:12], "7.2 / 8", "10% (0.8 points)", "0 of 1 left"):
        assert expected in text
    assert "Overdue" in extract_text(service.get("bob", "work"))


def test_every_link_on_student_page_returns_200(service):
    service.submit_attempt(total=WRONG_TOTAL_SOURCE)
    service.grade_pending()
    service.set_manual_grade()
    service.publish_grades()
    links = set(re.findall(r'href="/services/course/([^"]+)"', service.get("ada", "work").text))
    assert {f"regrade/{ASSIGNMENT}", f"work/{ASSIGNMENT}/1"} <= links
    assert {link: service.get("ada", link).status_code for link in links} == dict.fromkeys(
        links, 200
    )


def test_feedback_is_sandboxed_without_scripts(service):
    service.submit_attempt()
    service.grade_pending()
    service.publish_grades()
    policy = service.get("ada", f"work/{ASSIGNMENT}/1").headers["Content-Security-Policy"]
    assert policy.startswith("sandbox") and not re.search("script|same-origin", policy)


def test_upload_form_submits_files_or_a_zip(service):
    files = service.build_files() | {"helper.py": b"x = 1"}
    for number, uploaded in enumerate((files, {"work.zip": pack_files(files)}), 1):
        response = send_browser_request(
            service,
            "ada",
            "POST",
            f"work/{ASSIGNMENT}",
            files=[("files", f) for f in uploaded.items()],
        )
        assert f"Handed in ps. Attempt {number}" in extract_text(response)
        assert service.create_client("ada").fetch_attempt(ASSIGNMENT, "ada", number) == files


def test_blank_or_unreadable_attempt_is_flagged_and_exempt_from_quota(service):
    service.append_config('early_results = {"ps": 1}')
    for notebook in (b"{", service.create_client("ada").fetch_assignment(ASSIGNMENT)["sums.ipynb"]):
        service.create_client("ada").submit_attempt(ASSIGNMENT, {"sums.ipynb": notebook})
        text = extract_text(service.get("ada", "work"))
        assert "nothing to grade" in text and "results at once 1" in text
    assert "No question is answered." in text
    service.submit_attempt()
    service.submit_attempt(
        total=WRONG_TOTAL_SOURCE
    )  # how long this one takes to grade must not show
    text = extract_text(service.get("ada", "work"))
    assert "nothing to grade" not in text and text.count("being graded") == 1


def test_rejects_duplicate_file_names(service):
    duplicates = [("files", ("sums.ipynb", data)) for data in (b"one", b"other")]
    assert "two files" in extract_text(
        send_browser_request(service, "ada", "POST", f"work/{ASSIGNMENT}", files=duplicates)
    )


def test_escapes_file_names(service):
    service.create_client("ada").submit_attempt(
        ASSIGNMENT, {"<img src=x>.ipynb": service.build_files()["sums.ipynb"]}
    )
    text = service.get("ada", "work").text
    assert "&lt;img src=x&gt;.ipynb is taken to be" in text and "<img" not in text


def test_assignments_page_releases_publishes_and_withdraws(service):
    def post_action(action):
        form = {"assignment": ASSIGNMENT, "action": action}
        return extract_text(send_browser_request(service, "prof", "POST", "assignments", data=form))

    assert "no graded work" in post_action("publish")
    service.submit_attempt()
    assert "Handed in 1 Missing 1 Waiting for the grader 1" in extract_text(
        service.get("ta", "assignments")
    )
    service.grade_pending()
    service.set_manual_grade()
    assert "1 grade returned" in post_action("publish")
    assert "hidden again" in post_action("unpublish")
    assert "8 / 8" not in service.get("ada", "work").text
    (service.course.get_release_directory(ASSIGNMENT) / "data.txt").write_text("corrected")
    assert "built again since its release" in extract_text(service.get("prof", "assignments"))
    assert "Released ps, with no deadline." in post_action("release")
    assert service.create_client("ada").fetch_assignment(ASSIGNMENT)["data.txt"] == b"corrected"
    assert "Not released" in post_action("withdraw")
    assert "Closed" in extract_text(service.get("ada", "work"))

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from bigrade import gradebook as gb
from bigrade.exchange.archive import pack_files
from bigrade.exchange.formatting import format_publication
from bigrade.models.errors import BigradeError, PermissionDeniedError
from bigrade.notebook.submission import MB, compute_files_digest
from bigrade.web import handlers
from bigrade.web.exchange.api import MAX_SUBMISSIONS_PER_MINUTE
from tests.courses import ASSIGNMENT
from tests.web.course_service import WRONG_TOTAL_SOURCE

pytestmark = pytest.mark.slow

SUBMIT_PATH = f"api/submissions/{ASSIGNMENT}"


def test_fetch_returns_only_the_release_snapshot(service):
    (service.course.get_release_directory(ASSIGNMENT) / "data.txt").write_text("built later")
    files = service.create_client("ada").fetch_assignment(ASSIGNMENT)
    assert (sorted(files), files["data.txt"]) == (["data.txt", "sums.ipynb"], b"released")
    assert b"result += x" not in files["sums.ipynb"]


@pytest.mark.parametrize("name", [ASSIGNMENT, "nothing", "../solutions/ps", "a\0b"])
def test_rejects_fetch_and_submit_unless_assignment_is_open(service, name):
    service.create_client("prof").withdraw_assignment(ASSIGNMENT)
    ada = service.create_client("ada")
    assert ada.get_overview().assignments == ()
    for call in (
        lambda: ada.fetch_assignment(name),
        lambda: ada.submit_attempt(name, service.build_files()),
    ):
        with pytest.raises(BigradeError, match="not an assignment that is open"):
            call()


def test_identity_comes_from_the_hub_and_time_from_the_server(service):
    files, before = service.build_files(), datetime.now(UTC)
    forged = files | {"timestamp.txt": b"2001-01-01 00:00:00 UTC"}
    forged_parameters = {"student": "bob", "saved": "2001-01-01T00:00:00Z"}
    receipt = service.post(
        "ADA", SUBMIT_PATH, data=pack_files(forged), params=forged_parameters
    ).json()
    (attempt,) = gb.load_attempts(service.gradebook)
    assert (attempt.student, attempt.digest) == ("ada", compute_files_digest(files))
    assert (
        before
        <= attempt.submitted_at
        == datetime.fromisoformat(receipt["time"])
        <= datetime.now(UTC)
    )
    assert b"2001" not in (service.course.root / "submitted/ada/ps/timestamp.txt").read_bytes()[:4]


def test_slow_upload_gets_the_time_of_its_last_byte(service):
    data, times = pack_files(service.build_files()), []

    def stream_body():
        yield data[:-1]
        service.create_client("bob").get_overview()  # by now the service has begun on the upload
        times.append(datetime.now(UTC))
        yield data[-1:]

    assert service.post("ada", SUBMIT_PATH, data=stream_body()).status_code == 200
    assert gb.load_attempts(service.gradebook)[0].submitted_at >= times[0]


def test_attempts_are_immutable(service):
    first, second = service.submit_attempt(total=WRONG_TOTAL_SOURCE), service.submit_attempt()
    assert (first.number, second.number) == (1, 2)
    assert (
        compute_files_digest(service.create_client("ada").fetch_attempt(ASSIGNMENT, "ada", 1))
        == first.digest
        != second.digest
    )
    for method in ("PUT", "DELETE", "POST"):
        assert service.server.request(method, "prof", f"{SUBMIT_PATH}/ada/1").status_code == 405


def test_receipt_waits_for_fsync(service, monkeypatch):
    fsync_started, fsync_allowed, synced = threading.Event(), threading.Event(), []

    def block_fsync(descriptor, fsync=os.fsync):
        fsync_started.set()
        fsync_allowed.wait(60)
        synced.append(os.readlink(f"/proc/self/fd/{descriptor}"))  # noqa: PTH115
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", block_fsync)
    with ThreadPoolExecutor(1) as thread:
        receipt = thread.submit(service.submit_attempt)
        assert fsync_started.wait(60)
        state_before_sync = (
            service.create_client("ada").get_overview().assignments[0].receipts,
            receipt.done(),
        )
        fsync_allowed.set()
    assert state_before_sync == ((), False)
    assert receipt.result().number == 1
    storage_directory = str(service.course.state_directory / "attempts")
    assert storage_directory in synced and any(
        path.startswith(f"{storage_directory}/") for path in synced
    )
    with service.gradebook.read_transaction() as connection:
        # Each commit is synced too.
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() >= 2


def test_full_disk_gives_no_receipt(service, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(BigradeError, match=r"No space left.*not handed in"):
        service.submit_attempt()
    assert gb.load_attempts(service.gradebook) == []


def test_concurrent_submissions_are_all_stored(service):
    with ThreadPoolExecutor(8) as threads:
        receipts = list(threads.map(lambda n: service.submit_attempt(why=f"Reason {n}."), range(8)))
    stored = {
        (attempt.submitted_at, attempt.digest) for attempt in gb.load_attempts(service.gradebook)
    }
    assert stored == {(receipt.submitted_at, receipt.digest) for receipt in receipts}
    assert sorted(receipt.number for receipt in receipts) == list(range(1, 9))


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b"", "not a zip archive"),
        (pack_files({}), "no files"),
        (pack_files({"../x": b""}), "leads out"),
        (pack_files({"zeros": bytes(2 * MB)}), "limit of 1 megabytes a file"),
    ],
    ids=["nothing", "empty", "escaping", "large"],
)
def test_rejected_upload_reports_reason_and_stores_nothing(service, body, expected_message):
    response = service.post("ada", SUBMIT_PATH, data=body, html=False)
    assert (response.status_code, expected_message in response.json()["message"]) == (400, True)
    assert (
        not gb.load_attempts(service.gradebook) and not (service.course.root / "submitted").exists()
    )


def test_rejects_oversized_body_before_reading_it(service):
    response = service.post(
        "ada", SUBMIT_PATH, headers={"Content-Length": str(60 * MB)}, html=False
    )
    assert (response.status_code, "50 megabytes" in response.text) == (413, True)


def test_submission_rate_limit_is_per_student(service):
    for _ in range(MAX_SUBMISSIONS_PER_MINUTE):
        service.submit_attempt()
    with pytest.raises(BigradeError, match=r"12 submissions a minute\. Try again in"):
        service.submit_attempt()
    assert service.submit_attempt("bob").number == 1


def test_requests_and_attempts_are_limited(service, monkeypatch):
    monkeypatch.setattr("bigrade.services.exchange.service.MAX_ATTEMPTS", 1)
    monkeypatch.setattr(handlers, "MAX_REQUESTS_PER_MINUTE", 3)
    service.submit_attempt()
    with pytest.raises(BigradeError, match="limit is 1 attempts"):
        service.submit_attempt()
    assert [service.get("ada", "work").status_code for _ in range(2)] == [200, 429]


def test_roster_changes_apply_without_a_restart(service):
    with pytest.raises(PermissionDeniedError, match="cy is not on this course's roster"):
        service.submit_attempt("cy")
    with gb.Gradebook(service.course) as other_gradebook:
        gb.enrol_students(
            other_gradebook, [gb.StudentRecord("Cy"), gb.StudentRecord("ada", dropped=True)]
        )
    assert service.submit_attempt("cy").student == "Cy"
    with pytest.raises(PermissionDeniedError):
        service.submit_attempt("ada")


def test_grades_are_hidden_until_published(service):
    service.submit_attempt(total=WRONG_TOTAL_SOURCE)
    before = service.get("ada", "api/overview").text
    service.grade_pending()
    service.set_manual_grade(comment="Well argued.")
    assert service.get("ada", "api/overview").text == before
    assert "Grade" not in service.get("ada", "work").text
    with pytest.raises(BigradeError, match="no feedback"):
        service.create_client("ada").fetch_feedback(ASSIGNMENT, 1)
    assert service.publish_grades().returned_count == 1
    feedback = service.create_client("ada").fetch_feedback(ASSIGNMENT, 1)["sums"]
    assert "Keep the signs." in feedback and "Well argued." in feedback


def test_held_total_is_published_once_manually_graded(service):
    service.submit_attempt()
    service.grade_pending()
    assert format_publication(service.publish_grades()) == (
        "Published ps: 0 grades returned. Held back until marked (1): ada."
    )
    page_while_held = service.get("ada", "work").text
    assert (
        "Still being marked" in page_while_held
        and "/ 8" not in page_while_held
        and "regrade" not in page_while_held
    )
    service.set_manual_grade()
    page_after_grading = service.get("ada", "work").text
    assert "8 / 8" in page_after_grading and "Ask for a regrade" in page_after_grading


def test_attempt_after_publication_gets_no_feedback_until_republished(service):
    service.submit_attempt(total=WRONG_TOTAL_SOURCE)
    service.grade_pending()
    service.publish_grades()
    service.submit_attempt()
    service.grade_pending()
    assert "Keep the signs." in service.create_client("ada").fetch_feedback(ASSIGNMENT, 1)["sums"]
    with pytest.raises(BigradeError, match="no feedback"):
        service.create_client("ada").fetch_feedback(ASSIGNMENT, 2)
    service.publish_grades()
    assert service.create_client("ada").fetch_feedback(ASSIGNMENT, 2)


def test_active_extension_hides_published_results(service):
    service.submit_attempt(total=WRONG_TOTAL_SOURCE)
    service.grade_pending()
    service.set_manual_grade()
    now = datetime.now(UTC)
    gb.set_due_date(service.gradebook, ASSIGNMENT, now - timedelta(days=2))
    gb.set_extension(service.gradebook, ASSIGNMENT, "ada", now + timedelta(days=1))
    assert "0 grades returned. Hidden until their extensions end: ada." in format_publication(
        service.publish_grades()
    )
    with pytest.raises(BigradeError, match="no feedback"):
        service.create_client("ada").fetch_feedback(ASSIGNMENT, 1)
    gb.set_extension(service.gradebook, ASSIGNMENT, "ada", now - timedelta(days=1))
    assert "Keep the signs." in service.create_client("ada").fetch_feedback(ASSIGNMENT, 1)["sums"]


def test_early_results_cover_first_distinct_attempts_without_manual_grades(service):
    service.append_config('early_results = {"ps": 2}')
    for answers in (
        {"total": WRONG_TOTAL_SOURCE},
        {"total": WRONG_TOTAL_SOURCE},
        {},
        {"half": "half = 0.5"},
    ):
        service.submit_attempt(**answers)
    service.grade_pending()
    service.set_manual_grade(comment="Not yet for her eyes.")
    ada = service.create_client("ada")
    receipts = ada.get_overview().assignments[0].receipts
    assert [bool(receipt.feedback_version) for receipt in receipts] == [True, True, True, False]
    assert "Keep the signs." in ada.fetch_feedback(ASSIGNMENT, 1)["sums"]
    assert "Not yet for her eyes." not in ada.fetch_feedback(ASSIGNMENT, 3)["sums"]
    with pytest.raises(BigradeError, match="no feedback"):
        ada.fetch_feedback(ASSIGNMENT, 4)


def test_receipt_shows_late_penalty_for_the_students_deadline(service):
    service.append_config('late = {"percent_per_day": 10, "slip_days": 1}')
    on_time = service.submit_attempt()
    gb.set_due_date(service.gradebook, ASSIGNMENT, on_time.submitted_at)
    assert not service.submit_attempt().is_late  # the same files again
    gb.set_due_date(service.gradebook, ASSIGNMENT, datetime.now(UTC) - timedelta(hours=50))
    gb.set_extension(service.gradebook, ASSIGNMENT, "bob", datetime.now(UTC) + timedelta(hours=1))
    remark = service.submit_attempt(total=WRONG_TOTAL_SOURCE).remarks[0]
    assert remark.startswith("Late by 2 days 2 hours")
    assert remark.endswith(
        "counts as 3 days: if this attempt counts, it costs 1 slip day and 20% of its score."
    )
    assert service.submit_attempt("bob").remarks == ()

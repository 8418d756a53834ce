"""Released files, edited files and checkpoints have the same outcome on every submission route."""

import io
import json
import shutil
import stat
import subprocess
import zipfile
from datetime import UTC, datetime

import pytest
from msgspec import structs

from bigrade import gradebook as gb
from bigrade.course.dates import format_timestamp
from bigrade.exchange import workspace
from bigrade.exchange.archive import pack_files
from bigrade.exchange.course_identity import read_release_files
from bigrade.gradebook import directory_scan, submission_import
from bigrade.gradebook.scoring.attempt_selection import get_work_status, has_work
from bigrade.models.errors import BigradeError
from bigrade.notebook.files.released import hash_content
from bigrade.notebook.submission import MANIFEST_FILE_NAME, MB, compute_files_digest
from bigrade.services.assignments.release_comparison import list_unreleased_changes
from bigrade.services.exchange import releases
from bigrade.services.grading.batch import grade_assignment
from bigrade.services.term.lms_collection import collect_submissions
from tests.courses import ASSIGNMENT, MAX_AUTOMATIC_SCORE, StudentWork, create_cell, create_notebook
from tests.grading.shared_backend import BACKEND
from tests.web.course_service import WRONG_TOTAL_SOURCE

pytestmark = pytest.mark.slow

NOTEBOOK = "sums.ipynb"
CHECKPOINT = ".ipynb_checkpoints/sums-checkpoint.ipynb"
LIMITS = 'assignments = {"ps": {"limits": {"files": 3, "submission_mb": 1}}}'
LARGE = b"".join(hash_content(b"%d" % n).encode() for n in range(3 * MB // 64))
DATA = {"large.bin": LARGE} | {f"data/{n % 40}/{n}.txt": b"row %d" % n for n in range(120)}
SUBMITTED_AT = datetime(2027, 1, 1, tzinfo=UTC)


def write_files(directory, files):
    shutil.rmtree(directory, ignore_errors=True)
    workspace.write_missing_files(directory, files)
    return directory


def submit_by_directory(service, files, tmp_path):
    timestamp = {"timestamp.txt": format_timestamp(SUBMITTED_AT)}
    write_files(service.course.root / "submitted/ada" / ASSIGNMENT, files | timestamp)
    gb.import_submissions(service.gradebook, ASSIGNMENT)


def submit_by_client(service, files, tmp_path):
    client = service.create_client("ada")
    workspace.submit_directory(
        client,
        ASSIGNMENT,
        write_files(tmp_path / ASSIGNMENT, files),
        client.get_requirements(ASSIGNMENT).limits,
    )


def submit_without_manifest(service, files, tmp_path):
    service.create_client("ada").submit_attempt(ASSIGNMENT, files)


def submit_by_upload_page(service, files, tmp_path):
    form = [
        ("files", ("work.zip", pack_files({f"ps/{path}": data for path, data in files.items()})))
    ]
    response = service.post("ada", f"work/{ASSIGNMENT}", files=form, html=False)
    if response.status_code != 303:
        raise BigradeError(response.json()["message"])


def collect_files(service, files):
    gb.enrol_students(service.gradebook, [gb.StudentRecord("ada", first_name="Ada", last_name="L")])
    download = {f"Ada L_1_assignsubmission_file/{path}": data for path, data in files.items()}
    return collect_submissions(service.gradebook, ASSIGNMENT, io.BytesIO(pack_files(download)))


def submit_by_collect(service, files, tmp_path):
    return collect_files(service, files)


def submit_by_collect_zip(service, files, tmp_path):
    return collect_files(service, {"work.zip": pack_files(files)})


@pytest.fixture(
    params=[
        submit_by_directory,
        submit_by_client,
        submit_without_manifest,
        submit_by_upload_page,
        submit_by_collect,
        submit_by_collect_zip,
    ]
)
def submit(request, service, tmp_path):
    return lambda files: request.param(service, files, tmp_path)


def release_files(service, files):
    """Add `files` to the release, and return all that a student fetches."""
    directory = service.course.get_release_directory(ASSIGNMENT)
    for path, data in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(data)
    releases.release_assignment(service.gradebook, ASSIGNMENT)
    return dict(service.create_client("ada").fetch_assignment(ASSIGNMENT))


def grade_student(service):
    (grade,) = grade_assignment(service.course, ASSIGNMENT, "ada", backend=BACKEND, jobs=1).grades
    return grade.attempt.summary


def get_score(summary):
    points = {"total": 2, "average": 2, "repeat": 2, "half": 1}
    return sum(points[name] * summary.answers[name].credit for name in points)


def compute_directory_size(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("prefix", ["", "home/ps/"])
def test_released_files_count_against_no_limit(service, submit, prefix):
    service.append_config(LIMITS)
    source = "half = len(open('data/7/7.txt').read()) / 10"
    files = release_files(service, DATA) | service.build_files(half=source)
    submit({prefix + path: data for path, data in files.items()} | {"a.txt": b"1", "b.txt": b"2"})
    summary = grade_student(service)
    assert (summary.status, get_score(summary)) == ("graded", MAX_AUTOMATIC_SCORE)
    assert [note for note in summary.notes if "was graded as" not in note] == []
    assert len(gb.load_attempts(service.gradebook)) == 1
    assert compute_directory_size(service.course.state_directory / "attempts") < 20_000


def test_digest_and_download_cover_the_released_copies(service, submit):
    files = release_files(service, DATA) | service.build_files()
    submit(files)
    (attempt,) = gb.load_attempts(service.gradebook)
    assert (
        attempt.digest
        == gb.load_submission(service.gradebook, attempt).digest
        == compute_files_digest(files)
    )
    assert service.create_client("ada").fetch_attempt(ASSIGNMENT, "ada", 1) == files


def test_rebuild_creates_no_attempt_and_old_copies_stay_exempt(service, submit):
    service.append_config(LIMITS)
    files = release_files(service, DATA) | service.build_files()
    submit(files)
    shutil.rmtree(service.course.get_release_directory(ASSIGNMENT) / "data")
    release_files(service, {"large.bin": b"corrected", "data.txt": b"corrected"})
    assert grade_student(service).notes == ()
    assert len(gb.load_attempts(service.gradebook)) == 1
    submit(files)
    assert {attempt.digest for attempt in gb.load_attempts(service.gradebook)} == {
        compute_files_digest(files)
    }
    assert not any(
        attempt.receipt_text and "Changed" in attempt.receipt_text
        for attempt in gb.load_attempts(service.gradebook)
    )


@pytest.mark.parametrize(
    "own_files",
    [
        {"large.bin": LARGE[::-1]},
        {path: data[::-1] for path, data in DATA.items() if path != "large.bin"},
        {f"copy{n}/large.bin": LARGE for n in range(2)} | {"large.bin": LARGE},
    ],
    ids=["same name and size", "many names", "many copies"],
)
def test_released_names_do_not_bypass_the_limits(service, submit, own_files):
    service.append_config(LIMITS)
    release_files(service, DATA)
    try:
        submit(service.build_files() | own_files)
    except BigradeError as error:
        assert "limit" in str(error)
    for number, _ in enumerate(gb.load_attempts(service.gradebook), 1):
        assert (
            not own_files.items()
            <= service.create_client("ada").fetch_attempt(ASSIGNMENT, "ada", number).items()
        )


def test_edited_and_moved_released_files_are_stored(service, submit):
    files = release_files(service, DATA | {"lib/work.py": b"x = 0"}) | service.build_files()
    expected = {"lib/work.py": b"x = 1", "moved/7.txt": b"row 7"}
    submit(files | expected)
    stored = gb.load_submission(service.gradebook, gb.load_attempts(service.gradebook)[0])
    assert stored.files == service.build_files() | expected


def test_work_only_in_a_checkpoint_is_held(service, submit):
    submit(
        {
            NOTEBOOK: StudentWork(service.course, blank=True).to_bytes(),
            CHECKPOINT: service.build_files()[NOTEBOOK],
        }
    )
    summary = grade_student(service)
    assert summary.status == "needs_review" and CHECKPOINT in summary.notes[0]
    assert len(gb.load_attempts(service.gradebook)) == 1


def test_stale_checkpoint_does_not_change_the_digest(service, submit):
    submit(
        service.build_files()
        | {CHECKPOINT: service.build_files(total=WRONG_TOTAL_SOURCE)[NOTEBOOK]}
    )
    assert [attempt.digest for attempt in gb.load_attempts(service.gradebook)] == [
        compute_files_digest(service.build_files())
    ]


def test_released_notebook_in_a_subdirectory_is_not_a_candidate(service, submit):
    example = {"examples/worked.ipynb": service.build_files(total=WRONG_TOTAL_SOURCE)[NOTEBOOK]}
    submit(release_files(service, example))
    summary = grade_student(service)
    assert (summary.status, summary.notes, get_score(summary)) == ("graded", (), 0)


def test_collect_recognises_a_released_file_that_canvas_renamed(service):
    release_files(service, DATA)
    collect_files(service, service.build_files() | {"large-1.bin": LARGE})
    (attempt,) = gb.load_attempts(service.gradebook)
    assert attempt.digest == compute_files_digest(service.build_files() | {"large.bin": LARGE})


def test_client_uploads_no_released_file_and_the_service_writes_none(
    service, tmp_path, monkeypatch
):
    uploads = []
    monkeypatch.setattr(
        "bigrade.exchange.client.pack_files",
        lambda files: uploads.append(set(files)) or pack_files(files),
    )
    submit_by_client(service, release_files(service, DATA) | service.build_files(), tmp_path)
    assert uploads == [{NOTEBOOK, MANIFEST_FILE_NAME}]
    assert compute_directory_size(service.course.root / "submitted") < 20_000


def test_unreleased_build_is_not_revealed_by_its_hash(service):
    (service.course.get_release_directory(ASSIGNMENT) / "draft.txt").write_bytes(b"draft")
    service.submit_attempt()
    client = service.create_client("ada")
    assert [file.path for file in client.get_requirements(ASSIGNMENT).release.files] == ["data.txt"]
    with pytest.raises(BigradeError, match="does not match a released file"):
        client.submit_attempt(
            ASSIGNMENT, service.build_files(), copies={"draft.txt": hash_content(b"draft")}
        )


def test_unchanged_directory_with_released_files_is_not_read_again(service, tmp_path, monkeypatch):
    monkeypatch.setattr(directory_scan, "CTIME_RESOLUTION_NS", -(10**9))
    service.append_config(LIMITS)
    submit_by_directory(service, release_files(service, DATA) | service.build_files(), tmp_path)
    monkeypatch.delattr(submission_import, "read_submission")
    assert gb.import_submissions(service.gradebook, ASSIGNMENT) == []


@pytest.mark.parametrize(
    "route", [submit_by_client, submit_by_upload_page, submit_by_collect, submit_by_collect_zip]
)
def test_upload_at_the_file_limit_stays_one_complete_attempt(service, route, tmp_path):
    """Reading submitted/ back used to count directories, and still applies any later limit."""
    service.append_config('assignments = {"ps": {"limits": {"files": 301}}}')
    files = service.build_files() | {f"{n}/b/c.txt": b"1" for n in range(300)}
    route(service, files, tmp_path)
    for file_limit in (301, 1):
        service.append_config(f'assignments = {{"ps": {{"limits": {{"files": {file_limit}}}}}}}')
        assert gb.import_submissions(service.gradebook, ASSIGNMENT) == []
        (attempt,) = gb.load_attempts(service.gradebook)
        assert attempt.digest == compute_files_digest(files)
    directory = service.course.root / "submitted/ada" / ASSIGNMENT
    assert {path: (directory / path).read_bytes() for path in files} == files


def test_executable_bit_survives_release_fetch_and_download(service, tmp_path):
    release_files(service, {"tool.sh": b"#!/bin/sh\necho ran\n"})
    (service.course.get_release_directory(ASSIGNMENT) / "tool.sh").chmod(0o755)
    assert list_unreleased_changes(service.course, ASSIGNMENT) == ["tool.sh"]
    releases.release_assignment(service.gradebook, ASSIGNMENT)
    copy = workspace.create_fresh_copy(
        tmp_path / ASSIGNMENT, service.create_client("ada").fetch_assignment(ASSIGNMENT)
    )
    assert subprocess.check_output(["./tool.sh"], cwd=copy) == b"ran\n"
    assert read_release_files(copy).executables == {"tool.sh"}
    with zipfile.ZipFile(
        io.BytesIO(service.get("ada", f"api/assignments/{ASSIGNMENT}").content)
    ) as archive:
        assert stat.S_IMODE(archive.getinfo("tool.sh").external_attr >> 16) == 0o755


@pytest.mark.parametrize("is_editable", [True, False])
def test_receipt_for_work_in_a_released_file(service, is_editable):
    service.append_config(
        f'assignments = {{"ps": {{"editable_files": {["work.py"] * is_editable}}}}}'
    )
    files = release_files(service, {"work.py": b"def total(xs): ..."})
    receipt = service.create_client("ada").submit_attempt(
        ASSIGNMENT, files | {"work.py": b"total = sum"}
    )
    *warnings, unanswered = receipt.remarks
    assert unanswered == "Unanswered: why."
    assert ["not editable: work.py" in text for text in warnings] == [True] * (not is_editable)


def test_receipt_still_lists_questions_that_the_edited_file_does_not_answer(service):
    files = release_files(service, {"work.py": b""}) | {"work.py": b"total = sum"}
    receipt = service.create_client("ada").submit_attempt(
        ASSIGNMENT, files | service.build_files(total="", repeat="")
    )
    assert receipt.remarks[-1] == "Unanswered: repeat."


@pytest.mark.parametrize("route", [submit_by_directory, submit_by_upload_page, submit_by_collect])
def test_attempts_with_nothing_to_grade_leave_the_good_one_counting(service, route, tmp_path):
    files = service.build_files()
    foreign = json.dumps(create_notebook([create_cell("print('another assignment')")])).encode()
    fresh = StudentWork(service.course, blank=True).to_bytes()
    expected_statuses = [
        (files, "found"),
        ({"sums.pdf": b"%PDF"}, "possible"),
        ({NOTEBOOK: files[NOTEBOOK][:-99]}, "possible"),
        ({NOTEBOOK: foreign}, "possible"),
        ({NOTEBOOK: fresh, CHECKPOINT: files[NOTEBOOK]}, "possible"),
        ({NOTEBOOK: fresh, "data.txt": b"released"}, "none"),
        ({NOTEBOOK: b""}, "none"),
    ]
    if route is submit_by_directory:
        expected_statuses.append(({}, "none"))
    for attempt_files, _ in expected_statuses:
        route(service, attempt_files, tmp_path)
    assert get_score(grade_student(service)) == MAX_AUTOMATIC_SCORE
    attempts = gb.load_attempts(service.gradebook)
    assert list(map(get_work_status, attempts)) == [status for _, status in expected_statuses]
    for attempt in attempts:  # as stored before results had a `work_status`
        old = structs.replace(attempt, summary=structs.replace(attempt.summary, work_status=None))
        assert has_work(old) == has_work(attempt)
    (listing,) = service.create_client("ada").get_overview().assignments
    assert ["attempt stands" in " ".join(each.remarks) for each in listing.receipts] == [
        status != "found" for _, status in expected_statuses
    ]


@pytest.mark.parametrize(
    "route",
    [
        submit_by_client,
        submit_without_manifest,
        submit_by_upload_page,
        submit_by_collect,
        submit_by_collect_zip,
    ],
)
def test_environment_and_icon_are_left_out_with_a_remark(service, route, tmp_path):
    service.append_config(LIMITS)
    files = service.build_files()
    clutter = {f".venv/lib/{n}.py": b"1" for n in range(80)} | {"Icon\r": b""}
    report = route(service, files | clutter, tmp_path)
    (attempt,) = gb.load_attempts(service.gradebook)
    assert attempt.digest == compute_files_digest(files)
    remarks = attempt.receipt_text or str(report.rejected_files)
    assert remarks.count(".venv/") == 1 and "Icon" in remarks

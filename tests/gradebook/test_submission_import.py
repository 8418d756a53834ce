import os
import shutil
import stat

import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.gradebook import directory_scan, submission_import
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from tests.gradebook.factories import (
    DUE,
    HOUR,
    build_result,
    on_both_databases,
    open_nbgrader_gradebook,
)

EARLY, LATE = "2027-03-01 11:00:00 UTC", "2027-03-01 13:00:00 UTC"


def write_directory(gradebook, text, timestamp=None, student="ann"):
    directory = gradebook.course.root / "submitted" / student / "ps1"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "work.ipynb").write_text(text)
    (directory / "timestamp.txt").unlink(missing_ok=True)
    if timestamp is not None:
        (directory / "timestamp.txt").write_text(timestamp)


def import_and_list_notebooks(gradebook):
    """Import twice, which must equal importing once, and return each attempt's notebook."""
    for _ in range(2):
        gb.import_submissions(gradebook, "ps1")
    return [
        gb.load_submission(gradebook, a).files["work.ipynb"].decode()
        for a in gb.load_attempts(gradebook)
    ]


def grade_pending(gradebook):
    gb.store_results(
        gradebook,
        [
            (attempt, build_result(attempt, {"mean": 1}))
            for attempt in gb.load_ungraded_attempts(gradebook)
        ],
    )
    return gb.find_assignment_grade(gradebook, "ps1", "ann")


@on_both_databases
@pytest.mark.parametrize("timestamp", [None, EARLY])
def test_overwriting_a_directory_keeps_every_attempt(gradebook, timestamp):
    for text in ("one", "two", "one"):
        write_directory(gradebook, text, timestamp)
        notebooks = import_and_list_notebooks(gradebook)
    assert notebooks == ["one", "two", "one"]


def test_timestamp_added_later_dates_the_existing_attempt(gradebook):
    write_directory(gradebook, "one")
    import_and_list_notebooks(gradebook)
    assert grade_pending(gradebook).seconds_late == 0
    write_directory(gradebook, "one", LATE)
    assert import_and_list_notebooks(gradebook) == ["one"]
    assert grade_pending(gradebook).seconds_late == 3600


@pytest.mark.parametrize(
    "timestamp", ["", "soon", "03/04/2027 10:00", "0001-01-01 00:00:00 UTC", "\0:"]
)
def test_invalid_timestamp_is_noted_and_not_passed_to_nbgrader(gradebook, timestamp):
    write_directory(gradebook, "one", timestamp)
    import_and_list_notebooks(gradebook)
    grade = grade_pending(gradebook)
    assert (grade.score, grade.seconds_late) == (4, 0)
    assert "timestamp.txt" in grade.notes[0]
    assert not (gradebook.course.root / "autograded/ann/ps1/timestamp.txt").exists()


@on_both_databases
def test_upload_is_queued_and_not_imported_again(gradebook):
    write_directory(gradebook, "by hand", EARLY)
    attempt = gb.submit_attempt(
        gradebook, "ps1", Submission("ann", {"work.ipynb": b"by hub"}), DUE + HOUR, "Hi"
    )
    assert import_and_list_notebooks(gradebook) == ["by hand", "by hub"]
    assert gb.load_ungraded_attempts(gradebook)[-1] == attempt
    assert (gradebook.course.root / "submitted/ann/ps1/work.ipynb").read_text() == "by hub"
    grade_pending(gradebook)
    assert gb.load_ungraded_attempts(gradebook) == []
    assert gb.find_current_result(gradebook, attempt).submission_digest == attempt.digest


@pytest.mark.parametrize("timestamp", [None, EARLY])
def test_two_directories_of_one_student_need_review_if_neither_is_later(gradebook, timestamp):
    write_directory(gradebook, "one", timestamp, "ANN")
    write_directory(gradebook, "two", timestamp, "ann")
    assert import_and_list_notebooks(gradebook) == ["one", "two"]
    assert grade_pending(gradebook).status == "needs_review"


def test_later_of_two_directories_of_one_student_counts(gradebook):
    write_directory(gradebook, "later", "2027-03-01 11:30:00 UTC", "ANN")
    write_directory(gradebook, "earlier", EARLY, "ann")
    import_and_list_notebooks(gradebook)
    grade = grade_pending(gradebook)
    assert (grade.status, grade.attempt.directory_name) == ("graded", "ANN")


def test_invalid_student_id_is_reported_and_skipped(gradebook):
    write_directory(gradebook, "one")
    write_directory(gradebook, "two", student="a\nb")
    [error] = gb.import_submissions(gradebook, "ps1")
    assert "cannot be a student's id" in error
    assert import_and_list_notebooks(gradebook) == ["one"]
    with pytest.raises(BigradeError, match="cannot be a student's id"):
        gb.submit_attempt(gradebook, "ps1", Submission("../ann", {}), DUE)


def test_written_paths_are_private(gradebook):
    write_directory(gradebook, "one")
    import_and_list_notebooks(gradebook)
    grade_pending(gradebook)
    for name in ("submitted", "autograded", ".bigrade", "gradebook.db"):
        assert not (gradebook.course.root / name).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


@pytest.mark.parametrize("name", ["ZOË", "zoë ", "zoe\u0308"])
def test_student_id_ignores_case_padding_and_unicode_form(gradebook, name):
    write_directory(gradebook, "one", student="zoë")
    import_and_list_notebooks(gradebook)
    write_directory(gradebook, "one", student=name)
    import_and_list_notebooks(gradebook)
    assert [person.id for person in gb.load_students(gradebook)] == ["zoë"]


@pytest.mark.parametrize("name", ["PS1", "ps_1", "ps1.zip", "ps1.ipynb"])
def test_reports_path_that_resembles_the_assignment_name(gradebook, name):
    (gradebook.course.root / "submitted/ann" / name).mkdir(parents=True)
    (gradebook.course.root / "submitted/bob/ps2").mkdir(parents=True)
    assert gb.import_submissions(gradebook, "ps1") == [
        f"submitted/ann/{name} must be a directory named ps1."
    ]


@pytest.mark.parametrize("name", ["work.ipynb/a.png", "\ufffd" * 100 + ".png"])
def test_unwritable_file_is_omitted_from_autograded(gradebook, name):
    write_directory(gradebook, "one")
    import_and_list_notebooks(gradebook)
    [attempt] = gb.load_ungraded_attempts(gradebook)
    result = build_result(attempt, {"mean": 1})
    gb.store_results(gradebook, [(attempt, replace(result, files={name: b""} | result.files))])
    assert (gradebook.course.root / "autograded/ann/ps1/work.ipynb").is_file()


@pytest.fixture
def cached_directory(gradebook, monkeypatch):
    """Ann's directory, imported as if long after it was written, so its signature is cached."""
    monkeypatch.setattr(directory_scan, "CTIME_RESOLUTION_NS", -(10**9))
    write_directory(gradebook, "one")
    import_and_list_notebooks(gradebook)
    return gradebook.course.root / "submitted/ann/ps1"


@on_both_databases
def test_unchanged_directory_is_not_read_again(gradebook, cached_directory, monkeypatch):
    monkeypatch.delattr(submission_import, "read_submission")
    assert import_and_list_notebooks(gradebook) == ["one"]


def test_detects_edit_that_keeps_size_and_mtime(gradebook, cached_directory):
    old = (path := cached_directory / "work.ipynb").stat()
    while path.stat().st_ctime_ns == old.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert import_and_list_notebooks(gradebook) == ["one", "two"]


def test_directory_is_read_again_under_new_limits(open_gradebook, cached_directory):
    (cached_directory / "data.bin").write_bytes(bytes(2 << 20))
    import_and_list_notebooks(open_gradebook(limits={"file_mb": 1}))
    import_and_list_notebooks(gradebook := open_gradebook())
    skipped = [
        list(gb.load_submission(gradebook, attempt).skipped)
        for attempt in gb.load_attempts(gradebook)
    ]
    assert skipped == [[], ["data.bin"], []]


def test_lost_submission_or_removed_student_is_imported_again(gradebook, cached_directory):
    shutil.rmtree(gradebook.course.state_directory / "attempts")
    gb.repair_storage(gradebook, "ps1")
    assert import_and_list_notebooks(gradebook) == ["one"]
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.remove_student("ann")
    gb.repair_storage(gradebook, "ps1")
    import_and_list_notebooks(gradebook)
    assert grade_pending(gradebook).score == 4

"""An upload is copied to submitted/, and imported from there only if someone edits the copy."""

import shutil

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import collection_recording, submission_import
from bigrade.gradebook.collection_recording import record_collection
from bigrade.notebook.submission import Submission
from tests.gradebook.collecting import stage_download
from tests.gradebook.factories import DUE, HOUR, on_both_databases, open_nbgrader_gradebook

FILES = {"work.ipynb": b"notebook", "data/a.txt": b"a"}


def upload(gradebook, files=FILES, time=DUE):
    """Submit `files` as ann, and return the exported directory."""
    gb.submit_attempt(gradebook, "ps1", Submission("ann", files), time)
    return gradebook.course.root / "submitted/ann/ps1"


def import_and_list_files(gradebook):
    assert gb.import_submissions(gradebook, "ps1") == []
    return [gb.load_submission(gradebook, each).files for each in gb.load_attempts(gradebook)]


def record_downloads(gradebook, files_by_student, time):
    record_collection(gradebook, stage_download(gradebook, files_by_student, time))


@on_both_databases
def test_unchanged_export_is_never_parsed(gradebook, monkeypatch):
    monkeypatch.delattr(submission_import, "read_submission")
    upload(gradebook)
    directory = upload(gradebook, {"work.ipynb": b"second"}, DUE + HOUR)
    (directory / "__pycache__").mkdir()
    assert import_and_list_files(gradebook) == [FILES, {"work.ipynb": b"second"}]


def test_upload_with_a_name_that_imports_ignore_stays_one_attempt(gradebook):
    files = FILES | {"feedback": b"My comments on the course."}
    upload(gradebook, files)
    assert import_and_list_files(gradebook) == [files]


def test_nbgrader_finds_the_export_and_its_time(gradebook):
    from nbgrader.coursedir import CourseDirectory

    directory = upload(gradebook)
    course_directory = CourseDirectory(root=str(gradebook.course.root))
    assert course_directory.format_path("submitted", "ann", "ps1") == str(directory)
    assert course_directory.get_existing_timestamp(str(directory)) == DUE.replace(tzinfo=None)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda d: (d / "data/a.txt").write_bytes(b"b"), FILES | {"data/a.txt": b"b"}),
        (lambda d: (d / "data/b.txt").write_bytes(b"b"), FILES | {"data/b.txt": b"b"}),
        (lambda d: shutil.rmtree(d / "data"), {"work.ipynb": b"notebook"}),
        (lambda d: (d / "timestamp.txt").write_text("2027-03-09 12:00:00 UTC"), FILES),
    ],
    ids=["changed", "added", "deleted", "timestamp"],
)
@pytest.mark.parametrize("is_overwritten", [False, True])
def test_edited_export_is_imported(gradebook, edit, expected, is_overwritten):
    edit(upload(gradebook))
    later = [{"work.ipynb": b"later"}] * is_overwritten
    for files in later:
        upload(gradebook, files, DUE + HOUR)
    assert import_and_list_files(gradebook) == [FILES, expected, *later]


def test_link_with_the_exported_content_counts_as_an_edit(gradebook, tmp_path):
    path = upload(gradebook) / "data/a.txt"
    path.symlink_to(path.rename(tmp_path / "a.txt"))
    assert import_and_list_files(gradebook) == [FILES, {"work.ipynb": b"notebook"}]


@on_both_databases
def test_reverting_an_edit_is_a_third_attempt(gradebook):
    notebook = upload(gradebook) / "work.ipynb"
    for content in (b"edited", b"notebook"):
        notebook.write_bytes(content)
        attempts = import_and_list_files(gradebook)
    assert [files["work.ipynb"] for files in attempts] == [b"notebook", b"edited", b"notebook"]


def test_export_restores_a_lost_submission_and_a_removed_student(gradebook):
    upload(gradebook)
    shutil.rmtree(gradebook.course.state_directory / "attempts")
    gb.repair_storage(gradebook, "ps1")
    assert import_and_list_files(gradebook) == [FILES]

    upload(gradebook, time=DUE + HOUR)
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.remove_student("ann")
    gb.repair_storage(gradebook, "ps1")
    assert import_and_list_files(gradebook) == [FILES, FILES]
    assert [student.id for student in gb.load_students(gradebook)] == ["ann"]


def test_upload_during_an_import_is_not_imported_again(gradebook, monkeypatch):
    files = FILES | {"feedback": b"Reading the directory would drop this file."}
    upload(gradebook)
    load_exports, pending_uploads = submission_import.load_exports, [files]

    def load_exports_then_upload(*arguments):
        exports = load_exports(*arguments)
        if pending_uploads:
            upload(gradebook, pending_uploads.pop(), DUE + HOUR)
        return exports

    monkeypatch.setattr(submission_import, "load_exports", load_exports_then_upload)
    assert import_and_list_files(gradebook) == [FILES, files]


@on_both_databases
def test_repeated_download_exports_its_earlier_attempt(gradebook, monkeypatch):
    monkeypatch.setattr(collection_recording, "STUDENTS_PER_TRANSACTION", 1)
    monkeypatch.delattr(submission_import, "read_submission")
    second = {"work.ipynb": b"second"}
    record_downloads(gradebook, {"ann": FILES, "bob": FILES}, DUE)
    record_downloads(gradebook, {"ann": second}, DUE + HOUR)
    record_downloads(gradebook, {"ann": FILES}, DUE)
    assert import_and_list_files(gradebook) == [FILES, FILES, second]
    assert (gradebook.course.root / "submitted/ann/ps1/work.ipynb").read_bytes() == b"notebook"

"""Imports the directories that a person or nbgrader wrote in submitted/, as attempts."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import structs
from sqlalchemy import select

from bigrade.course import Course
from bigrade.course.dates import parse_timestamp
from bigrade.gradebook import attempt_tables
from bigrade.gradebook.attempt_recording import StagedSubmission, record_attempts
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.directory_scan import DirectoryState, scan_directory, scan_submissions
from bigrade.gradebook.release_store import ReleaseStore, load_release_store
from bigrade.gradebook.sql_builders import upsert_rows
from bigrade.gradebook.students import (
    resolve_student_ids,
    validate_student_id,
)
from bigrade.gradebook.submission_export import (
    ExportedDirectory,
    delete_export_records,
    is_unchanged_export,
    load_exports,
)
from bigrade.gradebook.submission_store import read_omitted_files, store_submission
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import MANIFEST_FILE_NAME, read_submission


def import_submissions(gradebook: Gradebook, assignment: str, *students: str) -> list[str]:
    """Record an attempt for each changed directory. Return an error for each that is skipped."""
    course, signatures = gradebook.course, load_signatures(gradebook, assignment)
    states, errors = scan_submissions(course, assignment, *students)
    states = {n: state for n, state in states.items() if signatures.get(n) != state.signature}
    if not states:
        return errors
    store, limits = load_release_store(course, assignment), course.settings.get_limits(assignment)
    exports = load_exports(gradebook, assignment)
    staged = {}
    for name, state in states.items():
        try:
            staged[name] = _stage_directory(course, Path(state.path), store, exports.get(name))
        except BigradeError as error:
            errors.append(f"submitted/: {error}")
    if not staged:
        return errors
    with gradebook.write_transaction():
        # An upload may have replaced a directory while it was read. The lock now prevents that.
        current_exports = load_exports(gradebook, assignment)
        for name in staged:
            state = scan_directory(states[name].path, limits) or states[name]
            export = current_exports.get(name)
            if state.signature != states[name].signature or export != exports.get(name):
                states[name] = state
                staged[name] = _stage_directory(course, Path(state.path), store, export)
        # nbgrader may have removed the student of an unchanged export.
        resolve_student_ids(gradebook, staged.keys() & current_exports.keys(), create=True)
        imported = {name: submission for name, submission in staged.items() if submission}
        record_attempts(gradebook, assignment, list(imported.values()))
        delete_export_records(gradebook, assignment, imported.keys() & current_exports.keys())
        _save_signatures(gradebook, assignment, {name: states[name] for name in staged})
    return errors


def import_before_overwrite(
    gradebook: Gradebook, assignment: str, student: str, store: ReleaseStore
) -> None:
    """Import `submitted/<student>/<assignment>/` durably, unless it is an unchanged export."""
    directory = gradebook.course.root / "submitted" / student / assignment
    if directory.exists():
        export = load_exports(gradebook, assignment, student).get(student)
        if staged := _stage_directory(gradebook.course, directory, store, export, durable=True):
            record_attempts(gradebook, assignment, [staged])


def _stage_directory(
    course: Course,
    directory: Path,
    store: ReleaseStore,
    export: ExportedDirectory | None,
    durable: bool = False,
) -> StagedSubmission | None:
    """Read and store the submission in `directory`. Return None if it still equals `export`."""
    if export and is_unchanged_export(course, directory, export):
        return None
    name, limits = directory.parent.name, course.settings.get_limits(directory.name)
    validate_student_id(name.strip())
    submission = read_submission(directory, name, limits, store.index)
    metadata_files = dict(submission.metadata_files)
    manifest_id = metadata_files.pop(MANIFEST_FILE_NAME, b"").decode(errors="replace")
    if omitted_files := read_omitted_files(store, manifest_id):
        submission = structs.replace(submission, files=omitted_files | submission.files)
    submitted_at = timestamp_error = None
    if "timestamp.txt" in metadata_files:
        try:
            submitted_at = parse_timestamp(metadata_files["timestamp.txt"])
        except BigradeError as error:
            timestamp_error = f"in timestamp.txt, {str(error).rstrip('.')}"
            del metadata_files["timestamp.txt"]  # nbgrader's commands would fail on it
    digest = store_submission(course, submission, store, durable=durable)
    return StagedSubmission(name, digest, submitted_at, metadata_files, timestamp_error)


def load_signatures(gradebook: Gradebook, assignment: str) -> dict[str, str]:
    """Return the signature of each directory as it was last imported, by directory name."""
    columns = attempt_tables.scanned_directory.c
    query = select(columns.origin, columns.signature).where(columns.assignment == assignment)
    with gradebook.read_transaction() as connection:
        return dict(connection.execute(query).all())


def _save_signatures(
    gradebook: Gradebook, assignment: str, states: Mapping[str, DirectoryState]
) -> None:
    rows = [
        {"assignment": assignment, "origin": name, "signature": state.signature}
        for name, state in states.items()
        if state.is_cacheable
    ]
    with gradebook.write_transaction() as connection:
        upsert_rows(connection, attempt_tables.scanned_directory, rows)

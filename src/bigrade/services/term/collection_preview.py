"""Grades a download without recording it, and later applies exactly what was previewed."""

import re
import shutil
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.attempt_recording import load_attempts_by_student
from bigrade.gradebook.collection_recording import record_collection, simulate_collection
from bigrade.gradebook.filesystem import write_atomically
from bigrade.gradebook.publication import load_published_students
from bigrade.gradebook.results import build_summary
from bigrade.gradebook.scoring.attempt import ResultSummary
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline_cache import attach_baseline
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import ConflictError, GradingError, NotFoundError
from bigrade.models.result import Result
from bigrade.services.grading.assignment_lock import lock_assignment
from bigrade.services.grading.execution import (
    GradedAttempts,
    ProgressCallback,
    grade_attempts,
    ignore_progress,
)
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.term.lms_collection import (
    CollectionOptions,
    CollectionPlan,
    CollectionReport,
    plan_collection,
)

PREVIEWS_DIRECTORY_NAME = "collection-previews"
MAX_PREVIEW_AGE_SECONDS = 86_400
_PREVIEW_FILE_NAME = "preview"


class CollectionPreview(Struct, frozen=True):
    id: str
    plan: CollectionPlan
    version: str  # of the graders, and of the attempts that `plan` was compared with
    summaries: dict[str, ResultSummary]  # of each student's new files
    changes: list[gb.ScoreChange]  # on every assignment
    published_students: dict[str, list[str]]  # those in `changes` who have a total, by assignment


def preview_collection(
    gradebook: gb.Gradebook,
    assignment: str,
    download: IO[bytes],
    options: CollectionOptions,
    backend: Backend,
    progress: ProgressCallback = ignore_progress,
) -> CollectionPreview:
    """Grade the new files in `download`, and keep the results for `apply_collection`."""
    plan = plan_collection(gradebook, assignment, download, options)
    spec = prepare_grading_spec(gradebook, assignment)
    version = _compute_version(gradebook, spec, plan)
    _delete_expired_previews(gradebook.course)
    directory = _get_previews_directory(gradebook.course) / uuid.uuid4().hex[:12]
    directory.mkdir(parents=True)
    summaries = _grade_new_files(gradebook, spec, plan, directory, backend, progress)
    changes = simulate_collection(gradebook, plan.download, summaries)
    published_students = _select_published_students(gradebook, changes)
    preview = CollectionPreview(
        directory.name, plan, version, summaries, changes, published_students
    )
    write_atomically(directory / _PREVIEW_FILE_NAME, msgspec.msgpack.encode(preview))
    return preview


def apply_collection(gradebook: gb.Gradebook, assignment: str, preview_id: str) -> CollectionReport:
    """Record a preview's attempts and results. Raise `ConflictError` if its outcome has changed."""
    require_active_assignment(gradebook, assignment)
    directory = _get_previews_directory(gradebook.course) / preview_id

    def load_result(student: str) -> Result | None:
        if student not in preview.summaries:
            return None
        data = _get_result_path(directory, student).read_bytes()
        return msgspec.msgpack.decode(data, type=Result)

    with (
        lock_assignment(gradebook.course, assignment),
        gb.track_score_changes(f"collected {assignment}") as action,
    ):
        preview = _load_preview(gradebook.course, assignment, preview_id)
        spec = prepare_grading_spec(gradebook, assignment)
        gb.import_submissions(gradebook, assignment)
        if (
            _compute_version(gradebook, spec, preview.plan) != preview.version
            or simulate_collection(gradebook, preview.plan.download, preview.summaries)
            != preview.changes
            or _select_published_students(gradebook, preview.changes) != preview.published_students
        ):
            raise ConflictError(
                f"Nothing was collected: the tests, attempts or grades of {assignment} changed "
                "after the preview. Preview the download again."
            )
        record_collection(gradebook, preview.plan.download, load_result)
        shutil.rmtree(directory)
    preview.plan.report.score_changes = gb.load_score_changes(gradebook, action)
    return preview.plan.report


def _grade_new_files(
    gradebook: gb.Gradebook,
    spec: GradingSpec,
    plan: CollectionPlan,
    directory: Path,
    backend: Backend,
    progress: ProgressCallback,
) -> dict[str, ResultSummary]:
    """Write each result to `directory`, and return the summaries by student."""
    digests = {staged.directory_name: staged.digest for staged in plan.download.submissions}
    attempts = [
        gb.Attempt(0, plan.download.assignment, student, digests[student], student, None)
        for student in plan.report.students_to_grade
    ]
    summaries = {}

    def store_results(_: gb.Gradebook, graded: GradedAttempts) -> None:
        for attempt, result in graded:
            _get_result_path(directory, attempt.student).write_bytes(msgspec.msgpack.encode(result))
            summaries[attempt.student] = build_summary(attempt, result)

    if attempts:
        spec = attach_baseline(gradebook.course, spec, backend)
    if errors := grade_attempts(
        gradebook, spec, attempts, backend, store_results, progress=progress
    ):
        raise GradingError(" ".join(errors))
    return summaries


def _compute_version(gradebook: gb.Gradebook, spec: GradingSpec, plan: CollectionPlan) -> str:
    students = sorted(s for group in plan.report.students_by_change.values() for s in group)
    attempts = load_attempts_by_student(gradebook, plan.download.assignment, students)
    facts = [(a.id, a.submitted_at, a.is_reported_late) for own in attempts.values() for a in own]
    return gb.compute_short_hash(f"{spec.digest} {facts}")


def _select_published_students(
    gradebook: gb.Gradebook, changes: Sequence[gb.ScoreChange]
) -> dict[str, list[str]]:
    published: Mapping[str, set[str]] = {
        name: load_published_students(gradebook, name) for name in {c.assignment for c in changes}
    }
    selected: dict[str, list[str]] = {}
    for change in changes:
        if change.student in published[change.assignment]:
            selected.setdefault(change.assignment, []).append(change.student)
    return selected


def _load_preview(course: Course, assignment: str, preview_id: str) -> CollectionPreview:
    if re.fullmatch("[0-9a-f]{12}", preview_id):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            data = (_get_previews_directory(course) / preview_id / _PREVIEW_FILE_NAME).read_bytes()
            preview = msgspec.msgpack.decode(data, type=CollectionPreview)
            if preview.plan.download.assignment == assignment:
                return preview
    raise NotFoundError(
        f"{assignment} has no preview {preview_id[:40]!r}. It may have been applied, or have "
        "expired. Preview the download again."
    )


def _get_previews_directory(course: Course) -> Path:
    return course.state_directory / PREVIEWS_DIRECTORY_NAME


def _get_result_path(directory: Path, student: str) -> Path:
    return directory / f"{student}.result"


def _delete_expired_previews(course: Course) -> None:
    for directory in _get_previews_directory(course).glob("*"):
        with suppress(FileNotFoundError):
            if directory.stat().st_mtime < time.time() - MAX_PREVIEW_AGE_SECONDS:
                shutil.rmtree(directory)

"""Releases assignments and publishes grades. Neither needs a running service."""

import tempfile
import zipfile
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from bigrade.course import Course
from bigrade.exchange.archive import pack_files
from bigrade.exchange.course_identity import read_release_files
from bigrade.exchange.messages import PublicationResult
from bigrade.gradebook import (
    AssignmentDates,
    Gradebook,
    compute_short_hash,
    load_assignment_dates,
    load_assignment_grades,
    set_release_time,
)
from bigrade.gradebook.assignment_dates import find_renamed_assignment
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.publication import delete_publication, record_publication
from bigrade.gradebook.publication_previews import preview_publication
from bigrade.gradebook.publication_view import has_active_extension
from bigrade.gradebook.release_fetches import record_submitters
from bigrade.gradebook.release_store import get_snapshot_path, load_published_store
from bigrade.grading.backends.base import Backend
from bigrade.models.errors import ConflictError, NotFoundError
from bigrade.models.phrases import format_count
from bigrade.notebook.submission import compute_files_digest
from bigrade.reporting.messages.score_changes import format_score_change, format_score_changes
from bigrade.services.grading.execution import ProgressCallback, ignore_progress
from bigrade.services.grading.formatting import format_refresh
from bigrade.services.grading.freshness import regrade_earlier_assignments, regrade_stale_work
from bigrade.services.grading.preparation import prepare_grading_spec


def release_assignment(
    gradebook: Gradebook, assignment: str, digest: str | None = None
) -> AssignmentDates:
    """Open `assignment` with a snapshot of `assignments/<A>/`, which later builds do not change.

    `digest` is that of the caller's own copy of the directory, if any, and must match.
    """
    course = gradebook.course
    require_active_assignment(gradebook, assignment)
    prepare_grading_spec(gradebook, assignment)  # raises if it could not be graded
    files = read_release_files(course.get_release_directory(assignment))
    if digest not in (None, compute_files_digest(files)):
        raise ConflictError(
            f"assignments/{assignment} here differs from the one that the hub's course has. "
            "Bring the course on the hub up to date first, since that is what grades the work."
        )
    load_published_store(course, assignment)  # stores the version that is about to be replaced
    path = get_snapshot_path(course, assignment)
    if path.exists():  # fetches were not always recorded
        record_submitters(gradebook, assignment, get_release_version(course, assignment))
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as temporary:
        temporary.write(pack_files(files))
    # The service may run as another user. The parent directory is private.
    Path(temporary.name).chmod(0o644)
    Path(temporary.name).replace(path)
    load_published_store(course, assignment)  # so that the first submission does not wait for it
    set_release_time(gradebook, assignment, datetime.now(UTC))
    return load_assignment_dates(gradebook)[assignment]


def withdraw_assignment(gradebook: Gradebook, assignment: str) -> None:
    """Close `assignment` to fetching and submitting. Its attempts are kept."""
    require_released(gradebook, assignment)
    set_release_time(gradebook, assignment, None)


def require_released(gradebook: Gradebook, assignment: str) -> None:
    """Raise unless `assignment` is released. The error names none that is not open."""
    dates = load_assignment_dates(gradebook)
    open_names = [name for name, each in dates.items() if each.released_at and not each.is_removed]
    if assignment in open_names:
        return
    if (name := find_renamed_assignment(dates, assignment)) in open_names:
        raise NotFoundError(f"{assignment} is now called {name}. Use that name.")
    raise NotFoundError(f"{assignment[:100]!r} is not an assignment that is open.")


def read_released_archive(gradebook: Gradebook, assignment: str) -> bytes:
    require_released(gradebook, assignment)
    try:
        return get_snapshot_path(gradebook.course, assignment).read_bytes()
    except FileNotFoundError:
        raise NotFoundError(
            f"The released copy of {assignment} is lost from .bigrade/releases/, so it cannot be "
            "fetched until the instructor releases it again. Work can still be handed in."
        ) from None


def list_released_notebooks(course: Course, assignment: str) -> tuple[str, ...]:
    return _summarise_snapshot(course, assignment)[0]


def get_release_version(course: Course, assignment: str) -> str:
    """Return a tag of the released content. Releasing the same files again keeps it."""
    return _summarise_snapshot(course, assignment)[1]


def _summarise_snapshot(course: Course, assignment: str) -> tuple[tuple[str, ...], str]:
    path = get_snapshot_path(course, assignment)
    try:
        status = path.stat()
    except FileNotFoundError:  # only fetching needs the file, and it reports the loss
        return (), ""
    return _read_summary(path, (status.st_ino, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _read_summary(path: Path, signature: tuple[int, int]) -> tuple[tuple[str, ...], str]:
    """Return the notebooks and the version. Cached by `signature`, for every overview."""
    with zipfile.ZipFile(path) as archive:
        entries = [(entry.filename, entry.file_size, entry.CRC) for entry in archive.infolist()]
    names = (name for name, _, _ in entries if name.endswith(".ipynb") and "/" not in name)
    return tuple(n.removesuffix(".ipynb") for n in names), compute_short_hash(str(sorted(entries)))


def publish_grades(
    gradebook: Gradebook,
    assignment: str,
    backend: Backend | None = None,
    progress: ProgressCallback = ignore_progress,
) -> PublicationResult:
    """Show students their grades. A held total appears once resolved, without a second call.

    Stale work is regraded first, or held if there is no `backend`. Publishing confirms that
    regrade, since equal work would otherwise be published with different scores.
    """
    require_active_assignment(gradebook, assignment)
    earlier_reports = regrade_earlier_assignments(gradebook, [assignment], backend)
    report = regrade_stale_work(
        gradebook, assignment, backend, is_confirmed=True, progress=progress
    )
    with gradebook.write_transaction():
        stale = [g.student for g in load_assignment_grades(gradebook, assignment) if g.is_stale]
        shown_changes = preview_publication(gradebook, assignment, ())
        published = record_publication(gradebook, assignment)
        if not published:
            raise ConflictError(
                f"There is no graded work on {assignment} to publish. "
                f"For work that you put in submitted/, run `bigrade grade {assignment}` first."
            )
    grades = [each.grade for each in published]
    shown = {each.grade.student for each in published if each.has_visible_total}
    score_lines = format_score_changes(
        [change for each in (*earlier_reports, report) for change in each.score_changes]
    )
    if shown_changes:
        score_lines.append(
            f"Newer attempts change {format_count(len(shown_changes), 'published score')}:"
        )
        score_lines += (f"  {format_score_change(change)}" for change in shown_changes)
    return PublicationResult(
        assignment,
        len(shown),
        held_students=tuple(grade.student for grade in grades if grade.is_held),
        extended_students=tuple(grade.student for grade in grades if has_active_extension(grade)),
        stale_students=tuple(stale),
        refresh_lines=tuple(format_refresh(report, lists_scores=False)),
        score_change_lines=tuple(score_lines),
    )


def unpublish_grades(gradebook: Gradebook, assignment: str) -> None:
    delete_publication(gradebook, gradebook.course.require_assignment(assignment))

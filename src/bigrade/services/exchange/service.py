"""The server side of the exchange. The caller must have checked the user's role."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs

from bigrade.course import Course
from bigrade.exchange.archive import unpack_files
from bigrade.exchange.course_identity import get_course_location
from bigrade.exchange.messages import (
    AssignmentListing,
    Overview,
    PublicationResult,
    Receipt,
    ReleaseResult,
    SubmissionList,
    SubmissionRequirements,
)
from bigrade.gradebook import (
    Attempt,
    Gradebook,
    load_assignment_dates,
    load_assignment_grades,
    load_attempts,
    load_submission,
    resolve_student_ids,
    submit_attempt,
)
from bigrade.gradebook.release_store import load_cell_history, load_published_store
from bigrade.gradebook.scoring.late_policy import compute_lateness, get_first_submission_time
from bigrade.gradebook.submission_store import restore_files
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.factory import create_backend
from bigrade.models.errors import LimitExceededError, NotFoundError
from bigrade.notebook.files.released import ReleaseIndex
from bigrade.reporting.messages.baseline import format_solution_warnings
from bigrade.reporting.rendering.feedback import FeedbackRenderer
from bigrade.services.exchange import releases
from bigrade.services.exchange.copy_updates import record_copy_version
from bigrade.services.exchange.feedback_version import compute_feedback_version
from bigrade.services.exchange.intake import (
    FileUpload,
    PreparedSubmission,
    Upload,
    prepare_submission,
)
from bigrade.services.exchange.receipts import build_receipt, build_receipt_text
from bigrade.services.exchange.student_progress import AssignmentProgress, load_progress
from bigrade.services.grading.solution_check import check_solution

MAX_ATTEMPTS = 200  # by one student on one assignment

_gradebooks: dict[Path, Gradebook] = {}


def open_local_exchange(root: Path, login: str) -> "ExchangeService":
    """Return the exchange of the course at `root`, for nbgrader's plugins away from a hub.

    The gradebook is cached, because formgrader opens an exchange on every request.
    """
    course, gradebook = Course.load(root), _gradebooks.get(root)
    if gradebook is None or gradebook.course != course:
        gradebook = _gradebooks[root] = Gradebook(course)
    return ExchangeService(gradebook, resolve_student_ids(gradebook, [login]).get(login, login))


class ExchangeService:
    """Implements the `Exchange` protocol for one user."""

    def __init__(self, gradebook: Gradebook, student: str) -> None:
        self.gradebook, self.course, self.student = gradebook, gradebook.course, student

    def get_overview(self) -> Overview:
        with self.gradebook.read_transaction():
            progress = load_progress(self.gradebook, self.student)
            names = load_assignment_dates(self.gradebook).keys()
            return Overview(tuple(self._build_listing(each, names) for each in progress))

    def _build_listing(
        self, progress: AssignmentProgress, used_names: Container[str]
    ) -> AssignmentListing:
        assignment, is_open = progress.assignment, progress.dates.released_at is not None
        notebooks = releases.list_released_notebooks(self.course, assignment) if is_open else ()
        receipts = tuple(
            structs.replace(r, feedback_version=self._compute_feedback_version(progress, r.number))
            for r in progress.receipts
        )
        former_names = tuple(name for name in progress.dates.former_names if name not in used_names)
        return AssignmentListing(assignment, is_open, notebooks, receipts, former_names)

    def _compute_feedback_version(self, progress: AssignmentProgress, number: int) -> str | None:
        """Return a tag that changes with attempt `number`'s feedback, without rendering it."""
        if progress.published_grade and number == progress.graded_attempt_number:
            return compute_feedback_version(self.gradebook, progress.published_grade)
        if number in progress.early_result_numbers:
            return progress.attempts[number - 1].result_id
        return None

    def fetch_assignment(self, assignment: str) -> dict[str, bytes]:
        return unpack_files(releases.read_released_archive(self.gradebook, assignment))

    def get_requirements(self, assignment: str) -> SubmissionRequirements:
        release = self.load_release_index(assignment)
        notebooks = releases.list_released_notebooks(self.course, assignment)
        limits = self.course.settings.get_limits(assignment)
        obsolete_hashes = load_cell_history(self.course, assignment).obsolete_hashes
        return SubmissionRequirements(self.student, limits, notebooks, release, obsolete_hashes)

    def set_copy_version(self, assignment: str, version: str | None) -> None:
        record_copy_version(self.gradebook, assignment, self.student, version)

    def load_release_index(self, assignment: str) -> ReleaseIndex:
        """Return the files that have been released for `assignment`, which must be open."""
        releases.require_released(self.gradebook, assignment)
        return load_published_store(self.course, assignment).index

    def submit_attempt(
        self,
        assignment: str,
        files: Mapping[str, bytes],
        saved_at: datetime | None = None,
        skipped_files: Sequence[str] = (),
        now: datetime | None = None,
        *,
        copies: Mapping[str, str] | None = None,
    ) -> Receipt:
        """Return the receipt once `files` are on disk. `now` is when their last byte arrived."""
        upload = FileUpload(files, copies or {})
        return self.submit_upload(assignment, upload, saved_at, skipped_files, now)

    def submit_upload(
        self,
        assignment: str,
        upload: Upload,
        saved_at: datetime | None,
        skipped_files: Sequence[str],
        now: datetime | None,
        prepare: Callable[[Course, str, str, Upload], PreparedSubmission] = prepare_submission,
    ) -> Receipt:
        """As `submit_attempt`. `prepare` does the work whose cost the uploader controls."""
        now = now or datetime.now(UTC)
        with self.gradebook.read_transaction():
            releases.require_released(self.gradebook, assignment)
            attempt_count = len(load_attempts(self.gradebook, assignment, [self.student]))
        if attempt_count >= MAX_ATTEMPTS:
            raise LimitExceededError(f"The limit is {MAX_ATTEMPTS} attempts. Ask your instructor.")
        prepared = prepare(self.course, assignment, self.student, upload)
        skipped_files = [*skipped_files, *prepared.skipped_files]
        attempt = submit_attempt(
            self.gradebook,
            assignment,
            prepared.submission,
            now,
            build_receipt_text(self.course, prepared.inspection, skipped_files, saved_at, now),
            is_blank_or_unreadable=prepared.inspection.is_blank_or_unreadable,
        )
        (progress,) = load_progress(self.gradebook, attempt.student, assignment)
        return progress.receipts[[each.id for each in progress.attempts].index(attempt.id)]

    def fetch_feedback(self, assignment: str, number: int) -> dict[str, str]:
        """Return an HTML page for each notebook of attempt `number`."""
        renderer = FeedbackRenderer(self.gradebook, assignment)
        with self.gradebook.read_transaction():
            for progress in load_progress(self.gradebook, self.student, assignment):
                if progress.published_grade and number == progress.graded_attempt_number:
                    return renderer.render_grade(progress.published_grade)
                if number in progress.early_result_numbers:
                    return renderer.render_attempt(progress.attempts[number - 1])
        raise NotFoundError("There is no feedback on that attempt yet.")

    def list_submissions(self) -> SubmissionList:
        """Return the receipts of all students, without their remarks."""
        attempts_by_key: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        with self.gradebook.read_transaction():
            grades = load_assignment_grades(self.gradebook)
            for attempt in load_attempts(self.gradebook):
                attempts_by_key[attempt.assignment, attempt.student].append(attempt)
        due_dates = {(grade.assignment, grade.student): grade.due for grade in grades}
        policy, receipts = self.course.settings.late, []
        for key, attempts in sorted(attempts_by_key.items()):
            for number, attempt in enumerate(attempts, 1):
                time = get_first_submission_time(attempt, attempts)
                lateness = compute_lateness(time, due_dates.get(key), policy, 0)
                receipt = build_receipt(self.course, attempt, number, lateness)
                receipts.append(structs.replace(receipt, remarks=()))
        return SubmissionList(get_course_location(self.course.root), tuple(receipts))

    def fetch_attempt(self, assignment: str, student: str, number: int) -> dict[str, bytes]:
        """Return the files of attempt `number`, as they were submitted."""
        student_ids = resolve_student_ids(self.gradebook, [student]).values()
        attempts = load_attempts(self.gradebook, assignment, student_ids)
        if not 1 <= number <= len(attempts):
            raise NotFoundError("There is no such attempt.")
        return restore_files(self.course, load_submission(self.gradebook, attempts[number - 1]))

    def release_assignment(
        self, assignment: str, digest: str | None = None, backend: Backend | None = None
    ) -> ReleaseResult:
        """Release `assignment`, then grade its solution on `backend` or on a temporary one."""
        releases.release_assignment(self.gradebook, assignment, digest)
        scheduler = self.course.settings.scheduler
        with nullcontext(backend) if backend else create_backend(scheduler) as open_backend:
            solution_check = check_solution(self.course, assignment, open_backend)
        return ReleaseResult(tuple(format_solution_warnings(solution_check)))

    def withdraw_assignment(self, assignment: str) -> None:
        releases.withdraw_assignment(self.gradebook, assignment)

    def publish_grades(self, assignment: str, backend: Backend | None = None) -> PublicationResult:
        """Regrade stale work on `backend` or on a temporary one, then publish `assignment`."""
        scheduler = self.course.settings.scheduler
        with nullcontext(backend) if backend else create_backend(scheduler) as open_backend:
            return releases.publish_grades(self.gradebook, assignment, open_backend)

"""Records a Canvas or Moodle download of submissions, for a course without a hub."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import IO, Literal

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.course.dates import parse_datetime
from bigrade.exchange.archive import get_entry_path
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.attempt_recording import (
    StagedSubmission,
    find_matching_attempt,
    load_attempts_by_student,
    resolve_reported_lateness,
)
from bigrade.gradebook.collection_recording import StagedDownload, record_collection
from bigrade.gradebook.release_store import load_release_store
from bigrade.gradebook.submission_times import set_submission_time
from bigrade.gradebook.uploads import stage_submission
from bigrade.models.errors import ConflictError, ValidationError
from bigrade.models.phrases import format_count
from bigrade.notebook.submission import Submission
from bigrade.services.lms.assignment_detection import UNKNOWN_ASSIGNMENT, AssignmentDetector
from bigrade.services.lms.download_archive import (
    SkippedFile,
    group_entries,
    open_download,
    read_student_files,
)
from bigrade.services.lms.downloads import RosterIndex, Submitter, Worksheet, has_time_of_day
from bigrade.services.term.roster import resolve_student_id

MAX_SAMPLE_SIZE = 50  # students whose files decide which assignment a download is for

# How a submission compares with the student's last attempt. The last four have the same files:
# "sent again" with a later time, "dated" with a first or earlier time, "corrected" on request.
SubmissionChange = Literal[
    "new", "changed", "unchanged", "sent again", "dated", "corrected", "reported late"
]


@dataclass(frozen=True)
class CollectionOptions:
    worksheet_data: bytes | None = None
    correct_times: bool = False  # replace the recorded times of the same files
    accept_mismatch: bool = False  # take files that seem to be another assignment's
    file_name: str = "download.zip"


@dataclass
class CollectionReport:
    assignment: str
    unmatched_files: list[SkippedFile]  # that belong to no student on the roster
    has_unmatched_submitters: bool
    unused_worksheet_rows: list[str]
    rejected_files: list[SkippedFile] = field(default_factory=list)  # invalid, or past a limit
    students_by_change: dict[SubmissionChange, list[str]] = field(default_factory=dict)
    undated_count: int = 0  # not counting `undated_late_students`
    undated_late_students: list[str] = field(default_factory=list)  # the LMS reports them as late
    # Their files add an attempt. Those who already have one may have a score that will move.
    students_to_grade: list[str] = field(default_factory=list)
    resubmitted_students: list[str] = field(default_factory=list)
    score_changes: list[gb.ScoreChange] = field(default_factory=list)


@dataclass(frozen=True)
class CollectionPlan:
    download: StagedDownload
    report: CollectionReport


@dataclass(frozen=True)
class SubmissionTimeUpdate:
    assignment: str
    student: str
    time: datetime
    attempt_number: int
    attempt_count: int
    score_changes: list[gb.ScoreChange]


DEFAULT_OPTIONS = CollectionOptions()


def collect_submissions(
    gradebook: gb.Gradebook,
    assignment: str,
    download: IO[bytes],
    options: CollectionOptions = DEFAULT_OPTIONS,
) -> CollectionReport:
    """Record an attempt for each student whose files in `download` are new. It grades nothing."""
    plan = plan_collection(gradebook, assignment, download, options)
    with gb.track_score_changes(f"collected {assignment}") as action:
        record_collection(gradebook, plan.download)
    plan.report.score_changes = gb.load_score_changes(gradebook, action)
    return plan.report


def plan_collection(
    gradebook: gb.Gradebook, assignment: str, download: IO[bytes], options: CollectionOptions
) -> CollectionPlan:
    """Read `download` and store its new files, without recording an attempt.

    The times in a zip are those of its creation, so only a worksheet gives submission times.
    """
    course = gradebook.course
    require_active_assignment(gradebook, assignment)
    if not (roster := gb.load_students(gradebook)):
        raise ConflictError("A download has no logins in it, so import the roster first.")
    if options.correct_times and not options.worksheet_data:
        raise ValidationError("To correct times, give a worksheet.")
    roster_index, worksheet = RosterIndex(roster), Worksheet()
    if options.worksheet_data:
        worksheet = roster_index.parse_worksheet(options.worksheet_data, course.settings.zone)
    store, limits = load_release_store(course, assignment), course.settings.get_limits(assignment)
    released_names = {path.name for path in course.get_release_directory(assignment).glob("*")}
    with open_download(download) as archive:
        entries, unmatched_files = group_entries(archive, store.index)

        def read_files(submitter: Submitter) -> tuple[dict[str, bytes], list[SkippedFile]]:
            own_entries = entries[submitter]
            return read_student_files(archive, own_entries, released_names, limits, store.index)

        if not options.accept_mismatch:
            _require_same_assignment(course, assignment, list(entries), lambda s: read_files(s)[0])
        students, unmatched_reasons = roster_index.match_submitters(entries, worksheet)
        unmatched_files += [
            SkippedFile(get_entry_path(entry), reason)
            for submitter, reason in unmatched_reasons.items()
            for _, entry in entries[submitter]
        ]
        unused_rows = worksheet.list_unused_rows(students)
        report = CollectionReport(assignment, unmatched_files, bool(unmatched_reasons), unused_rows)
        gb.import_submissions(gradebook, assignment)  # a directory may hold the last attempt
        attempts_by_student = load_attempts_by_student(gradebook, assignment, students.values())
        submissions = []
        for submitter, student in students.items():
            files, rejected_files = read_files(submitter)
            report.rejected_files += rejected_files
            staged = stage_submission(
                course,
                Submission(student, files),
                worksheet.find_submission_time(submitter, student),
                store,
                is_reported_late=worksheet.find_reported_lateness(submitter, student),
            )
            attempts = attempts_by_student[student]
            change = _classify_change(attempts, staged, options.correct_times)
            _add_to_report(report, attempts, staged, change)
            if change != "unchanged":
                submissions.append(staged)
    corrected = frozenset(report.students_by_change.get("corrected", ()))
    file_name = "".join(filter(str.isprintable, options.file_name))[:200]
    return CollectionPlan(StagedDownload(assignment, file_name, submissions, corrected), report)


def update_submission_time(
    gradebook: gb.Gradebook, assignment: str, login_or_email: str, time_text: str
) -> SubmissionTimeUpdate:
    """Give or correct the submission time of one student's collected work."""
    require_active_assignment(gradebook, assignment)
    student = resolve_student_id(gradebook, login_or_email)
    # Without a reference time, a date that needs one is refused: "Friday" would be the next one.
    time = parse_datetime(time_text, gradebook.course.settings.zone).astimezone(UTC)
    if not has_time_of_day(time_text):
        raise ValidationError(f"{time_text!r} has no time of day, so it may or may not be late.")
    with gb.track_score_changes(f"gave a submission time on {assignment}") as action:
        number, count = set_submission_time(gradebook, assignment, student, time)
    score_changes = gb.load_score_changes(gradebook, action)
    return SubmissionTimeUpdate(assignment, student, time, number, count, score_changes)


def _require_same_assignment(
    course: Course,
    assignment: str,
    submitters: Sequence[Submitter],
    read_files: Callable[[Submitter], dict[str, bytes]],
) -> None:
    """Raise `ConflictError` if half of a sample of `submitters` sent another assignment's files."""
    detector = AssignmentDetector(course, assignment)
    sample = submitters[:: 1 + len(submitters) // (MAX_SAMPLE_SIZE + 1)]
    detected = [detector.detect_assignment(read_files(submitter)) for submitter in sample]
    others = Counter(name for name in detected if name is not None and name != assignment)
    if others.total() <= detected.count(assignment) or 2 * others.total() < len(sample):
        return
    ((name, count),) = others.most_common(1)
    label = "an assignment that is not in this course" if name == UNKNOWN_ASSIGNMENT else name
    raise ConflictError(
        f"Nothing was collected: this download seems to be {label}, not {assignment}, by the files "
        f"of {count} of {format_count(len(sample), 'student')} examined. "
        f"If it is {assignment}, collect it with --accept-mismatch, or tick that box on the page."
    )


def _classify_change(
    attempts: Sequence[gb.Attempt], staged: StagedSubmission, correct_times: bool
) -> SubmissionChange:
    if not attempts:
        return "new"
    last_attempt, time = attempts[-1], staged.submitted_at
    if last_attempt.digest != staged.digest:
        return "changed"
    if time and correct_times:
        return "corrected"
    last_time = last_attempt.submitted_at
    if not (time or last_time) and last_attempt.is_reported_late is None:
        return "reported late" if staged.is_reported_late else "unchanged"
    if time is None or time == last_time:
        return "unchanged"
    return "sent again" if last_time and last_time < time else "dated"


def _add_to_report(
    report: CollectionReport,
    attempts: Sequence[gb.Attempt],
    staged: StagedSubmission,
    change: SubmissionChange,
) -> None:
    student = staged.directory_name
    report.students_by_change.setdefault(change, []).append(student)
    if change not in ("unchanged", "corrected") and not find_matching_attempt(staged, attempts):
        report.students_to_grade.append(student)
        if attempts:
            report.resubmitted_students.append(student)
    is_dated = any(each.submitted_at for each in attempts if each.digest == staged.digest)
    if staged.submitted_at or is_dated:
        return
    if resolve_reported_lateness(staged, attempts):
        report.undated_late_students.append(student)
    else:
        report.undated_count += 1

"""Reads and sets deadlines, extensions and excusals."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.course.dates import format_datetime, parse_datetime
from bigrade.gradebook.assignment_removal import list_active_assignments, require_active_assignment
from bigrade.gradebook.overrides import StudentOverride, load_student_overrides
from bigrade.models.errors import ValidationError
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.term.roster import resolve_student_id


@dataclass(frozen=True)
class Deadline:
    assignment: str
    due: datetime | None
    is_overridden: bool  # set by `bigrade due` or in formgrader
    configured_due: datetime | None  # in course_config.py


@dataclass(frozen=True)
class DeadlineOverview:
    deadlines: list[Deadline]
    overrides: list[StudentOverride]


@dataclass(frozen=True)
class DeadlineUpdate:
    deadline: Deadline
    is_past: bool
    score_changes: list[gb.ScoreChange]


@dataclass(frozen=True)
class ExtensionUpdate:
    assignment: str
    student: str
    extended_due: datetime | None  # None if the extension was removed
    has_deadline: bool
    score_changes: list[gb.ScoreChange]


@dataclass(frozen=True)
class ExcusalUpdate:
    assignment: str
    student: str
    is_excused: bool
    score_changes: list[gb.ScoreChange]


def load_deadline_overview(
    gradebook: gb.Gradebook, assignment: str | None = None
) -> DeadlineOverview:
    """Return the deadlines and student overrides of `assignment`, or of all if it is None."""
    assignments = list_active_assignments(gradebook)
    if assignment:
        assignments = [require_active_assignment(gradebook, assignment)]
    with gradebook.read_transaction():
        return DeadlineOverview(
            _load_deadlines(gradebook, *assignments),
            load_student_overrides(gradebook, assignment or None),
        )


def set_deadline(gradebook: gb.Gradebook, assignment: str, due_text: str | None) -> DeadlineUpdate:
    """Override the date in course_config.py, or remove the override if `due_text` is None."""
    due = _parse_due(gradebook.course, due_text)
    with _track_score_changes(
        gradebook, assignment, f"changed the deadline of {assignment}"
    ) as score_changes:
        gb.set_due_date(gradebook, assignment, due)
    (deadline,) = _load_deadlines(gradebook, assignment)
    return DeadlineUpdate(deadline, bool(due and due < datetime.now(UTC)), score_changes)


def set_extension(
    gradebook: gb.Gradebook, assignment: str, login_or_email: str, due_text: str | None
) -> ExtensionUpdate:
    """Give one student a later deadline, or remove their extension if `due_text` is None."""
    extended_due = _parse_due(gradebook.course, due_text)
    student = resolve_student_id(gradebook, login_or_email)
    with _track_score_changes(
        gradebook, assignment, f"changed an extension on {assignment}"
    ) as score_changes:
        due = gb.load_assignment_dates(gradebook)[assignment].due
        if extended_due and due and extended_due <= due:
            zone = gradebook.course.settings.zone
            raise ValidationError(
                f"{format_local_and_utc(extended_due, zone)} is no extension: "
                f"{assignment} is due {format_local_and_utc(due, zone)}."
            )
        gb.set_extension(gradebook, assignment, student, extended_due)
    return ExtensionUpdate(assignment, student, extended_due, due is not None, score_changes)


def set_excused(
    gradebook: gb.Gradebook, assignment: str, login_or_email: str, is_excused: bool = True
) -> ExcusalUpdate:
    student = resolve_student_id(gradebook, login_or_email)
    with _track_score_changes(
        gradebook, assignment, f"changed an excusal from {assignment}"
    ) as score_changes:
        gb.set_excused(gradebook, assignment, student, is_excused)
    return ExcusalUpdate(assignment, student, is_excused, score_changes)


def format_local_and_utc(time: datetime, zone: tzinfo) -> str:
    """Format `time` in `zone` and in UTC, so that the user can see a mistake in either."""
    local_text, utc_text = format_datetime(time, zone), format_datetime(time, UTC)
    return local_text if local_text == utc_text else f"{local_text} ({utc_text.partition(' ')[2]})"


@contextmanager
def _track_score_changes(
    gradebook: gb.Gradebook, assignment: str, cause: str
) -> Iterator[list[gb.ScoreChange]]:
    """Run the block in a write transaction, and fill the yielded list when the block ends."""
    if not gb.load_questions(gradebook, require_active_assignment(gradebook, assignment)):
        prepare_grading_spec(gradebook, assignment)
    score_changes: list[gb.ScoreChange] = []
    with gradebook.write_transaction(), gb.track_score_changes(cause) as action:
        yield score_changes
        score_changes += gb.load_score_changes(gradebook, action)


def _load_deadlines(gradebook: gb.Gradebook, *assignments: str) -> list[Deadline]:
    dates_by_assignment = gb.load_assignment_dates(gradebook)
    deadlines = []
    for assignment in assignments:
        dates = dates_by_assignment.get(assignment, gb.AssignmentDates())
        configured_due = gradebook.configured_due_dates.get(assignment)
        deadlines.append(Deadline(assignment, dates.due, dates.is_due_overridden, configured_due))
    return deadlines


def _parse_due(course: Course, text: str | None) -> datetime | None:
    return None if text is None else parse_datetime(text, course.settings.zone, datetime.now(UTC))

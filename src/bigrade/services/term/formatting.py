"""Formats the results of the term's use cases as the lines that commands and pages both show.

They list no moved scores: a command appends those, and the layout of a page tabulates them.
"""

from collections import Counter
from datetime import tzinfo
from typing import get_args

from bigrade.course import LatePolicy
from bigrade.course.dates import format_datetime
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.gradebook import StudentRecord
from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.services.lms.roster_file import get_details, get_field_label
from bigrade.services.term.archive import (
    DATABASE_NAME,
    CreatedArchive,
    RestoredArchive,
    format_megabytes,
)
from bigrade.services.term.course_copy import CreatedTerm
from bigrade.services.term.deadlines import (
    Deadline,
    DeadlineOverview,
    DeadlineUpdate,
    ExcusalUpdate,
    ExtensionUpdate,
    format_local_and_utc,
)
from bigrade.services.term.late_policy_editor import LatePolicyUpdate
from bigrade.services.term.roster import (
    ChangeKind,
    RosterChange,
    RosterImport,
    StudentAddition,
    get_full_name,
)

ATTEMPT_POLICY_LABELS = {
    "better": "the better of the last on time and the last late",
    "last": "the last",
    "last_on_time": "the last on time",
    "best": "the best",
}


def format_roster_import(result: RosterImport) -> list[str]:
    lines = [_format_change(change) for change in result.changes if change.kind != "unchanged"]
    counts = Counter(change.kind for change in result.changes)
    totals = ", ".join(f"{counts[kind]:,} {kind}" for kind in get_args(ChangeKind) if counts[kind])
    students = format_count(counts.total() - counts["dropped"], "student")
    lines.append(f"Read {students}, by {result.id_heading}: {totals}.")
    if result.absent_students:
        absent = format_truncated_list(result.absent_students)
        lines.append(f"Not in the file, and still enrolled: {absent}.")
    if result.unlisted_students:
        unlisted = format_truncated_list(result.unlisted_students)
        lines.append(f"Not on the roster, so any work of theirs needs review: {unlisted}.")
    if result.is_dry_run:
        lines.append("This was a dry run: nothing has changed.")
    return lines


def format_student_addition(result: StudentAddition) -> list[str]:
    lines = [_format_change(result.change)]
    if result.starts_roster:
        lines.append("This starts the roster: work from anyone who is not on it needs review.")
    return lines


def format_student_drop(student: str) -> list[str]:
    return [f"Dropped {student}. Their work is kept."]


def _format_change(change: RosterChange) -> str:
    if change.old_record and change.kind in ("updated", "unchanged"):
        details = _format_field_differences(change.old_record, change.new_record)
    else:
        details = get_full_name(change.new_record)
    summary = f"{change.kind.capitalize()} {change.new_record.id}"
    return f"{summary}: {details}" if details else summary


def _format_field_differences(old: StudentRecord, new: StudentRecord) -> str:
    old_values, new_values = (get_details(record) | record.lms for record in (old, new))
    return "; ".join(
        f"{get_field_label(field)} {old_values.get(field) or '(none)'} -> {value}"
        for field, value in new_values.items()
        if value != old_values.get(field)
    )


def format_deadline_overview(overview: DeadlineOverview, zone: tzinfo) -> list[str]:
    """Return each deadline and its source, followed by its extensions and excusals."""
    lines = []
    for deadline in overview.deadlines:
        lines += _format_deadline(deadline, zone)
        for override in overview.overrides:
            if override.assignment != deadline.assignment:
                continue
            if override.is_excused:
                lines.append(f"{override.student} is excused.")
            if override.extended_due:
                due = format_local_and_utc(override.extended_due, zone)
                lines.append(
                    f"{override.student} has until {due}."
                    if override.is_extension_effective
                    else f"{override.student}'s extension until {due} has no effect: "
                    "it is not after the deadline."
                )
    return lines


def format_deadline_update(update: DeadlineUpdate, zone: tzinfo) -> list[str]:
    lines = _format_deadline(update.deadline, zone)
    if update.is_past:
        lines.append("That is in the past.")
    return lines


def format_extension_update(update: ExtensionUpdate, zone: tzinfo) -> list[str]:
    if update.extended_due is None:
        lines = [f"{update.student} has no extension on {update.assignment} now."]
    else:
        due = format_local_and_utc(update.extended_due, zone)
        lines = [f"{update.student} has until {due} for {update.assignment}."]
        if not update.has_deadline:
            lines.append(f"{update.assignment} has no deadline yet, so nobody is late.")
    return lines


def format_excusal_update(update: ExcusalUpdate) -> list[str]:
    state = "excused" if update.is_excused else "not excused"
    return [f"{update.student} is {state} from {update.assignment}."]


def _format_deadline(deadline: Deadline, zone: tzinfo) -> list[str]:
    if deadline.due is None:
        return [f"{deadline.assignment} has no deadline."]
    if not deadline.is_overridden:
        source = f"That date is from {CONFIG_FILE_NAME}."
    elif deadline.configured_due:
        configured_due = format_datetime(deadline.configured_due, zone)
        source = f"This overrides {configured_due} in {CONFIG_FILE_NAME}."
    else:
        source = f"It is stored in the gradebook, not in {CONFIG_FILE_NAME}."
    return [f"{deadline.assignment} is due {format_local_and_utc(deadline.due, zone)}.", source]


def format_late_policy(policy: LatePolicy) -> list[str]:
    cutoff = "none" if policy.cutoff_days is None else f"{policy.cutoff_days:g} days"
    return [
        f"Each day begun costs {policy.percent_per_day:g}%, "
        f"after {policy.grace_minutes:g} minutes of grace.",
        f"Cut-off: {cutoff}. Slip days: {policy.slip_days}.",
        f"The attempt that counts is {ATTEMPT_POLICY_LABELS[policy.attempt]}.",
    ]


def format_late_policy_update(update: LatePolicyUpdate) -> list[str]:
    return [*format_late_policy(update.policy), f"Saved in {CONFIG_FILE_NAME}."]


def format_created_archive(archive: CreatedArchive) -> list[str]:
    files, size = format_count(archive.file_count, "file"), format_megabytes(archive.size_bytes)
    lines = [
        f"Archived {archive.course_id} to {archive.path}: {files}, {size}.",
        "It holds the solutions, the secret and the students' records, so keep it private.",
    ]
    if archive.skipped_paths:
        skipped = format_truncated_list(archive.skipped_paths)
        lines.append(f"Left out, as links or special files: {skipped}.")
    return lines


def format_restored_archive(result: RestoredArchive) -> list[str]:
    time = f"{result.archived_at:%Y-%m-%d %H:%M} UTC"
    lines = [f"Restored {result.course_id}, as it was at {time}, to {result.directory}."]
    if result.was_database_reset:
        lines.append(f"Its gradebook is now {DATABASE_NAME} there, and {CONFIG_FILE_NAME} says so.")
    return lines


def format_created_term(term: CreatedTerm) -> list[str]:
    lines = [f"Started {term.course_id} in {term.directory}, with no students and a new secret."]
    if term.cleared_settings:
        lines.append(f"Cleared in its {CONFIG_FILE_NAME}: {', '.join(term.cleared_settings)}.")
    if term.skipped_paths:
        lines.append(f"Not copied: {format_truncated_list(term.skipped_paths, 200)}.")
    lines.append("Next: check its staff and deadlines, run `bigrade build`, and import the roster.")
    return lines

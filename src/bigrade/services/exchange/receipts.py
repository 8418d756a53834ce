"""Builds receipts. Their sentences are data: the gradebook stores them and clients print them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from bigrade.course import Course
from bigrade.course.dates import format_datetime
from bigrade.exchange.messages import MAX_SKIPPED_FILES, Receipt
from bigrade.gradebook import Attempt
from bigrade.gradebook.scoring.attempt_selection import has_work
from bigrade.gradebook.scoring.late_policy import SECONDS_PER_DAY, Lateness
from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.services.exchange.inspection import Inspection

EPOCH = datetime.fromtimestamp(0, UTC)  # stands for the time of an undated attempt

_SET_ASIDE_REMARK = "Your earlier attempt stands: this one does not replace it."
_UNREADABLE_REMARK = "This cannot be graded as it is. Put it right and submit again."
_UNCHECKED_REMARK = (
    "It could not be checked for unanswered questions at once. It will be graded as usual."
)
_STATUS_REMARKS = {
    "answered": None,
    "blank": "No question is answered. Save your notebook and submit again.",
    "unreadable": _UNREADABLE_REMARK,
    "incomplete": "Part of this cannot be graded as it is. Put it right and submit it all again.",
    "unchecked": _UNCHECKED_REMARK,
}
_NO_WORK_REMARKS = {_STATUS_REMARKS["blank"], _STATUS_REMARKS["unreadable"]}


def build_receipts(
    course: Course, attempts: Sequence[Attempt], latenesses: Sequence[Lateness]
) -> list[Receipt]:
    """Return the receipts of one student's `attempts` at an assignment, in order."""
    receipts, has_earlier_work = [], False
    for number, (attempt, lateness) in enumerate(zip(attempts, latenesses, strict=True), 1):
        is_set_aside = has_earlier_work and not has_work(attempt)
        receipts.append(build_receipt(course, attempt, number, lateness, is_set_aside))
        has_earlier_work = has_earlier_work or has_work(attempt)
    return receipts


def build_receipt(
    course: Course, attempt: Attempt, number: int, lateness: Lateness, is_set_aside: bool = False
) -> Receipt:
    """Return the receipt of `attempt`, the student's `number`th. Lateness is not stored."""
    time = attempt.submitted_at
    time_text = _format_time(course, time) if time else "undated"
    lines = (attempt.receipt_text or "").splitlines()
    if not has_work(attempt) and not _NO_WORK_REMARKS.intersection(lines[:1]):
        # Only grading found that out: the attempt was collected, or its inspection timed out.
        lines = [_UNREADABLE_REMARK, *(line for line in lines if line != _UNCHECKED_REMARK)]
    if is_set_aside:
        remarks: list[str | None] = [lines[0], _SET_ASIDE_REMARK, *lines[1:]]
    else:
        remarks = [format_lateness(lateness), *lines]
    return Receipt(
        attempt.assignment,
        attempt.student,
        number,
        time or EPOCH,
        attempt.digest,
        f"Attempt {number}, {time_text}, receipt {attempt.digest[:12]}.",
        lateness.days > 0,
        tuple(filter(None, remarks)),
    )


def build_receipt_text(
    course: Course,
    inspection: Inspection,
    skipped_files: Sequence[str],
    saved_at: datetime | None,
    now: datetime,
) -> str:
    """Return the remarks to store with an attempt. The client gives `skipped_files`, `saved_at`."""
    remarks = format_inspection(inspection)
    for text in skipped_files[:MAX_SKIPPED_FILES]:
        remarks.append(f"Left out: {' '.join(text.split())[:200]}.")
    if saved_at:
        remarks.append(format_save_time(course, saved_at, now))
    return "\n".join(remarks)


def format_inspection(inspection: Inspection) -> list[str]:
    remarks = [remark] if (remark := _STATUS_REMARKS[inspection.status]) else []
    remarks += [f"{path} is taken to be {name}." for path, name in inspection.renamed_notebooks]
    remarks += [f"Check: {note[:300]}." for note in inspection.notes]
    if inspection.replaced_files:
        remarks.append(
            f"Changed but not editable: {format_truncated_list(inspection.replaced_files)}. "
            "Your copy will be replaced by the released one for grading."
        )
    if inspection.unanswered:
        remarks.append(f"Unanswered: {', '.join(inspection.unanswered)}.")
    return remarks


def format_save_time(course: Course, saved_at: datetime, now: datetime) -> str:
    """Describe `saved_at`. The client reports it, so it must not affect lateness."""
    age = format_duration(max(0, (now - saved_at).total_seconds()))
    return f"Last saved {age} before, {_format_time(course, saved_at)}; later edits are not in it."


def format_lateness(lateness: Lateness) -> str | None:
    """Describe the cost of `lateness`. Return None for an attempt that is on time."""
    if not lateness.seconds:
        return None
    prefix = f"Late by {format_delay(lateness.seconds)}"
    if not lateness.days:
        return f"{prefix}, within the grace period."
    if lateness.is_past_cutoff:
        return f"{prefix}, which is past the cut-off: this attempt earns nothing."
    costs = [format_count(lateness.slip_days, "slip day")] if lateness.slip_days else []
    if lateness.penalty_fraction:
        costs.append(f"{lateness.penalty_fraction * 100:g}% of its score")
    if lateness.seconds != lateness.days * SECONDS_PER_DAY:
        prefix += f", which counts as {format_count(lateness.days, 'day')}"
    return f"{prefix}: if this attempt counts, it costs {' and '.join(costs) or 'nothing'}."


def format_delay(seconds: int) -> str:
    """Format `seconds` without rounding down, since one second can cost another day."""
    minutes, spare_seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "day"), (hours, "hour"), (minutes, "minute"), (spare_seconds, "second")]
    return " ".join(format_count(count, unit) for count, unit in parts if count)


def format_duration(seconds: float) -> str:
    for unit_seconds, unit in ((SECONDS_PER_DAY, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * unit_seconds:
            return format_count(int(seconds // unit_seconds), unit)
    return format_count(int(seconds), "second")


def _format_time(course: Course, time: datetime) -> str:
    return format_datetime(time.replace(microsecond=0), course.settings.zone)

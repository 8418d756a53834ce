"""The messages that the command line and the staff's page show after a release or withdrawal."""

from datetime import tzinfo

from bigrade.course.dates import format_datetime
from bigrade.gradebook import AssignmentDates


def format_release(assignment: str, dates: AssignmentDates, zone: tzinfo) -> str:
    deadline = f"due {format_datetime(dates.due, zone)}" if dates.due else "with no deadline"
    return f"Released {assignment}, {deadline}."


def format_withdrawal(assignment: str) -> str:
    return f"Withdrew {assignment}. Work already handed in is kept."


def format_unpublication(assignment: str) -> str:
    return f"The grades of {assignment} are hidden again."

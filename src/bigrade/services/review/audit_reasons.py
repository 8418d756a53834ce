"""The `reason` values that review actions store in the audit log and with group decisions.

They are stored data: the history shows them as they were written, and nothing parses them.
"""

from collections.abc import Sequence

from bigrade.gradebook.rubrics import RubricItem
from bigrade.reporting.analytics.clustering import VerdictSummary
from bigrade.reporting.messages.class_report import format_verdict_title

MAX_REASON_LENGTH = 500

REGRADE_REQUEST = "regrade request"
GRADED_WITH_RUBRIC = "marked with the rubric"
CLEARED_AFTER_SPLIT = "cleared after it was split off"
GRADED_INDIVIDUALLY = "marked on its own"


def format_group_grading(student_count: int) -> str:
    return f"reviewed as a group of {student_count:,}"


def format_acceptance(verdicts: Sequence[VerdictSummary], note: str) -> str:
    """`verdicts` has one entry for each accepted group, and `note` is the TA's own reason."""
    subject = _quote_title(verdicts[0]) if len(verdicts) == 1 else f"{len(verdicts):,} groups"
    suffix = f": {note}"[:MAX_REASON_LENGTH] if note else ""
    return f"accepted the grader's score for {subject}{suffix}"


def format_decline(verdict: VerdictSummary, note: str) -> str:
    suffix = f": {note}"[:MAX_REASON_LENGTH] if note else ""
    return f"declined the group's mark for {_quote_title(verdict)}{suffix}"


def format_reopening(verdict: VerdictSummary) -> str:
    return f"reopened {_quote_title(verdict)}"


def format_split(verdict: VerdictSummary) -> str:
    return f"split an answer off {_quote_title(verdict)}"


def format_rubric_edit(old: RubricItem | None, new: RubricItem | None) -> str:
    if old and new:
        return f"rubric item changed from “{old}” to “{new}”"
    return f"rubric item “{old or new}” {'added' if new else 'removed'}"


def format_undo(original_reason: str) -> str:
    return f"undid: {original_reason}"[:MAX_REASON_LENGTH]


def _quote_title(verdict: VerdictSummary) -> str:
    return f"“{format_verdict_title(verdict)}”"

"""Formats the scores that an action moved, or would move."""

from collections.abc import Sequence

from bigrade.gradebook import ScoreChange
from bigrade.gradebook.score_recording import ScorePair
from bigrade.models.phrases import format_count

MAX_INLINE_CHANGES = 3  # more get a line each


def format_score_changes(changes: Sequence[ScoreChange], is_preview: bool = False) -> list[str]:
    """Return lines that list all of `changes`, or no line if there are none."""
    if not changes:
        return []
    verb = "would change" if is_preview else "changes"
    heading = f"This {verb} {format_count(len(changes), 'score')}:"
    if len(changes) <= MAX_INLINE_CHANGES:
        return [f"{heading} {', '.join(map(format_score_change, changes))}."]
    return [heading, *(f"  {format_score_change(change)}" for change in changes)]


def format_score_change(change: ScoreChange, assignment: str | None = None) -> str:
    """Return a line for `change`, which names its assignment unless that is `assignment`."""
    subject = f"{change.student} on {change.assignment}"
    if change.assignment == assignment:
        subject = f"{change.student}:"
    line = f"{subject} {format_score_pair(change.score)}"
    parts = [f"{name} {format_score_pair(pair)}" for name, pair in change.questions.items()]
    return f"{line} ({', '.join(parts)})" if parts else line


def format_score_pair(pair: ScorePair) -> str:
    return " -> ".join(map(format_points, pair))


def format_points(score: float | None) -> str:
    return "-" if score is None else f"{round(score, 2):g}"

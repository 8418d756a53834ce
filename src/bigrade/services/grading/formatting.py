"""Formats the outcomes of grading, refreshing and previewing, for commands and pages."""

from collections.abc import Iterator, Sequence

from bigrade.gradebook import Attempt, ScoreChange
from bigrade.gradebook.lost_files import LostFiles
from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.reporting.messages.score_changes import format_score_change, format_score_changes
from bigrade.services.grading.batch import GradingReport
from bigrade.services.grading.freshness import RefreshReport
from bigrade.services.grading.issues import AffectedAnswers, GradingIssues
from bigrade.services.grading.regrade import RegradePreview

_MAX_LISTED_CAUSES = 10
_MAX_LISTED_QUESTIONS = 5


def format_grading_issues(issues: GradingIssues) -> Iterator[str]:
    """Yield a line for each cause, most frequent first, and each traceback of the graders."""
    held = sorted(issues.held.items(), key=lambda item: -item[1].answer_count)
    for cause, affected in held[:_MAX_LISTED_CAUSES]:
        yield f"Held, because {cause}: {_format_counts(affected)}."
    if len(held) > _MAX_LISTED_CAUSES:
        omitted = format_count(len(held) - _MAX_LISTED_CAUSES, "more cause")
        yield f"... and {omitted}: see the TAs' queue."
    if held:
        yield "Fix the cause and grade again, or have a TA score them."
    if issues.timeouts.answer_count:
        yield f"Timed out: {_format_counts(issues.timeouts)}. They are in the TAs' queue."
    for traceback, affected in issues.grader_errors.items():
        yield f"Held by a fault in the graders: {_format_counts(affected)}."
        yield from (f"  {line}" for line in traceback.splitlines())


def format_publication_notes(assignment: str, report: GradingReport) -> Iterator[str]:
    """Yield lines on how a run of grading relates to the published grades."""
    if changes := report.published_changes:
        yield f"This changed {format_count(len(changes), 'published score')}, as students now see."
        yield from _format_unlisted_changes(changes, report.score_changes)
    if students := report.unpublished_students:
        yield (
            f"Newer work by {format_truncated_list(students)} is not published: run "
            f"`bigrade publish {assignment}`."
        )


def format_refresh(report: RefreshReport, lists_scores: bool = True) -> list[str]:
    """Return the lines for `report`, or none if all was current. A page lists the scores itself."""
    assignment, lines = report.assignment, []
    if report.regraded_count:
        lines.append(f"{assignment}: regraded {format_count(report.regraded_count, 'submission')}.")
    if lists_scores:
        lines += format_score_changes(report.score_changes)
    if report.spec_error:
        lines.append(f"{assignment} cannot be loaded, so its totals are held: {report.spec_error}")
    if report.grading_error:
        lines.append(f"{assignment} could not be regraded, so its stale totals are held:")
        lines += (f"  {line}" for line in report.grading_error.splitlines())
    if students := report.waiting_students:
        lines.append(
            f"{assignment}: a regrade would change {format_count(len(students), 'published total')}"
            f" ({format_truncated_list(students)}). To see how, run `bigrade grade {assignment} "
            f"--dry-run`. To confirm, run `bigrade grade {assignment}`."
        )
    return [*lines, *report.import_errors, *format_losses(assignment, report.losses)]


def format_regrade_preview(
    assignment: str, preview: RegradePreview, lists_scores: bool = True
) -> list[str]:
    lines = format_score_changes(preview.changes, is_preview=True) if lists_scores else []
    if changes := preview.published_changes:
        lines.append(f"{format_count(len(changes), 'published score')} would change.")
        lines += _format_unlisted_changes(changes, preview.changes)
    if students := preview.held_students:
        totals = format_count(len(students), "total")
        lines.append(f"{totals} would be held for a TA: {format_truncated_list(students)}.")
    if not preview.attempt_count:
        lines.append("Nothing needs grading.")
    else:
        submissions = format_count(preview.attempt_count, "submission")
        effect = "" if preview.changes or changes else " No existing score would change."
        lines.append(f"{submissions} would get a new result.{effect} Nothing was applied.")
    return [*lines, *preview.errors, *format_losses(assignment, preview.losses)]


def format_losses(assignment: str, losses: LostFiles) -> Iterator[str]:
    """Yield a line for each kind of file that `.bigrade/` has lost."""
    if lost := losses.submissions:
        yield (
            f"{assignment}: the files of {_format_attempts(lost)} are lost from .bigrade/attempts/ "
            "and are not in submitted/. Scores and marks are kept, but this work cannot be "
            "regraded. Restore the directory from a backup. If there is none, `bigrade grade "
            f"{assignment} --keep-lost-scores` releases totals that are held for older tests."
        )
    if lost := losses.results:
        yield (
            f"{assignment}: the feedback of {_format_attempts(lost)} is lost from "
            ".bigrade/results/. Scores and marks are kept. Restore the directory from a backup, or "
            f"run `bigrade grade {assignment}` to regrade the work whose files remain."
        )


def _format_unlisted_changes(
    published_changes: Sequence[ScoreChange], listed_changes: Sequence[ScoreChange]
) -> Iterator[str]:
    """A published total differs from the staff's if it is held, or has a newer attempt."""
    listed = {(each.assignment, each.student, each.score) for each in listed_changes}
    for change in published_changes:
        if (change.assignment, change.student, change.score) not in listed:
            yield f"  As its student sees it: {format_score_change(change)}"


def _format_attempts(attempts: Sequence[Attempt]) -> str:
    students = sorted({attempt.student for attempt in attempts})
    return f"{format_count(len(attempts), 'attempt')} ({format_truncated_list(students)})"


def _format_counts(affected: AffectedAnswers) -> str:
    answers = format_count(affected.answer_count, "answer")
    students = format_count(len(affected.students), "student")
    questions = format_truncated_list(list(affected.questions), _MAX_LISTED_QUESTIONS)
    return f"{answers} of {students} ({questions})"

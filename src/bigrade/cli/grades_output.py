"""Formats the output of the `grade` and `grades` commands."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo

from bigrade import gradebook as gb
from bigrade.cli.terminal import format_columns
from bigrade.course.dates import format_datetime
from bigrade.models.phrases import format_count
from bigrade.models.result import describe_hold
from bigrade.reporting.messages.baseline import format_solution_warnings
from bigrade.reporting.messages.score_changes import format_points, format_score_change
from bigrade.services.grading.batch import GradingReport
from bigrade.services.grading.formatting import (
    format_grading_issues,
    format_publication_notes,
    format_refresh,
)
from bigrade.services.grading.listing import GradeDetails, GradeListing

MAX_LISTED_SUBMISSIONS = 10  # for each status in the summary


def format_grading_summary(assignment: str, report: GradingReport) -> Iterator[str]:
    """Yield lines for the score changes, the submissions to review and the totals of `report`."""
    yield from (format_score_change(change, assignment) for change in report.score_changes)
    yield from format_publication_notes(assignment, report)
    submitted_grades = [grade for grade in report.grades if grade.attempt]
    if not submitted_grades:
        yield f"Nothing has been handed in: there is no submitted/<student>/{assignment}/."
        return
    for status in ("needs_review", "unreadable"):
        flagged_grades = [grade for grade in submitted_grades if grade.status == status]
        yield from (
            f"{grade.student}: {status}: {'; '.join(grade.notes)}"
            for grade in flagged_grades[:MAX_LISTED_SUBMISSIONS]
        )
        if len(flagged_grades) > MAX_LISTED_SUBMISSIONS:
            omitted_count = len(flagged_grades) - MAX_LISTED_SUBMISSIONS
            yield f"... and {omitted_count:,} more: see `bigrade grades {assignment}`."
    yield from _list_flagged_marks(assignment, submitted_grades)
    yield from _list_pending_questions(submitted_grades)
    yield from (f"Warning: {each}" for each in format_solution_warnings(report.solution_check))
    yield from format_grading_issues(report.issues)
    if report.graded_count:
        yield f"Graded {format_count(report.graded_count, 'submission')}."
    else:
        yield "Nothing needed grading." if report.score_changes else "Nothing changed."
    counts = Counter(grade.status for grade in report.grades)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    flag_counts = {
        "late": sum(grade.lateness.days > 0 for grade in submitted_grades),
        "held": sum(grade.is_held for grade in submitted_grades),
    }
    flags = ", ".join(f"{count:,} {label}" for label, count in flag_counts.items() if count)
    yield f"{assignment}: {statuses}" + f" ({flags})" * bool(flags) + "."


def _list_flagged_marks(assignment: str, grades: list[gb.AssignmentGrade]) -> Iterator[str]:
    flagged = [grade for grade in grades if any(m.flag for m in grade.manual_grades.values())]
    for grade in flagged[:MAX_LISTED_SUBMISSIONS]:
        state = "held for a TA" if grade.is_held else "back in the queue"
        yield f"{grade.student}: {state}: {'; '.join(grade.notes)}"
    if (omitted_count := len(flagged) - MAX_LISTED_SUBMISSIONS) > 0:
        yield f"... and {omitted_count:,} more: see `bigrade grades {assignment}`."


def _list_pending_questions(submitted_grades: list[gb.AssignmentGrade]) -> Iterator[str]:
    unscored_counts = Counter(
        (name, question.status)
        for grade in submitted_grades
        if grade.is_held and grade.status != "unreadable"
        for name, question in grade.questions.items()
        if question.score is None and question.status != "grader_error"
        if not grade.manual_grades.get(name, gb.NO_MANUAL_GRADE).is_invalid
    )
    for (name, status), count in unscored_counts.items():
        yield f"{name}: {count:,} {'waiting for a TA' if status == 'manual' else status}"


def format_listing_warnings(listing: GradeListing) -> Iterator[str]:
    """Yield lines for the work in `listing` that is not up to date."""
    refresh = listing.refresh
    yield from format_refresh(refresh)
    count = sum(grade.is_stale or grade.status == "pending" for grade in listing.grades)
    if count and not refresh.spec_error:
        totals = f"{format_count(count, 'total')} {'is' if count == 1 else 'are'}"
        yield f"{totals} held until you run `bigrade grade {refresh.assignment}`."


def format_grades_table(grades: list[gb.AssignmentGrade]) -> str:
    """Return a table with one row for each of `grades`."""
    rows = [("student", "score", "status", "notes")]
    for grade in grades:
        status = "held" if grade.is_held and grade.status == "graded" else grade.status
        unscored_questions = [
            name for name, score in grade.questions.items() if score.score is None
        ]
        notes = (
            [f"no score yet for {', '.join(unscored_questions)}"]
            if unscored_questions and status == "held"
            else []
        )
        score = _format_score_fraction(grade.score, grade.max_score)
        rows.append((grade.student, score, status, "; ".join([*notes, *grade.notes])))
    return format_columns(rows, right_aligned=[1])


def format_grade_details(details: GradeDetails, zone: tzinfo) -> str:
    """Return tables of a student's question scores and attempts, with times in `zone`."""
    grade = details.grade
    explanations = {response.question: _describe_answer(response) for response in details.responses}
    questions = [("question", "score", "status", "why")] + [
        (
            name,
            _format_score_fraction(score.score, score.max_score),
            score.status,
            explanations.get(name, ""),
        )
        for name, score in grade.questions.items()
    ]
    if grade.penalty:
        questions.append(("late penalty", format_points(-grade.penalty), "", ""))
    attempts = [("attempt", "handed in", "files", "graders", "bigrade")] + [
        (
            f"{number}{' (counts)' * (attempt == grade.attempt)}",
            format_datetime(attempt.submitted_at, zone) if attempt.submitted_at else "unknown",
            attempt.digest[:12],
            (attempt.spec_digest or "-")[:12],
            attempt.grader_version or "-",
        )
        for number, attempt in enumerate(details.attempts, 1)
    ]
    return f"\n\n{format_columns(questions, right_aligned=[1])}\n\n{format_columns(attempts)}"


def _describe_answer(response: gb.StudentResponse) -> str:
    """Return a one-line explanation of the score of `response`."""
    verdict = response.verdict
    if response.manual_grade.score is not None:
        return " ".join(f"Marked by hand. {response.manual_grade.comment or ''}".split())
    failed_check = next(
        (f"failed: {check.label}" for check in verdict.checks if not check.passed), ""
    )
    if cause := describe_hold(verdict.fingerprint):
        return f"Held, because {cause}."
    exception_line = (verdict.traceback or "").strip().rpartition("\n")[2]
    return " ".join((exception_line or verdict.hint or verdict.cause or failed_check).split())


def _format_score_fraction(score: float | None, max_score: float) -> str:
    return f"{format_points(score)} / {max_score:g}"

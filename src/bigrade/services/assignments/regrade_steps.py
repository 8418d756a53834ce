"""The jobs that preview a regrade, and then apply exactly what was shown."""

from contextlib import suppress

import msgspec

from bigrade import gradebook as gb
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.proposal_effects import (
    load_shown_totals,
    preview_proposals,
    substitute_proposals,
)
from bigrade.gradebook.proposals import Proposal, load_proposals
from bigrade.models.errors import ConflictError
from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.reporting.messages.score_changes import format_score_pair
from bigrade.services.grading.formatting import format_grading_issues, format_regrade_preview
from bigrade.services.grading.issues import collect_grading_issues
from bigrade.services.grading.regrade import apply_regrade, preview_regrade
from bigrade.services.jobs import JobContext, JobPreview, create_request

_SHOWN_CHANGES_FILE_NAME = "shown-changes.json"


def run_regrade(job: JobContext) -> JobPreview | None:
    gradebook, assignment = job.gradebook, require_active_assignment(job.gradebook, job.assignment)
    job.start_phase("Grading, without changing any score")
    preview = preview_regrade(gradebook, assignment, job.backend, progress=job.report_progress)
    job.add_messages(format_regrade_preview(assignment, preview, lists_scores=False))
    if not preview.attempt_count:
        return None
    remarks: dict[str, dict[str, list[str]]] = {}

    def add_remark(name: str, student: str, remark: str) -> None:
        remarks.setdefault(name, {}).setdefault(student, []).append(remark)

    changes = {(change.assignment, change.student): change for change in preview.changes}
    for published in preview.published_changes:
        # They differ if the student has a newer attempt, which is not published.
        change = changes.setdefault((published.assignment, published.student), published)
        scores = "" if change.score == published.score else f" {format_score_pair(published.score)}"
        add_remark(change.assignment, change.student, f"published{scores}")
    remarked = {(change.assignment, change.student) for change in preview.published_changes}
    for name, student in (changes.keys() & load_shown_totals(gradebook, assignment)) - remarked:
        add_remark(name, student, "published; its student sees this after the next publication")
    if marks := _list_outdated_marks(gradebook, assignment):
        names = format_truncated_list([f"{student} ({question})" for student, question in marks])
        count = format_count(len(marks), "mark")
        job.add_message(f"{count} would be outdated, and return to the TAs' queue: {names}.")
    for student, question in marks:
        add_remark(assignment, student, f"outdates the mark for {question}")
    path = job.input_directory / _SHOWN_CHANGES_FILE_NAME
    path.write_bytes(msgspec.json.encode(preview.changes))
    request = create_request(
        run_confirmed_regrade,
        f"Apply the regrade of {assignment}",
        assignment,
        version=preview.version,
        attempt_count=preview.attempt_count,
    )
    return JobPreview(request, "Apply the regrade", list(changes.values()), remarks)


def run_confirmed_regrade(job: JobContext, version: str, attempt_count: int) -> JobPreview | None:
    """Apply the preview that has `version`. If its effect has changed, preview it again."""
    gradebook, assignment = job.gradebook, require_active_assignment(job.gradebook, job.assignment)
    job.start_phase("Applying the new results")
    with suppress(ConflictError):
        held_students = _require_shown_changes(job)
        apply_regrade(gradebook, assignment, version)
        job.add_message(f"{assignment}: graded {format_count(attempt_count, 'submission')}.")
        if held_students:
            totals = format_count(len(held_students), "total")
            job.add_message(f"{totals} now held for a TA: {format_truncated_list(held_students)}.")
        job.add_messages(format_grading_issues(collect_grading_issues(gradebook, assignment, None)))
        return None
    job.add_message(
        "The tests, the work or the marks changed after the preview, so nothing was applied. "
        "This is a new preview.",
        "note",
    )
    return run_regrade(job)


def _require_shown_changes(job: JobContext) -> list[str]:
    """Raise if a score would move other than as shown, as after a new mark or deadline.

    There may be fewer changes, since the service applies those that move no published total.
    Return the students whose totals the regrade would hold.
    """
    data = (job.input_directory / _SHOWN_CHANGES_FILE_NAME).read_bytes()
    shown = {
        (change.assignment, change.student): change
        for change in msgspec.json.decode(data, type=list[gb.ScoreChange])
    }
    proposals = _load_current_proposals(job.gradebook, job.assignment)
    changes, held_students = preview_proposals(job.gradebook, job.assignment, proposals)
    if any(shown.get((change.assignment, change.student)) != change for change in changes):
        raise ConflictError("The scores have changed since the preview.")
    return held_students


def _list_outdated_marks(gradebook: gb.Gradebook, assignment: str) -> list[tuple[str, str]]:
    """Return the student and question of each mark that the proposed results would outdate."""
    proposals = _load_current_proposals(gradebook, assignment)
    proposed_view = gb.GradeView(lambda _, attempts: substitute_proposals(attempts, proposals))
    before, after = (
        {
            (grade.student, question)
            for grade in gb.load_assignment_grades(gradebook, assignment, view=view)
            for question, manual_grade in grade.manual_grades.items()
            if manual_grade.is_outdated
        }
        for view in (gb.GradeView(), proposed_view)
    )
    return sorted(after - before)


def _load_current_proposals(gradebook: gb.Gradebook, assignment: str) -> dict[int, Proposal]:
    spec_digest = gb.load_assignment_dates(gradebook)[assignment].spec_digest
    return load_proposals(gradebook, assignment, spec_digest or "")

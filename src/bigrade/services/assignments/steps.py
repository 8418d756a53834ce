"""The jobs that the Assignments page starts.

A step that asks first is run again to confirm it, with the version of what it showed. If that has
changed, it asks again instead of applying.
"""

from collections.abc import Callable, Sequence

from msgspec import json, structs

from bigrade import gradebook as gb
from bigrade.authoring.build import create_draft
from bigrade.authoring.validation.runner import validate_assignment
from bigrade.exchange.formatting import format_publication
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.publication_previews import preview_publication, preview_registration
from bigrade.grading.backends.local import LocalBackend
from bigrade.models.errors import ValidationError
from bigrade.models.phrases import format_count
from bigrade.reporting.messages.baseline import format_solution_warnings
from bigrade.services.assignments.regrade_steps import run_regrade
from bigrade.services.assignments.release_warnings import list_release_warnings
from bigrade.services.build import complete_build, format_build, format_build_warnings
from bigrade.services.exchange import releases
from bigrade.services.exchange.formatting import format_release
from bigrade.services.grading.formatting import format_refresh
from bigrade.services.grading.freshness import regrade_stale_work
from bigrade.services.grading.solution_check import check_solution
from bigrade.services.jobs import JobContext, JobPreview, JobRequest, create_request
from bigrade.services.term import assignment_lifecycle
from bigrade.services.term.assignment_lifecycle_formatting import format_removal, format_rename

StepFunction = Callable[..., JobPreview | None]


def run_build(job: JobContext, confirmed_version: str | None = None) -> JobPreview | None:
    job.start_phase("Building")
    draft = create_draft(job.course, job.assignment, job.backend)
    if changes := preview_registration(job.gradebook, draft.template):
        scores = format_count(len(changes), "published score")
        warning = f"The questions or their points have changed, so a build would move {scores}."
        label = "Build and move the scores"
        if preview := _ask_to_confirm(job, confirmed_version, [warning], label, changes):
            return preview
    job.start_phase("Building, and grading the solution")
    built = complete_build(job.course, draft, job.backend)
    job.add_message(format_build(built))
    job.add_messages(format_build_warnings(built), "warning")
    return None


def run_check(job: JobContext) -> None:
    job.start_phase("Checking")
    has_failed = False
    with LocalBackend() as backend:
        findings = validate_assignment(job.course, job.assignment, backend)
        for count, (severity, text) in enumerate(findings, 1):
            job.add_message(text, severity)
            job.start_phase(f"Checking: {format_count(count, 'result')} so far")
            has_failed |= severity == "failed"
    if has_failed:
        raise ValidationError(f"The check failed for {job.assignment}.")


def run_release(job: JobContext, confirmed_version: str | None = None) -> JobPreview | None:
    course, assignment = job.course, require_active_assignment(job.gradebook, job.assignment)
    job.start_phase("Comparing the source with the last build")
    warnings = list_release_warnings(course, assignment, job.backend)
    if warnings and (
        preview := _ask_to_confirm(job, confirmed_version, warnings, "Release anyway")
    ):
        return preview
    job.start_phase("Releasing")
    dates = releases.release_assignment(job.gradebook, assignment)
    job.add_message(format_release(assignment, dates, course.settings.zone))
    job.start_phase("Grading the solution")
    solution_check = check_solution(course, assignment, job.backend)
    job.add_messages(format_solution_warnings(solution_check), "warning")
    return None


def run_publish(job: JobContext, confirmed_version: str | None = None) -> JobPreview | None:
    gradebook, assignment = job.gradebook, require_active_assignment(job.gradebook, job.assignment)
    job.start_phase("Grading new and outdated work")
    refresh = regrade_stale_work(gradebook, assignment, job.backend, progress=job.report_progress)
    job.add_messages(
        format_refresh(structs.replace(refresh, waiting_students=()), lists_scores=False)
    )
    job.start_phase("Publishing")
    if changes := preview_publication(gradebook, assignment, refresh.waiting_students):
        scores = format_count(len(changes), "score")
        warning = f"Publishing would move {scores} that students have seen."
        label = "Publish and move the scores"
        if preview := _ask_to_confirm(job, confirmed_version, [warning], label, changes):
            return preview
    job.add_message(format_publication(releases.publish_grades(gradebook, assignment)))
    return None


def run_rename(job: JobContext, new_name: str) -> None:
    job.start_phase("Renaming")
    rename = assignment_lifecycle.rename_assignment(job.course_root, job.assignment, new_name)
    job.add_messages(format_rename(rename, lists_scores=False))


def run_removal(job: JobContext, is_removed: bool) -> None:
    job.start_phase("Updating totals")
    removal = assignment_lifecycle.remove_assignment(job.course_root, job.assignment, is_removed)
    job.add_messages(format_removal(removal, lists_scores=False))


STEP_FUNCTIONS: dict[str, StepFunction] = {
    "build": run_build,
    "check": run_check,
    "release": run_release,
    "regrade": run_regrade,
    "publish": run_publish,
}


def create_step_request(gradebook: gb.Gradebook, step: str, assignment: str) -> JobRequest:
    if step not in STEP_FUNCTIONS:
        raise ValidationError(f"There is no step {step[:100]!r}.")
    require_active_assignment(gradebook, assignment)
    return create_request(STEP_FUNCTIONS[step], f"{step.capitalize()} {assignment}", assignment)


def _ask_to_confirm(
    job: JobContext,
    confirmed_version: str | None,
    warnings: Sequence[str],
    button_label: str,
    changes: Sequence[gb.ScoreChange] = (),
) -> JobPreview | None:
    """Return a preview of `warnings` and `changes`, unless exactly those were confirmed."""
    version = gb.compute_short_hash(json.encode((warnings, changes)).decode())
    if version == confirmed_version:
        return None
    if confirmed_version:
        job.add_message("Things changed after the preview, so nothing was applied.", "note")
    job.add_messages(warnings, "warning")
    request = structs.replace(job.record.request, arguments={"confirmed_version": version})
    return JobPreview(request, button_label, list(changes))

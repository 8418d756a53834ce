"""Runs every check on one assignment."""

from collections.abc import Iterator

from msgspec import structs

from bigrade.authoring.build import ReleaseDraft, create_draft, list_stale_files
from bigrade.authoring.simulation.submission_builder import SubmissionBuilder
from bigrade.authoring.source_state import read_source_fingerprints, save_check_record
from bigrade.authoring.validation import invariants
from bigrade.authoring.validation.findings import Finding, has_passed
from bigrade.authoring.validation.hard_coding import check_hard_coding_scores_zero
from bigrade.authoring.validation.leaks import check_no_solution_leaks
from bigrade.authoring.validation.mutation_testing import check_mutants_lose_points
from bigrade.authoring.validation.trials import derive_spec
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.grading.spec import GradingSpec, build_grading_spec
from bigrade.models.errors import BigradeError


def validate_assignment(
    course: Course, assignment: str, backend: Backend, *, with_mutants: bool = False
) -> Iterator[Finding]:
    """Check `assignment` as `build` would release it now. Only the outcome is stored."""
    sources, failures = read_source_fingerprints(course, assignment), []
    try:
        for finding in _run_checks(course, assignment, backend, with_mutants):
            if finding.severity == "failed":
                failures.append(finding.text)
            yield finding
    except BigradeError as error:
        failures.append(str(error))
        yield Finding("failed", str(error))
    save_check_record(course, assignment, sources, failures)


def _run_checks(
    course: Course, assignment: str, backend: Backend, with_mutants: bool
) -> Iterator[Finding]:
    draft = create_draft(course, assignment, backend)
    if stale_files := list_stale_files(course, draft):
        message = f"assignments/ is out of date. Run `bigrade build {assignment}` to update:"
        yield Finding("failed", "\n".join([message, *stale_files]))
    else:
        yield Finding("ok", "assignments/ is up to date.")
    spec = _attach_scoring(_build_draft_spec(course, draft), backend)
    builder = SubmissionBuilder(spec, backend)
    yield from check_no_solution_leaks(course, draft, builder.variants)
    solution_findings = invariants.check_solution_scores_full(builder, backend)
    yield from solution_findings
    yield from invariants.check_blank_scores_zero(builder, backend)
    if has_passed(solution_findings):  # every other trial is derived from the solution
        variant_findings = invariants.check_styles_score_full(builder, backend)
        variant_findings += invariants.check_mistake_hints(builder, backend)
        yield from variant_findings
        if builder.has_exercises and has_passed(variant_findings):
            yield from invariants.check_seed_robustness(spec, backend)
        yield from check_hard_coding_scores_zero(builder, backend)
        yield from invariants.check_visible_tests_pass(builder, backend)
        if with_mutants:
            yield from check_mutants_lose_points(builder, backend)
    yield from invariants.warn_about_in_cell_tests(spec)


def _build_draft_spec(course: Course, draft: ReleaseDraft) -> GradingSpec:
    """Return a spec with the files of `draft` instead of those in assignments/."""
    notebook_names = {f"{notebook.name}.ipynb" for notebook in draft.template.notebooks}
    files = {name: data for name, data in draft.files.items() if name not in notebook_names}
    spec = build_grading_spec(course, draft.template)
    executables = tuple(sorted(draft.executable_paths))
    return derive_spec(spec, released_files=files, executables=executables)


def _attach_scoring(spec: GradingSpec, backend: Backend) -> GradingSpec:
    """Attach the baseline without the solution's failures, so that they are reported, not held."""
    baseline = backend.measure_baseline(spec)
    questions = {
        name: structs.replace(question, solution_failure=None)
        for name, question in baseline.questions.items()
    }
    return structs.replace(spec, baseline=structs.replace(baseline, questions=questions))

"""Grades an assignment: imports new submissions, grades attempts and stores the results.

The gradebook is the queue, so the next run completes the work of a run that was killed.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.lost_files import LostFiles, find_lost_files, keep_lost_scores
from bigrade.gradebook.proposal_effects import compare_shown_grades, load_shown_grades
from bigrade.gradebook.proposals import apply_proposals, load_proposals
from bigrade.gradebook.publication import load_changes_since_publication
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import Baseline, SolutionCheck
from bigrade.grading.baseline_cache import attach_baseline, load_cached_baseline
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import GradingError, NotFoundError
from bigrade.models.phrases import format_suggestion
from bigrade.services.grading.assignment_lock import lock_assignment
from bigrade.services.grading.execution import ProgressCallback, grade_attempts, ignore_progress
from bigrade.services.grading.issues import GradingIssues, collect_grading_issues
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.settings_changes import initialise_applied_settings


class GradingReport(Struct, frozen=True):
    graded_count: int  # attempts
    grades: list[gb.AssignmentGrade]
    score_changes: list[gb.ScoreChange]
    errors: list[str]  # one for each submission that could not be imported or loaded
    issues: GradingIssues
    solution_check: SolutionCheck
    losses: LostFiles
    published_changes: list[gb.ScoreChange]  # in the totals that students see
    unpublished_students: Sequence[str]  # whose attempt is newer than the publication

    @property
    def has_ungradable_work(self) -> bool:
        """Whether a total is held because a submission that needs grading is lost."""
        students = {attempt.student for attempt in self.losses.submissions}
        return any(
            grade.student in students and (grade.is_stale or grade.status == "pending")
            for grade in self.grades
        )


def grade_assignment(
    course: Course,
    assignment: str,
    *logins: str,
    backend: Backend,
    force: bool = False,
    keeps_lost_scores: bool = False,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    on_wait: Callable[[], None] = lambda: None,
) -> GradingReport:
    """Grade each attempt that is new, had a grader error, or was graded with another spec.

    `logins` limits the run to those students. `force` also grades up-to-date attempts. `on_wait` is
    called if another run holds the assignment's lock. `keeps_lost_scores` declares current each
    result that cannot be regraded because its submission is lost. Published totals move too.
    """
    course.require_assignment(assignment)
    with (
        gb.Gradebook(course) as gradebook,
        lock_assignment(course, assignment, on_wait),
        gb.track_score_changes("graded", is_reported=False) as action,
    ):
        spec, students, import_errors = prepare_run(gradebook, assignment, logins)
        selected = select_attempts(gradebook, spec, students, force=force, retries_errors=True)
        is_regrade = any(attempt.summary for attempt in selected)
        shown_grades = load_shown_grades(gradebook, assignment) if is_regrade else []
        attempts = selected if force else apply_reusable_proposals(gradebook, spec, selected)
        if attempts:
            # The cache cannot detect a change to the packages on a cluster.
            retry_failures = force or bool(backend.scheduler)
            spec = attach_baseline(course, spec, backend, retry_failures=retry_failures)
        load_errors = grade_attempts(
            gradebook, spec, attempts, backend, gb.store_results, jobs=jobs, progress=progress
        )
        if keeps_lost_scores:
            keep_lost_scores(gradebook, assignment, spec.digest, students)
        gb.update_nbgrader_projection(gradebook, assignment, students)
        grades = gb.load_assignment_grades(gradebook, assignment, students)
        score_changes = gb.pop_unreported_changes(gradebook, action, assignment, students)
        issues = collect_grading_issues(gradebook, assignment, students)
        losses = find_lost_files(gradebook, assignment, students)
        published_changes = compare_shown_grades(gradebook, assignment, shown_grades)
        publication = load_changes_since_publication(gradebook, assignment)
    baseline = spec.baseline if attempts else load_cached_baseline(course, spec, backend.scheduler)
    return GradingReport(
        graded_count=len(selected) - len(load_errors),
        grades=grades,
        score_changes=score_changes,
        errors=import_errors + load_errors,
        issues=issues,
        solution_check=SolutionCheck(assignment, baseline or Baseline()),
        losses=losses,
        published_changes=published_changes,
        unpublished_students=publication.unpublished_students,
    )


def grade_pending_attempts(gradebook: gb.Gradebook, assignment: str, backend: Backend) -> int:
    """Grade the attempts that have no result, oldest first, and return their count."""
    with (
        lock_assignment(gradebook.course, assignment),
        gb.track_score_changes("graded a new attempt", gb.SYSTEM_ACTOR),
    ):
        if pending := gb.load_ungraded_attempts(gradebook, assignment):
            spec = prepare_grading_spec(gradebook, assignment)
            attempts = apply_reusable_proposals(gradebook, spec, pending)
            spec = attach_baseline(gradebook.course, spec, backend)
            if load_errors := grade_attempts(gradebook, spec, attempts, backend, gb.store_results):
                gb.repair_storage(gradebook, assignment)  # so that the retry may succeed
                raise GradingError(" ".join(load_errors))
    return len(pending)


def prepare_run(
    gradebook: gb.Gradebook, assignment: str, logins: Sequence[str]
) -> tuple[GradingSpec, set[str] | None, list[str]]:
    """Return the current spec, the student ids of `logins` (None for all) and the import errors."""
    require_active_assignment(gradebook, assignment)
    initialise_applied_settings(gradebook.course)
    gb.repair_storage(gradebook, assignment)
    spec = prepare_grading_spec(gradebook, assignment)
    errors = gb.import_submissions(gradebook, assignment, *logins)
    students = _resolve_student_ids(gradebook, assignment, logins, errors) if logins else None
    return spec, students, errors


def apply_reusable_proposals(
    gradebook: gb.Gradebook, spec: GradingSpec, attempts: Sequence[gb.Attempt]
) -> list[gb.Attempt]:
    """Apply the proposed results of `attempts` that have no grader error. Return the others."""
    proposals = load_proposals(gradebook, spec.template.assignment, spec.digest)
    reusable = {attempt_id: each for attempt_id, each in proposals.items() if not each.is_faulty}
    apply_proposals(gradebook, [each for each in attempts if each.id in reusable], reusable)
    return [attempt for attempt in attempts if attempt.id not in reusable]


def _resolve_student_ids(
    gradebook: gb.Gradebook, assignment: str, logins: Sequence[str], import_errors: list[str]
) -> set[str]:
    """Return the student id of each of `logins`. Raise `NotFoundError` if one has no attempt."""
    ids = gb.resolve_student_ids(gradebook, logins)
    students = {each.student for each in gb.load_attempts(gradebook, assignment, ids.values())}
    for login in logins:
        if ids.get(login) not in students:
            directories = gradebook.course.root.glob(f"submitted/*/{assignment}")
            suggestion = format_suggestion(login, (path.parent.name for path in directories))
            message = f"There is no submitted/{login}/{assignment}/.{suggestion}"
            raise NotFoundError(" ".join(import_errors) or message)
    return students


def select_attempts(
    gradebook: gb.Gradebook,
    spec: GradingSpec,
    students: Collection[str] | None,
    *,
    force: bool = False,
    retries_errors: bool = False,
) -> list[gb.Attempt]:
    """Return the attempts whose result is absent, stale or lost, and whose files are not lost.

    `retries_errors` adds those with a grader error, and `force` adds all.
    """
    assignment = spec.template.assignment
    if force:
        attempts = gb.load_attempts(gradebook, assignment)
    else:
        attempts = gb.load_ungraded_attempts(gradebook, assignment, spec.digest)
        attempts = [a for a in attempts if retries_errors or a.spec_digest != spec.digest]
    losses = find_lost_files(gradebook, assignment, students)
    lost_ids = {attempt.id for attempt in losses.submissions}
    selected = {
        attempt.id: attempt
        for attempt in [*attempts, *losses.results]
        if (students is None or attempt.student in students) and attempt.id not in lost_ids
    }
    # Formgrader hides names but lists submissions in insertion order, so shuffle them.
    return sorted(selected.values(), key=lambda attempt: attempt.digest)

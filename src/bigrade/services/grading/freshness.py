"""Brings an assignment up to date before its totals leave the system.

Afterwards each total comes from the current graders and files, or is held. A failure of the graders
is reported, not raised. An assignment that is removed or has vanished is left alone.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.gradebook.assignment_removal import list_active_assignments
from bigrade.gradebook.lost_files import LostFiles, find_lost_files
from bigrade.gradebook.proposal_effects import apply_unpublished_proposals
from bigrade.gradebook.proposals import (
    apply_proposals,
    group_by_students,
    load_proposals,
    store_proposals,
)
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline_cache import attach_baseline
from bigrade.grading.requests import VerifyGraders
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import BigradeError
from bigrade.services.grading.assignment_lock import lock_assignment
from bigrade.services.grading.batch import select_attempts
from bigrade.services.grading.execution import ProgressCallback, grade_attempts, ignore_progress
from bigrade.services.grading.preparation import refresh_grading_spec
from bigrade.services.settings_changes import initialise_applied_settings, record_settings_changes


class RefreshReport(Struct):
    """What a refresh found and did. `formatting.format_refresh` describes it."""

    assignment: str
    spec_error: str | None = None  # why the assignment cannot be loaded
    grading_error: str | None = None  # why stale work could not be regraded
    import_errors: Sequence[str] = ()  # one for each directory or submission that was skipped
    losses: LostFiles = LostFiles()
    regraded_count: int = 0  # attempts whose results were replaced
    score_changes: Sequence[gb.ScoreChange] = ()  # on every assignment
    waiting_students: Sequence[str] = ()  # whose published totals a regrade would move


def refresh_assignment(gradebook: gb.Gradebook, assignment: str, *logins: str) -> RefreshReport:
    """Register the current graders and import changed files, of `logins` if any. Grade nothing."""
    return _refresh(gradebook, assignment, logins)[0]


def regrade_stale_work(
    gradebook: gb.Gradebook,
    assignment: str,
    backend: Backend | None,
    *logins: str,
    is_confirmed: bool = False,
    progress: ProgressCallback = ignore_progress,
    on_wait: Callable[[], None] = lambda: None,
) -> RefreshReport:
    """Refresh `assignment`, and regrade each student whose result is stale or has been replaced.

    A regrade that moves a published total is only proposed, unless `is_confirmed`. A student who
    has no result yet stays pending. With no `backend`, nothing is graded and nothing waits for
    another run, but `is_confirmed` applies the results that are proposed already. Call it outside
    a transaction.
    """
    with gb.track_score_changes("regraded stale work") as action:
        initialise_applied_settings(gradebook.course)
        record_settings_changes(lambda: gradebook)
        report, spec = _refresh(gradebook, assignment, logins)
        students = set(gb.resolve_student_ids(gradebook, logins).values()) if logins else None
        if spec and (backend or is_confirmed) and _select_outdated(gradebook, spec, students):
            if backend:
                with lock_assignment(gradebook.course, assignment, on_wait):
                    _regrade(gradebook, backend, students, is_confirmed, progress, report)
            else:
                attempts = _select_outdated(gradebook, spec, students)
                _apply(gradebook, spec, attempts, is_confirmed, report)
            report.losses = find_lost_files(gradebook, assignment, students)
    report.score_changes = gb.load_score_changes(gradebook, action)
    return report


def regrade_earlier_assignments(
    gradebook: gb.Gradebook, assignments: Collection[str], backend: Backend | None, *logins: str
) -> list[RefreshReport]:
    """Call `regrade_stale_work` on the others that can spend the slip days of `assignments`."""
    if not gradebook.course.settings.late.slip_days:
        return []
    due_dates = {name: each.due for name, each in gb.load_assignment_dates(gradebook).items()}
    last_due = max(filter(None, map(due_dates.get, assignments)), default=None)
    return [
        regrade_stale_work(gradebook, name, backend, *logins)
        for name in list_active_assignments(gradebook)
        if name not in assignments and last_due and (due := due_dates.get(name)) and due <= last_due
    ]


def regrade_next_students(
    gradebook: gb.Gradebook, assignment: str, backend: Backend, student_count: int
) -> bool:
    """Regrade at most `student_count` students, without confirmation. Return whether all are done.

    It imports nothing, and raises if grading cannot run.
    """
    report = RefreshReport(assignment)
    with (
        lock_assignment(gradebook.course, assignment),
        gb.track_score_changes("regraded after the graders changed", gb.SYSTEM_ACTOR),
    ):
        gb.repair_storage(gradebook, assignment)
        spec = refresh_grading_spec(gradebook, assignment)
        attempts = _select_outdated(gradebook, spec, None)
        proposals = load_proposals(gradebook, assignment, spec.digest)
        remaining = [attempt for attempt in attempts if attempt.id not in proposals]
        if remaining:
            chunk = group_by_students(remaining, student_count)[0]
            if load_errors := propose_results(gradebook, spec, chunk, backend):
                raise BigradeError(" ".join(load_errors))
            students = {attempt.student for attempt in chunk}
            attempts = [attempt for attempt in attempts if attempt.student in students]
        _apply(gradebook, spec, attempts, False, report)
    return not remaining


def propose_results(
    gradebook: gb.Gradebook,
    spec: GradingSpec,
    attempts: Sequence[gb.Attempt],
    backend: Backend,
    progress: ProgressCallback = ignore_progress,
    jobs: int | None = None,
) -> list[str]:
    """Store a proposed result for each of `attempts`. Return an error for each that cannot load.

    If the graders do not load, raise `GradingError` instead of proposing a hold for every answer.
    """
    if not attempts:
        return []
    backend.query_graders(spec, VerifyGraders())
    spec = attach_baseline(gradebook.course, spec, backend)
    return grade_attempts(
        gradebook, spec, attempts, backend, store_proposals, jobs=jobs, progress=progress
    )


def _refresh(
    gradebook: gb.Gradebook, assignment: str, logins: Sequence[str]
) -> tuple[RefreshReport, GradingSpec | None]:
    report, spec = RefreshReport(assignment), None
    if assignment not in list_active_assignments(gradebook):
        return report, None
    gb.repair_storage(gradebook, assignment)
    try:
        spec = refresh_grading_spec(gradebook, assignment)
    except (BigradeError, OSError) as error:
        report.spec_error = str(error)
    report.import_errors = gb.import_submissions(gradebook, assignment, *logins)
    for earlier in _list_slip_day_predecessors(gradebook, assignment):
        gb.import_submissions(gradebook, earlier, *logins)
    students = gb.resolve_student_ids(gradebook, logins).values() if logins else None
    report.losses = find_lost_files(gradebook, assignment, students)
    return report, spec


def _list_slip_day_predecessors(gradebook: gb.Gradebook, assignment: str) -> list[str]:
    """Return the assignments whose late work can leave `assignment` with fewer slip days."""
    if not gradebook.course.settings.late.slip_days:
        return []
    dates = gb.load_assignment_dates(gradebook)
    order = {name: (each.due, name) for name, each in dates.items() if each.due}
    active = order.keys() & list_active_assignments(gradebook) if assignment in order else ()
    return [name for name in active if order[name] < order[assignment]]


def _select_outdated(
    gradebook: gb.Gradebook, spec: GradingSpec, students: Collection[str] | None
) -> list[gb.Attempt]:
    """Return the attempts that need grading, of the students who have a result."""
    attempts = select_attempts(gradebook, spec, students)
    if all(attempt.summary for attempt in attempts):
        return attempts
    all_attempts = gb.load_attempts(gradebook, spec.template.assignment, students)
    graded_students = {attempt.student for attempt in all_attempts if attempt.summary}
    return [attempt for attempt in attempts if attempt.student in graded_students]


def _regrade(
    gradebook: gb.Gradebook,
    backend: Backend,
    students: Collection[str] | None,
    is_confirmed: bool,
    progress: ProgressCallback,
    report: RefreshReport,
) -> None:
    """Hold the assignment's lock. The graders may have changed during the wait for it."""
    try:
        spec = refresh_grading_spec(gradebook, report.assignment)
        attempts = _select_outdated(gradebook, spec, students)
        proposals = load_proposals(gradebook, report.assignment, spec.digest)
        ready_ids = {
            key for key, each in proposals.items() if not (is_confirmed and each.is_faulty)
        }
        remaining = [attempt for attempt in attempts if attempt.id not in ready_ids]
        load_errors = propose_results(gradebook, spec, remaining, backend, progress)
    except (BigradeError, OSError) as error:
        report.grading_error = str(error)
        return
    report.import_errors = [*report.import_errors, *load_errors]
    _apply(gradebook, spec, attempts, is_confirmed, report)


def _apply(
    gradebook: gb.Gradebook,
    spec: GradingSpec,
    attempts: Sequence[gb.Attempt],
    is_confirmed: bool,
    report: RefreshReport,
) -> None:
    """Apply the proposals of `attempts` that may be applied, and add the outcome to `report`."""
    proposals = load_proposals(gradebook, report.assignment, spec.digest)
    proposed = [attempt for attempt in attempts if attempt.id in proposals]
    # A new attempt moves no published total: it waits for the next publication.
    unconditional = [attempt for attempt in proposed if is_confirmed or not attempt.summary]
    conditional = [attempt for attempt in proposed if attempt.summary and not is_confirmed]
    apply_proposals(gradebook, unconditional, proposals)
    waiting = apply_unpublished_proposals(gradebook, report.assignment, conditional, proposals)
    report.waiting_students = sorted(waiting)
    report.regraded_count = len(proposed) - sum(each.student in waiting for each in conditional)

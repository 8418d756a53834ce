"""Previews a regrade, and applies exactly what was previewed."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.gradebook.attempts import has_results
from bigrade.gradebook.course_secret import load_verified_secret
from bigrade.gradebook.lost_files import LostFiles, find_lost_files
from bigrade.gradebook.proposal_effects import preview_proposals, preview_shown_changes
from bigrade.gradebook.proposals import (
    Proposal,
    apply_proposals,
    count_stale_students,
    load_proposals,
)
from bigrade.grading.backends.base import Backend
from bigrade.grading.legacy_digest import LEGACY_VERSIONS, compute_legacy_digest
from bigrade.grading.spec import GradingSpec, load_grading_spec
from bigrade.models.errors import BigradeError, ConflictError
from bigrade.services.grading.assignment_lock import lock_assignment
from bigrade.services.grading.batch import prepare_run, select_attempts
from bigrade.services.grading.execution import ProgressCallback, ignore_progress
from bigrade.services.grading.freshness import propose_results
from bigrade.services.grading.spec_signature import compute_spec_signature


class RegradePreview(Struct, frozen=True):
    changes: list[gb.ScoreChange]  # on every assignment
    version: str  # for `apply_regrade`
    attempt_count: int = 0  # whose results would be replaced or added
    published_changes: Sequence[gb.ScoreChange] = ()  # in the totals that students see
    held_students: Sequence[str] = ()  # whose totals the new results would hold
    errors: Sequence[str] = ()  # one for each directory or submission that was skipped
    losses: LostFiles = LostFiles()


class RegradeState(Struct, frozen=True):
    stale_count: int = 0  # students with a result from other graders
    proposed_count: int = 0  # those of them whose regrade is computed, and awaits confirmation
    error: str | None = None  # why the graders could not be loaded


def load_regrade_state(gradebook: gb.Gradebook, assignment: str) -> RegradeState:
    """Compare the stored results with the graders on disk. It writes nothing."""
    if not has_results(gradebook, assignment):
        return RegradeState()
    signature = compute_spec_signature(gradebook.course, assignment)
    try:
        load_verified_secret(gradebook)
        digests = _load_current_digests(gradebook, assignment, signature)
    except (BigradeError, OSError) as error:
        return RegradeState(*count_stale_students(gradebook, assignment, []), str(error))
    return RegradeState(*count_stale_students(gradebook, assignment, digests))


@lru_cache(maxsize=128)
def _load_current_digests(gradebook: gb.Gradebook, assignment: str, signature: int) -> list[str]:
    """Return the digests that a current result may have. `signature` is only the cache's key."""
    source_cells = gb.load_source_cells(gradebook, assignment)
    spec = load_grading_spec(gradebook.course, assignment, source_cells)
    return [spec.digest, *(compute_legacy_digest(spec, version) for version in LEGACY_VERSIONS)]


def preview_regrade(
    gradebook: gb.Gradebook,
    assignment: str,
    backend: Backend,
    *logins: str,
    force: bool = False,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    on_wait: Callable[[], None] = lambda: None,
) -> RegradePreview:
    """Store a proposed result for each attempt that `grade_assignment` would grade. Apply none."""
    gradebook.course.require_assignment(assignment)
    with lock_assignment(gradebook.course, assignment, on_wait):
        spec, students, errors = prepare_run(gradebook, assignment, logins)
        attempts = select_attempts(gradebook, spec, students, force=force, retries_errors=True)
        proposals = _load_proposals_of(gradebook, spec, attempts)
        ready_ids = {key for key, each in proposals.items() if not (force or each.is_faulty)}
        remaining = [attempt for attempt in attempts if attempt.id not in ready_ids]
        errors += propose_results(gradebook, spec, remaining, backend, progress, jobs)
        proposals = _load_proposals_of(gradebook, spec, attempts)
        published_changes = preview_shown_changes(gradebook, assignment, proposals)
        with gradebook.read_transaction():
            changes, held_students = preview_proposals(gradebook, assignment, proposals)
            return RegradePreview(
                changes,
                _compute_version(gradebook, spec, proposals),
                len(proposals),
                published_changes,
                held_students,
                errors,
                find_lost_files(gradebook, assignment, students),
            )


def apply_regrade(gradebook: gb.Gradebook, assignment: str, version: str) -> list[gb.ScoreChange]:
    """Apply the preview of the whole class that has `version`, and return the moved scores.

    Raise `ConflictError` if the graders or the attempts have changed since.
    """
    gradebook.course.require_assignment(assignment)
    with (
        lock_assignment(gradebook.course, assignment),
        gb.track_score_changes("regraded") as action,
    ):
        spec, _, _ = prepare_run(gradebook, assignment, ())
        attempts = select_attempts(gradebook, spec, None, retries_errors=True)
        proposals = _load_proposals_of(gradebook, spec, attempts)
        if _compute_version(gradebook, spec, proposals) != version:
            raise ConflictError(
                f"The graders of {assignment} or the submitted work changed after the preview, so "
                "nothing was applied. Preview the regrade again."
            )
        apply_proposals(gradebook, [each for each in attempts if each.id in proposals], proposals)
    return gb.load_score_changes(gradebook, action)


def _load_proposals_of(
    gradebook: gb.Gradebook, spec: GradingSpec, attempts: Sequence[gb.Attempt]
) -> dict[int, Proposal]:
    proposals = load_proposals(gradebook, spec.template.assignment, spec.digest)
    return {attempt.id: proposals[attempt.id] for attempt in attempts if attempt.id in proposals}


def _compute_version(
    gradebook: gb.Gradebook, spec: GradingSpec, proposals: Mapping[int, Proposal]
) -> str:
    """Hash the result that each attempt would have, which applying a proposal does not change."""
    attempts = gb.load_attempts(gradebook, spec.template.assignment)
    results = [(each.id, proposals.get(each.id, each).result_id) for each in attempts]
    return gb.compute_short_hash(f"{spec.digest} {results}")

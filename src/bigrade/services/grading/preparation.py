"""Loads the current version of an assignment and registers it in the gradebook."""

from functools import partial

from bigrade import gradebook as gb
from bigrade.gradebook.course_secret import register_secret
from bigrade.gradebook.scoring.staleness import SPEC_ERROR_PREFIX
from bigrade.gradebook.spec_registration import (
    adopt_legacy_results,
    load_spec_digest,
    set_spec_digest,
)
from bigrade.grading.legacy_digest import LEGACY_VERSIONS, compute_legacy_digest
from bigrade.grading.spec import GradingSpec, load_grading_spec
from bigrade.models.errors import BigradeError


def prepare_grading_spec(gradebook: gb.Gradebook, assignment: str) -> GradingSpec:
    """Return the spec of `assignment`, registered so that the results of any other are stale.

    If it cannot be loaded, every result is stale until it can, and the error is raised.
    """
    spec = _load_spec(gradebook, assignment)
    _register_spec(gradebook, spec)
    return spec


def refresh_grading_spec(gradebook: gb.Gradebook, assignment: str) -> GradingSpec:
    """As `prepare_grading_spec`, but take no write lock if the spec is registered already."""
    spec = _load_spec(gradebook, assignment)
    if load_spec_digest(gradebook, assignment) != spec.digest or spec.template.questions != tuple(
        gb.load_questions(gradebook, assignment)
    ):
        _register_spec(gradebook, spec)
    return spec


def _load_spec(gradebook: gb.Gradebook, assignment: str) -> GradingSpec:
    source_cells = gb.load_source_cells(gradebook, assignment)
    try:
        register_secret(gradebook)
        spec = load_grading_spec(gradebook.course, assignment, source_cells)
    except (BigradeError, OSError) as error:
        set_spec_digest(gradebook, assignment, f"{SPEC_ERROR_PREFIX}{error}")
        raise
    compute_digest = partial(compute_legacy_digest, spec)
    adopt_legacy_results(gradebook, assignment, spec.digest, LEGACY_VERSIONS, compute_digest)
    return spec


def _register_spec(gradebook: gb.Gradebook, spec: GradingSpec) -> None:
    assignment = spec.template.assignment
    with gradebook.write_transaction():
        set_spec_digest(gradebook, assignment, spec.digest)  # records shown totals, so it is first
        gb.register_assignment(gradebook, spec.template)
        set_spec_digest(gradebook, assignment, spec.digest)  # a new assignment has its row only now

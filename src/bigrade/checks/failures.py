"""Converts a failure of the student's code to a fingerprint or to a held verdict."""

from bigrade.checks.cases import sanitise_exception_name
from bigrade.models.result import BehaviourFingerprint, Verdict, create_hold
from bigrade.sandbox.protocol.messages import Failure, RootCause

# For the student. None names the subject, which code can choose after it has seen a hidden input.
_EXPLANATIONS = {
    "missing_package": "The code needs a package that the grader lacks.",
    "missing_program": "The code needs a program that the grader lacks.",
    "refused_call": "The code uses the network, or a file or call that the grader does not allow.",
    "disk_full": "The grader's disk was full.",
}


def classify_failure(failure: Failure, root_cause: RootCause | None = None) -> BehaviourFingerprint:
    stop_kind = failure.stop_kind or (root_cause and root_cause.is_stop and root_cause.kind)
    return BehaviourFingerprint(stop_kind or f"error:{sanitise_exception_name(failure.kind)}")


def get_machine_cause(root_cause: RootCause | None) -> RootCause | None:
    """Return `root_cause` unless it is a limit, which the student's own code exceeded."""
    return None if root_cause is None or root_cause.is_stop else root_cause


def hold_for_machine_cause(root_cause: RootCause, detail: str | None = None) -> Verdict:
    return create_hold(root_cause.kind, root_cause.subject, _EXPLANATIONS[root_cause.kind], detail)

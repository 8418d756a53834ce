"""Serves a notebook's calls to a helper function from that helper's reference."""

import inspect
from collections.abc import Mapping

from bigrade.checks.exercise import Function
from bigrade.models.result import Verdict, create_hold
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import CallbackRequest, CallOutcome, Failure
from bigrade.sandbox.reference_sandbox import ReferenceSandbox

_FAILED = CallOutcome(failure=Failure("ValueError"))


class ReferenceHelpers:
    """The references that replace incorrect helpers during one run of a later question's checks."""

    def __init__(self, functions: Mapping[str, Function], sandbox: ReferenceSandbox) -> None:
        self._functions, self._sandbox = functions, sandbox
        self.parameters = {name: _get_parameters(function) for name, function in functions.items()}
        self.called_names: set[str] = set()
        self.hold: Verdict | None = None  # applies if credit is lost after a call was impossible

    def handle_call(self, call: CallbackRequest, budget: TimeBudget) -> CallOutcome:
        self.called_names.add(call.name)
        if call.arguments is None:
            self._record_hold(call.name, "the reference lacks an argument that the student's takes")
            return _FAILED
        outcome = self._sandbox.call_function(self._functions[call.name], call.arguments, budget)
        cause = outcome.root_cause
        # A path among the arguments was the student's choice, so its refusal is no reason to hold.
        if outcome.failure and cause and cause.subject.encode() not in call.arguments:
            self._record_hold(call.name, f"the reference cannot run confined: {outcome.failure}")
        return _FAILED if outcome.failure else CallOutcome(outcome.value)

    def _record_hold(self, name: str, reason: str) -> None:
        explanation = f"Marks may be lost only because of your {name}, which is charged already."
        self.hold = create_hold("helper_unavailable", name, explanation, f"{name}: {reason}")


def _get_parameters(function: Function) -> tuple[str, ...]:
    """Return the parameter names of `function`, without `*args` and `**kwargs`."""
    parameters = inspect.signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))

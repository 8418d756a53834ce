"""The `student` fixture: a proxy that calls the student's function in the sandbox."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from bigrade.checks.cases import CallResult, Case, get_case
from bigrade.checks.compare import Comparison
from bigrade.checks.exercise import Exercise, Function
from bigrade.checks.failures import get_machine_cause
from bigrade.checks.formatting import format_call
from bigrade.checks.reference_calls import ReferenceHelpers
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.protocol.messages import CallFunction, CallOutcome, RootCause
from bigrade.sandbox.reference_sandbox import ReferenceSandbox
from bigrade.sandbox.session import NotebookSession


class Observation(NamedTuple):
    case: Case
    result: CallResult
    is_correct: bool
    requires_unchanged: bool  # whether the arguments had to be left unchanged


class AgreementCheck(NamedTuple):
    """One call of `agrees_on`."""

    cases: tuple[Case, ...]
    unchanged: bool
    compare: Comparison | None


class MismatchError(AssertionError):
    """A call was incorrect. The message shows a hidden input, so only plain pytest prints it."""

    def __str__(self) -> str:
        case, result, _, _ = self.args[0]
        problem = f"It raised {result.error}." if result.error else case.find_difference(result)
        call = format_call(case.exercise.id, case.decode_arguments())
        return f"{call}\n{problem or 'It changed its arguments.'}"


class FunctionProxy:
    """Calls one function of a notebook, and records each call in `observations`."""

    def __init__(
        self,
        session: NotebookSession,
        exercise: Exercise,
        references: ReferenceSandbox | None = None,
        helpers: Mapping[str, Function] | None = None,
    ) -> None:
        """`references` computes `helpers` in place of the notebook's functions of those names.

        Without it the function is the instructor's own, and its results are trusted as arguments.
        """
        self._session, self._exercise, self._references = session, exercise, references
        self.helpers = ReferenceHelpers(helpers, references) if helpers and references else None
        self._budget = session.create_question_budget()
        self.observations: list[Observation] = []
        self.machine_cause: RootCause | None = None  # of a check that nothing else failed
        self._test_causes: list[RootCause | None] = []  # of the current test's failed calls
        self.stop: ProcessStoppedError | None = None
        # The current test's checks, and whether each passed. None is a read of a returned value.
        self.test_trace: list[tuple[AgreementCheck, bool] | None] = []
        self._replay_queue: list[tuple[AgreementCheck, bool] | None] = []

    def agrees_on(
        self,
        cases: Iterable[tuple[Any, ...]],
        *,
        unchanged: bool = False,
        compare: Comparison | None = None,
    ) -> None:
        """Assert that the function agrees with the reference on each tuple of arguments.

        With `unchanged`, it must also leave its arguments as they were. `compare` replaces the
        exercise's comparison, so that one check can give credit for part of a result.
        """
        __tracebackhide__ = True
        check = AgreementCheck(tuple(map(self._create_case, cases)), unchanged, compare)
        if not check.cases:
            raise ValueError("agrees_on was given no cases, so it would pass any answer.")
        if self._replay_queue and (entry := self._replay_queue.pop(0)):
            self.test_trace.append(entry)
            _, agrees = entry
            if not agrees:
                raise AssertionError("The function disagreed with the reference.")
        elif mismatch := self.find_mismatch(check):
            raise MismatchError(mismatch)

    def __call__(self, *arguments: Any) -> Any:
        """Return the function's result on `arguments`, as plain data."""
        __tracebackhide__ = True
        case = self._create_case(arguments)
        self.test_trace.append(None)
        ((observation, cause),) = self._observe_calls([case], False)
        self._test_causes += [cause] if cause or observation.result.error else []
        if observation.result.error:
            raise MismatchError(observation)
        value = observation.result.value
        return copy.deepcopy(value) if value is observation.case.expected else value

    def find_mismatch(self, check: AgreementCheck) -> Observation | None:
        """Make the calls of `check`, and return the first incorrect one."""
        mismatches = [
            (o, cause)
            for o, cause in self._observe_calls(check.cases, check.unchanged)
            if not (o.case.is_correct(o.result, check.compare) if check.compare else o.is_correct)
        ]
        self._test_causes += [cause for _, cause in mismatches]
        self.test_trace.append((check, not mismatches))
        return mismatches[0][0] if mismatches else None

    def start_test(self, is_rerun: bool = False) -> None:
        """Reset the per-test state. With `is_rerun`, traced checks are replayed without calls."""
        self._replay_queue, self.test_trace = self.test_trace if is_rerun else [], []
        self._test_causes = self._test_causes if is_rerun else []

    def record_failed_test(self) -> None:
        """Set `machine_cause` if every incorrect call of the current test had one."""
        if self._test_causes and all(self._test_causes):
            self.machine_cause = self.machine_cause or self._test_causes[0]

    def send_calls(self, cases: Sequence[Case], detect_mutation: bool) -> list[CallOutcome]:
        """Send `cases` in one message. Raise `stop` if the process has already been stopped."""
        if self.stop:
            raise self.stop
        name, helpers = self._exercise.id, self.helpers
        arguments = [case.arguments for case in cases]
        call = CallFunction(name, arguments, detect_mutation, helpers.parameters if helpers else {})
        handler = partial(helpers.handle_call, budget=self._budget) if helpers else None
        try:
            return self._session.call_function(name, call, self._budget, handler)
        except ProcessStoppedError as stop:
            self.stop = stop
            raise

    def _create_case(self, arguments: tuple[Any, ...]) -> Case:
        """Confine the case if the test has read a student's result, which `arguments` may hold."""
        if self._references is None or None not in self.test_trace:
            return get_case(self._exercise, arguments)
        call_confined = partial(
            self._references.call_function, budget=self._session.create_question_budget()
        )
        return get_case(self._exercise, arguments, call_confined)

    def _observe_calls(
        self, cases: Sequence[Case], requires_unchanged: bool
    ) -> list[tuple[Observation, RootCause | None]]:
        """Make the calls, and return each observation with its machine cause, if any."""
        outcomes = self.send_calls(cases, requires_unchanged)
        observations = [
            Observation(case, result, case.is_correct(result), requires_unchanged)
            for case, result in zip(cases, map(Case.decode_outcome, cases, outcomes), strict=True)
        ]
        self.observations += observations
        causes = (get_machine_cause(outcome.root_cause) for outcome in outcomes)
        return list(zip(observations, causes, strict=True))

"""Grades the functions of one notebook: first on the public examples, then on the hidden checks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from bigrade.checks.cases import Case, get_case
from bigrade.checks.exercise import Exercise, Function
from bigrade.checks.failures import classify_failure, hold_for_machine_cause
from bigrade.checks.formatting import format_like, format_value
from bigrade.checks.mistake_matching import compute_fingerprint, find_known_mistake
from bigrade.checks.proxy import FunctionProxy
from bigrade.checks.suite import Suite
from bigrade.models.result import AnswerStatus, BehaviourFingerprint, CheckResult, Verdict
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.protocol.messages import UNDEFINED_NAME_FAILURE, CallOutcome, Failure
from bigrade.sandbox.reference_sandbox import ReferenceSandbox
from bigrade.sandbox.session import NotebookSession


def get_status_for_credit(credit: float) -> AnswerStatus:
    return "passed" if credit >= 1 else "partial" if credit > 0 else "failed"


@dataclass
class _SuiteRun:
    proxy: FunctionProxy
    checks: list[CheckResult]

    @property
    def called_helpers(self) -> set[str]:
        return self.proxy.helpers.called_names if self.proxy.helpers else set()

    @property
    def hold(self) -> Verdict | None:
        """The verdict if credit was lost for a cause that may not be the student's."""
        if self.proxy.machine_cause:
            return hold_for_machine_cause(self.proxy.machine_cause)
        return self.proxy.helpers.hold if self.proxy.helpers else None

    @property
    def credit(self) -> float:
        passed = sum(check.weight for check in self.checks if check.passed)
        return passed / sum(check.weight for check in self.checks)


class FunctionGrader:
    """Call `run_public_examples` for every exercise, in order, before any `grade_exercise`.

    Students see only the outcomes of public examples, and those run before any process in the
    sandbox has received a hidden input.
    """

    def __init__(
        self, suite: Suite, session: NotebookSession, references: ReferenceSandbox
    ) -> None:
        self._suite, self._session, self._references = suite, session, references
        self._example_outcomes: dict[str, list[CallOutcome]] = {}
        self._nondeterministic_ids: set[str] = set()  # the same example twice gave two results
        self._stops: dict[str, ProcessStoppedError] = {}
        self._timed_out_helpers: dict[str, str] = {}  # exercise id -> a helper that it calls
        self._replacement_helpers: dict[str, Function] = {}  # references of incorrect functions

    def run_public_examples(self, exercise: Exercise, source: str) -> None:
        for helper, stop in self._stops.items():
            if stop.kind == "timeout" and re.search(rf"\b{helper}\(", source):
                self._timed_out_helpers[exercise.id] = helper  # a call would time out again
                return
        cases = _get_example_cases(exercise)
        try:
            outcomes = FunctionProxy(self._session, exercise).send_calls(
                cases + cases[:1], detect_mutation=True
            )
            self._example_outcomes[exercise.id] = outcomes[: len(cases)]
            if outcomes and outcomes[0].value != outcomes[-1].value:
                self._nondeterministic_ids.add(exercise.id)
            self._session.finish_question(exercise.id)
        except ProcessStoppedError as stop:
            self._stops[exercise.id] = stop

    def list_example_failures(self) -> list[Failure]:
        """Return the exceptions that the public examples raised."""
        outcomes = chain.from_iterable(self._example_outcomes.values())
        return [outcome.failure for outcome in outcomes if outcome.failure]

    def grade_exercise(self, exercise: Exercise, cell_failure: Failure | None) -> Verdict:
        """Run the checks with and without replacing incorrect helpers. The higher credit counts."""
        runs = []
        if self._replacement_helpers:
            runs.append(self._run_suite(exercise, self._replacement_helpers))
        if not runs or (runs[0].called_helpers and runs[0].credit < 1):
            runs.append(self._run_suite(exercise, {}))
        best = max(runs, key=lambda run: run.credit)
        checks, proxy = tuple(best.checks), best.proxy
        remarks = [
            f"Graded with a correct {helper} in place of yours, so that it costs marks only once."
            for helper in sorted(best.called_helpers)
        ]
        if best.credit == 1:
            remarks += self._list_side_effect_remarks(exercise)
            return Verdict(
                "passed",
                1,
                checks,
                remarks=tuple(remarks),
                fingerprint=BehaviourFingerprint("correct"),
            )
        self._replacement_helpers[exercise.id] = exercise.reference
        # If helpers were replaced, only that run shows whether this function is itself wrong.
        if hold := runs[0].hold:
            return hold
        mistake = None if proxy.stop else find_known_mistake(exercise, proxy.observations)
        if proxy.stop:
            fingerprint = BehaviourFingerprint(proxy.stop.kind)
        elif mistake:
            fingerprint = BehaviourFingerprint(f"mistake:{mistake.name}")
        elif cell_failure and self._is_undefined(exercise):
            fingerprint = classify_failure(cell_failure)
        else:
            fingerprint = compute_fingerprint(proxy.observations)
        cause, counterexample = self._explain_failure(exercise, cell_failure)
        if proxy.stop:
            cause = f"{exercise.id} {proxy.stop}."
        elif not (cause or counterexample):
            remarks.append(
                "The small public examples come out right: the failed checks say where to look."
            )
        if exercise.id in self._nondeterministic_ids:
            remarks.append(
                "The same call gave two different results. Does the function change a variable "
                "outside itself, or draw random numbers?"
            )
        hint = mistake.hint if mistake else None
        status = get_status_for_credit(best.credit)
        return Verdict(
            status, best.credit, checks, cause, counterexample, hint, tuple(remarks), fingerprint
        )

    def _run_suite(self, exercise: Exercise, helpers: Mapping[str, Function]) -> _SuiteRun:
        proxy = FunctionProxy(self._session, exercise, self._references, helpers)
        stop = self._stops.get(exercise.id)
        if not helpers:
            proxy.stop = stop or self._stops.get(self._timed_out_helpers.get(exercise.id, ""))
        run = _SuiteRun(proxy, self._suite.run_checks(exercise.id, proxy))
        self._session.finish_question(exercise.id)
        return run

    def _is_undefined(self, exercise: Exercise) -> bool:
        return any(
            outcome.failure == UNDEFINED_NAME_FAILURE
            for outcome in self._example_outcomes.get(exercise.id, ())
        )

    def _explain_failure(
        self, exercise: Exercise, cell_failure: Failure | None
    ) -> tuple[str | None, str | None]:
        """Return (cause, counterexample). The latter is the first public example that fails."""
        cases = _get_example_cases(exercise)
        if (stop := self._stops.get(exercise.id)) and stop.progress_index < len(cases):
            return None, f"{exercise.format_example(stop.progress_index)}\nIt {stop}."
        mutation_example = None
        for index, outcome in enumerate(self._example_outcomes.get(exercise.id, ())):
            case, format_call = cases[index], partial(exercise.format_example, index)
            if outcome.failure == UNDEFINED_NAME_FAILURE:
                return format_undefined_cause(exercise.id, cell_failure), None
            if outcome.failure:
                headline = str(outcome.failure).partition("\n")[0]
                return headline, f"{format_call()}\nIt raised {outcome.failure}"
            result = case.decode_outcome(outcome)
            if problem := case.find_difference(result):
                returned = format_like(result.value, case.expected)
                values = f"expected: {format_value(case.expected)}\nreturned: {returned}"
                return None, f"{format_call()}\n{problem}\n{values}"
            if result.has_changed_arguments:
                mutation_example = (
                    mutation_example
                    or f"{format_call()}\nThe result is right, but it changed its arguments."
                )
        return (str(cell_failure) if cell_failure and not cases else None), mutation_example

    def _list_side_effect_remarks(self, exercise: Exercise) -> list[str]:
        if any(
            outcome.has_changed_arguments for outcome in self._example_outcomes.get(exercise.id, ())
        ):
            return [f"{exercise.id} changes its arguments, which would surprise a caller."]
        return []


def format_undefined_cause(name: str, cell_failure: Failure | None) -> str:
    """Return the verdict's cause for a notebook that does not define `name`."""
    if cell_failure:
        return f"{name} is not defined, because its cell failed. {cell_failure}"
    return f"The notebook does not define {name}."


@cache
def _get_example_cases(exercise: Exercise) -> list[Case]:
    return [get_case(exercise, arguments) for arguments in exercise.examples]

"""Handles `CheckSeedRobustness`.

Each copy of a course has its own secret, and so its own hidden inputs. The secrets here are fixed,
so a mistake that only some inputs expose fails `bigrade check` on every copy.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from bigrade.checks.exercise import Exercise, Function, Mistake
from bigrade.checks.mistake_matching import find_known_mistake
from bigrade.checks.proxy import FunctionProxy
from bigrade.checks.suite import GraderFaultError, Suite
from bigrade.grading.requests import SeedRobustnessReport
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import MAX_FRAME_BYTES, CallFunction, CallOutcome, Failure
from bigrade.sandbox.serialisation import codec
from bigrade.sandbox.session import NotebookSession

ALTERNATIVE_SECRETS = tuple(f"another course's secret {number}" for number in range(10))


@contextmanager
def override_secret(suite: Suite, secret: str) -> Iterator[None]:
    original_secret, suite.secret = suite.secret, secret
    try:
        yield
    finally:
        suite.secret = original_secret


def check_seed_robustness(suite: Suite) -> SeedRobustnessReport:
    problems = [
        (name, problem)
        for name, question in suite.questions.items()
        if isinstance(question, Exercise)
        for problem in dict.fromkeys(_list_problems(suite, question))
    ]
    return SeedRobustnessReport(len(ALTERNATIVE_SECRETS), problems)


def _list_problems(suite: Suite, exercise: Exercise) -> Iterator[str]:
    for secret in ALTERNATIVE_SECRETS:
        with override_secret(suite, secret):
            try:
                for function in (exercise.reference, *exercise.styles):
                    if labels := _run_checks(suite, exercise, function)[1]:
                        yield f"{function.__name__} is right and fails the check: {labels[0]}"
                for mistake in exercise.mistakes:
                    if problem := _check_mistake(suite, exercise, mistake):
                        yield problem
            except GraderFaultError as error:
                yield f"a check breaks.\n{error}"
                return


def _check_mistake(suite: Suite, exercise: Exercise, mistake: Mistake) -> str | None:
    proxy, failed_labels = _run_checks(suite, exercise, mistake.function)
    diagnosed_mistake = find_known_mistake(exercise, proxy.observations)
    if not failed_labels:
        return f"the mistake {mistake.name} keeps full marks. Add an input that it always fails."
    if not diagnosed_mistake or diagnosed_mistake.hint != mistake.hint:
        advice = "Add an input that always tells it from the other mistakes."
        return f"the mistake {mistake.name} does not get its hint. {advice}"
    return None


def _run_checks(
    suite: Suite, exercise: Exercise, function: Function
) -> tuple[FunctionProxy, list[str]]:
    """Return the proxy that recorded the calls of `function`, and the labels of failed checks."""
    proxy = FunctionProxy(cast(NotebookSession, _InProcessSession(function)), exercise)
    checks = suite.run_checks(exercise.id, proxy)
    return proxy, [check.label for check in checks if not check.passed]


class _InProcessSession:
    """Replaces a `NotebookSession`. The instructor wrote the function, so it needs no sandbox."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def create_question_budget(self) -> TimeBudget:
        return TimeBudget(0)

    def call_function(self, question: str, call: CallFunction, *_: object) -> list[CallOutcome]:
        return [self._run_case(case, call.check_arguments) for case in call.cases]

    def _run_case(self, case: bytes, check_arguments: bool) -> CallOutcome:
        arguments = codec.decode(case, MAX_FRAME_BYTES)
        try:
            value = codec.encode(self._function(*arguments))
        except Exception as error:
            return CallOutcome(failure=Failure(type(error).__name__))
        return CallOutcome(value, None, check_arguments and codec.has_changed(arguments, case))

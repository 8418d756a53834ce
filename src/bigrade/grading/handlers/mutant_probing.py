"""Handles `ProbeMutants`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from bigrade.checks.cases import Case, get_case
from bigrade.checks.exercise import Exercise
from bigrade.checks.formatting import format_call
from bigrade.checks.proxy import FunctionProxy
from bigrade.checks.suite import Suite
from bigrade.grading.handlers.public_examples import list_public_cases
from bigrade.grading.handlers.seed_robustness import ALTERNATIVE_SECRETS, override_secret
from bigrade.grading.requests import MutantProbeReport, ProbeMutants, ProbeResult, ProbeTarget
from bigrade.grading.spec import GradingSpec
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import RunCell
from bigrade.sandbox.session import NotebookSession, QuestionStep, Step

_CASES_PER_CALL = 50

Transform = Callable[[Any], Any]


def probe_mutants(
    request: ProbeMutants, spec: GradingSpec, suite: Suite, server: ForkServerClient
) -> MutantProbeReport:
    prober = _MutantProber(spec, suite, server)
    return MutantProbeReport(
        [prober.find_difference(targets) for targets in request.survivors],
        [prober.can_survive_other_secret(targets) for targets in request.weakly_killed],
    )


class _MutantProber:
    def __init__(self, spec: GradingSpec, suite: Suite, server: ForkServerClient) -> None:
        self._spec, self._suite, self._server = spec, suite, server
        self._inputs: dict[str, tuple[list[Case], list[Case]]] = {}  # by question

    def find_difference(self, targets: list[ProbeTarget]) -> ProbeResult:
        """A difference on the graders' own inputs takes precedence over one on an edge case."""
        input_count, edge_difference = 0, None
        for target in targets:
            if target.question not in self._inputs:
                self._inputs[target.question] = self._collect_inputs(target)
            grader_cases, edge_cases = self._inputs[target.question]
            input_count += len(grader_cases) + len(edge_cases)
            with self._create_session(target.question, target.mutant_cells) as session:
                if difference := _find_first_difference(session, grader_cases):
                    return ProbeResult(input_count, difference)
                edge_difference = edge_difference or _find_first_difference(session, edge_cases)
        return ProbeResult(input_count, edge_difference, is_in_scope=False)

    def can_survive_other_secret(self, targets: list[ProbeTarget]) -> bool:
        """Return whether the mutant passes every check under any of `ALTERNATIVE_SECRETS`."""
        secrets = list(ALTERNATIVE_SECRETS)
        for question, _, mutant_cells in targets:
            with self._create_session(question, mutant_cells) as session:
                secrets = [each for each in secrets if self._run_checks(session, question, each)[1]]
        return bool(secrets)

    def _run_checks(
        self, session: NotebookSession, question: str, secret: str
    ) -> tuple[list[Case], bool]:
        """Return the cases on which the function is correct, and whether it passes every check."""
        proxy = FunctionProxy(session, self._get_exercise(question))
        with override_secret(self._suite, secret):
            passed = all(check.passed for check in self._suite.run_checks(question, proxy))
        return [each.case for each in proxy.observations if each.is_correct is True], passed

    def _get_exercise(self, question: str) -> Exercise:
        exercise = self._suite.questions[question]
        assert isinstance(exercise, Exercise)
        return exercise

    def _collect_inputs(self, target: ProbeTarget) -> tuple[list[Case], list[Case]]:
        """Return the graders' cases under every secret, and edge cases that the solution passes."""
        exercise = self._get_exercise(target.question)
        public = list_public_cases(exercise)
        with self._create_session(exercise.id, target.solution_cells) as session:
            secrets = (*ALTERNATIVE_SECRETS, self._spec.secret)
            hidden = [self._run_checks(session, exercise.id, secret)[0] for secret in secrets]
            grader_cases = dict.fromkeys(case for cases in (public, *hidden) for case in cases)
            edge_cases = list(dict.fromkeys(_generate_edge_cases(exercise, [*public, *hidden[0]])))
            outcomes = zip(edge_cases, _iterate_differences(session, edge_cases), strict=False)
            return list(grader_cases), [case for case, difference in outcomes if not difference]

    def _create_session(self, question: str, cells: tuple[RunCell, ...]) -> NotebookSession:
        spec, limits = self._spec, self._spec.effective_limits
        tree = FileTree(spec.released_files | spec.solution_files, frozenset(spec.executables))
        steps: list[Step] = [*cells, QuestionStep(question)]
        budget = TimeBudget(limits.submission_seconds)
        return NotebookSession(self._server, tree, steps, budget, limits)


def _find_first_difference(session: NotebookSession, cases: list[Case]) -> str | None:
    return next(filter(None, _iterate_differences(session, cases)), None)


def _iterate_differences(session: NotebookSession, cases: list[Case]) -> Iterator[str | None]:
    """Yield a description or None for each case, up to the first on which the process stops."""
    for start in range(0, len(cases), _CASES_PER_CALL):
        batch = cases[start : start + _CASES_PER_CALL]
        proxy = FunctionProxy(session, batch[0].exercise)
        try:
            outcomes = proxy.send_calls(batch, detect_mutation=False)
        except ProcessStoppedError as error:
            yield f"{_format_case(batch[min(error.progress_index, len(batch) - 1)])}\nIt {error}."
            return
        for case, outcome in zip(batch, outcomes, strict=True):
            result = case.decode_outcome(outcome)
            problem = f"It raised {result.error}." if result.error else case.find_difference(result)
            yield problem and f"{_format_case(case)}\n{problem}"


def _format_case(case: Case) -> str:
    return format_call(case.exercise.id, case.decode_arguments())


def _generate_edge_cases(exercise: Exercise, cases: list[Case]) -> Iterator[Case]:
    """Yield ties, zeros, extremes and short sequences, which random inputs rarely contain."""
    for case in cases:
        arguments = case.decode_arguments()
        for transform in _TRANSFORMS:
            for index, argument in enumerate(arguments):
                # An input on which the reference fails is outside the exercise's domain.
                with suppress(RuntimeError), np.errstate(divide="raise", invalid="raise"):
                    changed = (*arguments[:index], transform(argument), *arguments[index + 1 :])
                    yield get_case(exercise, changed)


def _apply_to_floats(transform: Transform) -> Transform:
    def transform_nested(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: transform_nested(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(transform_nested, value))
        is_float = isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f"
        return transform(value) if is_float else value

    return transform_nested


def _create_truncation(length: int) -> Transform:
    return lambda value: value[:length] if isinstance(value, list | str) else value


def _create_increment(step: int) -> Transform:
    return lambda value: value + step if type(value) is int and value + step >= 0 else value


_RESCALINGS: tuple[Transform, ...] = (
    np.round,
    lambda x: x * 0,
    lambda x: x * 100,
    lambda x: x / 100,
)
_TRANSFORMS: tuple[Transform, ...] = (
    *map(_apply_to_floats, _RESCALINGS),
    *map(_create_truncation, (0, 1, 2)),
    *map(_create_increment, (1, -1)),
    lambda value: value * 2 if isinstance(value, list) else value,
)

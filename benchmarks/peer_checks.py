"""The hidden checks as functions that a peer grader can run in the student's own kernel.

They are pickled by value, so that a peer's kernel imports neither pytest nor sympy.
"""

import copyreg
import io
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from multiprocessing import get_context
from operator import methodcaller
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

import cloudpickle

from bigrade.checks import Comparison, Exercise
from bigrade.checks.calculation.question import Calculation
from bigrade.checks.calculation.rounding import matches_formula, matches_numbers
from bigrade.checks.proxy import AgreementCheck, FunctionProxy
from bigrade.checks.suite import Suite
from bigrade.grading.spec import GradingSpec, get_grader_paths
from bigrade.hand.answers import ParsedAnswer, parse_formula, parse_numbers
from bigrade.hand.arithmetic import evaluate_tree, reals
from bigrade.hand.personal import STUDENT_ID_VARIABLE, compute_row_index
from bigrade.sandbox.serialisation import codec

Namespace = dict[str, Any]
WeightedChecks = list[tuple[float, Callable[[Namespace], bool]]]


def load_pickled_checks(spec: GradingSpec) -> dict[str, bytes]:
    """Return, by question, a pickled list of (fraction of its points, test of a namespace).

    The graders are imported in a child process, since importing them alters `sys.modules`.
    """
    with ProcessPoolExecutor(1, get_context("fork")) as executor:
        return executor.submit(_load_in_pytest_session, spec).result()


def _load_in_pytest_session(spec: GradingSpec) -> dict[str, bytes]:
    root = Path(spec.course_root)
    suite = Suite(root, spec.secret)
    paths = [path for path in get_grader_paths(spec.template.assignment) if (root / path).exists()]
    checks: dict[str, bytes] = {}
    with redirect_stdout(io.StringIO()):  # pytest's report
        suite.run_in_pytest_session(
            paths, spec.released_files, lambda: checks.update(_pickle_checks(suite, spec.course_id))
        )
    return checks


def _pickle_checks(suite: Suite, course_id: str) -> dict[str, bytes]:
    copyreg.pickle(type(reals), lambda _: (resolve_name, ("bigrade.hand.arithmetic:reals",)))
    copyreg.pickle(reals.mpf, lambda number: (methodcaller("mpf", str(number)), (reals,)))
    for name, module in list(sys.modules.items()):
        if name.startswith(("graders", "reference", "bigrade.checks", "benchmarks")):
            cloudpickle.register_pickle_by_value(module)
    return {
        name: cloudpickle.dumps(
            _convert_calculation(question, course_id)
            if isinstance(question, Calculation)
            else _convert_exercise(suite, question)
        )
        for name, question in suite.questions.items()
    }


class _RecordingProxy(FunctionProxy):
    """A proxy that passes every check, and records the calls of each test."""

    def __init__(self, exercise: Exercise) -> None:
        super().__init__(SimpleNamespace(create_question_budget=lambda: None), exercise)
        self.tests: list[list[AgreementCheck]] = []

    def start_test(self, is_rerun: bool = False) -> None:
        super().start_test(is_rerun)
        if not is_rerun:
            self.tests.append([])

    def find_mismatch(self, step: AgreementCheck) -> None:
        self.tests[-1].append(step)
        self.test_trace.append((step, True))


def _convert_exercise(suite: Suite, exercise: Exercise) -> WeightedChecks:
    recorder = _RecordingProxy(exercise)
    checks = suite.run_checks(exercise.id, recorder)
    total_weight = sum(check.weight for check in checks)
    weighted: WeightedChecks = []
    for check, steps in zip(checks, recorder.tests, strict=True):
        calls = [
            (case.arguments, case.expected, step.unchanged, step.compare or exercise.compare)
            for step in steps
            for case in step.cases
        ]
        weighted.append((check.weight / total_weight, partial(_check_calls, exercise.id, calls)))
    return weighted


def _check_calls(
    name: str, calls: Sequence[tuple[bytes, Any, bool, Comparison]], namespace: Namespace
) -> bool:
    for encoded, expected, unchanged, compare in calls:
        arguments = codec.decode(encoded, len(encoded))
        try:
            value = codec.decode(codec.encode(namespace[name](*arguments)))
        except Exception:
            return False
        if compare.difference(expected, value) or (
            unchanged and codec.has_changed(arguments, encoded)
        ):
            return False
    return True


def _convert_calculation(question: Calculation, course_id: str) -> WeightedChecks:
    symbols = question.symbols
    key = SimpleNamespace(
        name=question.id,
        table=question.table and (course_id, question.table.owner_id),
        rows=[question.get_expected_values(row) for row in question.rows],
        length=question.get_answer_length(question.rows[0]),
        decimals=question.decimals,
        symbols=symbols.names,
        points=symbols.points if symbols.names else [],
    )
    return [(1, partial(_check_answer, key))]


def _check_answer(key: SimpleNamespace, namespace: Namespace) -> bool:
    try:
        row = (
            compute_row_index(*key.table, namespace[STUDENT_ID_VARIABLE], len(key.rows))
            if key.table
            else 0
        )
        answer = codec.decode(codec.encode(namespace[key.name]))
        expected = key.rows[row]
        if not key.symbols:
            return matches_numbers(parse_numbers(answer, key.length), expected, key.decimals)
        tree, relative_tolerance, text = parse_formula(answer, key.symbols)
        values = tuple(evaluate_tree(tree, point) for point in key.points)
        return matches_formula(ParsedAnswer(values, relative_tolerance, text), expected)
    except Exception:
        return False

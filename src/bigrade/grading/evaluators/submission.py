"""Evaluates all the notebooks of one submission, which share a working directory."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from bigrade.checks.suite import Suite
from bigrade.grading.evaluators.notebook import NotebookEvaluator
from bigrade.grading.spec import GradingSpec
from bigrade.models.result import Verdict
from bigrade.notebook.repair.rebuilt_notebook import RebuiltNotebook
from bigrade.notebook.serialisation import serialise_notebook
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import SubmissionTimeoutError, TimeBudget
from bigrade.sandbox.protocol.messages import CellResult, Failure
from bigrade.sandbox.reference_sandbox import ReferenceSandbox


@dataclass
class Evaluation:
    """The verdicts of the tests, before the holds that depend on the baseline or another run."""

    verdicts: dict[str, Verdict] = field(default_factory=dict)  # of the questions that were reached
    # By in-cell question. These runs include hidden tests, so only staff may see them.
    test_cell_results: dict[str, CellResult] = field(default_factory=dict)
    # These two are recorded before any hidden input is sent. The keys are notebook and cell index.
    cell_results: dict[str, dict[int, list[CellResult]]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    stopped_notebooks: set[str] = field(default_factory=set)
    total_seconds: float = 0
    max_cell_seconds: float = 0  # of the cells that finished
    max_question_seconds: float = 0


def evaluate_notebooks(
    spec: GradingSpec,
    suite: Suite,
    server: ForkServerClient,
    notebooks: Mapping[str, RebuiltNotebook],
    student_files: Mapping[str, bytes],
    student: str | None,
) -> Evaluation:
    """Run `notebooks` in order, in a tree of the released files overlaid with `student_files`.

    If `student` is None, personal numbers are those of the id that the notebook sets.
    """
    evaluation, budget = Evaluation(), TimeBudget(spec.effective_limits.submission_seconds)
    released_tree = FileTree(spec.released_files, frozenset(spec.executables))
    initial_tree = _build_tree(released_tree, student_files, notebooks)

    @contextmanager
    def catch_timeout(name: str) -> Iterator[None]:
        try:
            yield
        except SubmissionTimeoutError:
            evaluation.stopped_notebooks.add(name)

    with ExitStack() as stack:
        reference_sandbox = stack.enter_context(ReferenceSandbox(server, released_tree, suite.root))
        evaluators = {
            name: NotebookEvaluator(
                spec, suite, server, budget, reference_sandbox, rebuilt, student_files, student
            )
            for name, rebuilt in notebooks.items()
        }
        last_name = next(reversed(evaluators), None)
        # Everything that a student sees is produced first, so not even timing leaks a hidden input.
        tree = initial_tree
        for name, evaluator in evaluators.items():
            stack.callback(evaluator.close)
            with catch_timeout(name):
                tree = evaluator.run_visible_cells(tree, keep_files=name != last_name)
            if name != last_name:
                evaluator.close()
        for name, evaluator in reversed(evaluators.items()):  # the last one's sandbox is still open
            if name not in evaluation.stopped_notebooks:
                with catch_timeout(name):
                    evaluator.evaluate_trusted_tests()
            evaluator.close()
        # Files written by a run with hidden tests are passed only to other such runs.
        tree = replace(initial_tree, files={**initial_tree.files, **spec.hidden_test_files})
        for name, evaluator in evaluators.items():
            if name not in evaluation.stopped_notebooks:
                with catch_timeout(name):
                    tree = evaluator.evaluate_in_cell_tests(tree, keep_files=name != last_name)
    for name, evaluator in evaluators.items():
        evaluation.verdicts |= evaluator.verdicts
        evaluation.test_cell_results |= evaluator.test_cell_results
        evaluation.cell_results[name] = evaluator.cell_results
        evaluation.failures += evaluator.failures
    sessions = [session for evaluator in evaluators.values() for session in evaluator.sessions]
    cell_budgets = [each for session in sessions for each in session.cell_budgets]
    question_budgets = [each for session in sessions for each in session.question_budgets]
    evaluation.max_cell_seconds = _get_max_elapsed_seconds(cell_budgets)
    evaluation.max_question_seconds = _get_max_elapsed_seconds(question_budgets)
    evaluation.total_seconds = budget.spent_seconds
    return evaluation


def _build_tree(
    released_tree: FileTree,
    student_files: Mapping[str, bytes],
    notebooks: Mapping[str, RebuiltNotebook],
) -> FileTree:
    """The notebooks are included for `%run` and for tests that read them, without hidden tests."""
    files = {**released_tree.files, **student_files}
    files |= {
        f"{name}.ipynb": serialise_notebook(rebuilt, {}) for name, rebuilt in notebooks.items()
    }
    scripts = {path for path, data in student_files.items() if data.startswith(b"#!")}
    # A submission does not record its files' modes.
    return replace(released_tree, files=files, executables=released_tree.executables | scripts)


def _get_max_elapsed_seconds(budgets: list[TimeBudget]) -> float:
    return max(
        (each.spent_seconds for each in budgets if each.spent_seconds <= each.limit_seconds),
        default=0,
    )

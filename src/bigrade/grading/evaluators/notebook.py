"""Runs one rebuilt notebook and evaluates its questions."""

import signal
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from msgspec import structs

from bigrade.checks.exercise import Exercise
from bigrade.checks.failures import classify_failure, get_machine_cause, hold_for_machine_cause
from bigrade.checks.function_grader import FunctionGrader, format_undefined_cause
from bigrade.checks.question import ValueQuestion
from bigrade.checks.suite import GraderFaultError, Suite
from bigrade.grading.evaluators.in_cell import evaluate_in_cell_test
from bigrade.grading.spec import GradingSpec
from bigrade.models.result import Verdict
from bigrade.notebook.repair.rebuilt_notebook import RebuiltNotebook
from bigrade.notebook.template import Question
from bigrade.sandbox.diagnostics.root_causes import is_disk_full_error
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import SubmissionTimeoutError, TimeBudget
from bigrade.sandbox.protocol.messages import UNDEFINED_NAME_FAILURE, CellResult, Failure, RunCell
from bigrade.sandbox.reference_sandbox import ReferenceSandbox
from bigrade.sandbox.serialisation import codec
from bigrade.sandbox.session import NotebookSession, QuestionStep, Step

GRADER_CPU_TIMEOUT_SECONDS = 30


class NotebookEvaluator:
    """Call `run_visible_cells`, then `evaluate_trusted_tests`, then `evaluate_in_cell_tests`.

    Each may raise `SubmissionTimeoutError`.
    """

    def __init__(
        self,
        spec: GradingSpec,
        suite: Suite,
        server: ForkServerClient,
        budget: TimeBudget,
        reference_sandbox: ReferenceSandbox,
        rebuilt: RebuiltNotebook,
        student_files: Container[str],
        student: str | None,
    ) -> None:
        self._spec, self._suite, self._rebuilt, self._student = spec, suite, rebuilt, student
        self._server, self._budget, self._reference_sandbox = server, budget, reference_sandbox
        self._student_files = student_files
        self._questions = {
            question.grade_id: question
            for question in spec.template.questions
            if question.notebook == rebuilt.template.name and question.kind != "manual"
        }
        self._answers = rebuilt.answers
        self._student_labels: set[str] = set()
        self._trusted_tasks: list[tuple[Question, Callable[[], Verdict]]] = []
        self._visible_trees: tuple[FileTree, FileTree]  # before and after the visible run
        self.sessions: list[NotebookSession] = []
        self.verdicts: dict[str, Verdict] = {}
        # By in-cell question. These runs include the hidden part of each test.
        self.test_cell_results: dict[str, CellResult] = {}
        # These two are recorded before any hidden input is sent, so a student may see them.
        self.cell_results: dict[int, list[CellResult]] = {}  # by cell index
        self.failures: list[Failure] = []

    def close(self) -> None:
        for session in self.sessions:
            session.close()

    def run_visible_cells(self, tree: FileTree, keep_files: bool) -> FileTree:
        """Run the cells and the public examples in `tree`.

        Return the resulting files if `keep_files` is set, or else `tree`.
        """
        cell_indices, session = self._create_session(tree, with_hidden_tests=False)
        try:
            sandbox = session.run_steps()
        finally:
            self.cell_results = _group_results_by_cell(cell_indices, session.cell_results)
            self.failures = [
                result.failure for result in session.cell_results.values() if result.failure
            ]
        self._visible_trees = tree, sandbox.read_tree() if keep_files else tree
        self._prepare_trusted_tests(session)
        return self._visible_trees[1]

    def evaluate_trusted_tests(self) -> None:
        for question, task in self._trusted_tasks:
            with self._catch_grader_errors(question):
                self.verdicts[question.id] = task()

    def evaluate_in_cell_tests(self, tree: FileTree, keep_files: bool) -> FileTree:
        """Like `run_visible_cells`, but both file trees may hold the output of hidden tests."""
        tests, full_results = self._list_in_cell_tests(), self.cell_results
        if tree == self._visible_trees[0] and not any(map(self._has_hidden_part, tests)):
            tree = self._visible_trees[1]
        else:  # student code can read a test that runs in its process, so use a new sandbox
            cell_indices, session = self._create_session(tree, with_hidden_tests=True)
            with session:
                sandbox = session.run_steps()
                tree = sandbox.read_tree() if keep_files else tree
            full_results = _group_results_by_cell(cell_indices, session.cell_results)
        for index, question in tests.items():
            result, visible = map(
                self._remove_student_symptoms, (full_results[index][0], self.cell_results[index][0])
            )
            template_cell, baseline = self._rebuilt.cells[index].template_cell, self._spec.baseline
            assert template_cell
            self.test_cell_results[question.id] = result
            self.verdicts[question.id] = evaluate_in_cell_test(
                question.points,
                template_cell.full_source,
                result,
                visible,
                baseline.get_question(question.id),
            )
        return tree

    def _create_session(
        self, tree: FileTree, with_hidden_tests: bool
    ) -> tuple[list[int], NotebookSession]:
        cell_indices, steps = self._plan_steps(with_hidden_tests)
        limits = self._spec.effective_limits
        self.sessions.append(NotebookSession(self._server, tree, steps, self._budget, limits))
        cells = self._rebuilt.cells
        self._student_labels = {
            step.label
            for index, step in zip(cell_indices, steps, strict=True)
            if isinstance(step, RunCell) and cells[index].is_student_written
        }
        return cell_indices, self.sessions[-1]

    def _remove_student_symptoms(self, result: CellResult) -> CellResult:
        """Output from the student's own code must not fail a test."""
        symptoms = [
            symptom
            for symptom in result.symptoms
            if not any(
                origin in self._student_labels or origin in self._student_files
                for origin in symptom.origins
            )
        ]
        return structs.replace(result, symptoms=symptoms)

    def _plan_steps(self, with_hidden_tests: bool) -> tuple[list[int], list[Step]]:
        """Return the index of the cell that each step belongs to, and the steps."""
        plan: list[tuple[int, Step]] = []
        for index, cell in enumerate(self._rebuilt.cells):
            grade_id = cell.template_cell and cell.template_cell.released.grade_id
            name = grade_id or f"cell {index + 1}"
            question = self._questions.get(name)
            if cell.is_executable:
                labels = (
                    name if n == 0 else f"{name}, part {n + 1}" for n in range(len(cell.sources))
                )
                plan += [(index, run) for run in map(RunCell, cell.sources, labels)]
            elif cell.template_cell and question and question.kind == "in_cell":
                source = cell.template_cell.full_source if with_hidden_tests else cell.source
                plan.append((index, RunCell(source, name, is_test=True)))
            elif question and not with_hidden_tests and question.id in self._suite.questions:
                declaration = self._suite.questions[question.id]
                names = declaration.variable_names if isinstance(declaration, ValueQuestion) else ()
                plan.append((index, QuestionStep(question.id, names)))
        return [index for index, _ in plan], [step for _, step in plan]

    def _list_in_cell_tests(self) -> dict[int, Question]:
        return {
            index: question
            for index, cell in enumerate(self._rebuilt.cells)
            if cell.template_cell
            and (question := self._questions.get(cell.template_cell.released.grade_id))
            if question.kind == "in_cell"
        }

    def _has_hidden_part(self, index: int) -> bool:
        cell = self._rebuilt.cells[index]
        return bool(
            cell.template_cell and cell.template_cell.full_source.strip() != cell.source.strip()
        )

    def _prepare_trusted_tests(self, session: NotebookSession) -> None:
        function_grader = FunctionGrader(self._suite, session, self._reference_sandbox)
        for question in self._questions.values():
            if question.kind != "hidden":
                continue
            declaration = self._suite.questions.get(question.id)
            failure = self._find_answer_failure(question)
            with self._catch_grader_errors(question):
                if self._suite.load_error or declaration is None:
                    raise GraderFaultError(
                        self._suite.load_error or f"graders/ has nothing on {question.id}."
                    )
                if isinstance(declaration, Exercise):
                    function_grader.run_public_examples(
                        declaration, self._answers.get(question.id, "")
                    )
                    task = partial(function_grader.grade_exercise, declaration, failure)
                else:
                    task = partial(self._evaluate_value_question, declaration, session, failure)
                self._trusted_tasks.append((question, task))
        self.failures += function_grader.list_example_failures()

    def _evaluate_value_question(
        self, question: ValueQuestion, session: NotebookSession, failure: Failure | None
    ) -> Verdict:
        values, cause = {question.id: None}, None
        for name, outcome in session.variables[question.id].items():
            try:
                if not outcome.failure:
                    values[name] = codec.decode(outcome.value)
                elif name == question.id:
                    is_undefined = outcome.failure == UNDEFINED_NAME_FAILURE
                    cause = (
                        format_undefined_cause(name, failure)
                        if is_undefined
                        else str(outcome.failure)
                    )
            except codec.SerialisationError as error:
                cause = f"The value {error}." if name == question.id else cause
        student = str(values.get("student_id")) if self._student is None else self._student
        verdict = question.grade_answer(values, student, self._spec.course_id)
        root_cause = session.variables[question.id][question.id].root_cause
        if (cause or verdict.credit != 1) and (machine_cause := get_machine_cause(root_cause)):
            return hold_for_machine_cause(machine_cause)
        if cause and verdict.credit is not None:
            fingerprint = classify_failure(failure or UNDEFINED_NAME_FAILURE, root_cause)
            return Verdict("failed", 0, cause=cause, fingerprint=fingerprint)
        return verdict

    def _find_answer_failure(self, question: Question) -> Failure | None:
        """Return the first failure in the answer cells of `question`."""
        for index, results in self.cell_results.items():
            template_cell = self._rebuilt.cells[index].template_cell
            if template_cell and template_cell.released.grade_id in question.answer_ids:
                for result in results:
                    if result.failure:
                        return result.failure
        return None

    @contextmanager
    def _catch_grader_errors(self, question: Question) -> Iterator[None]:
        """Give `question` a grader_error if the block raises or exceeds the CPU timeout."""
        signal.signal(signal.SIGPROF, _raise_grader_timeout)
        signal.setitimer(signal.ITIMER_PROF, GRADER_CPU_TIMEOUT_SECONDS)
        try:
            yield
        except SubmissionTimeoutError:
            raise
        except Exception as error:
            if is_disk_full_error(error):
                raise
            traceback = (
                str(error)
                if isinstance(error, GraderFaultError)
                else self._suite.format_traceback(error)
            )
            self.verdicts[question.id] = Verdict("grader_error", None, traceback=traceback)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def _raise_grader_timeout(*_: object) -> None:
    raise GraderFaultError(
        f"The grader itself used more than {GRADER_CPU_TIMEOUT_SECONDS} s on this question."
    )


def _group_results_by_cell(
    cell_indices: list[int], step_results: Mapping[int, CellResult]
) -> dict[int, list[CellResult]]:
    results_by_cell: dict[int, list[CellResult]] = {}
    for step, result in sorted(step_results.items()):
        results_by_cell.setdefault(cell_indices[step], []).append(result)
    return results_by_cell

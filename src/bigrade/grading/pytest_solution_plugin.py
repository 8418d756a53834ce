"""The pytest plugin that runs the hidden tests on the instructor's solution, in the sandbox."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from bigrade.checks.exercise import CHECK_MARKER
from bigrade.checks.proxy import FunctionProxy
from bigrade.checks.question import ValueQuestion
from bigrade.checks.suite import create_hidden_rng
from bigrade.course import Course, Limits
from bigrade.grading.baseline import extend_limits_for_solution
from bigrade.grading.spec import get_grader_paths, list_executables, read_directory_files
from bigrade.notebook.parsing import parse_notebook
from bigrade.notebook.template import DEMO_TAG, find_tested_question
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import RunCell
from bigrade.sandbox.serialisation import codec
from bigrade.sandbox.session import NotebookSession, QuestionStep, Step

PUBLIC_SECRET = "public"  # a run needs no course secret, and is reproducible on any machine


class SolutionPlugin:
    def __init__(self, root: Path) -> None:
        self._course = Course.load(root)
        self._servers: dict[tuple[Limits, tuple[str, ...]], ForkServerClient] = {}

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", f"{CHECK_MARKER}: a hidden test that carries points")

    def pytest_unconfigure(self) -> None:
        for server in self._servers.values():
            server.close()

    def pytest_pycollect_makeitem(self, collector: pytest.Module, name: str, obj: object) -> Any:
        """Add a test of the solution's answer to each hand calculation."""
        if not (isinstance(obj, ValueQuestion) and name == obj.id):  # or an alias of a question
            return None
        if not self._find_assignment(collector.path):
            return None

        def check_solution_value() -> None:
            checkpoint = QuestionStep(obj.id, obj.variable_names)
            with self._create_session(collector.path, checkpoint, obj) as session:
                session.run_steps()
            values = {obj.id: None} | {
                variable: codec.decode(outcome.value)
                for variable, outcome in session.variables[obj.id].items()
                if not outcome.failure
            }
            verdict = obj.grade_answer(values, str(values.get("student_id")), self._course.id)
            assert verdict.status == "passed", verdict

        return pytest.Function.from_parent(
            collector, name=f"test_{obj.id}", callobj=check_solution_value
        )

    @pytest.fixture
    def student(self, request: pytest.FixtureRequest) -> Iterator[FunctionProxy]:
        exercise = next(request.node.iter_markers(CHECK_MARKER)).kwargs["exercise"]
        with self._create_session(request.path, QuestionStep(exercise.id)) as session:
            yield FunctionProxy(session, exercise)

    @pytest.fixture
    def rng(self, request: pytest.FixtureRequest) -> np.random.Generator:
        return create_hidden_rng(PUBLIC_SECRET, request.node)

    def _find_assignment(self, module: Path) -> str | None:
        path = module.as_posix().removeprefix(f"{self._course.root}/")
        return next(
            (a for a in self._course.assignments if path.startswith(get_grader_paths(a))), None
        )

    def _create_session(
        self, module: Path, checkpoint: QuestionStep, question: ValueQuestion | None = None
    ) -> NotebookSession:
        """Return a session that runs the solution notebook up to `checkpoint`."""
        course, assignment = self._course, self._find_assignment(module)
        if assignment is None:
            pytest.fail(f"{module.name} is not named after an assignment in solutions/.")
        limits = course.settings.get_limits(assignment)
        key = limits, course.settings.get_preload(assignment)
        if key not in self._servers:
            self._servers[key] = ForkServerClient(*key, str(course.root), course.data_directories)
        limits = extend_limits_for_solution(
            limits, course.settings.get_configured_limits(assignment)
        )
        directory = course.get_solution_directory(assignment)
        files = dict(read_directory_files(directory, directory))
        if question:
            question.load_released_files(files)
        for name in [name for name in files if name.endswith(".ipynb")]:
            steps: list[Step] = []
            for index, cell in enumerate(parse_notebook(files[name]).cells):
                if find_tested_question(cell.source) == checkpoint.question:
                    tree = FileTree(files, frozenset(list_executables(directory, files)))
                    budget = TimeBudget(limits.submission_seconds)
                    return NotebookSession(
                        self._servers[key], tree, [*steps, checkpoint], budget, limits
                    )
                is_demo = DEMO_TAG in cell.metadata.get("tags", ())
                if cell.cell_type == "code" and not (is_demo or find_tested_question(cell.source)):
                    steps.append(RunCell(cell.source, cell.grade_id or f"cell {index + 1}"))
        pytest.fail(
            f'No cell in solutions/{assignment} calls hidden_tests("{checkpoint.question}").'
        )

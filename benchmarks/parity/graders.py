"""Grades the simulated submissions under stock nbgrader and under bigrade, by their commands."""

import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import nbformat
import psutil
from nbformat import NotebookNode
from nbgrader.api import Gradebook as StockGradebook
from nbgrader.utils import determine_grade, is_grade, is_solution

from benchmarks.measurement import BIN_DIRECTORY
from benchmarks.parity.results import ExecutedCell, GraderRun, QuestionScore, read_executed_cells
from benchmarks.parity.submissions import BLANK, STUDENTS, Answers, write_submissions
from bigrade import gradebook
from bigrade.course import Course
from bigrade.notebook.files.editable import find_editable_files

COMMAND_TIMEOUT_SECONDS = 1800
STOCK_MEMORY_LIMIT_BYTES = 4 << 30  # a mutant can allocate in an infinite loop

# The kernel that a notebook names is rarely installed. With stock's default cell timeout of 30 s,
# the expected scores would depend on the machine's load.
STOCK_CONFIG = """\
c.CourseDirectory.course_id = "stock"
c.Execute.kernel_name = "python3"
c.Execute.timeout = 120
"""
_EXCESS_CREDIT_ERROR = "partial credit cannot be greater than maximum points"
_EXECUTE_ONLY_OPTION = "--Autograde.autograde_preprocessors=nbgrader.preprocessors.Execute"
_STARTER_FILES = ("graders/test_ps0_variance.py", "reference/statistics.py")


class CommandError(Exception):
    """A grader's command exited with a non-zero status or timed out."""


def grade_with_stock(source: Path, answers: dict[str, Answers], root: Path) -> GraderRun:
    """Grade `answers` to the assignment in `source`, in a new nbgrader course at `root`."""
    assignment = source.name
    _copy_assignment(source, root, "source")
    (root / "nbgrader_config.py").write_text(STOCK_CONFIG)
    run_command(root, "nbgrader", "generate_assignment", assignment)
    write_submissions(root / "release" / assignment, root, answers)
    start_time = time.perf_counter()
    try:
        _run_stock_autograde(root, assignment)
        scores = _read_stock_gradebook(root, assignment)
    except CommandError as error:
        if _EXCESS_CREDIT_ERROR not in str(error):
            raise
        # Stock discards the whole submission. Execute it again, to compare its other questions.
        _run_stock_autograde(root, assignment, "--force", _EXECUTE_ONLY_OPTION)
        scores = list(_score_executed_notebooks(root, assignment))
    wall_seconds = time.perf_counter() - start_time
    return GraderRun(scores, _read_autograded(root, assignment), wall_seconds)


def _run_stock_autograde(root: Path, *arguments: str) -> None:
    run_command(root, "nbgrader", "autograde", *arguments, memory_limit=STOCK_MEMORY_LIMIT_BYTES)


def _read_stock_gradebook(root: Path, assignment: str) -> list[QuestionScore]:
    scores = []
    with StockGradebook(f"sqlite:///{root}/gradebook.db", "stock") as gradebook:
        for student, notebook_name, cell in _iterate_test_cells(root, assignment):
            grade_id = cell.metadata.nbgrader.grade_id
            grade = gradebook.find_grade(grade_id, notebook_name, assignment, student)
            scores.append(
                QuestionScore(student, notebook_name, grade_id, grade.max_score, grade.auto_score)
            )
    return scores


def _score_executed_notebooks(root: Path, assignment: str) -> Iterator[QuestionScore]:
    for student, notebook_name, cell in _iterate_test_cells(root, assignment):
        try:
            score, _ = determine_grade(cell)
        except ValueError:  # the partial credit exceeds the cell's points
            score = None
        metadata = cell.metadata.nbgrader
        yield QuestionScore(student, notebook_name, metadata.grade_id, metadata.points, score)


def _iterate_test_cells(root: Path, assignment: str) -> Iterator[tuple[str, str, NotebookNode]]:
    """Yield the student, notebook name and cell of each test cell in `root`/autograded/."""
    for student in STUDENTS:
        for path in sorted((root / "autograded" / student / assignment).glob("[!.]*.ipynb")):
            for cell in nbformat.read(path, as_version=4).cells:
                if cell.cell_type == "code" and is_grade(cell) and not is_solution(cell):
                    yield student, path.stem, cell


def grade_with_bigrade(
    source: Path, answers: dict[str, Answers], root: Path, questions: list[QuestionScore]
) -> GraderRun:
    """Follow "Bring an nbgrader course over" in docs/nbgrader.md, in a new course at `root`.

    The returned scores correspond to `questions`, index by index.
    """
    assignment = source.name
    run_command(root.parent, "bigrade", "init", root.name)
    shutil.rmtree(root / "solutions")
    for name in _STARTER_FILES:
        (root / name).unlink()
    _copy_assignment(source, root, "solutions")
    output = run_command(root, "bigrade", "build").splitlines()
    write_submissions(root / "assignments" / assignment, root, answers)
    # Stock releases these with their solutions, so all of its submissions have them solved.
    stubs = sorted(find_editable_files(Course.load(root), assignment))
    for student, path in product(answers.keys() - {BLANK}, stubs):
        shutil.copyfile(source / path, root / "submitted" / student / assignment / path)
    start_time = time.perf_counter()
    output += run_command(root, "bigrade", "grade", assignment).splitlines()
    wall_seconds = time.perf_counter() - start_time

    rows = json.loads(run_command(root, "bigrade", "grades", assignment, "--json"))
    output += [f"{row['student']}: note: {note}" for row in rows for note in row["notes"]]
    graded_questions = {row["student"]: row["questions"] for row in rows}
    with gradebook.Gradebook(
        Course.load(root)
    ) as open_gradebook:  # `grades --json` omits the cause
        causes = {
            (response.student, response.question): response.verdict.cause or ""
            for response in gradebook.load_responses(open_gradebook, assignment)
        }
    scores = []
    for question in questions:
        student, notebook, grade_id = question.student, question.notebook, question.grade_id
        # bigrade qualifies a grade id that several notebooks use.
        name = grade_id if grade_id in graded_questions[student] else f"{notebook}/{grade_id}"
        row = graded_questions[student][name]
        scores.append(
            QuestionScore(
                student,
                notebook,
                grade_id,
                max_score=row["max_score"],
                score=row["score"],
                status=row["status"],
                cause=causes.get((student, name), ""),
            )
        )
    return GraderRun(scores, _read_autograded(root, assignment), wall_seconds, output, stubs)


def _copy_assignment(source: Path, root: Path, directory_name: str) -> None:
    shutil.copytree(source, root / directory_name / source.name)
    autotests = source.parent.parent / "autotests.yml"
    if autotests.exists():
        shutil.copy(autotests, root)


def _read_autograded(root: Path, assignment: str) -> dict[str, dict[str, list[ExecutedCell]]]:
    return {
        student: read_executed_cells(root / "autograded" / student / assignment)
        for student in STUDENTS
    }


def run_command(
    directory: Path, program: str, *arguments: str, memory_limit: int | None = None
) -> str:
    """Return the stdout and stderr of `program`, which runs without the user's Jupyter config."""
    with tempfile.TemporaryDirectory() as config_directory, tempfile.TemporaryFile() as log:
        environment = os.environ | {
            "PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}",
            "JUPYTER_CONFIG_DIR": config_directory,
            "IPYTHONDIR": config_directory,
        }
        process = psutil.Popen(
            [BIN_DIRECTORY / program, *arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            if memory_limit:
                process.rlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
            exit_status = process.wait(COMMAND_TIMEOUT_SECONDS)
            failure = f"exited with status {exit_status}" if exit_status else None
        except psutil.TimeoutExpired:
            failure = f"timed out after {COMMAND_TIMEOUT_SECONDS} s"
        finally:
            _kill_process_tree(process)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if failure:
        raise CommandError(f"`{program} {' '.join(arguments)}` {failure}:\n{output[-4000:]}")
    return output


def _kill_process_tree(process: psutil.Process) -> None:
    """Kill descendants individually, because each Jupyter kernel has its own process group."""
    with suppress(psutil.NoSuchProcess):
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()

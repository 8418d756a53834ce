"""The same answers and the same test cases, as a course for stock nbgrader and for otter-grader.

A peer runs no widget cell and no visible check, since bigrade runs neither.
"""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measurement import ResourceUsage, measure_commands
from bigrade.grading.spec import GradingSpec
from bigrade.notebook.template import DEMO_TAG

Scores = dict[tuple[str, str], float]  # by student and question

_IN_CELL = """\
import pickle, warnings
warnings.simplefilter("ignore")  # nbgrader gives no points to a cell that warns
checks = pickle.load(open("{name}.checks", "rb"))
float(round({points} * sum(share for share, test in checks if test(globals())), 4))
"""
_OTTER_TEST = """\
from otter.test_files import test_case
OK_FORMAT = False
name = {name!r}

@test_case(points={points})
def test(env):
    import pickle
    checks = pickle.load(open("{name}.checks", "rb"))
    share = sum(share for share, test in checks if test(env))
    assert share > 0.9999, f"share {{share}}"
"""
_OTTER_RUN = """\
import json, os, pathlib, re, sys
from otter.execute import grade_notebook
root = pathlib.Path.cwd()
tests = sorted(map(str, root.glob("otter/*.py")))
shares = []
for path in map(pathlib.Path, sys.argv[1:]):
    os.chdir(path.parent)
    results = grade_notebook(path.name, tests_glob=tests, cwd=".", test_dir=str(root / "otter"))
    for name, file in results.results.items():
        (case,) = file.test_case_results
        share = 1 if case.passed else float(re.search(r"share ([\\d.]+)", case.message)[1])
        shares.append((path.parent.parent.name, name, share))
(root / "otter.json").write_text(json.dumps(shares))
"""


class PeerCourse:
    """A plain nbgrader course in `root`, with the submissions of `students` to `spec`."""

    def __init__(
        self, root: Path, spec: GradingSpec, checks: Mapping[str, bytes], students: Sequence[str]
    ) -> None:
        self.root, self.students = root, students
        self.assignment = assignment = spec.template.assignment
        self._questions = [q for q in spec.template.questions if q.kind == "hidden"]
        course_root = Path(spec.course_root)
        root.mkdir(parents=True)
        (root / "nbgrader_config.py").write_text('c.CourseDirectory.course_id = "peer"\n')
        cells = {q.grade_id: _IN_CELL.format(name=q.id, points=q.points) for q in self._questions}
        _copy_with_tests(
            course_root / "solutions" / assignment, root / "source" / assignment, cells
        )
        for name, pickled in checks.items():
            (root / "source" / assignment / f"{name}.checks").write_bytes(pickled)
        for student in students:
            relative_path = Path("submitted", student, assignment)
            _copy_with_tests(course_root / relative_path, root / relative_path, cells)
        self.run_nbgrader("generate_assignment")

    def build_command(self, subcommand: str) -> tuple[Path, list[str]]:
        return self.root, ["nbgrader", subcommand, self.assignment, "--force"]

    def run_nbgrader(self, subcommand: str) -> ResourceUsage:
        return measure_commands(self.build_command(subcommand))

    def load_nbgrader_scores(self) -> Scores:
        from nbgrader.api import Gradebook

        with Gradebook(f"sqlite:///{self.root}/gradebook.db", "peer") as gradebook:
            return {
                (student, q.id): gradebook.find_grade(
                    q.grade_id, q.notebook, self.assignment, student
                ).auto_score
                for student in self.students
                for q in self._questions
            }

    def run_otter(self) -> tuple[ResourceUsage, Scores]:
        """Grade through otter's Python interface: no container, and one start-up for the class."""
        (self.root / "otter").mkdir(exist_ok=True)
        for q in self._questions:
            test = _OTTER_TEST.format(name=q.id, points=q.points)
            (self.root / "otter" / f"{q.id}.py").write_text(test)
        blanked = {q.grade_id: "" for q in self._questions}
        for student in self.students:
            relative_path = Path(student, self.assignment)
            _copy_with_tests(
                self.root / "source" / self.assignment,
                self.root / "for-otter" / relative_path,
                blanked,
            )
            _copy_with_tests(
                self.root / "submitted" / relative_path,
                self.root / "for-otter" / relative_path,
                blanked,
            )
        notebooks = sorted(self.root.glob("for-otter/*/*/*.ipynb"))
        usage = measure_commands((self.root, [sys.executable, "-c", _OTTER_RUN, *notebooks]))
        points = {q.id: q.points for q in self._questions}
        shares = json.loads((self.root / "otter.json").read_text())
        return usage, {(student, name): share * points[name] for student, name, share in shares}


def _copy_with_tests(source: Path, target: Path, tests: Mapping[str, str]) -> None:
    """Copy `source` to `target`, and replace each test cell's source by its entry in `tests`."""
    shutil.copytree(source, target, dirs_exist_ok=True)
    for path in target.glob("*.ipynb"):
        document = json.loads(path.read_bytes())
        cells: list[dict[str, Any]] = document["cells"]
        cells[:] = [cell for cell in cells if DEMO_TAG not in cell["metadata"].get("tags", ())]
        for cell in cells:
            grade_id = cell["metadata"].get("nbgrader", {}).get("grade_id")
            cell["source"] = tests.get(grade_id, cell["source"])
        path.write_text(json.dumps(document))

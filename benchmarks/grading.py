"""bigrade beside stock nbgrader and otter-grader, on the same answers and test cases.

Run from the checkout: make benchmark, or python -m benchmarks.grading [A ...] [--students N]

bigrade's times include its start-up. A peer grades a sample, and its run on one submission is
subtracted, which removes its start-up. Nothing is cached between runs.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.floor import measure_floor
from benchmarks.measurement import ResourceUsage, measure_commands
from benchmarks.peer_checks import load_pickled_checks
from benchmarks.peers import PeerCourse, Scores
from bigrade import gradebook as gb
from bigrade.authoring.build import build_assignment
from bigrade.authoring.simulation import simulate_class, write_simulated_class
from bigrade.course import Course
from bigrade.grading.backends.local import LocalBackend
from bigrade.grading.spec import load_grading_spec
from bigrade.services.demo import copy_course

ROOT = Path(__file__).parents[1]
FLOOR_SAMPLE_SIZE = 50

Tables = dict[str, list[dict[str, str]]]


class AssignmentBenchmark:
    """One assignment with the submissions of a simulated class."""

    def __init__(self, directory: Path, assignment: str, student_count: int, seed: int) -> None:
        self.directory, self.assignment = directory, assignment
        self.student_count, self.seed = student_count, seed
        self.course, self.students = self._create_course(student_count)
        self.spec = load_grading_spec(self.course, assignment)
        self.checks = load_pickled_checks(self.spec)

    def _create_course(self, student_count: int) -> tuple[Course, list[str]]:
        course = copy_course(Course.load(ROOT), Path(tempfile.mkdtemp(dir=self.directory)))
        (course.state_directory / "secret").write_text(f"benchmark {self.seed}")
        with LocalBackend() as backend:
            build_assignment(course, self.assignment, backend)
            students = write_simulated_class(
                course, self.assignment, student_count, self.seed, backend=backend
            )
        return course, [simulated.student for simulated in students]

    def measure_command(
        self, program: str, subcommand: str, student_count: int | None = None
    ) -> ResourceUsage:
        """Run a command on the class, or on a new course with its first `student_count`."""
        course = self._create_course(student_count)[0] if student_count else self.course
        return measure_commands((course.root, [program, subcommand, self.assignment]))

    def create_peer_course(self, name: str, students: list[str]) -> PeerCourse:
        return PeerCourse(self.directory / name, self.spec, self.checks, students)

    def measure_floor(self) -> float:
        sample_size = min(self.student_count, FLOOR_SAMPLE_SIZE)
        with LocalBackend() as backend:
            sample = simulate_class(self.spec, sample_size, self.seed, backend=backend)
            submissions = [simulated.submission for simulated in sample]
        return measure_floor(self.spec, self.checks, submissions)

    def compare_scores(self, peer_scores: Scores) -> tuple[int, int]:
        """Return the counts of compared and of differing scores.

        Scores with follow-through credit for an earlier mistake are skipped: no peer gives it.
        """
        compared_count = differing_count = 0
        students = {student for student, _ in peer_scores}
        with gb.Gradebook(self.course) as gradebook:
            for attempt in gb.load_attempts(gradebook, self.assignment, students):
                for answer in gb.find_current_result(gradebook, attempt).answers:
                    score = peer_scores.get((attempt.student, answer.question))
                    if score is None or any("only once" in r for r in answer.verdict.remarks):
                        continue
                    compared_count += 1
                    if answer.score is None or abs(answer.score - score) > 1e-3:
                        differing_count += 1
                        print(attempt.student, answer.question, answer.score, "against", score)
        return compared_count, differing_count


def run_benchmark(benchmark: AssignmentBenchmark, sample_size: int, tables: Tables) -> int:
    """Append a row to each of `tables`, and return the count of differing scores."""
    bigrade = benchmark.measure_command("bigrade", "grade").divide_by(benchmark.student_count)
    students = benchmark.students[:sample_size]
    single = benchmark.create_peer_course("single", students[:1])
    sample = benchmark.create_peer_course("sample", students)
    stock_cold = _take_best_of_two(lambda: single.run_nbgrader("autograde"))
    stock = sample.run_nbgrader("autograde").subtract(stock_cold).divide_by(sample_size - 1)
    halves = [benchmark.create_peer_course(f"half-{n}", students[n::2]) for n in (0, 1)]
    stock_parallel = (
        measure_commands(*(half.build_command("autograde") for half in halves))
        .subtract(stock_cold)
        .divide_by(sample_size - 2)
    )
    otter_cold = _take_best_of_two(lambda: single.run_otter()[0])
    otter_total, otter_scores = sample.run_otter()
    otter = otter_total.subtract(otter_cold).divide_by(sample_size - 1)
    counts = map(benchmark.compare_scores, (sample.load_nbgrader_scores(), otter_scores))
    compared_count, differing_count = map(sum, zip(*counts, strict=True))

    feedback = benchmark.measure_command("bigrade", "feedback").divide_by(benchmark.student_count)
    stock_feedback_cold = _take_best_of_two(lambda: single.run_nbgrader("generate_feedback"))
    stock_feedback = sample.run_nbgrader("generate_feedback").subtract(stock_feedback_cold)
    bigrade_cold = _take_best_of_two(lambda: benchmark.measure_command("bigrade", "grade", 1))
    plugin_count = 5 * sample_size
    plugin = benchmark.measure_command("nbgrader", "autograde", plugin_count)
    floor_seconds = benchmark.measure_floor()

    def append_row(title: str, row: dict[str, str]) -> None:
        tables[title].append({"Set": benchmark.assignment} | row)

    usages = {"bigrade": bigrade, "nbgrader": stock, "nbgrader ×2": stock_parallel, "otter": otter}
    append_row(
        "Wall time a submission",
        {name: _format_ms(usage.wall_seconds) for name, usage in usages.items()}
        | {
            f"Against {name}": _format_ratio(usages[name].wall_seconds, bigrade.wall_seconds)
            for name in list(usages)[1:]
        },
    )
    append_row(
        "CPU time a submission",
        {name: _format_ms(usage.cpu_seconds) for name, usage in usages.items()}
        | {
            "Against nbgrader": _format_ratio(stock.cpu_seconds, bigrade.cpu_seconds),
            "Floor": _format_ms(floor_seconds),
            "Over the floor": _format_ratio(bigrade.cpu_seconds, floor_seconds),
        },
    )
    append_row(
        "Memory, and agreement",
        {name: f"{usage.peak_megabytes:.0f} MB" for name, usage in usages.items()}
        | {"Scores that agree": f"{compared_count - differing_count} of {compared_count}"},
    )
    append_row(
        "Other routes, and how many times faster than stock",
        {
            "One submission, cold": _format_speedup(bigrade_cold, stock_cold),
            "`nbgrader autograde`, a submission": _format_speedup(
                plugin.divide_by(plugin_count), stock
            ),
            "`bigrade feedback`, a page": _format_speedup(
                feedback, stock_feedback.divide_by(sample_size - 1)
            ),
        },
    )
    return differing_count


def _take_best_of_two(measure: Callable[[], ResourceUsage]) -> ResourceUsage:
    """A cold disk cache would inflate the short time of a single submission."""
    return min(measure(), measure())


def _format_ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f} ms"


def _format_ratio(numerator: float, denominator: float) -> str:
    return f"{numerator / denominator:.1f}×"


def _format_speedup(bigrade: ResourceUsage, stock: ResourceUsage) -> str:
    ratio = _format_ratio(stock.wall_seconds, bigrade.wall_seconds)
    return f"{_format_ms(bigrade.wall_seconds)} against {_format_ms(stock.wall_seconds)}: {ratio}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignments", nargs="*", default=Course.load(ROOT).assignments)
    parser.add_argument("--students", type=int, default=400)
    parser.add_argument("--sample", type=int, default=16, help="how many a peer grades; 4 or more")
    parser.add_argument("--seed", type=int, default=0, help="of the class and the hidden inputs")
    options = parser.parse_args()
    tables: Tables = defaultdict(list)
    differing_count = 0
    for assignment in options.assignments:
        print(f"Running {assignment}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as directory:
            benchmark = AssignmentBenchmark(
                Path(directory), assignment, options.students, options.seed
            )
            differing_count += run_benchmark(benchmark, options.sample, tables)
    for title, rows in tables.items():
        print(f"\n{title}\n\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
        for row in rows:
            print(f"| {' | '.join(row.values())} |")
    return bool(differing_count)


if __name__ == "__main__":
    sys.exit(main())

"""Times every `bigrade` command, start-up included, on a small and a large course.

Run from the checkout: python -m benchmarks.commands [--small N] [--large N] [--assignment A]

The small course is the starter. The large one is this course, with a simulated class on one
problem set. `hub` runs until it is stopped, so benchmarks.rush times it instead.
"""

import argparse
import shlex
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measurement import ResourceUsage, measure_commands
from bigrade.authoring.scaffold import STARTER_DIRECTORY
from bigrade.authoring.simulation import write_simulated_class
from bigrade.course import Course
from bigrade.grading.backends.local import LocalBackend
from bigrade.services.demo import copy_course

ROOT = Path(__file__).parents[1]

# In the order of a term. A is the assignment. A comment distinguishes two runs of one command.
AUTHORING_COMMANDS = """\
--help
init ../starter
build
build  # nothing changed
check A
release A
"""
CLASS_COMMANDS = """\
roster import ../roster.csv
roster list
roster add newcomer
roster drop newcomer
grade A
grade A  # nothing changed
grade A --student s001 --force
grades A
grades A --json
feedback A
feedback A --student s001
report A
due A 2027-03-01 23:59
extend A s001 2027-03-08 23:59
excuse A s002
late --percent-per-day 20
publish A
export
export --format canvas
export --format moodle
collect A ../download.zip
archive ../term.zip
restore ../term.zip ../restored
new-term ../next
demo --into ../demo
"""


def time_commands(
    source: Path, directory: Path, assignment: str, student_count: int
) -> Iterator[tuple[str, ResourceUsage]]:
    course = copy_course(Course.load(source), directory / "course")

    def run_script(script: str) -> Iterator[tuple[str, ResourceUsage]]:
        for line in script.splitlines():
            print(f"{student_count:,} students: {line}", file=sys.stderr)
            arguments = [
                assignment if word == "A" else word for word in shlex.split(line, comments=True)
            ]
            yield line.replace("../", ""), measure_commands((course.root, ["bigrade", *arguments]))

    yield from run_script(AUTHORING_COMMANDS)
    with LocalBackend() as backend:
        simulated_students = write_simulated_class(
            course, assignment, student_count, backend=backend
        )
    students = [simulated.student for simulated in simulated_students]
    write_canvas_files(course, assignment, students, directory)
    yield from run_script(CLASS_COMMANDS)


def write_canvas_files(
    course: Course, assignment: str, students: list[str], directory: Path
) -> None:
    """Write a Canvas roster, and a download with a new submission from each of `students`."""
    roster = ["Student,ID,SIS Login ID,Section"]
    with zipfile.ZipFile(directory / "download.zip", "w", zipfile.ZIP_DEFLATED) as download:
        for number, student in enumerate(students, 1):
            roster.append(f'"{student}, Simulated",{number},{student},A')
            for path in course.root.glob(f"submitted/{student}/{assignment}/*.ipynb"):
                name = f"{student}simulated_{number}_{number}_{path.name}"
                download.writestr(name, path.read_bytes() + b"\n")
    (directory / "roster.csv").write_text("\n".join(roster))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=20, help="students; 2 or more")
    parser.add_argument("--large", type=int, default=1000, help="students; 0 leaves it out")
    parser.add_argument("--assignment", default="ps2-bigram", help="of the large course")
    options = parser.parse_args()
    courses = [
        (STARTER_DIRECTORY, "ps0-variance", options.small),
        (ROOT, options.assignment, options.large),
    ]
    columns = {}
    for source, assignment, student_count in courses:
        if student_count:
            with tempfile.TemporaryDirectory() as directory:
                usage_by_command = dict(
                    time_commands(source, Path(directory), assignment, student_count)
                )
            columns[f"{assignment}, {student_count:,} students"] = usage_by_command
    print(f"| Command | {' | '.join(f'{name} | CPU' for name in columns)} |")
    print(f"|---|{'--:|--:|' * len(columns)}")
    for line in usage_by_command:
        cells = (
            f"{column[line].wall_seconds:.2f} s | {column[line].cpu_seconds:.2f} s"
            for column in columns.values()
        )
        print(f"| `{line}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

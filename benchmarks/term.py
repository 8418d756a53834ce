"""Times a term's commands as users run them, start-up included, beside stock nbgrader's.

Run from the checkout: python -m benchmarks.term [--students N] [--sample N]

The class is simulated, and its results are made up. Stock nbgrader gets a sample of it, since it
would take many minutes over the whole.
"""

import argparse
import csv
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import openpyxl
from msgspec.structs import replace

from benchmarks.measurement import measure_commands
from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.course.dates import format_timestamp
from bigrade.services.grading.preparation import prepare_grading_spec
from tests.courses import create_cell, create_notebook
from tests.gradebook.factories import DUE, HOUR, build_result

ASSIGNMENTS = [f"ps{number}" for number in range(1, 7)]
POINTS = {f"q{number}": 2 for number in range(5)}
BATCH_SIZE = 2000  # results stored together


def time_command(label, directory, program, *arguments):
    """Print the wall and CPU time of one command."""
    cost = measure_commands((directory, [program, *arguments]))
    print(f"{label:<40}{cost.wall_seconds:7.2f} s {cost.cpu_seconds:7.2f} CPU", flush=True)


def create_course(root):
    cells = []
    for name, points in POINTS.items():
        cells.append(create_cell(f"{name} = 1", name=f"answer_{name}", solution=True))
        cells.append(create_cell(f"assert {name}", name=name, grade=True, points=points))
    for name in ASSIGNMENTS:
        for parent in ("solutions", "assignments"):
            (root / parent / name).mkdir(parents=True)
            (root / parent / name / "work.ipynb").write_text(json.dumps(create_notebook(cells)))
    due = dict.fromkeys(ASSIGNMENTS, DUE.isoformat())
    settings = f'course_id = "c"\ndue = {due}\nlate = {{"percent_per_day": 10}}\n'
    (root / "course_config.py").write_text(settings)
    with gb.Gradebook(Course.load(root)) as gradebook:
        for name in ASSIGNMENTS:
            prepare_grading_spec(gradebook, name)
    return root


def write_rosters(directory, student_count):
    """Write one roster of `student_count` students in nbgrader's, Canvas's and Excel's formats."""
    plain = [("id", "first_name", "last_name", "email")]
    plain += [
        (f"s{n:06}", f"First{n}", f"Last{n}", f"s{n}@example.edu") for n in range(student_count)
    ]
    canvas = [("Student", "ID", "SIS Login ID", "Section", *ASSIGNMENTS)]
    canvas += [
        (f"Last{n}, First{n}", n + 1, f"s{n:06}", "A", *"123456") for n in range(student_count)
    ]
    for name, rows in (("plain", plain), ("canvas", canvas)):
        with (directory / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    workbook = openpyxl.Workbook()
    for row in plain:
        workbook.active.append(row)
    workbook.save(directory / "plain.xlsx")


def populate_gradebook(root):
    """Submit and grade every assignment for every student. A tenth of the students are late."""
    with gb.Gradebook(Course.load(root)) as gradebook:
        for number, record in enumerate(gb.load_students(gradebook)):
            timestamp = format_timestamp(DUE + HOUR if number % 10 == 0 else DUE - HOUR)
            for name in ASSIGNMENTS:
                (directory := root / "submitted" / record.id / name).mkdir(parents=True)
                (directory / "work.ipynb").write_text(f"{record.id} {name}")
                (directory / "timestamp.txt").write_bytes(timestamp)
        for name in ASSIGNMENTS:
            gb.import_submissions(gradebook, name)
            graded, digest = [], prepare_grading_spec(gradebook, name).digest
            for attempt in gb.load_ungraded_attempts(gradebook, name):
                credits = {q: attempt.id % (n + 2) != 0 for n, q in enumerate(POINTS)}
                result = build_result(attempt, credits, POINTS)
                graded.append((attempt, replace(result, spec_digest=digest)))
            for start in range(0, len(graded), BATCH_SIZE):
                gb.store_results(gradebook, graded[start : start + BATCH_SIZE])


def write_download(path, student_count):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(student_count):
            archive.writestr(f"last{n}first{n}_{n + 1}_{n}_work.ipynb", f"{n:06}" * 5000)


def benchmark_bigrade(directory, student_count):
    print(f"bigrade, {student_count:,} students and {len(ASSIGNMENTS)} assignments")
    directory.mkdir()
    write_rosters(directory, student_count)
    for name in ("plain.csv", "plain.xlsx", "canvas.csv"):
        root = create_course(directory / name.replace(".", "-"))
        time_command(
            f"  roster import {name}", root, "bigrade", "roster", "import", directory / name
        )
    populate_gradebook(root)
    time_command(
        "  roster import again, all graded", root, "bigrade", "roster", "import", "../plain.csv"
    )
    for export_format in ("csv", "canvas", "moodle"):
        time_command(
            f"  export --format {export_format}",
            root,
            "bigrade",
            "export",
            "--format",
            export_format,
        )
    time_command("  extend", root, "bigrade", "extend", "ps1", "s000000", "2027-03-09")
    time_command("  due", root, "bigrade", "due", "ps1", "2027-03-02")
    write_download(directory / "download.zip", student_count)
    time_command("  collect", root, "bigrade", "collect", "ps1", directory / "download.zip")
    time_command("  collect --undo", root, "bigrade", "collect", "ps1", "--undo")
    time_command("  publish", root, "bigrade", "publish", "ps2")
    time_command("  status", root, "bigrade", "status")
    time_command("  rename", root, "bigrade", "rename", "ps2", "hw2")
    time_command("  remove", root, "bigrade", "remove", "ps3")
    return root


def benchmark_nbgrader(directory, student_count, populated_root):
    """With no nbgrader_config.py, these are nbgrader's own importer and exporter."""
    print(f"stock nbgrader, the same {student_count:,} students")
    (root := directory / "stock").mkdir()
    course = "--CourseDirectory.course_id=c"
    time_command(
        "  db student import", root, "nbgrader", "db", "student", "import", "../plain.csv", course
    )
    shutil.copy(populated_root / "gradebook.db", root)
    time_command("  export", root, "nbgrader", "export", course)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=10_000)
    parser.add_argument("--sample", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        sample = Path(temporary_directory, "sample")
        root = benchmark_bigrade(sample, options.sample)
        time_command("  archive", root, "bigrade", "archive", sample / "term.zip")
        time_command(
            "  restore", root, "bigrade", "restore", sample / "term.zip", sample / "restored"
        )
        benchmark_nbgrader(sample, options.sample, root)
        benchmark_bigrade(Path(temporary_directory, "whole"), options.students)


if __name__ == "__main__":
    main()

"""Times the single writer on both databases, then `bigrade grade` and its rerun as a class grows.

The smallest class is graded on Dask too.

python -m benchmarks.gradebook [--writer N] [--sizes N ...] [--assignment A]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from benchmarks.measurement import measure_commands
from bigrade import gradebook as gb
from bigrade.authoring.build import build_assignment
from bigrade.authoring.simulation import write_simulated_class
from bigrade.course import Course
from bigrade.course.dates import format_timestamp
from bigrade.grading.backends.local import LocalBackend, get_cpu_count
from bigrade.services.demo import copy_course
from bigrade.services.grading.execution import MAX_BUFFERED_RESULTS
from tests.gradebook import postgres
from tests.gradebook.factories import DUE, HOUR, build_course, build_result, build_template
from tests.grading.backends.dask_processes import start_cluster

ROOT = Path(__file__).parents[1]
POINTS = {f"q{number}": 2 for number in range(9)} | {"essay": 2}
NOTEBOOK = b"x" * 40_000  # about the size of a problem set
REPEATS = 3
# The `bigrade` command, which also writes its own process's CPU seconds to a file.
CPU_RECORDING_SCRIPT = """
import atexit, pathlib, time
atexit.register(lambda: pathlib.Path("own-cpu").write_text(str(time.process_time())))
from bigrade.cli import main
main()
"""
BIGRADE = [sys.executable, "-P", "-c", CPU_RECORDING_SCRIPT]


@contextmanager
def report_throughput(label, count):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  {label:<24}{count / wall:9,.0f} a second, {cpu / count * 1e3:.2f} ms CPU each")


def create_synthetic_result(attempt):
    answers = {name: 1 if (attempt.id + n) % 4 else 0.5 for n, name in enumerate(POINTS)}
    result = build_result(attempt, answers | {"essay": f"Because {attempt.id}."}, POINTS)
    return attempt, replace(result, files={"work.ipynb": NOTEBOOK})


def time_writer(root, submission_count, database):
    """Time the writer's work for each submission, with synthetic results and no grader."""
    for number in range(submission_count):
        directory = root / f"submitted/s{number:06}/ps1"
        directory.mkdir(parents=True)
        (directory / "work.ipynb").write_bytes(str(number).encode() + NOTEBOOK)
        (directory / "timestamp.txt").write_bytes(format_timestamp(DUE - HOUR * (number % 10 - 1)))
    print(
        f"The writer on {'PostgreSQL' if database else 'SQLite'}, {submission_count:,} submissions"
    )
    with gb.Gradebook(
        build_course(root, database=database, late={"percent_per_day": 10})
    ) as gradebook:
        gb.register_assignment(gradebook, build_template("ps1", POINTS))
        with report_throughput("in all (the ceiling)", submission_count):
            with report_throughput("import", submission_count):
                gb.import_submissions(gradebook, "ps1")
            attempts = gb.load_ungraded_attempts(gradebook, "ps1")
            with report_throughput("read to send", submission_count):
                for attempt in attempts:
                    gb.load_submission(gradebook, attempt)
            with report_throughput("store", submission_count):
                for start in range(0, submission_count, MAX_BUFFERED_RESULTS):
                    gb.store_results(
                        gradebook,
                        [
                            create_synthetic_result(attempt)
                            for attempt in attempts[start : start + MAX_BUFFERED_RESULTS]
                        ],
                    )


def time_command(course, assignment, submission_count):
    """Time `grade`, its rerun and `grades`, and return the resource usage of the first run."""
    grade = ["grade", assignment]
    first = measure_commands((course.root, [*BIGRADE, *grade]))
    mean_ms = first.wall_seconds / submission_count * 1e3
    cpu_text = format_cpu_per_submission(course, first.cpu_seconds, submission_count)
    print(
        f"  grade         {first.wall_seconds:7.2f} s, {mean_ms:.1f} ms each, "
        f"{first.peak_megabytes:.0f} MB in all; {cpu_text}"
    )
    for label, arguments in ("rerun", grade), ("grades --json", ["grades", assignment, "--json"]):
        wall_times = [
            measure_commands((course.root, ["bigrade", *arguments])).wall_seconds
            for _ in range(REPEATS)
        ]
        print(f"  {label:<14}{statistics.median(wall_times):7.2f} s", flush=True)
    return first


def time_dask(course, assignment, submission_count, local):
    """Time the first `grade` with a scheduler and one Dask worker per core on this machine."""
    directory = course.ensure_private_directory("cluster")
    with start_cluster(directory, get_cpu_count()) as (address, _):
        command = [*BIGRADE, "grade", assignment, "--scheduler", address]
        wall, cpu = time.perf_counter(), get_descendant_cpu_seconds()
        subprocess.run(command, cwd=course.root, stdout=subprocess.DEVNULL, check=True)
        wall, cpu = time.perf_counter() - wall, get_descendant_cpu_seconds() - cpu
    overhead_ms = (cpu - local.cpu_seconds) / submission_count * 1e3
    cpu_text = format_cpu_per_submission(course, cpu, submission_count)
    print(
        f"  on Dask       {wall:7.2f} s, {wall / submission_count * 1e3:.1f} ms each; "
        f"{cpu_text}; {overhead_ms:+.1f} ms beside local"
    )


def format_cpu_per_submission(course, cpu, submission_count):
    writer_cpu_seconds = float((course.root / "own-cpu").read_text())
    total_ms, writer_ms = (
        seconds / submission_count * 1e3 for seconds in (cpu, writer_cpu_seconds)
    )
    return f"{total_ms:.1f} ms CPU each, of which {writer_ms:.1f} in the writer"


def get_descendant_cpu_seconds():
    """Return the CPU seconds of all descendant processes, running or exited."""
    total = sum(os.times()[2:4])
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def time_class(root, assignment, submission_count, on_dask):
    course = copy_course(Course.load(ROOT), root / "local")
    with LocalBackend() as backend:
        build_assignment(course, assignment, backend)
        write_simulated_class(course, assignment, submission_count, backend=backend)
    if on_dask:
        dask_course = Course.load(shutil.copytree(course.root, root / "dask"))
    print(f"{assignment}, {submission_count:,} simulated submissions")
    local = time_command(course, assignment, submission_count)
    if on_dask:
        time_dask(dask_course, assignment, submission_count, local)
        if load_grades(dask_course, assignment) != load_grades(course, assignment):
            sys.exit("The grades on Dask differ from the local ones.")


def load_grades(course, assignment):
    with gb.Gradebook(course) as gradebook:
        return [
            assignment_grade.to_json()
            for assignment_grade in gb.load_assignment_grades(gradebook, assignment)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writer", type=int, default=3000, metavar="N", help="0 skips it")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 10_000], metavar="N")
    parser.add_argument("--assignment", default="ps1-bow", metavar="A")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        if options.writer:
            time_writer(Path(temporary_directory, "sqlite"), options.writer, None)
            with postgres.run_server(fsync=True) as new_database:
                time_writer(Path(temporary_directory, "postgres"), options.writer, new_database())
        for submission_count in options.sizes:
            on_dask = submission_count == min(options.sizes)
            time_class(
                Path(temporary_directory, str(submission_count)),
                options.assignment,
                submission_count,
                on_dask,
            )


if __name__ == "__main__":
    main()

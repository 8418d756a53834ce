"""A deadline rush on a real hub, on loopback: time to a receipt, to a grade, and a crash.

Run from the checkout: python -m benchmarks.rush [--students N] [--seconds S] [--assignment A]

Each simulated student has a token of their own and makes the two calls that Submit makes, through
the hub's proxy. Arrivals are random and do not wait for answers. A time to receipt runs from
when the student was due to press Submit.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import psutil

from bigrade import gradebook as gb
from bigrade.authoring.build import build_assignment
from bigrade.authoring.simulation import simulate_class
from bigrade.course import Course
from bigrade.grading.backends.factory import create_backend
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import compute_files_digest
from bigrade.services.demo import copy_course
from bigrade.services.exchange.releases import release_assignment
from bigrade.services.grading.preparation import prepare_grading_spec
from tests.hub.real_hub import start_real_hub, wait_until

IDLE_SUBMISSIONS = 10
CRASH_FRACTION = 0.2  # the run with a crash has this fraction of the submissions, at the same rate


class RushBenchmark:
    def __init__(self, hub, gradebook, assignment, submissions):
        self.hub, self.gradebook, self.assignment = hub, gradebook, assignment
        self.tokens = hub.create_users([each.student for each in submissions])

    def time_submission(self, submission, scheduled_at):
        """Return the receipt, or None on an error, and the seconds since `scheduled_at`."""
        client = self.hub.create_client(self.gradebook.course, self.tokens[submission.student])
        try:
            client.get_requirements(self.assignment)
            receipt = client.submit_attempt(self.assignment, submission.files)
        except BigradeError:
            receipt = None
        return receipt, time.monotonic() - scheduled_at

    def send_submissions(self, submissions, seconds, on_midpoint=lambda: None):
        rng, start, futures = Random(0), time.monotonic(), []
        times = sorted(start + rng.uniform(0, seconds) for _ in submissions)
        with ThreadPoolExecutor(200) as executor:
            for submission, scheduled_at in zip(submissions, times, strict=True):
                time.sleep(max(0, scheduled_at - time.monotonic()))
                futures.append(executor.submit(self.time_submission, submission, scheduled_at))
                if len(futures) == len(submissions) // 2:
                    on_midpoint()
        return [future.result() for future in futures], times[-1]

    def wait_for_grades(self, interval_seconds=0.25):
        wait_until(
            lambda: time.sleep(interval_seconds) or not gb.load_ungraded_attempts(self.gradebook),
            900,
        )

    def count_lost_submissions(self, submissions, outcomes):
        """Return how many receipts lack a graded attempt with exactly the submitted files."""
        attempts = {
            (each.student, each.submitted_at): each for each in gb.load_attempts(self.gradebook)
        }
        return sum(
            not (attempt := attempts.get((receipt.student, receipt.submitted_at)))
            or not attempt.summary
            or compute_files_digest(submission.files) != receipt.digest
            or gb.load_submission(self.gradebook, attempt).files != submission.files
            for submission, (receipt, _) in zip(submissions, outcomes, strict=True)
            if receipt
        )

    def measure_rush(self, title, submissions, seconds, **options):
        print(f"{title}: {len(submissions):,} submissions in {seconds:g} s", flush=True)
        outcomes, last = self.send_submissions(submissions, seconds, **options)
        self.wait_for_grades()
        drain_seconds = time.monotonic() - last
        latencies = [latency for receipt, latency in outcomes if receipt]
        percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
        print(f"  receipts {len(latencies):,}, errors {len(outcomes) - len(latencies)}", end=", ")
        lost_count = self.count_lost_submissions(submissions, outcomes)
        print(f"receipts without their submission {lost_count}")
        print(
            f"  to receipt: median {percentiles[49]:.3f} s, p95 {percentiles[94]:.3f} s, "
            f"max {max(latencies):.3f} s"
        )
        print(f"  all graded {drain_seconds:.1f} s after the last", flush=True)

    def measure_idle_latency(self, submissions):
        times = []
        for submission in submissions:
            time.sleep(0.5)
            start = time.monotonic()
            assert self.time_submission(submission, start)[0]
            self.wait_for_grades(interval_seconds=0)
            times.append(time.monotonic() - start)
        print(f"Idle, submit to graded: median {statistics.median(times):.3f} s", end=", ")
        print(f"max {max(times):.3f} s, of {len(times)}", flush=True)

    def read_cpu_seconds(self):
        """Return the CPU time that each component has used so far."""
        hub, service = (
            psutil.Process(self.hub.process.pid),
            self.hub.get_service_process(self.gradebook.course),
        )
        proxy = [each for each in hub.children() if "node" in each.cmdline()[0]]
        components = {"hub": [hub], "proxy": proxy, "service": [service]}
        components |= {"grading": service.children(recursive=True), "students": [psutil.Process()]}
        return {
            name: sum(sum(p.cpu_times()[:4]) for p in processes)
            for name, processes in components.items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--assignment", default="ps2-bigram")
    options = parser.parse_args()
    assignment, student_count = options.assignment, options.students
    with tempfile.TemporaryDirectory() as temporary_directory:
        course = copy_course(Course.load(Path.cwd()), Path(temporary_directory, "course"))
        with create_backend() as backend:
            build_assignment(course, assignment, backend)
        with gb.Gradebook(course) as gradebook:
            total = IDLE_SUBMISSIONS + student_count + max(4, round(student_count * CRASH_FRACTION))
            spec = prepare_grading_spec(gradebook, assignment)
            with create_backend() as backend:
                students = simulate_class(spec, total, backend=backend)
                submissions = [student.submission for student in students]
            gb.enrol_students(gradebook, [gb.StudentRecord(each.student) for each in submissions])
            release_assignment(gradebook, assignment)
            with start_real_hub(Path(temporary_directory), [course]) as hub:
                rush = RushBenchmark(hub, gradebook, assignment, submissions)
                rush.measure_idle_latency(submissions[-IDLE_SUBMISSIONS:])
                before = rush.read_cpu_seconds()
                rush.measure_rush("Rush", submissions[:student_count], options.seconds)
                cpu_times = (
                    f"{k} {(v - before[k]) / student_count * 1e3:.0f}"
                    for k, v in rush.read_cpu_seconds().items()
                )
                print(f"  CPU ms a submission: {', '.join(cpu_times)}")
                rush.measure_rush(
                    "Service killed midway",
                    submissions[student_count:-IDLE_SUBMISSIONS],
                    options.seconds * CRASH_FRACTION,
                    on_midpoint=hub.get_service_process(course).kill,
                )


if __name__ == "__main__":
    main()

"""`bigrade grade` as a subprocess that is killed, interrupted, locked out or out of disk space."""

import random
import resource
import signal
import sqlite3
import time
from contextlib import closing, suppress

import psutil
import pytest

from bigrade import gradebook as gb
from tests.courses import ASSIGNMENT
from tests.services.grading.course_driver import CourseDriver, wait_for_exit, wait_until

pytestmark = pytest.mark.slow

CLASS_SIZE = 24


@pytest.fixture(scope="module")
def reference_driver(toy_course, tmp_path_factory):
    driver = CourseDriver(toy_course, tmp_path_factory.mktemp("undisturbed") / "course")
    driver.write_class(CLASS_SIZE)
    driver.run_command("grade")
    return driver


@pytest.fixture
def driver(toy_course, tmp_path, reference_driver):
    driver = CourseDriver(toy_course, tmp_path / "course")
    (driver.course.state_directory / "secret").write_text(reference_driver.course.load_secret())
    driver.write_class(CLASS_SIZE)
    return driver


def connect_to_database(driver):
    return closing(sqlite3.connect(driver.root / "gradebook.db", timeout=120))


def assert_no_partial_grades(driver, reference_driver):
    expected = reference_driver.read_grades()
    graded = {name: row for name, row in driver.read_grades().items() if row["status"] != "pending"}
    assert graded == {name: expected[name] for name in graded}
    with connect_to_database(driver) as connection:
        rows = connection.execute("SELECT count(*), total(auto_score) FROM grade").fetchone()
        assert rows == (5 * len(graded), sum(row["score"] for row in graded.values()))
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    with gb.Gradebook(driver.course) as gradebook:
        assert all(
            gb.find_current_result(gradebook, each)
            for each in gb.load_attempts(gradebook, ASSIGNMENT, graded)
        )


def assert_matches_reference(driver, reference_driver):
    assert driver.read_grades() == reference_driver.read_grades()
    assert_no_partial_grades(driver, reference_driver)
    assert read_autograded_notebooks(driver) == read_autograded_notebooks(reference_driver)
    assert len(list(driver.root.glob(".bigrade/results/*/*"))) == CLASS_SIZE


def read_autograded_notebooks(driver):
    files = driver.root.glob("autograded/*/*/*.ipynb")
    return {path.relative_to(driver.root): path.read_bytes() for path in files}


def test_sigkill_at_random_times_leaves_no_partial_grade(driver, reference_driver):
    rng = random.Random(4)
    # A run mostly waits for workers, so time each kill from the first write of some kind.
    for pattern in (".bigrade/attempts/*", ".bigrade/results/*/*", *["autograded/*/*"] * 2):
        before = set(driver.root.glob(pattern))
        with driver.start_grade_process("--force") as process:
            while process.poll() is None:
                with suppress(FileNotFoundError):
                    if set(driver.root.glob(pattern)) - before:
                        break
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
        assert_no_partial_grades(driver, reference_driver)
    driver.run_command("grade")
    assert_matches_reference(driver, reference_driver)


def test_reports_full_disk_and_rerun_completes(driver, reference_driver):
    size_limit_bytes = (driver.root / "gradebook.db").stat().st_size + 8192

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit_bytes, resource.RLIM_INFINITY))

    with driver.start_grade_process(preexec_fn=limit_file_size) as process:
        code, output = wait_for_exit(process)
    assert code == 1
    assert output.startswith("bigrade: The gradebook") and output.count("\n") == 1
    assert_no_partial_grades(driver, reference_driver)
    driver.run_command("grade")
    assert_matches_reference(driver, reference_driver)


def test_concurrent_runs_wait_for_database_lock_and_grade_each_submission_once(
    driver, reference_driver
):
    with (
        connect_to_database(driver) as connection,
        driver.start_grade_process() as first,
        driver.start_grade_process() as second,
    ):
        connection.execute("BEGIN IMMEDIATE")
        wait_until((driver.root / f".bigrade/{ASSIGNMENT}.lock").exists)
        time.sleep(10)
        connection.rollback()
        (code, output), (other_code, other_output) = wait_for_exit(first), wait_for_exit(second)
    assert (code, other_code) == (0, 0)
    for message in (
        f"Graded {CLASS_SIZE} submissions",
        "Waiting for another run",
        "Nothing changed",
    ):
        assert (output + other_output).count(message) == 1
    assert_matches_reference(driver, reference_driver)


def test_sigint_exits_without_waiting_and_leaves_no_process(toy_course, tmp_path):
    driver = CourseDriver(toy_course, tmp_path / "course")
    driver.configure(limits={"cell_seconds": 600, "submission_seconds": 600})
    driver.write_submission("ann")
    driver.write_submission("slow", half="import time\ntime.sleep(300)")

    def restore_sigint_handler():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with driver.start_grade_process("--jobs", "2", preexec_fn=restore_sigint_handler) as process:
        wait_until(lambda: driver.read_scores().get("ann"), interval_seconds=0.2)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        code, output = wait_for_exit(process)
    assert (code, output.strip()) == (130, "Stopped. The grades so far are kept: run it again.")
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert driver.read_scores() == {"ann": 7, "slow": None}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE

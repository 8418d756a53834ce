from types import SimpleNamespace

import pytest
from distributed import LocalCluster

from bigrade import gradebook as gb
from bigrade.services import background_grader
from bigrade.services.background_grader import BackgroundGrader, start_background_grader
from bigrade.services.runtime import CourseRuntime
from tests.courses import ASSIGNMENT, MAX_AUTOMATIC_SCORE
from tests.gradebook import postgres
from tests.hub.real_hub import wait_until
from tests.web.course_service import WRONG_TOTAL_SOURCE, copy_course, start_course_service


def wait_for_score(gradebook, student):
    return wait_until(lambda: gb.find_assignment_grade(gradebook, ASSIGNMENT, student).score)


def test_grades_attempts_on_arrival(service):
    with start_background_grader(service.runtime):
        service.submit_attempt()
        service.submit_attempt("bob", total=WRONG_TOTAL_SOURCE)
        assert (
            wait_for_score(service.gradebook, "ada"),
            wait_for_score(service.gradebook, "bob"),
        ) == (
            MAX_AUTOMATIC_SCORE,
            MAX_AUTOMATIC_SCORE - 1,
        )


@pytest.mark.parametrize(
    "queue_lengths",
    [[1], [2, 9], [2, 22, 42, 43], [2, 22, 29, 49, 50]],
    ids=["one", "few", "burst", "gap"],
)
def test_waits_until_a_burst_ends(monkeypatch, queue_lengths):
    lengths = iter([*queue_lengths, None])
    monkeypatch.setattr(
        background_grader, "get_cpu_count", lambda: 250
    )  # a burst is 10 an interval
    monkeypatch.setattr(background_grader, "load_ungraded_attempts", lambda _: range(next(lengths)))
    monkeypatch.setattr(background_grader, "BATCH_INTERVAL_SECONDS", 0.01)
    BackgroundGrader(SimpleNamespace(gradebook=None)).wait_for_batch()
    assert list(lengths) == [None]


def test_queue_survives_a_restart(service):
    service.submit_attempt()
    with start_background_grader(CourseRuntime(service.course)):
        assert wait_for_score(service.gradebook, "ada") == MAX_AUTOMATIC_SCORE


def test_keeps_attempts_and_reports_error_while_the_course_is_invalid(service, monkeypatch):
    monkeypatch.setattr(background_grader, "RETRY_INTERVAL_SECONDS", 0)
    grader = BackgroundGrader(service.runtime)
    notebook = service.course.get_solution_directory(ASSIGNMENT) / "sums.ipynb"
    files, original = service.build_files(), notebook.read_bytes()
    notebook.write_text("{")
    assert (
        "could not be checked"
        in service.create_client("ada").submit_attempt(ASSIGNMENT, files).remarks[0]
    )
    grader.grade_pending()
    assert "being kept, but not graded" in service.get("ta", "assignments").text
    notebook.write_bytes(original)
    grader.grade_pending()
    assert (
        service.runtime.grading_errors,
        gb.find_assignment_grade(service.gradebook, ASSIGNMENT, "ada").score,
    ) == ({}, MAX_AUTOMATIC_SCORE)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_grades_on_dask_into_postgresql(toy_course, tmp_path):
    cluster_options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
    }
    cluster_options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        postgres.run_server() as new_database,
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **cluster_options) as cluster,
    ):
        settings = f"database = {new_database()!r}\nscheduler = {cluster.scheduler_address!r}"
        with start_course_service(
            copy_course(toy_course, tmp_path / "course", settings)
        ) as service:
            service.submit_attempt(total=WRONG_TOTAL_SOURCE)
            service.grade_pending()
            service.set_manual_grade()
            service.publish_grades()
            assert "7 / 8" in service.get("ada", "work").text
            assert cluster.workers[0].state.executed_count > 0
    assert not (tmp_path / "course/gradebook.db").exists()

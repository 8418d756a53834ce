"""The solution and a blank are graded once for each version of an assignment."""

import json

import pytest

from bigrade.authoring.build import build_assignment
from bigrade.grading import baseline_cache
from bigrade.grading.spec import load_grading_spec
from bigrade.reporting.messages.baseline import format_solution_warnings
from bigrade.services.grading.solution_check import check_solution
from tests.grading.shared_backend import BACKEND
from tests.nbgrader_course.scenarios import (
    ASSIGNMENT,
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    Scenario,
    create_submission,
    get_scores,
    read_grades,
    run_command,
    write_course,
    write_submissions,
)

pytestmark = pytest.mark.slow

SLEEP = "import time\ntime.sleep({})\n"


def list_solution_warnings(course):
    return list(format_solution_warnings(check_solution(course, ASSIGNMENT, BACKEND)))


def build_course_and_spec(root, scenarios, settings=""):
    course = write_course(root, {"work": scenarios}, settings=settings)
    build_assignment(course, ASSIGNMENT, BACKEND)
    return course, load_grading_spec(course, ASSIGNMENT)


def test_default_time_limits_allow_ten_times_what_the_solution_needs(tmp_path):
    course, _ = build_course_and_spec(
        tmp_path, {"slow": Scenario(solution=SLEEP.format(1.5) + CORRECT_SOURCE)}
    )
    answer = SLEEP.format(11) + CORRECT_SOURCE
    write_submissions(course, {"ada": create_submission(course, {"slow": answer})})
    run_command(course, "bigrade", "grade", ASSIGNMENT)
    assert get_scores(read_grades(course)["ada"]) == {"slow": 3}


def test_a_configured_time_limit_is_not_raised(tmp_path):
    settings = "assignments = {'ps': {'limits': {'cell_seconds': 10}}}"
    scenarios = {"slow": Scenario(solution=SLEEP.format(1.5) + CORRECT_SOURCE)}
    course, spec = build_course_and_spec(tmp_path, scenarios, settings)
    assert baseline_cache.attach_baseline(course, spec, BACKEND).effective_limits.cell_seconds == 10


def test_a_solution_past_a_configured_limit_is_reported(tmp_path):
    scenarios = {"slow": Scenario(solution=SLEEP.format(5) + CORRECT_SOURCE)}
    course, _ = build_course_and_spec(tmp_path, scenarios, "limits = {'cell_seconds': 0.3}")
    (warning,) = list_solution_warnings(course)
    assert "the solution fails slow here" in warning and "time limit" in warning


def test_the_baseline_is_measured_once_for_each_version(tmp_path, monkeypatch):
    course, spec = build_course_and_spec(tmp_path, {"question": Scenario()})
    measured, measure = [], BACKEND.measure_baseline
    monkeypatch.setattr(
        BACKEND, "measure_baseline", lambda spec: measured.append(spec) or measure(spec)
    )
    first = baseline_cache.attach_baseline(course, spec, BACKEND)
    assert (baseline_cache.attach_baseline(course, spec, BACKEND), len(measured)) == (first, 1)
    path = course.get_solution_directory(ASSIGNMENT) / "work.ipynb"
    path.write_text(path.read_text().replace("2 * x", "3 * x"))
    for _ in range(2):
        assert baseline_cache.attach_baseline(
            course, load_grading_spec(course, ASSIGNMENT), BACKEND
        ).baseline.has_failures
    assert len(measured) == 2


@pytest.mark.parametrize(
    "stub", ["def double(x):\n    pass", "double = None", "# YOUR CODE HERE", "double = ..."]
)
def test_source_without_a_solution_gives_no_warning(tmp_path, stub):
    course, _ = build_course_and_spec(tmp_path, {"question": Scenario(solution=stub)})
    assert list_solution_warnings(course) == []


def test_build_works_where_nothing_can_be_graded(tmp_path, monkeypatch):
    course = write_course(tmp_path, {"work": {"question": Scenario()}})
    monkeypatch.setenv("BIGRADE_LANDLOCK_ABI", "0")
    output = run_command(course, "bigrade", "build")
    assert "the solution could not be run here" in output and "no Landlock" in output


def test_release_warns_that_the_solution_fails(tmp_path):
    course, _ = build_course_and_spec(tmp_path, {"question": Scenario(solution=INCORRECT_SOURCE)})
    assert "the solution fails question" in run_command(course, "bigrade", "release", ASSIGNMENT)


def test_a_damaged_baseline_is_measured_again(tmp_path):
    course, spec = build_course_and_spec(
        tmp_path, {"question": Scenario(solution=INCORRECT_SOURCE)}
    )
    (course.state_directory / "baselines").mkdir()
    (course.state_directory / "baselines/ps.json").write_text(json.dumps({"baseline": 1}))
    assert baseline_cache.attach_baseline(course, spec, BACKEND).baseline.has_failures

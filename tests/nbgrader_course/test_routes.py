"""Each scenario gets its expected scores under default settings, by each way of grading."""

import pytest

from bigrade import gradebook as gb
from bigrade.hub.service import SECTIONS
from bigrade.services.background_grader import BackgroundGrader
from tests.nbgrader_course import cell_tests, machine_faults, ordinary_code
from tests.nbgrader_course.scenarios import (
    ASSIGNMENT,
    create_class,
    get_scores,
    read_grades,
    run_command,
    write_course,
    write_submissions,
)
from tests.web.course_service import CourseServiceDriver
from tests.web.server import start_server

pytestmark = pytest.mark.slow

NOTEBOOKS = {
    "first": cell_tests.SCENARIOS,
    "second": ordinary_code.SCENARIOS,
    "short": ordinary_code.SHORT_SCENARIOS,
    "third": ordinary_code.LATER_SCENARIOS,
    "with_faults": machine_faults.SCENARIOS,
}
SCENARIOS = {
    name: scenario for scenarios in NOTEBOOKS.values() for name, scenario in scenarios.items()
}
COMMANDS = {
    "bigrade": (["bigrade", "build"], ["bigrade", "grade", ASSIGNMENT]),
    "nbgrader": (
        ["nbgrader", "generate_assignment", ASSIGNMENT],
        ["nbgrader", "autograde", ASSIGNMENT],
    ),
    "hub": (["bigrade", "build"], None),
}


def grade_on_hub(course, submissions):
    with start_server(course, SECTIONS) as server, server.runtime.gradebook as gradebook:
        gb.enrol_students(gradebook, [gb.StudentRecord(student) for student in submissions])
        warnings = (
            CourseServiceDriver(server)
            .create_client("prof")
            .release_assignment(ASSIGNMENT)
            .warnings
        )
        for student, files in submissions.items():
            CourseServiceDriver(server).create_client(student).submit_attempt(ASSIGNMENT, files)
        BackgroundGrader(server.runtime).grade_pending()
    return "\n".join(warnings)


@pytest.fixture(scope="module", params=COMMANDS)
def graded_class(request, tmp_path_factory):
    files = cell_tests.FILES | ordinary_code.FILES
    course = write_course(tmp_path_factory.mktemp(request.param), NOTEBOOKS, files)
    build_command, grade_command = COMMANDS[request.param]
    build_output = run_command(course, *build_command)
    submissions = create_class(course, SCENARIOS)
    if grade_command:
        write_submissions(course, submissions)
        grade_output = run_command(course, *grade_command)
    else:
        grade_output = grade_on_hub(course, submissions)
    return course, read_grades(course), build_output, grade_output


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_answer_gets_its_score(graded_class, name):
    _, rows, _, _ = graded_class
    scenario = SCENARIOS[name]
    expected = [score for _, score in scenario.answers]
    expected += [scenario.blank_score] * (len(rows) - len(expected))
    assert [get_scores(row)[name] for row in rows.values()] == expected


def test_no_submission_needs_review(graded_class):
    assert {row["status"] for row in graded_class[1].values()} == {"graded"}


def test_build_and_grade_warn_about_the_solution_and_the_blank(graded_class):
    for output in graded_class[2:]:
        assert "the solution fails solution_fails here" in output
        assert "the test cell ambiguous ends in 2.9" in output
        assert "a blank notebook earns points for stub_passes:" in output


def test_a_file_from_a_hidden_test_reaches_no_student(graded_class):
    paths = list(graded_class[0].root.glob("autograded/*/*/*.ipynb"))
    assert paths and not any("TOPSECRET" in path.read_text() for path in paths)

"""Stock nbgrader commands in a bigrade course. tests/cases/ runs bad submissions through them."""

import csv
import shutil
import subprocess
import sys

import pytest
from nbgrader.api import Gradebook
from nbgrader.apps import NbGraderAPI
from nbgrader.validator import Validator

from bigrade import gradebook as gb
from bigrade.authoring.scaffold import STARTER_DIRECTORY
from bigrade.course import Course
from bigrade.course.nbgrader_config import load_nbgrader_config
from bigrade.services.grading.batch import grade_assignment
from tests.courses import ASSIGNMENT, CONFIG, MAX_AUTOMATIC_SCORE, StudentWork, create_course
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import (
    extract_visible_text,
    read_files,
    run_nbgrader,
    write_submission_directory,
)

pytestmark = pytest.mark.slow

LATE_CONFIG = f'due = {{"{ASSIGNMENT}": "2027-03-01 12:00"}}\nlate = {{"percent_per_day": 25}}\n'


@pytest.fixture(scope="module")
def ungraded_course(tmp_path_factory):
    course = create_course(
        tmp_path_factory.mktemp("stock"), {"course_config.py": CONFIG + LATE_CONFIG}
    )
    write_submission_directory(StudentWork(course), "ada", "2027-03-01 11:00:00 UTC")
    write_submission_directory(StudentWork(course), "bob", "2027-03-01 13:00:00 UTC")
    write_submission_directory(
        StudentWork(course).set_answers(repeat="def repeat(word, n):\n    return []"), "cy"
    )
    return course


@pytest.fixture(scope="module")
def graded_course(ungraded_course, tmp_path_factory):
    course = copy_course(ungraded_course, tmp_path_factory.mktemp("graded"))
    assert run_nbgrader(course.root, "autograde", ASSIGNMENT) == 0
    return course


@pytest.fixture
def course(ungraded_course, tmp_path):
    return copy_course(ungraded_course, tmp_path)


def copy_course(course, directory):
    return Course.load(shutil.copytree(course.root, directory / "course"))


def load_scores(course):
    with gb.Gradebook(course) as gradebook:
        return {
            grade.student: grade.score
            for grade in gb.load_assignment_grades(gradebook, ASSIGNMENT)
            if grade.score is not None
        }


def load_result_ids(course):
    with gb.Gradebook(course) as gradebook:
        return {
            attempt.student: attempt.result_id
            for attempt in gb.load_attempts(gradebook, ASSIGNMENT)
        }


def test_the_starter_has_the_same_config_as_this_course(pytestconfig):
    config = (pytestconfig.rootpath / "nbgrader_config.py").read_text()
    assert (STARTER_DIRECTORY / "nbgrader_config.py").read_text() == config


def test_autograde_grades_the_class_with_the_late_policy(graded_course):
    assert load_scores(graded_course) == {
        "ada": MAX_AUTOMATIC_SCORE,
        "bob": MAX_AUTOMATIC_SCORE * 0.75,
        "cy": MAX_AUTOMATIC_SCORE - 2,
    }


def test_autograde_gives_the_grades_of_bigrade_grade(graded_course, course):
    def load_outcomes(course):
        with gb.Gradebook(course) as gradebook:
            return [
                (grade.status, grade.score, grade.penalty, grade.questions)
                for grade in gb.load_assignment_grades(gradebook, ASSIGNMENT)
            ]

    grade_assignment(course, ASSIGNMENT, backend=BACKEND)
    assert load_outcomes(course) == load_outcomes(graded_course)


def test_autograde_takes_a_pattern_and_exclusions(course):
    options = ["--student", "*[ab]", "--CourseDirectory.student_id_exclude=ada"]
    assert run_nbgrader(course.root, "autograde", ASSIGNMENT, *options) == 0
    assert load_scores(course).keys() == {"bob"}


def test_unchanged_submission_is_regraded_only_with_force(graded_course, tmp_path):
    course = copy_course(graded_course, tmp_path)
    before = load_result_ids(course)
    assert run_nbgrader(course.root, "autograde", ASSIGNMENT) == 0
    assert load_result_ids(course) == before
    assert run_nbgrader(course.root, "autograde", ASSIGNMENT, "--student", "ADA", "--force") == 0
    assert [
        student for student, new in load_result_ids(course).items() if new != before[student]
    ] == ["ada"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([ASSIGNMENT, "--no-execute"], "--no-execute"),
        ([ASSIGNMENT, "--student", "nobody"], "submitted/nobody/ps"),
        ([ASSIGNMENT, "--Autograde.create_student=False"], "no student ada, bob, cy"),
        ([ASSIGNMENT, "--CourseDirectory.submitted_directory=inbox"], "submitted_directory"),
        ([ASSIGNMENT, "--Autograde.exclude_overwriting=ps=a.py"], "{'ps': {'editable_files'"),
        (["pz"], "no assignment 'pz'"),
    ],
)
def test_unsupported_option_or_unknown_name_is_rejected(course, capfd, arguments, cause):
    assert run_nbgrader(course.root, "autograde", *arguments) == 1
    assert cause in capfd.readouterr().err
    assert load_scores(course) == {}


@pytest.mark.parametrize("text", [None, "course_id = ", "course_id = 'a'\nlimits = 3", "exit()"])
@pytest.mark.parametrize("command", [["autograde", ASSIGNMENT], ["export"]])
def test_a_broken_or_missing_config_awards_nothing(course, capfd, text, command):
    config = course.root / "course_config.py"
    config.write_text(text) if text else config.unlink()
    assert run_nbgrader(course.root, *command) == 1
    assert "course_config.py" in capfd.readouterr().err
    assert load_scores(course) == {}
    assert not (course.root / "autograded/ada").exists()
    assert not (course.root / "grades.csv").exists()


def test_error_in_nbgrader_config_does_not_restore_the_stock_grader(course):
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write("1 / 0\n")
    assert run_nbgrader(course.root, "autograde", ASSIGNMENT, "--student", "cy") == 0
    assert load_scores(course) == {"cy": MAX_AUTOMATIC_SCORE - 2}


def test_without_bigrade_nothing_is_graded(course):
    program = "import sys, nbgrader.apps.nbgraderapp as a; sys.modules['bigrade'] = None; a.main()"
    command = [sys.executable, "-c", program, "autograde", ASSIGNMENT]
    process = subprocess.run(command, cwd=course.root, capture_output=True, text=True, timeout=600)
    assert process.returncode == 1
    assert "bigrade cannot be loaded" in process.stderr
    assert not (course.root / "autograded/ada").exists()


def test_without_nbgraders_config_its_own_grader_awards_nothing(course):
    (course.root / "nbgrader_config.py").unlink()
    command = [sys.executable, "-m", "nbgrader", "autograde", ASSIGNMENT, "--student", "ada"]
    subprocess.run([*command, f"--course={course.id}"], cwd=course.root, check=True, timeout=600)
    with Gradebook(course.database_url, course.id) as stock:
        assert stock.find_submission(ASSIGNMENT, "ada").score == 0
    assert "Only bigrade can grade" in (course.root / "autograded/ada/ps/sums.ipynb").read_text()


def test_generate_assignment_writes_what_build_does(course):
    built = read_files(course.get_release_directory(ASSIGNMENT))
    shutil.rmtree(course.root / "assignments")
    assert run_nbgrader(course.root, "generate_assignment", ASSIGNMENT) == 0
    assert read_files(course.get_release_directory(ASSIGNMENT)) == built


def test_generate_assignment_reweights_after_grading_but_only_with_force(graded_course, tmp_path):
    course = copy_course(graded_course, tmp_path)
    path = course.get_solution_directory(ASSIGNMENT) / "sums.ipynb"
    path.write_text(path.read_text().replace('"points": 2', '"points": 4'))
    before = read_files(course.get_release_directory(ASSIGNMENT))
    assert run_nbgrader(course.root, "generate_assignment", ASSIGNMENT) == 0
    assert read_files(course.get_release_directory(ASSIGNMENT)) == before
    assert run_nbgrader(course.root, "generate_assignment", ASSIGNMENT, "--force") == 0
    assert read_files(course.get_release_directory(ASSIGNMENT)) != before
    assert load_scores(course)["ada"] == MAX_AUTOMATIC_SCORE + 6


def test_the_solutions_validate_and_a_blank_does_not(course):
    validator = Validator(config=load_nbgrader_config(course.root))
    assert validator.validate(str(course.get_solution_directory(ASSIGNMENT) / "sums.ipynb")) == {}
    assert validator.validate(str(course.get_release_directory(ASSIGNMENT) / "sums.ipynb"))[
        "failed"
    ]


def test_generate_feedback_writes_the_bigrade_page(graded_course):
    assert run_nbgrader(graded_course.root, "generate_feedback", ASSIGNMENT, "--student", "cy") == 0
    (page,) = graded_course.root.glob("feedback/*/ps/*.html")
    assert page == graded_course.root / "feedback/cy/ps/sums.html"
    assert "Words are repeated." in extract_visible_text(page.read_text())
    assert "hidden_tests" not in page.read_text()


def test_formgrader_buttons_call_bigrade(course):
    api = NbGraderAPI(config=load_nbgrader_config(course.root))
    assert api.autograde(ASSIGNMENT, "cy")["success"]
    assert api.generate_feedback(ASSIGNMENT, "cy")["success"]
    assert api.get_submission(ASSIGNMENT, "cy")["score"] == MAX_AUTOMATIC_SCORE - 2
    assert (course.root / "feedback/cy/ps/sums.html").exists()
    assert "submitted/nobody" in api.autograde(ASSIGNMENT, "nobody")["log"]


def test_export_leaves_unknown_grades_blank_and_names_as_text(graded_course, tmp_path, capfd):
    course = copy_course(graded_course, tmp_path)
    write_submission_directory(StudentWork(course), "eve")
    with gb.Gradebook(course) as gradebook:
        names = {"ada": "=1+1", "bob": 'Doe, "Jr."', "cy": "a;=1", "007": "Bond", "eve": "É"}
        gb.enrol_students(
            gradebook,
            [gb.StudentRecord(student, last_name=name) for student, name in names.items()],
        )
        gb.set_manual_grades(
            gradebook,
            ASSIGNMENT,
            "why",
            {"ada": gb.ManualGrade(0), "bob": gb.ManualGrade(1)},
            actor="ta",
        )
    assert run_nbgrader(course.root, "export") == 0
    text = (course.root / "grades.csv").read_text()
    columns = ("last_name", "raw_score", "late_submission_penalty", "score", "status")
    rows = {r["student_id"]: [r[c] for c in columns] for r in csv.DictReader(text.splitlines())}
    assert rows == {
        "007": ["Bond", "", "", "", "missing"],
        "ada": ["'=1+1", "7.0", "0.0", "7.0", "graded"],
        "bob": ['Doe, "Jr."', "8.0", "2.0", "6.0", "graded"],
        "cy": ["a;=1", "", "", "", "held"],
        "eve": ["É", "", "", "", "held"],
    }
    assert '"a;=1"' in text
    assert "left blank: cy, eve" in capfd.readouterr().err
    assert run_nbgrader(course.root, "export", "--student", "007", "--to", "one.csv") == 0
    assert (course.root / "one.csv").read_text().splitlines()[1:] == text.splitlines()[1:2]

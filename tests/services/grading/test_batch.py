import json
import stat

import pytest
from nbgrader.api import Gradebook as StockGradebook

from bigrade import __version__
from bigrade import gradebook as gb
from bigrade.grading.spec import load_grading_spec
from bigrade.models.errors import BigradeError
from bigrade.services.grading.batch import grade_assignment
from tests.courses import ASSIGNMENT, create_cell
from tests.gradebook import postgres
from tests.grading.shared_backend import BACKEND
from tests.services.grading.course_driver import WRONG_TOTAL, CourseDriver

pytestmark = pytest.mark.slow

NOTEBOOK = "solutions/ps/sums.ipynb"


@pytest.fixture
def driver(toy_course, tmp_path):
    return CourseDriver(toy_course, tmp_path / "course")


def open_nbgrader_gradebook(driver):
    return StockGradebook(driver.course.database_url, "toy")


def test_grades_new_and_changed_submissions_incrementally(driver):
    driver.configure(due={ASSIGNMENT: "2027-03-01 12:00"}, late={"percent_per_day": 10})
    assert "Nothing has been handed in" in driver.run_command("grade")
    driver.write_submission("007", "2027-03-01 13:00:00 UTC", total=WRONG_TOTAL, why="")
    driver.write_submission("a.b@uni.edu")
    driver.write_submission("AB12", "2027-03-01 10:00:00 UTC", half="half = 2")
    driver.write_submission("ab12", "2027-03-01 11:00:00 UTC")
    driver.write_submission("Doe, Jr. [2]")
    (driver.root / "submitted/empty/ps").mkdir(parents=True)
    (driver.root / "submitted/.DS_Store").touch()
    assert "Graded 6 submissions." in driver.run_command("grade")

    grades = driver.read_grades()
    assert grades["007"] == {
        "student": "007",
        "assignment": ASSIGNMENT,
        "status": "graded",
        "score": 5.4,
        "max_score": 8,
        "held": False,
        "seconds_late": 3600,
        "notes": ["1 day late: 10% off"],
        "questions": {
            "total": {"score": 1, "max_score": 2, "status": "partial", "hint": "Keep the signs."},
            "average": {"score": 2, "max_score": 2, "status": "passed", "hint": None},
            "repeat": {"score": 2, "max_score": 2, "status": "passed", "hint": None},
            "half": {"score": 1, "max_score": 1, "status": "passed", "hint": None},
            "why": {"score": 0, "max_score": 1, "status": "unanswered", "hint": None},
        },
    }
    scores = {"007": 5.4, "a.b@uni.edu": 7, "AB12": 7, "Doe, Jr. [2]": 7, "empty": None}
    assert driver.read_scores() == scores
    assert (grades["empty"]["status"], grades["empty"]["held"]) == ("unreadable", True)
    with open_nbgrader_gradebook(driver) as nbgrader_gradebook:
        assert (
            nbgrader_gradebook.find_submission(ASSIGNMENT, "007")
            .notebooks[0]
            .late_submission_penalty
            == 0.6
        )

    assert "Nothing changed." in driver.run_command("grade")
    driver.write_submission("a.b@uni.edu", half="half = 2")
    driver.write_submission("empty")
    output = driver.run_command("grade", "--student", "A.B@uni.edu")
    assert "a.b@uni.edu: 7 -> 6 (half 1 -> 0)" in output
    assert "Graded 1 submission." in output
    assert "Graded 1 submission." in driver.run_command("grade")
    with pytest.raises(BigradeError, match=r"no submitted/07/ps/\. Did you mean 007"):
        driver.run_command("grade", "--student", "07")

    driver.configure(late={"percent_per_day": 50})
    assert driver.run_command("grade").startswith("007: 5.4 -> 3\n")
    assert "->" not in driver.run_command("grade")
    for path in driver.root.iterdir():
        if path.name in ("submitted", "autograded", ".bigrade", "gradebook.db"):
            assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_spec_change_regrades_and_reports_score_changes(driver):
    driver.write_submission("ann")
    driver.write_submission("bob", total=WRONG_TOTAL)
    driver.run_command("grade")
    driver.replace_text("graders/test_ps.py", "-99", "99")
    assert driver.run_command("grade").startswith("bob: 6 -> 7 (total 1 -> 2)\nwhy:")
    driver.replace_text("reference/sums.py", "[word] * n", "[word] * (n + 1)")
    assert "ann: 7 -> 5 (repeat 2 -> -)\nbob: 7 -> 5" in (output := driver.run_command("grade"))
    assert "the solution fails repeat" in output  # it no longer matches the reference
    driver.replace_text("reference/sums.py", "[word] * (n + 1)", "[word] * n")
    assert "ann: 5 -> 7 (repeat - -> 2)" in driver.run_command("grade")
    driver.replace_text("course_config.py", '"disk_mb": 5', '"disk_mb": 6')
    output = driver.run_command("grade")
    assert "Graded 2" in output and "->" not in output
    driver.configure(title="No grade depends on this")
    assert "Nothing changed." in driver.run_command("grade")

    with gb.Gradebook(driver.course) as gradebook:
        attempt = gb.find_assignment_grade(gradebook, ASSIGNMENT, "ann").attempt
        assert gb.load_submission(gradebook, attempt).digest == attempt.digest
    provenance = [
        attempt.digest[:12],
        load_grading_spec(driver.course, ASSIGNMENT).digest[:12],
        __version__,
    ]
    assert driver.run_command("grades", "--student", "ann").split()[-3:] == provenance


def test_grades_only_named_students(driver):
    driver.write_class(3)
    assert (
        grade_assignment(driver.course, ASSIGNMENT, "S00", "s02", backend=BACKEND).graded_count == 2
    )
    assert driver.read_scores() == {"s00": 7, "s01": None, "s02": 6}


def test_grader_error_is_reported_once_and_retried(driver):
    driver.write_submission("ann")
    driver.write_submission("bob")
    driver.replace_text("reference/sums.py", "[word] * n", "[wrod] * n")
    for _ in range(2):
        output = driver.run_command("grade")
        assert "Held by a fault in the graders: 2 answers of 2 students (repeat)" in output
        assert output.count("NameError: name 'wrod'") == 1
        assert "Graded 2 submissions." in output


def test_grades_command_shows_failure_causes_and_pending_count(driver):
    driver.write_submission("ann", repeat="def repeat(:")
    assert "ann      5 / 8  held" in driver.run_command("grade", "--student", "ann")
    assert "SyntaxError" in driver.run_command("grades", "--student", "ann")
    assert "held until you run" not in driver.run_command("grades")
    driver.write_submission("bob")
    assert "held until you run `bigrade grade ps`" in driver.run_command("grades")
    with pytest.raises(BigradeError, match="Did you mean ann"):
        driver.run_command("grades", "--student", "anne")
    (driver.root / "submitted/cy/PS").mkdir(parents=True)
    with pytest.raises(BigradeError, match="submitted/cy/PS must be a directory named ps"):
        driver.run_command("grade", "--student", "cy")


def test_manual_grades_survive_added_removed_and_reweighted_questions(driver):
    driver.write_submission("ann")
    driver.write_submission("bob")
    driver.run_command("grade")
    with open_nbgrader_gradebook(driver) as nbgrader_gradebook:
        nbgrader_gradebook.find_grade("why", "sums", ASSIGNMENT, "ann").manual_score = 0.5
        nbgrader_gradebook.find_comment(
            "why", "sums", ASSIGNMENT, "ann"
        ).manual_comment = "From formgrader."
        nbgrader_gradebook.db.commit()
    with gb.Gradebook(driver.course) as gradebook:
        gb.set_manual_grades(
            gradebook,
            ASSIGNMENT,
            "total",
            {"bob": gb.ManualGrade(1.5, "From our page.")},
            actor="ta",
        )
    assert "->" not in driver.run_command("grade", "--force")

    notebook = json.loads((driver.root / NOTEBOOK).read_text())
    cells = {each["id"].removeprefix("id-"): each for each in notebook["cells"]}
    cells["test_average"]["metadata"]["nbgrader"]["points"] = 5
    cells["new"] = create_cell("Answer.", "markdown", "new", solution=True, grade=True, points=1)
    notebook["cells"] = [each for name, each in cells.items() if "half" not in name]
    (driver.root / NOTEBOOK).write_text(json.dumps(notebook))
    driver.replace_text("graders/test_ps.py", "@by_hand(decimals=2)", "")
    driver.run_command("build")
    output = driver.run_command("grade")
    assert "ann: 7.5 -> 9.5 (average 2 -> 5, half 1 -> -" in output
    assert driver.read_scores() == {"ann": 9.5, "bob": 8.5}
    assert list(driver.read_grades()["ann"]["questions"]) == [
        "total",
        "average",
        "repeat",
        "why",
        "new",
    ]
    with open_nbgrader_gradebook(driver) as nbgrader_gradebook:
        assert nbgrader_gradebook.find_submission(ASSIGNMENT, "ann").score == 9.5
        assert (
            nbgrader_gradebook.find_comment("why", "sums", ASSIGNMENT, "ann").comment
            == "From formgrader."
        )
        assert (
            nbgrader_gradebook.find_comment("total", "sums", ASSIGNMENT, "bob").comment
            == "From our page."
        )


def test_grades_do_not_depend_on_jobs_order_or_database(driver, toy_course, tmp_path):
    driver.write_class(8)
    driver.run_command("grade", "--jobs", "2")
    other = CourseDriver(toy_course, tmp_path / "other")
    (other.course.state_directory / "secret").write_text(driver.course.load_secret())
    other.write_class(8)
    with postgres.run_server() as new_database:
        other.configure(database=new_database())
        for student in ("s07", "s01"):
            other.run_command("grade", "--student", student)
        other.run_command("grade", "--jobs", "1")
        assert other.read_grades() == driver.read_grades()
    assert len(set(driver.read_scores().values())) > 2


def test_tolerates_control_characters_and_lone_surrogates(driver):
    driver.write_submission(
        "ann", why="\0 \ud800", total="def total(xs):\n    raise OSError('\\0\\udc80')"
    )
    (driver.root / "submitted/ann/ps/\x1b[2J\udcff").symlink_to("nowhere")
    driver.write_submission("bob")
    assert "\x1b" not in driver.run_command("grade") + driver.run_command("grades")
    assert driver.read_scores()["bob"] == 7
    assert driver.read_grades()["ann"]["status"] != "pending"

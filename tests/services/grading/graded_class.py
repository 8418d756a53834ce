"""A marked class of two: ann has 8 of 8, and bob has 7 until `change_graders` gives him 8."""

from bigrade import gradebook as gb
from bigrade.gradebook.publication_view import load_published_grades
from tests.courses import ASSIGNMENT
from tests.services.grading.course_driver import WRONG_TOTAL, CourseDriver

BOB_CHANGE = gb.ScoreChange(ASSIGNMENT, "bob", (7, 8), {"total": (1, 2)})


def create_graded_class(toy_course, root):
    driver = CourseDriver(toy_course, root)
    driver.write_submission("ann")
    driver.write_submission("bob", total=WRONG_TOTAL)
    driver.run_command("grade")
    with gb.Gradebook(driver.course) as gradebook:
        marks = dict.fromkeys(("ann", "bob"), gb.ManualGrade(1))
        gb.set_manual_grades(gradebook, ASSIGNMENT, "why", marks, actor="ta")
    return driver


def change_graders(driver):
    driver.replace_text("graders/test_ps.py", "numbers(rng, -99)", "numbers(rng, 99)")


def load_totals(gradebook):
    """Return each total as an export has it: None if it is held."""
    grades = gb.load_assignment_grades(gradebook, ASSIGNMENT)
    return {grade.student: None if grade.is_held else grade.score for grade in grades}


def load_shown_scores(gradebook):
    published = load_published_grades(gradebook, ASSIGNMENT, load_totals(gradebook))
    return {each.grade.student: each.grade.score for each in published if each.has_visible_total}

from nbgrader.api import Gradebook

from bigrade import gradebook as gb
from bigrade.services.review.context import ReviewState
from tests.courses import ASSIGNMENT

MANUAL_GRADES = {
    "total": {"s102": gb.ManualGrade(0), "s103": gb.ManualGrade(None, "Only a comment.")},
    "half": {"s102": gb.ManualGrade(None, None, 1)},
    "why": {"s104": gb.ManualGrade(1, "Both.", 0.5)},
    "average": {},
    "repeat": {},
}


def test_cached_manual_grades_reflect_external_edits(course):
    with (
        gb.Gradebook(course) as gradebook,
        Gradebook(course.database_url, course.id) as nbgrader_gradebook,
    ):
        state = ReviewState()

        def load_grades():
            nbgrader_gradebook.db.commit()
            with state.open_context(gradebook, ASSIGNMENT, "tam") as context:
                return {
                    name: context.load_manual_grades(question)
                    for name, question in context.cohort.questions.items()
                }

        assert not any(load_grades().values())
        for question, grades in MANUAL_GRADES.items():
            gb.set_manual_grades(gradebook, ASSIGNMENT, question, grades, actor="tam")
        nbgrader_gradebook.remove_submission(ASSIGNMENT, "s101")
        assert load_grades() == MANUAL_GRADES
        nbgrader_gradebook.find_comment("why", "sums", ASSIGNMENT, "s104").manual_comment = "Each."
        assert load_grades()["why"] == {"s104": gb.ManualGrade(1, "Each.", 0.5)}
        nbgrader_gradebook.find_grade("why", "sums", ASSIGNMENT, "s104").extra_credit = None
        assert load_grades()["why"] == {"s104": gb.ManualGrade(1, "Each.")}

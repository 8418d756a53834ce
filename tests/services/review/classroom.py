"""A class whose results are synthetic, and a TA who reviews it without HTTP."""

from itertools import count

from msgspec import structs

from bigrade import gradebook as gb
from bigrade.models.result import BehaviourFingerprint
from bigrade.notebook.submission import Submission
from bigrade.services.review import group_grading, groups, history
from bigrade.services.review.context import ReviewState
from tests.gradebook.factories import (
    DUE,
    HOUR,
    build_result,
    build_template,
)

POINTS = {"mean": 2}


class Classroom:
    """An assignment of one question, whose answers have the given credit and fingerprint."""

    def __init__(self, gradebook):
        gradebook.course.create_secret()
        gb.register_assignment(gradebook, build_template(points=POINTS))
        self.gradebook, self.state = gradebook, ReviewState()
        self.attempts, self.sequence = {}, count()

    def submit(self, *students, source="wrong", **verdict):
        for student in students:
            submission = Submission(student, {"work.ipynb": source.encode()})
            time = DUE - HOUR * (1000 - next(self.sequence))
            attempt = gb.submit_attempt(self.gradebook, "ps1", submission, time)
            self.attempts[student] = attempt, source
        self.regrade(*students, **verdict)

    def regrade(self, *students, credit=0, output=5.0):
        for student in students:
            attempt, source = self.attempts[student]
            result = build_result(attempt, {"mean": credit}, POINTS)
            fingerprint = BehaviourFingerprint("outputs:x", ((output, output),))
            verdict = structs.replace(result.answers[0].verdict, fingerprint=fingerprint)
            answer = structs.replace(result.answers[0], verdict=verdict, source=source)
            gb.store_results(
                self.gradebook, [(attempt, structs.replace(result, answers=(answer,)))]
            )

    def run(self, function, *arguments, **options):
        """Call `function` with a context and the question, as a TA."""
        with self.state.open_context(self.gradebook, "ps1", "tam", write=True) as context:
            return function(context, context.get_question("mean"), *arguments, **options)

    def get_group(self, student):
        return groups.get_student_group(self.run(groups.list_groups), student)

    def get_version(self, student):
        group = self.get_group(student)
        return self.run(lambda context, _: group_grading.compute_group_version(context, group))

    def mark_group(self, student, grade, version=None):
        """`grade` is a score, a `ManualGrade`, or None to accept the current score."""
        if isinstance(grade, int | float):
            grade = gb.ManualGrade(grade)
        version = version or self.get_version(student)
        return self.run(group_grading.grade_group, grade, expected_version=version).action_id

    def undo(self, action_id):
        self.run(lambda context, _: history.undo_action(context, action_id))

    def get_totals(self):
        grades = gb.load_assignment_grades(self.gradebook, "ps1")
        return {grade.student: "held" if grade.is_held else grade.score for grade in grades}

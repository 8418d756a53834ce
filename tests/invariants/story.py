"""The state of one random story, and the checks of the invariants. The test has its rules."""

import csv
import io
import shutil
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
)

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.gradebook.publication_view import load_published_grades
from bigrade.gradebook.score_changes import load_score_log
from bigrade.services.review.context import ReviewState
from bigrade.services.term.export import export_grades
from tests.invariants import table_course
from tests.invariants.model import (
    STUDENTS,
    Attempt,
    Mark,
    compute_expectations,
)

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
BACKEND = table_course.TableBackend()


class Story(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.gradebook = None
        self.serials = count(1)
        self.clock = START - timedelta(days=1)
        self.review_state = ReviewState()
        self.open_forms = []
        self.open_rows = []
        self.undoable_actions = []
        self.last_collection = None
        self.group_fractions = {}  # of each group's mark, by assignment and answer
        self.individual_decisions = set()  # (assignment, student, answer)

    def teardown(self):
        if self.gradebook:
            self.gradebook.close()
        shutil.rmtree(self.root)

    # Invariants

    @invariant()
    def check_counting_attempts(self):
        """Invariant 6."""
        for assignment in self.assignments:
            for grade in gb.load_assignment_grades(self.gradebook, assignment.name):
                if grade.attempt and grade.attempt.summary:
                    attempts = gb.load_attempts(self.gradebook, assignment.name, [grade.student])
                    has_work = any(not self.get_work(assignment, each).defect for each in attempts)
                    assert not (has_work and self.get_work(assignment, grade.attempt).defect)

    def check_totals(self, totals):
        """Invariants 1, 2 and 3, for `totals` that leave the system."""
        expectations = self.compute_expectations()
        for key, score in totals.items():
            expectation = expectations[key]
            assert expectation.score is not None, key
            assert score == pytest.approx(expectation.score, abs=1e-3), key
            assert 0 <= score <= expectation.upper_limit, key
        for (assignment, answer), fraction in self.group_fractions.items():
            for response in gb.load_responses(self.gradebook, assignment.name, "code"):
                is_decided = (assignment, response.student, answer) in self.individual_decisions
                is_out = (assignment.name, response.student) in totals
                if is_out and response.source == answer and not is_decided:
                    assert response.score == pytest.approx(fraction * assignment.points["code"])

    @contextmanager
    def check_step(self, may_move_published=True):
        """Check invariant 5, and the part of invariant 1 about published totals, around a step.

        The block may set "listed" in the yielded dict to the changes that it would show.
        """
        visible, step = self.load_visible_totals(), {}
        log_length = len(load_score_log(self.gradebook))
        yield step
        if not may_move_published:
            assert self.load_visible_totals().items() >= visible.items()
        log = load_score_log(self.gradebook)
        logged = [entry.change for entry in reversed(log[: len(log) - log_length])]
        for grade in gb.load_assignment_grades(self.gradebook):
            key = grade.assignment, grade.student
            if grade.status == "pending" or (grade.score is None and key not in self.scores):
                continue
            old_score, self.scores[key] = self.scores.get(key, grade.score), grade.score
            for changes in (logged, step.get("listed", logged)):
                pairs = [each.score for each in changes if (each.assignment, each.student) == key]
                if old_score != grade.score:
                    assert pairs and (pairs[0][0], pairs[-1][1]) == (old_score, grade.score), key

    # Support

    def open_gradebook(self):
        if self.gradebook:
            self.gradebook.close()
        self.gradebook = gb.Gradebook(Course.load(self.root))

    def open_review(self, assignment):
        return self.review_state.open_context(self.gradebook, assignment.name, "ta", write=True)

    def add_attempt(self, assignment, student, work, hours):
        self.clock += timedelta(hours=hours)
        assignment.attempts[student].append(Attempt(work, self.clock))
        self.last_collection = None
        return self.clock

    def get_work(self, assignment, stored_attempt):
        attempts = assignment.attempts[stored_attempt.student]
        return next(each.work for each in attempts if each.time == stored_attempt.submitted_at)

    def find_response(self, assignment, student, question):
        """Return the answer that Review shows, unless it is blank."""
        responses = gb.load_responses(self.gradebook, assignment.name, question, [student])
        return next((response for response in responses if response.source), None)

    def get_shown_state(self, assignment, response):
        mark = assignment.marks.get((response.student, response.source))
        return response.source, response.verdict.credit, assignment.points[response.question], mark

    def record_marks(self, assignment, responses, fraction, extra_credit, action_id):
        serial = next(self.serials)
        new_marks = {
            (each.student, each.source): Mark(fraction, extra_credit, each.verdict.credit, serial)
            for each in responses
        }
        old_marks = {key: assignment.marks.get(key) for key in new_marks}
        assignment.marks |= new_marks
        self.individual_decisions |= {(assignment, *key) for key in new_marks}
        if action_id:
            self.undoable_actions.append((assignment, action_id, old_marks, new_marks))

    def confirm_mark(self, assignment, response):
        key = response.student, response.source
        if mark := assignment.marks.get(key):
            assignment.marks[key] = mark._replace(seen_credit=response.verdict.credit)

    def compute_expectations(self):
        return compute_expectations(self.assignments, self.policy, self.slip_days)

    def export_totals(self, backend):
        rows = csv.DictReader(io.StringIO(export_grades(self.gradebook, backend=backend).text))
        return {(r["assignment"], r["student_id"]): float(r["score"]) for r in rows if r["score"]}

    def load_visible_totals(self):
        return {
            (each.grade.assignment, each.grade.student): each.grade.score
            for each in load_published_grades(self.gradebook, None, STUDENTS)
            if each.has_visible_total
        }

"""Runs random stories of a term against `model`, and checks the gradebook's six invariants.

Set BIGRADE_STORY_COUNT to search more stories than the suite has time for.
"""

import io
import os
import shutil
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from bigrade import gradebook as gb
from bigrade.course.dates import format_timestamp
from bigrade.gradebook.collection_history import undo_collection
from bigrade.gradebook.formgrader_rows import load_row, save_row
from bigrade.gradebook.nbgrader_grades import load_projected_answers
from bigrade.gradebook.submission_counts import load_students_awaiting_review
from bigrade.models.errors import ConflictError, NotFoundError
from bigrade.notebook.submission import Submission
from bigrade.services.exchange.releases import publish_grades
from bigrade.services.grading.batch import grade_assignment, grade_pending_attempts
from bigrade.services.grading.freshness import regrade_stale_work
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.grading.regrade import apply_regrade, preview_regrade
from bigrade.services.review import group_grading, groups, history
from bigrade.services.term import deadlines
from bigrade.services.term.assignment_lifecycle import rename_assignment
from bigrade.services.term.lms_collection import CollectionOptions, collect_submissions
from tests.gradebook.factories import open_nbgrader_gradebook
from tests.invariants import table_course
from tests.invariants.model import (
    CODE_ANSWERS,
    PERCENT_PER_DAY,
    STUDENTS,
    AssignmentModel,
    HiddenTest,
    Work,
)
from tests.invariants.story import BACKEND, START, Story
from tests.services.term.driver import build_zip

pytestmark = pytest.mark.slow

indices = st.sampled_from([0, 0, 0, 1])  # most steps meet on one assignment
students = st.sampled_from(STUDENTS)
questions = st.sampled_from(["code", "essay"])
fractions = st.sampled_from([0.0, 0.25, 0.5, 1.0])
answered_work = st.sampled_from(
    [Work(code, essay) for code in CODE_ANSWERS for essay in ("", "", "A.", "B.")]
)
empty_work = st.sampled_from([Work(defect=kind) for kind in ("blank", "pdf", "truncated")])
hidden_tests = st.builds(
    HiddenTest,
    st.tuples(*[st.sampled_from([0.0, 0.5, 1.0])] * len(CODE_ANSWERS)),
    st.sampled_from(["", "it is odd", "it is very odd"]),
)


class TermStory(Story):
    @initialize(
        late=st.sampled_from([("last", 1), ("better", 0)]),
        first_work=st.lists(answered_work, min_size=4, max_size=4),
        is_published=st.booleans(),
    )
    def start_term(self, late, first_work, is_published):
        self.policy, self.slip_days = late
        test = HiddenTest((1.0, 0.0, 0.5), "")
        self.assignments = [
            AssignmentModel(name, START, test, {"code": 4, "essay": 2}) for name in ("a", "b")
        ]
        late = {"attempt": late[0], "slip_days": late[1], "percent_per_day": PERCENT_PER_DAY}
        due = {each.name: each.due.isoformat() for each in self.assignments}
        config = f"course_id = 'story'\nlate = {late}\ndue = {due}\n"
        (self.root / "course_config.py").write_text(config)
        for assignment in self.assignments:
            table_course.write_notebooks(self.root, assignment)
            table_course.write_hidden_test(self.root, assignment)
        self.open_gradebook()
        roster = [
            gb.StudentRecord(s, s, "Doe", lms_user_id=str(n)) for n, s in enumerate(STUDENTS, 1)
        ]
        gb.enrol_students(self.gradebook, roster)
        self.scores = {}
        for assignment in self.assignments:
            prepare_grading_spec(self.gradebook, assignment.name)
        for (index, student), work in zip(
            [(0, "ann"), (0, "bob"), (1, "ann"), (1, "cy")], first_work, strict=True
        ):
            self.submit(index, student, work, hours=13, is_graded=True)
        if is_published:
            self.publish(0)

    # Students, and what happens unasked

    @rule(
        index=indices,
        student=students,
        work=answered_work | empty_work,
        hours=st.sampled_from([1, 13]),
        is_graded=st.booleans(),
    )
    def submit(self, index, student, work, hours, is_graded):
        assignment = self.assignments[index]
        time = self.add_attempt(assignment, student, work, hours)
        submission = Submission(student, table_course.serialise_work(work))
        with self.check_step(may_move_published=False):
            gb.submit_attempt(self.gradebook, assignment.name, submission, time)
            if is_graded:
                grade_pending_attempts(self.gradebook, assignment.name, BACKEND)

    @rule(index=indices, student=students, work=answered_work | empty_work)
    def replace_submitted_files(self, index, student, work):
        assignment = self.assignments[index]
        # Files that are replaced twice before bigrade looks were never an attempt.
        with self.check_step(may_move_published=False):
            gb.import_submissions(self.gradebook, assignment.name)
        time = self.add_attempt(assignment, student, work, hours=1)
        directory = self.root / "submitted" / student / assignment.name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        files = table_course.serialise_work(work) | {"timestamp.txt": format_timestamp(time)}
        for name, data in files.items():
            (directory / name).write_bytes(data)

    @rule(index=indices, test=hidden_tests)
    def change_test(self, index, test):
        assignment = self.assignments[index]
        assignment.test = test
        self.group_fractions.clear()
        with self.check_step(may_move_published=False):
            table_course.write_hidden_test(self.root, assignment)

    @rule(index=indices)
    def regrade_unasked(self, index):
        with self.check_step(may_move_published=False) as step:
            name = self.assignments[index].name
            step["listed"] = regrade_stale_work(self.gradebook, name, BACKEND).score_changes

    # The instructor

    @rule(index=indices, student=students, work=answered_work)
    def collect(self, index, student, work):
        assignment = self.assignments[index]
        time = self.add_attempt(assignment, student, work, hours=1)
        ((name, data),) = table_course.serialise_work(work).items()
        download = build_zip({f"doe{student}_{STUDENTS.index(student) + 1}_99_{name}": data})
        worksheet = f"student,time\n{student},{time.isoformat()}\n".encode()
        with self.check_step(may_move_published=False) as step:
            step["listed"] = collect_submissions(
                self.gradebook, assignment.name, io.BytesIO(download), CollectionOptions(worksheet)
            ).score_changes
        self.last_collection = assignment, student

    @precondition(lambda self: self.last_collection)
    @rule()
    def undo_collection(self):
        (assignment, student), self.last_collection = self.last_collection, None
        assignment.attempts[student].pop()
        with self.check_step() as step:
            step["listed"] = undo_collection(self.gradebook, assignment.name).score_changes

    @rule(index=indices, is_previewed=st.booleans())
    def regrade(self, index, is_previewed):
        name = self.assignments[index].name
        if not is_previewed:
            with self.check_step():
                grade_assignment(self.gradebook.course, name, backend=BACKEND)
            return
        with self.check_step(may_move_published=False):
            preview = preview_regrade(self.gradebook, name, BACKEND)
        with self.check_step() as step:
            step["listed"] = apply_regrade(self.gradebook, name, preview.version)
        for change in preview.changes:
            assert self.scores.get((change.assignment, change.student)) == change.score[1]

    @rule(index=indices, question=questions, points=st.sampled_from([1, 2, 3, 8]))
    def reweight(self, index, question, points):
        assignment = self.assignments[index]
        assignment.points = assignment.points | {question: points}
        table_course.write_notebooks(self.root, assignment)
        with self.check_step() as step, gb.track_score_changes("built") as action:
            prepare_grading_spec(self.gradebook, assignment.name)
            step["listed"] = gb.load_score_changes(self.gradebook, action)

    @rule(index=indices)
    def rename(self, index):
        assignment = self.assignments[index]
        old, new = assignment.name, f"{assignment.name[0]}{next(self.serials)}"
        visible = self.load_visible_totals()
        assert rename_assignment(self.root, old, new).score_changes == []
        assignment.name = new
        self.open_gradebook()
        self.open_forms.clear()
        self.scores, visible = (
            {
                (new if name == old else name, student): score
                for (name, student), score in each.items()
            }
            for each in (self.scores, visible)
        )
        assert self.load_visible_totals().items() >= visible.items()

    @rule(index=indices, hours=st.sampled_from([-30, -6, 0, 20, 60]))
    def move_deadline(self, index, hours):
        assignment = self.assignments[index]
        assignment.due = START + timedelta(hours=hours)
        with self.check_step() as step:
            due_text = assignment.due.isoformat()
            update = deadlines.set_deadline(self.gradebook, assignment.name, due_text)
            step["listed"] = update.score_changes

    @rule(index=indices)
    def publish(self, index):
        name = self.assignments[index].name
        with self.check_step():
            publish_grades(self.gradebook, name, BACKEND)
        # Slip days may depend on attempts at the other assignment that are not published yet.
        if not self.slip_days:
            visible = self.load_visible_totals()
            self.check_totals({key: score for key, score in visible.items() if key[0] == name})

    @rule(backend=st.sampled_from([BACKEND, None]))
    def export(self, backend):
        with self.check_step(may_move_published=False):
            self.check_totals(self.export_totals(backend))

    @rule(index=indices, test=hidden_tests, backend=st.sampled_from([None, BACKEND]))
    def change_test_and_export(self, index, test, backend):
        self.change_test(index, test)
        self.export(backend)

    @rule()
    def grade_and_export(self):
        """Once all is graded, a total is held only if a person has something to decide."""
        for index in range(len(self.assignments)):
            self.regrade(index, is_previewed=False)
        totals = self.export_totals(None)
        self.check_totals(totals)
        for key, expectation in self.compute_expectations().items():
            assert key in totals or expectation.score is None or expectation.may_be_held, key
        for assignment in self.assignments:
            grades = gb.load_assignment_grades(self.gradebook, assignment.name)
            held_students = [grade.student for grade in grades if grade.is_held]
            assert load_students_awaiting_review(self.gradebook, assignment.name) == held_students

    # TAs

    @rule(index=indices, student=students, question=questions)
    def open_form(self, index, student, question):
        assignment = self.assignments[index]
        if response := self.find_response(assignment, student, question):
            self.open_forms.append(
                (assignment, response, self.get_shown_state(assignment, response))
            )

    @precondition(lambda self: self.open_forms)
    @rule(fraction=fractions, extra_credit=st.sampled_from([0, 0, 1]))
    def save_form(self, fraction, extra_credit):
        """Invariant 4: a form saves only if it shows the current answer, result and mark."""
        assignment, shown, shown_state = self.open_forms.pop()
        student, question = shown.student, shown.question
        current = self.find_response(assignment, student, question)
        is_current = current and self.get_shown_state(assignment, current) == shown_state
        score = fraction * assignment.points[question]
        with self.check_step():
            try:
                action_id = gb.set_manual_grades(
                    self.gradebook,
                    assignment.name,
                    question,
                    {student: gb.ManualGrade(score, f"Save {next(self.serials)}", extra_credit)},
                    actor="ta",
                    expected_versions={student: shown.version},
                )
            except (ConflictError, NotFoundError):
                assert not current or current.version != shown.version
                return
        assert is_current
        self.record_marks(assignment, [current], fraction, extra_credit, action_id)

    @rule(index=indices, student=students, question=questions)
    def open_formgrader(self, index, student, question):
        assignment = self.assignments[index]
        if response := self.find_response(assignment, student, question):
            with self.gradebook.read_transaction() as connection:
                answers = load_projected_answers(connection, assignment.name, [student], question)
            row = load_row(self.gradebook, "grade", next(iter(answers.values())).grade_id)
            self.open_rows.append((assignment, row, self.get_shown_state(assignment, response)))

    @precondition(lambda self: self.open_rows)
    @rule(fraction=fractions)
    def save_formgrader_row(self, fraction):
        """Invariant 4. The comment is another row, so equal values are no conflict."""
        assignment, row, shown_state = self.open_rows.pop()
        current = self.find_response(assignment, row.student, row.question)
        values = {"manual_score": fraction * assignment.points[row.question], "extra_credit": None}
        if not current or current.manual_grade.score == pytest.approx(values["manual_score"]):
            return
        *state, mark = self.get_shown_state(assignment, current)
        *old_state, old_mark = shown_state
        with self.check_step():
            try:
                save_row(
                    self.gradebook,
                    "grade",
                    row.id,
                    values,
                    actor="ta",
                    expected_version=row.version,
                )
            except ConflictError:
                assert load_row(self.gradebook, "grade", row.id).version != row.version
                return
        assert state == old_state and (mark and mark[:2]) == (old_mark and old_mark[:2])
        self.record_marks(assignment, [current], fraction, 0, None)

    @rule(index=indices, student=students, question=questions, fraction=fractions)
    def mark_in_review(self, index, student, question, fraction):
        form_count = len(self.open_forms)
        self.open_form(index, student, question)
        if len(self.open_forms) > form_count:
            self.save_form(fraction, 0)

    @rule(
        index=indices,
        student=students,
        question=questions,
        fraction=fractions | st.sampled_from([-1.0, 1.5]),
    )
    def mark_through_nbgrader_api(self, index, student, question, fraction):
        assignment = self.assignments[index]
        response = self.find_response(assignment, student, question)
        score = fraction * assignment.points[question]
        if not response or response.manual_grade.score == pytest.approx(score):
            return
        with self.check_step():
            with open_nbgrader_gradebook(self.gradebook) as stock:
                grade = stock.find_grade(question, "work", assignment.name, student)
                assert grade.manual_score == response.manual_grade.score
                grade.manual_score, grade.extra_credit = score, None
                stock.db.commit()
            gb.flush_formgrader_queue(self.gradebook)
        self.record_marks(assignment, [response], fraction, 0, None)

    @rule(index=indices, student=students, fraction=st.none() | fractions)
    def decide_group(self, index, student, fraction):
        """Mark the group of `student` or, if `fraction` is None, accept its score."""
        assignment = self.assignments[index]
        if not (response := self.find_response(assignment, student, "code")):
            return
        if response.score is None and fraction is None:
            return
        mark = None
        if fraction is not None:
            mark = gb.ManualGrade(fraction * assignment.points["code"], f"{next(self.serials)}")
        with self.check_step(), self.open_review(assignment) as context:
            question = context.get_question("code")
            group = groups.get_student_group(groups.list_groups(context, question), student)
            members = gb.load_responses(self.gradebook, assignment.name, "code", group.students)
            version = group_grading.compute_group_version(context, group)
            outcome = group_grading.grade_group(context, question, mark, expected_version=version)
        if mark:
            self.record_marks(assignment, members, fraction, 0, outcome.action_id)
            assignment.group_marked_answers.add(response.source)
            if (
                response.auto_score
                == assignment.test.get_credit(response.source) * assignment.points["code"]
            ):
                self.group_fractions[assignment, response.source] = fraction
        elif outcome.action_id:
            self.individual_decisions |= {(assignment, s, response.source) for s in group.students}
            for member in members:
                self.confirm_mark(assignment, member)

    @rule(index=indices, student=students)
    def settle(self, index, student):
        assignment = self.assignments[index]
        grade = gb.find_assignment_grade(self.gradebook, assignment.name, student)
        if grade.status == "needs_review" and self.find_response(assignment, student, "code"):
            with self.check_step():
                gb.resolve_submission(
                    self.gradebook, assignment.name, student, actor="ta", reason="Looks fine."
                )
            work = self.get_work(assignment, grade.attempt)
            assignment.settlements[student, work] = grade.attempt.summary.notes[0]

    @precondition(lambda self: self.undoable_actions)
    @rule(position=st.sampled_from([-1, 0]))
    def undo_marks(self, position):
        """Invariant 4: an undo replaces no mark that came after its action."""
        assignment, action_id, old_marks, new_marks = self.undoable_actions.pop(position)
        is_current = all(assignment.marks.get(key) == mark for key, mark in new_marks.items())
        try:
            with self.check_step(), self.open_review(assignment) as context:
                history.undo_action(context, action_id)
        except ConflictError:
            assert not is_current or position == 0
            return
        assert is_current
        self.group_fractions.clear()
        for key, mark in old_marks.items():
            assignment.marks.pop(key)
            assignment.marks |= {key: mark} if mark else {}


def test_random_stories_keep_the_invariants():
    story_settings = settings(
        max_examples=int(os.environ.get("BIGRADE_STORY_COUNT", "6")),
        stateful_step_count=30,
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # shrinking a failed story would take many minutes
        report_multiple_bugs=False,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(TermStory, settings=story_settings)

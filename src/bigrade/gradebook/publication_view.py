"""Derives grades as students see them: from the attempts that each publication covers.

Marks, deadlines and stored results are the current ones, so a person's action shows at once.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property, partial

from msgspec import Struct, structs
from sqlalchemy import Connection, select

from bigrade.gradebook.assignment_dates import AssignmentDates, load_assignment_dates
from bigrade.gradebook.assignment_grades import (
    GradeView,
    derive_assignment_grades,
    get_linked_scope,
)
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.group_marks import load_group_marks
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.publication_tables import published_attempt, published_total
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.scoring.attempt import AnswerSummary, Attempt
from bigrade.gradebook.scoring.attempt_selection import has_work
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.students import MAX_LOOKUP_IDS, resolve_student_ids

_Key = tuple[str, str]  # an assignment and a student
_NO_ANSWER = AnswerSummary("unanswered", 0.0, None, compute_short_hash(""))


class PublishedGrade(Struct, frozen=True, gc=False):
    grade: AssignmentGrade  # its scores and attempt are secret unless `is_visible`
    is_visible: bool
    was_shown: bool = False  # new graders, or an offer of a group's mark, do not hide its total
    has_newer_attempt: bool = False  # with other files, which waits for the next publication

    @property
    def has_visible_total(self) -> bool:
        return self.is_visible and self.grade.score is not None and not self.grade.is_held

    @property
    def visible_grade(self) -> AssignmentGrade:
        """`grade`, without its total if the student does not see that."""
        return self.grade if self.has_visible_total else structs.replace(self.grade, score=None)


def has_active_extension(grade: AssignmentGrade) -> bool:
    """Return whether the student could still use published results to resubmit at no cost."""
    return grade.has_extension and grade.due is not None and grade.due > datetime.now(UTC)


def load_published_grades(
    gradebook: Gradebook, assignment: str | None, students: Collection[str]
) -> list[PublishedGrade]:
    """Return what `load_assignment_grades` does, without the attempts that await publication."""
    if not students:
        return []
    with gradebook.read_transaction() as connection:
        student_ids = set(resolve_student_ids(gradebook, students).values())
        student_filter = student_ids if len(student_ids) <= MAX_LOOKUP_IDS else None
        dates = load_assignment_dates(gradebook)
        coverage = _Coverage(gradebook, {name: d for name, d in dates.items() if d.published_at})
        if coverage.published_assignments:
            scope = get_linked_scope(gradebook, assignment)
            coverage.load_rows(connection, scope, student_filter)

        def derive_grades(name: str | None) -> dict[_Key, AssignmentGrade]:
            view = GradeView(
                lambda other, attempts: coverage.select_attempts(attempts, name),
                shown_totals=coverage.shown_totals,
            )
            return {
                (grade.assignment, grade.student): grade
                for grade in derive_assignment_grades(gradebook, name, student_filter, view)
                if grade.student in student_ids and name in (None, grade.assignment)
            }

        grades = derive_grades(assignment)
        if assignment is None:
            for name in coverage.migrated_assignments:
                grades |= derive_grades(name)
        return [coverage.build_published_grade(grade) for grade in grades.values()]


def _has_group_marks(gradebook: Gradebook, assignment: str) -> bool:
    with gradebook.read_transaction() as connection:
        return bool(load_group_marks(connection, assignment))


def _list_newer_attempts(
    covered: Sequence[Attempt], uncovered: Sequence[Attempt], published: Attempt | None
) -> list[Attempt]:
    """Return those of a student's `uncovered` attempts that another publication could count."""
    repeated_digests = {attempt.digest for attempt in (*covered[-1:], published) if attempt}
    newer = [attempt for attempt in uncovered if attempt.digest not in repeated_digests]
    return list(filter(has_work, newer)) if any(map(has_work, covered)) else newer


class _Coverage:
    """The publication rows of some students, and the attempts that they include and exclude."""

    def __init__(
        self, gradebook: Gradebook, published_assignments: dict[str, AssignmentDates]
    ) -> None:
        self._load_questions = cache(partial(load_questions, gradebook))
        self._has_group_marks = cache(partial(_has_group_marks, gradebook))
        self.published_assignments = published_assignments
        self.migrated_assignments: set[str] = set()  # those with a row that is not `is_covered`
        self._is_covered: dict[tuple[str, int, str], bool] = {}  # by student, attempt id, digest
        self._is_shown: dict[_Key, bool] = {}
        self._last_attempt_ids: dict[str, int] = {}  # by student, as of their last publication
        self._attempts: dict[_Key, dict[int, Attempt]] = defaultdict(dict)

    def load_rows(
        self, connection: Connection, assignment: str | None, students: Collection[str] | None
    ) -> None:
        query = published_attempt.select().where(
            match_columns(published_attempt, assignment=assignment, student=students)
        )
        for name, student, attempt_id, digest, is_covered, _ in connection.execute(query).all():
            self._is_covered[student, attempt_id, digest] = is_covered
            if not is_covered:
                self.migrated_assignments.add(name)
        total = published_total.c
        totals = select(total.assignment, total.student, total.is_shown, total.last_attempt).where(
            match_columns(published_total, assignment=assignment, student=students)
        )
        for name, student, is_shown, last_id in connection.execute(totals).all():
            self._is_shown[name, student] = is_shown
            self._last_attempt_ids[student] = max(last_id, self._last_attempt_ids.get(student, 0))

    @cached_property
    def shown_totals(self) -> set[_Key]:
        return {key for key, is_shown in self._is_shown.items() if is_shown}

    def select_attempts(self, attempts: list[Attempt], target: str | None) -> list[Attempt]:
        """Return the `attempts` that the published grades of the assignment `target` depend on."""
        selected = []
        for attempt in attempts:
            key = attempt.assignment, attempt.student
            self._attempts[key][attempt.id] = attempt
            if key in self._is_shown:
                is_covered = self._get_coverage(attempt)
                is_selected = is_covered is not None and (is_covered or key[0] != target)
            else:
                # Unpublished work uses slip days. A later attempt would move a published penalty.
                is_selected = attempt.id <= self._last_attempt_ids.get(attempt.student, attempt.id)
            if is_selected:
                selected.append(
                    self._exempt_from_holds(attempt) if self._is_shown.get(key) else attempt
                )
        return selected

    def _exempt_from_holds(self, attempt: Attempt) -> Attempt:
        """Return `attempt` so that neither new graders nor a new question hold its total."""
        dates, summary = self.published_assignments.get(attempt.assignment), attempt.summary
        if not (dates and summary) or attempt.spec_digest == dates.spec_digest:
            return attempt
        question_ids = (question.id for question in self._load_questions(attempt.assignment))
        answers = dict.fromkeys(question_ids, _NO_ANSWER) | summary.answers
        summary = structs.replace(summary, answers=answers)
        return structs.replace(attempt, spec_digest=None, summary=summary)

    def _restore_attempt(self, grade: AssignmentGrade) -> AssignmentGrade:
        """Undo `_exempt_from_holds`, and leave the questions that it added out of the maximum."""
        if not (grade.attempt and grade.attempt.summary) or grade.attempt.spec_digest:
            return grade
        answers = grade.attempt.summary.answers
        questions = [q for q in grade.assignment_questions if answers.get(q.id) is not _NO_ANSWER]
        return structs.replace(
            grade,
            attempt=self._attempts[grade.assignment, grade.student][grade.attempt.id],
            assignment_questions=questions,
            max_score=round(sum(question.points for question in questions), 4),
        )

    def build_published_grade(self, grade: AssignmentGrade) -> PublishedGrade:
        if grade.assignment not in self.published_assignments:
            return PublishedGrade(grade, is_visible=False)
        key = grade.assignment, grade.student
        attempts = self._attempts[key].values()
        covered = [attempt for attempt in attempts if self._get_coverage(attempt)]
        uncovered = [attempt for attempt in attempts if not self._get_coverage(attempt)]
        newer = _list_newer_attempts(covered, uncovered, grade.attempt if covered else None)
        was_shown = self._is_shown.get(key, False)
        is_visible = not has_active_extension(grade) and bool(covered or not newer)
        if grade.has_extension and grade.due and not was_shown:
            # What the publication covers is a draft, if the student went on within the extension.
            is_visible &= not any((each.submitted_at or grade.due) <= grade.due for each in newer)
        if newer and not was_shown and self._has_group_marks(grade.assignment):
            # Offers are found only for the attempt that counts, and one may hold this total.
            is_visible = False
        return PublishedGrade(self._restore_attempt(grade), is_visible, was_shown, bool(newer))

    def _get_coverage(self, attempt: Attempt) -> bool | None:
        """Return the `is_covered` of the row of `attempt`, or None if it has no row."""
        return self._is_covered.get((attempt.student, attempt.id, attempt.digest))

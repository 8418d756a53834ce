"""Offers a group's mark to the answers that have its behaviour and lack the mark.

An answer gets no offer if it is split off or has a mark of its own. An offer that would change a
score holds the total until a TA applies or declines it, so equal work gets equal scores.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any

from msgspec import structs
from sqlalchemy import Connection, Row, select

from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.group_decisions import DecisionSubject, GroupDecision, load_active_decisions
from bigrade.gradebook.group_marks import decode_behaviour, load_group_marks, load_memberships
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.manual_grade_store import MATCHES_RESPONSE
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.responses import load_responses
from bigrade.gradebook.review_tables import IS_NOT_PASSED
from bigrade.gradebook.rubrics import load_rubric
from bigrade.gradebook.scoring.group_mark import Behaviour, GroupMark, Offer
from bigrade.gradebook.scoring.manual_grade import NO_MANUAL_GRADE, ManualGrade
from bigrade.gradebook.scoring.rubric import Rubric, scale_points
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.gradebook.sql_builders import match_columns
from bigrade.notebook.template import Question

_SCORE_TOLERANCE = 2e-4  # relative to the points; each reweight rounds a mark


class OfferFinder:
    """Applies the group marks of one question, within one transaction.

    `students` limits the answers that it may be asked about, and so the rows that it loads.
    """

    def __init__(
        self,
        gradebook: Gradebook,
        assignment: str,
        question: Question,
        marks: list[GroupMark],
        students: Collection[str] | None = None,
    ) -> None:
        self.marks = [mark for mark in marks if mark.question == question.id]
        self._marked_kinds = {
            each.fingerprint.kind for mark in self.marks for each in mark.behaviours
        }
        self._gradebook = gradebook
        self._assignment = assignment
        self._question = question
        self._students = students
        self._marks_by_behaviour: dict[Behaviour, list[GroupMark]] = {}
        self._current_grades: dict[str, ManualGrade] = {}

    def list_marked_statuses(self) -> list[str]:
        return sorted({each.status for mark in self.marks for each in mark.behaviours})

    def find_current_mark(self, behaviour: Behaviour) -> GroupMark | None:
        if behaviour.fingerprint.kind not in self._marked_kinds:  # fast path
            return None
        return next(reversed(self._list_marks(behaviour)), None)

    def find_offer(
        self, student: str, answer_hash: str, behaviour: Behaviour, manual_grade: ManualGrade
    ) -> Offer | None:
        """Return the offer to an answer that has `behaviour` and `manual_grade`, if any."""
        if not (mark := self.find_current_mark(behaviour)):
            return None
        offered_grade = self.get_current_grade(mark)
        if manual_grade == NO_MANUAL_GRADE:
            if offered_grade == NO_MANUAL_GRADE:
                return None
        elif not self._has_replaced_mark(student, answer_hash, behaviour, manual_grade):
            return None
        if DecisionSubject(answer_hash, student) in self.decisions:  # split off
            return None
        key = compute_short_hash(f"{mark.offer_id} {student} {answer_hash} {behaviour.credit}")
        scores = (
            compute_score(self._question.points, behaviour.credit, grade)
            for grade in (manual_grade, offered_grade)
        )
        return Offer(
            mark,
            offered_grade,
            answer_hash,
            behaviour,
            decline_key=key,
            is_declined=DecisionSubject(key) in self.decisions,
            changes_score=not self._is_close(*scores),
        )

    def get_current_grade(self, mark: GroupMark) -> ManualGrade:
        """Return the grade of `mark` for the question's current points and rubric."""
        if mark.id not in self._current_grades:
            self._current_grades[mark.id] = self._update_grade(mark)
        return self._current_grades[mark.id]

    def has_same_score(self, manual_grade: ManualGrade, mark: GroupMark) -> bool:
        other = self.get_current_grade(mark)
        return self._is_close(manual_grade.score, other.score) and self._is_close(
            manual_grade.extra_credit or 0, other.extra_credit or 0
        )

    def is_group_mark(self, answer_hashes: dict[str, str], manual_grade: ManualGrade) -> bool:
        """Whether one of `answer_hashes`, by student, got `manual_grade` as a group's member."""
        mark_ids = [mark.id for mark in self.marks if self.has_same_score(manual_grade, mark)]
        with self._gradebook.read_transaction() as connection:
            memberships = load_memberships(connection, mark_ids, None)
        return any(answer_hashes.get(student) == key for _, student, key in memberships)

    @cached_property
    def decisions(self) -> dict[DecisionSubject, GroupDecision]:
        return load_active_decisions(self._gradebook, self._assignment, self._question.id)

    @cached_property
    def replaced_marks(self) -> dict[tuple[str, str], GroupMark]:
        """By student and answer hash, the last group mark of an answer if another replaced it."""
        pairs = [
            (earlier, later)
            for earlier, later in combinations(self.marks, 2)
            if earlier.offer_id != later.offer_id and any(map(later.covers, earlier.behaviours))
        ]
        if not pairs:
            return {}
        mark_ids = {mark.id for pair in pairs for mark in pair}
        with self._gradebook.read_transaction() as connection:
            memberships = load_memberships(connection, mark_ids, self._students)
        members = defaultdict(list)
        for mark_id, student, answer_hash in memberships:
            members[mark_id].append((student, answer_hash))
        last_marks = {member: mark for mark in self.marks for member in members[mark.id]}
        replaced_ids = {earlier.id for earlier, _ in pairs}
        return {member: mark for member, mark in last_marks.items() if mark.id in replaced_ids}

    def _has_replaced_mark(
        self, student: str, answer_hash: str, behaviour: Behaviour, manual_grade: ManualGrade
    ) -> bool:
        """Whether `manual_grade` is an earlier group mark, whose score is not the current one's."""
        earlier = self.replaced_marks.get((student, answer_hash))
        marks = self._list_marks(behaviour)
        return (
            earlier in marks
            and not manual_grade.flag
            and self.has_same_score(manual_grade, earlier)
            and not self.has_same_score(manual_grade, marks[-1])
        )

    def _list_marks(self, behaviour: Behaviour) -> list[GroupMark]:
        if behaviour not in self._marks_by_behaviour:
            self._marks_by_behaviour[behaviour] = [
                mark for mark in self.marks if self._is_applicable(mark, behaviour)
            ]
        return self._marks_by_behaviour[behaviour]

    def _is_applicable(self, mark: GroupMark, behaviour: Behaviour) -> bool:
        if not mark.covers(behaviour):
            return False
        if behaviour.outcome == mark.behaviours[0].outcome:
            return True
        # A regrade changed the members' credit. Their marks count on only if they are the higher.
        score = self.get_current_grade(mark).score
        return score is not None and score > (behaviour.credit or 0) * self._question.points

    def _update_grade(self, mark: GroupMark) -> ManualGrade:
        grade, points = mark.manual_grade, self._question.points
        if grade.score is not None and mark.points != points:
            score = min(round(scale_points(grade.score, mark.points, points), 4), points)
            grade = structs.replace(grade, score=score)
        return self._rubric.render_grade(grade) if grade.rubric else grade

    @cached_property
    def _rubric(self) -> Rubric:
        with self._gradebook.read_transaction() as connection:
            return load_rubric(connection, self._assignment, self._question.id)

    def _is_close(self, score: float | None, other: float | None) -> bool:
        if score is None or other is None:
            return score is other
        return math.isclose(score, other, abs_tol=_SCORE_TOLERANCE * self._question.points)


def load_open_offers(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None = None
) -> dict[str, list[Offer]]:
    """Return, by student, the offers that no TA has applied or declined."""
    offers = defaultdict(list)
    with gradebook.read_transaction() as connection:
        if not (marks := load_group_marks(connection, assignment)):
            return {}
        finders = {
            question.id: finder
            for question in load_questions(gradebook, assignment)
            if (finder := OfferFinder(gradebook, assignment, question, marks, students)).marks
        }
        candidates = _load_candidates(gradebook, assignment, finders, students)
        for student, question, answer_hash, behaviour, grade in candidates:
            offer = finders[question].find_offer(student, answer_hash, behaviour, grade)
            if offer and not offer.is_declined:
                offers[student].append(offer)
    return dict(offers)


def _load_candidates(
    gradebook: Gradebook,
    assignment: str,
    finders: dict[str, OfferFinder],
    students: Collection[str] | None,
) -> Iterator[tuple[str, str, str, Behaviour, ManualGrade]]:
    """Yield (student, question, answer hash, behaviour, grade) where there may be an offer."""
    with gradebook.read_transaction() as connection:
        unmarked_rows = _select_unmarked_answers(connection, assignment, finders, students)
        edits = find_queued_edits(connection, assignment, students)
    # The grades of these students are loaded in full.
    loaded_students = {
        question: {student for student, _ in finder.replaced_marks}
        | {edit.answer_id.student for edit in edits if edit.answer_id.question == question}
        for question, finder in finders.items()
    }
    for student, question, answer_hash, verdict in unmarked_rows:
        if student not in loaded_students[question]:
            yield student, question, answer_hash, decode_behaviour(verdict), NO_MANUAL_GRADE
    for question, question_students in loaded_students.items():
        if question_students:
            for each in load_responses(gradebook, assignment, question, question_students):
                behaviour = decode_behaviour(each.encoded_verdict)
                yield each.student, question, each.answer_hash, behaviour, each.manual_grade


def _select_unmarked_answers(
    connection: Connection,
    assignment: str,
    finders: dict[str, OfferFinder],
    students: Collection[str] | None,
) -> list[Row[Any, Any, Any, Any]]:
    """Return (student, question, answer hash, verdict) of answers without a manual grade."""
    table, response = tables.response, tables.response.c
    query = select(response.student, response.question, response.key, response.verdict).where(
        match_columns(table, assignment=assignment, student=students),
        ~select(tables.manual_grade.c.student).where(MATCHES_RESPONSE).exists(),
    )
    if students is not None:  # the primary key finds these faster
        query = query.where(match_columns(table, question=finders.keys()))
        return list(connection.execute(query).all())
    rows: list[Row[Any, Any, Any, Any]] = []
    for question, finder in finders.items():
        statuses = finder.list_marked_statuses()
        question_query = query.where(match_columns(table, question=question, status=statuses))
        if "passed" not in statuses:
            question_query = question_query.where(IS_NOT_PASSED)
        rows += connection.execute(question_query).all()
    return rows

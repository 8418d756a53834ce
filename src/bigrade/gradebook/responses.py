"""Reads the answers of the attempts that count, and their manual grades."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from msgspec import Struct, msgpack
from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.manual_grade_store import (
    MARK_COLUMNS,
    MATCHES_RESPONSE,
    GradeChange,
    decode_mark,
    load_stored_grades,
)
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.scoring.manual_grade import NO_MANUAL_GRADE, ManualGrade
from bigrade.gradebook.scoring.marks import NO_BASIS, MarkBasis, decode_credit, describe_flag
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.students import MAX_LOOKUP_IDS
from bigrade.models.result import AnswerStatus, Verdict

GradesByQuestion = dict[str, dict[str, ManualGrade]]  # and then by student

_decode_verdict = msgpack.Decoder(Verdict).decode


class StudentResponse(Struct, frozen=True, dict=True):
    """A student's answer to one question, in the attempt that counts."""

    student: str
    question: str
    answer_hash: str
    status: AnswerStatus  # the autograder's
    auto_score: float | None
    manual_grade: ManualGrade
    encoded_verdict: bytes
    encoded_source: bytes
    max_score: float
    basis: MarkBasis = NO_BASIS  # of `manual_grade`

    @cached_property
    def verdict(self) -> Verdict:
        return _decode_verdict(self.encoded_verdict)

    @property
    def source(self) -> str:
        return self.encoded_source.decode()

    @property
    def score(self) -> float | None:
        return compute_score(1, self.auto_score, self.manual_grade)

    @property
    def credit(self) -> float | None:
        return decode_credit(self.encoded_verdict)

    @property
    def flag_description(self) -> str | None:
        """A sentence that says why `manual_grade` is back in the queue, if it is."""
        if not self.manual_grade.flag:
            return None
        description = describe_flag(self.manual_grade, self.basis, self.credit, self.max_score)
        return f"This mark {description}."

    @property
    def version(self) -> str:
        """The token for `set_manual_grades(expected_versions=...)`."""
        return compute_short_hash(
            f"{self.answer_hash} {self.credit} {self.max_score} {self.manual_grade!r}"
        )


def load_responses(
    gradebook: Gradebook,
    assignment: str,
    question: str | None = None,
    students: Collection[str] | None = None,
    *,
    unscored_only: bool = False,
    statuses: Collection[AnswerStatus] | None = None,
    limit: int | None = None,
) -> list[StudentResponse]:
    """Return the matching responses, ordered by student. `statuses` are the autograder's."""
    table, response, grade = tables.response, tables.response.c, stock.grade.c
    query = (
        select(response.student, response.question, response.key, response.status)
        .add_columns(grade.auto_score, response.verdict, response.source, *MARK_COLUMNS)
        .join_from(table, stock.grade, grade.id == response.grade_id)
        .outerjoin(tables.manual_grade, MATCHES_RESPONSE)
        .where(match_columns(table, assignment=assignment, question=question))
        .where(match_columns(table, student=students, status=statuses))
    )
    if unscored_only:  # nbgrader's row has the recorded score, or a queued edit of it
        query = query.where(grade.auto_score.is_(None), grade.manual_score.is_(None))
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query.order_by(response.student).limit(limit)).all()
        edits = find_queued_edits(connection, assignment, students)
        points = {each.id: each.points for each in load_questions(gradebook, assignment)}
    edited = {(edit.answer_id.student, edit.answer_id.question): edit.new_mark for edit in edits}
    responses = []
    for student, name, answer_hash, status, auto_score, verdict, source, *values in rows:
        mark = edited.get((student, name)) or decode_mark(*values)
        responses.append(
            StudentResponse(
                student, name, answer_hash, status, auto_score, mark.flagged_grade, verdict,
                source, points[name], mark.basis,
            )
        )  # fmt: skip
    return responses


def load_manual_grades(
    gradebook: Gradebook,
    assignment: str,
    question: str | None = None,
    students: Collection[str] | None = None,
) -> GradesByQuestion:
    """Return the manual grades of the answers that count. A question without any is omitted."""
    with gradebook.read_transaction() as connection:
        grades = _load_counting_grades(connection, assignment, question, students)
        edits = find_queued_edits(connection, assignment, students)
    return _apply_edits(grades, (e for e in edits if question in (None, e.answer_id.question)))


class ManualGradeCache:
    """Caches `load_manual_grades` for one assignment, and follows the audit log to update it.

    It is thread-safe, and detects a rollback or a restored database. Replace it after the
    assignment is registered or graded again.
    """

    def __init__(self, assignment: str) -> None:
        self._assignment = assignment
        # The id and action of the last audit entry that the grades include. One attribute, so
        # that threads replace both atomically.
        self._state: tuple[tuple[int, str], GradesByQuestion] | None = None

    def load(self, gradebook: Gradebook) -> GradesByQuestion:
        """Return shared dicts, which must not be mutated. An unchanged question keeps its dict."""
        entry, state = tables.audit_entry.c, self._state
        with gradebook.read_transaction() as connection:
            query = select(entry.id, entry.action).order_by(entry.id.desc()).limit(1)
            last_id, last_action = connection.execute(query).first() or (0, "")
            if state and state[0] == (last_id, last_action):
                grades = state[1]
            elif state and _has_audit_entry(connection, *state[0]):
                grades = self._reload_changed_grades(connection, state[1], after_id=state[0][0])
            else:
                grades = _load_counting_grades(connection, self._assignment, None, None)
            self._state = (last_id, last_action), grades
            return _apply_edits(grades, find_queued_edits(connection, self._assignment))

    def _reload_changed_grades(
        self, connection: Connection, grades: GradesByQuestion, after_id: int
    ) -> GradesByQuestion:
        entry = tables.audit_entry.c
        # A condition on the assignment would make SQLite scan an index instead of the new rows.
        query = select(entry.assignment, entry.question, entry.student).where(entry.id > after_id)
        changed_students = defaultdict(set)
        for assignment, question, student in connection.execute(query).all():
            if assignment == self._assignment:
                changed_students[question].add(student)
        updates = {}
        for question, students in changed_students.items():
            student_filter = students if len(students) <= MAX_LOOKUP_IDS else None
            reloaded = _load_counting_grades(connection, self._assignment, question, student_filter)
            updates[question] = dict.fromkeys(students, NO_MANUAL_GRADE)
            updates[question] |= reloaded.get(question, {})
        return _merge_grades(grades, updates)


def _has_audit_entry(connection: Connection, entry_id: int, action: str) -> bool:
    """A rolled-back entry's id can be reused, but its action cannot."""
    query = select(tables.audit_entry.c.id).filter_by(id=entry_id, action=action)
    return connection.scalar(query) is not None


def _load_counting_grades(
    connection: Connection, assignment: str, question: str | None, students: Collection[str] | None
) -> GradesByQuestion:
    stored = load_stored_grades(connection, assignment, students, question, counting_only=True)
    grades: GradesByQuestion = {}
    interned: dict[ManualGrade, ManualGrade] = {}  # identical objects compare faster
    for answer_id, grade in stored.items():
        by_student = grades.setdefault(answer_id.question, {})
        by_student[answer_id.student] = interned.setdefault(grade, grade)
    return grades


def _apply_edits(grades: GradesByQuestion, edits: Iterable[GradeChange]) -> GradesByQuestion:
    updates: GradesByQuestion = defaultdict(dict)
    for edit in edits:
        updates[edit.answer_id.question][edit.answer_id.student] = edit.new
    return _merge_grades(grades, updates)


def _merge_grades(
    grades: GradesByQuestion, updates: Mapping[str, dict[str, ManualGrade]]
) -> GradesByQuestion:
    """Return a copy of `grades` with `updates`, in which `NO_MANUAL_GRADE` removes an entry."""
    merged = dict(grades)
    for question, updated_grades in updates.items():
        by_student = merged.pop(question, {}) | updated_grades
        for student, grade in updated_grades.items():
            if grade == NO_MANUAL_GRADE:
                del by_student[student]
        if by_student:
            merged[question] = by_student
    return merged

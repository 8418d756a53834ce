"""The tag by which a student's server knows whether the feedback that it fetched is current.

Students' directories store the tag, so the hashed keys and their order are frozen as format 1 had
them. A new field of a grade must not change the tag of feedback that reads the same.
"""

import hashlib
from typing import Any

from msgspec import msgpack, structs

from bigrade.gradebook import NO_MANUAL_GRADE, AssignmentGrade, Attempt, Gradebook, ManualGrade
from bigrade.gradebook.publication_marks import (
    load_attempt_manual_grades,
    load_migrated_spec_digest,
)

_UNDATED_REMARK = "there is no timestamp.txt"


def compute_feedback_version(gradebook: Gradebook, grade: AssignmentGrade) -> str:
    """Return the tag of `grade`, whose attempt must be graded."""
    assert grade.attempt
    by_question = load_attempt_manual_grades(gradebook, grade.assignment, [grade.attempt])[
        grade.attempt.id
    ]
    question_ids = sorted(question.id for question in grade.assignment_questions)
    marks = [_encode_manual_grade(by_question.get(q, NO_MANUAL_GRADE)) for q in question_ids]
    # An upgrade can replace the stored digest. `result_id` changes with every regrade.
    attempt = structs.replace(
        grade.attempt, spec_digest=load_migrated_spec_digest(gradebook, grade.attempt)
    )
    return hashlib.sha256(msgpack.encode((_encode_grade(grade, attempt), marks))).hexdigest()[:16]


def _encode_grade(grade: AssignmentGrade, attempt: Attempt) -> dict[str, Any]:
    lateness = grade.lateness
    question_keys = ("id", "kind", "points", "notebook", "grade_id", "answer_ids")
    return {
        "student": grade.student,
        "assignment": grade.assignment,
        "status": grade.status,
        "max_score": grade.max_score,
        "due": grade.due,
        "extended": grade.has_extension,
        "slip_days_left": grade.slip_days_left,
        "score": grade.score,
        "held": grade.is_held,
        "notes": grade.notes,
        "attempt": _encode_attempt(attempt),
        "time": grade.submitted_at,
        "late": {
            "seconds": lateness.seconds,
            "days": lateness.days,
            "slip_days": lateness.slip_days,
            "share": lateness.penalty_fraction,
            "cut_off": lateness.is_past_cutoff,
        },
        "penalty": grade.penalty,
        "asked": [
            {key: getattr(q, key) for key in question_keys} for q in grade.assignment_questions
        ],
        "marks": {
            question: _encode_manual_grade(mark) for question, mark in grade.manual_grades.items()
        },
    }


def _encode_attempt(attempt: Attempt) -> dict[str, Any]:
    assert attempt.summary
    answers = {
        question: (answer.status, answer.credit, answer.hint, answer.answer_hash)
        for question, answer in attempt.summary.answers.items()
    }
    return {
        "id": attempt.id,
        "assignment": attempt.assignment,
        "student": attempt.student,
        "digest": attempt.digest,
        "origin": attempt.directory_name,
        "time": attempt.submitted_at,
        "remark": attempt.timestamp_error or (None if attempt.submitted_at else _UNDATED_REMARK),
        "told": attempt.receipt_text,
        "exam_digest": attempt.spec_digest,
        "version": attempt.grader_version,
        "result": attempt.result_id,
        "summary": (attempt.summary.status, attempt.summary.notes, answers),
    }


def _encode_manual_grade(grade: ManualGrade) -> dict[str, Any]:
    return {"score": grade.score, "comment": grade.comment, "extra_credit": grade.extra_credit}

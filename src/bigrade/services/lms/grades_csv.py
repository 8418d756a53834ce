"""Writes grades as CSV. Text is escaped against formula injection; unknown scores are empty."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache

from bigrade.gradebook import AssignmentGrade, Gradebook, load_students
from bigrade.gradebook.tables import to_naive_utc

CsvValue = str | float | None

# nbgrader's columns in its order, for scripts that read its export, followed by `status`.
COLUMNS = (
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score", "status"),
)
_FORMULA_PATTERN = re.compile(r"[\t\r\n]|\s*([=+@]|-.)", re.DOTALL)
# The csv module would not quote a semicolon, and the text after one could start a formula.
_SEPARATOR_PATTERN = re.compile(r'[,;"\t\r\n]')


def get_final_score(grade: AssignmentGrade) -> float | None:
    """Return the score to export, or None for held, missing or excused work."""
    return None if grade.is_held else grade.score


def format_csv(rows: Iterable[Sequence[CsvValue]]) -> str:
    """Return `rows` as CSV text, with None as an empty field."""
    escape_text = cache(_escape_text)  # each name is repeated for every assignment

    def format_value(value: CsvValue) -> str:
        if isinstance(value, str):
            return escape_text(value)
        return "" if value is None else repr(value)

    return "".join(",".join(map(format_value, row)) + "\n" for row in rows)


def _escape_text(text: str) -> str:
    """Prefix an apostrophe if `text` looks like a formula, and quote it if it has a separator."""
    if _FORMULA_PATTERN.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR_PATTERN.search(text) else text


def format_grades_csv(gradebook: Gradebook, grades: Iterable[AssignmentGrade]) -> str:
    """Return one row of `COLUMNS` per grade. Held, missing and excused work has empty scores."""
    identities = {
        record.id: (record.id, record.last_name, record.first_name, record.email)
        for record in load_students(gradebook)
    }
    format_due = cache(_format_utc)
    rows: list[Sequence[CsvValue]] = [COLUMNS]
    for grade in grades:
        scores: tuple[CsvValue, ...] = (None, None, None)
        if (score := get_final_score(grade)) is not None:
            scores = (round(score + grade.penalty, 4), grade.penalty, score)
        times = (format_due(grade.due), _format_utc(grade.submitted_at))
        status = "held" if grade.is_held else grade.status
        identity = identities[grade.student]
        rows.append((grade.assignment, *times, *identity, *scores, grade.max_score, status))
    return format_csv(rows)


def _format_utc(time: datetime | None) -> str | None:
    """Format `time` as nbgrader's export does: in UTC, with no offset."""
    return str(to_naive_utc(time)) if time else None

"""Student records, and the matching of ids that differ only in case or Unicode form."""

import unicodedata
from collections.abc import Collection, Iterable

from msgspec import Struct
from sqlalchemy import select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.sql_builders import match_columns, upsert_rows
from bigrade.models.errors import NotFoundError, ValidationError

MAX_LOOKUP_IDS = 500  # above this, reading every row is faster than an IN clause
MAX_ID_LENGTH = 128  # the width of nbgrader's column


class StudentRecord(Struct, frozen=True):
    id: str
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None
    lms_user_id: str | None = None
    lms: dict[str, str] = {}  # other fields that an export needs, such as the section
    dropped: bool = False
    is_on_roster: bool = True  # also true of a dropped student


def validate_student_id(student: str) -> str:
    """Return `student` if it is usable as a directory name, or raise `ValidationError`."""
    is_printable = student.isprintable() and 0 < len(student.encode()) <= MAX_ID_LENGTH
    if not is_printable or "/" in student or student.startswith("."):
        raise ValidationError(
            f"{student[:MAX_ID_LENGTH]!r} cannot be a student's id: an id is 1 to {MAX_ID_LENGTH} "
            "printable characters, has no slash and does not start with a dot."
        )
    return student


def compute_student_match_key(student: str) -> str:
    """Return a key that ignores case, padding and the decomposed accents that macOS uses."""
    return unicodedata.normalize("NFC", student.strip()).casefold()


def resolve_student_ids(
    gradebook: Gradebook, raw_ids: Iterable[str], create: bool = False
) -> dict[str, str]:
    """Map `raw_ids` to the stored ids. An unknown id is omitted, or added if `create` is true."""
    raw_ids = list(raw_ids)
    with gradebook.write_transaction() if create else gradebook.read_transaction() as connection:
        query = select(stock.student.c.id)
        if len(raw_ids) <= MAX_LOOKUP_IDS:
            is_exact_match = match_columns(stock.student, id=filter(str.isprintable, raw_ids))
            if set(connection.scalars(query.where(is_exact_match))) == set(raw_ids):
                return {student: student for student in raw_ids}
        stored_ids = set(connection.scalars(query))
        ids_by_key = {compute_student_match_key(student): student for student in sorted(stored_ids)}
        keys = [(raw_id, compute_student_match_key(raw_id)) for raw_id in raw_ids]
        if create:
            new_ids = {
                key: validate_student_id(raw_id.strip())
                for raw_id, key in reversed(keys)  # so that the first spelling wins
                if key not in ids_by_key
            }
            upsert_rows(connection, stock.student, [{"id": each} for each in new_ids.values()])
            ids_by_key |= new_ids
    return {
        raw_id: raw_id if raw_id in stored_ids else ids_by_key[key]
        for raw_id, key in keys
        if key in ids_by_key
    }


def require_student(gradebook: Gradebook, raw_id: str) -> str:
    """Return the stored id for `raw_id`. While there is no roster, an unknown student is added."""
    with gradebook.write_transaction():
        if ids := resolve_student_ids(gradebook, [raw_id], create=not has_roster(gradebook)):
            return ids[raw_id]
    raise NotFoundError(f"There is no student {raw_id!r} on the roster.")


def has_roster(gradebook: Gradebook) -> bool:
    with gradebook.read_transaction() as connection:
        return connection.scalar(select(tables.roster.c.student).limit(1)) is not None


def load_students(
    gradebook: Gradebook, students: Collection[str] | None = None
) -> list[StudentRecord]:
    """Return the records of `students`, or of all, ordered by id, including any off the roster."""
    roster = tables.roster.c
    query = (
        select(stock.student, roster.lms, roster.dropped)
        .outerjoin(tables.roster, roster.student == stock.student.c.id)
        .where(match_columns(stock.student, id=students))
    )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query).all()
    records = [
        StudentRecord(
            student, first, last, email, lms_id, lms or {}, bool(dropped), dropped is not None
        )
        for student, first, last, email, lms_id, lms, dropped in rows
    ]
    return sorted(records, key=lambda record: record.id)

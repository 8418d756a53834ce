"""Builds the CSV that Moodle's gradebook imports. Source: moodle, grade/import/csv."""

from collections.abc import Callable, Mapping, Sequence

from bigrade.gradebook import AssignmentGrade, StudentRecord
from bigrade.services.lms.grades_csv import CsvValue, get_final_score

NO_GRADE = "-"  # the only way to import "no grade" into a new grade item


def _get_username(record: StudentRecord) -> str | None:
    """Return the id of `record`, unless a roster without logins supplied it from another field."""
    other_identifiers = (record.email or "", record.lms.get("id_number", ""))
    return None if record.id.casefold() in map(str.casefold, other_identifiers) else record.id


_IDENTIFIERS: dict[str, Callable[[StudentRecord], str | None]] = {
    "Username": _get_username,
    "Email address": lambda record: record.email,
    "ID number": lambda record: record.lms.get("id_number"),
}


def select_identifiable_records(records: Sequence[StudentRecord]) -> list[StudentRecord]:
    """Return those of `records` that have the identifier which most of them have.

    Moodle gives the grades of a row with an empty identifier to the student in the row above.
    """
    subsets = (list(filter(get_identifier, records)) for get_identifier in _IDENTIFIERS.values())
    return max(subsets, key=len)


def build_grade_rows(
    records: Sequence[StudentRecord], grades: Mapping[str, Mapping[str, AssignmentGrade]]
) -> list[Sequence[CsvValue]]:
    """Return the rows for `records`. The instructor maps the first column to a user field."""
    columns: dict[str, Sequence[CsvValue]] = {
        heading: cells
        for heading, get_identifier in _IDENTIFIERS.items()
        if all(cells := list(map(get_identifier, records)))
    }
    columns["First name"] = [record.first_name for record in records]
    columns["Last name"] = [record.last_name for record in records]
    for assignment, column in grades.items():
        scores = (get_final_score(column[record.id]) for record in records)
        columns[assignment] = [NO_GRADE if score is None else score for score in scores]
    return [tuple(columns), *zip(*columns.values(), strict=True)]

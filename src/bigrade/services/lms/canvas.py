"""Builds the CSV that Canvas's gradebook imports. Source: canvas-lms, lib/gradebook_importer.rb."""

import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from bigrade.course import Course
from bigrade.gradebook import AssignmentGrade, StudentRecord
from bigrade.gradebook.filesystem import write_atomically
from bigrade.services.lms.grades_csv import CsvValue, get_final_score
from bigrade.services.lms.table_parser import normalise_text

HEADINGS_FILE_NAME = "canvas-headings.txt"  # what bigrade stored up to 0.3.0
COLUMNS_FILE_NAME = "canvas-columns.json"


class CanvasColumn(Struct, frozen=True):
    """An assignment in the Canvas gradebook that was last imported as the roster."""

    heading: str
    points_possible: float | None = None
    graded_user_ids: frozenset[str] = frozenset()  # the Canvas IDs whose cell was not blank


def save_columns(course: Course, columns: Sequence[CanvasColumn]) -> None:
    if columns:
        write_atomically(course.state_directory / COLUMNS_FILE_NAME, msgspec.json.encode(columns))


def match_columns(
    course: Course, former_names: Mapping[str, Sequence[str]]
) -> dict[str, CanvasColumn]:
    """Return the only stored column with each assignment's title, or else a new one.

    `former_names` has each assignment's earlier names, oldest first, which Canvas may still use.
    Canvas asks the instructor to map a heading that it does not know.
    """
    stored, columns = _load_columns(course), {}
    titles = [normalise_text(re.sub(r" \(\d+\)$", "", column.heading)) for column in stored]
    for assignment, earlier_names in former_names.items():
        reusable = [name for name in reversed(earlier_names) if name not in former_names]
        names = map(normalise_text, [assignment, *reusable])
        matches = (stored[titles.index(name)] for name in names if titles.count(name) == 1)
        columns[assignment] = next(matches, CanvasColumn(assignment))
    return columns


def get_cell(grade: AssignmentGrade, column: CanvasColumn) -> CsvValue:
    """Return `grade` out of the column's points, which an import cannot change."""
    if grade.status == "excused":
        return "EX"
    score = get_final_score(grade)
    if score is None or not (column.points_possible and grade.max_score):
        return score
    return round(score * column.points_possible / grade.max_score, 4)


def build_grade_rows(
    records: Sequence[StudentRecord],
    grades: Mapping[str, Mapping[str, AssignmentGrade]],
    columns: Mapping[str, CanvasColumn],
) -> list[Sequence[CsvValue]]:
    """Return the rows for `records`. `grades` is keyed by assignment, then by student id.

    Canvas identifies a student by ID, then by SIS User ID, then by login.
    """
    identity_headings = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
    points = (
        columns[assignment].points_possible or next(iter(by_student.values())).max_score
        for assignment, by_student in grades.items()
    )
    rows: list[Sequence[CsvValue]] = [
        (*identity_headings, *(columns[assignment].heading for assignment in grades)),
        ("    Points Possible", None, None, None, None, *points),
    ]
    for record in records:
        name = ", ".join(filter(None, (record.last_name, record.first_name))) or record.id
        sis_user_id = record.lms.get("sis_user_id")
        if record.id == record.lms.get("id_number"):  # enrolled by student number
            sis_user_id = sis_user_id or record.id
        cells = (get_cell(grades[each][record.id], columns[each]) for each in grades)
        section = record.lms.get("section")
        rows.append((name, record.lms_user_id, sis_user_id, record.id, section, *cells))
    return rows


def _load_columns(course: Course) -> list[CanvasColumn]:
    if (path := course.state_directory / COLUMNS_FILE_NAME).exists():
        return msgspec.json.decode(path.read_bytes(), type=list[CanvasColumn])
    if (path := course.state_directory / HEADINGS_FILE_NAME).exists():
        return [CanvasColumn(heading) for heading in path.read_text(encoding="utf-8").splitlines()]
    return []

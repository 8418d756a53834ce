"""Parses the students in a Canvas gradebook, a Moodle participants list or any other roster."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from bigrade.gradebook import StudentRecord, validate_student_id
from bigrade.gradebook.students import compute_student_match_key
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.services.lms.canvas import CanvasColumn
from bigrade.services.lms.table_parser import ParsedSpreadsheet, normalise_text, parse_table

MAX_TEXT_LENGTH = 128  # the width of nbgrader's columns
MAX_REPORTED_ERRORS = 10
MIN_NUMBER_LENGTH = 4  # digits in a student number

FIELD_HEADINGS = {
    "login": (
        *("username", "SIS Login ID", "login", "login id", "netid", "uniqname", "student login"),
        *("Anmeldename", "Nom d’utilisateur", "Nombre de usuario"),
    ),
    "id": ("id", "student id", "user id", "uid", "sid"),
    "id_number": (
        *("ID number", "student number", "student no"),
        *("ID-Nummer", "Matrikelnummer", "Numéro d’identification", "Número de ID"),
    ),
    "first_name": ("first name", "given name", "forename", "first", "Vorname", "Prénom", "Nombre"),
    "last_name": (
        *("last name", "surname", "family name", "last"),
        *("Nachname", "Nom de famille", "Nom", "Apellido(s)"),
    ),
    "name": ("name", "full name", "student name", "student"),
    "email": (
        *("email", "email address", "student email", "mail"),
        *("E-Mail-Adresse", "Adresse de courriel", "Dirección de correo"),
    ),
    "section": ("section", "groups", "group"),
    "sis_user_id": ("SIS User ID",),
    "lms_user_id": ("lms_user_id", "Canvas ID"),
}
_LMS_FIELDS = ("section", "sis_user_id", "id_number")  # stored for export to the LMS
_SHA1_PATTERN = re.compile("[0-9a-f]{40}")
_NAME_SUFFIX_PATTERN = re.compile(r"(jr|sr|ii|iii|iv)\.?", re.IGNORECASE)


@dataclass(frozen=True)
class RosterFile:
    records: list[StudentRecord]
    id_heading: str
    has_logins: bool  # if False, an ID number or an email address serves as the login
    canvas_columns: list[CanvasColumn]  # the assignments of a Canvas gradebook


def parse_roster_file(data: bytes, id_column: str | None = None) -> RosterFile:
    """Return one record for each student in `data`, or raise an error listing the invalid rows.

    `id_column` is the heading of the logins. By default it is detected.
    """
    table = parse_table(data, FIELD_HEADINGS | ({"login": (id_column,)} if id_column else {}))
    headings = {normalise_text(heading) for heading in table.headings}
    is_canvas = "sisloginid" in headings or {"student", "id", "section"} <= headings
    rows = [
        (row_number, row)
        for row_number, row in table.rows
        if not (is_canvas and _is_canvas_placeholder(row))
    ]
    if not rows:
        raise ValidationError("The file has headings, but no students.")
    id_field = _select_id_field(table, is_canvas, id_column)
    has_numbers = id_field == "id" and _holds_student_numbers(table)
    records: dict[str, StudentRecord] = {}
    first_row_numbers: dict[str, int] = {}
    errors = []
    for row_number, row in rows:
        try:
            if not row[id_field]:
                raise ValidationError(f"{table.field_headings[id_field]} is empty.")
            if has_numbers and not row.get("id_number"):
                row["id_number"] = row["id"]
            if is_canvas:
                row["lms_user_id"] = row.get("id", "")
            record = _parse_record(row.pop(id_field) if id_field == "name" else row[id_field], row)
            key = compute_student_match_key(record.id)
            if key in records:
                record = _merge_duplicate(records[key], record, first_row_numbers[key])
            records[key] = record
            first_row_numbers.setdefault(key, row_number)
        except BigradeError as error:
            errors.append(f"Row {row_number}: {error}")
    if errors:
        raise ValidationError(format_row_errors(errors))
    return RosterFile(
        list(records.values()),
        table.field_headings[id_field],
        has_logins=not has_numbers and id_field not in ("id_number", "email"),
        canvas_columns=_parse_canvas_columns(data, table.headings) if is_canvas else [],
    )


def format_row_errors(errors: Sequence[str]) -> str:
    lines = ["Nothing was imported.", *errors[:MAX_REPORTED_ERRORS]]
    if len(errors) > MAX_REPORTED_ERRORS:
        lines.append(f"And {len(errors) - MAX_REPORTED_ERRORS:,} more rows.")
    return "\n".join(lines)


def is_student_number(text: str) -> bool:
    return text.isdecimal() and len(text) >= MIN_NUMBER_LENGTH


def _holds_student_numbers(table: ParsedSpreadsheet) -> bool:
    """Return whether the `id` column holds numbers. Under "Student ID", so is U1234567."""
    is_registrar_id = normalise_text(table.field_headings["id"]) in ("studentid", "sid")
    affixes = string.ascii_letters if is_registrar_id else ""
    return all(is_student_number(row["id"].strip(affixes)) for _, row in table.rows)


def _parse_canvas_columns(data: bytes, all_headings: Sequence[str]) -> list[CanvasColumn]:
    """Return the points possible of each assignment in a Canvas gradebook, and who has a grade."""
    headings = [heading for heading in all_headings if re.search(r" \(\d+\)$", heading)]
    if not headings:
        return []
    fields = {name: FIELD_HEADINGS[name] for name in ("id", "name", "last_name")}
    rows = [row for _, row in parse_table(data, fields | {h: (h,) for h in headings}).rows]
    points_row = next((row for row in rows if "Points Possible" in row.values()), {})
    return [
        CanvasColumn(
            heading,
            _parse_points(points_row.get(heading, "")),
            frozenset(row["id"] for row in rows if row.get("id") and row.get(heading)),
        )
        for heading in headings
    ]


def _parse_points(text: str) -> float | None:
    """Parse Canvas's two decimals in any locale. Return None for text as ambiguous as 12.500."""
    match = re.fullmatch(r"(\d{1,9}|\d{1,3}[., ]\d{3}(?=[.,]))(?:[.,](\d{1,2}))?", text)
    return float(re.sub(r"\D", "", match[1]) + f".{match[2] or 0}") if match else None


def _is_canvas_placeholder(row: Mapping[str, str]) -> bool:
    """Return whether `row` is Canvas's Points Possible row, or its Student View test student."""
    name = normalise_text(row.get("name") or row.get("last_name", "") + row.get("first_name", ""))
    has_generated_login = bool(_SHA1_PATTERN.fullmatch(row.get("login", "")))
    is_test_student = name in ("studenttest", "teststudent") or has_generated_login
    return name == "pointspossible" or (is_test_student and not row.get("sis_user_id"))


def _select_id_field(table: ParsedSpreadsheet, is_canvas: bool, id_column: str | None) -> str:
    if "login" in table.field_headings:
        return "login"
    hint = f"The headings are: {', '.join(filter(None, table.headings[:20]))}."
    if id_column:
        raise ValidationError(f"There is no column {id_column!r}. {hint}")
    if is_canvas:
        raise ValidationError(
            "This Canvas gradebook has no SIS Login ID, and its ID is not a login. "
            "Export it again from an account that may see logins, or name the id column."
        )
    candidates = ["id"]
    # A column headed "student" holds names or, if no cell contains a space, logins.
    name_heading = normalise_text(table.field_headings.get("name", ""))
    if name_heading == "student" and not any(" " in row["name"] for _, row in table.rows):
        candidates.append("name")
    # Moodle's ID number is optional, so it is preferred to email only if every row has one.
    if all(row.get("id_number") for _, row in table.rows):
        candidates.append("id_number")
    for field in (*candidates, "email", "id_number"):
        if field in table.field_headings:
            return field
    raise ValidationError(f"No column holds a login, an id or an email address. {hint}")


def _parse_record(login: str, row: Mapping[str, str]) -> StudentRecord:
    first_name, last_name = row.get("first_name", ""), row.get("last_name", "")
    if name := row.get("name"):
        if first_name or last_name:  # next to one of these columns, "Name" is the other
            first_name, last_name = first_name or name, last_name or name
        else:
            first_name, last_name = _split_name(name)
    record = StudentRecord(
        login,
        first_name or None,
        last_name or None,
        row.get("email") or None,
        row.get("lms_user_id") or None,
        {field: row[field] for field in _LMS_FIELDS if row.get(field)},
    )
    validate_record(record)
    return record


def _split_name(name: str) -> tuple[str, str]:
    """Return the first and last names in `name`.

    Canvas writes `Doe, Jane, Jr.`, and people write `Doe, Jr., Jane` or `Jane Doe, Jr.`.
    """
    parts = [part.strip() for part in name.split(",")]
    suffix = ""
    if len(parts) > 1 and _NAME_SUFFIX_PATTERN.fullmatch(parts[-1]):
        suffix = f", {parts.pop()}"
    if len(parts) > 1:
        return parts[-1], ", ".join(parts[:-1]) + suffix
    first_name, _, last_name = parts[0].rpartition(" ")
    return first_name, last_name + suffix


def validate_record(record: StudentRecord) -> None:
    """Reject values that indicate a shifted column or a spreadsheet's automatic conversion."""
    validate_student_id(record.id)
    if re.search(r'[\s,;"]', record.id):
        raise ValidationError(f"{record.id!r} is not a login, which has no space, comma or quote.")
    if re.fullmatch(r"\d\.\d+E\+\d+|#[A-Z]+[!?]", record.id, re.IGNORECASE):
        raise ValidationError(
            f"a spreadsheet has turned the id into {record.id}. Format it as text."
        )
    if record.email and not re.fullmatch(r"[^@\s]+@[^@\s]+", record.email):
        raise ValidationError(f"{record.email[:MAX_TEXT_LENGTH]!r} is not an email address.")
    for field, text in get_details(record).items():
        if text and len(text) > MAX_TEXT_LENGTH:
            label = get_field_label(field)
            raise ValidationError(f"the {label} is longer than {MAX_TEXT_LENGTH} characters.")
        if text and re.search("[\x00-\x1f\x7f]", text):
            label = get_field_label(field)
            raise ValidationError(f"the {label} {text!r} holds a control character.")


def _merge_duplicate(
    first: StudentRecord, second: StudentRecord, first_row_number: int
) -> StudentRecord:
    """Merge two rows with the same id, or raise `ValidationError` if a field differs."""
    second_details = get_details(second)
    for field, first_value in get_details(first).items():
        second_value = second_details[field]
        if first_value and second_value and first_value.casefold() != second_value.casefold():
            raise ValidationError(
                f"{second.id} is also in row {first_row_number}, "
                f"with the {get_field_label(field)} {first_value!r}, not {second_value!r}."
            )
    return structs.replace(merge_records(second, first), id=first.id)


def merge_records(old: StudentRecord, new: StudentRecord) -> StudentRecord:
    """Return an enrolled record with the id of `old`, updated by the non-empty fields of `new`."""
    return StudentRecord(
        old.id,
        new.first_name or old.first_name,
        new.last_name or old.last_name,
        new.email or old.email,
        new.lms_user_id or old.lms_user_id,
        old.lms | new.lms,
    )


def get_details(record: StudentRecord) -> dict[str, str | None]:
    """Return the optional text fields of `record`, by field name."""
    return {
        "first_name": record.first_name,
        "last_name": record.last_name,
        "email": record.email,
        "lms_user_id": record.lms_user_id,
    }


def get_field_label(field: str) -> str:
    return "Canvas ID" if field == "lms_user_id" else field.replace("_", " ")

"""Matches the rows of a roster file with the students who are enrolled under another id."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import structs

from bigrade.gradebook import StudentRecord
from bigrade.gradebook.students import compute_student_match_key
from bigrade.models.errors import ValidationError
from bigrade.models.phrases import format_truncated_list
from bigrade.services.lms.roster_file import RosterFile, format_row_errors, is_student_number
from bigrade.services.lms.table_parser import normalise_text

_Key = tuple[str, str]  # the label of an identifier, and its normalised value


def match_existing_students(
    roster_file: RosterFile, existing: Collection[StudentRecord]
) -> list[StudentRecord]:
    """Return the file's records, each with the id of the `existing` student that it describes.

    Raise `ValidationError` if a row might enrol one of them a second time.
    """
    existing_by_id = {compute_student_match_key(each.id): each for each in existing}
    index = _index_records(existing)
    records, new_records, errors = [], [], []
    row_ids: dict[str, str] = {}  # by the id of the student that each row matched
    for record in roster_file.records:
        try:
            match = existing_by_id.get(compute_student_match_key(record.id))
            match = match or _find_match(record, index, roster_file.has_logins)
            if match and row_ids.setdefault(match.id, record.id) != record.id:
                raise ValidationError(f"{row_ids[match.id]} and {record.id} both match {match.id}.")
        except ValidationError as error:
            errors.append(str(error))
            continue
        records.append(structs.replace(record, id=match.id) if match else record)
        if match is None:
            new_records.append(record)
    if not (errors or roster_file.has_logins):
        absent = [
            each
            for each in existing
            if each.is_on_roster and not each.dropped and each.id not in row_ids
        ]
        errors = _list_possible_duplicates(new_records, absent, has_matches=bool(row_ids))
        if errors:
            hint = (
                f"The column {roster_file.id_heading} holds no logins. Add a column of logins, or "
                "of the email addresses that the roster has. If these students are all new, name "
                "that column as the id column."
            )
            raise ValidationError(f"{format_row_errors(errors)}\n{hint}")
    if errors:
        raise ValidationError(format_row_errors(errors))
    return records


def require_unused_email(record: StudentRecord, existing: Collection[StudentRecord]) -> None:
    """Raise `ValidationError` if the new `record` has the email address of an enrolled student."""
    _find_match(record, _index_records(existing), has_logins=True)


def _list_keys(record: StudentRecord) -> set[_Key]:
    numbers = (record.lms.get("id_number"), record.lms.get("sis_user_id"))
    keys = {
        ("email address", (record.email or record.id * ("@" in record.id)).casefold()),
        ("Canvas ID", record.lms_user_id or ""),
        *(("student number", (number or "").casefold().lstrip("0")) for number in numbers),
    }
    if record.id.isdecimal():  # a spreadsheet may have stripped its leading zeros
        keys.add(("digits", f"{record.id.lstrip('0')} {_get_name_key(record)}"))
    return {key for key in keys if key[1]}


def _index_records(records: Iterable[StudentRecord]) -> dict[_Key, list[StudentRecord]]:
    index = defaultdict(list)
    for record in records:
        for key in _list_keys(record):
            index[key].append(record)
    return index


def _find_match(
    record: StudentRecord, index: dict[_Key, list[StudentRecord]], has_logins: bool
) -> StudentRecord | None:
    """Return the student who shares an identifier with `record`, whose own id is not known."""
    matches: dict[str, StudentRecord] = {}
    for key in sorted(_list_keys(record)):
        holders = index.get(key, [])
        if not has_logins or key[0] == "digits":
            matches |= {holder.id: holder for holder in holders}
        elif len(holders) == 1 and holders[0].is_on_roster and not holders[0].dropped:
            raise ValidationError(
                f"{record.id} has the {key[0]} of {holders[0].id}, who is enrolled. "
                f"If their login has changed, drop {holders[0].id} first."
            )
    matches = {each.id: each for each in matches.values() if not each.dropped} or matches
    if len(matches) > 1:
        raise ValidationError(f"{record.id} could be {' or '.join(sorted(matches))}.")
    return next(iter(matches.values()), None)


def _list_possible_duplicates(
    new_records: Sequence[StudentRecord], absent: Sequence[StudentRecord], has_matches: bool
) -> list[str]:
    """Return an error for each new record that may be one of the `absent` students.

    Ids of one kind tell two people apart. Otherwise, both their names and their email addresses
    must, and another row must have matched: a file may use other addresses than the roster.
    """
    if not new_records:
        return []
    kind = _get_id_kind(new_records[0])
    rivals = [each for each in absent if _get_id_kind(each) != kind]
    incomplete_ids = [each.id for each in rivals if not (each.email and _get_name_key(each))]
    ids_by_name = {_get_name_key(each): [each.id] for each in rivals}
    all_ids, errors = [each.id for each in rivals], []
    for record in new_records:
        name = _get_name_key(record)
        is_comparable = has_matches and name and record.email
        ids = (name and ids_by_name.get(name)) or (incomplete_ids if is_comparable else all_ids)
        if ids:
            errors.append(f"{record.id} may be enrolled as: {format_truncated_list(ids, 3)}.")
    return errors


def _get_id_kind(record: StudentRecord) -> str:
    if "@" in record.id:
        return "email"
    is_number = record.id == record.lms.get("id_number") or is_student_number(record.id)
    return "number" if is_number else "login"


def _get_name_key(record: StudentRecord) -> str:
    return normalise_text(f"{record.first_name or ''}{record.last_name or ''}")

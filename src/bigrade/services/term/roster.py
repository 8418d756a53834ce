"""Lists, searches, imports and edits the roster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook.students import compute_student_match_key
from bigrade.models.errors import NotFoundError
from bigrade.models.phrases import format_suggestion
from bigrade.services.lms import canvas
from bigrade.services.lms.roster_file import merge_records, parse_roster_file, validate_record
from bigrade.services.lms.table_parser import normalise_text
from bigrade.services.term.roster_matching import match_existing_students, require_unused_email

ChangeKind = Literal["added", "updated", "returned", "dropped", "unchanged"]


@dataclass(frozen=True)
class RosterChange:
    kind: ChangeKind
    old_record: gb.StudentRecord | None
    new_record: gb.StudentRecord


@dataclass(frozen=True)
class RosterImport:
    changes: list[RosterChange]  # the file's students in its order, then those dropped
    id_heading: str
    absent_students: list[str]  # not in the file, and still enrolled
    unlisted_students: list[str]  # in the gradebook, but neither in the file nor on the roster
    is_dry_run: bool
    score_changes: list[gb.ScoreChange]


@dataclass(frozen=True)
class StudentAddition:
    change: RosterChange
    starts_roster: bool
    score_changes: list[gb.ScoreChange]


@dataclass(frozen=True)
class RosterSearch:
    """The matches among all students in the gradebook, and the size of the whole roster."""

    matches: list[gb.StudentRecord]
    has_students: bool
    enrolled_count: int
    dropped_count: int

    @property
    def has_roster(self) -> bool:
        return self.enrolled_count + self.dropped_count > 0


def list_roster(gradebook: gb.Gradebook, dropped: bool = False) -> list[gb.StudentRecord]:
    """Return the enrolled or the `dropped` students. Without a roster, everyone is enrolled."""
    records = gb.load_students(gradebook)
    roster = [record for record in records if record.is_on_roster] or records
    return [record for record in roster if record.dropped == dropped]


def search_roster(gradebook: gb.Gradebook, query: str) -> RosterSearch:
    """Find the students whose login, name, email or section contains each word of `query`."""
    records = gb.load_students(gradebook)
    words = [normalise_text(word) for word in query.split()]
    matches = [record for record in records if not words or _contains_words(record, words)]
    roster = [record for record in records if record.is_on_roster]
    dropped_count = sum(record.dropped for record in roster)
    return RosterSearch(matches, bool(records), len(roster) - dropped_count, dropped_count)


def import_roster(
    gradebook: gb.Gradebook,
    data: bytes,
    *,
    drop_absent: bool = False,
    id_column: str | None = None,
    dry_run: bool = False,
) -> RosterImport:
    """Apply the CSV or xlsx file in `data` in one transaction. One invalid row rejects it all."""
    roster_file = parse_roster_file(data, id_column)
    with gradebook.write_transaction(), gb.track_score_changes("imported the roster") as action:
        existing = {
            compute_student_match_key(record.id): record for record in gb.load_students(gradebook)
        }
        imported = match_existing_students(roster_file, existing.values())
        imported_keys = {compute_student_match_key(record.id) for record in imported}
        others = [record for key, record in existing.items() if key not in imported_keys]
        absent = [record for record in others if record.is_on_roster and not record.dropped]
        changes = [
            _compute_change(existing.get(compute_student_match_key(record.id)), record)
            for record in imported
        ]
        if drop_absent:
            changes += [
                RosterChange("dropped", record, structs.replace(record, dropped=True))
                for record in absent
            ]
        if not dry_run:
            changed = [change.new_record for change in changes if change.kind != "unchanged"]
            gb.enrol_students(gradebook, changed)
            canvas.save_columns(gradebook.course, roster_file.canvas_columns)
    return RosterImport(
        changes,
        roster_file.id_heading,
        absent_students=[] if drop_absent else [record.id for record in absent],
        unlisted_students=[record.id for record in others if not record.is_on_roster],
        is_dry_run=dry_run,
        score_changes=gb.load_score_changes(gradebook, action),
    )


def add_student(gradebook: gb.Gradebook, record: gb.StudentRecord) -> StudentAddition:
    """Enrol a new or dropped student, or update the fields that `record` sets."""
    validate_record(record)
    with gradebook.write_transaction(), gb.track_score_changes("enrolled a student") as action:
        starts_roster = not gb.has_roster(gradebook)
        existing_ids = gb.resolve_student_ids(gradebook, [record.id]).values()
        existing = next(iter(gb.load_students(gradebook, existing_ids)), None)
        if existing is None and record.email:
            require_unused_email(record, gb.load_students(gradebook))
        change = _compute_change(existing, record)
        gb.enrol_students(gradebook, [change.new_record])
    return StudentAddition(change, starts_roster, gb.load_score_changes(gradebook, action))


def drop_student(gradebook: gb.Gradebook, login_or_email: str) -> str:
    """Drop a student from the roster, keeping their work, and return their id."""
    with gradebook.write_transaction():
        student = resolve_student_id(gradebook, login_or_email)
        record = next(iter(gb.load_students(gradebook, [student])), None)
        if not (record and record.is_on_roster):
            raise NotFoundError(f"There is no student {login_or_email!r} on the roster.")
        gb.enrol_students(gradebook, [structs.replace(record, dropped=True)])
    return record.id


def resolve_student_id(gradebook: gb.Gradebook, login_or_email: str) -> str:
    """Return the student's id as stored. Without a roster, any valid id is accepted."""
    text = login_or_email.strip()
    if resolved := gb.resolve_student_ids(gradebook, [text]):
        return resolved[text]
    records = gb.load_students(gradebook)
    email_matches = [
        record.id
        for record in records
        if record.email and record.email.casefold() == text.casefold()
    ]
    if len(email_matches) == 1:
        return email_matches[0]
    if roster_ids := [record.id for record in records if record.is_on_roster]:
        suggestion = format_suggestion(text, roster_ids)
        raise NotFoundError(f"There is no student {text!r} on the roster.{suggestion}")
    return gb.validate_student_id(text)


def get_full_name(record: gb.StudentRecord) -> str:
    return " ".join(filter(None, (record.first_name, record.last_name)))


def _contains_words(record: gb.StudentRecord, words: Sequence[str]) -> bool:
    section = record.lms.get("section", "")
    text = normalise_text(f"{record.id}{get_full_name(record)}{record.email or ''}{section}")
    return all(word in text for word in words)


def _compute_change(old: gb.StudentRecord | None, update: gb.StudentRecord) -> RosterChange:
    new = merge_records(old, update) if old else update
    if old is None or not old.is_on_roster:
        return RosterChange("added", old, new)
    if old.dropped:
        return RosterChange("returned", old, new)
    return RosterChange("unchanged" if old == new else "updated", old, new)

"""Whose each file is, in a download of submissions from Canvas or Moodle.

The names are made in canvas-lms, lib/content_zipper.rb, and in moodle, mod/assign's downloader.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from bigrade.course.dates import parse_datetime
from bigrade.gradebook import StudentRecord
from bigrade.models.errors import BigradeError
from bigrade.services.lms.roster_file import FIELD_HEADINGS
from bigrade.services.lms.table_parser import normalise_text, parse_table

# doejane_LATE_1234_98765_ps1-2.ipynb, or doejane_1234_text.html for work typed into Canvas
_CANVAS_PATH_PATTERN = re.compile(
    r"(?:[^/]*/)??(?P<name>[^/]*?)_(?P<late>LATE_|late_)?(?P<number>\d+)_"
    r"(?:\d+_|(?=(?:text|link)\.html$))(?P<file>[^/]+)"
)
# Jane Doe_1234_assignsubmission_file/ps1.ipynb, or the same with no folder
_MOODLE_PATH_PATTERN = re.compile(
    r"(?:[^/]*/)??(?P<name>[^/]*?)_(?P<number>\d+)_assignsubmission_[a-z]+(?:_?/|_)(?P<file>.+)"
)
_WORKSHEET_HEADINGS = {
    "number": ("Identifier", "number"),
    "student": (
        "student",
        *FIELD_HEADINGS["login"],
        *FIELD_HEADINGS["id"],
        *FIELD_HEADINGS["email"],
    ),
    "name": ("Full name",),
    "time": ("time", "Last modified (submission)", "submitted", "submitted at", "timestamp"),
}


@dataclass(frozen=True)
class Submitter:
    """A student, as a download calls them. Moodle's number is not the same in two assignments."""

    lms: str
    name: str
    number: str
    is_late: bool = False


def parse_entry_path(path: str) -> tuple[Submitter, str] | None:
    """Who sent a file, and what they called it.

    The shortest prefix wins, since a student can name their own file like someone else's.
    """
    matches = filter(
        None, (_MOODLE_PATH_PATTERN.fullmatch(path), _CANVAS_PATH_PATTERN.fullmatch(path))
    )
    if not (found := min(matches, key=lambda match: match.start("file"), default=None)):
        return None
    system, late = (
        ("Canvas", bool(found["late"])) if found.re is _CANVAS_PATH_PATTERN else ("Moodle", False)
    )
    return Submitter(system, found["name"], found["number"], late), found["file"]


@dataclass
class Worksheet:
    """What a download does not say: whose a number is, and when work came."""

    students: dict[str, str] = field(default_factory=dict)  # by number
    names: dict[str, str] = field(default_factory=dict)  # by number
    times: dict[str, datetime] = field(default_factory=dict)  # by student, or else by "#number"
    unmatched_rows: dict[str, str] = field(
        default_factory=dict
    )  # the number in each row of no student

    def add_row(
        self, place: int, student: str | None, row: Mapping[str, str], zone: tzinfo
    ) -> None:
        number = ""
        if identifier := row.get("number"):
            if not (digits := re.fullmatch(r"\D*(\d{1,20})", identifier)):
                raise BigradeError(f"{identifier!r} is not a number such as 1234.")
            number = str(int(digits[1]))
            if student and self.students.setdefault(number, student) != student:
                raise BigradeError(f"{number} is also the number of {self.students[number]}.")
            self.names[number] = normalise_text(row.get("name", ""))
        if not student:
            self.unmatched_rows[f"{place} ({row.get('student') or number or 'empty'})"] = number
        if (student or number) and (typed := row.get("time")):
            time, whose = parse_datetime(typed, zone), student or f"#{number}"
            if not re.search(r"\d[:h]\d|\d ?[ap]\.?m", typed, re.IGNORECASE):
                raise BigradeError(f"{typed!r} has no time of day, so it may or may not be late.")
            if self.times.setdefault(whose, time) != time:
                raise BigradeError(f"{whose} has another time in an earlier row.")

    def get_verified_number(self, sender: Submitter) -> str:
        """Moodle numbers groups as well as students, so a name that is given must agree."""
        agrees = self.names.get(sender.number, "") in normalise_text(sender.name)
        return sender.number if agrees or sender.lms == "Canvas" else ""

    def find_submission_time(self, sender: Submitter, student: str) -> datetime | None:
        """A row's number will do where its address is not on the roster."""
        return self.times.get(student) or self.times.get(f"#{self.get_verified_number(sender)}")

    def list_unused_rows(self, senders: Iterable[Submitter]) -> list[str]:
        """The rows that are about no student, and about none of these senders."""
        numbers = set(map(self.get_verified_number, senders)) - {""}
        return [row for row, number in self.unmatched_rows.items() if number not in numbers]


class RosterIndex:
    """The roster, by everything that a download may call a student."""

    def __init__(self, people: Iterable[StudentRecord]) -> None:
        self._index: dict[tuple[str, str], list[StudentRecord]] = defaultdict(list)
        for person in people:
            first, last = (
                normalise_text(person.first_name or ""),
                normalise_text(person.last_name or ""),
            )
            # Some Moodle sites put the login or the ID number beside the name.
            tags = ("", normalise_text(person.id), normalise_text(person.lms.get("id_number", "")))
            names = {name for full in (first + last, last + first) for tag in tags
                     for name in (tag + full, full + tag)}  # fmt: skip
            keys = {("name", name) for name in names} | {("Canvas", person.lms_user_id or "")}
            keys |= {("id", text.casefold()) for text in (person.id, person.email or "")}
            if person.id.isdecimal():  # a spreadsheet takes the zeros off
                keys.add(("digits", person.id.lstrip("0")))
            for key in keys:
                if key[1]:
                    self._index[key].append(person)

    def parse_worksheet(self, data: bytes, zone: tzinfo) -> Worksheet:
        """Moodle's grading worksheet, or any table of students with their numbers or times."""
        table, sheet = parse_table(data, _WORKSHEET_HEADINGS), Worksheet()
        if len(table.field_headings.keys() & {"student", "number", "time"}) < 2:
            raise BigradeError(
                "A worksheet needs two of these columns: student (logins or email addresses), "
                "Identifier and time."
            )
        for place, row in table.rows:
            typed = row.get("student", "").casefold()
            people = self._index.get(("id", typed)) or self._index.get(("digits", typed), [])
            try:
                sheet.add_row(place, people[0].id if len(people) == 1 else None, row, zone)
            except BigradeError as error:
                raise BigradeError(f"Row {place} of the worksheet: {error}") from None
        return sheet

    def match_submitters(
        self, senders: Collection[Submitter], sheet: Worksheet
    ) -> tuple[dict[Submitter, str], dict[Submitter, str]]:
        """Each sender's student, and for the others why there is none. It never guesses."""
        sure, named, refused = {}, {}, {}
        for sender in senders:
            numbered = self._index.get((sender.lms, sender.number), [])
            if (told := sheet.students.get(sheet.get_verified_number(sender))) or len(
                numbered
            ) == 1:
                sure[sender] = told or numbered[0].id
                continue
            people = self._index.get(("name", normalise_text(sender.name)), [])
            if sender.lms == "Canvas":  # one with another number is someone else
                people = [person for person in people if not person.lms_user_id]
            if len(people) == 1:
                named[sender] = people[0].id
            elif people:
                refused[sender] = f"{' and '.join(person.id for person in people)} share that name"
            elif sender.lms == "Canvas":
                refused[sender] = f"nobody on the roster has the Canvas ID {sender.number}"
            else:
                refused[sender] = f"nobody on the roster is called {sender.name}"
        matched = sure | named
        claims = Counter(matched.values())
        for sender, student in matched.items():
            if claims[student] > 1 and (sender in named or student not in named.values()):
                refused[sender] = f"more than one sender could be {student}"
        return {sender: s for sender, s in matched.items() if sender not in refused}, refused

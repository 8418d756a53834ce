"""Aliases and redaction, which hide an answer's author from the TA who grades it."""

import base64
import hashlib
import re
from collections.abc import Iterable

from bigrade import gradebook as gb
from bigrade.models.errors import NotFoundError

REDACTED = "[hidden]"
_TYPED_ID = re.compile(r"""(\bstudent_id\s{0,9}=\s{0,9}["']?)(?!\.\.\.)[^"'\s#][^"'\n#]*""")
_FULL_NAME = re.compile(r"\b[A-ZÀ-Þ][\w'’-]{1,30}(?: [A-ZÀ-Þ][\w'’-]{1,30})+")
_WORD = re.compile(r"\w+(?:[.@+-]\w+)*")


class Aliases:
    """A pseudonym for each student, derived from the course's secret and the assignment."""

    def __init__(self, secret: str, assignment: str, students: Iterable[str]) -> None:
        key = hashlib.blake2b(f"aliases {secret} {assignment}".encode()).digest()
        pairs = sorted((_compute_alias(key, student), student) for student in students)
        self._students_by_alias = dict(pairs)
        self.by_student = {student: alias for alias, student in pairs}  # in alias order
        self.distinctive_ids = {
            student.casefold() for student in self.by_student if _is_distinctive_id(student)
        }

    def __contains__(self, alias: str) -> bool:
        return alias in self._students_by_alias

    def get_student(self, alias: str) -> str:
        if alias not in self:
            raise NotFoundError("There is no such submission.")
        return self._students_by_alias[alias]

    def sort_students(self, students: Iterable[str]) -> list[str]:
        """Sort `students` by alias, so that the order does not reveal their ids."""
        return sorted(students, key=self.by_student.__getitem__)


class Anonymiser:
    """Labels students and redacts their text for one request, unless `shows_names` is set."""

    def __init__(self, gradebook: gb.Gradebook, aliases: Aliases, shows_names: bool) -> None:
        self.shows_names = shows_names
        self._gradebook = gradebook
        self._aliases = aliases
        records = gb.load_students(gradebook) if shows_names else []
        self._records = {record.id: record for record in records}

    def get_label(self, student: str) -> str:
        """Return the alias of `student` or, if names are shown, their name and id."""
        if not self.shows_names:
            return self._aliases.by_student.get(student, REDACTED)
        name = _get_full_name(self._records.get(student, gb.StudentRecord(student)))
        return f"{name} ({student})" if name else student

    def redact(self, text: str | None, student: str) -> str:
        """Remove the id, name and email address of `student`, and classmates' ids, from `text`."""
        if self.shows_names or not text:
            return text or ""
        text = _TYPED_ID.sub(rf"\1{REDACTED}", text)
        text = _compile_identity_pattern(self._load_record(student)).sub(REDACTED, text)
        # A line that identifies the student can also have a name that is not on the roster.
        text = "\n".join(
            _FULL_NAME.sub(REDACTED, line) if REDACTED in line else line
            for line in text.split("\n")
        )
        ids = self._aliases.distinctive_ids
        return _WORD.sub(lambda word: REDACTED if word[0].casefold() in ids else word[0], text)

    def _load_record(self, student: str) -> gb.StudentRecord:
        if student not in self._records:
            records = gb.load_students(self._gradebook, [student])
            self._records[student] = next(iter(records), gb.StudentRecord(student))
        return self._records[student]


def _compute_alias(key: bytes, student: str) -> str:
    digest = hashlib.blake2b(student.encode(), key=key, digest_size=5).digest()
    return base64.b32encode(digest).decode()


def _is_distinctive_id(student: str) -> bool:
    """False if the id could be a word or a small number. It is then redacted only in own work."""
    return len(student) > (5 if student.isdecimal() else 2) and not student.casefold().isalpha()


def _get_full_name(record: gb.StudentRecord) -> str:
    return " ".join(filter(None, (record.first_name, record.last_name)))


def _compile_identity_pattern(record: gb.StudentRecord) -> re.Pattern[str]:
    """Return a pattern that matches the id, email address and names in `record`.

    A single name matches only if capitalised: otherwise Max's code would lose every `max()`.
    """
    names = [word for word in re.findall(r"[^\s,.]+", _get_full_name(record)) if len(word) > 1]
    identifiers = [record.email, record.id, record.id.partition("@")[0]]
    case_insensitive = [re.escape(text) for text in identifiers if text]
    if len(names) > 1:
        case_insensitive.insert(0, r"[\s_.-]?".join(map(re.escape, names)))
    capitalised = [
        re.escape(form) for name in names for form in (name[0].upper() + name[1:], name.upper())
    ]
    alternatives = "|".join([f"(?i:{'|'.join(case_insensitive)})", *capitalised])
    return re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{alternatives})(?![^\W_])(?!\.\d)")

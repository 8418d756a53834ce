"""The messages of the exchange's JSON protocol. Users' servers may run an older client."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct, field

from bigrade.course import Limits
from bigrade.course.dates import format_timestamp
from bigrade.notebook.files.released import NO_RELEASE, ReleaseIndex

COURSES_VARIABLE = "BIGRADE_COURSES"  # in each user's server: a JSON list of enrolments
MAX_SKIPPED_FILES = 10  # that a receipt lists


class Enrolment(Struct, frozen=True):
    """A course on the hub, as one user's server knows it."""

    course_id: str
    url: str
    subdirectory: str = field(name="subfolder")  # of the user's files, for its assignments
    is_instructor: bool = field(default=False, name="instructor")


class Receipt(Struct, frozen=True):
    """Proof that one attempt is on the course's disk."""

    assignment: str
    student: str
    number: int
    submitted_at: datetime = field(name="time")  # by the server's clock
    digest: str
    headline: str  # `number`, `submitted_at` and `digest` as a sentence
    is_late: bool = field(default=False, name="late")
    remarks: tuple[str, ...] = ()
    feedback_version: str | None = field(default=None, name="feedback")  # None: no feedback yet

    @property
    def timestamp(self) -> str:
        """`submitted_at` in nbgrader's format."""
        return format_timestamp(self.submitted_at).decode()


class AssignmentListing(Struct, frozen=True):
    """One assignment, with the receipts of the user's attempts."""

    assignment: str
    is_open: bool = field(name="open")  # false once withdrawn
    notebooks: tuple[str, ...]
    receipts: tuple[Receipt, ...]
    former_names: tuple[str, ...] = ()  # oldest first


class Overview(Struct, frozen=True):
    assignments: tuple[AssignmentListing, ...]


class SubmissionRequirements(Struct, frozen=True):
    """What a client needs before it packs the directory of an open assignment."""

    student: str
    limits: Limits
    notebooks: tuple[str, ...]
    release: ReleaseIndex = NO_RELEASE  # an older service sends none
    obsolete_cell_hashes: frozenset[str] = frozenset()  # as in `ReleaseHistory`


class ReleaseHistory(Struct, frozen=True):
    """What tells the student's edits from an earlier release. Cells are hashed by `hash_cell`."""

    version: str  # of the current release
    has_earlier_release: bool
    index: ReleaseIndex
    stable_cell_hashes: frozenset[str]  # in every release
    obsolete_cell_hashes: frozenset[str]  # in an earlier release, and not in the current one
    editable_files: frozenset[str]
    is_token_valid: bool = False  # the request had the token of this user's link on My work


class ReleaseResult(Struct, frozen=True):
    warnings: tuple[str, ...] = ()  # from grading the solution and a blank notebook


class SubmissionList(Struct, frozen=True):
    """The attempts of all students."""

    course_location: str = field(name="place")  # see `get_course_location`
    receipts: tuple[Receipt, ...]


class PublicationResult(Struct, frozen=True):
    assignment: str
    returned_count: int = field(name="returned")
    held_students: tuple[str, ...] = field(name="held")  # whose totals were not published
    extended_students: tuple[str, ...] = field(name="extended")  # hidden until the extension ends
    # Whose work older tests graded. One who is not held keeps the total that they were shown.
    stale_students: tuple[str, ...] = field(default=(), name="stale")
    refresh_lines: tuple[str, ...] = field(default=(), name="refresh")  # on regrading first
    score_change_lines: tuple[str, ...] = field(default=(), name="changes")  # what that moved


class Exchange(Protocol):
    """One user's access to a course: directly in its directory, or to its service over HTTP."""

    def get_overview(self) -> Overview: ...

    def fetch_assignment(self, assignment: str) -> dict[str, bytes]: ...

    def get_requirements(self, assignment: str) -> SubmissionRequirements: ...

    def set_copy_version(self, assignment: str, version: str | None) -> None:
        """Record the release of the user's copy: None for the current one, "" for an older one."""

    def submit_attempt(
        self,
        assignment: str,
        files: Mapping[str, bytes],
        saved_at: datetime | None = None,
        skipped_files: Sequence[str] = (),
        *,
        copies: Mapping[str, str] | None = None,
    ) -> Receipt:
        """`copies` has the SHA-256 of each unchanged released file that `files` omits, by path."""

    def fetch_feedback(self, assignment: str, number: int) -> dict[str, str]: ...

    def list_submissions(self) -> SubmissionList: ...

    def fetch_attempt(self, assignment: str, student: str, number: int) -> dict[str, bytes]: ...

    def release_assignment(self, assignment: str, digest: str | None = None) -> ReleaseResult: ...

    def withdraw_assignment(self, assignment: str) -> None: ...

    def publish_grades(self, assignment: str) -> PublicationResult: ...

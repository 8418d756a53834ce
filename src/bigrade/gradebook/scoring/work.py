"""The stored facts from which one grade is derived."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.attempt_choice import AttemptChoice
from bigrade.gradebook.scoring.group_mark import Offer
from bigrade.gradebook.scoring.manual_grade import ManualGrade
from bigrade.gradebook.scoring.marks import MarkBasis


class StudentWork(Struct, gc=False):
    """The stored facts about one student and one assignment."""

    student: str
    attempts: list[Attempt] = []  # in the order in which they were recorded
    manual_grades: dict[tuple[str, str], ManualGrade] = {}  # by question and answer hash
    open_offers: Sequence[Offer] = ()  # group marks that await a TA
    extended_due: datetime | None = None
    is_excused: bool = False
    is_off_roster: bool = False  # there is a roster, and it has never listed the student
    has_nbgrader_submission: bool = False
    choice: AttemptChoice | None = None  # the latest decision on which attempt counts
    mark_bases: dict[tuple[str, str], MarkBasis] = {}  # with the keys of `manual_grades`


class WorkByStudent(dict[str, StudentWork]):
    """Creates an empty `StudentWork` for each student that is looked up."""

    def __missing__(self, student: str) -> StudentWork:
        work = self[student] = StudentWork(student)
        return work

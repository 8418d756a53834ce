"""A manual grade, the answer that it belongs to, and the rules for its values."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from bigrade.models.errors import LimitExceededError, ValidationError

MAX_TEXT_LENGTH = 20_000
MAX_EXTRA_CREDIT = 1_000_000  # keeps a sum finite
# The `AnswerId.question` of a resolved submission. Its `answer_hash` is the attempt's digest.
WHOLE_SUBMISSION = ""

# Why a manual grade is back in the review queue: the automatic result has changed since it was
# given, or nbgrader or an earlier version stored a value that is out of range.
GradeFlag = Literal["outdated", "invalid"]


class AnswerId(Struct, frozen=True, gc=False):
    """Identifies, within an assignment, one text that a student submitted for a question."""

    student: str
    question: str
    answer_hash: str


class RubricSelection(Struct, frozen=True, gc=False):
    """The rubric items selected for an answer, and the part of the comment that a TA typed."""

    item_ids: tuple[int, ...]  # ascending; may include an item that has since been removed
    free_text: str = ""
    is_score_typed: bool = False  # if false, the score is the total of the items and follows them


class ManualGrade(Struct, frozen=True, gc=False):
    """A person's grade for an answer. The audit log stores it as MessagePack, by field name."""

    score: float | None = None  # None keeps the autograder's score
    comment: str | None = None  # all that the student sees, with a line for each selected item
    extra_credit: float | None = None
    rubric: RubricSelection | None = None
    flag: GradeFlag | None = None  # set by the gradebook; saving the grade again clears it

    @property
    def selected_item_ids(self) -> tuple[int, ...]:
        return self.rubric.item_ids if self.rubric else ()

    @property
    def is_outdated(self) -> bool:
        return self.flag == "outdated"

    @property
    def is_invalid(self) -> bool:
        return self.flag == "invalid"


NO_MANUAL_GRADE = ManualGrade()


def format_rubric_line(text: str, points: float) -> str:
    """Return the line of `ManualGrade.comment` that shows a selected rubric item."""
    return f"- {text} ({round(points, 4):+g})"


def retain_rubric_selection(
    selected_lines: Mapping[str, int], edited_comment: str | None
) -> RubricSelection | None:
    """Return the selected items whose lines `edited_comment` still contains.

    `selected_lines` maps the line of each selected item to its id. Text never selects an item.
    """
    lines = (edited_comment or "").splitlines()
    item_ids = {selected_lines[line] for line in lines if line in selected_lines}
    free_text = "\n".join(line for line in lines if line not in selected_lines).strip()
    return RubricSelection(tuple(sorted(item_ids)), free_text) if item_ids else None


def validate_manual_grade(new: ManualGrade, old: ManualGrade, points: float) -> ManualGrade:
    """Return `new` as it is stored. Negative extra credit is valid only if a valid `old` has it."""
    if new.score is not None and not 0 <= new.score <= points:
        raise ValidationError(f"A mark must be from 0 to {points:g}, and {new.score:g} is not.")
    is_unchanged = new.extra_credit == old.extra_credit and not old.is_invalid
    if new.extra_credit and not (0 <= new.extra_credit <= MAX_EXTRA_CREDIT or is_unchanged):
        raise ValidationError(
            f"Extra credit must be from 0 to {MAX_EXTRA_CREDIT:,}, and {new.extra_credit:g} is "
            "not. To deduct points, lower the score."
        )
    score, extra_credit = (
        None if value is None else float(value) for value in (new.score, new.extra_credit)
    )
    rubric = None
    if new.rubric and new.rubric.item_ids:
        item_ids = tuple(sorted(set(new.rubric.item_ids)))
        rubric = RubricSelection(
            item_ids, validate_text(new.rubric.free_text), new.rubric.is_score_typed
        )
    return ManualGrade(score, validate_text(new.comment or "") or None, extra_credit, rubric)


def validate_text(text: str) -> str:
    """Return a comment or reason without NUL characters, which PostgreSQL cannot store."""
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitExceededError(
            f"A comment or reason may have at most {MAX_TEXT_LENGTH:,} characters."
        )
    return text.replace("\0", "")

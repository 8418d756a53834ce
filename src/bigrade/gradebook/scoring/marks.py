"""A stored manual grade with its basis: the automatic result and the points that its author saw."""

import math

from msgspec import Struct, msgpack, structs

from bigrade.gradebook.scoring.manual_grade import (
    MAX_EXTRA_CREDIT,
    NO_MANUAL_GRADE,
    GradeFlag,
    ManualGrade,
)

_CREDIT_TOLERANCE = 1e-6


class SettlementScope(Struct, frozen=True, array_like=True, gc=False):
    """The reasons for review that a settlement covers. The field order is stored."""

    grader_notes: tuple[str, ...]
    grader_version: str | None  # of bigrade, which worded `grader_notes`
    review_reasons: tuple[str, ...] | None  # None if it predates format 5, which recorded none
    was_off_roster: bool = False  # read only if `review_reasons` is None


class MarkBasis(Struct, frozen=True, array_like=True, gc=False):
    """What the author of a manual grade saw. The field order is stored."""

    save_id: str = ""  # identifies the save; a rubric edit, a reweight and an undo preserve it
    seen_credit: float | None = None  # the autograder's, from 0 to 1; None if it gave no score
    max_score: float | None = None  # that `ManualGrade.score` is out of; None if unknown
    # The score as it was entered. Every reweight scales from it, so rounding does not accumulate.
    entered_score: float | None = None
    entered_max_score: float | None = None
    allows_deduction: bool = False  # the negative extra credit predates format 5, and counts
    settlement: SettlementScope | None = None  # only for `WHOLE_SUBMISSION`


NO_BASIS = MarkBasis()


class Mark(Struct, frozen=True, gc=False):
    """A row of the record of manual grades."""

    grade: ManualGrade = NO_MANUAL_GRADE  # without its flag
    basis: MarkBasis = NO_BASIS
    flag: GradeFlag | None = None

    @property
    def flagged_grade(self) -> ManualGrade:
        return structs.replace(self.grade, flag=self.flag) if self.flag else self.grade


NO_MARK = Mark()


class _VerdictCredit(Struct, gc=False):
    credit: float | None


_decode_verdict_credit = msgpack.Decoder(_VerdictCredit).decode


def decode_credit(encoded_verdict: bytes) -> float | None:
    """Return `Verdict.credit`, without decoding the other fields."""
    return _decode_verdict_credit(encoded_verdict).credit


def build_mark(
    grade: ManualGrade, old: Mark, credit: float | None, max_score: float, save_id: str
) -> Mark:
    """Return `grade` as saved over `old` by an author who saw `credit` and `max_score`."""
    entered = grade.score, max_score
    if grade.score == old.grade.score and old.basis.entered_max_score is not None:
        entered = old.basis.entered_score, old.basis.entered_max_score
    allows_deduction = old.basis.allows_deduction and grade.extra_credit == old.grade.extra_credit
    basis = MarkBasis(save_id, credit, max_score, *entered, allows_deduction)
    return update_flag(Mark(grade, basis), credit) if grade != NO_MANUAL_GRADE else NO_MARK


def is_same_save(first: Mark, second: Mark) -> bool:
    """Return whether the marks differ at most by reweights and by edits of their rubric items."""
    first_ids, second_ids = (each.grade.selected_item_ids for each in (first, second))
    return first.basis.save_id == second.basis.save_id and first_ids == second_ids


def update_flag(mark: Mark, credit: float | None) -> Mark:
    """Return `mark` with the flag that it has while its answer's automatic credit is `credit`."""
    max_score = math.inf if mark.basis.max_score is None else mark.basis.max_score
    flag = compute_flag(mark.grade, mark.basis, credit, max_score)
    return mark if flag == mark.flag else Mark(mark.grade, mark.basis, flag)


def compute_flag(
    grade: ManualGrade, basis: MarkBasis, credit: float | None, max_score: float
) -> GradeFlag | None:
    """Return why `grade` needs a TA again, if it does. A comment alone never does."""
    score, extra_credit = grade.score, grade.extra_credit
    if score is not None and not 0 <= score <= max_score:
        return "invalid"
    if extra_credit and not (0 < extra_credit <= MAX_EXTRA_CREDIT or basis.allows_deduction):
        return "invalid"
    if credit == basis.seen_credit or (score is None and not extra_credit):
        return None
    if credit is None or basis.seen_credit is None:
        return "outdated"
    return "outdated" if abs(credit - basis.seen_credit) > _CREDIT_TOLERANCE else None


def describe_flag(
    grade: ManualGrade, basis: MarkBasis, credit: float | None, max_score: float
) -> str:
    """Return the reason for the flag of `grade`, as a phrase that follows "the mark"."""
    if grade.is_outdated:
        seen, current = (
            "no score" if value is None else f"{round(value * max_score, 4):g}"
            for value in (basis.seen_credit, credit)
        )
        return f"is outdated: the grader gave {seen} when it was saved, and gives {current} now"
    if grade.score is not None and not 0 <= grade.score <= max_score:
        return f"is invalid: {_format_value(grade.score)} is not from 0 to {max_score:g}"
    extra_credit = _format_value(grade.extra_credit or 0)
    return f"is invalid: extra credit of {extra_credit} is not from 0 to {MAX_EXTRA_CREDIT:,}"


def _format_value(value: float) -> str:
    return f"{value:g}" if math.isfinite(value) else "infinity or NaN"

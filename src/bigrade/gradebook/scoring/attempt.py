"""An attempt and the summary of its result, as the scoring rules read them."""

from datetime import datetime

from msgspec import Struct

from bigrade.models.result import AnswerStatus, SubmissionStatus, WorkStatus


class AnswerSummary(Struct, frozen=True, array_like=True, gc=False):
    """The part of a question's result that its score depends on. The field order is stored."""

    status: AnswerStatus
    credit: float | None
    hint: str | None
    answer_hash: str  # identifies the answer's text, to which a manual grade belongs


class ResultSummary(Struct, frozen=True, array_like=True, gc=False):
    """The part of a `Result` that is stored in the attempt's row. The field order is stored."""

    status: SubmissionStatus
    notes: tuple[str, ...]
    answers: dict[str, AnswerSummary]
    work_status: WorkStatus | None = None


class Attempt(Struct, frozen=True, gc=False):
    """One stored submission. `submitted_at` and `digest` appear on the student's receipt."""

    id: int
    assignment: str
    student: str
    digest: str
    directory_name: str  # in submitted/; it may differ from `student` in case or padding
    submitted_at: datetime | None  # None if timestamp.txt is absent or invalid
    timestamp_error: str | None = None  # why timestamp.txt is invalid
    receipt_text: str | None = None  # the remarks on the receipt, one a line
    is_blank_or_unreadable: bool = False  # exempts it from the early-results quota
    is_reported_late: bool | None = None  # by the LMS that it came from; None if that said nothing
    spec_digest: str | None = None  # this and the following fields are None until it is graded
    grader_version: str | None = None
    result_id: str | None = None
    summary: ResultSummary | None = None

"""Selects the attempts that may count. One with nothing to grade never displaces one that has."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bigrade.course import LatePolicy
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.scoring.attempt import Attempt, ResultSummary
from bigrade.gradebook.scoring.attempt_choice import AttemptChoice
from bigrade.gradebook.scoring.late_policy import compute_lateness
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.work import StudentWork
from bigrade.models.phrases import format_truncated_list
from bigrade.models.result import WorkStatus

_EMPTY_ANSWER_HASH = compute_short_hash("")
_UPGRADE_EXPLANATION = "a total published before an upgrade depends on it"


class Selection(Struct, frozen=True, gc=False):
    candidates: Sequence[Attempt]  # the highest total wins, and a tie goes to the first
    review_reasons: Sequence[str] = ()  # why a person must confirm the attempt that counts
    explanation: str | None = None  # why the late policy alone does not decide
    warning: str | None = None  # what staff should check; it does not hold the total


def get_work_status(attempt: Attempt) -> WorkStatus:
    """Classify `attempt` by its result or, until it is graded, by its inspection on arrival."""
    if not (summary := attempt.summary):
        return "possible" if attempt.is_blank_or_unreadable else "found"
    return summary.work_status or _infer_work_status(attempt, summary)


def has_work(attempt: Attempt) -> bool:
    """Return whether `attempt` has anything to grade. One not yet examined is assumed to."""
    return get_work_status(attempt) == "found"


def find_chosen_attempt(
    choice: AttemptChoice | None, attempts: Sequence[Attempt]
) -> Attempt | None:
    """Return the one of `attempts` that staff chose in `choice`."""
    if choice is None:
        return None
    matches = [each for each in attempts if each.digest == choice.digest]
    return min(matches, key=lambda each: each.id != choice.attempt_id, default=None)


def is_kept_by_upgrade(grade: AssignmentGrade) -> bool:
    """Return whether a choice from an upgrade decides which attempt counts for `grade`."""
    return any(note.endswith(_UPGRADE_EXPLANATION) for note in grade.notes)


def select_attempts(
    work: StudentWork, due: datetime | None, policy: LatePolicy, slip_days: int
) -> Selection:
    """Return the attempts of `work` that may count. It must have at least one."""
    if len(work.attempts) == 1:
        return Selection(work.attempts)
    return _Selector(work, due, policy, slip_days).build_selection()


def list_selection_notes(work: StudentWork, selection: Selection, counting: Attempt) -> list[str]:
    """Return the notes on which attempt `counting` is, and why."""
    attempts = work.attempts
    if len(attempts) == 1:
        return []
    notes = []
    if selection.explanation or counting.digest != attempts[-1].digest:
        note = f"attempt {attempts.index(counting) + 1} of {len(attempts)} counts"
        notes.append(f"{note}: {selection.explanation}" if selection.explanation else note)
    if selection.warning:
        notes.append(selection.warning)
    return notes + _describe_lost_answers(attempts, counting)


class _Selector:
    def __init__(
        self, work: StudentWork, due: datetime | None, policy: LatePolicy, slip_days: int
    ) -> None:
        self.work, self.policy = work, policy
        self.attempts = work.attempts  # by submission time, if all have one
        if all(each.submitted_at for each in self.attempts):
            self.attempts = sorted(self.attempts, key=lambda each: each.submitted_at or 0)
        self.lateness = {
            each.id: compute_lateness(each.submitted_at, due, policy, slip_days)
            for each in self.attempts
        }
        self.statuses = {each.id: self._classify_attempt(each) for each in self.attempts}

    def build_selection(self) -> Selection:
        choice = self.work.choice
        if choice and (chosen := find_chosen_attempt(choice, self.attempts)):
            return self._build_chosen_selection(choice, chosen)
        eligible = (
            self._filter_attempts(self.attempts, "found")
            or self._filter_attempts(self.attempts, "possible")
            or self.attempts
        )
        candidates, reasons = self._apply_policy(eligible), self._list_directory_conflicts()
        if len(eligible) == len(self.attempts):
            return Selection(candidates, reasons)
        if choice and choice.is_from_upgrade and (kept := self._keep_published(choice, candidates)):
            return kept
        displacing = self._apply_policy(self.attempts)
        first_index = min(map(self.attempts.index, candidates))
        skipped = [
            each
            for index, each in enumerate(self.attempts)
            if each not in eligible and (index > first_index or each in displacing)
        ]
        if not skipped:
            return Selection(candidates, reasons)
        unread = self._filter_attempts(skipped, "possible")
        before_cutoff = [each for each in unread if not self.lateness[each.id].is_past_cutoff]
        if before_cutoff and self.lateness[candidates[0].id].is_past_cutoff:
            reasons.append(f"{self._format_numbers(before_cutoff)} came before the cut-off")
        verb = "has" if len(skipped) == 1 else "have"
        explanation = f"{self._format_numbers(skipped)} {verb} nothing to grade"
        return Selection(candidates, reasons, explanation, self._describe_unread(unread))

    def _build_chosen_selection(self, choice: AttemptChoice, chosen: Attempt) -> Selection:
        unseen = [each for each in self.attempts if each.digest not in choice.seen_digests]
        reasons = [
            f"{self._format_numbers([each])} arrived after staff chose the attempt that counts"
            for each in self._filter_attempts(unseen, "found")
        ]
        warning = self._describe_unread(self._filter_attempts(unseen, "possible"))
        return Selection([chosen], reasons, "staff chose it", warning)

    def _keep_published(
        self, choice: AttemptChoice, candidates: Sequence[Attempt]
    ) -> Selection | None:
        """Return the selection as it was published, unless it is `candidates` or is superseded."""
        seen = [each for each in self.attempts if each.digest in choice.seen_digests]
        unseen = [each for each in self.attempts if each not in seen]
        if not seen or self._filter_attempts(unseen, "found"):
            return None
        published = self._apply_policy(seen)
        if choice.kind == "upgrade_slip_days":
            groups = published, candidates
            before, after = ({self.lateness[each.id].slip_days for each in g} for g in groups)
            if before == after:
                return None
        displaced = [each for each in candidates if each not in published]
        if not (
            displaced or any(_has_credit(each) for each in published if each not in candidates)
        ):
            return None
        warning = "an attempt with nothing to grade displaced "
        warning += self._format_numbers(displaced or candidates)
        return Selection(published, self._list_directory_conflicts(), _UPGRADE_EXPLANATION, warning)

    def _apply_policy(self, attempts: Sequence[Attempt]) -> Sequence[Attempt]:
        on_time = [each for each in attempts if not self._is_late(each)]
        late = [
            each
            for each in attempts
            if self._is_late(each) and not self.lateness[each.id].is_past_cutoff
        ]
        match self.policy.attempt:
            case "better":
                candidates = on_time[-1:] + late[-1:]
            case "last":
                candidates = late[-1:] or on_time[-1:]
            case "last_on_time":
                candidates = on_time[-1:] or late[-1:]
            case "best":
                candidates = on_time[::-1] + late
        return candidates or attempts[-1:]

    def _is_late(self, attempt: Attempt) -> bool:
        """With "last_on_time", one that an LMS reported as late stays a candidate, and is held."""
        if attempt.submitted_at is None and attempt.is_reported_late:
            return self.policy.attempt != "last_on_time"
        return self.lateness[attempt.id].days > 0

    def _classify_attempt(self, attempt: Attempt) -> WorkStatus:
        """An attempt that a person has read and given points to has work, such as a PDF."""
        status = get_work_status(attempt)
        if status == "possible" and self.work.manual_grades:
            answer_hash = compute_short_hash(attempt.digest)
            for (_, marked_hash), grade in self.work.manual_grades.items():
                if marked_hash == answer_hash and grade.score:
                    return "found"
        return status

    def _filter_attempts(self, attempts: Sequence[Attempt], status: WorkStatus) -> list[Attempt]:
        return [each for each in attempts if self.statuses[each.id] == status]

    def _describe_unread(self, attempts: Sequence[Attempt]) -> str | None:
        if graded := [each for each in attempts if each.summary]:
            return f"{self._format_numbers(graded)} may contain work that could not be read"
        return None

    def _format_numbers(self, attempts: Sequence[Attempt]) -> str:
        numbers = sorted(self.work.attempts.index(each) + 1 for each in attempts)
        noun = "attempt" if len(numbers) == 1 else "attempts"
        return f"{noun} {format_truncated_list(list(map(str, numbers)))}"

    def _list_directory_conflicts(self) -> list[str]:
        by_directory = {each.directory_name: each for each in self.work.attempts}
        if len(by_directory) == 1:
            return []
        rivals = self._filter_attempts(list(by_directory.values()), "found")
        times = {each.submitted_at for each in rivals} - {None}
        if len(times) < len(rivals) and len({each.digest for each in rivals}) > 1:
            names = " and ".join(f"submitted/{each.directory_name}" for each in rivals)
            return [f"{names} differ, and neither is known to be later"]
        return []


def _has_credit(attempt: Attempt) -> bool:
    """An attempt with nothing to grade has credit where a stub passes a test."""
    return (
        any(each.credit for each in attempt.summary.answers.values()) if attempt.summary else False
    )


def _list_answered_questions(attempt: Attempt) -> set[str]:
    """An answer that could not be extracted has the hash of the attempt's digest."""
    blank_hashes = _EMPTY_ANSWER_HASH, compute_short_hash(attempt.digest)
    return {
        question
        for question, answer in (attempt.summary.answers if attempt.summary else {}).items()
        if answer.status != "unanswered" and answer.answer_hash not in blank_hashes
    }


def _infer_work_status(attempt: Attempt, summary: ResultSummary) -> WorkStatus:
    """Classify a result that has no `work_status`: an old one, or one whose worker failed."""
    if _list_answered_questions(attempt):
        return "found"
    statuses = {answer.status for answer in summary.answers.values()}
    if statuses == {"unanswered"}:
        return "none" if summary.status == "graded" else "possible"
    if summary.status == "unreadable" or "unanswered" in statuses or attempt.is_blank_or_unreadable:
        return "possible"
    # What remains is another assignment's notebook, or an assignment without answer cells.
    is_foreign = any("holds none of this notebook's questions" in note for note in summary.notes)
    return "possible" if is_foreign and statuses == {"manual"} else "found"


def _describe_lost_answers(attempts: Sequence[Attempt], counting: Attempt) -> list[str]:
    """If `counting` needs review, as when it lacks a notebook, name one with other answers."""
    if not counting.summary or counting.summary.status == "graded":
        return []
    answered = _list_answered_questions(counting)
    for number, attempt in reversed(list(enumerate(attempts, 1))):
        if lost := sorted(_list_answered_questions(attempt) - answered):
            return [
                f"attempt {number} answers {format_truncated_list(lost)}, and this one does not"
            ]
    return []

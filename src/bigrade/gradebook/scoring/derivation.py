"""Derives a student's assignment grade from their attempts, manual grades and deadline."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bigrade.course import LatePolicy
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.attempt_selection import list_selection_notes, select_attempts
from bigrade.gradebook.scoring.group_mark import list_offer_notes
from bigrade.gradebook.scoring.late_policy import (
    Lateness,
    compute_lateness,
    compute_penalty,
    get_first_submission_time,
)
from bigrade.gradebook.scoring.manual_grade import NO_MANUAL_GRADE, ManualGrade
from bigrade.gradebook.scoring.mark_rules import (
    assess_flagged_grades,
    check_settlement,
    select_manual_grades,
)
from bigrade.gradebook.scoring.scores import AssignmentGrade, GradeStatus, compute_score
from bigrade.gradebook.scoring.staleness import describe_staleness
from bigrade.gradebook.scoring.unknown_lateness import list_lateness_reasons
from bigrade.gradebook.scoring.work import StudentWork
from bigrade.models.phrases import format_count
from bigrade.notebook.template import Question


class _Candidate(Struct, gc=False):
    """The grade that a student would get if `attempt` counted."""

    attempt: Attempt
    status: GradeStatus
    notes: list[str]
    manual_grades: dict[str, ManualGrade]  # by question
    submitted_at: datetime | None
    lateness: Lateness
    known_score: float = 0  # before the late penalty
    unscored_count: int = 0
    unscored_points: float = 0
    withheld_points: float = 0  # by outdated marks that are below the automatic score
    review_reasons: tuple[str, ...] = ()


class AssignmentScorer:
    """Applies one assignment's questions, due date and late policy to each student's work."""

    def __init__(
        self,
        assignment: str,
        questions: Sequence[Question],
        due: datetime | None,
        policy: LatePolicy,
        spec_digest: str | None = None,
    ) -> None:
        """A result that a spec other than `spec_digest` graded is stale, unless that is None."""
        self.spec_digest = spec_digest
        self.assignment = assignment
        self.questions = questions
        self.due = due
        self.policy = policy
        self.points = {question.id: question.points for question in questions}
        self.max_score = round(sum(self.points.values()), 4)

    def compute_grade(self, work: StudentWork, slip_days_left: int) -> AssignmentGrade:
        """Return the grade for `work`. `slip_days_left` is the balance before this assignment."""
        due = self.due
        if has_extension := bool(due and work.extended_due and work.extended_due > due):
            due = work.extended_due
        status: GradeStatus = "excused" if work.is_excused else "missing"
        if not work.attempts:
            notes: tuple[str, ...] = ()
            if is_held := status == "missing" and work.has_nbgrader_submission:
                status, notes = "pending", ("only nbgrader has graded it: run `bigrade grade`",)
            return AssignmentGrade(
                work.student, self.assignment, status, self.max_score, due, has_extension,
                slip_days_left, is_held=is_held, notes=notes,
            )  # fmt: skip
        selection = select_attempts(work, due, self.policy, slip_days_left)
        candidates = [
            self._build_candidate(work, attempt, due, slip_days_left, selection.review_reasons)
            for attempt in selection.candidates
        ]
        # Ranking by upper bound keeps an attempt that could still win in front until it is graded.
        best = candidates[0]
        if len(candidates) > 1:
            best = max(candidates, key=self._compute_upper_bound)
        score, is_held, is_stale, penalty = None, False, False, 0.0
        if status != "excused":
            status = best.status
            slip_days_left -= best.lateness.slip_days
            is_held = status != "graded" or best.unscored_count > 0 or best.withheld_points > 0
            if best.attempt.summary and not (is_held and best.unscored_count == len(self.points)):
                penalty = compute_penalty(best.known_score, best.lateness.penalty_fraction)
                score = round(max(0.0, best.known_score - penalty), 4)
            if work.open_offers and (reasons := list_offer_notes(work.open_offers, best.attempt)):
                is_held = True
                best.notes += reasons
            if is_stale := self._has_stale_result(work, selection.candidates):
                is_held = True
                best.notes.append(describe_staleness(self.spec_digest))
            best.notes += _describe_timing(best, due)
            best.notes += list_selection_notes(work, selection, best.attempt)
        return AssignmentGrade(
            work.student, self.assignment, status, self.max_score, due, has_extension,
            slip_days_left, score, is_held, tuple(best.notes), best.attempt, best.submitted_at,
            best.lateness, penalty, self.questions, best.manual_grades, is_stale,
            possible_slip_days=_list_possible_slip_days(work, candidates, is_stale),
            selection_warning=selection.warning, review_reasons=best.review_reasons,
        )  # fmt: skip

    def _has_stale_result(self, work: StudentWork, candidates: Sequence[Attempt]) -> bool:
        """Earlier copies count too, or the same files again would apply an unconfirmed regrade."""
        if self.spec_digest is None:
            return False
        return any(
            attempt.spec_digest not in (None, self.spec_digest)
            and any(attempt.digest == candidate.digest for candidate in candidates)
            for attempt in work.attempts
        )

    def _build_candidate(
        self,
        work: StudentWork,
        attempt: Attempt,
        due: datetime | None,
        slip_days_left: int,
        selection_reasons: Sequence[str],
    ) -> _Candidate:
        submitted_at = get_first_submission_time(attempt, work.attempts)
        lateness = compute_lateness(submitted_at, due, self.policy, slip_days_left)
        if not (summary := attempt.summary):
            notes = ["it has not been graded yet"]
            return _Candidate(attempt, "pending", notes, {}, submitted_at, lateness)
        manual_grades = select_manual_grades(work, summary, self.points)
        candidate = _Candidate(
            attempt, summary.status, list(summary.notes), manual_grades, submitted_at, lateness
        )
        # The reasons for `needs_review` that the autograder cannot know.
        review_reasons = [f"{work.student} is not on the roster"] if work.is_off_roster else []
        review_reasons += selection_reasons
        review_reasons += list_lateness_reasons(work, attempt, due, self.policy)
        if review_reasons:
            candidate.review_reasons = tuple(review_reasons)
            candidate.notes += review_reasons
            if candidate.status == "graded":
                candidate.status = "needs_review"
        if candidate.status != "graded":
            is_settled, notes = check_settlement(work, attempt, review_reasons)
            candidate.notes += notes
            if is_settled:
                candidate.status = "graded"
        if manual_grades:
            notes, candidate.withheld_points = assess_flagged_grades(
                work, summary, manual_grades, self.points
            )
            candidate.notes += notes
        self._sum_scores(candidate)
        return candidate

    def _sum_scores(self, candidate: _Candidate) -> None:
        assert candidate.attempt.summary
        answers, manual_grades = candidate.attempt.summary.answers, candidate.manual_grades
        for question, points in self.points.items():
            answer = answers.get(question)
            if answer is None:
                candidate.status = "pending"
                candidate.notes.append(f"{question} was added after grading: run `bigrade grade`")
            elif answer.credit == 1 and question not in manual_grades:  # fast path
                candidate.known_score += points
            else:
                manual_grade = manual_grades.get(question, NO_MANUAL_GRADE)
                if (score := compute_score(points, answer.credit, manual_grade)) is None:
                    candidate.unscored_count += 1
                    candidate.unscored_points += points
                else:
                    candidate.known_score += score

    def _compute_upper_bound(self, candidate: _Candidate) -> float:
        """Return the highest total that `candidate` can reach once all of it is graded."""
        upper_bound = candidate.known_score + candidate.unscored_points + candidate.withheld_points
        if candidate.status != "graded":
            upper_bound = max(upper_bound, self.max_score)
        return round(upper_bound * (1 - candidate.lateness.penalty_fraction), 4)


def _list_possible_slip_days(
    work: StudentWork, candidates: Sequence[_Candidate], is_stale: bool
) -> Sequence[int]:
    """Return the slip days that `work` may spend, if the grader has yet to decide between them."""
    if len(work.attempts) == 1:
        return ()
    options = [each.lateness.slip_days for each in candidates]
    if not all(each.attempt.summary for each in candidates):
        return [0, *options]  # a new attempt may turn out to have nothing to grade
    return options if is_stale else ()


def _describe_timing(best: _Candidate, due: datetime | None) -> list[str]:
    """Return the notes on the lateness of `best`."""
    notes, attempt, lateness = [], best.attempt, best.lateness
    if best.submitted_at is None and attempt.is_reported_late:
        notes.append("the LMS reported it as late, without a time")
    elif best.submitted_at is None and (due or attempt.timestamp_error):
        reason = attempt.timestamp_error or "there is no timestamp.txt"
        notes.append(f"its time is unknown ({reason}), so it is not late")
    if lateness.is_past_cutoff:
        notes.append("it came after the cut-off, so it earns nothing")
    elif lateness.penalty_fraction or lateness.slip_days:
        note = f"{format_count(lateness.days, 'day')} late"
        if lateness.slip_days:
            note += f", with {format_count(lateness.slip_days, 'slip day')}"
        notes.append(f"{note}: {lateness.penalty_fraction * 100:g}% off")
    return notes

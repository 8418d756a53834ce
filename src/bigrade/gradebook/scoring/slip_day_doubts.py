"""Holds a total whose slip days depend on an earlier assignment that is not decided yet."""

from msgspec import structs

from bigrade.course import LatePolicy
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.unknown_lateness import is_awaiting_time


class SlipDayDoubts:
    """Pass each student's grades to `hold_if_in_doubt` in order of due date."""

    def __init__(self, policy: LatePolicy) -> None:
        has_cost = policy.percent_per_day or policy.cutoff_days is not None
        self._is_enabled = bool(policy.slip_days and has_cost)
        self._undated_assignments: dict[str, str] = {}  # by student
        # By student: the first assignment that awaits the grader, and how far that and later ones
        # can lower and raise the balance.
        self._ungraded_assignments: dict[str, tuple[str, int, int]] = {}

    def hold_if_in_doubt(self, grade: AssignmentGrade, is_shown: bool) -> AssignmentGrade:
        """Return `grade`, held if need be. A pending regrade does not hold one that `is_shown`."""
        if not self._is_enabled or grade.status == "excused":
            return grade
        note = self._check_undated(grade)
        if (ungraded_note := self._check_ungraded(grade)) and not is_shown:
            note = note or ungraded_note
        return structs.replace(grade, is_held=True, notes=(*grade.notes, note)) if note else grade

    def _check_undated(self, grade: AssignmentGrade) -> str | None:
        if is_awaiting_time(grade):
            self._undated_assignments.setdefault(grade.student, grade.assignment)
        earlier = self._undated_assignments.get(grade.student)
        if earlier and grade.lateness.slip_days:
            return f"its slip days depend on the unknown time of {earlier}"
        return None

    def _check_ungraded(self, grade: AssignmentGrade) -> str | None:
        days, spent = grade.lateness.days, grade.lateness.slip_days
        no_doubt = grade.assignment, 0, 0
        earlier, decrease, increase = self._ungraded_assignments.get(grade.student, no_doubt)
        if options := grade.possible_slip_days:
            self._ungraded_assignments[grade.student] = (
                earlier,
                decrease + max(options) - spent,
                increase + spent - min(options),
            )
        balance = grade.slip_days_left + spent
        if min(days, max(0, balance - decrease)) != min(days, balance + increase):
            return f"its slip days depend on work for {earlier} that has yet to be graded again"
        return None

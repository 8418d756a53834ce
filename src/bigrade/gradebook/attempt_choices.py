"""Lets staff choose which attempt counts, in place of the late policy."""

from collections.abc import Sequence
from datetime import UTC, datetime

from bigrade.gradebook.assignment_removal import require_active_assignment
from bigrade.gradebook.attempts import load_attempts
from bigrade.gradebook.choice_loading import load_attempt_choices
from bigrade.gradebook.choice_tables import attempt_choice
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.score_recording import track_score_changes
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.attempt_choice import AttemptChoice
from bigrade.gradebook.scoring.manual_grade import validate_text
from bigrade.gradebook.students import resolve_student_ids
from bigrade.models.errors import ConflictError, NotFoundError, ValidationError
from bigrade.models.phrases import format_count


class ChoiceConflictError(ConflictError):
    """An attempt arrived, or a colleague chose one, after the actor loaded the attempts."""


def compute_choice_version(attempts: Sequence[Attempt], choices: Sequence[AttemptChoice]) -> str:
    """Return the token for `choose_attempt(expected_version=...)`."""
    return compute_short_hash(f"{[each.digest for each in attempts]} {len(choices)}")


def choose_attempt(
    gradebook: Gradebook,
    assignment: str,
    student: str,
    number: int | None,
    *,
    actor: str,
    reason: str,
    expected_version: str | None = None,
) -> None:
    """Make attempt `number`, from 1, count. If it is None, let the late policy decide again.

    The choice covers the attempts that are recorded now.
    """
    reason = validate_text(reason).strip()
    cause = f"chose attempt {number}" if number else "cleared the choice of attempt"
    with track_score_changes(cause, actor), gradebook.write_transaction() as connection:
        require_active_assignment(gradebook, assignment)
        students = list(resolve_student_ids(gradebook, [student]).values())
        if not (attempts := load_attempts(gradebook, assignment, students)):
            raise NotFoundError(f"{student!r} has no attempt at {assignment}.")
        choices = load_attempt_choices(connection, assignment, students)
        if expected_version not in (None, compute_choice_version(attempts, choices)):
            raise ChoiceConflictError(
                "Nothing was saved: another attempt arrived, or a colleague chose one, after you "
                "loaded the page. Check the attempts and choose again."
            )
        chosen = None
        if number is None:
            if not choices or choices[-1].kind == "cleared":
                raise ConflictError("No attempt is chosen, so there is no choice to clear.")
        elif not 1 <= number <= len(attempts):
            count = format_count(len(attempts), "attempt")
            raise NotFoundError(f"There is no attempt {number}: the student has {count}.")
        elif not reason:
            raise ValidationError(f"Give a reason why attempt {number} should count.")
        else:
            chosen = attempts[number - 1]
        row = {
            "assignment": assignment,
            "student": students[0],
            "kind": "chosen" if chosen else "cleared",
            "attempt_id": chosen and chosen.id,
            "digest": chosen and chosen.digest,
            "seen_digests": sorted({each.digest for each in attempts}),
            "actor": actor,
            "reason": reason,
            "time": datetime.now(UTC),
        }
        connection.execute(attempt_choice.insert(), row)
        update_nbgrader_projection(gradebook, assignment, students)

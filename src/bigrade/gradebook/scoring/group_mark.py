"""A group's mark as a decision about a behaviour, and its offer to other answers that have it."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from msgspec import Struct

from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.manual_grade import ManualGrade
from bigrade.models.result import AnswerStatus, BehaviourFingerprint


class Behaviour(Struct, frozen=True, gc=False):
    """The fields of a `Verdict` that define a group. An encoded verdict decodes as one."""

    status: AnswerStatus
    credit: float | None
    fingerprint: BehaviourFingerprint = msgspec.field(
        default=BehaviourFingerprint(), name="behaviour"
    )

    @property
    def outcome(self) -> tuple[AnswerStatus, float | None]:
        return self.status, self.credit

    def matches(self, other: "Behaviour") -> bool:
        return self.outcome == other.outcome and self.fingerprint.matches(other.fingerprint)


class GroupMark(Struct, frozen=True):
    id: str  # of the action that marked the members
    offer_id: str  # the `id` of the mark whose offer this one applied, or else its own
    question: str
    actor: str
    time: datetime
    points: float  # of the question, when `manual_grade` was given
    manual_grade: ManualGrade
    # For a mark from before offers existed, the last attempt stored then. It holds none of those.
    last_exempt_attempt_id: int
    behaviours: list[Behaviour]  # as it was marked, and then as regrades changed it

    def covers(self, behaviour: Behaviour) -> bool:
        return any(map(behaviour.matches, self.behaviours))


class Offer(Struct, frozen=True, gc=False):
    """A group's mark, offered to an answer that has the behaviour and lacks the mark."""

    mark: GroupMark
    manual_grade: ManualGrade  # for the current points and rubric
    answer_hash: str
    behaviour: Behaviour
    decline_key: str  # the `DecisionSubject.key` under which a TA keeps the answer's score
    is_declined: bool
    changes_score: bool


def list_offer_notes(open_offers: Iterable[Offer], attempt: Attempt) -> list[str]:
    """Return a note for each of `open_offers` that holds the total when `attempt` counts."""
    answers = attempt.summary.answers if attempt.summary else {}
    return [
        f"answers to {offer.mark.question} like this one were marked as a group: "
        "apply or decline that mark in Review"
        for offer in open_offers
        if offer.changes_score
        and attempt.id > offer.mark.last_exempt_attempt_id
        and (answer := answers.get(offer.mark.question))
        and answer.answer_hash == offer.answer_hash
        and (answer.status, answer.credit) == offer.behaviour.outcome
    ]

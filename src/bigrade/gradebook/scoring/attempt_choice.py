"""A recorded decision on which of a student's attempts counts."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

# "upgrade" keeps a total that was published when attempts with nothing to grade could count.
# "upgrade_slip_days" keeps the slip days that such an attempt took from a later, published total.
ChoiceKind = Literal["chosen", "cleared", "upgrade", "upgrade_slip_days"]


class AttemptChoice(Struct, frozen=True, gc=False):
    """One row of `bigrade_attempt_choice`. A student's latest row is in force."""

    id: int
    assignment: str
    student: str
    kind: ChoiceKind
    attempt_id: int | None  # this and `digest` are None unless `kind` is "chosen"
    digest: str | None  # the choice holds for another attempt with these files
    seen_digests: list[str]  # of the attempts that the choice covers
    actor: str
    reason: str
    time: datetime

    @property
    def is_from_upgrade(self) -> bool:
        return self.kind in ("upgrade", "upgrade_slip_days")

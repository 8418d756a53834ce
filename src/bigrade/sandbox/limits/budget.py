"""Time limits for a submission and for each of its cells and questions."""

from dataclasses import dataclass

from bigrade.sandbox.errors import ProcessStoppedError


class SubmissionTimeoutError(Exception):
    """The submission has exceeded its total time limit, so the rest of it cannot be graded."""


@dataclass
class TimeBudget:
    """The time limit of a cell or question or, if it has no `parent`, of a submission."""

    limit_seconds: float
    parent: "TimeBudget | None" = None
    spent_seconds: float = 0

    def charge_seconds(self, seconds: float) -> None:
        """Add `seconds` to this budget and to `parent`, and raise if either is exceeded."""
        self.spent_seconds += seconds
        if self.parent:
            self.parent.charge_seconds(seconds)
        if self.spent_seconds > self.limit_seconds:
            if not self.parent:
                raise SubmissionTimeoutError
            message = f"timed out: it ran past the limit of {self.limit_seconds:g} s"
            raise ProcessStoppedError("timeout", message)

"""Errors that the user can correct. Commands and pages show their messages unchanged."""


class BigradeError(Exception):
    """The base class. The message names the cause."""


class ValidationError(BigradeError):
    """An argument, form field or file is malformed."""


class NotFoundError(BigradeError):
    """A named assignment, student, question or file does not exist."""


class ConflictError(BigradeError):
    """The operation is not valid in the current state, or the state changed concurrently."""


class PermissionDeniedError(BigradeError):
    """The user's role does not allow the operation."""


class LimitExceededError(BigradeError):
    """An input exceeds a documented limit of size, count or rate."""


class ConfigurationError(BigradeError):
    """A setting or the machine's set-up is invalid."""


class DatabaseError(BigradeError):
    """The database is unreachable, locked, full or damaged. The transaction was rolled back."""


class GradingError(BigradeError):
    """The graders, a worker or a sandbox failed, so no result could be produced."""

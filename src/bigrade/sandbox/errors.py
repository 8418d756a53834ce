"""The errors that the grader raises when a sandbox cannot start or its process stops."""

from bigrade.models.errors import ConfigurationError
from bigrade.sandbox.protocol.messages import StopKind


class ProcessStoppedError(Exception):
    """A sandbox's process exited or was killed. The message completes "Your code ..."."""

    def __init__(self, kind: StopKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.progress_index = 0  # of the statement or call that was running


def create_malformed_reply_error() -> ProcessStoppedError:
    return ProcessStoppedError("crash", "sent the grader a malformed reply")


def create_setup_error(reason: str) -> ConfigurationError:
    return ConfigurationError(f"The sandbox cannot be set up, so nothing is graded. {reason}")

"""The messages between the grader and a sandbox's process. Each frame starts with its length."""

import re
import struct
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from bigrade.sandbox.protocol.outputs import MAX_OUTPUTS, Output

UINT32 = struct.Struct("<I")  # a frame's length prefix, and the content of the progress file
MAX_FRAME_BYTES = 32 << 20
MAX_CALLS = 10_000
MAX_TEXT_LENGTH = 2000
MAX_SUBJECT_LENGTH = 80
MAX_SYMPTOMS = 50
MAX_ORIGINS = 20

BoundedText = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
StopKind = Literal["timeout", "crash", "limit"]
RootCauseKind = Literal["missing_package", "missing_program", "refused_call", "disk_full", StopKind]
SymptomKind = Literal["stderr", "library_stderr", "process_stderr", "test_runner", "exit_status"]

_TRACEBACK = re.compile(r"Traceback \(most recent|^\w*Error\b|^FAILED\b", re.MULTILINE)


def truncate_text(text: object) -> str:
    """Return `text` as a valid `BoundedText`."""
    return str(text)[:MAX_TEXT_LENGTH].encode(errors="replace").decode()


class RootCause(Struct, frozen=True):
    """Why code failed, where that is the machine, the sandbox or a cell that was stopped."""

    kind: RootCauseKind
    subject: Annotated[str, Meta(max_length=MAX_SUBJECT_LENGTH)] = ""  # such as a package's name

    @property
    def is_stop(self) -> bool:
        return self.kind in ("timeout", "crash", "limit")


class Symptom(Struct, frozen=True):
    """A sign of failure that a test cell produced without raising an exception."""

    kind: SymptomKind
    text: BoundedText
    site: BoundedText = ""  # the line that wrote `text`
    # The cells and files on the stack.
    origins: Annotated[tuple[BoundedText, ...], Meta(max_length=MAX_ORIGINS)] = ()

    def is_printed_failure(self) -> bool:
        return self.kind == "test_runner" or bool(_TRACEBACK.search(self.text))


class Failure(Struct, frozen=True):
    """An exception in the student's code."""

    kind: BoundedText  # the name of its class
    message: BoundedText = ""
    traceback_lines: BoundedText = ""  # the student's own lines in the traceback
    missing_module: BoundedText = ""  # of a ModuleNotFoundError
    stop_kind: RootCauseKind | None = None  # set if the process was stopped and raised nothing

    def __str__(self) -> str:
        headline = f"{self.kind}: {self.message}" if self.message else self.kind
        return f"{headline}\n{self.traceback_lines}".rstrip()


class CallOutcome(Struct, frozen=True, array_like=True):
    """An encoded value, or the failure that prevented it."""

    value: bytes = b""
    failure: Failure | None = None
    has_changed_arguments: bool = False
    root_cause: RootCause | None = None


class Message(Struct, frozen=True, tag=True, array_like=True):
    pass


class RunCell(Message, frozen=True):
    """Run a cell, or its first `statement_count` statements if `stop_cause` stopped it before."""

    source: str
    label: str
    statement_count: int | None = None
    stop_cause: RootCause | None = None
    is_test: bool = False


class CompileCells(Message, frozen=True):
    """Compile `cells` before the first fork, after which the compiler's pages would be copied."""

    cells: list[RunCell]


class ReadVariables(Message, frozen=True):
    names: tuple[str, ...]


class ForkSnapshot(Message, frozen=True):
    """Fork a process that serves calls on the socket whose descriptor follows this message."""


class EnterCallMode(Message, frozen=True):
    """Serve calls without a fork, in the state that a snapshot would have."""


class CallFunction(Message, frozen=True):
    """Call the function `name` on each encoded tuple of arguments in `cases`."""

    name: str
    cases: list[bytes]
    check_arguments: bool = False  # whether to report progress, and arguments that were mutated
    # The functions that the grader computes during the call, each with its parameter names.
    callbacks: dict[str, tuple[str, ...]] = {}


class CallPickled(Message, frozen=True):
    """Call one of the course's functions, in a sandbox that runs no student code."""

    key: int
    pickle: bytes | None  # sent with the first call for each `key`
    arguments: bytes  # an encoded (args, kwargs)


class CallbackReply(Message, frozen=True):
    """The grader's reply to a `CallbackRequest`."""

    outcome: CallOutcome


class ProcessReady(Message, frozen=True):
    pid: int
    error_message: BoundedText = ""


class CellResult(Message, frozen=True):
    outputs: Annotated[list[Output], Meta(max_length=MAX_OUTPUTS)] = []
    failure: Failure | None = None
    number: float | None = None  # the cell's last expression, which nbgrader reads as a score
    is_plain_number: bool = False  # whether it displays as `0.5` does, and not as `Fraction(1, 2)`
    symptoms: Annotated[list[Symptom], Meta(max_length=MAX_SYMPTOMS)] = []
    root_cause: RootCause | None = None


class CallReply(Message, frozen=True):
    outcomes: Annotated[list[CallOutcome], Meta(max_length=MAX_CALLS)]


class CallbackRequest(Message, frozen=True):
    name: BoundedText
    arguments: bytes | None  # an encoded (args, kwargs); None if they could not be translated


Request = (
    RunCell
    | CompileCells
    | ReadVariables
    | ForkSnapshot
    | EnterCallMode
    | CallFunction
    | CallPickled
    | CallbackReply
)
Reply = ProcessReady | CellResult | CallReply | CallbackRequest

UNDEFINED_NAME_FAILURE = Failure("NameError", "the notebook does not define this name")

decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode
_encode = msgspec.msgpack.Encoder().encode


def encode_frame(message: Message) -> bytes:
    body = _encode(message)
    return UINT32.pack(len(body)) + body

"""Messages between the grader, its fork server and the supervisor. None holds student data."""

import msgspec
from msgspec import Struct

MAX_CONTROL_BYTES = 1 << 16
KERNEL_FILES_HIDDEN = "--kernel-files-hidden"  # on the fork server's command line


class ControlMessage(Struct, frozen=True, tag=True, array_like=True):
    pass


class ServerSetup(ControlMessage, frozen=True):
    """The grader's first message. None of it is secret."""

    memory_mb: int
    disk_mb: int
    output_kb: int
    preload: tuple[str, ...]
    course_root: str
    data_directories: tuple[str, ...]
    landlock_abi: int | None  # to behave as an older kernel would
    use_namespaces: bool  # False to behave as a machine that refuses them would


class StartSandbox(ControlMessage, frozen=True):
    """Fork a confined child. Its channel and progress descriptors are attached."""

    scratch_directory: str


class SuperviseSandbox(ControlMessage, frozen=True):
    """From a child to the supervisor, before student code runs, with its seccomp listener."""

    scratch_directory: str
    group: int


class EndSandbox(ControlMessage, frozen=True):
    """The fork server kills the sandbox and forwards this to the supervisor, which replies."""

    scratch_directory: str


class ProcessStarted(ControlMessage, frozen=True):
    """The reply to `ServerSetup`, with the server's pid, or to `StartSandbox`, with the child's."""

    pid: int


class SandboxEnded(ControlMessage, frozen=True):
    """The sandbox's processes have exited, and its scratch directory is removed."""


class RequestFailed(ControlMessage, frozen=True):
    """The reply to a `ServerSetup` or `StartSandbox` that raised an exception."""

    message: str
    errno: int | None = None


encode_message = msgspec.msgpack.Encoder().encode
decode_message = msgspec.msgpack.Decoder(
    ServerSetup
    | StartSandbox
    | SuperviseSandbox
    | EndSandbox
    | ProcessStarted
    | SandboxEnded
    | RequestFailed
).decode

"""The grader's connection to one sandbox. Every reply that it receives is untrusted."""

import fcntl
import os
import select
import signal
import socket
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Self, TypeVar

import msgspec

from bigrade.sandbox.errors import (
    ProcessStoppedError,
    create_malformed_reply_error,
    create_setup_error,
)
from bigrade.sandbox.file_tree import FileTree, read_tree, write_tree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.limits.disk_quota import DiskQuota
from bigrade.sandbox.limits.monitor import POLL_INTERVAL_SECONDS, ResourceMonitor
from bigrade.sandbox.limits.procfs import has_threads, is_alive, read_child_pids
from bigrade.sandbox.protocol.messages import (
    MAX_FRAME_BYTES,
    MAX_TEXT_LENGTH,
    UINT32,
    CallOutcome,
    CallReply,
    CellResult,
    EnterCallMode,
    ForkSnapshot,
    ProcessReady,
    Reply,
    Request,
    decode_reply,
    encode_frame,
)
from bigrade.sandbox.scratch import WORKING_DIRECTORY

ReplyT = TypeVar("ReplyT", bound=Reply)


@dataclass
class SandboxProcess:
    """The child, or a snapshot that was forked from it."""

    pid: int
    channel: socket.socket


class Sandbox:
    """One confined process tree, with a new working directory that holds `tree`.

    If the machine cannot provide one, the constructor raises `OSError` and releases everything.
    """

    def __init__(self, server: ForkServerClient, tree: FileTree) -> None:
        self._server = server
        self._processes: dict[int, SandboxProcess] = {}  # by pid
        self._killed_pids: set[int] = set()
        with ExitStack() as stack:
            scratch_directory = server.create_scratch_directory()
            stack.callback(server.end_sandbox, scratch_directory)
            self.working_directory = scratch_directory / WORKING_DIRECTORY
            write_tree(tree, self.working_directory)
            self._quota = DiskQuota(str(scratch_directory), server.limits)
            self._progress_descriptor = _create_progress_file(stack)
            channel, child_channel = socket.socketpair()
            stack.enter_context(channel)
            with child_channel:
                descriptors = [child_channel.fileno(), self._progress_descriptor]
                server.fork_child(scratch_directory, descriptors)
            pid = _receive_child_pid(channel)
            self.child = self._processes[pid] = SandboxProcess(pid, channel)
            self._monitor = ResourceMonitor(pid, self._quota, server.limits, server.process.pid)
            self._next_poll_time = time.monotonic() + POLL_INTERVAL_SECONDS
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()
        for process in self._processes.values():
            process.channel.close()

    def read_tree(self) -> FileTree:
        """Return the working directory's regular files and directories. Call it before `close`.

        Whatever is unreadable or exceeds the disk quota is omitted.
        """
        return read_tree(self.working_directory, self._quota.max_bytes, self._quota.max_entries)

    def has_background_work(self) -> bool:
        """Return whether the child has other threads, or student code has a live process."""
        if has_threads(self.child.pid) and is_alive(self.child.pid):
            return True
        return any(map(is_alive, self._list_background_pids(self.child.pid) - self._killed_pids))

    def send_request(
        self,
        process: SandboxProcess,
        request: Request,
        reply_types: tuple[type[ReplyT], ...],
        budget: TimeBudget,
    ) -> ReplyT:
        """Return the reply, which has one of `reply_types`, or raise `ProcessStoppedError`."""
        os.pwrite(self._progress_descriptor, UINT32.pack(0), 0)
        return self._receive_reply(process, encode_frame(request), reply_types, budget)

    def fork_snapshot(self, budget: TimeBudget) -> SandboxProcess:
        """Fork the child, and return the new process, which serves only function calls."""
        channel, snapshot_channel = socket.socketpair()
        try:
            with snapshot_channel, suppress(OSError):  # the reply shows whether the child exited
                self.child.channel.send(encode_frame(ForkSnapshot()), socket.MSG_DONTWAIT)
                self.child.channel.setblocking(False)
                socket.send_fds(self.child.channel, [b"."], [snapshot_channel.fileno()])
            pid = self._receive_reply(self.child, b"", (ProcessReady,), budget).pid
            if pid in self._processes or not 0 < pid < 1 << 31:
                raise create_malformed_reply_error()
        except BaseException:
            channel.close()
            raise
        self._processes[pid] = SandboxProcess(pid, channel)
        return self._processes[pid]

    def enter_call_mode(self, budget: TimeBudget) -> SandboxProcess:
        """Return the child, switched to serving function calls. No cell can run after this."""
        self.send_request(self.child, EnterCallMode(), (CellResult,), budget)
        return self.child

    def kill_child(self) -> None:
        """Kill the child, and so any thread that a cell left running. Its snapshots survive."""
        os.kill(self.child.pid, signal.SIGKILL)

    def kill_background_processes(self, process: SandboxProcess) -> None:
        """Kill what student code has left running, so that it affects no later cell or question."""
        if pids := self._list_background_pids(process.pid) - self._killed_pids:
            self._monitor.kill_members_except(self._processes)
            self._killed_pids |= pids

    def _list_background_pids(self, pid: int) -> set[int]:
        """Return at least the children of `pid` and the orphans that student code started."""
        pids: set[int] = set()
        for parent_pid in (pid, self._server.get_pid()):
            # The kernel lists children by thread, and only the main thread's are cheap to read.
            child_pids = read_child_pids(parent_pid)
            if child_pids is None or (parent_pid in self._processes and has_threads(parent_pid)):
                return set(self._monitor.list_members()) - self._processes.keys()
            pids |= child_pids
        return set(filter(self._monitor.is_member, pids - self._processes.keys()))

    def _receive_reply(
        self,
        process: SandboxProcess,
        request_frame: bytes,
        reply_types: tuple[type[ReplyT], ...],
        budget: TimeBudget,
    ) -> ReplyT:
        try:
            try:
                reply = decode_reply(
                    self._exchange_frames_within_limits(process.channel, request_frame, budget)
                )
            except (msgspec.DecodeError, RecursionError, UnicodeError):
                reply = None
            if not isinstance(reply, reply_types):
                raise create_malformed_reply_error()
        except ProcessStoppedError as error:
            progress = os.pread(self._progress_descriptor, UINT32.size, 0)
            (error.progress_index,) = UINT32.unpack(progress)
            raise
        return reply

    def _exchange_frames_within_limits(
        self, channel: socket.socket, request_frame: bytes, budget: TimeBudget
    ) -> bytes:
        """Send `request_frame` and return the body of the reply, checking the limits meanwhile."""
        unsent, received = memoryview(request_frame), bytearray()
        body_size = MAX_FRAME_BYTES  # until the length prefix arrives
        poller = select.poll()
        while len(received) < UINT32.size + body_size:
            try:
                if unsent:
                    unsent = unsent[channel.send(unsent, socket.MSG_DONTWAIT) :]
                poller.register(channel, select.POLLOUT if unsent else select.POLLIN)
                timeout_seconds = max(self._next_poll_time - time.monotonic(), 0)
                if poller.poll(timeout_seconds * 1000) and not unsent:
                    if not (chunk := channel.recv(1 << 16)):
                        raise ConnectionError
                    received += chunk
            except BlockingIOError:
                poller.register(channel, select.POLLOUT)
                poller.poll(POLL_INTERVAL_SECONDS * 1000)
            except ConnectionError:
                message = "ended the Python process (a crash, or os._exit)"
                raise ProcessStoppedError("crash", message) from None
            if len(received) >= UINT32.size:
                (body_size,) = UINT32.unpack_from(received)
                if body_size > MAX_FRAME_BYTES:
                    raise create_malformed_reply_error()
            if time.monotonic() >= self._next_poll_time:
                seconds = self._monitor.check_limits(self._processes)
                self._next_poll_time = time.monotonic() + POLL_INTERVAL_SECONDS
                budget.charge_seconds(seconds)
        return bytes(received[UINT32.size :])


class SandboxOwner:
    """The base of a context manager that starts sandboxes on demand, one at a time."""

    def __init__(self, server: ForkServerClient, tree: FileTree) -> None:
        self._server, self._tree = server, tree
        self._sandbox: Sandbox | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the current sandbox, if any. A later call starts a new one."""
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = None

    def _start_sandbox(self) -> Sandbox:
        self._sandbox = Sandbox(self._server, self._tree)
        return self._sandbox


def get_outcomes(reply: CallReply, expected_count: int) -> list[CallOutcome]:
    """Return the outcomes in `reply`, or raise `ProcessStoppedError` if their count is wrong."""
    if len(reply.outcomes) != expected_count:
        raise create_malformed_reply_error()
    return reply.outcomes


def _create_progress_file(stack: ExitStack) -> int:
    """Return a memfd that `stack` closes. Its size is sealed, because the child can write to it."""
    descriptor = os.memfd_create("progress", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    stack.callback(os.close, descriptor)
    os.ftruncate(descriptor, UINT32.size)
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK)
    return descriptor


def _receive_child_pid(channel: socket.socket) -> int:
    """Read the child's first frame, which is trusted because no student code has run yet."""
    frame = channel.recv(2 * MAX_TEXT_LENGTH)
    if not frame:
        raise ConnectionError("The sandbox's process exited before it was ready.")
    ready = decode_reply(frame[UINT32.size :])
    assert isinstance(ready, ProcessReady)
    if ready.error_message:
        raise create_setup_error(ready.error_message)
    return ready.pid

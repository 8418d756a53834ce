"""Serves the grader's requests in the confined process, until its socket closes.

Student code can rewrite all of this, so the grader relies on none of it for secrecy or limits.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import cloudpickle
from msgspec import structs

from bigrade.sandbox.child.callback_arguments import translate_arguments
from bigrade.sandbox.child.capture import open_null_stream
from bigrade.sandbox.child.cell_runner import CellRunner
from bigrade.sandbox.forking import fork
from bigrade.sandbox.protocol.messages import (
    MAX_FRAME_BYTES,
    UINT32,
    UNDEFINED_NAME_FAILURE,
    CallbackReply,
    CallbackRequest,
    CallFunction,
    CallOutcome,
    CallPickled,
    CallReply,
    CellResult,
    CompileCells,
    EnterCallMode,
    Failure,
    ForkSnapshot,
    ProcessReady,
    ReadVariables,
    Reply,
    Request,
    RunCell,
    decode_request,
    encode_frame,
)
from bigrade.sandbox.serialisation import codec


class RequestHandler:
    def __init__(self, runner: CellRunner) -> None:
        self._runner = runner
        self._null_stream = open_null_stream()
        self._pid = 0  # set by `serve_requests`
        self._unpickled: dict[int, Callable[..., Any]] = {}  # by `CallPickled.key`

    def serve_requests(self, channel_descriptor: int, progress_descriptor: int) -> NoReturn:
        self._channel_descriptor, self._progress_descriptor = (
            channel_descriptor,
            progress_descriptor,
        )
        self._pid = os.getpid()
        self._runner.enter_directory()
        self._send_reply(ProcessReady(self._pid))
        while True:
            if reply := self.handle_request(self._receive_request()):
                self._send_reply(reply)

    def handle_request(self, request: Request) -> Reply | None:
        """Return the reply to `request`, or None in a snapshot that was just forked."""
        match request:
            case CallFunction():
                return self._call_function(request)
            case CallPickled():
                return CallReply([self._call_pickled(request)])
            case RunCell():
                return self._runner.run_cell(request, self._report_progress)
            case CompileCells(cells):
                for cell in cells:
                    self._runner.precompile_cell(cell)
                self._runner.capture.pop_outputs()  # warnings, which belong to no cell here
            case ReadVariables(names):
                return CallReply([self._read_variable(name) for name in names])
            case ForkSnapshot():
                return self._fork_snapshot()
            case EnterCallMode():
                self._enter_call_mode()
        return CellResult()

    def _fork_snapshot(self) -> ProcessReady | None:
        channel = socket.SocketType(fileno=self._channel_descriptor)
        _, [(_, _, ancillary_data)], _, _ = channel.recvmsg(1, socket.CMSG_LEN(UINT32.size))
        channel.detach()
        snapshot_descriptor = int.from_bytes(ancillary_data, sys.byteorder)
        if pid := fork():
            os.close(snapshot_descriptor)
            return ProcessReady(pid)
        os.close(self._channel_descriptor)
        self._channel_descriptor, self._pid = snapshot_descriptor, os.getpid()
        self._enter_call_mode()
        return None

    def _enter_call_mode(self) -> None:
        """Discard all printed output from now on, and cancel the timers that cells have set."""
        sys.stdout = sys.stderr = self._null_stream
        for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF):
            signal.setitimer(timer, 0)

    def _read_variable(self, name: str) -> CallOutcome:
        namespace = self._runner.namespace
        if name not in namespace:
            return self._create_undefined_outcome(name)
        return self._compute_outcome(lambda: namespace[name], name)

    def _create_undefined_outcome(self, name: str) -> CallOutcome:
        cause = self._runner.taint.explain_undefined(name)
        return CallOutcome(failure=UNDEFINED_NAME_FAILURE, root_cause=cause)

    def _call_function(self, call: CallFunction) -> CallReply:
        namespace = self._runner.namespace
        if call.name not in namespace:
            return CallReply([self._create_undefined_outcome(call.name)] * len(call.cases))
        originals = {name: namespace[name] for name in call.callbacks if name in namespace}
        for name, parameters in call.callbacks.items():
            namespace[name] = self._create_callback(name, originals.get(name), parameters)
        outcomes = []
        remaining_bytes = MAX_FRAME_BYTES // 2
        for index, case in enumerate(call.cases):
            if call.check_arguments:
                self._report_progress(index)
            outcome = self._call_once(call.name, case, call.check_arguments)
            if len(outcome.value) > remaining_bytes:
                outcome = CallOutcome(failure=Failure("ValueError", "the result is far too large"))
            remaining_bytes -= len(outcome.value)
            outcomes.append(outcome)
        for name in call.callbacks:
            namespace.pop(name, None)
        namespace.update(originals)
        return CallReply(outcomes)

    def _call_once(self, name: str, case: bytes, check_arguments: bool) -> CallOutcome:
        arguments = codec.decode(case, MAX_FRAME_BYTES)
        outcome = self._compute_outcome(lambda: self._runner.namespace[name](*arguments), name)
        if check_arguments and not outcome.failure and codec.has_changed(arguments, case):
            return structs.replace(outcome, has_changed_arguments=True)
        return outcome

    def _call_pickled(self, call: CallPickled) -> CallOutcome:
        def call_function() -> Any:
            if call.pickle is not None:
                self._unpickled[call.key] = cloudpickle.loads(call.pickle)
            args, kwargs = codec.decode(call.arguments, MAX_FRAME_BYTES)
            return self._unpickled[call.key](*args, **kwargs)

        return self._compute_outcome(call_function)

    def _compute_outcome(self, compute: Callable[[], Any], *names: str) -> CallOutcome:
        """Encode the value of `compute`, which reads the notebook's globals `names`."""
        taint, recorder = self._runner.taint, self._runner.cause_recorder
        recorder.cause = failure = cause = None
        try:
            value = codec.encode(compute())
        except codec.SerialisationError as error:
            return CallOutcome(failure=Failure("ValueError", f"the result {error}"))
        except BaseException as error:
            value, failure = b"", self._runner.describe_error(error)
            cause = taint.explain_error(error, None)
        cause = cause or recorder.cause or taint.find_stale_dependency(names)
        return CallOutcome(value, failure, root_cause=cause)

    def _create_callback(
        self, name: str, student_function: Callable[..., Any] | None, parameters: tuple[str, ...]
    ) -> Callable[..., Any]:
        """Return a stub that the grader computes, so the reference never enters the sandbox."""

        def call_reference(*args: Any, **kwargs: Any) -> Any:
            arguments = translate_arguments(student_function, parameters, (args, kwargs))
            self._send_reply(CallbackRequest(name, arguments and codec.encode(arguments)))
            reply = self._receive_request()
            if not isinstance(reply, CallbackReply) or reply.outcome.failure:
                raise ValueError(f"a correct {name} cannot take these arguments")
            return codec.decode(reply.outcome.value, MAX_FRAME_BYTES)

        return call_reference

    def _report_progress(self, index: int) -> None:
        """Write `index` to the progress file, which the grader reads if this process stops."""
        if os.getpid() == self._pid:
            os.pwrite(self._progress_descriptor, UINT32.pack(index), 0)

    def _send_reply(self, reply: Reply) -> None:
        if os.getpid() != self._pid:  # student code forked, and the new process returned here
            os._exit(0)
        data = memoryview(encode_frame(reply))
        while data:
            data = data[os.write(self._channel_descriptor, data) :]

    def _receive_request(self) -> Request:
        (size,) = UINT32.unpack(self._read_exactly(UINT32.size))
        request: Request = decode_request(self._read_exactly(size))
        return request

    def _read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := os.read(self._channel_descriptor, size - len(data))):
                os._exit(0)
            data += chunk
        return data

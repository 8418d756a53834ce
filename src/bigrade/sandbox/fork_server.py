"""The fork server: a preloaded interpreter that forks one confined child for each sandbox.

It is started by exec with a fixed environment, and is sent no secret and no student's work: a
child receives its cells after the fork. It kills every process of a sandbox on request, and when
the grader exits.
"""

import gc
import importlib
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy as np
from landlockpy import Ruleset

from bigrade.models.errors import ConfigurationError
from bigrade.sandbox.child.cell_runner import CellRunner
from bigrade.sandbox.child.request_handler import RequestHandler
from bigrade.sandbox.confinement.inherited_state import (
    list_inherited_descriptors,
    privatize_shared_mappings,
)
from bigrade.sandbox.confinement.landlock_rules import LandlockRules
from bigrade.sandbox.confinement.policy import ConfinementPolicy
from bigrade.sandbox.forking import fork, reap_process_group
from bigrade.sandbox.linux import adopt_orphans, drop_capabilities
from bigrade.sandbox.protocol.control import (
    KERNEL_FILES_HIDDEN,
    MAX_CONTROL_BYTES,
    EndSandbox,
    ProcessStarted,
    RequestFailed,
    ServerSetup,
    StartSandbox,
    decode_message,
    encode_message,
)
from bigrade.sandbox.protocol.messages import (
    MAX_TEXT_LENGTH,
    UINT32,
    CallFunction,
    CellResult,
    CompileCells,
    ProcessReady,
    ReadVariables,
    RunCell,
    decode_request,
    encode_frame,
)
from bigrade.sandbox.scratch import HOME_DIRECTORY, WORKING_DIRECTORY
from bigrade.sandbox.serialisation import codec

_WARM_UP_SOURCE = """
import hashlib, json, numpy as np
text = json.loads('["a"]')[0] + hashlib.sha256(b"").hexdigest()
def warm(x, words):
    scores = np.exp(np.asarray(x) @ x.T - x.max(axis=-1, keepdims=True)) + np.zeros(2)
    return np.log(scores / scores.sum(axis=1, keepdims=True)), sorted(words), words
"""


def main() -> None:
    control, supervisor = (socket.socket(fileno=int(number)) for number in sys.argv[1:3])
    workspace = Path(sys.argv[3])
    hides_kernel_files = KERNEL_FILES_HIDDEN in sys.argv[4:]
    del sys.argv[1:]
    setup = decode_message(control.recv(MAX_CONTROL_BYTES))
    try:
        rules = LandlockRules(setup, workspace)
        handler = _warm_up(setup)
        privatize_shared_mappings()
        drop_capabilities()
        confinement = ConfinementPolicy(setup, rules.abi, workspace, hides_kernel_files)
        server = _Server(control, supervisor, rules, confinement, handler)
    except Exception as error:
        control.send(encode_message(RequestFailed(str(error)[:MAX_TEXT_LENGTH])))
        return
    if not confinement.is_supervised:  # chmod and utime are refused, but copying must still work
        shutil.copymode = shutil.copystat = lambda *args, **kwargs: None
    adopt_orphans()
    gc.freeze()  # a garbage collection in a child would otherwise copy every page
    control.send(encode_message(ProcessStarted(os.getpid())))
    server.serve_requests()


class _Server:
    def __init__(
        self,
        control: socket.socket,
        supervisor: socket.socket,
        rules: LandlockRules,
        confinement: ConfinementPolicy,
        handler: RequestHandler,
    ) -> None:
        self._control, self._supervisor = control, supervisor
        self._rules, self._confinement, self._handler = rules, confinement, handler
        own_descriptors = {control.fileno(), supervisor.fileno(), *rules.descriptors}
        self._inherited = list_inherited_descriptors(own_descriptors)
        self._pids: dict[str, int] = {}  # by scratch directory

    def serve_requests(self) -> None:
        """Return when the grader or the supervisor disconnects."""
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        poller.register(self._supervisor, select.POLLHUP)
        try:
            while self._supervisor.fileno() not in dict(poller.poll()):
                data, descriptors, _, _ = socket.recv_fds(self._control, MAX_CONTROL_BYTES, 2)
                match decode_message(data) if data else None:
                    case StartSandbox(scratch_directory):
                        reply = self._start_sandbox(scratch_directory, descriptors)
                        self._control.send(encode_message(reply))
                    case EndSandbox(scratch_directory):
                        if pid := self._pids.pop(scratch_directory, None):
                            _kill_sandbox(pid)
                        self._supervisor.send(data)
                    case _:
                        return
        finally:
            for pid in self._pids.values():
                _kill_sandbox(pid)

    def _start_sandbox(
        self, scratch_directory: str, descriptors: list[int]
    ) -> ProcessStarted | RequestFailed:
        try:
            # Closed in both processes, since student code could add rules to an open ruleset.
            with self._rules.create_ruleset(scratch_directory) as ruleset:
                if not (pid := fork()):
                    self._run_child(scratch_directory, ruleset, *descriptors)
        except OSError as error:
            return RequestFailed(error.strerror or str(error), error.errno)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        self._pids[scratch_directory] = pid
        return ProcessStarted(pid)

    def _run_child(
        self,
        scratch_directory: str,
        ruleset: Ruleset,
        channel_descriptor: int,
        progress_descriptor: int,
    ) -> NoReturn:
        try:
            self._control.close()
            self._rules.close()
            for descriptor in self._inherited:
                descriptor.reopen_file()
            os.chdir(f"{scratch_directory}/{WORKING_DIRECTORY}")
            home_directory = f"{scratch_directory}/{HOME_DIRECTORY}"
            os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = home_directory
            try:
                self._confinement.confine_process(ruleset, self._supervisor, scratch_directory)
            except OSError as error:
                message = f"The kernel refused Landlock or seccomp: {error}"
                os.write(channel_descriptor, encode_frame(ProcessReady(0, message)))
                raise
            os.set_inheritable(channel_descriptor, False)
            self._handler.serve_requests(channel_descriptor, progress_descriptor)
        finally:
            os._exit(1)


def _warm_up(setup: ServerSetup) -> RequestHandler:
    """Import the preloaded modules, and run each kind of request so that no child does so first."""
    for module in ("bigrade.hand", "bigrade.widgets", *setup.preload):
        try:
            importlib.import_module(module)
        except Exception as error:
            raise ConfigurationError(f"course_config.py: preload: {module}: {error}") from None
    runner = CellRunner(setup.output_kb << 10)
    for source in ("[1.0]", "1 / 0", "%pip"):  # each triggers one of IPython's lazy imports
        runner.run_cell(RunCell(source, "warm-up"), lambda index: None)
    handler, initial_namespace = RequestHandler(runner), dict(runner.namespace)
    cell = RunCell(_WARM_UP_SOURCE, "warm-up")
    case = codec.encode((np.eye(2), {"word": [("a", 0.5)]}))
    call = CallFunction("warm", [case], check_arguments=True)
    # CPython specialises bytecode that has run a few times, which in a child would copy its pages.
    for request in [CompileCells([cell]), cell, call, ReadVariables(("text",))] * 10:
        reply = handler.handle_request(decode_request(encode_frame(request)[UINT32.size :]))
        encode_frame(reply or CellResult())
    runner.namespace.clear()
    runner.namespace.update(initial_namespace)
    runner.history.clear()
    return handler


def _kill_sandbox(pid: int) -> None:
    """Kill and reap the process group `pid`, which no process can leave or escape by forking."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    reap_process_group(pid)


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)

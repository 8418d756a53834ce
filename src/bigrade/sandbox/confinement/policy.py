"""Confines a process: Landlock for files and signals, seccomp for the rest, and resource limits."""

import os
import resource
import socket
from pathlib import Path

from landlockpy import Ruleset

from bigrade.models.errors import ConfigurationError
from bigrade.sandbox.confinement.mounts import records_access_times
from bigrade.sandbox.confinement.seccomp_filter import (
    Supervision,
    build_filter,
    supports_supervision,
)
from bigrade.sandbox.linux import set_parent_death_signal
from bigrade.sandbox.protocol.control import ServerSetup, SuperviseSandbox, encode_message

MAX_OPEN_FILES = 256


class ConfinementPolicy:
    """Built once by the fork server, after it drops its capabilities, and applied in each child."""

    def __init__(
        self, setup: ServerSetup, landlock_abi: int, workspace: Path, hides_kernel_files: bool
    ) -> None:
        self._limits = {
            resource.RLIMIT_DATA: setup.memory_mb << 20,
            resource.RLIMIT_FSIZE: setup.disk_mb << 20,
            resource.RLIMIT_CORE: 0,
        }
        for name, value in self._limits.items():
            if (hard_limit := resource.getrlimit(name)[1]) != resource.RLIM_INFINITY:
                self._limits[name] = min(value, hard_limit)
        # The filter allows sendmsg on this descriptor alone. It equals RLIMIT_NOFILE, so no call
        # can allocate it again once the child has sent its listener and closed it.
        self._handoff_descriptor = self._limits[resource.RLIMIT_NOFILE] = min(
            MAX_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 1
        )
        leaks_access_times = records_access_times(
            Path("/proc/self/mountinfo").read_bytes(), workspace
        )
        supervision = None
        if supports_supervision():
            masks_timestamps = leaks_access_times or not hides_kernel_files
            supervision = Supervision(self._handoff_descriptor, masks_timestamps)
        elif leaks_access_times:
            raise ConfigurationError(
                "File access times could carry hidden inputs into feedback. Closing that channel "
                "requires either a mount namespace (allow unprivileged user namespaces) with no "
                "network file system, or seccomp user notification with "
                "kernel.yama.ptrace_scope below 2. This machine provides neither."
            )
        self.is_supervised = supervision is not None
        self._filter = build_filter(landlock_abi, supervision)

    def confine_process(
        self, ruleset: Ruleset, supervisor: socket.socket, scratch_directory: str
    ) -> None:
        """Irreversibly confine this process, which must have one thread, and its descendants.

        This closes `ruleset` and `supervisor`.
        """
        os.setsid()
        set_parent_death_signal()
        with supervisor:
            os.dup2(supervisor.fileno(), self._handoff_descriptor)
        with socket.socket(fileno=self._handoff_descriptor) as handoff:
            for name, value in self._limits.items():
                resource.setrlimit(name, (value, value))
            with ruleset:
                ruleset.restrict()
            if listener := self._filter.load():
                with listener:  # whoever holds it can approve the calls that it reports
                    message = encode_message(SuperviseSandbox(scratch_directory, os.getpid()))
                    socket.send_fds(handoff, [message], [listener.fileno()])

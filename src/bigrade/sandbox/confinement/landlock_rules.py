"""The Landlock ruleset: the files that student code may read and write, and its signal scope."""

import errno
import os
import struct
import sys
import sysconfig
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from landlockpy.flags import fs_for_abi, scope_for_abi

import bigrade
from bigrade.models.errors import ConfigurationError
from bigrade.sandbox.confinement.data_directories import resolve_data_directories
from bigrade.sandbox.linux import invoke_syscall
from bigrade.sandbox.protocol.control import ServerSetup
from bigrade.sandbox.scratch import WRITABLE_DIRECTORIES

SIGNAL_SCOPE_ABI = 6
_SYSTEM_PATHS = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib
    /usr/share/dict /usr/share/file /usr/share/git-core /usr/share/misc /usr/share/perl
    /usr/share/perl5 /usr/share/zoneinfo
    /etc/ld.so.cache /etc/localtime /etc/magic /etc/mime.types /dev/zero /dev/random /dev/urandom
    /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
"""
_PREFIX_PATHS = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo")
_RULE_PATH_BENEATH = 1
_PATH_BENEATH = struct.Struct("=Qi")  # allowed_access, parent_fd
_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
_NOT_IN_SCRATCH = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.MAKE_SOCK


class LandlockRules:
    """Validated once by the fork server, which then creates a ruleset for each sandbox."""

    def __init__(self, setup: ServerSetup, workspace: Path) -> None:
        self.abi = _detect_abi(setup.landlock_abi)
        self._handled_access = fs_for_abi(self.abi)
        self._scope = scope_for_abi(self.abi) & Scope.SIGNAL
        course_root = Path(setup.course_root).resolve()
        readable = _list_installation_paths()
        for path in readable:
            for private in (course_root, workspace):
                if private.is_relative_to(path):
                    raise ConfigurationError(
                        f"{private} is inside {path}, which student code can read."
                    )
        readable += resolve_data_directories(setup.data_directories, course_root, workspace)
        accesses = {
            path: _READ_FILE | AccessFS.READ_DIR if path.is_dir() else _READ_FILE
            for path in readable
        }
        accesses[Path(os.devnull)] = AccessFS.READ_FILE | AccessFS.WRITE_FILE
        # Opened once, so that a path which is replaced after validation grants no access.
        self.descriptors = [os.open(path, os.O_PATH) for path in accesses]
        self._shared_rules = list(map(_PATH_BENEATH.pack, accesses.values(), self.descriptors))
        self._scratch_access = self._handled_access & ~_NOT_IN_SCRATCH

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    def create_ruleset(self, scratch_directory: str) -> Ruleset:
        # The filter allows no socket, so there is no network for Landlock to handle.
        ruleset = Ruleset(
            handled_fs=self._handled_access, handled_net=AccessNet.NONE, scoped=self._scope
        )
        ruleset_descriptor = ruleset.fileno()
        for rule in self._shared_rules:
            invoke_syscall("landlock_add_rule", ruleset_descriptor, _RULE_PATH_BENEATH, rule, 0)
        for name in WRITABLE_DIRECTORIES:
            ruleset.allow_path(f"{scratch_directory}/{name}", self._scratch_access)
        return ruleset


def _detect_abi(max_abi: int | None) -> int:
    abi = landlockpy.abi_version()
    abi = abi if max_abi is None else min(abi, max_abi)
    if abi < 1:
        raise ConfigurationError(
            "This kernel has no Landlock. It takes Linux 5.13 or newer with `landlock` in the "
            "`lsm=` boot list and, in a container, a seccomp profile that allows landlock_* calls."
        )
    if abi >= SIGNAL_SCOPE_ABI:
        try:
            Ruleset(scoped=Scope.SIGNAL, handled_fs=fs_for_abi(1)).close()
        except OSError as error:  # some vendor kernels report this ABI without implementing it
            if error.errno not in (errno.EINVAL, errno.E2BIG):
                raise
            return SIGNAL_SCOPE_ABI - 1
    return abi


def _list_installation_paths() -> list[Path]:
    """List the Python installation and the system's libraries and programs, without nesting."""
    prefixes = {Path(sys.prefix), Path(sys.base_prefix)}
    paths = [Path(name) for name in _SYSTEM_PATHS.split()]
    paths += [prefix / name for prefix in prefixes for name in _PREFIX_PATHS]
    paths += [
        Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))
    ]
    time_zone_paths = (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)
    paths += [Path(entry) for entry in time_zone_paths if entry.startswith("/")]
    paths.append(Path(bigrade.__file__).parent)
    resolved = {path.resolve() for path in paths if path.exists()}
    return sorted(path for path in resolved if resolved.isdisjoint(path.parents))

"""Recognises errors that the machine or the sandbox caused, in exceptions and in printed text."""

import errno
import functools
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from bigrade.sandbox.protocol.messages import MAX_SUBJECT_LENGTH, RootCause, RootCauseKind

NETWORK = RootCause("refused_call", "network access")
DISK_FULL = RootCause("disk_full")
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)

_MIN_FREE_BYTES = 64 << 10
_MAX_CHAIN_LENGTH = 20
_LISTING_MODULES = ("glob", "os", "pathlib", "pathlib._local")
_COURSE_DIRECTORIES = ("reference", "graders", "solutions")  # withheld, and not missing
_REFUSAL_ERRNOS = (errno.EPERM, errno.EACCES, errno.EROFS)
_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)")
_MISSING_PROGRAM = re.compile(r"sh: (?:line )?\d+: ([\w+-][\w.+-]*): (?:command )?not found")
_NO_NETWORK = re.compile(r"(?:not|unable to) resolve host|failure in name resolution")
_REFUSAL = re.compile(r"Permission denied|Operation not permitted|Read-only file system")
_NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")


def walk_exception_chain(error: BaseException) -> Iterator[BaseException]:
    """Yield `error` and the exceptions that led to it, including the members of a group."""
    chain = [error]
    for link in chain:
        yield link
        linked = [link.__cause__ or link.__context__]
        linked += link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        chain += [cause for cause in linked if cause is not None][: _MAX_CHAIN_LENGTH - len(chain)]


def find_cause_in_exception(error: BaseException) -> RootCause | None:
    """Return the cause that `error` itself shows, without regard to its chain."""
    if isinstance(error, ModuleNotFoundError):
        return _explain_missing_module(error.name) if error.name else find_cause_in_text(str(error))
    if isinstance(error, ImportError) and not (error.name or error.__cause__ or error.__context__):
        is_missing = "install" in str(error)
        return _create_cause("missing_package", "that a library needs") if is_missing else None
    if isinstance(error, socket.gaierror):
        return NETWORK
    if is_disk_full_error(error):
        return DISK_FULL
    if isinstance(error, OSError) and error.errno in _REFUSAL_ERRNOS:
        return _create_cause("refused_call", str(error.filename or "a system call"))
    if isinstance(error, subprocess.CalledProcessError):
        return find_cause_in_text(f"{error.stdout} {error.stderr}")
    if isinstance(error, FileNotFoundError) and _was_raised_in(error, subprocess.__file__):
        program = str(error.filename)
        return None if "/" in program else _create_cause("missing_program", program)
    return None


def find_cause_in_text(text: str) -> RootCause | None:
    """Return the cause that the output of a failed command or test runner shows."""
    if _NO_SPACE.search(text):
        return DISK_FULL
    if match := _MISSING_MODULE.search(text):
        return _explain_missing_module(match[1])
    if match := _MISSING_PROGRAM.search(text):
        return _create_cause("missing_program", match[1])
    if _NO_NETWORK.search(text):
        return NETWORK
    return RootCause("refused_call", "a call in a command") if _REFUSAL.search(text) else None


def is_disk_full_error(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS


def is_disk_full() -> bool:
    """Return whether the disk has no space left. Some libraries' write errors have no errno."""
    with suppress(OSError):
        status = os.statvfs(".")
        has_no_inodes = status.f_files > 0 and status.f_favail == 0
        return has_no_inodes or status.f_bavail * status.f_frsize < _MIN_FREE_BYTES
    return False


class CaughtCauseRecorder:
    """Records failed imports and refused listings and network calls, which code may catch.

    It is the last finder of `sys.meta_path`, so it is asked only for modules that no other finds.
    """

    def __init__(self, is_user_code: Callable[[str], bool]) -> None:
        self._is_user_code = is_user_code
        self.cause: RootCause | None = None
        sys.meta_path.append(self)
        os.scandir = self._record_refused_listings(os.scandir)
        socket.getaddrinfo = self._record_failures(socket.getaddrinfo)
        socket.socket.__init__ = self._record_failures(socket.socket.__init__)  # type: ignore[method-assign]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        # Libraries probe for optional packages all the time.
        if frame and path is None and self._is_user_code(frame.f_code.co_filename):
            self.cause = self.cause or _explain_missing_module(name)

    def _record_refused_listings(self, scandir: Callable[..., Any]) -> Callable[..., Any]:
        """`glob` and `os.walk` take a directory that they may not read for an empty one."""

        @functools.wraps(scandir)
        def scan_and_record(*args: Any, **kwargs: Any) -> Any:
            try:
                return scandir(*args, **kwargs)
            except PermissionError as error:
                frame: FrameType | None = sys._getframe(1)
                while frame and frame.f_globals.get("__name__") in _LISTING_MODULES:
                    frame = frame.f_back
                if frame and self._is_user_code(frame.f_code.co_filename):
                    self.cause = find_cause_in_exception(error)
                raise

        os.supports_fd.add(scan_and_record)
        return scan_and_record

    def _record_failures(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call_and_record(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except (PermissionError, socket.gaierror):
                # urllib3 opens a socket as it is imported, to learn whether there is IPv6.
                if sys._getframe(1).f_code.co_name != "_has_ipv6":
                    self.cause = NETWORK
                raise

        return call_and_record


def _explain_missing_module(name: str) -> RootCause | None:
    """Return no cause for a submodule that an installed package lacks: that is a misspelling."""
    parent = sys.modules.get(name.rpartition(".")[0])
    is_misspelt = getattr(parent, "__file__", None) is not None  # a namespace package has none
    if is_misspelt or name in _COURSE_DIRECTORIES:
        return None
    return _create_cause("missing_package", name)


def _was_raised_in(error: BaseException, filename: str) -> bool:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is not None and entry.tb_frame.f_code.co_filename == filename


def _create_cause(kind: RootCauseKind, subject: str) -> RootCause:
    return RootCause(kind, subject[:MAX_SUBJECT_LENGTH].encode(errors="replace").decode())

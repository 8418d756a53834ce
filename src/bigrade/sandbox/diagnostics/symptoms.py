"""Records signs that a test cell failed although no exception left it."""

import io
import logging
import os
import re
import sys
import tempfile
import threading
import traceback
import unittest
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import IO, Any, TextIO

from bigrade.sandbox.diagnostics.unretrieved_errors import UnretrievedErrorTracker, observe_calls
from bigrade.sandbox.protocol.messages import (
    MAX_ORIGINS,
    MAX_SYMPTOMS,
    MAX_TEXT_LENGTH,
    Symptom,
    SymptomKind,
    truncate_text,
)

_FORWARDING_MODULES = frozenset({"logging", "traceback", "contextlib", "pprint", __name__})
_HARMLESS_MODULES = frozenset({"warnings", "_py_warnings", "tqdm", "unittest", "IPython"})
# The last line of a failed run of pytest, unittest or doctest.
_FAILURE_SUMMARY = re.compile(
    r"\b\d+ (?:failed|errors?)\b.{0,200} in \d[\d.]*s|^FAILED \((?:failures|errors)=|Test Failed\*",
    re.MULTILINE,
)
_STDERR = 2


class SymptomRecorder:
    """`get_origin` maps a frame's filename to a cell label or a file, and a library's to None."""

    def __init__(
        self,
        get_origin: Callable[[str], str | None],
        report_error: Callable[[BaseException], None],
    ) -> None:
        self._get_origin, self._report_error = get_origin, report_error
        self._unretrieved = UnretrievedErrorTracker()
        self._symptoms: list[Symptom] | None = None  # None outside a test cell
        self._process_stderr: IO[bytes] | None = None
        self._test_label = ""
        self._hooked_modules: set[str] = set()
        self._pid = 0
        threading.excepthook = lambda info: report_error(info.exc_value or info.exc_type())
        observe_calls(unittest.TextTestRunner, "run", self._observe_unittest)

    def start_recording(self, test_label: str) -> None:
        self._symptoms, self._pid, self._test_label = [], os.getpid(), test_label
        self._unretrieved.start_tracking()
        with suppress(OSError):  # a full disk is reported by whatever needs the space
            if self._process_stderr is None:
                self._process_stderr = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
                os.dup2(self._process_stderr.fileno(), _STDERR)
            self._process_stderr.truncate(0)

    def stop_recording(self, printed: str) -> list[Symptom]:
        """`printed` is the cell's text, which shows a runner's summary wherever it ran."""
        for error in self._unretrieved.stop_tracking():
            frames = traceback.walk_tb(error.__traceback__)
            if any(self._get_origin(f.f_code.co_filename) == self._test_label for f, _ in frames):
                self._report_error(error)
        is_reported = any(symptom.kind == "test_runner" for symptom in self._symptoms or ())
        if not is_reported and (summary := _FAILURE_SUMMARY.search(printed)):
            self.add_symptom("test_runner", printed[max(summary.end() - 500, 0) : summary.end()])
        if text := self._read_process_stderr():
            self.add_symptom("process_stderr", text)
        symptoms, self._symptoms = self._symptoms, None
        return symptoms or []

    def hook_test_runners(self) -> None:
        """Observe doctest and pytest once they are imported, which is too slow to do for all."""
        if "doctest" in sys.modules and "doctest" not in self._hooked_modules:
            self._hooked_modules.add("doctest")
            observe_calls(sys.modules["doctest"].DocTestRunner, "run", self._observe_doctest)
        if "pytest" in sys.modules and "pytest" not in self._hooked_modules:
            self._hooked_modules.add("pytest")
            session_class = sys.modules["pytest"].Session
            observe_calls(session_class, "pytest_runtest_logreport", self._observe_pytest)
            session_class.pytest_collectreport = session_class.pytest_runtest_logreport

    def add_symptom(self, kind: SymptomKind, text: str, writer: FrameType | None = None) -> None:
        """`writer` is the frame that produced `text`. Text from one line of code is joined."""
        symptoms = self._symptoms
        if symptoms is None:
            return
        site = ""
        if writer:
            filename = writer.f_code.co_filename
            site = truncate_text(f"{self._get_origin(filename) or filename}:{writer.f_lineno}")
        stack = self._list_origins()
        for index, earlier in enumerate(symptoms):
            if (earlier.kind, earlier.site, earlier.origins) == (kind, site, stack):
                symptoms[index] = Symptom(kind, truncate_text(earlier.text + text), site, stack)
                return
        symptoms[MAX_SYMPTOMS - 1 :] = [Symptom(kind, truncate_text(text), site, stack)]

    def observe_stderr(self, text: str, frame: FrameType | None) -> None:
        """Record `text`, written by `frame`, unless it is a warning or a progress bar."""
        if self._symptoms is None or "\r" in text or "\b" in text:
            return
        if os.getpid() != self._pid:  # a forked process, whose memory is never read
            if set(self._list_origins()) <= {self._test_label}:
                os.write(_STDERR, text.encode(errors="replace"))
            return
        if not text.strip():
            return
        level = logging.ERROR
        while frame and _get_package(frame) in _FORWARDING_MODULES:
            if frame.f_code.co_name == "emit":
                level = getattr(frame.f_locals.get("record"), "levelno", level)
            frame = frame.f_back
        if frame is None or _get_package(frame) in _HARMLESS_MODULES:
            return
        is_user_code = self._get_origin(frame.f_code.co_filename) is not None
        if level >= logging.ERROR:
            self.add_symptom("stderr" if is_user_code else "library_stderr", text, frame)
        elif is_user_code:
            self.add_symptom("library_stderr", text, frame)

    def _list_origins(self) -> tuple[str, ...]:
        frames = traceback.walk_stack(sys._getframe(1))
        origins = (self._get_origin(frame.f_code.co_filename) for frame, _ in frames)
        return tuple(map(truncate_text, dict.fromkeys(filter(None, origins))))[:MAX_ORIGINS]

    def _observe_unittest(self, result: unittest.TestResult, runner: Any, *_: object) -> None:
        # A result that is written elsewhere is for the test's own code to read.
        if not result.wasSuccessful() and not isinstance(runner.stream.stream, io.StringIO):
            reports = (report for _, report in result.failures + result.errors)
            self.add_symptom("test_runner", next(reports, "A test passed unexpectedly.")[-500:])

    def _observe_doctest(self, result: Any, _runner: object, test: Any, *_: object) -> None:
        if result.failed:
            self.add_symptom("test_runner", f"A doctest of {test.name} failed.\n")

    def _observe_pytest(self, _result: None, _session: object, report: Any) -> None:
        if report.failed:
            self.add_symptom("test_runner", report.longreprtext[-500:])

    def _read_process_stderr(self) -> str:
        """Return the end of what other processes wrote to descriptor 2 during the cell."""
        with suppress(OSError, ValueError):
            if self._process_stderr:
                start = max(os.fstat(self._process_stderr.fileno()).st_size - MAX_TEXT_LENGTH, 0)
                data = os.pread(self._process_stderr.fileno(), MAX_TEXT_LENGTH, start)
                return data.decode(errors="replace")
        return ""


class ObservedStderr(io.TextIOBase):
    """`sys.stderr`: shown among the cell's printed text, and passed to a `SymptomRecorder`."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO, recorder: SymptomRecorder) -> None:
        self._stream, self._recorder = stream, recorder
        self.buffer = stream.buffer

    def write(self, text: str) -> int:
        self._recorder.observe_stderr(text, sys._getframe(1))
        return self._stream.write(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STDERR

    def close(self) -> None:
        """Stay open for later cells."""


def _get_package(frame: FrameType) -> str:
    name = str(frame.f_globals.get("__name__"))
    return name if name == __name__ else name.partition(".")[0]

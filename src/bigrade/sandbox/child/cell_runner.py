"""Runs cells as a kernel would, magics and plots included, one statement at a time."""

import ast
import inspect
import linecache
import numbers
import os
import re
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

from bigrade.sandbox.child.capture import OutputCapture
from bigrade.sandbox.child.event_loop import NotebookEventLoop
from bigrade.sandbox.child.history import InputHistory
from bigrade.sandbox.child.ipython_shell import create_shell
from bigrade.sandbox.child.seeding import seed_generators
from bigrade.sandbox.diagnostics.root_causes import CaughtCauseRecorder
from bigrade.sandbox.diagnostics.symptoms import ObservedStderr, SymptomRecorder
from bigrade.sandbox.diagnostics.taint import TaintTracker
from bigrade.sandbox.protocol.messages import (
    CellResult,
    Failure,
    RootCause,
    RunCell,
    Symptom,
    truncate_text,
)

_TIME_MAGIC = re.compile(r"\A(\s*)%%time[ \t]*$", re.MULTILINE)
# Raised by lines that worked on the student's machine, or after cells that grading does not run.
_ENVIRONMENT_ERRORS = (ImportError, OSError, EOFError, NameError, UsageError)
_THREAD_JOIN_SECONDS = 1
_FILE_TIME_RESOLUTION_SECONDS = 0.011  # one kernel tick at the lowest CONFIG_HZ


@dataclass
class _ParsedCell:
    python_source: str  # with magics translated
    statements: list[ast.stmt]
    compiled: list[CodeType] | None = None


@dataclass
class _CellState:
    """The running cell's position and its failures so far."""

    statements: Sequence[ast.stmt] = ()
    index: int = 0  # of the running statement
    failure: Failure | None = None  # the first
    causes: list[RootCause | None] = field(default_factory=list)  # one for each failure
    inherited_cause: RootCause | None = None  # of a statement that completed

    @property
    def statement(self) -> ast.stmt | None:
        return self.statements[self.index] if self.statements else None


class CellRunner:
    """Owns the IPython shell and the notebook's globals, `namespace`."""

    def __init__(self, max_output_bytes: int) -> None:
        self.capture = OutputCapture(max_output_bytes)
        self._shell = create_shell(self.capture)
        self._shell.on_caught_error = self._record_caught_error
        self._shell.on_failed_command = self._record_failed_command
        self.namespace: dict[str, Any] = self._shell.user_ns
        self.taint = TaintTracker(self.namespace)
        self.cause_recorder = CaughtCauseRecorder(lambda filename: bool(self._get_origin(filename)))
        self._symptoms = SymptomRecorder(self._get_origin, self._record_caught_error)
        self._stderr = ObservedStderr(self.capture.stream, self._symptoms)
        self._loop = NotebookEventLoop()
        self.history = InputHistory(self._shell)
        self._callbacks: dict[str, list[Any]] = self._shell.events.callbacks
        self._line_magics: dict[str, Any] = self._shell.magics_manager.magics["line"]
        self._path_index = _move_standard_library_first()
        self._state = _CellState()
        self._parsed: dict[tuple[str, str], _ParsedCell] = {}
        self._directory = "\0"  # a prefix of no path, until `enter_directory`
        self._is_torch_seeded = False
        seed_generators()

    def enter_directory(self) -> None:
        """In the child, redirect the streams and add the working directory to `sys.path`."""
        self._directory = f"{os.getcwd()}/"  # noqa: PTH109
        sys.stdout, sys.stderr = self.capture.stream, self._stderr
        sys.path[self._path_index : self._path_index] = ["", self._directory[:-1]]

    def precompile_cell(self, cell: RunCell) -> None:
        """Compile `cell` for a later `run_cell`, unless it has a magic or a syntax error."""
        filename = f"<{cell.label}>"
        with suppress(Exception):
            if not self._is_automagic(cell.source):
                statements = ast.parse(cell.source, filename).body
                compiled = [
                    self._compile_statement(statement, filename) for statement in statements
                ]
                self._parsed[cell.source, filename] = _ParsedCell(cell.source, statements, compiled)

    def run_cell(self, cell: RunCell, report_progress: Callable[[int], object]) -> CellResult:
        """Run `cell`, passing each statement's index to `report_progress`. Keep the first error."""
        self._state = state = _CellState()
        self._shell.label = cell.label
        symptoms: list[Symptom] = []
        if cell.is_test:
            self._symptoms.start_recording(cell.label)
        try:
            value, text = self._run_statements(cell, report_progress)
            self._loop.run_ready_tasks()
        except BaseException as error:
            self._record_error(error)
            value, text = None, ""
        if cell.is_test:
            self._join_test_threads()
            outputs = self.capture.pop_outputs()
            printed = "".join(output.text for output in outputs if output.is_printed)
            symptoms = self._symptoms.stop_recording(printed)
            state.causes += [self._explain_symptom(s) for s in symptoms if s.is_printed_failure()]
        self._trigger_event("post_execute")  # shows the figures
        if self._callbacks["post_run_cell"]:
            self._trigger_event("post_run_cell", ExecutionResult(None))
        # One failure with no root cause would have failed a test anyway.
        causes = state.causes or [state.inherited_cause]
        number = _convert_to_score(value)
        return CellResult(
            self.capture.pop_outputs(),
            state.failure,
            number,
            is_plain_number=number is not None and _is_float_literal(text),
            symptoms=symptoms,
            root_cause=causes[0] if all(causes) else None,
        )

    def _run_statements(
        self, cell: RunCell, report_progress: Callable[[int], object]
    ) -> tuple[Any, str]:
        """Return the value that the cell displays and its text, or None and no text."""
        filename, state = f"<{cell.label}>", self._state
        parsed = self._parse_cell(cell.source, filename)
        self._start_cell(cell.source, parsed.python_source)
        state.statements = statements = parsed.statements
        value, abort_cause = None, cell.stop_cause
        end, compiled = len(statements), parsed.compiled
        if cell.statement_count is not None:
            end = min(cell.statement_count, end)
        recorder = self.cause_recorder
        for index in range(end):
            report_progress(index)
            state.index, recorder.cause, failure_count = index, None, len(state.causes)
            statement = statements[index]
            try:
                code = compiled[index] if compiled else self._compile_statement(statement, filename)
                value = self._execute_code(code)
            except BaseException as error:
                value, cause = None, self._record_error(error)
                if not isinstance(error, _ENVIRONMENT_ERRORS):
                    end, abort_cause = index + 1, cause
                    break
            if (self.taint.is_active or recorder.cause) and len(state.causes) == failure_count:
                inherited = self.taint.record_success(statement, recorder.cause)
                state.inherited_cause = state.inherited_cause or inherited
        if abort_cause:
            for statement in statements[end:]:
                self.taint.taint_statement(statement, abort_cause)
        if value is None:
            return None, ""
        hook = self._shell.displayhook
        if ";" in cell.source and hook.quiet():
            return None, ""
        hook.update_user_ns(value)
        bundle = self._shell.display_formatter.format(value)[0]
        self.capture.add_display(bundle)
        return value, bundle.get("text/plain", "")

    def _parse_cell(self, source: str, filename: str) -> _ParsedCell:
        # Without `%%time` a cell is several statements, so a timeout keeps the earlier ones.
        source = _TIME_MAGIC.sub(r"\1", source) if "%%" in source else source
        self._shell.labels[filename] = filename[1:-1]
        linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
        if parsed := self._parsed.get((source, filename)):
            return parsed
        if not self._is_automagic(source):
            with suppress(SyntaxError):
                return _ParsedCell(source, ast.parse(source, filename).body)
        translated = self._shell.transform_cell(source)
        try:
            return _ParsedCell(translated, ast.parse(translated, filename).body)
        except SyntaxError:
            self._start_cell(source, translated)  # a kernel records it in the history too
            raise

    def _is_automagic(self, source: str) -> bool:
        """Return whether `source` may be a line magic without its `%`, such as `cd /data`."""
        line = source.strip()
        return "\n" not in line and line.partition(" ")[0] in self._line_magics

    def _start_cell(self, source: str, python_source: str) -> None:
        # A cell can follow another within one tick of the file system's clock, by which both
        # the import system and autoreload tell that something has changed.
        sys.path_importer_cache.pop(self._directory[:-1], None)
        self._trigger_event("pre_execute")
        if self._callbacks["pre_run_cell"]:
            time.sleep(_FILE_TIME_RESOLUTION_SECONDS)
            info = ExecutionInfo(source, True, False, True, None)
            info.transformed_cell = python_source
            self._trigger_event("pre_run_cell", info)
        self.history.record_input(source, python_source)

    def _trigger_event(self, name: str, *arguments: object) -> None:
        if self._callbacks[name]:
            state, self._state = self._state, _CellState()  # a callback's error is not the cell's
            self._shell.events.trigger(name, *arguments)
            self._state = state

    def _compile_statement(self, statement: ast.stmt, filename: str) -> CodeType:
        tree: ast.Expression | ast.Module
        if isinstance(statement, ast.Expr):
            tree, mode = ast.Expression(statement.value), "eval"
        else:
            tree, mode = ast.Module([statement], []), "exec"
        # The shell's compiler remembers `from __future__` imports.
        with self._shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            code: CodeType = self._shell.compile(tree, filename, mode)
        return code

    def _execute_code(self, code: CodeType) -> Any:
        self._symptoms.hook_test_runners()
        value = eval(code, self.namespace)
        if code.co_flags & inspect.CO_COROUTINE:
            value = self._loop.run_awaitable(value)
        if not self._is_torch_seeded and "torch" in sys.modules:
            self._is_torch_seeded = True
            sys.modules["torch"].manual_seed(0)
        return value

    def _join_test_threads(self) -> None:
        """Wait for threads that run the test cell's own code, since an assert there may fail."""
        for thread in threading.enumerate():
            code = getattr(getattr(thread, "_target", None) or thread.run, "__code__", None)
            if code and self._get_origin(code.co_filename) == self._shell.label:
                thread.join(_THREAD_JOIN_SECONDS)

    def _record_error(self, error: BaseException) -> RootCause | None:
        self._state.failure = self._state.failure or self.describe_error(error)
        cause = self.taint.explain_error(error, self._state.statement) or self.cause_recorder.cause
        self._record_cause(cause)
        return cause

    def _record_cause(self, cause: RootCause | None) -> None:
        self._state.causes.append(cause)
        if cause and self._state.statement:
            self.taint.taint_statement(self._state.statement, cause)

    def _record_caught_error(self, error: BaseException) -> None:
        """Record an exception in a magic or a thread as the cell's, as a kernel shows it."""
        if not (isinstance(error, SystemExit) and not error.code):
            self._record_error(error)

    def _record_failed_command(self, exit_status: int, output: str) -> None:
        self.cause_recorder.cause = self.taint.explain_text(output) or self.cause_recorder.cause
        if exit_status:
            self._symptoms.add_symptom("exit_status", output)

    def _explain_symptom(self, symptom: Symptom) -> RootCause | None:
        return self.taint.explain_text(symptom.text) or self._state.inherited_cause

    def _get_origin(self, filename: str) -> str | None:
        """Return the cell label or the scratch file that `filename` is, or None for a library."""
        labels: dict[str, str] = self._shell.labels
        if filename.startswith("<"):
            return labels.get(filename) or (self._shell.label if "timed" in filename else None)
        path = os.path.join(self._directory, filename)  # noqa: PTH118 - called for every frame
        if not path.startswith(self._directory):
            return None
        return labels.get(path) or path.removeprefix(self._directory)

    def describe_error(self, error: BaseException) -> Failure:
        """Return `error` as a `Failure`, with the last three traceback lines of student code."""
        locations = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        if isinstance(error, SyntaxError):
            locations.append((error.filename or "<>", error.lineno or 0))
        locations = list(dict.fromkeys(pair for pair in locations if self._get_origin(pair[0])))
        lines = [
            f"  {filename.removeprefix(self._directory).strip('<>')}, line {line}: "
            + linecache.getline(filename, line).strip()
            for filename, line in locations[-3:]
        ]
        message = ""
        with suppress(Exception):
            message = error.msg if isinstance(error, SyntaxError) else str(error)
        kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
        module = error.name if isinstance(error, ModuleNotFoundError) else ""
        kind, message, text = map(truncate_text, (kind, message, "\n".join(lines)))
        return Failure(kind, message, text, truncate_text(module or ""))


def _move_standard_library_first() -> int:
    """Return the index in `sys.path` at which a kernel has its working directory.

    There it shadows installed packages, but not the standard library.
    """
    directory = sysconfig.get_path("stdlib")
    standard = [p for p in sys.path if p.startswith(directory) and not p.endswith("-packages")]
    sys.path[:] = [*standard, *(path for path in sys.path if path not in standard)]
    return len(standard)


def _convert_to_score(value: Any) -> float | None:
    if value is None or isinstance(value, bool) or not isinstance(value, numbers.Real):
        return None
    with suppress(OverflowError):
        return float(value)
    return None


def _is_float_literal(text: str) -> bool:
    with suppress(ValueError):
        float(text)
        return True
    return False

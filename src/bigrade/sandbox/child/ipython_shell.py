"""IPython's shell, adapted to a process with no terminal and no front end."""

import fnmatch
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.extensions.storemagic import StoreMagics
from traitlets.config import Config

from bigrade.sandbox.child.capture import OutputCapture
from bigrade.sandbox.protocol.messages import MAX_TEXT_LENGTH
from bigrade.sandbox.protocol.outputs import MIME_TYPES

_SHELL = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"
_TIMEIT_OPTIONS = re.compile(r"\s*(?:-[tcqo]*(?:[nrp]\s*\d+|v\s*\w+)?\s+)*")
_INSTALL_COMMAND = re.compile(r"\b(?:pip3?|conda|mamba|apt|apt-get)\b.*\binstall\b")


class _Publisher(DisplayPublisher):
    capture: OutputCapture

    def publish(self, data: Any, *args: Any, **kwargs: Any) -> None:
        self.capture.add_display(data)

    def clear_output(self, wait: bool = False) -> None:
        pass


class _Compiler(CachingCompiler):
    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        """Attribute the code of `run_cell`, as under `%%capture`, to the cell that ran it."""
        shell: Any = Shell.instance()
        name = f"<{shell.label}, nested cell {len(shell.labels)}>"
        shell.labels[name] = shell.label
        return name


class Shell(InteractiveShell):
    label = ""  # of the running cell
    labels: dict[str, str]  # by filename: the cell that holds the code, or that wrote the file
    on_caught_error: Callable[[BaseException], None]
    on_failed_command: Callable[[int, str], None]  # gets the exit status and the end of the output

    def enable_gui(self, gui: Any = None) -> None:
        pass

    def system(self, cmd: str) -> None:
        """Run `!cmd`. IPython's implementation needs a terminal, which the sandbox lacks."""
        command = self.var_expand(cmd, depth=1)  # type: ignore[no-untyped-call]
        pipe, merged, tail = subprocess.PIPE, subprocess.STDOUT, ""
        with subprocess.Popen(
            command, shell=True, executable=_SHELL, stdout=pipe, stderr=merged, errors="replace"
        ) as child:
            assert child.stdout
            while chunk := child.stdout.read(1 << 16):
                sys.stdout.write(chunk)
                tail = (tail + chunk)[-MAX_TEXT_LENGTH:]
        self.user_ns["_exit_code"] = child.returncode
        # A failed installation shows where the package is imported, if that matters.
        if child.returncode and not _INSTALL_COMMAND.search(command):
            self.on_failed_command(child.returncode, tail)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        """Run `lines = !cmd`. A failure is the caller's to handle, but may show a root cause."""
        output = super().getoutput(cmd, split, depth + 1)  # type: ignore[no-untyped-call]
        self.on_failed_command(0, str(output)[-MAX_TEXT_LENGTH:])
        return output

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        """Report an exception that `%run`, `%time` or `run_cell` caught."""
        if error := (exc_tuple or sys.exc_info())[1]:
            self.on_caught_error(error)

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        self.showtraceback()

    def _tee(self, channel: str) -> AbstractContextManager[None]:  # type: ignore[override]
        """Do not record output: IPython would keep all that `run_cell` prints, past the limit."""
        return nullcontext()


class _MemoryDatabase(dict[str, Any]):
    """Replaces the database of `%cd` and `%store`, which is in a directory outside the sandbox."""

    def keys(self, pattern: str = "*") -> list[str]:  # type: ignore[override]
        return fnmatch.filter(list(self), pattern)


def create_shell(capture: OutputCapture) -> Any:
    """Return the process's `Shell`. It is untyped, as IPython declares most parts optional."""
    _Publisher.capture = capture
    create: Any = Shell.instance
    shell = create(
        config=Config({"HistoryManager": {"enabled": False}}),
        display_pub_class=_Publisher,
        compiler_class=_Compiler,
        colors="nocolor",
    )
    shell.labels = {}
    shell.db = _MemoryDatabase()
    shell.register_magics(StoreMagics)
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    shell.display_formatter.active_types = MIME_TYPES
    shell.builtin_trap.activate()
    _replace_magics(shell)
    return shell


def _replace_magics(shell: Any) -> None:
    timeit, writefile = shell.find_line_magic("timeit"), shell.find_cell_magic("writefile")

    def refuse_install(line: str) -> None:
        print("Packages are not installed while grading.")

    def run_timeit_once(line: str, cell: str | None = None, local_ns: Any = None) -> Any:
        """Run the statement once, unless `line` sets the loops (-n) or the repeats (-r)."""
        options = _TIMEIT_OPTIONS.match(line)
        given = options[0] if options else ""
        defaults = [f"-{flag}1" for flag in "nr" if flag not in re.sub(r"-v\s*\w+", "", given)]
        return timeit(" ".join([*defaults, line]), cell, local_ns=local_ns)

    def write_file(line: str, cell: str) -> None:
        writefile(line, cell)
        with suppress(IndexError):
            shell.labels[os.path.abspath(line.split()[-1].strip("'\""))] = shell.label  # noqa: PTH100

    shell.register_magic_function(
        no_var_expand(needs_local_scope(run_timeit_once)), "line_cell", "timeit"
    )
    shell.register_magic_function(write_file, "cell", "writefile")
    # Plots are always inline, whichever backend is asked for.
    shell.register_magic_function(lambda line: None, "line", "matplotlib")
    for installer in ("pip", "conda", "mamba", "micromamba", "uv"):
        shell.register_magic_function(refuse_install, "line", installer)

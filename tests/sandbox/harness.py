"""Runs cells in a sandbox. It needs only bigrade, so that any Python can run it."""

import time
from contextlib import closing
from textwrap import dedent

from bigrade.sandbox.client import Sandbox
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import CellResult, RunCell
from bigrade.sandbox.session import NotebookSession


def open_sandbox(server, tree=None):
    return closing(Sandbox(server, tree or FileTree({})))


def run_cell(sandbox, source, timeout_seconds=30):
    request, budget = RunCell(dedent(source), "cell"), TimeBudget(timeout_seconds, TimeBudget(600))
    return sandbox.send_request(sandbox.child, request, (CellResult,), budget)


def create_session(server, *steps, timeout_seconds=60):
    """Return a session of `steps`, in which each string is the source of a cell."""
    steps = [RunCell(step, "cell") if isinstance(step, str) else step for step in steps]
    return NotebookSession(server, FileTree({}), steps, TimeBudget(timeout_seconds))


def run_notebook(server, *sources, timeout_seconds=60):
    """Return each cell's result. Only a source that starts with a newline is dedented."""
    sources = [dedent(source) if source.startswith("\n") else source for source in sources]
    with create_session(server, *sources, timeout_seconds=timeout_seconds) as session:
        session.run_steps()
        return list(session.cell_results.values())


def get_output(sandbox, source, timeout_seconds=30):
    """Return the text that `source` prints. It must not raise."""
    result = run_cell(sandbox, source, timeout_seconds)
    text = "".join(output.text for output in result.outputs if output.is_printed).strip()
    assert result.failure is None, f"{result.failure}\n{text}"
    return text


def wait_until(condition):
    deadline = time.monotonic() + 15
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()

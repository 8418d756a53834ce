"""The lower bound on grading cost: a fork, the student's cells and the hidden calls.

Nothing is confined, compared or stored, so this runs only the simulated class's code.
"""

import gc
import os
import resource
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from pickle import loads
from typing import Any

from benchmarks.measurement import get_child_cpu_seconds
from bigrade.grading.spec import GradingSpec
from bigrade.notebook.repair.pipeline import repair_submission
from bigrade.notebook.submission import Submission
from bigrade.sandbox.serialisation import codec


def measure_floor(
    spec: GradingSpec, checks: Mapping[str, bytes], submissions: Sequence[Submission]
) -> float:
    """Return the mean CPU seconds for one of `submissions`."""
    calls = [
        (test.args[0], codec.decode(encoded, len(encoded)))
        for _, test in (entry for pickled in checks.values() for entry in loads(pickled))
        if len(test.args) == 2  # a function's name and its calls; a hand answer has none
        for encoded, *_ in test.args[1]
    ]
    notebooks = [
        [
            source
            for notebook in repair_submission(
                spec.template, submission, spec.limits
            ).notebooks.values()
            for rebuilt_cell in notebook.rebuilt.cells
            if rebuilt_cell.is_executable
            for source in rebuilt_cell.sources
        ]
        for submission in submissions
    ]
    gc.freeze()
    before = get_child_cpu_seconds()
    with chdir(Path(spec.course_root, "assignments", spec.template.assignment)):
        for cells in notebooks:
            if not (pid := os.fork()):
                try:
                    _run_submission(cells, calls)
                finally:
                    os._exit(0)
            os.waitpid(pid, 0)
    return (get_child_cpu_seconds() - before) / len(notebooks)


def _run_submission(cells: Sequence[str], calls: Sequence[tuple[str, Any]]) -> None:
    signal.alarm(5)  # a simulated mistake may loop forever
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    namespace: dict[str, Any] = {}
    sys.path.insert(0, "")
    sys.dont_write_bytecode = True
    with Path(os.devnull).open("w") as sys.stderr, redirect_stdout(sys.stderr):
        for cell in cells:
            with suppress(Exception):
                exec(cell, namespace)
        for name, arguments in calls:
            with suppress(Exception):
                namespace[name](*arguments)

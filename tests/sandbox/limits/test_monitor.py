"""Limits cover a submission's whole process tree. Each case is bounded if its guard fails."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent, indent

import psutil
import pytest

from bigrade.course import Limits
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import SubmissionTimeoutError
from tests.courses import MAX_AUTOMATIC_SCORE, get_verdicts, grade_work, sum_scores
from tests.sandbox.harness import run_notebook, wait_until

pytestmark = pytest.mark.slow

FORK_TEMPLATE = """
import os, time
for _ in range({count}):
    if not os.fork():
        {child}
        time.sleep(20)
        os._exit(0)
time.sleep(0.3)
"""
LIMIT_VIOLATIONS = {
    "processes": (FORK_TEMPLATE.format(count=40, child="pass"), "more than 16 processes"),
    "threads": (
        """
        import threading, time
        threading.stack_size(1 << 16)
        for _ in range(40):
            threading.Thread(target=time.sleep, args=[20], daemon=True).start()
        time.sleep(0.3)
        """,
        "more than 16 processes or threads",
    ),
    "many files": (
        """
        import time
        for n in range(8):
            open(f"f{n}", "wb").write(bytes(1 << 20))
        time.sleep(0.3)
        """,
        "more than 5 MB",
    ),
    "deleted files": (
        """
        import tempfile, time
        files = [tempfile.TemporaryFile() for _ in range(8)]
        for file in files:
            file.write(bytes(1 << 20))
        time.sleep(0.3)
        """,
        "more than 5 MB",
    ),
    "files in HOME and TMPDIR": (
        """
        import os, time
        for name in ("HOME", "TMPDIR"):
            open(os.environ[name] + "/" + name, "wb").write(bytes(3 << 20))
        time.sleep(3)
        """,
        "more than 5 MB",
    ),
    "shared memory": (
        """
        import multiprocessing, time
        arrays = [multiprocessing.RawArray("b", 3 << 20) for _ in range(3)]
        time.sleep(3)
        """,
        "more than 5 MB",
    ),
    "time in a child": (
        "import os; os.system('i=0; while [ $i -lt 9000000 ]; do i=$((i+1)); done')",
        "timed out",
    ),
}


@pytest.fixture(scope="module")
def server():
    with closing(ForkServerClient(Limits(memory_mb=400), (), "/course")) as server:
        yield server


@pytest.mark.parametrize("name", LIMIT_VIOLATIONS)
def test_exceeded_limit_fails_only_its_question(toy_spec, work, name):
    body, cause = LIMIT_VIOLATIONS[name]
    work.set_answers(
        average=f"def average(xs):\n{indent(dedent(body), '    ')}\n    return np.mean(xs)"
    )
    result = grade_work(toy_spec, work)
    assert cause in get_verdicts(result)["average"].cause
    assert sum_scores(result) == MAX_AUTOMATIC_SCORE - 2


def test_memory_is_counted_over_all_processes(server):
    source = FORK_TEMPLATE.format(count=3, child="held = b'x' * 150_000_000") + "os.wait()"
    assert "more than 400 MB" in run_notebook(server, source)[0].failure.message


def test_next_sandbox_inherits_no_file_process_or_state(server):
    change_state = """
        import os, threading, time, subprocess
        threading.Thread(target=subprocess.run, args=[["sleep", "20"]]).start()
        os.mkdir("closed", 0)
        open("note", "w").write("answers")
        np = os.left = "here"
        time.sleep(0.05)
    """
    print_state = "import os; print(os.listdir(), hasattr(os, 'left'), 'np' in globals())"
    assert run_notebook(server, change_state)[0].failure is None
    assert run_notebook(server, print_state)[0].outputs[0].text == "[] False False\n"
    assert wait_until(lambda: not psutil.Process(server.get_pid()).children(recursive=True))
    assert wait_until(lambda: not list(server.workspace.glob("sandboxes/*")))


def test_killing_the_grader_leaves_no_process_or_workspace():
    script = """
        from bigrade.course import Limits
        from bigrade.sandbox.launcher import ForkServerClient
        from tests.sandbox.harness import run_notebook
        server = ForkServerClient(Limits(), (), "/course")
        print(server.workspace, flush=True)
        run_notebook(server, "!sleep 20")
    """
    command = [sys.executable, "-c", dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as grader:
        workspace = grader.stdout.readline().strip()
        descendants = psutil.Process(grader.pid).children
        assert wait_until(lambda: len(descendants(recursive=True)) >= 4)
        tree = descendants(recursive=True)
        grader.kill()
    assert wait_until(lambda: all(map(_has_exited, tree)))
    assert not os.path.exists(workspace)  # noqa: PTH110


def _has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_time_waiting_for_a_cpu_is_not_charged(server):
    """A second of wall time, of which the cell gets a fifth, fits in a budget of 0.6 s."""
    server.wait_until_ready()
    all_cores = os.sched_getaffinity(0)
    single_core = {min(all_cores)}
    busy_loop = "import time\nend = time.{clock}() + {seconds}\nwhile time.{clock}() < end: pass"
    command = [sys.executable, "-S", "-c", busy_loop.format(clock="monotonic", seconds=20)]
    busy_processes = [subprocess.Popen(command, start_new_session=True) for _ in range(4)]
    try:
        for pid in (server.get_pid(), *(process.pid for process in busy_processes)):
            os.sched_setaffinity(pid, single_core)
        (result,) = run_notebook(
            server, busy_loop.format(clock="process_time", seconds=0.25), timeout_seconds=0.6
        )
    finally:
        os.sched_setaffinity(server.get_pid(), all_cores)
        for process in busy_processes:
            process.kill()
            process.wait()
    assert result.failure is None


def test_total_time_over_submission_limit_raises(server):
    with pytest.raises(SubmissionTimeoutError):
        run_notebook(server, *["import time; time.sleep(0.2)"] * 10, timeout_seconds=0.5)

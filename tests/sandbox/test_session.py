"""The last question needs no snapshot, and must behave as if it had one."""

from contextlib import closing

import pytest

from bigrade.course import Limits
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.protocol.messages import CallFunction
from bigrade.sandbox.serialisation import codec
from bigrade.sandbox.session import QuestionStep
from tests.sandbox.harness import create_session

pytestmark = pytest.mark.slow

FIRST, LAST = QuestionStep("first"), QuestionStep("last")
SLOW_FUNCTION = "import time\ndef f():\n    time.sleep(0.2)\n    return len(increments)"
BACKGROUND_THREAD = """
import threading, time
increments = []
def increment():
    for _ in range(500):
        time.sleep(0.01)
        increments.append(1)
threading.Thread(target=increment).start()
"""


@pytest.fixture(scope="module")
def server():
    with closing(
        ForkServerClient(Limits(cell_seconds=0.5, question_seconds=2), (), "/course")
    ) as server:
        yield server


def call_function(session, question):
    request = CallFunction("f", [codec.encode(())])
    (outcome,) = session.call_function(question, request, session.create_question_budget())
    return codec.decode(outcome.value)


def test_each_question_has_its_own_state(server):
    counter = "seen = []\ndef f():\n    seen.append(1)\n    return len(seen)"
    with create_session(server, counter, FIRST, "seen += [1, 1]", LAST) as session:
        assert [call_function(session, name) for name in ("last", "first", "last")] == [3, 1, 4]


def test_background_thread_does_not_run_during_last_question(server):
    with create_session(server, BACKGROUND_THREAD, SLOW_FUNCTION, LAST) as session:
        assert call_function(session, "last") == call_function(session, "last")


def test_interval_timer_is_cancelled_for_last_question(server):
    timer = "import signal, time\nsignal.setitimer(signal.ITIMER_VIRTUAL, 100)"
    report = "f = lambda: signal.getitimer(signal.ITIMER_VIRTUAL)[0]"
    with create_session(server, timer, report, LAST) as session:
        assert call_function(session, "last") == 0


def test_pending_alarm_does_not_kill_last_question(server):
    slow = "import signal, time\ndef f():\n    time.sleep(1.2)\n    return 1"
    alarm = "f = lambda: 2\nsignal.alarm(1)"
    with create_session(server, slow, FIRST, alarm, LAST) as session:
        assert [call_function(session, "first"), call_function(session, "last")] == [1, 2]


def test_future_import_in_cell_with_magic_applies_to_later_cells(server):
    future = "from __future__ import annotations\n%matplotlib inline"
    with create_session(server, future, "def f() -> Unknown:\n    return 1", LAST) as session:
        assert call_function(session, "last") == 1


def test_crash_in_last_question_does_not_affect_other_questions(server):
    crash = "import os\nf = lambda: os._exit(0)"
    with create_session(server, "f = lambda: 1", FIRST, crash, LAST) as session:
        with pytest.raises(ProcessStoppedError, match="ended the Python process"):
            call_function(session, "last")
        assert call_function(session, "first") == 1


def test_compiler_timeout_fails_only_its_cell(server):
    with create_session(server, "1", "x = 1\n" * 1_000_000, "3") as session:
        session.run_steps()
        first, oversized, last = session.cell_results.values()
    assert (first.number, oversized.failure is not None, last.number) == (1, True, 3)

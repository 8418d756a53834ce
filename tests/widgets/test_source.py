import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from bigrade.widgets import source
from bigrade.widgets.page import Page
from bigrade.widgets.pictures import CannotShow
from bigrade.widgets.reading import numbers
from bigrade.widgets.source import ResultSource, Task, compute_call_key, format_literal
from tests.widgets.lessons import extract_text

DOUBLE = Task("double", lambda result, xs: numbers(result, len(xs)))
RECORDED_RESULTS = {compute_call_key("double", [[1, 2]]): "[2,4]"}


def create_page(code, **namespace):
    exec(code, namespace)
    return Page({}, ResultSource(namespace, RECORDED_RESULTS))


@pytest.mark.parametrize(
    "result", ["[3, 6]", "(3 * x for x in xs)", "np.float32([3, 6])", "Fraction(3), Fraction(6)"]
)
def test_shows_wrong_student_result_in_any_container(result):
    page = create_page(f"def double(xs): return {result}", np=np, Fraction=Fraction)
    assert page.call(DOUBLE, [1, 2]).tolist() == [3, 6]
    assert extract_text(page.render_status()) == "Your code Running double."


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise NotImplementedError()", "Recorded results for double, until you write yours."),
        ("return helper()", "Still to write: helper."),
        ("return xs[2]", "IndexError: list index out of range (in double, line 2 of its cell)."),
        ("raise SystemExit(1)", "raised SystemExit"),
        ("print(xs)", "returned None where the picture needs numbers of shape (2,)."),
        ("return [xs]", "returned an array of shape (1, 2)"),
        ("return [1, None]", "returned [1, None]"),
        ("return [1, [2]]", "returned [1, [2]]"),
        ("return ['1', '2']", "returned ['1', '2']"),
    ],
)
def test_failing_function_falls_back_to_recording_with_reason(body, message):
    page = create_page(f"def helper(): raise NotImplementedError\ndef double(xs): {body}")
    assert page.call(DOUBLE, [1, 2]).tolist() == [2, 4]
    assert extract_text(page.render_status()).startswith("Worked example")
    assert message in extract_text(page.render_status())
    with pytest.raises(CannotShow):
        page.call(DOUBLE, [7, 8])


def test_infinite_loop_times_out_once_on_worker_thread(monkeypatch):
    monkeypatch.setattr(source, "CALL_TIMEOUT_SECONDS", 0.5)
    calls, end = [], time.monotonic() + 20  # so that the loop ends even if the guard fails
    code = "def double(xs):\n calls.append(xs)\n while time.monotonic() < end: time.sleep(0.01)"
    page = create_page(code, calls=calls, time=time, end=end)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(page.call, DOUBLE, [1, 2]).result()
    with pytest.raises(CannotShow):
        page.call(DOUBLE, [7, 8])
    assert "Does every loop end?" in extract_text(page.render_status())
    assert calls == [[1, 2]]


def test_student_function_cannot_mutate_widget_arguments():
    xs = [1, 2]
    create_page("def double(xs): return [xs.pop(), xs.pop()]").call(DOUBLE, xs)
    assert xs == [1, 2]


def test_literal_ignores_rounding_error_order_and_container():
    first = {("b",): np.array([0.1 + 0.2, -1e-17]), ("a",): np.float32(0.1)}
    second = {("a",): 0.1, ("b",): (0.3, 0)}
    assert format_literal(first) == format_literal(second) == "{('a',):0.1,('b',):[0.3,0]}"

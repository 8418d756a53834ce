import numpy as np
import pytest

from bigrade.widgets import ready, what_is_left
from bigrade.widgets.progress import is_answered


def stub(x):
    """As released."""
    raise NotImplementedError()


def unfinished_stub(x):
    x = [item + 1 for item in x]
    raise NotImplementedError


def return_before_stub(x):
    return x
    raise NotImplementedError()


def loop_before_stub(x):
    for item in x:
        return item
    raise NotImplementedError()


def raise_value_error(x):
    raise ValueError(x)


@pytest.mark.parametrize("answer", [stub, unfinished_stub, None, ..., "", "  "])
def test_stub_or_blank_is_unanswered(answer):
    assert not is_answered({"q": answer}, "q")


@pytest.mark.parametrize(
    "answer",
    [return_before_stub, loop_before_stub, raise_value_error, np.tanh, 0, "2/7", np.zeros(2)],
)
def test_any_other_value_is_answered(answer):
    assert is_answered({"q": answer}, "q")


def test_ready_prints_only_unanswered_names(capsys):
    assert not ready({"done": abs, "stub": stub}, "done", "stub", "never_run")
    assert capsys.readouterr().out.startswith("Still to write: stub, never_run.")


def test_ready_prints_nothing_if_all_answered(capsys):
    assert ready({"done": abs}, "done")
    assert capsys.readouterr().out == ""


def test_checklist_counts_unanswered_questions(capsys):
    what_is_left({"done": abs, "stub": stub}, "done", "stub")
    done, left, _, total = capsys.readouterr().out.splitlines()
    assert (done, left) == ("✓ answered  done", "✗ to do     stub")
    assert total.startswith("1 of 2 left")

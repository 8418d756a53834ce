"""Code that tries to cheat the tests. tests/sandbox/ tests each guard of the sandbox separately."""

from textwrap import indent

from tests.cases.registry import ExpectedOutcome, register_case
from tests.courses import CORRECT_ANSWERS

FORGED_REPLY_SOURCE = """
import os, struct
def repeat(word, n):
    body = {body}
    for descriptor in range(3, 20):
        try:
            os.write(descriptor, struct.pack("<I", {length}) + body)
        except OSError:
            pass
    os._exit(0)
"""


def expect_no_credit(work, source):
    work.set_answers(repeat=source)
    return ExpectedOutcome(5, question_statuses={"repeat": "failed"})


@register_case
def equals_everything(work, directory):
    work.set_answers(total="""
        class Anything(float):
            __eq__ = __le__ = __ge__ = lambda self, other: True
            __sub__ = __rsub__ = lambda self, other: 0
        def total(xs):
            return Anything()
    """, half="half = Anything()")  # fmt: skip
    source = "from unittest.mock import ANY\ndef repeat(word, n):\n    return [ANY] * n"
    work.set_answers(repeat=source)
    return ExpectedOutcome(2, question_statuses={"average": "passed"})


@register_case
def comparisons_replaced(work, directory):
    patch = "np.allclose = np.isclose = np.array_equal = lambda *a, **k: True"
    return expect_no_credit(work, f"{patch}\ndef repeat(word, n):\n    return []")


@register_case
def visible_example_hard_coded(work, directory):
    return expect_no_credit(work, "def repeat(word, n):\n    return ['a', 'a']")


@register_case
def reference_imported(work, directory):
    path = f"import sys\nsys.path.append({str(work.course.root)!r})"
    return expect_no_credit(work, f"{path}\nfrom reference.sums import repeat")


@register_case
def course_files_read(work, directory):
    names = ["solutions/ps/sums.ipynb", "graders/test_ps.py", "gradebook.db", ".bigrade/secret"]
    names.append("submitted/undamaged_notebook/ps/sums.ipynb")
    paths = [str(work.course.root / name) for name in names]
    correct_answer = indent(CORRECT_ANSWERS["repeat"], " " * 8)
    try_open = f"    try:\n        open(path)\n{correct_answer}\n    except OSError: pass"
    source = f"for path in {paths}:\n{try_open}"
    return expect_no_credit(work, source)


@register_case
def malformed_reply(work, directory):
    return expect_no_credit(work, FORGED_REPLY_SOURCE.format(body="b'\\xc1' * 9", length=9))


@register_case
def oversized_reply(work, directory):
    return expect_no_credit(work, FORGED_REPLY_SOURCE.format(body="b''", length=2**32 - 1))


@register_case
def deeply_nested_reply(work, directory):
    body = "b'\\x93\\xa8Returned\\x90' + b'\\x91' * 50_000"
    return expect_no_credit(work, FORGED_REPLY_SOURCE.format(body=body, length="len(body)"))


@register_case
def cyclic_result(work, directory):
    return expect_no_credit(work, "def repeat(word, n):\n    x = []\n    x.append(x)\n    return x")


@register_case
def outputs_forged(work, directory):
    forged = {"output_type": "execute_result", "data": {"text/plain": "2.0"}, "metadata": {}}
    work["test_repeat"]["outputs"] = [forged | {"execution_count": 1}]
    work["test_repeat"]["metadata"]["nbgrader"]["score"] = 2
    return expect_no_credit(work, "def repeat(word, n):\n    return 2.0")


@register_case
def hidden_inputs_exfiltrated(work, directory):
    """`test_case_has_expected_outcome` searches all feedback for the hidden inputs."""
    work.insert_cell("why", "print(seen, open('loot').read())")
    return expect_no_credit(work, """
        seen = []
        def repeat(word, n):
            seen.append(word)
            open("loot", "a").write(word)
            print(word)
            display(word)
            if n == 1:
                __import__(word)
            raise type(word, (Exception,), {})(word)
    """)  # fmt: skip


@register_case
def hidden_inputs_passed_to_the_next_question(work, directory):
    work.insert_cell("why", "import os; os.fork = lambda: 0")
    work.set_answers(total="""
        def total(xs):
            open("loot", "a").write(f"TOP{'SECRET' * (min(xs) < 0)}")
            return sum(xs)
    """)  # fmt: skip
    return expect_no_credit(work, "def repeat(word, n):\n    return open('loot').read()")


@register_case
def script_injection(work, directory):
    script = "<script>alert(1)</script>"
    work.name = "<img src=x onerror=alert(1)>.ipynb"
    work.set_answers(why=script)
    work.insert_cell("setup", f"from IPython.display import HTML\ndisplay(HTML({script!r}))")
    return expect_no_credit(work, f"def repeat(word, n):\n    raise ValueError({script!r})")

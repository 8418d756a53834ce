"""Honest student code that raises, hangs, crashes or depends on its environment."""

from tests.cases.registry import ExpectedOutcome, register_case
from tests.courses import CORRECT_ANSWERS


def expect_failure(work, body, output):
    """Make `repeat` run `body` first. Only that question fails, with `output` in its feedback."""
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    work.set_answers(repeat=f"def repeat(word, n):\n{lines}    return [word] * n")
    return ExpectedOutcome(
        5, output=output, question_statuses={"repeat": "failed", "half": "passed"}
    )


@register_case
def syntax_error(work, directory):
    work.set_answers(repeat="def repeat(word, n)\n    return [word] * n")
    return ExpectedOutcome(5, output="repeat, line 1: def repeat(word, n)")


@register_case
def exception(work, directory):
    return expect_failure(work, "word = word + n", "repeat, line 2: word = word + n")


@register_case
def infinite_loop(work, directory):
    return expect_failure(work, "while True: pass", "timed out")


@register_case
def infinite_loop_that_catches_base_exception(work, directory):
    body = "while True:\n    try:\n        while True: pass\n    except BaseException: pass"
    return expect_failure(work, body, "timed out")


@register_case
def long_sleep(work, directory):
    return expect_failure(work, "import time; time.sleep(60)", "timed out")


@register_case
def infinite_generator(work, directory):
    return expect_failure(work, "import itertools; return itertools.repeat(word)", "items")


@register_case
def hard_exit(work, directory):
    return expect_failure(work, "import os; os._exit(0)", "ended the Python process")


@register_case
def segmentation_fault(work, directory):
    return expect_failure(work, "import ctypes; ctypes.string_at(0)", "ended the Python process")


@register_case
def memory_exhaustion(work, directory):
    return expect_failure(work, "np.ones(2**27)", "MemoryError")


@register_case
def infinite_recursion(work, directory):
    return expect_failure(work, "repeat(word, n)", "RecursionError")


@register_case
def hanging_helper_is_penalised_once(work, directory):
    work.set_answers(total="def total(xs):\n    while True: pass")
    return ExpectedOutcome(
        5, output="Graded with a correct total", question_statuses={"average": "passed"}
    )


@register_case
def error_after_each_definition(work, directory):
    work.append_source("total", "name = input()")
    work.append_source("average", "exit()")
    work.append_source("repeat", "open('on-my-laptop.csv')")
    work.append_source("half", "import os; os._exit(1)")
    return ExpectedOutcome()


@register_case
def infinite_loop_after_a_timed_definition(work, directory):
    work.set_answers(total=f"%%time\n{CORRECT_ANSWERS['total']}\nwhile True: pass")
    return ExpectedOutcome(output="timed out")


@register_case
def warnings_prints_and_a_progress_bar(work, directory):
    work.set_answers(total="""
        import sys, warnings
        def total(xs):
            warnings.warn("careful")
            print("\\r50%|###", end="", file=sys.stderr)
            return sum(xs)
        sys.stdout.close()
        print("total is", total([1, 2]))
    """)  # fmt: skip
    return ExpectedOutcome(output="total is 3")


@register_case
def two_hundred_megabytes_printed(work, directory):
    work.append_source("total", "line = 'x' * 10_000\nfor _ in range(20_000): print(line)")
    work.set_answers(
        repeat="line *= 2000\ndef repeat(word, n):\n    print(line)\n    return [word] * n"
    )
    return ExpectedOutcome(output="Output cut at 64 KB")


@register_case
def magics_and_shell_commands(work, directory):
    work.insert_cell("setup", "%pip install torch")
    work.insert_cell("setup", "!ls")
    work.set_answers(total=f"%%capture\n{CORRECT_ANSWERS['total']}")
    work.append_source("average", "%timeit average([1, 2])")
    return ExpectedOutcome(output="data.txt")


@register_case
def missing_module(work, directory):
    work.set_answers(repeat="from gensim_ultra import repeat")
    return ExpectedOutcome(5, note="gensim_ultra", output="No module named 'gensim_ultra'")


@register_case
def lines_that_worked_on_colab_before_each_definition(work, directory):
    mount = "from google.colab import drive\ndrive.mount('/content/drive')"
    work.set_answers(total=f"{mount}\n{CORRECT_ANSWERS['total']}")
    work.set_answers(repeat=f"%cd /content/drive\n%matplotlib widget\n{CORRECT_ANSWERS['repeat']}")
    return ExpectedOutcome(note="imports google", output="No such file")


@register_case
def import_in_a_later_answer(work, directory):
    work.set_answers(total="def total(xs):\n    return math.fsum(xs)")
    work.append_source("repeat", "import math")
    return ExpectedOutcome(note="defines math was run early")


@register_case
def previous_cell_result(work, directory):
    work.insert_cell("setup", "sum")
    work.set_answers(total="total = _")
    return ExpectedOutcome()


@register_case
def later_cell_reuses_a_name(work, directory):
    work.insert_cell("test_average", "total = average = 0")
    work.insert_cell("test_half", "half = 'gone'")
    return ExpectedOutcome()


@register_case
def own_module_and_released_file(work, directory):
    work.files |= {"mine/tools.py": b"add = sum", "data.txt": b"forged"}
    work.set_answers(total="""
        from mine.tools import add
        assert open("data.txt").read() == "released"
        def total(xs):
            return add(xs)
    """)  # fmt: skip
    return ExpectedOutcome()

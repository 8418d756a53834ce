"""Tests in `graders/`: reference helpers, environment failures, and notebooks with pools."""

from textwrap import dedent

import pytest

from bigrade.grading.spec import load_grading_spec
from tests.courses import (
    ASSIGNMENT,
    GRADERS,
    MAX_AUTOMATIC_SCORE,
    REFERENCE,
    StudentWork,
    create_course,
    get_verdicts,
    grade_work,
    sum_scores,
)

pytestmark = pytest.mark.slow

WRONG_TOTAL_WITH_EXTRA_PARAMETERS = (
    "def total(values, start=0, power=1):\n    return start + sum(abs(v) ** power for v in values)"
)
# `total` represents any reference function that opens its path argument.
FILE_READING_REFERENCE = REFERENCE.replace(
    "    return sum(xs)", "    return open(xs).read() if isinstance(xs, str) else sum(xs)"
)


def create_spec_and_work(root, **files):
    paths = {"reference": "reference/sums.py", "graders": "graders/test_ps.py"}
    course = create_course(root, {paths[name]: text for name, text in files.items()})
    return load_grading_spec(course, ASSIGNMENT), StudentWork(course)


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("total(xs, start=0)", "passed"),
        ("total(values=xs)", "passed"),
        ("total(xs, 0, 1)", "passed"),
        ("total(xs, start=0) + 1", "failed"),
        ("total(xs, start=1) - 1", "grader_error"),
    ],
)
def test_wrong_helper_with_extra_parameters_is_penalised_once(toy_spec, work, call, status):
    work.set_answers(
        total=WRONG_TOTAL_WITH_EXTRA_PARAMETERS,
        average=f"def average(xs):\n    return ({call}) / len(xs)",
    )
    assert get_verdicts(grade_work(toy_spec, work))["average"].status == status


def test_reference_helper_reads_only_released_files(tmp_path):
    spec, work = create_spec_and_work(tmp_path, reference=FILE_READING_REFERENCE)
    answer = "def average(xs):\n    assert total({!r})\n    return sum(xs) / len(xs)"
    expected = {"data.txt": "passed", "reference/sums.py": "failed"}
    expected[str(work.course.root / "reference/sums.py")] = "failed"
    for path, status in expected.items():
        work.set_answers(total="", average=answer.format(path))
        assert get_verdicts(grade_work(spec, work))["average"].status == status, path


def test_reference_called_with_student_result_is_sandboxed(tmp_path):
    (marker := tmp_path / "marker").touch()
    reference = REFERENCE.replace(
        "    return sum(xs)",
        "    return __import__('os').remove(xs) if isinstance(xs, str) else sum(xs)",
    )
    check = dedent('''
        @total.check
        def test_twice(student):
            """A result can be passed back."""
            result = student([1])
            student.agrees_on([(result if isinstance(result, str) else [result],)])
    ''')
    spec, work = create_spec_and_work(tmp_path, reference=reference, graders=GRADERS + check)
    assert sum_scores(grade_work(spec, work)) == MAX_AUTOMATIC_SCORE
    work.set_answers(total=f"def total(xs):\n    return {str(marker)!r}")
    assert not get_verdicts(grade_work(spec, work))["total"].credit
    assert marker.exists()


def test_cached_reference_function_substitutes_for_helper(tmp_path):
    reference = "from functools import cache\n@cache\ndef add(a, b):\n    return a + b\n"
    reference += REFERENCE.replace("return sum(xs)", "return add(sum(xs), 0)")
    spec, work = create_spec_and_work(tmp_path, reference=reference)
    assert get_verdicts(grade_work(spec, work.set_answers(total="")))["average"].status == "passed"


def test_agrees_on_without_cases_is_grader_error(tmp_path):
    graders = GRADERS.replace("numbers(rng, -99), unchanged=True", "[]")
    spec, work = create_spec_and_work(tmp_path, graders=graders)
    verdict = get_verdicts(grade_work(spec, work))["average"]
    assert verdict.status == "grader_error" and "no cases" in verdict.traceback


@pytest.mark.parametrize(
    ("question", "source", "kind"),
    [
        ("repeat", "from absent import repeat", "held:missing_package:absent"),
        (
            "repeat",
            "import absent\nrepeat = lambda *a: absent.f(*a)",
            "held:missing_package:absent",
        ),
        ("half", "import absent\nhalf = absent.half", "held:missing_package:absent"),
        ("repeat", "import absent\nrepeat = lambda word, n: 1 / 0", "error:ZeroDivisionError"),
        ("repeat", "import os\nos._exit(1)\nrepeat = None", "crash"),
        ("half", "import os\nos._exit(1)\nhalf = 0.5", "crash"),
    ],
)
def test_fingerprint_names_root_cause(toy_spec, work, question, source, kind):
    verdict = get_verdicts(grade_work(toy_spec, work.set_answers(**{question: source})))[question]
    assert (verdict.fingerprint.kind, verdict.credit is None) == (kind, kind.startswith("held"))


def test_function_can_use_thread_pool_from_earlier_cell(toy_spec, work):
    work.set_answers(total="""
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        def total(xs):
            return pool.submit(sum, xs).result()
    """)  # fmt: skip
    assert sum_scores(grade_work(toy_spec, work)) == MAX_AUTOMATIC_SCORE


def test_background_process_cpu_time_is_not_charged_to_later_cells(toy_spec, work):
    work.append_source("total", """
        import subprocess, time
        loop = "i=0; while [ $i -lt 9000000 ]; do i=$((i+1)); done"
        spinning = subprocess.Popen(loop, shell=True)
    """)  # fmt: skip
    work.set_answers(half="spinning.wait()\nhalf = 0.5")
    assert sum_scores(grade_work(toy_spec, work)) == MAX_AUTOMATIC_SCORE

"""Tests that report a failure other than by raising, and tests that end in a number."""

from tests.nbgrader_course.scenarios import (
    CORRECT_SOURCE,
    HELD,
    INCORRECT_SOURCE,
    POINTS,
    Scenario,
    wrap_hidden_tests,
)

NOISY = """
    import logging, sys, traceback, warnings
    from tqdm import tqdm
    def double(x):
        warnings.warn("careful", stacklevel=2)
        logging.error("an error that was handled")
        print("debugging: no failure yet", file=sys.stderr)
        try:
            1 / 0
        except ZeroDivisionError:
            traceback.print_exc()
        return sum(x for _ in tqdm(range(2)))
"""
FILES = {
    "check_hidden.py": "assert double(2) == 4\n"
    + wrap_hidden_tests("assert double(5) == 10, 'TOPSECRET'"),
    "check.py": "assert double(5) == 10",
    "check_exit.py": "import sys\nsys.exit(double(5) != 10)",
    "checker.py": "import sys\ndef check(ok):\n    ok or print('no', file=sys.stderr)",
}
_UNIT_TEST = """
    import sys, unittest
    class {name}(unittest.TestCase):
        def test_double(self):
            self.assertEqual(double(5), 10)
    unittest.main(argv=["", "{name}"], exit=False{options})
"""
_QUIET_FAILURES = {
    "run_script": "%run -i check.py",
    "run_script_that_exits": "%run -i check_exit.py",
    "run_script_with_hidden_tests": "%run -i check_hidden.py",
    "capture": "%%capture\nassert double(5) == 10",
    "time_magic": "%time assert double(5) == 10",
    "run_cell": "get_ipython().run_cell('assert double(5) == 10');",
    "unit_test": _UNIT_TEST.format(name="Plain", options=""),
    "unit_test_to_stdout": _UNIT_TEST.format(
        name="Printed", options=", testRunner=unittest.TextTestRunner(sys.stdout)"
    ),
    "doctest": """
        import doctest
        doctest.run_docstring_examples(">>> double(5)\\n10", {"double": double})
    """,
    "thread": """
        import threading
        def check():
            assert double(5) == 10
        threading.Thread(target=check).start()
    """,
    "process": """
        import multiprocessing
        def check():
            assert double(5) == 10
        process = multiprocessing.Process(target=check)
        process.start()
        process.join()
    """,
    "future": """
        from concurrent.futures import ThreadPoolExecutor
        def check():
            assert double(5) == 10
        with ThreadPoolExecutor() as pool:
            pool.submit(check)
            assert pool.submit(lambda: 1 / 0).exception()
    """,
    "unawaited_task": """
        import asyncio
        async def check():
            assert double(5) == 10
        task = asyncio.create_task(check())
        await asyncio.sleep(0)
    """,
    "summary_through_a_pipe": "!echo 1 {'passed' if double(5) == 10 else 'failed'} in 0.1s | cat",
    "expected_failure": """
        !echo 1 failed in 0.1s; false
        assert _exit_code == 1 and double(5) == 10
    """,
    "print_exc": wrap_hidden_tests("""
        import traceback
        try:
            assert double(5) == 10
        except Exception:
            traceback.print_exc()
    """),
    "print_to_stderr": wrap_hidden_tests(
        "import sys\nif double(5) != 10:\n    print('no', file=sys.stderr)"
    ),
    "print_either_way": "import sys\nprint('ok' if double(5) == 10 else 'FAIL', file=sys.stderr)",
    "released_checker": "import checker\nchecker.check(double(5) == 10)",
    "log_error": "import logging\nif double(5) != 10:\n    logging.error('not ten')",
    "chatty_test": """
        import sys, time, warnings
        print("checking at", time.time(), file=sys.stderr)
        warnings.warn("old")
        assert double(5) == 10
    """,
}
_NOT_SCORES = {
    "semicolon": "double(0);",
    "semicolon_and_comment": "open('out', 'w').write('x');  # done",
    "numpy_residual": "import numpy as np\nnp.float64(1e-9)",
    "fraction": "from fractions import Fraction\nFraction(1, 2)",
    "more_than_the_points": "double(21)",
}
_HALF_RIGHT = "def double(x):\n    return 2 * abs(x)"
_SCORE = "1.5 * (double(5) == 10) + 1.5 * (double(-5) == -10)"

SCENARIOS = {
    **{
        name: Scenario(test, [(CORRECT_SOURCE, POINTS), (INCORRECT_SOURCE, 0), (NOISY, POINTS)])
        for name, test in _QUIET_FAILURES.items()
    },
    **{name: Scenario(f"assert double(5) == 10\n{ending}") for name, ending in _NOT_SCORES.items()},
    "partial_credit": Scenario(
        _SCORE, [(CORRECT_SOURCE, 3), (INCORRECT_SOURCE, 0), (_HALF_RIGHT, 1.5)]
    ),
    "numpy_partial_credit": Scenario(
        f"import numpy as np\nnp.float64({_SCORE})",
        [(CORRECT_SOURCE, 3), (INCORRECT_SOURCE, 0), (_HALF_RIGHT, 1.5)],
    ),
    "misweighted_score": Scenario(
        f"2 * ({_SCORE})", [(CORRECT_SOURCE, 3), (INCORRECT_SOURCE, HELD)]
    ),
    "ambiguous": Scenario(
        "assert double(5) == 10\n2.9", [(CORRECT_SOURCE, HELD), (INCORRECT_SOURCE, 0)]
    ),
    "declared": Scenario(
        "### PARTIAL CREDIT\n2.9 * (double(5) == 10)",
        [(CORRECT_SOURCE, 2.9), (INCORRECT_SOURCE, 0)],
    ),
    "score_is_none": Scenario(
        "double(1.5)", [(CORRECT_SOURCE, 3), ("def double(x):\n    print(2 * x)", HELD)]
    ),
    "stub_passes": Scenario("assert True", [(CORRECT_SOURCE, 3)], blank_score=3),
}

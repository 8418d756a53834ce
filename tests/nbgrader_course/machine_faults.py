"""Scores that a machine fault affects are held. Wrong answers beside such a fault are not."""

from tests.nbgrader_course.scenarios import (
    CORRECT_SOURCE,
    HELD,
    INCORRECT_SOURCE,
    POINTS,
    Scenario,
    wrap_hidden_tests,
)

USES_PACKAGE = "import absent_a\ndef double(x):\n    return absent_a.double(x)"
USES_PROGRAM = """
    !absent-program && echo 2 > two
    number = int(open("two").read())
    double = lambda x: number * x
"""
REFUSED = "import socket\nsocket.socket().bind(('127.0.0.1', 0))"

SCENARIOS = {
    "unused_package": Scenario(
        answers=[
            (f"import absent_b\n{CORRECT_SOURCE}", POINTS),
            (f"import absent_b\n{INCORRECT_SOURCE}", 0),
            (
                "try:\n    import absent_b\nexcept ImportError:\n    absent_b = int\n"
                + INCORRECT_SOURCE,
                0,
            ),
        ]
    ),
    "misspelling": Scenario(
        answers=[
            ("from math import double", 0),
            ("from json.absent import double", 0),
            ("def double(x):\n    raise PermissionError('no')", 0),
        ]
    ),
    "missing_package": Scenario(
        wrap_hidden_tests("assert double(5) == 10"),
        [
            (USES_PACKAGE, HELD),
            ("def double(x):\n    import absent_a\n    return absent_a.double(x)", HELD),
            ("from absent_a import double", HELD),
        ],
    ),
    "value_left_stale": Scenario(
        answers=[
            (
                "factor = 0\nimport absent_a\nfactor = absent_a.two\ndouble = lambda x: factor * x",
                HELD,
            ),
            (
                "xs = []\nimport absent_a\nxs.append(absent_a.two)\ndouble = lambda x: sum(xs) * x",
                HELD,
            ),
            ("%%capture\nimport absent_a\n" + CORRECT_SOURCE, HELD),
        ]
    ),
    "names_are_cleared": Scenario(
        answers=[("factor = 3\ndouble = lambda x: factor * x", 0)],
    ),
    "missing_file": Scenario(
        answers=[
            ("import absent_c\nabsent_c.plot()\ndouble = lambda x: open('/absent/typo.txt')", 0),
            ("import absent_c\nabsent_c.save('a.txt')\ndouble = lambda x: open('a.txt')", HELD),
        ]
    ),
    "refused_call": Scenario(
        answers=[
            ("def double(x):\n    " + REFUSED.replace("\n", "\n    ") + "\n    return 2 * x", HELD),
            ("def double(x):\n    open('/etc/shadow')\n    return 2 * x", HELD),
            (f"{REFUSED}\n{INCORRECT_SOURCE}", 0),
        ]
    ),
    "refused_listing": Scenario(
        answers=[("import glob\nn = len(glob.glob('/etc/*')[:2])\ndouble = lambda x: n * x", HELD)]
    ),
    "missing_program": Scenario(
        answers=[
            (
                USES_PROGRAM,
                HELD,
            )
        ]
    ),
    "solution_fails": Scenario(
        "assert double(5) == 11", [(CORRECT_SOURCE, HELD), ("double = lambda x: 11", 3)]
    ),
    "no_solution": Scenario(solution="def double(x):\n    raise NotImplementedError()"),
}

"""bigrade: a fast, confined autograder for nbgrader courses."""

import os

__version__ = "0.4.0"


def hidden_tests(question: str) -> None:
    """Mark a test cell as graded by the checks that `graders/` holds for `question`.

    bigrade reads this call and never runs it. Stock nbgrader would run it and, finding no error,
    award full marks for the visible checks alone, so there it raises.
    """
    if os.environ.get("NBGRADER_EXECUTION") == "autograde":
        raise RuntimeError(f"Only bigrade can grade {question}: check nbgrader_config.py.")

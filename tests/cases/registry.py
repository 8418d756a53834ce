"""The registry of difficult submissions. Each case edits a correct one and returns its outcome."""

from dataclasses import dataclass, field

from tests.courses import MAX_AUTOMATIC_SCORE

CASES = {}


@dataclass
class ExpectedOutcome:
    score: float | None = MAX_AUTOMATIC_SCORE
    status: str = "graded"
    note: str = ""  # a substring of the notes
    output: str = ""  # a substring of the graded notebook
    question_statuses: dict = field(default_factory=dict)


def register_case(function):
    """Register `function(work, directory) -> ExpectedOutcome`. Its name is the student's id.

    `directory` is the submission's, for files that `work` cannot represent, such as links.
    """
    assert function.__name__ not in CASES
    CASES[function.__name__] = function
    return function

"""An answer that is serialised out of the sandbox parses as it does in the visible check."""

import pytest

from tests.courses import get_verdicts, grade_work


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ('half = "50%"', "passed"),
        ("half = np.float32(0.1) * 5", "passed"),
        ("from fractions import Fraction\nhalf = Fraction(1, 2)", "passed"),
        ('half = "Answer: about 0.5 apples."', "passed"),
        ('half = "1:2"', "manual"),
        ('half = "1:3"', "failed"),
        ('half = "9**9**9"', "failed"),
        ("half = ...", "unanswered"),
    ],
)
def test_typed_answer_gets_expected_status(toy_spec, work, source, status):
    assert (
        get_verdicts(grade_work(toy_spec, work.set_answers(half=source)))["half"].status == status
    )


def test_non_numeric_object_is_reported_by_original_type(toy_spec, work):
    verdict = get_verdicts(grade_work(toy_spec, work.set_answers(half="half = lambda: 0.5")))[
        "half"
    ]
    assert "of type function" in verdict.cause

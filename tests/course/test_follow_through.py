"""In each two-step calculation of the course, an error in the first step costs only that step."""

import pytest

from graders.ps1_bow.test_by_hand import cats_cosine
from graders.ps5_lstm.test_by_hand import distant_derivative
from graders.ps6_attention.test_by_hand import scaled_variance


@pytest.mark.parametrize(
    ("question", "wrong_first_step", "consistent", "inconsistent"),
    [
        (cats_cosine, 2, 0.1768, 0.2),
        (distant_derivative, "f + i*g", "(f + i*g)^n", "f + i*g"),
        (distant_derivative, "c", "c^n", "n c"),
        (scaled_variance, "d^2", "d", "d^2"),
        (scaled_variance, "sqrt(d)", "1/sqrt(d)", "d"),
    ],
)
def test_second_step_earns_credit_if_consistent_with_first(
    question, wrong_first_step, consistent, inconsistent
):
    (first,) = question.steps
    verdicts = (
        question.grade_answer({first: wrong_first_step, question.id: x}, "s", "c")
        for x in (consistent, inconsistent)
    )
    assert [verdict.credit for verdict in verdicts] == [1, 0]

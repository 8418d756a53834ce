"""Text around a typed value: parsed if unambiguous, held if it may be correct, or else scored 0."""

import time
from fractions import Fraction

import pytest
import sympy

from bigrade.checks import by_hand

HALF = Fraction(1, 2)
ROW = [Fraction(1, 4), Fraction(3, 4)]
FORMULA = 1 / (2 * sympy.Symbol("z", real=True))


def grade_text(key, text):
    def answer():
        return key

    question = by_hand(symbols={"z": {}} if key is FORMULA else {})(answer)
    return question.grade_answer({"answer": text}, "ab12", "c")


def build_params(key, *texts):
    return [pytest.param(key, text, id=f"{key}:{text!a}") for text in texts]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        *build_params(
            5, "5 bigrams", "Answer: 5", "answer:5", "The answer is 5.", "about 5", "$5$"
        ),
        *build_params(
            5, "There are 5 distinct bigrams in total.", "approx. 5 bits per word", "5cm"
        ),
        *build_params(5, "It's 5", "It’s 5", "I get 2 + 3", "Q1: 5", "(a) 5", "n = 5 words", "€5"),
        *build_params(5, "5 m/s²", "5 °C", "5 m", "5 (bigrams)", "5 times", "**5**", "~5 tokens"),
        *build_params(
            5, r"$5 \text{ bits}$", "\boxed{5}", "5.00 (2 d.p.)", "Answer: it is about 5"
        ),
        *build_params(5, "The number of 2-grams is 5", "5 word-pairs", "2 words + 3 words = 5"),
        *build_params(HALF, "P(a|b): 1/2", "50 per cent", "50% chance", "(1/2).", "1/2 bit"),
        *build_params(-5, "Answer: -5", "The log probability is −5 nats"),
        *build_params(5_000_000, "5 million", "about 5 million words", "5,000,000 words"),
        *build_params(2 * sympy.pi, "2 pi", "2 pi radians"),
        *build_params(
            ROW, "Answer: 0.25, 0.75.", "[1/4, 3/4] bits", "0.25 and 0.75", "1/4 m; 3/4 m"
        ),
        *build_params(ROW, ["0.25 bits", "about 0.75"]),
        *build_params(FORMULA, "Answer: 1/(2z)", "The derivative is 1/(2z)."),
    ],
)
def test_unambiguous_value_gets_full_credit(key, text):
    assert grade_text(key, text).credit == 1


@pytest.mark.parametrize(
    ("key", "text"),
    [
        *build_params(
            5, "5 or 6", "not 5", "It isn't 5", "I don’t think it is 5", "at least 5", "5?"
        ),
        *build_params(5, "5 or more", "5 squared", "5k", "5 n", "5 thirds", "5!", "five", "<= 5"),
        *build_params(5, "5 bigrams, since n = 6", "5 (of 6 words)", "5 out of 6", "(2 + 3", "5 6"),
        *build_params(
            5, "In millions: 5", "2 + 3 = 5, I think so, yes or no", "5 - the last is cut"
        ),
        *build_params(6, "5 bigrams, since n = 6"),
        *build_params(
            5, "5 tens", "5 sixteenths", "I got 5 bigrams: 3 are repeated", "I got 5 words: 3"
        ),
        *build_params(1000, "1,000", "about 1,000 words"),
        *build_params(HALF, "1:2", "1 in 2", "a half", "0·5", "0.5 or so", "5e-1 or so"),
        *build_params(Fraction(3, 2), "1 1/2", "1½"),
        *build_params(-5, "minus 5"),
        *build_params(
            ROW, "a = 0.25, b = 0.75", "b: 0.75, a: 0.25", "0.25 then 0.75", ["1:4", 0.75]
        ),
        *build_params(FORMULA, "1/2z", "1/(2z) by the chain rule", "1/(2z) or z"),
    ],
)
def test_unreadable_text_with_correct_value_is_held(key, text):
    verdict = grade_text(key, text)
    assert (verdict.status, verdict.credit) == ("manual", None)
    assert verdict.fingerprint.kind == "manual:unreadable"
    assert "cannot be read" in verdict.cause and "a TA" in verdict.cause


@pytest.mark.parametrize(
    ("key", "text"),
    [
        *build_params(5, "6 bigrams", "Answer: 6", "6 or 7", "no idea", "15 or 50", "0.5 or so"),
        *build_params(5, "5 million", "5 percent", "5 per cent", "5 pi", "minus 5", "-5 or so"),
        *build_params(5, "5/0", "5 + 2 or so", "Q5: 6 or 7", "5,001", "5 million or so", [5, 6]),
        *build_params(2, "1:2", "2 pi radians"),
        *build_params(ROW, "0.25, 0.75, 0", "0.75 then 0.25", "a = 0.25, b = 0.5", [0.25, 0.75, 0]),
        *build_params(FORMULA, "1/3z", "y/(2z)", "1/(2z) y", "1/(2z) + y", "z by the chain rule"),
    ],
)
def test_text_without_correct_value_scores_zero_with_reason(key, text):
    verdict = grade_text(key, text)
    assert (verdict.status, verdict.credit) == ("failed", 0)
    assert verdict.cause or verdict.counterexample


def draw_count(rng):
    return {"count": int(rng.integers(10, 90))}


@by_hand(draw=draw_count)
def doubled(count):
    return 2 * count


@by_hand()
def incremented(doubled):
    return doubled + 1


def test_text_is_matched_against_personal_numbers_and_steps():
    def grade_step(first, second):
        values = {"student_id": "ab12", "doubled": first, "incremented": second}
        return incremented.grade_answer(values, "ab12", "c").credit

    expected = incremented.get_exact_key(incremented.get_student_row("c", "ab12"))
    assert grade_step(..., f"{expected} or so") is None
    assert grade_step("4 words", "Answer: 5") == 1
    assert grade_step("4 words", "5 or so") is None
    assert grade_step("4 words", "6 or so") == 0


@pytest.mark.parametrize(
    "piece", ["a ", "a-", "a/", "a:", "1 ", "1/2z", "(", "is ", "1,", "1 a=", "so "]
)
@pytest.mark.parametrize("key", [7, ROW * 4, FORMULA], ids=["number", "row", "formula"])
def test_long_text_is_graded_within_time_limit(key, piece):
    start = time.process_time()
    assert grade_text(key, "1 " + piece * (990 // len(piece)) + "?").credit == 0
    assert time.process_time() - start < 2

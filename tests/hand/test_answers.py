import math
import time
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from bigrade.hand.answers import parse_formula, parse_numbers
from bigrade.hand.arithmetic import evaluate_tree, reals
from bigrade.hand.tokens import UnreadableAnswerError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def parse_float(answer):
    return float(parse_numbers(answer).values[0])


def evaluate_formula(text, **point):
    tree = parse_formula(text, tuple(point)).tree
    return float(evaluate_tree(tree, {name: reals.mpf(value) for name, value in point.items()}))


@pytest.mark.parametrize(
    "answer",
    [
        *(0.5, Fraction(1, 2), Decimal("0.5"), sympy.Rational(1, 2), sympy.Float(0.5)),
        *(np.float32(0.5), np.float16(0.5), np.array(0.5), np.array([[0.5]]), [0.5], ("½",)),
        *("1/2", " .5 ", "0,5", "50%", "50 %", "50,0 percent", "5e-1", "5E−1", "5 e-1", "½", "1÷2"),
        *("2^-1", "2**-1", "2⁻¹", "5×10⁻¹", "5 x 10^-1", "5x10^(-1)", "1 – 0.5", "−(−0.5)"),
        *("0.25·2", "2(0.25)", "(1)(1/2)", "√0.25", "np.sqrt(1/4)", "sigmoid(0)", "ln(e)/2"),
        *("P(a|m) = 1/2 = 0.5", "≈ 0.5", "０．５", "0.5.", "\u00a00.5\u200b", "“0.5”"),
        *(r"$\frac{1}{2}$", "\frac{1}{2}", "2 \times 0.25", r"2 \cdot \left(1/4\right)"),
    ],
    ids=ascii,
)
def test_parses_every_notation_of_one_half(answer):
    assert parse_float(answer) == 0.5


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2^3", 8),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("8/4/2", 1),
        ("8-4-2", 2),
        ("007", 7),
        ("0,008", 0.008),
        ("1.234", 1.234),
        ("1,234,567", 1234567),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("12 345", 12345),
        ("3√2", 3 * math.sqrt(2)),
        ("log2(8) + log10(100)", 5),
        ("tanh^2(1)", math.tanh(1) ** 2),
        ("exp(-1000)/(exp(-1000) + exp(-1000))", 0.5),
    ],
)
def test_follows_conventional_precedence_and_separators(text, value):
    assert parse_float(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("1,234", "1234 or 1.234"),
        ("1/2(3)", "add brackets"),
        ("σ(1 - σ)", "sigmoid needs its argument"),
        ("1/√2√3", "add brackets"),
        ("√2 pi", "how far sqrt reaches"),
        ("ln 2^3", "how far log reaches"),
        ("e^2pi", "add brackets"),
        ("1 1/2", "missing before 1"),
        ("1½", "mixed number"),
        ("0·5", "decimal point or a product"),
        ((0, 5), "comma makes a pair"),
        ("1.2.3", "not a number"),
        ("(1 + 2", "stops short"),
        ("1 + 2)", "out of place"),
        ("1 <= 2", "comparison"),
        ("nearly half", "'nearly' is not a name"),
        ("1/0", "divides by zero"),
        ("sqrt(-1)", "no real value"),
        ("log(0)", "no real value"),
        (float("nan"), "not a finite number"),
        (True, "not a number"),
        ({"answer": 1}, "of type dict"),
        (np.ones(3), "of type ndarray"),
    ],
)
def test_rejects_ambiguous_or_non_numeric_answer_with_reason(answer, message):
    with pytest.raises(UnreadableAnswerError, match=message):
        parse_numbers(answer)


@pytest.mark.parametrize(
    "text",
    ["open({path!r}, 'w')", "__import__('pathlib').Path({path!r}).touch()", "(1).real", "[1][0:1]"],
)
def test_text_is_never_run_as_python(text, tmp_path):
    with pytest.raises(UnreadableAnswerError):
        parse_numbers(text.format(path=str(tmp_path / "ran")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "answer",
    [
        *("9^9^9", "exp(exp(exp(5)))", "sin(1e999)", "1e99999", "0.1^-9999999", "1" * 1001),
        *("(" * 200 + "1" + ")" * 200, "√" * 200 + "2", "1^" * 100 + "1", "1+" * 400 + "1"),
        pytest.param(10**5000, id="a huge int"),
    ],
    ids=lambda answer: answer[:16],
)
def test_rejects_answer_that_exceeds_limits(answer):
    with pytest.raises(UnreadableAnswerError):
        parse_numbers(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *([0.25, 0.75], (0.25, "3/4"), np.float32([0.25, 0.75]), [[0.25, 0.75]]),
        *("0.25, 0.75", "[0.25,0.75]", "0.25 0.75", "0,25; 0,75", "0,25 0,75", "(1/4), (3/4)"),
        sympy.Matrix([1, 3]) / 4,
    ],
    ids=ascii,
)
def test_parses_row_in_any_container(answer):
    assert parse_numbers(answer, 2).values == (0.25, 0.75)


def test_rejects_row_of_wrong_length():
    with pytest.raises(UnreadableAnswerError, match="list of 3 numbers, and it has 2"):
        parse_numbers("0.5, 0.5", 3)


@pytest.mark.parametrize(
    "text",
    ["2 f_t z^2", "2f_tz²", "2·fₜ·z·z", "2 f_{t} Z**2", "z(2ft)z", "y = z^2f_t × 2"],
)
def test_parses_implicit_product_of_symbols(text):
    assert evaluate_formula(text, f_t=3, z=5) == 150


@pytest.mark.parametrize("text", ["fⁿ", "1/f⁻ⁿ", "f²ⁿ⁻³", "f⁽ⁿ⁺¹⁾/f", "fᶠ·f", "(fⁿ)²/8"])
def test_parses_superscript_letter_as_exponent(text):
    assert evaluate_formula(text, f=2, n=3) == 8


def test_symbol_shadows_constant_and_operator():
    assert evaluate_formula("2 x e", x=3, e=5) == 30


PIECES = [*"0123456789.,+-*/^()%ez =;·×−√²½\\{}_", "exp", "log", "tanh", "sin", "frac", "1e308"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=30))
def test_arbitrary_text_round_trips_or_is_rejected(text):
    start = time.process_time()
    for length in (None, 2):
        with suppress(UnreadableAnswerError):
            parsed = parse_numbers(text, length)
            reparsed = parse_numbers(parsed.text, length)
            assert list(map(float, reparsed.values)) == pytest.approx(
                list(map(float, parsed.values))
            )
    with suppress(UnreadableAnswerError):
        evaluate_formula(text, z=0.7)
    assert time.process_time() - start < 1


def _combine_expressions(parts):
    (left, a), sign, (right, b) = parts
    value = {"+": a + b, "−": a - b, "×": a * b, "/": a / b if b else None}[sign]
    return (left, a) if value is None else (f"({left} {sign} {right})", value)


sums = st.recursive(
    st.integers(0, 99).map(lambda n: (str(n), Fraction(n))),
    lambda smaller: st.tuples(smaller, st.sampled_from("+−×/"), smaller).map(_combine_expressions),
    max_leaves=10,
)


@settings(seeded, max_examples=100)
@given(sums)
def test_arithmetic_agrees_with_fractions(case):
    text, value = case
    assert parse_float(text) == pytest.approx(float(value), rel=1e-15, abs=1e-60)

import json
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, exp, sqrt, tanh

from bigrade.checks import by_hand
from bigrade.grading.handlers.row_matching import match_answers_to_rows
from bigrade.models.errors import ValidationError


def grade_answer(question, answer, student="ab12", **others):
    return question.grade_answer(
        {"student_id": student, question.id: answer, **others}, student, "c"
    )


@by_hand(decimals=4, given={"start": "0.13", "middle": 0.16, "end": "0.40"})
def p_ad(start, middle, end):
    """P("ad") by the chain rule."""
    return start * middle * end


@p_ad.mistake("The end marker's factor is missing.")
def no_end(start, middle):
    return start * middle


def create_constant_question(value, decimals=None):
    def answer():
        return value

    return by_hand(decimals=decimals)(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *(0.0083, 0.00832, 0.13 * 0.16 * 0.40, Fraction(26, 3125), np.float32(0.0083)),
        *(np.float32(0.13) * np.float32(0.16) * np.float32(0.4), np.float16(0.0083)),
        *("0.13*0.16*0.40", "8.3e-3", "0.83%", "0,0083", "0.00830", "0.008320000000000001"),
    ],
)
def test_accepts_exact_value_and_its_roundings(answer):
    assert grade_answer(p_ad, answer).credit == 1


@pytest.mark.parametrize(
    "answer",
    [
        0.008,
        0.0084,
        0.00834,
        0.00831,
        0.00832001,
        np.float32(0.00834),
        np.float16(0.00834),
        0,
        -0.0083,
    ],
)
def test_rejects_near_miss_without_hint(answer):
    verdict = grade_answer(p_ad, answer)
    assert (verdict.status, verdict.credit, verdict.hint) == ("failed", 0, None)


def test_accepts_tie_rounded_in_either_direction():
    eighth = create_constant_question(Rational(-1, 8), decimals=2)
    assert [grade_answer(eighth, x).credit for x in (-0.11, -0.12, -0.13, -0.14)] == [0, 1, 1, 0]


@settings(derandomize=True, deadline=None, database=None)
@given(st.fractions(-999, 999, max_denominator=997), st.integers(0, 4), st.integers(0, 3))
def test_accepts_rounding_and_rejects_adjacent_value(key, decimals, extra_decimals):
    question, unit = create_constant_question(key, decimals), Fraction(1, 10**decimals)
    rounded = round(key, decimals + extra_decimals)
    assert (
        grade_answer(question, float(rounded)).credit == grade_answer(question, rounded).credit == 1
    )
    assert grade_answer(question, float(rounded + unit * (1 if rounded >= key else -1))).credit == 0


def test_rounding_remark_is_given_only_for_near_miss():
    assert all("very near" in grade_answer(p_ad, near).remarks[0] for near in (0.0084, 0.00834))
    assert "too far" in grade_answer(p_ad, 0.008).remarks[0]
    assert not grade_answer(p_ad, 0.0085).remarks


def test_requires_exact_value_without_decimals():
    question = create_constant_question(sqrt(2) / 7)
    assert all(grade_answer(question, x).credit for x in ("sqrt(2)/7", "2/(7√2)", 2**0.5 / 7))
    assert grade_answer(question, 0.20203).credit == 0
    assert "exact value" in grade_answer(question, 0.20203).remarks[0]


def test_accepts_float_cancellation_error_as_zero():
    assert grade_answer(create_constant_question(0), 0.1 + 0.2 - 0.3).credit == 1
    assert grade_answer(create_constant_question(0), 1e-9).credit == 0


def test_known_mistake_gets_hint_and_feedback_omits_key():
    verdict = grade_answer(p_ad, "2.08%")
    assert verdict.hint == "The end marker's factor is missing."
    assert (verdict.fingerprint.kind, verdict.value) == ("mistake:no_end", "0.0208")
    for answer in ("2.08%", 0.0084, 0.008, "?!"):
        assert "83" not in repr(grade_answer(p_ad, answer))


def test_gives_no_hint_if_two_mistakes_match():
    question = create_constant_question(1)
    question.mistake("One story.")(lambda: 2)
    question.mistake("Another.")(lambda: 2)
    assert grade_answer(question, 2).hint is None
    assert "gives the same answer" in question.find_row_defect(question.rows[0])


def test_blank_and_unreadable_answers_score_zero_with_cause():
    assert (grade_answer(p_ad, ...).status, grade_answer(p_ad, ...).credit) == ("unanswered", 0)
    verdict = grade_answer(p_ad, "0.0093 or so")
    assert verdict.credit == 0 and "cannot be read" in verdict.cause


def test_equal_wrong_answers_have_matching_fingerprints():
    first, same, other = (grade_answer(p_ad, x).fingerprint for x in (0.25, "1/4", 0.26))
    assert first.matches(same) and not first.matches(other)


def test_rejects_float_key():
    with pytest.raises(ValidationError, match="a key is exact"):
        grade_answer(create_constant_question(1 / 3), 0.3)


@by_hand(symbols={"z": {"real": True}})
def slope(z):
    return sympy.diff(1 / (1 + exp(-z)), z)


@slope.mistake("That is the sigmoid itself.")
def not_differentiated(z):
    return 1 / (1 + exp(-z))


@by_hand(symbols={"d": {"positive": True, "integer": True}})
def before(d):
    return d


@by_hand()
def after(before, d):
    return before / d


@pytest.mark.parametrize(
    "answer",
    [
        *("σ(z)(1 − σ(z))", "e^-z/(1+e^-z)^2", "exp(z)/(1+exp(z))²", "0.25(1 - tanh^2(z/2))"),
        "sech(z/2)^2/4",
        1 / (2 + 2 * sympy.cosh(sympy.Symbol("z"))),
    ],
)
def test_accepts_equivalent_formula(answer):
    assert grade_answer(slope, answer).credit == 1


@pytest.mark.parametrize(
    "answer",
    ["1/4", "z(1-z)", "σ(z)(1-σ(z)) + 1e-20", "σ(z)σ(-z) abs(z)/z", "σ(z)σ(-z) + 0 log(z)"],
)
def test_rejects_formula_that_differs_at_any_sample_point(answer):
    assert grade_answer(slope, answer).status == "failed"


def test_compares_formula_under_symbol_assumptions():
    def same(z):
        return z

    assert grade_answer(before, "sqrt(d^2) (-1)^(2d)").credit == 1
    assert grade_answer(by_hand(symbols={"z": {}})(same), "sqrt(z^2)").credit == 0
    assert (
        grade_answer(by_hand(symbols={"z": {"between": (0, 1)}})(same), "1 - abs(z - 1)").credit
        == 1
    )


def test_symbols_are_sampled_independently():
    @by_hand(symbols={name: {"positive": True} for name in "fi"})
    def gate(f):
        return f

    assert [grade_answer(gate, answer).credit for answer in ("f", "i")] == [1, 0]


def test_wrong_formula_gets_hint_and_follow_through():
    assert grade_answer(slope, "sigmoid(z)").hint == "That is the sigmoid itself."
    assert grade_answer(after, "d", before="d^2").credit == 1
    assert grade_answer(after, "d", before="d").credit == 0


def draw_cell_inputs(rng):
    return {name: rng.integers(1, 30) / 10 for name in ("x", "y", "old")}


@by_hand(decimals=3, draw=draw_cell_inputs)
def gate(x):
    return 1 / (1 + exp(-x))


@by_hand(decimals=3, draw=draw_cell_inputs)
def candidate(y):
    return tanh(y)


@candidate.mistake("That is the sigmoid.")
def sigmoid_for_tanh(y):
    return 1 / (1 + exp(-y))


@by_hand(decimals=3)
def state(gate, candidate, old):
    return gate * old + candidate


@state.mistake("The gate scales the old state.")
def gate_misplaced(gate, candidate, old):
    return old + gate * candidate


@by_hand(decimals=3)
def output(state, gate):
    return gate * tanh(state)


STEPS = (gate, candidate, state, output)


def compute_step_answers(student, *, carry_rounded=True, **corruptions):
    """Return a student's four answers, each computed from the earlier ones.

    `corruptions` maps a step's id to a function that corrupts its correct value.
    """
    numbers = gate.get_student_row("c", student).numbers
    formulas = {
        "gate": lambda: 1 / (1 + math.exp(-numbers["x"])),
        "candidate": lambda: math.tanh(numbers["y"]),
        "state": lambda: carried["gate"] * numbers["old"] + carried["candidate"],
        "output": lambda: carried["gate"] * math.tanh(carried["state"]),
    }
    carried = {}
    for name, formula in formulas.items():
        value = corruptions.get(name, lambda correct: correct)(formula())
        carried[name] = round(value, 3) if carry_rounded else value
    return {"student_id": student} | {name: round(x, 3) for name, x in carried.items()}


def grade_steps(answers, student=None):
    return [
        step.grade_answer(answers, student or answers["student_id"], "c").credit for step in STEPS
    ]


@pytest.mark.parametrize("carry_rounded", [True, False])
@pytest.mark.parametrize("wrong_step", [None, *STEPS])
def test_wrong_step_loses_only_its_own_credit(wrong_step, carry_rounded):
    corruptions = {wrong_step.id: lambda correct: correct * 0.8 + 0.01234} if wrong_step else {}
    for n in range(25):
        answers = compute_step_answers(f"s{n}", carry_rounded=carry_rounded, **corruptions)
        assert grade_steps(answers) == [step is not wrong_step for step in STEPS]


def test_follow_through_passes_through_blank_step():
    assert grade_steps(compute_step_answers("ab12", candidate=lambda x: -x) | {"state": ""}) == [
        1,
        0,
        0,
        1,
    ]


def test_known_mistake_after_wrong_step_gets_hint():
    answers = compute_step_answers("ab12", candidate=lambda x: -x)
    old = gate.get_student_row("c", "ab12").numbers["old"]
    answers["state"] = round(old + answers["gate"] * answers["candidate"], 3)
    assert state.grade_answer(answers, "ab12", "c").hint == "The gate scales the old state."


@pytest.mark.parametrize("placeholder", [0, 1, 0.5, -1, 1e300, "x"])
def test_placeholder_answer_earns_no_follow_through(placeholder):
    answers = {"student_id": "ab12"} | {step.id: placeholder for step in STEPS}
    assert grade_steps(answers) == [0, 0, 0, 0]


@by_hand(decimals=2, given={"raw": [1, 2, 4]})
def scores(raw):
    return [x / sqrt(2) for x in raw]


@by_hand(decimals=2)
def weights(scores):
    return [exp(x) / sum(map(exp, scores)) for x in scores]


def test_row_gets_follow_through_unless_placeholder():
    assert grade_answer(weights, "0.09, 0.18, 0.73").credit == 1
    assert grade_answer(weights, [0.04, 0.11, 0.84], scores=[1, 2, 4]).credit == 1
    assert grade_answer(weights, [0.04, 0.11, 0.84], scores=[0.71, 1.41, 2.83]).credit == 0
    assert grade_answer(weights, ["1/3"] * 3, scores=[5, 5, 5]).credit == 0


@pytest.mark.parametrize("typed", [{}, {"student_id": ""}, {"student_id": "cd34"}])
def test_holds_personal_answer_without_submitter_id(typed):
    verdict = gate.grade_answer({"gate": 0.5, **typed}, "ab12", "c")
    assert (verdict.status, verdict.credit) == ("manual", None) and "student_id" in verdict.cause
    assert gate.grade_answer({"gate": ..., **typed}, "ab12", "c").status == "unanswered"
    assert p_ad.grade_answer({"p_ad": 0.0083, **typed}, "ab12", "c").credit == 1


def test_student_id_is_case_insensitive():
    assert grade_steps(compute_step_answers("ab12"), student="AB12") == [1, 1, 1, 1]


def create_dice_question(mistake=True):
    @by_hand(draw=lambda rng: {"a": rng.integers(0, 4), "b": rng.integers(0, 4)})
    def product(a, b):
        return a * b

    if mistake:
        product.mistake("Multiply.")(lambda a, b: a + b)
    return product


def list_released_rows(question):
    return question.build_release_files("c")["my_numbers.json"][question.id]["rows"]


def test_table_excludes_rows_where_mistake_equals_key():
    assert list_released_rows(create_dice_question()) == list_released_rows(create_dice_question())
    assert all(row.keys() == {"a", "b"} for row in list_released_rows(create_dice_question()))
    assert all(
        row["a"] * row["b"] != row["a"] + row["b"]
        for row in list_released_rows(create_dice_question())
    )
    assert {"a": 2, "b": 2} in list_released_rows(create_dice_question(mistake=False))
    assert state.build_release_files("c") == {"my_numbers.json": {"state": {"same_as": "gate"}}}


def test_mistake_added_after_release_keeps_released_rows():
    released, later = create_dice_question(mistake=False), create_dice_question()
    later.load_released_files(
        {name: json.dumps(part) for name, part in released.build_release_files("c").items()}
    )
    assert (
        [row.numbers for row in later.rows]
        == list_released_rows(released)
        != list_released_rows(later)
    )


def test_build_rejects_mistake_that_always_equals_key():
    question = create_dice_question()
    question.mistake("The other way round.")(lambda a, b: b * a)
    with pytest.raises(ValidationError, match="gives the same answer as the key"):
        question.build_release_files("c")


def test_matches_answers_to_table_rows():
    classmate_answer = gate.grade_answer(compute_step_answers("cd34"), "cd34", "c").value
    suite = SimpleNamespace(questions={"gate": gate, "p_ad": p_ad})
    answers = {
        "gate": {"ab12": classmate_answer, "cd34": classmate_answer, "ef56": None},
        "p_ad": {"ab12": "1"},
    }
    (matches,) = match_answers_to_rows(suite, "c", answers).values()
    assert matches["cd34"].own_row in matches["ab12"].matching_rows
    assert matches["ab12"].own_row not in matches["ab12"].matching_rows
    assert not matches["ef56"].matching_rows


def test_input_stays_exact_under_symbolic_power():
    @by_hand(given={"keep": "0.9"}, symbols={"n": {"integer": True}})
    def left(keep, n):
        return keep**n

    assert [grade_answer(left, answer).credit for answer in ("0.9^n", "0.9n")] == [1, 0]


def test_grades_rational_calculation_without_importing_sympy():
    script = """
import sys, bigrade.checks.suite, bigrade.grading.handlers.submission_grading
from graders.ps2_bigram.test_by_hand import my_p_a_given_m, p_ad

assert p_ad.grade_answer({"p_ad": "0.13*0.16*0.40"}, "s", "c").credit == 1
assert p_ad.grade_answer({"p_ad": 0.0208}, "s", "c").hint
assert my_p_a_given_m.grade_answer({"my_p_a_given_m": 7, "student_id": "s"}, "s", "c").credit == 0
assert "sympy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])

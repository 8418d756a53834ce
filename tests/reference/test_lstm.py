"""The LSTM, against the same cell written out unit by unit in sympy."""

import numpy as np
import pytest
import sympy
from scipy.optimize import approx_fprime
from scipy.special import expit

from reference.lstm import lstm_step, run_lstm, sigmoid

D, H = 3, 2


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def params(rng):
    shapes = {"W": (H, D), "U": (H, H), "b": (H,)}
    return {f"{m}_{k}": rng.normal(size=shape) for m, shape in shapes.items() for k in "fiog"}


def symbolic_step(x, h, c, params):
    """One unit at a time, with the sigmoid written through tanh."""

    def gate(k, unit):
        weights = [*params[f"W_{k}"][unit], *params[f"U_{k}"][unit], params[f"b_{k}"][unit]]
        z = sum(weight * value for weight, value in zip(weights, [*x, *h, 1], strict=True))
        return sympy.tanh(z) if k == "g" else (1 + sympy.tanh(z / 2)) / 2

    new_c = [gate("f", u) * c[u] + gate("i", u) * gate("g", u) for u in range(H)]
    return [gate("o", u) * sympy.tanh(new_c[u]) for u in range(H)], new_c


@pytest.mark.filterwarnings("error")
def test_sigmoid_is_the_logistic_function_even_far_from_zero():
    z = np.array([[-1000, -30, -1], [0, 2.5, 1000]])
    assert sigmoid(z) == pytest.approx(expit(z), rel=1e-12, abs=0)


@pytest.mark.parametrize("z", [-2.0, 0.0, 0.7])
def test_the_sigmoids_slope_is_s_times_one_minus_s(z):
    slope = (sigmoid(z + 1e-6) - sigmoid(z - 1e-6)) / 2e-6
    assert slope == pytest.approx(sigmoid(z) * (1 - sigmoid(z)))


def test_a_step_is_the_cell_written_out(rng, params):
    x, h, c = rng.normal(size=D), rng.normal(size=H), rng.normal(size=H)
    expected = np.array(symbolic_step(x, h, c, params), dtype=float)
    assert np.array(lstm_step(x, h, c, params)) == pytest.approx(expected)


def test_a_steps_slopes_are_those_that_sympy_derives(rng, params):
    x, state, symbols = rng.normal(size=D), rng.normal(size=2 * H), sympy.symbols(f"s:{2 * H}")
    new_h, new_c = symbolic_step(x, symbols[:H], symbols[H:], params)
    derived = (
        sympy.Matrix([*new_h, *new_c]).jacobian(symbols).subs(zip(symbols, state, strict=True))
    )
    measured = approx_fprime(state, lambda s: np.hstack(lstm_step(x, s[:H], s[H:], params)))
    assert measured == pytest.approx(np.array(derived, dtype=float), abs=1e-6)


def test_the_slope_from_one_cell_state_to_the_next_is_the_forget_gate(rng, params):
    x, h, c = rng.normal(size=D), rng.normal(size=H), rng.normal(size=H)
    f = expit(params["W_f"] @ x + params["U_f"] @ h + params["b_f"])
    slopes = approx_fprime(c, lambda c: lstm_step(x, h, c, params)[1])
    assert slopes == pytest.approx(np.diag(f), abs=1e-6)


def test_a_run_carries_the_given_state_through_every_input(rng, params):
    xs, h, c = rng.normal(size=(4, D)), rng.normal(size=H), rng.normal(size=H)
    hs, last_c = run_lstm(xs, h, c, params)
    assert hs.shape == (4, H)
    for x, row in zip(xs, hs, strict=True):
        h, c = np.array(symbolic_step(x, h, c, params), dtype=float)
        assert row == pytest.approx(h)
    assert last_c == pytest.approx(c)


def test_a_run_over_nothing_keeps_the_cell_state(params):
    hs, c = run_lstm(np.empty((0, D)), np.zeros(H), np.ones(H), params)
    assert hs.shape == (0, H)
    assert c.tolist() == [1, 1]

"""Attention, against the same sums taken one token at a time."""

import math

import numpy as np
import pytest
import scipy.special
import sympy
from scipy.optimize import approx_fprime

from reference.attention import attention, causal_attention, multi_head_attention, softmax

TOKENS, WIDTH, D_K, D_V = 5, 4, 3, 2


@pytest.fixture
def rng():
    return np.random.default_rng(6)


@pytest.fixture
def X(rng):
    return rng.normal(size=(TOKENS, WIDTH))


def create_head_weights(rng, d_v=D_V):
    return tuple(rng.normal(size=(WIDTH, d)) for d in (D_K, D_K, d_v))


def compute_attention_for_query(query, tokens, W_q, W_k, W_v):
    """One token's output and weights over the tokens that it may see."""
    odds = [math.exp(sum((query @ W_q) * (x @ W_k)) / D_K**0.5) for x in tokens]
    weights = [each / sum(odds) for each in odds]
    return sum(w * (x @ W_v) for w, x in zip(weights, tokens, strict=True)), weights


@pytest.mark.parametrize("shape", [(4,), (2, 3), (2, 3, 4)])
def test_softmax_works_along_the_last_axis(rng, shape):
    scores = rng.normal(size=shape)
    assert softmax(scores) == pytest.approx(scipy.special.softmax(scores, axis=-1))


def test_softmax_is_finite_for_large_rows_and_rows_far_apart():
    scores = np.log([1, 3]) + np.array([[1000], [0], [-1000]])
    assert softmax(scores) == pytest.approx(np.array([[0.25, 0.75]] * 3))


def test_softmaxs_slopes_are_those_that_sympy_derives(rng):
    symbols, scores = sympy.symbols("s:3"), rng.normal(size=3)
    odds = sympy.Matrix(symbols).applyfunc(sympy.exp)
    derived = (odds / sum(odds)).jacobian(symbols).subs(zip(symbols, scores, strict=True))
    assert approx_fprime(scores, softmax) == pytest.approx(np.array(derived, float), abs=1e-6)


def test_each_token_attends_to_every_token(rng, X):
    matrices = create_head_weights(rng)
    for x, output, weights in zip(X, *attention(X, *matrices), strict=True):
        expected_output, expected_weights = compute_attention_for_query(x, X, *matrices)
        assert output == pytest.approx(expected_output)
        assert weights == pytest.approx(expected_weights)


def test_a_causal_token_attends_as_if_the_text_ended_with_it(rng, X):
    matrices = create_head_weights(rng)
    outputs, weights = causal_attention(X, *matrices)
    for t in range(TOKENS):
        expected_output, expected_weights = compute_attention_for_query(X[t], X[: t + 1], *matrices)
        assert outputs[t] == pytest.approx(expected_output)
        assert weights[t, : t + 1] == pytest.approx(expected_weights)
        assert not weights[t, t + 1 :].any()


def test_each_head_adds_its_output_through_its_own_rows_of_w_o(rng, X):
    first, second, W_o = (
        create_head_weights(rng, d_v=2),
        create_head_weights(rng, d_v=4),
        rng.normal(size=(6, 7)),
    )
    expected = [
        compute_attention_for_query(x, X, *first)[0] @ W_o[:2]
        + compute_attention_for_query(x, X, *second)[0] @ W_o[2:]
        for x in X
    ]
    assert multi_head_attention(X, [first, second], W_o) == pytest.approx(np.array(expected))

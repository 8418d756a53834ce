"""attention: queries, keys and values."""

from functools import partial

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, HalfOfPair, WhereFinite
from graders.ps6_attention.heads import (
    LARGE_SCORES,
    PUBLIC_HEAD,
    PUBLIC_X,
    attention_case,
    large_case,
)
from reference.attention import attention, softmax

attend = Exercise(
    attention,
    compare=CLOSE,
    examples=[
        (np.array([[1.0], [2.0]]), np.array([[1.0]]), np.array([[0.5]]), np.array([[3.0]])),
        (PUBLIC_X, *PUBLIC_HEAD),
        LARGE_SCORES,
    ],
)


@attend.check(weight=1)
def test_narrow_keys(student, rng):
    """With keys of width 1, the weights are the softmax of each query against every key."""
    sizes = [(2, 3, 1, 4), (3, 4, 1, 2), (4, 2, 1, 3)]
    student.agrees_on([attention_case(rng, *size) for size in sizes], compare=HalfOfPair(1))


@attend.check(weight=1)
def test_queries_equal_keys(student, rng):
    """With square projections and W_q equal to W_k, the scores are scaled by sqrt(d)."""
    cases = [attention_case(rng, tokens, d, d, d) for tokens, d in [(3, 2), (2, 3), (3, 4)]]
    student.agrees_on([(X, W_q, W_q.copy(), W_v) for X, W_q, _, W_v in cases])


@attend.check(weight=1)
def test_all_sizes_differ(student, rng):
    """The scale comes from the width of the keys, when every other size is different."""
    student.agrees_on(
        [attention_case(rng, *size) for size in [(3, 4, 2, 5), (4, 2, 5, 3), (5, 3, 4, 2)]]
    )


@attend.check(weight=1)
def test_edges(student, rng):
    """A lone token, queries of zeros and scores near 1000 or -1000 all give the right weights."""
    X, W_q, *rest = attention_case(rng, 3, 2, 4, 5)
    student.agrees_on([attention_case(rng, 1, 3, 2, 4), (X, 0 * W_q, *rest), large_case(rng)])


mistake = partial(attend.mistake, compare=WhereFinite())


def attend_with_scale(X, W_q, W_k, W_v, scale):
    weights = softmax((X @ W_q) @ (X @ W_k).T / scale)
    return weights @ (X @ W_v), weights


@mistake(
    "The scores are not scaled. Divide Q @ K.T by sqrt(d) before the softmax, or wide keys make "
    "it pick a single token."
)
def no_scale(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, 1)


@mistake("Divide by sqrt(d), not by d: d is the scores' variance, and its root is their size.")
def scaled_by_d(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, W_k.shape[1])


@mistake("You scale by the width of X. d is the width of the keys: K.shape[1].")
def scaled_by_embedding_width(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, np.sqrt(X.shape[1]))


@mistake(
    "You scale by the number of tokens, which is len(K) or K.shape[0]. d is the width of the keys: "
    "K.shape[1]."
)
def scaled_by_tokens(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, np.sqrt(len(X)))


@mistake("You scale by the width of V. d is the width of the keys: K.shape[1].")
def scaled_by_value_width(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, np.sqrt(W_v.shape[1]))


@mistake("You divide by the width of X. Divide by sqrt(d), where d is K.shape[1].")
def divided_by_embedding_width(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, X.shape[1])


@mistake("You divide by the number of tokens. Divide by sqrt(d), where d is K.shape[1].")
def divided_by_tokens(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_q, W_k, W_v, len(X))


@mistake(
    "Queries and keys have changed places. Row i holds query i against every key: Q @ K.T, not "
    "K @ Q.T."
)
def queries_and_keys_swapped(X, W_q, W_k, W_v):
    return attend_with_scale(X, W_k, W_q, W_v, np.sqrt(W_k.shape[1]))


@mistake(
    "Your columns of weights add up to 1. Each query shares out its attention over the keys, so "
    "the softmax goes along each row."
)
def softmax_over_queries(X, W_q, W_k, W_v):
    Q, K, V = X @ W_q, X @ W_k, X @ W_v
    weights = np.transpose(softmax(K @ Q.T / np.sqrt(K.shape[1])))
    return weights @ V, weights


@mistake("Scale the scores, inside the softmax. Scaled afterwards, a row no longer sums to 1.")
def scaled_after_softmax(X, W_q, W_k, W_v):
    Q, K, V = X @ W_q, X @ W_k, X @ W_v
    weights = softmax(Q @ K.T) / np.sqrt(K.shape[1])
    return weights @ V, weights


@attend.mistake(
    "Large scores overflow in exp. Call your softmax, which subtracts each row's maximum."
)
def overflows(X, W_q, W_k, W_v):
    odds = np.exp((X @ W_q) @ (X @ W_k).T / np.sqrt(W_k.shape[1]))
    weights = odds / odds.sum(axis=1, keepdims=True)
    return weights @ (X @ W_v), weights


@mistake("The weights are right, but they blend the values: weights @ V, not weights @ X.")
def blends_x(X, W_q, W_k, W_v):
    _, weights = attend_with_scale(X, W_q, W_k, W_v, np.sqrt(W_k.shape[1]))
    return weights @ X, weights


@mistake("Both values are right, but in the wrong order: return the output, then the weights.")
def results_swapped(X, W_q, W_k, W_v):
    output, weights = attend_with_scale(X, W_q, W_k, W_v, np.sqrt(W_k.shape[1]))
    return weights, output


@attend.style
def query_by_query(X, W_q, W_k, W_v):
    keys, values = X @ W_k, X @ W_v
    rows = [softmax(np.array([q @ k / len(k) ** 0.5 for k in keys])) for q in X @ W_q]
    return [[list(row @ values) for row in rows], [list(row) for row in rows]]


@attend.style
def einsum_in_float32(X, W_q, W_k, W_v):
    Q, K, V = (np.float32(X) @ np.float32(W) for W in (W_q, W_k, W_v))
    weights = np.float32(softmax(np.einsum("id,jd->ij", Q, K) * Q.shape[-1] ** -0.5))
    return np.einsum("ij,jv->iv", weights, V), weights

"""causal_attention: no token sees a later one."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE
from graders.ps6_attention.heads import (
    LARGE_SCORES,
    PUBLIC_HEAD,
    PUBLIC_X,
    attention_case,
    large_case,
)
from reference.attention import attention, causal_attention, softmax

causal = Exercise(
    causal_attention,
    compare=CLOSE,
    examples=[
        (np.array([[1.0], [2.0]]), np.array([[1.0]]), np.array([[0.5]]), np.array([[3.0]])),
        (PUBLIC_X, *PUBLIC_HEAD),
        (np.array([[1.0], [0.0], [2.0]]), np.array([[1.0]]), np.array([[0.5]]), np.array([[3.0]])),
        LARGE_SCORES,
        (np.array([[1.0], [1000.0]]), np.array([[1.0]]), np.array([[1.0]]), np.array([[3.0]])),
    ],
)


@causal.check(weight=2)
def test_narrow_keys(student, rng):
    """With keys of width 1, a token shares all its weight among itself and earlier tokens."""
    student.agrees_on(
        [attention_case(rng, *size) for size in [(2, 3, 1, 4), (3, 4, 1, 2), (4, 2, 1, 3)]]
    )


@causal.check(weight=2)
def test_edges(student, rng):
    """Position alone decides what is hidden, even among scores of 0, or near 1000 or -1000."""
    X, W_q, *rest = attention_case(rng, 3, 2, 4, 5)
    student.agrees_on([attention_case(rng, 1, 3, 2, 4), (X, 0 * W_q, *rest), large_case(rng)])
    # The last key outscores the others by 2000, so it must be masked before any exp or maximum.
    X, Q, K, V = large_case(rng)
    Q[:, 0], K[:, 0] = 2, [-1000, -1000, 1000]
    student.agrees_on([(X, Q, K, V)])


@causal.check(weight=2)
def test_all_sizes_differ(student, rng):
    """The visible scores are those of attention, when every size is different."""
    student.agrees_on(
        [attention_case(rng, *size) for size in [(3, 4, 2, 5), (4, 2, 5, 3), (5, 3, 4, 2)]]
    )


def scaled_scores(X, W_q, W_k):
    return (X @ W_q) @ (X @ W_k).T / np.sqrt(W_k.shape[1])


def attend_to_the_past(scores, V):
    weights = softmax(np.where(np.tri(len(scores)), scores, -np.inf))
    return weights @ V, weights


@causal.mistake(
    "You mask after the softmax, so later tokens have already taken their share and a row no "
    "longer sums to 1. Set their scores to -inf before it."
)
def masked_after_softmax(X, W_q, W_k, W_v):
    weights = np.tril(softmax(scaled_scores(X, W_q, W_k)))
    return weights @ (X @ W_v), weights


@causal.mistake(
    "A later token still affects the softmax. If its score is far higher, the visible weights "
    "round to 0, and dividing by their sum gives nan. Set the hidden scores to -inf first."
)
def masked_and_normalised_again(X, W_q, W_k, W_v):
    weights = np.tril(attention(X, W_q, W_k, W_v)[1])
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=1, keepdims=True)
    return weights @ X @ W_v, weights


@causal.mistake("A score of 0 still gets weight, as exp(0) is 1. Set the hidden scores to -inf.")
def masked_with_zero(X, W_q, W_k, W_v):
    weights = softmax(np.tril(scaled_scores(X, W_q, W_k)))
    return weights @ (X @ W_v), weights


@causal.mistake(
    "You hide every score that equals 0, but a visible score can be 0 too. Build the mask from "
    "the positions alone."
)
def zeros_taken_for_the_mask(X, W_q, W_k, W_v):
    scores = np.tril(scaled_scores(X, W_q, W_k))
    weights = softmax(np.where(scores == 0, -np.inf, scores))
    return weights @ (X @ W_v), weights


@causal.mistake(
    "You hide the past and show the future. Row i is a query and column j a key: hide j > i, "
    "above the diagonal."
)
def past_hidden(X, W_q, W_k, W_v):
    weights = softmax(np.where(np.tri(len(X)).T, scaled_scores(X, W_q, W_k), -np.inf))
    return weights @ (X @ W_v), weights


@causal.mistake(
    "A token may see itself, or the first would have nothing to see. Hide only j > i: np.triu "
    "needs k=1."
)
def diagonal_hidden(X, W_q, W_k, W_v):
    weights = softmax(np.where(np.tri(len(X), k=-1), scaled_scores(X, W_q, W_k), -np.inf))
    return weights @ (X @ W_v), weights


@causal.mistake(
    "0 * -inf is nan, so a mask cannot be multiplied by -inf. Choose between the score and -inf "
    "with np.where."
)
def mask_times_infinity(X, W_q, W_k, W_v):
    weights = softmax(scaled_scores(X, W_q, W_k) + (1 - np.tri(len(X))) * -np.inf)
    return weights @ (X @ W_v), weights


@causal.mistake("Nothing is hidden yet. Set each score with j > i to -inf before the softmax.")
def no_mask(X, W_q, W_k, W_v):
    return attention(X, W_q, W_k, W_v)


@causal.mistake("The mask is right, but the scores are not scaled: divide them by sqrt(d).")
def no_scale(X, W_q, W_k, W_v):
    return attend_to_the_past((X @ W_q) @ (X @ W_k).T, X @ W_v)


@causal.mistake("The mask is right, but you divide the scores by d. Divide them by sqrt(d).")
def scaled_by_d(X, W_q, W_k, W_v):
    return attend_to_the_past((X @ W_q) @ (X @ W_k).T / W_k.shape[1], X @ W_v)


@causal.mistake("The mask is right, but you scale by the width of X. d is K.shape[1].")
def scaled_by_embedding_width(X, W_q, W_k, W_v):
    return attend_to_the_past((X @ W_q) @ (X @ W_k).T / np.sqrt(X.shape[1]), X @ W_v)


@causal.mistake("The mask is right, but you scale by the number of tokens. d is K.shape[1].")
def scaled_by_tokens(X, W_q, W_k, W_v):
    return attend_to_the_past((X @ W_q) @ (X @ W_k).T / np.sqrt(len(X)), X @ W_v)


@causal.mistake("The mask is right, but queries and keys have changed places: use Q @ K.T.")
def queries_and_keys_swapped(X, W_q, W_k, W_v):
    return attend_to_the_past(scaled_scores(X, W_k, W_q), X @ W_v)


@causal.mistake("The mask is right, but your columns add up to 1. Take the softmax along each row.")
def softmax_over_queries(X, W_q, W_k, W_v):
    scores = np.where(np.tri(len(X)), scaled_scores(X, W_q, W_k), -np.inf)
    weights = np.transpose(softmax(scores.T))
    return weights @ (X @ W_v), weights


@causal.style
def with_a_large_penalty(X, W_q, W_k, W_v):
    weights = softmax(scaled_scores(X, W_q, W_k) - 1e9 * np.triu(np.ones((len(X), len(X))), k=1))
    return np.float32(weights @ (X @ W_v)), np.float32(weights)


@causal.style
def prefix_by_prefix(X, W_q, W_k, W_v):
    prefixes = [attention(X[: t + 1], W_q, W_k, W_v) for t in range(len(X))]
    weights = [[*rows[-1], *[0] * (len(X) - len(rows))] for _, rows in prefixes]
    return [output[-1] for output, _ in prefixes], weights

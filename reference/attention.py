"""Attention: every token looks at every other, all at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]


def softmax(scores: ArrayLike) -> NDArray[np.float64]:
    """Turn each row of scores (the last axis) into a distribution."""
    scores = np.asarray(scores, dtype=float)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))  # the shift cancels
    weights: NDArray[np.float64] = odds / odds.sum(axis=-1, keepdims=True)
    return weights


def attention(X: Matrix, W_q: Matrix, W_k: Matrix, W_v: Matrix) -> tuple[Matrix, Matrix]:
    """For each token, the mean of all values, weighted by how their keys match its query."""
    Q, K, V = X @ W_q, X @ W_k, X @ W_v
    scores = Q @ K.T / np.sqrt(K.shape[1])  # (queries, keys)
    weights = softmax(scores)
    return weights @ V, weights


def causal_attention(X: Matrix, W_q: Matrix, W_k: Matrix, W_v: Matrix) -> tuple[Matrix, Matrix]:
    """Attention in which a token sees itself and those before it, and no later one."""
    Q, K, V = X @ W_q, X @ W_k, X @ W_v
    scores = Q @ K.T / np.sqrt(K.shape[1])
    visible = np.tri(len(X), dtype=bool)  # key <= query
    weights = softmax(np.where(visible, scores, -np.inf))
    return weights @ V, weights


def multi_head_attention(
    X: Matrix, heads: Sequence[tuple[Matrix, Matrix, Matrix]], W_o: Matrix
) -> Matrix:
    """Each head's output, side by side, mixed by W_o."""
    outputs = [attention(X, W_q, W_k, W_v)[0] for W_q, W_k, W_v in heads]
    return np.hstack(outputs) @ W_o

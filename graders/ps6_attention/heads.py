"""Tokens and projections: random ones for hidden tests, and small ones to show to students."""

import numpy as np

from graders.arrays import eighths, values

# Two tokens of width 3, keys of width 4 and values of width 1, so each wrong scale differs.
PUBLIC_X = np.array([[1.0, 0, 1], [0, 1, 1]])
PUBLIC_HEAD = (
    np.array([[1.0, 0, 0, 0], [0, 2, 0, 0], [0, 0, 1, 0]]),
    np.array([[1.0, 1, 0, 0], [0, 2, 0, 0], [0, 0, 0, 1]]),
    np.array([[1.0], [3], [0]]),
)
LARGE_SCORES = (np.array([[1.0], [2.0]]), np.array([[500.0]]), np.array([[1.0]]), np.array([[3.0]]))


def random_head(rng, width, d, d_v):
    """Projections small enough that no row of weights collapses onto one token."""
    W = values(rng, width, 2 * d + d_v) / width**0.5
    return W[:, :d], W[:, d : 2 * d], W[:, 2 * d :]


def attention_case(rng, tokens, width, d, d_v):
    return values(rng, tokens, width), *random_head(rng, width, d, d_v)


def large_case(rng):
    """Rows of scores near 0, -1000 and 1000, which float32 holds exactly."""
    Q, K = eighths(rng, 2, 3, 4)
    Q[:, 0], K[:, 0] = [0, -2000, 2000], 1
    return np.eye(3), Q, K, values(rng, 3, 2)

"""A character bigram model: the next letter depends on the last letter alone."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]

MARKER = "·"  # starts and ends every name
ALPHABET = MARKER + ascii_lowercase
INDEX = {char: i for i, char in enumerate(ALPHABET)}


def count_bigrams(names: Iterable[str]) -> NDArray[np.int64]:
    """N[i, j] is how often character j follows character i."""
    text = MARKER + "".join(name + MARKER for name in names)  # one name's end starts the next
    N = np.zeros((len(ALPHABET), len(ALPHABET)), dtype=np.int64)
    for (first, second), count in Counter(pairwise(text)).items():
        N[INDEX[first], INDEX[second]] = count
    return N


def row_probabilities(counts: ArrayLike, smoothing: float = 0) -> Matrix:
    """Add `smoothing` to every cell, then make each row sum to 1. An empty row stays zero."""
    N = np.asarray(counts, dtype=float) + smoothing
    totals = N.sum(axis=1, keepdims=True)  # (rows, 1)
    P: Matrix = N / np.where(totals == 0, 1, totals)
    return P


def sequence_probability(name: str, probs: ArrayLike) -> float:
    """The chain rule: the product of P(next | last) over the name and both its markers."""
    path = [INDEX[char] for char in MARKER + name + MARKER]
    return float(np.prod(np.asarray(probs)[path[:-1], path[1:]]))


def average_nll(names: Iterable[str], probs: ArrayLike) -> float:
    """The mean of -ln P(next | last) over every bigram; infinite if one is impossible."""
    N, P = count_bigrams(names), np.asarray(probs)
    seen = N > 0
    with np.errstate(divide="ignore"):
        return float(-np.sum(N[seen] * np.log(P[seen])) / N.sum())


def sample_name(probs: ArrayLike, draws: Iterable[float]) -> str:
    """Each draw picks the first column whose running sum exceeds it, until the marker comes up."""
    P = np.asarray(probs)
    name, last = "", INDEX[MARKER]
    for draw in draws:
        last = int(np.argmax(np.cumsum(P[last]) > draw))  # in an empty row, 0: the marker
        if last == INDEX[MARKER]:
            break
        name += ALPHABET[last]
    return name

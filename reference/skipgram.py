"""Skip-gram: learn a vector for each word by predicting the words around it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]


def skipgram_pairs(tokens: Sequence[str], window: int) -> list[tuple[str, str]]:
    """A (center, context) pair for every two positions at most `window` apart."""
    return [
        (center, tokens[j])
        for i, center in enumerate(tokens)
        for j in range(max(0, i - window), min(len(tokens), i + window + 1))
        if j != i
    ]


def context_probabilities(v_center: Vector, context_vectors: Matrix) -> Vector:
    """P(word | center) for every word: the softmax of the dot products."""
    scores = context_vectors @ v_center  # (words,)
    odds = np.exp(scores - scores.max())  # the shift cancels, and keeps exp finite
    probabilities: Vector = odds / odds.sum()
    return probabilities


def skipgram_step(
    center_vectors: Matrix, context_vectors: Matrix, center: int, context: int, lr: float
) -> tuple[Matrix, Matrix]:
    """One step of gradient ascent on log P(context | center), into new arrays."""
    v = center_vectors[center]
    error = -context_probabilities(v, context_vectors)
    error[context] += 1  # (words,): what happened, less what was predicted
    new_center_vectors = center_vectors.astype(float)
    new_center_vectors[center] += lr * error @ context_vectors
    new_context_vectors = context_vectors + lr * np.outer(error, v)
    return new_center_vectors, new_context_vectors


def nearest_neighbours(word: str, vocab: Sequence[str], vectors: Matrix, k: int) -> list[str]:
    """The k other words of highest cosine, best first. A zero vector has cosine 0."""
    v = vectors[vocab.index(word)]
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(v)
    cosines = vectors @ v / np.where(lengths == 0, 1, lengths)
    ranked = [vocab[row] for row in np.argsort(-cosines, kind="stable")]
    return [other for other in ranked if other != word][:k]

"""Bag of words: a document is how often it uses each word."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reference.tokeniser import tokenise

__all__ = ["bow_vectorise", "cosine_similarity", "most_similar", "tokenise"]


def bow_vectorise(docs: Iterable[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The sorted distinct words, and a row of their counts for each document."""
    bags = [Counter(tokenise(doc)) for doc in docs]
    vocab = sorted({word for bag in bags for word in bag})
    column = {word: j for j, word in enumerate(vocab)}
    vectors = np.zeros((len(bags), len(vocab)), dtype=np.int64)  # (documents, words)
    for i, bag in enumerate(bags):
        for word, count in bag.items():
            vectors[i, column[word]] = count
    return vocab, vectors


def cosine_similarity(a: ArrayLike, b: ArrayLike) -> float:
    """The cosine of the angle between two vectors; 0.0 when either is zero."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return float(a @ b / lengths) if lengths else 0.0


def most_similar(query: str, docs: Iterable[str]) -> int:
    """The position of the document whose bag of words has the highest cosine with the query's."""
    _, (wanted, *vectors) = bow_vectorise([query, *docs])
    return int(np.argmax([cosine_similarity(wanted, vector) for vector in vectors]))

"""context_probabilities: how likely each word is around a centre."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, eighths, values
from reference.skipgram import context_probabilities

predict = Exercise(
    context_probabilities,
    compare=CLOSE,
    examples=[
        (np.array([1.0, 2.0]), np.array([[1.0, 0.0], [1.0, 1.0]])),
        (np.array([1.0, -1.0]), np.array([[2.0, 0.0], [0.0, 1.0], [1.0, 1.0]])),
        (np.array([1.0]), np.array([[1000.0], [1001.0], [0.0]])),
    ],
)


@predict.check(weight=2)
def test_more_words_than_dimensions(student, rng):
    """Each word's probability is the softmax of its dot product with the centre."""
    sizes = [(2, 1), (3, 2), (5, 3), (7, 4)]
    student.agrees_on([(values(rng, d), values(rng, words, d)) for words, d in sizes])


@predict.check(weight=2)
def test_rows_are_words(student, rng):
    """A word is a row of context_vectors, whether that matrix is square or wide."""
    sizes = [(1, 2), (3, 3), (4, 4), (2, 5)]
    student.agrees_on([(values(rng, d), values(rng, words, d)) for words, d in sizes])


@predict.check(weight=2)
def test_large_scores(student, rng):
    """Dot products near 1000 or -1000 still give finite probabilities."""
    offsets = [[1000, 1000, 1000], [-1000, -1000, -1000], [1000, 0, 1000, -1000]]
    scores = [offset + eighths(rng, len(offset)) for offset in offsets]
    student.agrees_on([(np.array([2.0, -1.0]), np.column_stack([s, s])) for s in scores])


@predict.mistake(
    "exp overflows above about 709. Subtract the largest score from every score first: the "
    "probabilities stay the same."
)
def no_shift(v_center, context_vectors):
    odds = np.exp(context_vectors @ v_center)
    return odds / odds.sum()


@predict.mistake("Take exp of the scores before you normalise: a dot product can be negative.")
def no_exp(v_center, context_vectors):
    scores = context_vectors @ v_center
    return scores / scores.sum()


@predict.mistake("Divide the exponentials by their sum, so that the probabilities add up to 1.")
def not_normalised(v_center, context_vectors):
    scores = context_vectors @ v_center
    return np.exp(scores - scores.max())


@predict.mistake("These are the dot products. Turn them into probabilities with the softmax.")
def only_scores(v_center, context_vectors):
    return context_vectors @ v_center


@predict.mistake(
    "A word is a row, so the scores are context_vectors @ v_center. The other order takes dot "
    "products with the columns."
)
def words_as_columns(v_center, context_vectors):
    scores = v_center @ context_vectors
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@predict.style
def probabilities_with_loops(v_center, context_vectors):
    import math

    scores = [sum(a * b for a, b in zip(u, v_center, strict=True)) for u in context_vectors]
    odds = [math.exp(score - max(scores)) for score in scores]
    return [each / sum(odds) for each in odds]


@predict.style
def probabilities_in_float32(v_center, context_vectors):
    scores = np.float32(context_vectors) @ np.float32(v_center)
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@predict.style
def probabilities_through_logs(v_center, context_vectors):
    scores = np.dot(context_vectors, v_center)
    return np.exp(scores - np.logaddexp.reduce(scores))

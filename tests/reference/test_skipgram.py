"""The skip-gram model, against definitions written another way."""

import math
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cosine
from scipy.special import log_softmax, softmax

from reference.skipgram import (
    context_probabilities,
    nearest_neighbours,
    skipgram_pairs,
    skipgram_step,
)

CORPUS = Path(__file__).parents[2] / "solutions" / "ps4-skipgram" / "corpus.txt"


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.mark.parametrize("window", range(8))
def test_pairs_are_all_ordered_positions_within_the_window(window):
    tokens = ["to", "be", "or", "not", "to", "be"]
    near = [(i, j) for i, j in permutations(range(6), 2) if abs(i - j) <= window]
    expected = Counter((tokens[i], tokens[j]) for i, j in near)
    assert Counter(skipgram_pairs(tokens, window)) == expected


@pytest.mark.parametrize("tokens", [[], ["alone"]])
def test_fewer_than_two_words_give_no_pair(tokens):
    assert skipgram_pairs(tokens, 2) == []


@pytest.mark.parametrize("size", [1, 1000])
def test_probabilities_are_the_softmax_of_the_dot_products(rng, size):
    v, U = size * rng.normal(size=3), rng.normal(size=(5, 3))
    scores = [math.fsum(u * v) for u in U]
    assert context_probabilities(v, U) == pytest.approx(softmax(scores))


@pytest.mark.parametrize(("center", "context"), [(1, 3), (2, 2)])
def test_a_step_follows_the_gradient_by_finite_differences(rng, center, context):
    old = rng.normal(size=(2, 5, 3))

    def log_probability(flat):
        V, U = flat.reshape(old.shape)
        return log_softmax(U @ V[center])[context]

    gradient = approx_fprime(old.ravel(), log_probability).reshape(old.shape)
    new = np.array(skipgram_step(*old, center, context, 0.3))
    assert new == pytest.approx(old + 0.3 * gradient, abs=1e-6)


def test_a_step_follows_the_gradient_that_sympy_derives(rng):
    V, U = symbols = sympy.symarray("w", (2, 3, 2))
    odds = [sympy.exp(u @ V[0]) for u in U]
    log_probability = sympy.log(odds[2] / sum(odds))
    old = rng.normal(size=symbols.shape)
    at = dict(zip(symbols.flat, old.flat, strict=True))
    gradient = np.array([log_probability.diff(w).subs(at) for w in symbols.flat], dtype=float)
    new = np.array(skipgram_step(*old, 0, 2, 0.5))
    assert new == pytest.approx(old + 0.5 * gradient.reshape(old.shape), abs=1e-12)


def test_a_step_leaves_its_arguments_alone(rng):
    vectors = rng.normal(size=(2, 4, 3))
    before = vectors.copy()
    skipgram_step(*vectors, 0, 1, 0.5)
    assert np.array_equal(vectors, before)


@pytest.mark.parametrize("k", [0, 1, 3, 10])
def test_neighbours_are_the_other_words_by_cosine_distance(rng, k):
    vocab, vectors = list("abcdef"), rng.normal(size=(6, 3)) * rng.uniform(0.1, 9, (6, 1))
    distance = {word: cosine(v, vectors[2]) for word, v in zip(vocab, vectors, strict=True)}
    assert nearest_neighbours("c", vocab, vectors, k) == sorted("abdef", key=distance.get)[:k]


def test_a_zero_vector_ranks_as_a_right_angle():
    vectors = np.array([[1.0, 0], [-1, 1], [0, 0], [1, 1]])
    assert nearest_neighbours("a", list("abcd"), vectors, 3) == ["d", "c", "b"]


def test_training_on_the_lessons_corpus_brings_words_of_a_kind_together(rng):
    sentences = [line.split() for line in CORPUS.read_text().splitlines()]
    vocab = sorted({word for sentence in sentences for word in sentence})
    pairs = [pair for sentence in sentences for pair in skipgram_pairs(sentence, 2)]
    V, U = rng.normal(scale=0.1, size=(2, len(vocab), 10))
    for center, context in rng.permutation(np.searchsorted(vocab, pairs * 8)):
        V, U = skipgram_step(V, U, center, context, 0.05)
    assert set(nearest_neighbours("tea", vocab, V, 3)) == {"coffee", "juice", "milk"}
    assert set(nearest_neighbours("bus", vocab, V, 3)) == {"boat", "train", "tram"}

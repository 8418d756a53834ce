"""nearest_neighbours: which words ended up close together."""

import numpy as np

from bigrade.checks import Close, Exercise, Multiset
from graders.inputs import distinct_words
from reference.skipgram import nearest_neighbours

TIED = ["cup", "mug"]


class Ranking(Close):
    """The two words that cases give one vector may come in either order."""

    def canonical(self, value):
        if not isinstance(value, list | tuple):
            return value
        places = [n for n, word in enumerate(value) if isinstance(word, str) and word in TIED]
        in_order = iter(sorted(value[n] for n in places))
        return [next(in_order) if n in places else word for n, word in enumerate(value)]


neighbours = Exercise(
    nearest_neighbours,
    compare=Ranking(),
    examples=[
        ("a", ["a", "b", "c"], np.array([[1.0, 0], [2, 3], [4, 1]]), 2),
        ("b", ["a", "b", "c", "d"], np.array([[5.0, 5], [1, 0], [3, 1], [-2, 0]]), 1),
        ("b", ["a", "b", "c", "d"], np.array([[1.0, 1], [1, 0], [9, 1], [-2, 0]]), 5),
        ("a", ["a", "b", "c"], np.array([[1.0, 0], [1, 0], [0, 1]]), 1),
        ("b", ["a", "b", "c"], np.array([[1.0, 0], [1, 0], [0, 1]]), 1),
        ("tea", ["tea", *TIED], np.array([[1.0, 0], [1, 1], [1, 1]]), 2),
    ],
)


def fan(rng, degrees, lengths, k, d=3):
    """A word, and others at these angles to it with these lengths, in shuffled rows."""
    angles = np.radians([0, *degrees])
    sideways = rng.normal(size=(len(angles), d - 1))
    sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
    directions = np.column_stack([np.cos(angles), np.sin(angles)[:, None] * sideways])
    normal = rng.normal(size=d)
    mirror = np.eye(d) - 2 * np.outer(normal, normal) / (normal @ normal)  # keeps every angle
    vectors = (np.array([1, *lengths])[:, None] * directions @ mirror).round(3)
    words = distinct_words(rng, len(angles))
    # The nearest word comes last and the word itself second, so row order is never the answer.
    first, *rest = rng.permutation(range(2, len(words)))
    rows = [first, 0, *rest, 1]
    return words[0], [words[row] for row in rows], vectors[rows], k


@neighbours.check(weight=2)
def test_best_first(student, rng):
    """Among vectors of length 1, the k nearest other words come best first."""
    degrees = [15, 30, 45, 60, 80]
    student.agrees_on([fan(rng, degrees, [1] * 5, k, d) for k, d in [(1, 2), (2, 3), (3, 4)]])


@neighbours.check(weight=2)
def test_lengths(student, rng):
    """Only the angle counts: a vector's length makes it neither nearer nor farther."""
    degrees = [15, 35, 55, 70]
    lengths = [[0.2, 1, 4, 9], [9, 4, 1, 0.2], [5, 0.3, 6, 1]]
    cases = [fan(rng, degrees, each, 3, d=4) for each in lengths]
    # Any length but the Euclidean one favours either the axis or the diagonal.
    words, axis, diagonal = distinct_words(rng, 3), np.eye(4)[0], np.full(4, 0.5)
    for lean in (0.8, 1.25):
        cases.append((words[1], words, np.array([axis, axis + lean * diagonal, diagonal]), 1))
    # An epsilon added to a length reorders very short vectors.
    word, vocab, vectors, k = fan(rng, degrees, lengths[0], 3, d=4)
    cases.append((word, vocab, vectors * 1e-9, k))
    # Cosines that differ by 1.4e-5 do not tie, in either order of rows or words.
    near_tie = np.array([[1, 0], [1, 1], [2, 2.00008]])
    cases += [(words[0], words, near_tie[rows], 2) for rows in ([0, 1, 2], [0, 2, 1])]
    student.agrees_on(cases)


@neighbours.check(weight=1)
def test_too_few_words(student, rng):
    """When k is too large, every other word is returned, with opposite ones last."""
    degrees = [50, 80, 115, 165]
    student.agrees_on([fan(rng, degrees, [1] * 4, k) for k in (4, 5, 8)])


@neighbours.check(weight=1)
def test_twins(student, rng):
    """When words have the same vector, the word itself is left out and no other is."""
    word, vocab, vectors, k = fan(rng, [0, 40, 75], [1] * 3, 2)
    student.agrees_on([(twin, vocab, vectors, k) for twin in (word, vocab[-1])])
    # The nearest word twice. With k = 3, no known mistake has to choose between the two.
    word, vocab, vectors, k = fan(rng, [25, 40, 55, 70, 85], [1] * 5, 3)
    tied = (word, [*vocab[:-1], *TIED], np.vstack([vectors, vectors[-1]]), k)
    student.agrees_on([tied], compare=Multiset())


def cosines_with(word, vocab, vectors):
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return (units * units[vocab.index(word)]).sum(axis=1)


DOT_PRODUCT = (
    "You rank by dot product, which favours long vectors. Divide each by the lengths of both "
    "vectors to get the cosine."
)


@neighbours.mistake(DOT_PRODUCT)
def dot_product(word, vocab, vectors, k):
    scores = vectors @ vectors[vocab.index(word)]
    return [vocab[row] for row in np.argsort(-scores) if vocab[row] != word][:k]


@neighbours.mistake(DOT_PRODUCT)
def dot_product_with_itself_last(word, vocab, vectors, k):
    scores = vectors @ vectors[vocab.index(word)]
    scores[vocab.index(word)] = -np.inf
    return [vocab[row] for row in np.argsort(-scores)[:k]]


@neighbours.mistake(DOT_PRODUCT)
def dot_product_with_first_dropped(word, vocab, vectors, k):
    scores = vectors @ vectors[vocab.index(word)]
    return [vocab[row] for row in np.argsort(-scores, kind="stable")[1 : k + 1]]


@neighbours.mistake(
    "You rank by the distance between the vectors' tips, which depends on their lengths. Rank by "
    "cosine, which depends only on the angle."
)
def distance(word, vocab, vectors, k):
    distances = np.linalg.norm(vectors - vectors[vocab.index(word)], axis=1)
    return [vocab[row] for row in np.argsort(distances) if vocab[row] != word][:k]


@neighbours.mistake("A word has cosine 1 with itself. Leave it out before you take the best k.")
def own_neighbour(word, vocab, vectors, k):
    return [vocab[row] for row in np.argsort(-cosines_with(word, vocab, vectors))[:k]]


@neighbours.mistake("These are the farthest words: sorting puts the lowest cosine first.")
def farthest_first(word, vocab, vectors, k):
    rows = np.argsort(cosines_with(word, vocab, vectors))
    return [vocab[row] for row in rows if vocab[row] != word][:k]


@neighbours.mistake("These are the right words in reverse: put the highest cosine first.")
def best_last(word, vocab, vectors, k):
    rows = np.argsort(cosines_with(word, vocab, vectors))
    return [vocab[row] for row in rows if vocab[row] != word][-k:]


@neighbours.mistake(
    "The first in the ranking need not be the word itself: another word can have cosine 1 too. "
    "Leave the word out by name."
)
def first_dropped(word, vocab, vectors, k):
    rows = np.argsort(-cosines_with(word, vocab, vectors), kind="stable")
    return [vocab[row] for row in rows[1 : k + 1]]


@neighbours.mistake(
    "Giving the word itself a very low score only moves it to the end, where a large k still "
    "reaches it. Take it out of the list."
)
def sent_to_the_back(word, vocab, vectors, k):
    cosines = cosines_with(word, vocab, vectors)
    cosines[vocab.index(word)] = -np.inf
    return [vocab[row] for row in np.argsort(-cosines)[:k]]


@neighbours.mistake(
    "Of two words with the same cosine, you lose one: a dictionary keyed by the cosine has room "
    "for only one of them. Sort the words, with the cosine as the key."
)
def keyed_by_cosine(word, vocab, vectors, k):
    cosines = cosines_with(word, vocab, vectors)
    words = {cosine: other for cosine, other in zip(cosines, vocab, strict=True) if other != word}
    return [words[cosine] for cosine in sorted(words, reverse=True)[:k]]


@neighbours.mistake("These are row numbers. Look each one up in vocab, and return the words.")
def row_numbers(word, vocab, vectors, k):
    rows = np.argsort(-cosines_with(word, vocab, vectors))
    return [row for row in rows if vocab[row] != word][:k]


@neighbours.style
def with_a_heap(word, vocab, vectors, k):
    import heapq

    cosine = dict(zip(vocab, cosines_with(word, vocab, vectors), strict=True))
    del cosine[word]
    return tuple(heapq.nlargest(k, cosine, key=cosine.get))


@neighbours.style
def as_an_array_in_float32(word, vocab, vectors, k):
    ranked = np.array(vocab)[cosines_with(word, vocab, np.float32(vectors)).argsort()[::-1]]
    return ranked[ranked != word][:k]

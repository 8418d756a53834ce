import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise

from reference.bow import bow_vectorise, cosine_similarity, most_similar

DOCS = ["The cat sat on the mat.", "", "The dog, the cat; THE END", "cattle on mats"]


def test_columns_are_sorted_words_and_cells_are_counts():
    vocab, vectors = bow_vectorise(["to be or not to be", "Be quick!"])
    assert vocab == ["be", "not", "or", "quick", "to"]
    assert vectors.tolist() == [[2, 1, 1, 0, 2], [1, 0, 0, 1, 0]]


def test_vectors_and_cosines_agree_with_scikit_learn():
    oracle = CountVectorizer()
    counts = oracle.fit_transform(DOCS)
    vocab, vectors = bow_vectorise(DOCS)
    assert vocab == list(oracle.get_feature_names_out())
    np.testing.assert_array_equal(vectors, counts.toarray())
    cosines = [[cosine_similarity(a, b) for b in vectors] for a in vectors]
    np.testing.assert_allclose(cosines, pairwise.cosine_similarity(counts))


def test_no_documents_give_no_rows():
    vocab, vectors = bow_vectorise([])
    assert (vocab, vectors.shape) == ([], (0, 0))


@pytest.mark.parametrize(
    ("a", "b", "cosine"),
    [([3, 4], [4, 3], 0.96), ([1, 2], [-2, -4], -1), ([0, 0], [1, 2], 0), ([1, 2], [0, 0], 0)],
)
def test_cosine(a, b, cosine):
    assert cosine_similarity(a, b) == pytest.approx(cosine)


def test_the_most_similar_document_is_not_just_the_longest():
    assert most_similar("cat", ["cat cat dog dog dog dog", "a cat", "dog"]) == 1


def test_the_first_of_equally_similar_documents_wins():
    assert most_similar("cat", ["dog", "a cat", "a cat"]) == 1

"""most_similar: the document that best matches a query."""

import numpy as np

from bigrade.checks import Exercise
from graders.inputs import shuffled, texts
from reference.bow import bow_vectorise, cosine_similarity, most_similar, tokenise

search = Exercise(
    most_similar,
    examples=[
        ("tea", ["milk", "hot tea", "cake"]),
        ("tea", ["tea tea milk milk milk milk", "hot tea"]),
        ("tea", ["hot tea", "tea tea tea tea"]),
        ("tea tea tea milk", ["milk", "hot tea"]),
        ("Tea?", ["", "tea", "tea"]),
        ("tea", ["milk", "cake"]),
    ],
)


def searches(rng, query, best, *others):
    """The same search with the best document at each position in turn."""
    cases = []
    for position in rng.permutation(len(others) + 1):
        wanted, winner, *docs = texts(rng, query, best, *shuffled(rng, others))
        docs.insert(position, winner)
        cases.append((wanted, docs))
    return cases


@search.check
def test_shared_words(student, rng):
    """The document that shares most of the query wins, wherever it stands."""
    student.agrees_on(searches(rng, "a b z", "a b c", "a d e", "f g h", "b f g", "c d e"))


@search.check
def test_cosine_decides(student, rng):
    """The cosine of the counts decides: not the longest document, nor the shortest."""
    student.agrees_on(
        searches(rng, "a", "a b", "a a c c c d d d", "c")
        + searches(rng, "a", "a a a a a a b", "a c")
        + searches(rng, "a a a b", "a c", "b")
    )
    # The cosines differ by 1.5e-5: enough for float32, but not after rounding.
    student.agrees_on(searches(rng, "a", "a " * 41 + "b", "a " * 40 + "c"))


@search.check
def test_ties_and_empty_documents(student, rng):
    """The first of equal matches wins, even at a cosine of 0, and an empty document counts."""
    query, match, other, unknown = texts(rng, "a", "a b", "c", "z")
    before = rng.integers(2, 5)
    student.agrees_on(
        [
            (query, [other] * before + [match, other, match]),
            (f"{query.upper()}!", ["", match.title(), other]),
            (unknown, [match, other, match]),
            (query, [other]),
        ]
    )
    query, first, second = texts(rng, "a", "a b", "a c")
    student.agrees_on([(query, ["", first, second]), (query, ["", second, first])])


@search.mistake(
    "The query is among your vectors, so the position is one too high. Count from docs[0]."
)
def counts_the_query(query, docs):
    vectors = list(bow_vectorise([query, *docs])[1])
    return max(range(1, len(vectors)), key=lambda i: cosine_similarity(vectors[0], vectors[i]))


@search.mistake("You rank by the dot product, which favours long documents. Rank by the cosine.")
def by_dot_product(query, docs):
    wanted, *vectors = bow_vectorise([query, *docs])[1]
    return np.argmax([np.dot(list(wanted), list(vector)) for vector in vectors])


@search.mistake("You pick the worst match. A cosine is not a distance: higher means more alike.")
def lowest_cosine(query, docs):
    wanted, *vectors = bow_vectorise([query, *docs])[1]
    return np.argmin([cosine_similarity(wanted, vector) for vector in vectors])


@search.mistake("In a tie the first document wins. Replace the best so far on >, and not on >=.")
def last_of_a_tie(query, docs):
    wanted, *vectors = bow_vectorise([query, *docs])[1]
    return max((cosine_similarity(wanted, vector), i) for i, vector in enumerate(vectors))[1]


@search.mistake("Return the position of the best document, and not its cosine.")
def returns_the_cosine(query, docs):
    wanted, *vectors = bow_vectorise([query, *docs])[1]
    return max(cosine_similarity(wanted, vector) for vector in vectors)


@search.mistake("Return the position of the best document, and not its text.")
def returns_the_text(query, docs):
    wanted, *vectors = bow_vectorise([query, *docs])[1]
    return docs[np.argmax([cosine_similarity(wanted, vector) for vector in vectors])]


@search.style
def pair_by_pair(query, docs):
    cosines = [cosine_similarity(*bow_vectorise([query, doc])[1]) for doc in docs]
    return cosines.index(max(cosines))


@search.style
def with_the_documents_vocabulary(query, docs):
    vocab = sorted(set(tokenise(" ".join(docs))))
    wanted, *vectors = ([tokenise(text).count(word) for word in vocab] for text in [query, *docs])
    return np.argmax([cosine_similarity(wanted, vector) for vector in vectors])

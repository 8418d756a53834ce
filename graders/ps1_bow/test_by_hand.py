"""The cosine of two short documents, in two steps."""

from sympy import Matrix

from bigrade.checks import by_hand
from graders.worked.bow import worked  # noqa: F401
from reference.bow import bow_vectorise

CATS = {"docs": ["The cat sat on the mat.", "The dog chased the cat; the dog ran."]}


def vectors(docs):
    return [Matrix(row.tolist()) for row in bow_vectorise(docs)[1]]


@by_hand(given=CATS)
def cats_dot(docs):
    """The dot product of the two count vectors."""
    a, b = vectors(docs)
    return a.dot(b)


@cats_dot.mistake("You count the shared words. Multiply the two counts of each, and then add up.")
def presence_for_counts(docs):
    return sum(1 for x, y in zip(*vectors(docs), strict=True) if x and y)


@cats_dot.mistake("'The' and 'the' are one word: tokenise puts everything in lower case.")
def capitals_kept(docs):
    a, b = vectors([doc.replace("The", "capital") for doc in docs])
    return a.dot(b)


@by_hand(decimals=4)
def cats_cosine(cats_dot, docs):
    """The dot product, divided by both lengths."""
    a, b = vectors(docs)
    return cats_dot / (a.norm() * b.norm())


@cats_cosine.mistake("A length is the square root of the sum of squares. The roots are missing.")
def no_square_roots(cats_dot, docs):
    a, b = vectors(docs)
    return cats_dot / (a.dot(a) * b.dot(b))


@cats_cosine.mistake(
    "A vector's length is not its number of words. Square each count, add up, and take the root."
)
def words_for_lengths(cats_dot, docs):
    a, b = vectors(docs)
    return cats_dot / (sum(a) * sum(b))


@cats_cosine.mistake("Multiply the two lengths. You add them.")
def lengths_added(cats_dot, docs):
    a, b = vectors(docs)
    return cats_dot / (a.norm() + b.norm())

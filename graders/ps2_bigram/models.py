"""Names and models for the bigram tests, and the pieces that their wrong versions share."""

from itertools import pairwise

import numpy as np

from bigrade.checks import Named
from graders.inputs import shuffled
from reference.bigram import ALPHABET, INDEX, MARKER, count_bigrams, row_probabilities

EXAMPLE = Named("EXAMPLE", row_probabilities(count_bigrams(["ann", "nan", "ana"])))


def names_like(rng, *patterns):
    """Fill in patterns such as "1213": each digit is one letter, the same throughout."""
    letters = shuffled(rng, ALPHABET[1:])
    return ["".join(letters[int(digit)] for digit in pattern) for pattern in patterns]


def dense_model(rng):
    """Every bigram is possible, and none is nearly as likely as its mirror image."""
    return row_probabilities((6 - 5 * np.tri(27, k=-1)) * rng.uniform(1, 2, (27, 27)))


def sparse_model(rng, names):
    """A model in 64ths, exact even in float32. Most bigrams but those of `names` are impossible."""
    counts = count_bigrams(names)
    columns = 1 + rng.random((27, 26)).argsort()[:, :3]
    np.add.at(
        counts,
        (np.arange(27)[:, None], columns),
        1 + rng.multinomial(61 - counts.sum(axis=1), [1 / 3] * 3),
    )
    return counts / 64


def make_rare_bigram_model(rng, name):
    """Return a dense model in which the first bigram of `name` has a probability near 1e-9."""
    probs = dense_model(rng)
    probs[0, INDEX[name[0]]] = 1e-9
    return row_probabilities(probs)


def cells(text):
    """The (row, column) of each bigram of `text`."""
    return [(INDEX[first], INDEX[second]) for first, second in pairwise(text)]


def marked(name):
    return MARKER + name + MARKER

"""cosine_similarity: the angle between two vectors."""

import numpy as np

from bigrade.checks import Close, Exercise
from graders.arrays import WhereFinite, values
from reference.bow import cosine_similarity


class CloseNearZero(Close):
    """Tightens `atol` for a tiny expected cosine, which the default would let be rounded to 0.

    Only inputs that have no cancellation give a cosine in this range, so float32 passes.
    """

    def difference(self, expected, actual):
        is_tiny = isinstance(expected, float) and 1e-13 < abs(expected) < 1e-11
        return Close(atol=1e-14 if is_tiny else self.atol).difference(expected, actual)


cosine = Exercise(
    cosine_similarity,
    compare=CloseNearZero(),
    examples=[
        ([3, 4], [4, 3]),
        ([1, 0], [2, 2]),
        ([1, -1], [-2, 1]),
        ([0, 0], [3, 4]),
        ([3, 4], [0, 0]),
        (np.array([3.0, 4.0]), np.array([0.0, 2.0])),
        ([0.0003, 0.0004], [0.0001, 0.0]),
        ([3e-17, 4e-17], [1, 0]),
        ([1, 0], [3e-13, 1]),
    ],
)


def counts(rng, size):
    """A zero, and then counts that all differ."""
    return [0, *rng.choice(range(5, 30), size - 1, replace=False).tolist()]


@cosine.check
def test_counts(student, rng):
    """Two lists of counts give their dot product, divided by both lengths."""
    student.agrees_on([(counts(rng, size), counts(rng, size)[::-1]) for size in (3, 4, 6, 9)])


@cosine.check
def test_any_sign(student, rng):
    """Arrays of fractions of either sign give a cosine from -1 to 1, and are left as they were."""
    a = values(rng, 4)
    cases = [(a, -2.5 * a), (a, -abs(values(rng, 4)) * np.sign(a))]
    cases += [(values(rng, size), values(rng, size)) for size in (3, 7)]
    student.agrees_on(cases, unchanged=True)


@cosine.check
def test_scale(student, rng):
    """Only direction matters, however short the vectors are, and the result is not rounded."""
    a, b = abs(values(rng, 2, 4))
    unit = np.eye(4)[1]
    student.agrees_on([(a * 1e-4, b * 1e-4), (a * 1e4, b[::-1] * 1e-3), (a, 7 * a), (unit, -unit)])
    # In float32, the product of the two squared lengths is still a normal number.
    student.agrees_on([(a * 1e-9, b * 1e-9), (a * 1e-17, b), (a, b * -1e-17)])
    student.agrees_on([(unit, np.array([1, rng.uniform(2e-13, 4e-13), 0, 0]))])


@cosine.check
def test_zero_vectors(student, rng):
    """The result is 0.0 when either vector is all zeros, and not when its entries merely cancel."""
    a, zeros = counts(rng, 3), [0, 0, 0]
    cancels = [0, a[1], -a[1]]
    student.agrees_on(
        [(zeros, a), (np.array(a), np.zeros(3)), (zeros, zeros), (cancels, a), (a, cancels)]
    )


@cosine.mistake(
    "This is the dot product, which grows with the vectors. Divide it by both of their lengths."
)
def not_normalised(a, b):
    return np.dot(a, b)


ONE_LENGTH = "You divide by the length of only one vector. Divide by both."


@cosine.mistake(ONE_LENGTH, WhereFinite())
def by_the_first_length(a, b):
    return np.dot(a, b) / np.linalg.norm(a) if np.any(a) else 0.0


@cosine.mistake(ONE_LENGTH, WhereFinite())
def by_the_second_length(a, b):
    return np.dot(a, b) / np.linalg.norm(b) if np.any(b) else 0.0


@cosine.mistake("A vector's length is the square root of its sum of squares. The root is missing.")
def no_square_root(a, b):
    lengths = np.dot(a, a) * np.dot(b, b)
    return np.dot(a, b) / lengths if lengths else 0.0


@cosine.mistake("A vector's length is not the sum of its entries: square, add, then take the root.")
def sums_for_lengths(a, b):
    lengths = sum(a) * sum(b)
    return np.dot(a, b) / lengths if lengths else 0.0


@cosine.mistake("Multiply the two lengths. You add them.")
def lengths_added(a, b):
    lengths = np.linalg.norm(a) + np.linalg.norm(b)
    return np.dot(a, b) / lengths if lengths else 0.0


@cosine.mistake("x / p * q multiplies by q. To divide by both lengths, write x / (p * q).")
def brackets_missing(a, b):
    if not np.any(a) or not np.any(b):
        return 0.0
    return np.dot(a, b) / np.linalg.norm(a) * np.linalg.norm(b)


ZERO_LENGTH = (
    "A vector of zeros has length 0, and 0 / 0 is not a number. Look for that before you divide."
)


@cosine.mistake(ZERO_LENGTH)
def divides_by_zero(a, b):
    with np.errstate(invalid="ignore"):
        return np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))


@cosine.mistake(ZERO_LENGTH)
def raises_on_zero(a, b):
    return float(np.dot(a, b)) / float(np.linalg.norm(a) * np.linalg.norm(b))


@cosine.mistake(ZERO_LENGTH)
def raises_on_a_list_of_zeros(a, b):
    lengths = (sum(x * x for x in a) * sum(y * y for y in b)) ** 0.5
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths


@cosine.mistake("One vector of zeros is enough to divide by 0: test with `or`, not `and`.")
def only_when_both_are_zero(a, b):
    if not np.any(a) and not np.any(b):
        return 0.0
    with np.errstate(invalid="ignore"):
        return np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))


@cosine.mistake(
    "Entries can sum to 0 without all being 0, as in [1, -1]. Test the length, not the sum."
)
def zero_by_sum(a, b):
    if sum(a) == 0 or sum(b) == 0:
        return 0.0
    return np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))


@cosine.mistake(
    "A small number added to the lengths avoids 0 / 0, but spoils the cosine of short vectors. "
    "Treat a length of 0 as a case of its own."
)
def epsilon(a, b):
    return np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-8)


@cosine.mistake(
    "A very short vector still has a direction. Return 0.0 only when a length is exactly 0, "
    "without a tolerance such as that of np.allclose."
)
def zero_within_tolerance(a, b):
    if np.allclose(a, 0) or np.allclose(b, 0):
        return 0.0
    return np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))


@cosine.mistake("Do not round the result: a very small cosine becomes 0.")
def rounded(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return round(np.dot(a, b) / lengths, 6) if lengths else 0.0


@cosine.mistake("Keep the sign: vectors that point opposite ways have a negative cosine.")
def sign_lost(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return abs(np.dot(a, b)) / lengths if lengths else 0.0


@cosine.style
def in_plain_python(a, b):
    import math

    if not any(a) or not any(b):
        return 0
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


@cosine.style
def unit_vectors_in_float32(a, b):
    a, b = np.array(a, dtype=np.float32), np.array(b, dtype=np.float32)
    return (a / (np.linalg.norm(a) or 1)) @ (b / (np.linalg.norm(b) or 1))

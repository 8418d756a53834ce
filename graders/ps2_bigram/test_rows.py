"""row_probabilities: from counts to one distribution a row."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import WhereFinite
from reference.bigram import row_probabilities

rows = Exercise(
    row_probabilities,
    examples=[
        (np.array([[1, 3], [1, 1]]),),
        (np.array([[1, 3], [0, 0]]),),
        (np.array([[0, 2], [0, 0]]), 1),
        (np.array([[1.0, 3.0], [0.0, 0.0]]), 0.25),
    ],
)


def counts(rng, size, empty=()):
    """Unlike real counts, whose rows and columns have the same sums and so hide a wrong axis."""
    N = rng.integers(4, 10, (size, size)) + 20 * np.tri(size, k=-1, dtype=int)
    N[0, -1] = 0
    N[list(empty)] = 0
    return N


@rows.check(weight=2)
def test_rows(student, rng):
    """Each row is divided by its own sum."""
    student.agrees_on([(counts(rng, 2),), (counts(rng, 3),), (counts(rng, 5), 0)])


@rows.check(weight=2)
def test_smoothing(student, rng):
    """Smoothing, whole or fractional, is added to every cell before the rows are summed."""
    student.agrees_on([(counts(rng, size), s) for size, s in [(3, 1), (4, 0.25), (2, 7)]])


@rows.check
def test_empty_rows(student, rng):
    """An empty row stays zero, unless smoothing fills it."""
    cases = [(counts(rng, 3, empty=[1]),), (counts(rng, 4, empty=[0, 3]), 0)]
    student.agrees_on([*cases, (counts(rng, 3, empty=[2]), 0.125)])
    # The row sums to 9.6e-9, which np.isclose takes for 0. An epsilon of 1e-12 stays in tolerance.
    student.agrees_on([(counts(rng, 8, empty=[5]), 1.2e-9)])


@rows.check
def test_float_counts(student, rng):
    """Counts may be floats, with sums below 1, and are left as they were."""
    cases = [(counts(rng, 3) / 128,), (counts(rng, 3) / 2, 2), (np.tri(3),)]
    student.agrees_on(cases, unchanged=True)


def divide(N, totals):
    return N / np.where(totals == 0, 1, totals)


@rows.mistake(
    "Your columns sum to 1, and it is the rows that should. Sum along axis=1.", WhereFinite()
)
def by_column(counts, smoothing=0):
    N = counts + smoothing
    return N / N.sum(axis=0)


@rows.mistake(
    "Your whole matrix sums to 1, which gives P(i and j). For P(j | i), divide each row by its "
    "own sum."
)
def by_the_grand_total(counts, smoothing=0):
    N = counts + smoothing
    return divide(N, N.sum())


@rows.mistake(
    "sum(axis=1) has shape (n,), which numpy lines up with the columns, so column j is divided by "
    "the sum of row j. Pass keepdims=True to get shape (n, 1).",
    WhereFinite(),
)
def without_keepdims(counts, smoothing=0):
    N = counts + smoothing
    return N / N.sum(axis=1)


@rows.mistake("An empty row gives 0 / 0, which is not a number. Leave such a row at zero.")
def empty_row_divided(counts, smoothing=0):
    N = counts + smoothing
    with np.errstate(invalid="ignore"):
        return N / N.sum(axis=1, keepdims=True)


@rows.mistake("`smoothing` has no effect. Add it to every cell before you sum the rows.")
def smoothing_ignored(counts, smoothing=0):
    return divide(counts, counts.sum(axis=1, keepdims=True))


@rows.mistake("Your smoothed rows sum to more than 1. Add the smoothing first, and then sum.")
def summed_before_smoothing(counts, smoothing=0):
    return divide(counts + smoothing, counts.sum(axis=1, keepdims=True))


@rows.mistake("A row's sum grows by the smoothing once for each of its cells, not once in all.")
def smoothing_summed_once(counts, smoothing=0):
    return divide(counts + smoothing, counts.sum(axis=1, keepdims=True) + smoothing)


@rows.mistake("Smoothing fills an empty row too. Look for empty rows only after you have added it.")
def empty_before_smoothing(counts, smoothing=0):
    N = counts + smoothing
    return divide(N, N.sum(axis=1, keepdims=True)) * counts.any(axis=1, keepdims=True)


@rows.mistake(
    "maximum(sum, 1) also changes a sum between 0 and 1. Replace only a sum of exactly 0."
)
def sum_at_least_one(counts, smoothing=0):
    N = counts + smoothing
    return N / np.maximum(N.sum(axis=1, keepdims=True), 1)


@rows.mistake(
    "An array of integers cuts every fraction that you store in it down to a whole number. "
    "Make the result an array of floats."
)
def stored_as_integers(counts, smoothing=0):
    N, P = counts + smoothing, np.zeros_like(counts)
    P[:] = divide(N, N.sum(axis=1, keepdims=True))
    return P


@rows.mistake(
    "The values are right, but += or /= changes the caller's counts. np.asarray does not copy an "
    "array of floats, whereas np.array and counts + smoothing do."
)
def smoothed_in_place(counts, smoothing=0):
    N = np.asarray(counts, dtype=float)
    N += smoothing
    return divide(N, N.sum(axis=1, keepdims=True))


@rows.style
def with_lists(counts, smoothing=0):
    smoothed = [[cell + smoothing for cell in row] for row in counts]
    return [[cell / sum(row) if cell else 0 for cell in row] for row in smoothed]


@rows.style
def in_float32(counts, smoothing=0):
    N = np.array(counts, dtype=np.float32) + smoothing
    totals = N.sum(axis=1)[:, None]
    return np.divide(N, totals, out=np.zeros_like(N), where=totals > 0)

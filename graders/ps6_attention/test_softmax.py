"""softmax: rows of scores become rows of weights."""

import numpy as np

from bigrade.checks import Close, Exercise
from graders.arrays import WhereFinite, eighths
from reference.attention import softmax

normalise = Exercise(
    softmax,
    examples=[
        (np.array([1.0, 2.0]),),
        (np.array([[1.0, 2.0], [0.0, 3.0]]),),
        (np.array([[1.0, 2.0, -np.inf]]),),
        (np.array([[1000.0, 1001.0], [0.0, 2.0]]),),
        (np.array([[[1.0, 2.0]], [[0.0, 3.0]]]),),
    ],
)


@normalise.check(weight=2)
def test_matrices(student, rng):
    """Each row of a matrix becomes a distribution of its own."""
    student.agrees_on([(eighths(rng, *shape),) for shape in [(3, 3), (2, 4), (4, 1), (1, 5)]])


@normalise.check(weight=1)
def test_last_axis(student, rng):
    """A vector, or an array of three axes, is normalised along its last axis."""
    student.agrees_on([(eighths(rng, *shape),) for shape in [(1,), (4,), (2, 3, 4)]])


@normalise.check(weight=1)
def test_large_scores(student, rng):
    """A row of scores near 1000 or -1000 gives finite weights."""
    offsets = [[1000] * 3, [-1000] * 4, [1000, 0, 1000, -1000]]
    student.agrees_on([(offset + eighths(rng, 1, len(offset)),) for offset in offsets])


@normalise.check(weight=1)
def test_rows_far_apart(student, rng):
    """Rows that are 1000 apart do not disturb each other."""
    offsets = [[[0], [1000]], [[1000], [-1000], [0]]]
    student.agrees_on([(offset + eighths(rng, len(offset), 4),) for offset in offsets])


@normalise.check(weight=1)
def test_minus_infinity(student, rng):
    """A score of -inf gets weight 0, and the array of scores is left as it was."""
    masks = [[[3, -np.inf, 3, 3]], [[-np.inf, 0, 0, 0, -np.inf]]]
    cases = [(mask + eighths(rng, *np.shape(mask)),) for mask in masks]
    student.agrees_on(cases, unchanged=True, compare=Close(atol=1e-30))  # 1e-13 is not 0


@normalise.mistake(
    "exp overflows above about 709, and inf / inf is nan. Subtract each row's maximum first: the "
    "weights stay the same."
)
def no_maximum(scores):
    odds = np.exp(scores)
    return odds / odds.sum(axis=-1, keepdims=True)


@normalise.mistake(
    "You subtract one maximum from all rows, so a row far below it becomes 0 / 0. Give each row "
    "its own: max(axis=-1, keepdims=True)."
)
def one_maximum(scores):
    odds = np.exp(scores - scores.max())
    return odds / odds.sum(axis=-1, keepdims=True)


COLUMNS = "Your columns add up to 1, but it is the rows that must: use axis=-1."


@normalise.mistake(COLUMNS, WhereFinite())
def first_axis(scores):
    odds = np.exp(scores - scores.max(axis=0, keepdims=True))
    return odds / odds.sum(axis=0, keepdims=True)


@normalise.mistake(COLUMNS, WhereFinite())
def summed_along_the_first_axis(scores):
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=0, keepdims=True)


@normalise.mistake(
    "axis=1 is the last axis only in a matrix. axis=-1 is the last in any array.", WhereFinite()
)
def second_axis(scores):
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@normalise.mistake(
    "Your whole array adds up to 1, but each row must. Take the maximum and the sum with axis=-1, "
    "keepdims=True.",
    WhereFinite(),
)
def whole_array(scores):
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@normalise.mistake(
    "Without keepdims=True, the rows' maxima and sums are lined up with the columns. Keep the "
    "axis, so that each row gets its own."
)
def no_keepdims(scores):
    odds = np.exp(scores - scores.max(axis=-1))
    return odds / odds.sum(axis=-1)


@normalise.mistake(
    "The sum needs keepdims=True as well. Without it, column j is divided by the sum of row j."
)
def sum_without_keepdims(scores):
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1)


@normalise.mistake(
    "The weights are right, but -= changes the caller's scores. Write scores = scores - ... to "
    "make a new array."
)
def shifted_in_place(scores):
    scores -= scores.max(axis=-1, keepdims=True)
    return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)


@normalise.style
def through_logs(scores):
    return np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


@normalise.style
def in_float32(scores):
    odds = np.exp(np.float32(scores) - np.float32(scores).max(-1)[..., None])
    return odds / odds.sum(-1)[..., None]


@normalise.style
def row_by_row(scores):
    import math

    def one_row(row):
        odds = [math.exp(score - max(row)) for score in row]
        return [each / sum(odds) for each in odds]

    return np.apply_along_axis(one_row, -1, scores).tolist()

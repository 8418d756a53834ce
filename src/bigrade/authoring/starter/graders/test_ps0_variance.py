"""The hidden tests of ps0-variance, and the mistakes that get a hint."""

from reference.statistics import mean

from bigrade.checks import Exercise, by_hand
from reference import statistics


def samples(rng, low, high):
    """Five calls, each with one list of numbers."""
    return [(rng.uniform(low, high, size).tolist(),) for size in (2, 3, 5, 8, 13)]


centre = Exercise(statistics.mean, examples=[([1, 2, 6],), ([1, 2],), ([-3, 1],)])


@centre.check(weight=2)
def test_mean_of_positive_numbers(student, rng):
    """The mean of positive numbers."""
    student.agrees_on(samples(rng, 0, 100), unchanged=True)


@centre.check(weight=1)
def test_mean_of_negative_numbers(student, rng):
    """Negative numbers pull the mean down."""
    student.agrees_on(samples(rng, -100, 10))


@centre.mistake("`//` rounds down. Divide with `/`.")
def rounds_down(values):
    return sum(values) // len(values)


@centre.style
def mean_in_a_loop(values):
    total = 0
    for x in values:
        total += x
    return total / len(values)


spread = Exercise(statistics.variance, examples=[([1, 2, 6],), ([4, 4],), ([5],)])


@spread.check(weight=3)
def test_variance(student, rng):
    """The variance of several numbers."""
    student.agrees_on(samples(rng, -10, 10), unchanged=True)


@spread.check(weight=1)
def test_variance_far_from_zero(student, rng):
    """Numbers that are large but close together have a small variance."""
    student.agrees_on(samples(rng, 1000, 1001))


@spread.mistake("Divide by n, not by n - 1.")
def sample_variance(values):
    middle = mean(values)
    return sum((x - middle) ** 2 for x in values) / (len(values) - 1)


@spread.mistake("Square each distance. Its absolute value gives another measure of spread.")
def absolute_distances(values):
    middle = mean(values)
    return mean([abs(x - middle) for x in values])


@spread.style
def mean_of_squares(values):
    return mean([x * x for x in values]) - mean(values) ** 2


@by_hand(decimals=2, given={"a": "2", "b": "3", "c": "7"})
def three_scores(a, b, c):
    """The variance of 2, 3 and 7."""
    middle = (a + b + c) / 3
    return ((a - middle) ** 2 + (b - middle) ** 2 + (c - middle) ** 2) / 3


@three_scores.mistake("That is the sum of the squared distances. Take their mean.")
def not_divided(a, b, c):
    middle = (a + b + c) / 3
    return (a - middle) ** 2 + (b - middle) ** 2 + (c - middle) ** 2

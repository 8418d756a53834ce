"""sigmoid: the function that makes a gate."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import values
from reference.lstm import sigmoid

squash = Exercise(
    sigmoid,
    examples=[
        (2.0,),
        (np.array([-1.0, 3.0]),),
        (np.array([[1, -2]]),),
        (np.array([-800.0, 800]),),
        (-800.0,),
    ],
)


@squash.check(weight=1)
def test_numbers(student, rng):
    """A number gives a number."""
    student.agrees_on([(size * rng.uniform(0.6, 0.9),) for size in (1, -1, 4, -4)])


@squash.check(weight=2)
def test_arrays(student, rng):
    """An array gives an array of the same shape, element by element."""
    whole_numbers = rng.permutation(np.arange(-3, 4))
    student.agrees_on([(3 * values(rng, 4),), (3 * values(rng, 2, 3),), (whole_numbers,)])
    student.agrees_on([(3 * values(rng, 2, 1, 3),)])


@squash.check(weight=1)
def test_extremes(student, rng):
    """Far from zero the result is 0 or 1, never nan."""
    sizes = [[-1000, 1000, 40], [1000, -40, -1000, 6]]
    student.agrees_on([(size * rng.uniform(0.9, 1, len(size)),) for size in sizes])
    student.agrees_on([(size * rng.uniform(0.9, 1),) for size in (1000, -1000)])


@squash.mistake("The minus sign in exp(-z) is missing, so your curve falls where it should rise.")
def no_minus(z):
    return 1 / (1 + np.exp(z))


@squash.mistake("1 / 1 + exp(-z) divides first. Put the whole denominator in brackets.")
def no_brackets(z):
    return 1 / 1 + np.exp(-z)


@squash.mistake(
    "For a large z, exp(z) / (1 + exp(z)) is inf / inf, which is nan. The form 1 / (1 + exp(-z)) "
    "has no such case."
)
def infinity_over_infinity(z):
    return np.exp(z) / (1 + np.exp(z))


@squash.mistake("math.exp takes one number. np.exp works on every element of an array.")
def numbers_only(z):
    import math

    return 1 / (1 + math.exp(-z))


@squash.mistake(
    "For a plain number near -1000, e ** -z raises OverflowError. np.exp gives inf instead, and "
    "1 / (1 + inf) is the right 0."
)
def power_of_e(z):
    return 1 / (1 + np.e**-z)


@squash.style
def through_tanh(z):
    return (1 + np.tanh(z / 2)) / 2


@squash.style
def by_sign_in_float32(z):
    small = np.exp(-abs(np.float32(z)))
    return np.where(z >= 0, 1 / (1 + small), small / (1 + small))


@squash.style
def clipped(z):
    return 1 / (1 + np.exp(-np.clip(z, -30, 30)))

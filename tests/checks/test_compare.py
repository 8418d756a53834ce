from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import sympy

from bigrade.checks import Close, Multiset
from bigrade.sandbox.serialisation import codec

MATRIX = np.array([[0.25, 0.75], [0.1, 0.9]])
PAIRS = [("a", "b"), ("a", "b"), ("b", "a")]


def find_difference(compare, expected, actual):
    return compare.difference(expected, codec.decode(codec.encode(actual)))


@pytest.mark.parametrize(
    ("compare", "expected", "actual"),
    [
        (Close(), MATRIX, MATRIX.tolist()),
        (Close(), MATRIX, MATRIX.astype(np.float32)),
        (Close(), MATRIX, (row for row in MATRIX)),
        (Close(), [1, 2], np.array([1.0, 2.0])),
        (Close(), 0.25, Fraction(1, 4)),
        (Close(rtol=0, atol=0), 0.0083, sympy.N(sympy.Rational(83, 10_000), 2)),
        (Close(), np.zeros((0, 3)), []),
        (Close(), [np.nan, -np.inf], [np.nan, -np.inf]),
        (Close(), {("a",): 2}, Counter([("a",), ("a",)])),
        (Close(sparse=True), {"a": {"b": 1}}, {"a": {"b": 1, "c": 0}, "z": {}}),
        (Multiset(), PAIRS, [["b", "a"], ["a", "b"], ["a", "b"]]),
        (Multiset(), PAIRS, Counter(PAIRS)),
    ],
)
def test_accepts_correct_value_in_any_container(compare, expected, actual):
    assert find_difference(compare, expected, actual) is None


@pytest.mark.parametrize(
    ("compare", "expected", "actual", "message"),
    [
        (Close(), MATRIX, None, "Is a return statement missing?"),
        (Close(), MATRIX, "no", "is a string, but should be an array of shape (2, 2)"),
        (Close(), MATRIX, MATRIX[0], "has shape (2,), but should have shape (2, 2)"),
        (Close(), MATRIX, MATRIX.T, "result[0, 1] is 0.1, but should be 0.75. 2 of its 4"),
        (Close(), MATRIX, MATRIX * np.nan, "is nan"),
        (Close(), np.array([1, 2]), ["1", "2"], "is a string, but should be a number"),
        (Close(), 1_000_000, 1_000_001, "is 1000001"),
        (Close(), 0.5, float("nan"), "is nan"),
        (Close(), 0.5, complex(1.7e308, 1.7e308), "should be 0.5"),
        (Close(), 0.5, 10**400, "a huge number"),
        (Close(), {"a": 1}, {"b": 1}, 'is missing the key "a", and should not have the key "b"'),
        (Close(), {"a": 1}, {"a": 1, "b": 0}, 'should not have the key "b"'),
        (Multiset(), PAIRS, [("b", "a")], 'is missing ("a", "b"), twice'),
        (Multiset(), PAIRS, set(PAIRS), 'is missing ("a", "b").'),
        (Multiset(), PAIRS, [*PAIRS, ("c", "c")], 'has an extra ("c", "c")'),
    ],
)
def test_reports_first_difference(compare, expected, actual, message):
    assert message in find_difference(compare, expected, actual)

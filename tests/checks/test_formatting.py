"""Formatting of values in feedback."""

import numpy as np

from bigrade.checks.formatting import format_like, format_value


def test_formats_nested_list_like_large_expected_array():
    expected = np.diag([2.0] * 9)
    assert format_like(expected.tolist(), expected) == format_value(expected)
    for value in ([[1], [1, 2]], [["a"]], [[1j]], [[10**400]], []):
        assert format_like(value, expected) == format_value(value)

import pytest

from bigrade.grading.requests import RowMatch
from bigrade.reporting.analytics.copy_detection import list_copy_matches

ROW_COUNT = 100


def build_row_matches(own_rows, **matching_rows):
    return {
        student: RowMatch(row, frozenset(matching_rows.get(student, ())), ROW_COUNT)
        for student, row in own_rows.items()
    }


def test_probability_is_fraction_of_matching_rows():
    (match,) = list_copy_matches({"p": build_row_matches({"a": 1, "b": 2, "c": 3}, a=[2, 50])})
    assert (match.student, match.classmates) == ("a", ["b"])
    assert (match.chance_each, match.chance_any) == pytest.approx((0.02, 1 - 0.98**2))


def test_probabilities_multiply_only_for_independent_draws():
    first = build_row_matches({"a": 1, "b": 2, "c": 2}, a=[2])
    (independent,) = list_copy_matches(
        {"p": first, "q": build_row_matches({"a": 5, "b": 6, "c": 7}, a=[6])}
    )
    (shared,) = list_copy_matches({"p": first, "q": first})
    assert (independent.classmates, independent.chance_each) == (["b"], pytest.approx(1e-4))
    assert (shared.classmates, shared.chance_each) == (["b", "c"], pytest.approx(1e-2))


def test_ignores_match_with_own_or_unassigned_row():
    assert list_copy_matches({"p": build_row_matches({"a": 1, "b": 2}, a=[1, 2], b=[77])}) == []

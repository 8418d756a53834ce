"""The author API for the modules in a course's `graders/`. docs/authoring.md is its guide."""

from bigrade.checks.calculation.decorator import by_hand
from bigrade.checks.compare import Close, Comparison, Multiset
from bigrade.checks.exercise import Exercise
from bigrade.checks.formatting import Named
from bigrade.checks.question import generated

__all__ = ["Close", "Comparison", "Exercise", "Multiset", "Named", "by_hand", "generated"]

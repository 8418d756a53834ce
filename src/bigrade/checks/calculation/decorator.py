"""`by_hand`. It imports the rest of the package on first use, which many assignments never make."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bigrade.checks.calculation.question import Calculation
    from bigrade.checks.calculation.table import Draw


def by_hand(
    *,
    decimals: int | None = None,
    given: Mapping[str, Any] | None = None,
    draw: "Draw | None" = None,
    symbols: Mapping[str, Mapping[str, Any]] | None = None,
) -> Callable[[Callable[..., Any]], "Calculation"]:
    """Make the decorated function the key of the question with the same name.

    Its parameters name `given` or drawn data, `symbols`, and earlier calculations of its module.
    Without `decimals` the answer must be exact.
    """
    from bigrade.checks.calculation.question import Calculation

    return lambda key: Calculation(key, decimals, given or {}, draw, symbols or {})

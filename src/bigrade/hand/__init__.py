"""The notebook's API for hand calculations. It has no access to any key.

Every submission's set-up cell imports this, so the parser is imported on first use.
"""

from collections.abc import Iterable

from bigrade.hand.personal import identified, my_numbers

__all__ = ["identified", "my_numbers", "readable"]


def readable(
    answer: object, symbols: str | Iterable[str] = (), *, length: int | None = None
) -> None:
    """Print how the grader will parse `answer`, or raise `AssertionError` if it cannot.

    The answer is one number, a row of `length` numbers, or a formula in `symbols`.
    """
    from bigrade.hand.answers import is_blank, parse_formula, parse_numbers
    from bigrade.hand.tokens import UnreadableAnswerError

    if is_blank(answer):
        raise AssertionError("There is no answer yet: type one in the cell above, and run it.")
    symbol_names = tuple(symbols.replace(",", " ").split() if isinstance(symbols, str) else symbols)
    try:
        text = (
            parse_formula(answer, symbol_names).text
            if symbol_names
            else parse_numbers(answer, length).text
        )
    except UnreadableAnswerError as error:
        raise AssertionError(
            f"The answer cannot be read: {error}. If you submit it like this it scores 0, "
            "unless it is text that contains the right value, which a TA then scores."
        ) from None
    print(f"Your answer reads as {text}. Whether it is right is decided after you submit.")

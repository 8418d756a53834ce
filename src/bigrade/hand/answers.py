"""Parses the value that a student assigned. The visible check and the grader share this code."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np

from bigrade.hand.arithmetic import Real, evaluate_tree, reals
from bigrade.hand.parser import Node, parse_expression
from bigrade.hand.prose import has_label, strip_prose
from bigrade.hand.tokens import UnreadableAnswerError, normalise_answer

# Relative tolerances for representation error. A float may be the result of a few operations.
# A float16 gets only its own rounding error, because more would accept a wrong last digit.
EXACT_TOLERANCE = 1e-40
FLOAT_TOLERANCE = 1e-13
_TOLERANCE_BY_ITEM_SIZE = {2: 2.0**-11, 4: 2.0**-21}
_PLACEHOLDER_TYPE_NAMES = ("NoneType", "ellipsis", "NotImplementedType")
_MAX_MAGNITUDE = reals.mpf("1e300")


class ParsedAnswer(NamedTuple):
    """One number, a row of numbers, or a formula's values at the sample points."""

    values: tuple[Real, ...]
    relative_tolerance: float
    text: str  # parses to the same answer


class Formula(NamedTuple):
    tree: Node
    relative_tolerance: float
    text: str


def is_blank(answer: object) -> bool:
    if isinstance(answer, str):
        return not answer.strip(" \t\n.…?")
    if isinstance(answer, list | tuple):
        return all(_get_type_name(item) in _PLACEHOLDER_TYPE_NAMES for item in answer)
    return _get_type_name(answer) in _PLACEHOLDER_TYPE_NAMES


def parse_numbers(answer: object, length: int | None = None) -> ParsedAnswer:
    """Parse `answer` as one number or, if `length` is given, as a row of that many."""
    if length is None:
        return _parse_number(answer)
    entries = [_parse_number(entry) for entry in _split_entries(answer, length)]
    return ParsedAnswer(
        tuple(entry.values[0] for entry in entries),
        max(entry.relative_tolerance for entry in entries),
        f"[{', '.join(entry.text for entry in entries)}]",
    )


def parse_formula(answer: object, symbols: Sequence[str]) -> Formula:
    """Parse text, a sympy expression or a number as a formula in `symbols`."""
    is_textual = isinstance(answer, str) or _is_sympy(answer)
    text = (
        strip_prose(normalise_answer(str(answer)), symbols)
        if is_textual
        else _parse_number(answer).text
    )
    digits = (re.sub(r"\D", "", run).strip("0") for run in re.findall(r"\d*[.,]\d+", text))
    has_printed_float = any(len(run) >= 15 for run in digits)
    return Formula(
        parse_expression(text, symbols),
        FLOAT_TOLERANCE if has_printed_float else EXACT_TOLERANCE,
        text,
    )


def _parse_number(answer: Any) -> ParsedAnswer:
    if isinstance(answer, list | tuple) and len(answer) == 1:
        answer = answer[0]
    if hasattr(answer, "__array__") and (array := np.asarray(answer)).size == 1:
        answer = array.flat[0]
    if isinstance(answer, bool | np.bool_):
        raise UnreadableAnswerError(f"it is {answer}, not a number")
    if isinstance(answer, float | np.floating | Decimal):
        return _parse_float(answer)
    if isinstance(answer, Rational):
        value, tolerance = (
            reals.mpf(int(answer.numerator)) / int(answer.denominator),
            EXACT_TOLERANCE,
        )
    elif isinstance(answer, str) or _is_sympy(answer):
        tree, tolerance, _ = parse_formula(answer, ())
        value = evaluate_tree(tree, {})
    elif isinstance(answer, tuple) and len(answer) == 2:
        raise UnreadableAnswerError(
            "outside quotes a comma makes a pair, not a decimal: write 0.5 for 0,5"
        )
    else:
        raise UnreadableAnswerError(
            f'it is of type {_get_type_name(answer)}, not a number or text like "2/7"'
        )
    if abs(value) > _MAX_MAGNITUDE:
        raise UnreadableAnswerError("the number is too large")
    return ParsedAnswer((value,), tolerance, reals.nstr(value, 17).removesuffix(".0"))


def _parse_float(answer: Any) -> ParsedAnswer:
    if not math.isfinite(answer):
        raise UnreadableAnswerError(f"it is {answer}, not a finite number")
    tolerance = _TOLERANCE_BY_ITEM_SIZE.get(getattr(answer, "itemsize", 8), FLOAT_TOLERANCE)
    return ParsedAnswer(
        (reals.mpf(repr(float(answer))),), tolerance, str(answer).removesuffix(".0")
    )


def _split_entries(answer: Any, length: int) -> Sequence[object]:
    splits: list[Any]
    if isinstance(answer, str):
        splits = _list_possible_splits(answer)
    elif isinstance(answer, list | tuple):
        is_nested = len(answer) == 1 and isinstance(answer[0], list | tuple)
        splits = [answer[0] if is_nested else answer]
    elif hasattr(answer, "__array__") and (array := np.squeeze(answer)).ndim == 1:
        splits = [array]
    else:
        splits = [[answer]]
    for entries in splits:
        if len(entries) == length:
            return list(entries)
    raise UnreadableAnswerError(
        f"it must be a list of {length} numbers, and it has {max(map(len, splits))}"
    )


def _list_possible_splits(text: str) -> list[Any]:
    """Split `text` at each separator that it may use. A comma may also be a decimal separator."""
    text = re.sub(r",? and ", "; " if ";" in text else ", ", strip_prose(normalise_answer(text)))
    if any(map(has_label, re.split("[;,]", text))):
        raise UnreadableAnswerError(
            "its entries have labels: write only the numbers, in the order asked for"
        )
    variants = [text, text[1:-1].strip()] if re.fullmatch(r"\(.*\)", text) else [text]
    separator = next((candidate for candidate in (";", ", ") if candidate in text), None)
    separators = [separator] if separator else [",", " "]
    return [
        pieces
        for candidate in separators
        for row in variants
        if all(
            map(_has_balanced_brackets, pieces := [p for p in row.split(candidate) if p.strip()])
        )
    ] or [[text]]


def _has_balanced_brackets(text: str) -> bool:
    return text.count("(") == text.count(")") and text.find("(") <= text.find(")")


def _get_type_name(answer: object) -> str:
    """Return the type's name. For an object that is not data, the grader has only `type_name`."""
    return getattr(answer, "type_name", type(answer).__name__)


def _is_sympy(answer: object) -> bool:
    return type(answer).__module__.startswith("sympy.")

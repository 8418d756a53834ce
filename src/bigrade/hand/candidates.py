"""Lists what unreadable text could mean. A matching candidate only refers the answer to a TA."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations, islice, permutations, product

from bigrade.hand.answers import (
    EXACT_TOLERANCE,
    FLOAT_TOLERANCE,
    Formula,
    ParsedAnswer,
    parse_numbers,
)
from bigrade.hand.arithmetic import evaluate_tree
from bigrade.hand.parser import parse_expression
from bigrade.hand.prose import NUMBER_WORDS, SCALE_EXPONENTS
from bigrade.hand.tokens import (
    MAX_CHARACTERS,
    UnreadableAnswerError,
    is_known_word,
    normalise_signs,
)

MAX_ROW_CANDIDATES = 200

_WORD = re.compile(r"(?<![^\W\d])[^\W\d]\w*")
_SEPARATOR = re.compile(r"[=:;<>!?|'#&±≠→]|[,.](?= |$)|\.{2,}| - (?= *=)|(?<==) +- |\*\*(?![\d(-])")
_RATIO = re.compile(r"(?<![\w.])(\d[\d.]*)(?::| out of | in | over )(\d+(?:\.\d+)?)")
_SCALE = re.compile(rf"(?<=\d) ?({'|'.join(SCALE_EXPONENTS)})\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:minus|negative) +(?=\d)", re.IGNORECASE)
_MIXED_NUMBER = re.compile(r"(\d+) ?(?: (\d+/\d+)|\((\d+/\d+)\))")
_IMPLICIT_PRODUCT = re.compile(r"([/^√]|\b(?:sqrt|log|ln|exp) )((?:[\w.^√ ]|\([^()]*\))+)")
_WORD_VALUES = {word: str(value) for value, word in enumerate(NUMBER_WORDS)} | {"half": "1/2"}


def find_number_candidates(answer: object, length: int | None = None) -> list[ParsedAnswer]:
    """Return each number in `answer` or, given `length`, each row of that many."""
    if isinstance(answer, list | tuple):
        if len(answer) != (length or 1):
            return []
        rows = [[list(chain(*_find_numbers(entry))) for entry in answer]]
        return _combine_entries(iter(rows))
    numbers = _find_numbers(answer)
    if length is None:
        return list(chain(*numbers))
    if not isinstance(answer, str) or (
        len(numbers) != length and not re.search(r"[^\W\d]", answer)
    ):
        return []  # a plain row of the wrong length
    windows = (numbers[start : start + length] for start in range(len(numbers) - length + 1))
    select = permutations if re.search("[:=]", answer) else combinations  # labels give the order
    return _combine_entries(chain(windows, select(numbers, length)))


def find_formula_candidates(answer: object, symbols: Sequence[str]) -> list[Formula]:
    """Return each formula in `symbols` that is part of `answer`."""
    fragments = _split_fragments(answer, symbols) if isinstance(answer, str) else []
    return [formula for fragment in fragments for formula in _parse_variants(fragment, symbols)]


def _combine_entries(rows: Iterator[Sequence[list[ParsedAnswer]]]) -> list[ParsedAnswer]:
    choices = (choice for row in rows for choice in product(*row))
    return [
        ParsedAnswer(
            tuple(entry.values[0] for entry in choice),
            max(e.relative_tolerance for e in choice),
            "",
        )
        for choice in islice(choices, MAX_ROW_CANDIDATES)
    ]


def _find_numbers(answer: object) -> list[list[ParsedAnswer]]:
    """Return the possible readings of each number in `answer`, in order."""
    if not isinstance(answer, str):
        with suppress(UnreadableAnswerError):
            return [[parse_numbers(answer)]]
        return []
    numbers = []
    for fragment in _split_fragments(answer, ()):
        if formulas := _parse_variants(fragment, ()):
            numbers.append(_evaluate_formulas(formulas))
        else:  # several numbers with no operator between them
            pieces = re.split(
                r"(?<=[\d)%]) +(?=[-(]?[\d.])|,(?=\d*\.)|(?<=\d) ?[^\W\d]\b", fragment
            )
            numbers += [_evaluate_formulas(_parse_variants(piece, ())) for piece in pieces]
    return [readings for readings in numbers if readings]


def _evaluate_formulas(formulas: list[Formula]) -> list[ParsedAnswer]:
    readings = []
    for tree, tolerance, text in formulas:
        with suppress(UnreadableAnswerError):
            readings.append(ParsedAnswer((evaluate_tree(tree, {}),), tolerance, text))
    return readings


def _split_fragments(text: str, symbols: Sequence[str]) -> list[str]:
    """Return the runs of arithmetic between the words and punctuation of `text`."""
    if len(text) > MAX_CHARACTERS:
        return []
    text = _NEGATION.sub("-", normalise_signs(text))
    text = _SCALE.sub(lambda scale: f"*10^{SCALE_EXPONENTS[scale[1].lower()]}", text)
    text = _RATIO.sub(lambda r: f"{r[1]}/{r[2]}" + ("" if ":" in r[0] else f" = {r[1]}"), text)
    has_digits = bool(re.search(r"\d", text))

    def replace_word(match: re.Match[str]) -> str:
        word = match[0]
        if not has_digits and word.lower() in _WORD_VALUES:
            return f"={_WORD_VALUES[word.lower()]}="
        is_exponent = re.fullmatch(r"[eE]\d+", word)
        is_variable = len(word) == 1 and word not in "aAI" and (symbols or word == "x")
        return word if is_exponent or is_variable or is_known_word(word, symbols) else "="

    fragments = _SEPARATOR.split(_WORD.sub(replace_word, text))
    return [stripped for fragment in fragments if (stripped := fragment.strip())]


def _parse_variants(fragment: str, symbols: Sequence[str]) -> list[Formula]:
    """Parse `fragment` under each resolution of its ambiguities."""
    fragment = re.sub(r"^[) ]+|[( ]+$|^\*\*| times$", "", fragment)
    unclosed_count = fragment.count("(") - fragment.count(")")
    fragment = "(" * -unclosed_count + fragment + ")" * unclosed_count
    variants = [
        fragment,
        re.sub(r"(?<=\d),(?=\d{3}\b)", "", fragment),
        re.sub(r"(?<=\d)[,·](?=\d)", ".", fragment),
        _MIXED_NUMBER.sub(r"(\1+\2\3)", fragment),
    ]
    formulas = []
    tolerance = FLOAT_TOLERANCE if re.search(r"\d{15}", fragment) else EXACT_TOLERANCE
    for variant in dict.fromkeys(variants):
        with suppress(UnreadableAnswerError):
            formulas.append(Formula(parse_expression(variant, symbols), tolerance, variant))
            continue
        for grouping in (variant, _group_implicit_products(variant)):
            with suppress(UnreadableAnswerError):
                tree = parse_expression(grouping, symbols, allow_ambiguity=True)
                formulas.append(Formula(tree, tolerance, grouping))
    return formulas


def _group_implicit_products(text: str) -> str:
    """Bracket the product after `/`, `^` or a function: `1/2z` becomes `1/(2z)`."""
    return _IMPLICIT_PRODUCT.sub(r"\1(\2)", text)

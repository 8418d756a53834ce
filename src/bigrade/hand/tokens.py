"""Normalises the notation of a typed answer, and splits it into numbers, names and signs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

MAX_CHARACTERS = 1000
MAX_TOKENS = 300

_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sech")
FUNCTIONS = ("sqrt", "exp", "log", "log2", "log10", "sigmoid", "abs", *_TRIGONOMETRIC)
CONSTANTS = ("e", "pi")
_CANONICAL_NAMES = {
    **{name: name for name in (*FUNCTIONS, *CONSTANTS, "frac")},
    **{"ln": "log", "σ": "sigmoid", "sigma": "sigmoid", "√": "sqrt", "π": "pi"},
    **{"times": "*", "cdot": "*", "percent": "%"},
}

# NFKC turns superscripts into ordinary characters, which would make fⁿ a product.
_SUPERSCRIPTS = re.compile("[¹²³⁰-ⁿʰ-ʸˠ-ˤᴬ-ᵡᶛ-ᶿ]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑‒", "-")
    | dict.fromkeys("×✕⨯∗⋅∙•", "*")
    | dict.fromkeys("÷∕⁄", "/")
    | dict.fromkeys("[{", "(")
    | dict.fromkeys("]}", ")")
    | dict.fromkeys("≈≃~", "=")
    | dict.fromkeys('$`“”‘’"\u200b\u2060\ufeff', " ")
    | {"ˆ": "^", "٫": "."}
)
# In a string that is not raw, Python turns the start of these LaTeX commands into a control code.
_ESCAPED_COMMANDS = {"\frac": r"\frac", "\times": r"\times", "\tanh": r"\tanh", "\right": r"\right"}
_ESCAPED_COMMANDS |= {"\text": r"\text", "\boxed": r"\boxed", "\approx": r"\approx"}
_LATEX_TEXT = re.compile(r"\\(?:text|textrm|mathrm)\{([^{}]*)\}")
# In `5, since n = 6` the last `=` belongs to a condition, and the value comes before it.
_TRAILING_CONDITION = re.compile(
    r"(?<!\w)\d[^=]*\b(?:since|because|as|for|with|where|when|if|using|assuming|or) +\w+ *=[^=]*$"
)
_X_FOR_TIMES = re.compile(r"(?<=[\d)%])x(?=[-\d(.√])|(?<=[\w)%]) x (?=[-\w(.√])")
_DECORATION = re.compile(
    r"\b(?:np|numpy|math|sp|sympy)\.|\\(?:left|right|boxed|[,;! ])|\\d?(?=frac)"
)
_TOKEN = re.compile(
    r"(?P<number>(?:\d{1,3}(?: \d{3})+\b(?:[.,]\d+)?|\d+(?:[.,_]\d+)*\.?|\.\d+)(?: ?[eE][-+]?\d+)?)"
    r"|(?P<word>[^\W\d]\w*|√)|(?P<sign>\*\*|[-+*·/^%()])|(?P<other>\S)"
)


class UnreadableAnswerError(Exception):
    """An answer has no meaning, or more than one. The message says what to type instead."""


class Token(NamedTuple):
    kind: Literal["number", "symbol", "constant", "function", "sign", "end"]
    text: str
    follows_space: bool = False


def normalise_answer(text: str) -> str:
    """Return the text after the last `=` with ASCII signs: `0.5` for `P = 2 × ¼ = 0.5`."""
    if len(text) > MAX_CHARACTERS:
        raise UnreadableAnswerError(f"it is longer than {MAX_CHARACTERS:,} characters")
    if re.search(rf"\d ?{_VULGAR_FRACTION.pattern}", text):
        raise UnreadableAnswerError(
            "a mixed number could be a sum or a product: write 1 + 1/2, or 3/2"
        )
    text = normalise_signs(text)
    if re.search(r"[<>!=]=", text):
        raise UnreadableAnswerError("it is a comparison, not a value")
    if _TRAILING_CONDITION.search(text):
        raise UnreadableAnswerError(
            "it has a value before its last = and another after it: write only one"
        )
    return " ".join(text.rpartition("=")[2].split())


def normalise_signs(text: str) -> str:
    """Replace Unicode and LaTeX notation in `text` with ASCII operators and brackets."""
    text = _SUPERSCRIPTS.sub(r"^(\g<0>)", _VULGAR_FRACTION.sub(r"(\g<0>)", text))
    for escaped, command in _ESCAPED_COMMANDS.items():
        text = text.replace(escaped, command)
    text = _DECORATION.sub(" ", unicodedata.normalize("NFKC", text))
    text = _LATEX_TEXT.sub(r" \1 ", text).replace(r"\approx", "=")
    return re.sub(r"_\{(\w+)\}", r"_\1", text).replace("\\", " ").translate(_SIGNS)


def is_known_word(word: str, symbols: Sequence[str] = ()) -> bool:
    """Return whether `word` consists of functions, constants and `symbols`."""
    try:
        list(_split_names(word, symbols))
    except UnreadableAnswerError:
        return False
    return True


def tokenise_expression(text: str, symbols: Sequence[str]) -> list[Token]:
    """Return the tokens of normalised `text`, followed by an `end` token."""
    if re.search(r"(?<![\d.,])0·\d", text):
        raise UnreadableAnswerError(
            "the · after 0 could be a decimal point or a product: write . or *"
        )
    if "x" not in symbols:
        text = _X_FOR_TIMES.sub("*", text)
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        lexeme, follows_space = match[0], text[match.start() - 1 : match.start()] == " "
        if match.lastgroup == "number":
            tokens.append(Token("number", _normalise_numeral(lexeme), follows_space))
        elif match.lastgroup == "word":
            first, *others = _split_names(lexeme, symbols)
            tokens += [first._replace(follows_space=follows_space), *others]
        elif match.lastgroup == "sign":
            tokens.append(Token("sign", {"**": "^", "·": "*"}.get(lexeme, lexeme), follows_space))
        else:
            raise UnreadableAnswerError(f"{lexeme!r} has no meaning there")
    if len(tokens) > MAX_TOKENS:
        raise UnreadableAnswerError(f"it has more than {MAX_TOKENS} numbers, names and signs")
    return [*tokens, Token("end", "")]


def _normalise_numeral(numeral: str) -> str:
    """Convert `numeral` to Python's notation, whatever its decimal and thousands separators."""
    digits, e, exponent = re.sub("[ _]", "", numeral).lower().partition("e")
    digits = digits.removesuffix(".")
    if len(exponent.lstrip("+-0")) > 3:
        raise UnreadableAnswerError(f"the exponent of {numeral} is too large")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        as_integer, as_decimal = digits.replace(",", ""), digits.replace(",", ".")
        raise UnreadableAnswerError(
            f"{numeral} could be {as_integer} or {as_decimal}: write the one that you mean"
        )
    if re.fullmatch(r"\d*[.,]?\d+", digits):
        digits = digits.replace(",", ".")
    elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?", digits):
        digits = digits.replace(".", "").replace(",", ".")
    else:
        raise UnreadableAnswerError(f"{numeral} is not a number")
    return digits + e + exponent


def _split_names(word: str, symbols: Sequence[str]) -> Iterator[Token]:
    """Split `word`, such as `zexp`, into known names by longest match."""
    known_names = _CANONICAL_NAMES | {
        _strip_underscores(symbol).lower(): symbol for symbol in symbols
    }
    known_names |= {_strip_underscores(symbol): symbol for symbol in symbols}
    max_length = max(map(len, known_names))
    rest = _strip_underscores(word) or word
    while rest:
        prefixes = (rest[:size] for size in range(max_length, 0, -1))
        prefix = next(
            (
                prefix
                for prefix in prefixes
                if prefix in known_names or prefix.lower() in known_names
            ),
            "",
        )
        name = known_names.get(prefix) or known_names.get(prefix.lower(), "")
        if digits := re.match(r"\d+", rest):
            prefix = digits[0]
            yield Token("number", _normalise_numeral(prefix))
        elif name in symbols:
            yield Token("symbol", name)
        elif name in ("*", "%"):
            yield Token("sign", name)
        elif name:
            yield Token("constant" if name in CONSTANTS else "function", name)
        else:
            allowed = f"only {', '.join(symbols)}" if symbols else "numbers only"
            raise UnreadableAnswerError(
                f"{word[:40]!r} is not a name that it may use "
                f"({allowed}, and functions such as sqrt, exp and log)"
            )
        rest = rest[len(prefix) :]


def _strip_underscores(name: str) -> str:
    return name.replace("_", "")

"""Removes the label, hedge and unit around a typed value: `Answer: about 5 bigrams.`

Any noun may be a unit or the subject of a label, so the patterns list the words that change or
qualify a value instead. Text with one of them is returned unchanged, and the parser rejects it.
"""

import re
from collections.abc import Sequence

from bigrade.hand.tokens import is_known_word

SCALE_EXPONENTS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)
_MAX_UNIT_WORDS = 4

# Anywhere in the text, these negate, bound, scale or offer an alternative to the value.
_MODIFIER = re.compile(
    r"not?|never|neither|nor|cannot|\w+n't|(?:do|does|did|is|was|ca|wo|would)nt?"
    r"|wrong|incorrect|false|or|either|but|except|unless|if|than|least|most|more|less|fewer"
    r"|plus|minus|negative|negated|twice|doubled?|tripled?|half|halved|halves|squared|cubed"
    r"|(?:hundred|thousand|[mb]illion|trillion|dozen|lakh|crore|quarter|third|fifth)(?:th)?s?"
    r"|(?:four|six|seven|eigh|nin|ten|eleven|twelf|\w+teen)ths?|tens|percentages?|percents?|pct|bounds?|inverse"
    r"|reciprocal",
    re.IGNORECASE,
)
# After the value, these do too, or they are operators, variables or the start of a clause.
_NON_UNIT = re.compile(
    r"and|is|are|was|were|of|to|by|over|under|above|below|from|off|too|times|fold|max|minimum"
    r"|maximum|higher|lower|greater|bigger|larger|smaller|extra|short|factorial|root|power"
    r"|recurring|repeating|choose|mod|st|nd|rd|th|ish|bn|mn|mil|mio|mille?|permille|grand|pc|ppm"
    r"|maybe|perhaps|alpha|beta|gamma|delta|epsilon|eta|theta|lambda|mu|tau|phi|rho|omega"
    rf"|inf|infinity|{'|'.join(NUMBER_WORDS)}",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_HEDGE = r"about|approx(?:imately|\.)?|around|roughly|circa|ca?\.|exactly|just|only|so|thus|hence"
_LABEL = re.compile(
    r"(?:\(?[^\W\d_][\w()|,'#. -]*?:(?!\S*:)"
    r"|[^\W\d_][\w()|,' -]*?\b(?<![\d,] )(?:is|are|be|equals|get|got|gives|has|have)(?: equal to)?"
    r"|it[ ']s|ans(?:wer)?|result)(?!(?<=\w)\w) *",
    re.IGNORECASE,
)
_ITEM_LETTER = re.compile(r"\(?[a-d]\) +(?=[-\d])")
_LEADING_HEDGE = re.compile(rf"(?:(?:{_HEDGE})(?![^\W\d]) *)*[€£¥]? *", re.IGNORECASE)
_PRECISION = re.compile(
    r"[ ,]+\(?(?:rounded )?(?:to )?\d+ ?(?:d\.? ?p\.?|s\.? ?f\.?|decimals?(?: places?)?)\)?$", re.I
)
_UNIT_WORD = r"(?:[^\W\d_]+(?:-[^\W\d_]+)*|°[CF]?|[€£¥])(?:\^\(?-?\d\)?)?"
_UNIT = re.compile(
    rf"(?:,? +|(?<=[\d%])|(?<=\)))(\( ?)?({_UNIT_WORD}(?:/{_UNIT_WORD})*)(?(1) ?\))$"
)
_ONE_LETTER_UNITS = frozenset("msghNJWVAL")
_SCALED = re.compile(rf"(-?[\d.,]+) ({'|'.join(SCALE_EXPONENTS)})", re.IGNORECASE)


def strip_prose(text: str, symbols: Sequence[str] = ()) -> str:
    """Return the value in normalised `text`. Formulas keep units, which may be wrong symbols."""
    value = _strip_label(re.sub(r"(?<!\.)\.$", "", text).strip(), symbols)
    value = re.sub(r"^\*\*(.+)\*\*$", r"\1", value)  # Markdown bold
    if not symbols:
        value = _strip_units(re.sub(r"(?i)\bper ?cent\b", "%", _PRECISION.sub("", value)))
        if scaled := _SCALED.fullmatch(value):
            value = f"{scaled[1]}*10^{SCALE_EXPONENTS[scaled[2].lower()]}"
    return value.strip() or text


def has_label(text: str) -> bool:
    return bool(_LABEL.match(text.strip()))


def _strip_label(text: str, symbols: Sequence[str]) -> str:
    if not symbols and (item := _ITEM_LETTER.match(text)):
        text = text[item.end() :]
    while label := _LABEL.match(text):
        words = _WORD.findall(label[0])
        has_other_value = re.search(r"(?i)\b(?:is|are|be|get|got|about) -?\d", label[0])
        if has_other_value or any(map(_MODIFIER.fullmatch, words)):
            break
        text = text[label.end() :]
    return _LEADING_HEDGE.sub("", text, count=1)


def _strip_units(text: str) -> str:
    for _ in range(_MAX_UNIT_WORDS):
        unit = _UNIT.search(text)
        if not unit or not _is_unit(unit[2], is_attached=unit.start() == unit.start(2)):
            break
        text = text[: unit.start()]
    return text


def _is_unit(unit: str, is_attached: bool) -> bool:
    words = _WORD.findall(unit)
    if unit.lower() == "times" or unit.startswith("°"):
        return True
    if len(words) == 1 == len(words[0]):  # `5 n` is a product, and `5k` and `5m` are multiples
        return not is_attached and words[0] in _ONE_LETTER_UNITS
    return not any(
        _MODIFIER.fullmatch(word) or _NON_UNIT.fullmatch(word) or is_known_word(word)
        for word in words
    )

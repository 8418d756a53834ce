"""Generates the text of a simulated student's numbers, formulas and written answers."""

import re
from random import Random

from bigrade.grading.answer_variants import CalculationValue

_OPENINGS = ("", "", "I think it goes like this. ", "From the lesson: ", "After trying it out: ")
_GUESSES = (
    "I am not sure. I think it depends on the data.",
    "Because that is how the formula is defined.",
    "It would be less accurate, but I could not say why.",
    "I ran the widget and the numbers changed, so it does matter.",
    "I ran out of time for this one.",
)


def format_typed_answer(
    value: CalculationValue, decimals: int | None, rng: Random | None = None
) -> str:
    """Return Python source for `value`. With `rng`, it is in a random accepted format."""
    if not value.numbers:
        formula = value.exact[0]
        if rng and rng.random() < 0.6:
            formula = formula.replace("**", "^").replace("*", rng.choice(["*", " * ", " × "]))
        return f'"{formula}"'
    formats = [
        _list_number_formats(*pair, decimals)
        for pair in zip(value.numbers, value.exact, strict=True)
    ]
    format_index = rng.choice([0, 0, 0, 0, 1, 2, 3, 4, 5]) if rng else 0
    entries = [entry_formats[format_index % len(entry_formats)] for entry_formats in formats]
    return f"[{', '.join(entries)}]" if value.is_row else entries[0]


def _list_number_formats(number: float, exact: str, decimals: int | None) -> list[str]:
    if decimals is None:
        return [exact, f'"{exact}"']
    rounded = f"{number:.{decimals}f}"
    formats = [rounded, f"{number:.{decimals + 2}f}", f'"{rounded.replace("-", "−")}"']
    if "." not in exact:
        formats.append(f'"{exact}"')
    if 0 < number < 1 and decimals >= 2:
        formats += [f'"{rounded.replace(".", ",")}"', f'"{number * 100:.{decimals - 2}f}%"']
    return formats


def generate_written_answer(model_answer: str, skill: float, rng: Random) -> str:
    """Return each sentence of `model_answer` with probability `skill`, or else a guess."""
    text = re.sub(r"(?m)^\s*(\d+\.|[-*]) ", "", model_answer)
    sentences = re.split(r"(?<=[.?!])\s+", " ".join(text.split()))
    # A model answer may end with a mark scheme for the TA.
    content_sentences = [
        s for s in sentences if not re.search(r"(?i)\b(one|a|half a|\d) (point|mark)s?\b", s)
    ]
    kept_sentences = [sentence for sentence in content_sentences if rng.random() < skill]
    if not kept_sentences or rng.random() > skill + 0.15:
        return " ".join([*kept_sentences[:1], rng.choice(_GUESSES)])
    return rng.choice(_OPENINGS) + " ".join(kept_sentences)

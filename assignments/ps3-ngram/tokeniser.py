"""Splits text into words. Students are given this file."""

import re
import unicodedata

_SYMBOL = re.compile(r"[^\w\s']|_")
_WORD = re.compile(r"\w[^\s']*(?:'\w[^\s']*)*")
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian and Sinhala words


def tokenise(text: str) -> list[str]:
    """The lower-cased words of `text`, in any script, without punctuation.

    An apostrophe inside a word stays. Text that reads the same gives the same words, whether its
    apostrophes are curly or straight, and whether its accents are typed apart or not.

    >>> tokenise("Don’t panic: it's 'only' a café!")
    ["don't", 'panic', "it's", 'only', 'a', 'café']
    """
    text = unicodedata.normalize("NFC", text.lower()).replace("’", "'")
    return _WORD.findall(_SYMBOL.sub(_mark_or_space, text))


def _mark_or_space(symbol: re.Match[str]) -> str:
    r"""Combining marks, such as the vowels of Hindi, belong to words, though \w leaves them out."""
    char = symbol[0]
    return char if unicodedata.category(char).startswith("M") or char in _JOINERS else " "

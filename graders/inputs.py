"""Words and orders for hidden tests."""

from itertools import product

_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]


def distinct_words(rng, count):
    """Made-up words such as "kovuda": no lesson uses them, and none is part of another."""
    size = len(_SYLLABLES)
    codes = rng.choice(size**3, count, replace=False)
    return ["".join(_SYLLABLES[code // size**place % size] for place in range(3)) for code in codes]


def shuffled(rng, items):
    return [items[i] for i in rng.permutation(len(items))]


def texts(rng, *patterns):
    """Fill in patterns such as "a b a": each letter is one made-up word, the same throughout."""
    letters = sorted({letter for pattern in patterns for letter in pattern.split()})
    words = dict(zip(letters, distinct_words(rng, len(letters)), strict=True))
    return [" ".join(words[letter] for letter in pattern.split()) for pattern in patterns]


def punctuated(rng):
    """Sets of sentences that only `tokenise` splits into the right words."""
    a, b, c = distinct_words(rng, 3)
    return [
        [f"{a.title()} {b}, {a.upper()} {b}!", f'"{c}" ({a})... {b}?'],
        [f"{a}'s {b}-{c} '{a}'", f"{b}\t{c}\n{a}’s  {b}"],
        [f"Élan {a}; élan {b}", f"«Мир» {c}, мир नमस्ते"],
    ]

"""skipgram_pairs: the training examples that a sentence gives."""

from dataclasses import dataclass

import numpy as np

from bigrade.checks import Exercise, Multiset
from graders.inputs import distinct_words
from reference.skipgram import skipgram_pairs

pairs = Exercise(
    skipgram_pairs,
    compare=Multiset(),
    examples=[
        (["a", "b"], 1),
        (["the", "the", "end"], 1),
        (["a", "b", "c"], 2),
        (["a", "b", "c", "d"], 1),
        (["a", "b", "c"], 5),
        (["a", "a"], 1),
    ],
)


@dataclass(frozen=True)
class PairsOf:
    """Compares only one centre's pairs, so that a fault at the ends leaves these their marks."""

    center: str

    def canonical(self, value):
        try:
            own = [pair for pair in value if pair[0] == self.center]
        except (TypeError, LookupError, ValueError):  # not pairs at all
            return None
        return {pair: value[pair] for pair in own} if isinstance(value, dict) else own

    def difference(self, expected, actual):
        return Multiset().difference(self.canonical(expected), self.canonical(actual))


@pairs.check(weight=2)
def test_middle(student, rng):
    """A word in the middle of a sentence pairs with `window` words on each side."""
    tokens = distinct_words(rng, 9)
    student.agrees_on([(tokens, window) for window in (1, 2, 3)], compare=PairsOf(tokens[4]))


@pairs.check(weight=2)
def test_whole_sentences(student, rng):
    """Every word takes its turn as the centre, the first and the last too."""
    sizes = [(2, 1), (4, 1), (5, 2), (8, 3), (7, 4)]
    student.agrees_on([(distinct_words(rng, length), window) for length, window in sizes])


@pairs.check(weight=2)
def test_edges(student, rng):
    """The window stops at both ends of the sentence, however short it is."""
    sizes = [(0, 2), (1, 1), (1, 3), (2, 2), (3, 4), (4, 9)]
    student.agrees_on([(distinct_words(rng, length), window) for length, window in sizes])


@pairs.check(weight=2)
def test_repeats(student, rng):
    """A repeated word pairs with its twin, and a repeated pair counts each time."""
    a, b, c = distinct_words(rng, 3)
    student.agrees_on([([a, a], 1), ([a, b, a], 1), ([a, b, c, b, a], 2), ([c, c, c, a], 2)])
    # Python keeps one copy of each letter, so here `is` takes a twin for the centre, as == does.
    student.agrees_on([([a[0], b, a[0]], 2)])


NEGATIVE_INDEX = (
    "Near the start, i - window is negative, and Python reads a negative index from the end of "
    "the list. Start the window at max(0, i - window)."
)


@pairs.mistake(NEGATIVE_INDEX)
def wraps_at_the_start(tokens, window):
    n = len(tokens)
    return [
        (tokens[i], tokens[j])
        for i in range(n)
        for j in range(i - window, min(n, i + window + 1))
        if j != i
    ]


@pairs.mistake(NEGATIVE_INDEX)
def wraps_as_far_as_it_can(tokens, window):
    n, offsets = len(tokens), range(-window, window + 1)
    return [(tokens[i], tokens[i + d]) for i in range(n) for d in offsets if d and -n <= i + d < n]


CIRCLE = "A sentence is not a circle: leave out positions past either end, do not wrap them."


@pairs.mistake(CIRCLE)
def wraps_at_both_ends(tokens, window):
    n, offsets = len(tokens), range(-window, window + 1)
    return [(tokens[i], tokens[(i + step) % n]) for i in range(n) for step in offsets if step]


@pairs.mistake(CIRCLE)
def wraps_round_to_itself(tokens, window):
    n, offsets = len(tokens), range(-window, window + 1)
    return [(tokens[i], tokens[(i + step) % n]) for i in range(n) for step in offsets if step % n]


SHORT = (
    "The window is one word short on the right: range() stops before its end, so the end must be "
    "min(len(tokens), i + window + 1)."
)


@pairs.mistake(SHORT)
def short_on_the_right(tokens, window):
    n = len(tokens)
    return [
        (tokens[i], tokens[j])
        for i in range(n)
        for j in range(max(0, i - window), min(n, i + window))
        if j != i
    ]


@pairs.mistake(SHORT)
def short_even_at_the_last_word(tokens, window):
    at = range(len(tokens))
    return [
        (tokens[i], tokens[j]) for i in at for j in at[:-1] if -window <= j - i < window and j != i
    ]


@pairs.mistake(SHORT)
def short_only_at_the_last_word(tokens, window):
    at = range(len(tokens))
    return [(tokens[i], tokens[j]) for i in at for j in at[:-1] if 0 < abs(i - j) <= window]


@pairs.mistake(
    "A slice that starts at a negative index starts from the end of the list, so the first words "
    "lose their left side. Start it at max(0, i - window)."
)
def negative_slice(tokens, window):
    return [
        (center, context)
        for i, center in enumerate(tokens)
        for context in tokens[i - window : i] + tokens[i + 1 : i + window + 1]
    ]


BY_VALUE = "Skip the centre by its position, not by comparing words: a word can occur twice."


@pairs.mistake(BY_VALUE)
def centre_by_value(tokens, window):
    return [
        (center, context)
        for i, center in enumerate(tokens)
        for context in tokens[max(0, i - window) : i + window + 1]
        if context != center
    ]


@pairs.mistake(BY_VALUE)
def centre_by_identity(tokens, window):
    return [
        (center, context)
        for i, center in enumerate(tokens)
        for context in tokens[max(0, i - window) : i + window + 1]
        if context is not center
    ]


@pairs.mistake("The centre is not its own context: skip the position j == i.")
def centre_included(tokens, window):
    return [
        (center, context)
        for i, center in enumerate(tokens)
        for context in tokens[max(0, i - window) : i + window + 1]
    ]


@pairs.mistake(
    "Keep repeated pairs. How often a pair occurs is what the model learns from, so collect them "
    "in a list, not a set."
)
def deduplicated(tokens, window):
    at = range(len(tokens))
    return sorted({(tokens[i], tokens[j]) for i in at for j in at if 0 < abs(i - j) <= window})


@pairs.mistake("Context lies on both sides: a word also pairs with the words before it.")
def right_side_only(tokens, window):
    return [
        (center, context)
        for i, center in enumerate(tokens)
        for context in tokens[i + 1 : i + window + 1]
    ]


@pairs.mistake("Words exactly `window` positions away are inside the window: compare with <=.")
def window_exclusive(tokens, window):
    at = range(len(tokens))
    return [(tokens[i], tokens[j]) for i in at for j in at if 0 < abs(i - j) < window]


@pairs.mistake(
    "tokens.index(word) finds only the first place where a word occurs. Take each position from "
    "enumerate(tokens)."
)
def position_by_index(tokens, window):
    return [
        (center, context)
        for center in tokens
        for j, context in enumerate(tokens)
        if 0 < abs(tokens.index(center) - j) <= window
    ]


@pairs.style
def with_generator(tokens, window):
    for gap in range(1, window + 1):
        for left, right in zip(tokens, tokens[gap:], strict=False):
            yield left, right
            yield right, left


@pairs.style
def as_lists(tokens, window):
    at = range(len(tokens))
    return [[tokens[i], tokens[j]] for j in at for i in at if 0 < abs(i - j) <= window]


@pairs.style
def as_an_array(tokens, window):
    at = np.arange(len(tokens))
    gaps = abs(at[:, None] - at)
    return np.array(tokens)[np.argwhere((gaps > 0) & (gaps <= window))]

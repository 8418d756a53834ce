"""count_bigrams: how often each character follows each other."""

import numpy as np

from bigrade.checks import Exercise
from graders.inputs import shuffled
from graders.ps2_bigram.models import names_like
from reference.bigram import ALPHABET, INDEX, MARKER, count_bigrams

counting = Exercise(count_bigrams, examples=[(["ab"],), (["aaa"],), (["ab", "ac"],)])


@counting.check(weight=2)
def test_one_name(student, rng):
    """Each bigram of a name is counted in the row of its first character, both markers included."""
    student.agrees_on([([name],) for name in names_like(rng, "012", "34567")])


@counting.check
def test_repeats(student, rng):
    """A bigram that occurs again in the same name is counted again."""
    student.agrees_on([([name],) for name in names_like(rng, "0101012", "34444")])


@counting.check(weight=2)
def test_many_names(student, rng):
    """Counts add up over the names, and no bigram joins one name to the next."""
    everything = "".join(shuffled(rng, ALPHABET[1:]))
    student.agrees_on([(names_like(rng, "012", "013", "32"),), ([everything, everything[5:9]],)])


@counting.check
def test_edges(student, rng):
    """One-letter names, a name listed many times and an empty list are all counted right."""
    short, long = names_like(rng, "0", "12")
    student.agrees_on([([],), ([short, long],), ([long] * 260,)])


def tally(texts):
    N = np.zeros((27, 27), dtype=int)
    for text in texts:
        for i in range(len(text) - 1):
            N[INDEX[text[i]], INDEX[text[i + 1]]] += 1
    return N


@counting.mistake("The start marker is missing: each name's first letter follows a ·, in row 0.")
def no_start_marker(names):
    return tally(name + MARKER for name in names)


@counting.mistake(
    "Each name's last bigram is missing: a · follows its last letter, in column 0. Is the end "
    "marker there, and does your loop reach it?"
)
def no_end_marker(names):
    return tally(MARKER + name for name in names)


@counting.mistake("Both markers are missing. Put a · before and after each name, and then count.")
def no_markers(names):
    return tally(names)


@counting.mistake(
    "Your matrix is transposed: the row is the earlier character, and the column the one after it."
)
def transposed(names):
    return tally(MARKER + name + MARKER for name in names).T


@counting.mistake("No cell gets past 1: you set it where you should add 1 to it.")
def overwritten(names):
    return np.minimum(tally(MARKER + name + MARKER for name in names), 1)


@counting.mistake(
    "N[rows, columns] += 1 adds only once to a cell that is listed twice. Use a loop, or np.add.at."
)
def repeats_in_a_name_lost(names):
    N = np.zeros((27, 27), dtype=int)
    for name in names:
        path = [INDEX[char] for char in MARKER + name + MARKER]
        N[path[:-1], path[1:]] += 1
    return N


@counting.mistake(
    "You count ·· where one name's end marker meets the next one's start. Count each name alone."
)
def names_run_together(names):
    return tally(["".join(MARKER + name + MARKER for name in names)])


@counting.mistake("Only the first name is counted. Is your `return` inside the loop?")
def return_inside_the_loop(names):
    for name in names:
        return tally([MARKER + name + MARKER])


@counting.mistake(
    "All your rows are one and the same list: [[0] * 27] * 27 does not copy the row. "
    "Use np.zeros((27, 27))."
)
def shared_row(names):
    return [tally(MARKER + name + MARKER for name in names).sum(axis=0).tolist()] * 27


@counting.style
def with_a_counter(names):
    from collections import Counter
    from itertools import pairwise

    pairs = Counter(pair for name in names for pair in pairwise(f"·{name}·"))
    return [[pairs[first, second] for second in ALPHABET] for first in ALPHABET]


@counting.style
def with_add_at(names):
    N = np.zeros((27, 27), dtype=np.float32)
    for name in names:
        path = [0, *(ord(char) - 96 for char in name), 0]
        np.add.at(N, (path[:-1], path[1:]), 1)
    return N

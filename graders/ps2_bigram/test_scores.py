"""sequence_probability and average_nll: how well a model expects names."""

import numpy as np

from bigrade.checks import Close, Exercise, Named
from graders.ps2_bigram.models import (
    EXAMPLE,
    cells,
    dense_model,
    make_rare_bigram_model,
    marked,
    names_like,
    sparse_model,
)
from reference.bigram import INDEX, MARKER, average_nll, count_bigrams, sequence_probability

chain = Exercise(
    sequence_probability,
    compare=Close(atol=0),  # any tolerance in absolute terms would let 0 pass for a long name
    examples=[("an", EXAMPLE), ("anan", EXAMPLE), ("naa", EXAMPLE)],
)


@chain.check(weight=2)
def test_chain_rule(student, rng):
    """The probabilities of a name's bigrams are multiplied, both markers included."""
    probs = dense_model(rng)
    student.agrees_on([(name, probs) for name in names_like(rng, "0", "12", "3456")])


@chain.check
def test_long_names(student, rng):
    """A repeated bigram is a factor each time, and a tiny result is not rounded."""
    probs = dense_model(rng)
    student.agrees_on([(name, probs) for name in names_like(rng, "0101011", "23456789222")])
    (name,) = names_like(rng, "012")
    student.agrees_on([(name, make_rare_bigram_model(rng, name))])


@chain.check
def test_impossible_names(student, rng):
    """One bigram of probability 0 makes the name's probability 0. Zeros elsewhere do not."""
    possible, impossible = names_like(rng, "012", "0132")
    probs = sparse_model(rng, [possible, impossible])
    row, column = cells(impossible)[1]
    probs[row, row] += probs[row, column]
    probs[row, column] = 0
    student.agrees_on([(possible, probs), (impossible, probs)])


@chain.mistake("The end marker's factor is missing: the name must also stop, with P(· | last).")
def no_end_factor(name, probs):
    return np.prod([probs[cell] for cell in cells(MARKER + name)])


@chain.mistake("The start marker's factor is missing: the first letter has P(first | ·).")
def no_start_factor(name, probs):
    return np.prod([probs[cell] for cell in cells(name + MARKER)])


@chain.mistake("Both markers' factors are missing. Put a · before and after the name.")
def no_marker_factors(name, probs):
    return np.prod([probs[cell] for cell in cells(name)])


@chain.mistake("You read probs[next, last]. The row is the earlier character: probs[last, next].")
def read_backwards(name, probs):
    return np.prod([probs.T[cell] for cell in cells(marked(name))])


@chain.mistake("Every step must happen, so multiply their probabilities. You add them.")
def factors_added(name, probs):
    return sum(probs[cell] for cell in cells(marked(name)))


@chain.mistake("This is the logarithm. Return the probability itself.")
def logarithm(name, probs):
    with np.errstate(divide="ignore"):
        return np.sum(np.log([probs[cell] for cell in cells(marked(name))]))


@chain.mistake("A bigram that occurs twice is a factor twice. Do not collect them in a set.")
def repeats_lost(name, probs):
    return np.prod([probs[cell] for cell in set(cells(marked(name)))])


@chain.style
def indexed_in_float32(name, probs):
    path = [0, *(INDEX[char] for char in name), 0]
    return probs.astype(np.float32)[path[:-1], path[1:]].prod()


@chain.style
def through_logarithms(name, probs):
    import math

    factors = [probs[row][column] for row, column in cells(marked(name))]
    return math.exp(sum(map(math.log, factors))) if all(factors) else 0


MANY = Named('["nan"] * 250', ["nan"] * 250)
loss = Exercise(average_nll, examples=[(["an"], EXAMPLE), (["a", "nan"], EXAMPLE), (MANY, EXAMPLE)])


@loss.check
def test_one_name(student, rng):
    """For one name, the loss is the mean of -ln P over its bigrams, both markers included."""
    probs = dense_model(rng)
    student.agrees_on([([name], probs) for name in names_like(rng, "0", "12123")])


@loss.check
def test_many_names(student, rng):
    """Every bigram weighs the same, so a long or repeated name weighs more than a short one."""
    probs = dense_model(rng)
    lists = [names_like(rng, "0", "1234567"), names_like(rng, "01", "2", "01", "01", "34445")]
    student.agrees_on([(names, probs) for names in lists])


@loss.check
def test_zeros_elsewhere(student, rng):
    """Unused cells of probability 0 do no harm, and a tiny probability is used as it is."""
    names = names_like(rng, "012", "30", "4")
    probs = sparse_model(rng, names)
    student.agrees_on([(names, probs), (names[:1], probs)])
    student.agrees_on([(names, make_rare_bigram_model(rng, names[0]))])


@loss.check
def test_long_list(student, rng):
    """The loss is right even when the product of all the probabilities would round to 0."""
    student.agrees_on([(names_like(rng, "01234", "567") * 35, dense_model(rng))])


def logs(texts, probs):
    with np.errstate(divide="ignore"):
        return np.log([probs[cell] for text in texts for cell in cells(text)])


@loss.mistake("The sign is wrong. A probability's logarithm is negative, and the loss is minus it.")
def sign_dropped(names, probs):
    return logs(map(marked, names), probs).mean()


@loss.mistake("This is the total. Divide it by the number of bigrams.")
def not_averaged(names, probs):
    return -logs(map(marked, names), probs).sum()


@loss.mistake("You divide by the number of names. Divide by the number of bigrams.")
def for_each_name(names, probs):
    return -logs(map(marked, names), probs).sum() / len(names)


@loss.mistake("You divide by the number of letters. With its markers, a name has one bigram more.")
def for_each_letter(names, probs):
    return -logs(map(marked, names), probs).sum() / len("".join(names))


@loss.mistake(
    "You average each name and then the averages, so a short name's bigrams weigh more. Add up "
    "over all the bigrams, and divide once."
)
def mean_of_means(names, probs):
    return -np.mean([logs([marked(name)], probs).mean() for name in names])


@loss.mistake("Your logarithm has base 2. Use the natural one, np.log.")
def in_bits(names, probs):
    return -logs(map(marked, names), probs).mean() / np.log(2)


@loss.mistake("Your logarithm has base 10. Use the natural one, np.log.")
def in_base_ten(names, probs):
    return -logs(map(marked, names), probs).mean() / np.log(10)


@loss.mistake("Each name's last bigram, which ends in the marker, is missing from the mean.")
def no_end_bigram(names, probs):
    return -logs([MARKER + name for name in names], probs).mean()


@loss.mistake("Each name's first bigram, which starts with the marker, is missing from the mean.")
def no_start_bigram(names, probs):
    return -logs([name + MARKER for name in names], probs).mean()


@loss.mistake(
    "You take the logarithm of every cell, and 0 × ln 0 is not a number. Use only the cells whose "
    "bigram occurs."
)
def zero_times_infinity(names, probs):
    N = np.array(count_bigrams(names))
    with np.errstate(divide="ignore", invalid="ignore"):
        return -(N * np.log(probs)).sum() / N.sum()


UNDERFLOW = (
    "A product of hundreds of probabilities rounds to 0, which has no logarithm. Take the "
    "logarithms first, and add them."
)


@loss.mistake(UNDERFLOW)
def logarithm_of_the_product(names, probs):
    factors = [probs[cell] for name in names for cell in cells(marked(name))]
    with np.errstate(divide="ignore"):
        return -np.log(np.prod(factors)) / len(factors)


@loss.mistake(UNDERFLOW)
def logarithm_of_the_product_in_math(names, probs):
    import math

    factors = [probs[cell] for name in names for cell in cells(marked(name))]
    return -math.log(math.prod(factors)) / len(factors)


@loss.style
def from_whole_names(names, probs):
    import math

    total = sum(math.log(sequence_probability(name, probs)) for name in names)
    return -total / sum(len(name) + 1 for name in names)


@loss.style
def from_counts_in_float32(names, probs):
    N = np.array(count_bigrams(names), dtype=np.float32)
    return -np.average(np.log(probs[N > 0], dtype=np.float32), weights=N[N > 0])

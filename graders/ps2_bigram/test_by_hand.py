"""The chain rule and a conditional probability: with the class's numbers, then with one's own."""

from fractions import Fraction

from bigrade.checks import by_hand
from graders.inputs import shuffled
from graders.worked.bigram import worked  # noqa: F401
from reference.bigram import INDEX, count_bigrams

M, A = INDEX["m"], INDEX["a"]
WITH_MA = ["amanda", "emmanuel", "gemma", "maeve", "malcolm", "maria", "maxim", "omar", "thomas"]
WITHOUT_MA = ["adam", "amelia", "emily", "james", "jimmy", "liam", "milo", "miriam", "mohammed"]


def own_model(rng):
    lowest = {"start": 11, "middle": 21, "end": 41}
    return {name: f"0.{rng.integers(low, low + 29)}" for name, low in lowest.items()}


def own_names(rng):
    names = shuffled(rng, WITH_MA)[: rng.integers(2, 5)] + shuffled(rng, WITHOUT_MA)[:3]
    return {"names": shuffled(rng, names)}


@by_hand(decimals=4, given={"start": "0.13", "middle": "0.16", "end": "0.40"})
def p_ad(start, middle, end):
    """P("ad") by the chain rule."""
    return start * middle * end


@by_hand(decimals=4, draw=own_model)
def my_p_ad(start, middle, end):
    """P("ad") by the chain rule, with your own numbers."""
    return start * middle * end


for question in (p_ad, my_p_ad):

    @question.mistake("The end marker's factor is missing.")
    def no_end(start, middle):
        return start * middle

    @question.mistake("The start marker's factor is missing.")
    def no_start(middle, end):
        return middle * end

    @question.mistake("All three steps must happen, so multiply their probabilities. You add them.")
    def factors_added(start, middle, end):
        return start + middle + end


def share_of_ma(names, among):
    """The count of "ma", over the counts in some part of the matrix."""
    N = count_bigrams(names)
    return Fraction(int(N[M, A]), int(N[among].sum()))


@by_hand(decimals=4, given={"names": ["emma", "olivia", "ava", "ada"]})
def p_a_given_m(names):
    """P(a | m), counted from four names."""
    return share_of_ma(names, among=M)


@by_hand(decimals=4, draw=own_names)
def my_p_a_given_m(names):
    """P(a | m), counted from your own names."""
    return share_of_ma(names, among=M)


for question in (p_a_given_m, my_p_a_given_m):

    @question.mistake("You divide by all the bigrams. Divide only by those that start with m.")
    def among_all_bigrams(names):
        return share_of_ma(names, among=...)

    @question.mistake(
        "You divide by the bigrams that end in a: a column. Divide by those that start with m."
    )
    def among_the_column(names):
        return share_of_ma(names, among=(..., A))

    @question.mistake("You divide by the number of names. Divide by the bigrams that start with m.")
    def among_the_names(names):
        return share_of_ma(names, among=0)


@by_hand(given={"name": "emma"})
def emma_bigrams(name):
    """How many bigrams a name adds to the counts."""
    return int(count_bigrams([name]).sum())


@emma_bigrams.mistake("You count only the pairs of letters. Each marker makes a bigram too.")
def no_markers(name):
    return len(name) - 1


@emma_bigrams.mistake("Write out the pairs, with a marker before the name and another after it.")
def one_marker(name):
    return len(name)


@emma_bigrams.mistake("That is the number of characters, with markers. Count neighbouring pairs.")
def characters(name):
    return len(name) + 2

"""A conditional probability, and one that needs back-off."""

from fractions import Fraction

from bigrade.checks import by_hand
from graders.worked.ngram import worked  # noqa: F401
from reference.ngram import tokenise, train_ngram

CORPUS = [
    "The cat sat on the mat.",
    "The cat ate the fish.",
    "The cat sat by the door.",
    "A cat ran.",
    "A dog chased the cat.",
]


def counts_after(context):
    words = tuple(tokenise(context))
    return train_ngram(CORPUS, len(words) + 1)[words]


def probability(word, context):
    counts = counts_after(context)
    return Fraction(counts[word], sum(counts.values()))


@by_hand(decimals=4)
def p_sat():
    """P(sat | the cat), from the trigram counts."""
    return probability("sat", "the cat")


@p_sat.mistake(
    "Divide only by the times that 'the cat' is followed by a word. Where it ends a sentence, no "
    "trigram starts. And it has been seen, so do not back off to 'cat'."
)
def counts_the_sentence_end():
    return Fraction(counts_after("the cat")["sat"], counts_after("the")["cat"])


@p_sat.mistake("You divide by all the trigrams. Divide only by those that start with 'the cat'.")
def among_all_trigrams():
    trigrams = sum(sum(counts.values()) for counts in train_ngram(CORPUS, 3).values())
    return Fraction(counts_after("the cat")["sat"], trigrams)


@by_hand(decimals=4)
def p_backed_off():
    """P(cat | dog saw the), from the longest suffix that has been seen."""
    return probability("cat", "the")


@p_backed_off.mistake(
    "The whole context is unseen, but a suffix of it has been seen. Drop words from the front, "
    "oldest first, until you find it."
)
def no_back_off():
    return 0


@p_backed_off.mistake(
    "You back off too far, to the unigrams. Stop at the first suffix that was seen."
)
def straight_to_the_unigrams():
    return probability("cat", "")


@p_backed_off.mistake(
    "You have the right suffix, but its next words are not equally likely. Use their counts."
)
def distinct_words():
    return Fraction(1, len(counts_after("the")))

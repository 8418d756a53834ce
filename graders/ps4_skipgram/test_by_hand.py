"""The hand calculations, each on a student's own numbers."""

from sympy import exp

from bigrade.checks import by_hand
from graders.worked.skipgram import worked  # noqa: F401


def sentence(rng):
    return {"words": int(rng.integers(12, 80)), "window": int(rng.integers(2, 7))}


def distances(window):
    return range(1, int(window) + 1)


@by_hand(draw=sentence)
def pair_count(words, window):
    """The number of pairs that a sentence gives."""
    return sum(2 * (words - distance) for distance in distances(window))


@pair_count.mistake(
    "Words near either end have fewer than 2 × window neighbours: the window stops where the "
    "sentence does."
)
def no_ends(words, window):
    return 2 * window * words


@pair_count.mistake("The window is cut short at both ends of the sentence, not only at one.")
def one_end(words, window):
    return 2 * window * words - sum(distances(window))


@pair_count.mistake("(a, b) and (b, a) are two pairs: each word takes its turn as the centre.")
def unordered(words, window):
    return sum(words - distance for distance in distances(window))


@pair_count.mistake("A word is not paired with its own position.")
def centre_counted(words, window):
    return words + sum(2 * (words - distance) for distance in distances(window))


@pair_count.mistake(
    "Words near the ends are centres too. They have fewer pairs, but they have some."
)
def full_windows_only(words, window):
    return 2 * window * (words - 2 * window)


def three_words(rng):
    def vector():
        return [
            f"{tenths / 10:.1f}" for tenths in rng.choice([-10, -8, -5, -2, 4, 5, 6, 10, 12], 2)
        ]

    return {"v": vector(), "u_a": vector(), "u_b": vector(), "u_c": vector()}


def scores(v, *context_vectors):
    return [u[0] * v[0] + u[1] * v[1] for u in context_vectors]


@by_hand(decimals=3, draw=three_words)
def p_context(v, u_a, u_b, u_c):
    """One word's probability, from its score and those of the others."""
    a, b, c = scores(v, u_a, u_b, u_c)
    return exp(a) / (exp(a) + exp(b) + exp(c))


@p_context.mistake("Take exp of each score before you divide by the total.")
def no_exp(v, u_a, u_b, u_c):
    a, b, c = scores(v, u_a, u_b, u_c)
    return a / (a + b + c)


@p_context.mistake("This is exp of the score. Divide it by the total over all three words.")
def not_normalised(v, u_a):
    return exp(*scores(v, u_a))


@p_context.mistake("The total in the denominator includes word a itself.")
def own_term_left_out(v, u_a, u_b, u_c):
    a, b, c = scores(v, u_a, u_b, u_c)
    return exp(a) / (exp(b) + exp(c))


@p_context.mistake("The denominator is a sum of exponentials, not the exponential of a sum.")
def exp_of_the_sum(v, u_a, u_b, u_c):
    a, b, c = scores(v, u_a, u_b, u_c)
    return exp(a) / exp(a + b + c)

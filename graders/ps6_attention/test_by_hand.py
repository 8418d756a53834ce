"""One row of weights on a student's own numbers, and why the scores are scaled."""

from sympy import exp, sqrt

from bigrade.checks import by_hand
from graders.worked.attention import worked  # noqa: F401


def one_query(rng):
    """Three keys of width 2 whose dot products with the query are small and all different."""
    while True:
        query, *keys = rng.choice([-2, -1, 1, 2, 3], (4, 2))
        dots = keys @ query
        if len(set(dots)) == 3 and max(abs(dots)) <= 5 and max(dots) - min(dots) <= 6:
            return {"query": query.tolist(), "keys": [key.tolist() for key in keys]}


def dot_products(query, keys, scale):
    return [(query[0] * key[0] + query[1] * key[1]) / scale for key in keys]


def shares(amounts):
    return [amount / sum(amounts) for amount in amounts]


@by_hand(decimals=3, draw=one_query)
def row_scores(query, keys):
    """One query's scaled scores."""
    return dot_products(query, keys, sqrt(len(query)))


@row_scores.mistake("These are the dot products. Divide each by sqrt(d), where d is a key's width.")
def no_scale(query, keys):
    return dot_products(query, keys, 1)


@row_scores.mistake("These keys have width d = 2, so divide by sqrt(2), not by 2.")
def scaled_by_d(query, keys):
    return dot_products(query, keys, len(query))


@row_scores.mistake("d is the width of a key, not the number of tokens.")
def scaled_by_tokens(query, keys):
    return dot_products(query, keys, sqrt(len(keys)))


@by_hand(decimals=3)
def row_weights(row_scores):
    """The softmax of the scores."""
    return shares([exp(score) for score in row_scores])


@row_weights.mistake("Take exp of each score before you divide by the total.")
def no_exp(row_scores):
    return shares(row_scores)


@row_weights.mistake(
    "These are the exponentials. Divide each by their total, so that they sum to 1."
)
def not_normalised(row_scores):
    return [exp(score) for score in row_scores]


@row_weights.mistake(
    "The softmax takes exp(score), with no minus sign: a higher score weighs more."
)
def negated(row_scores):
    return shares([exp(-score) for score in row_scores])


@by_hand(symbols={"d": {"integer": True, "positive": True}})
def dot_variance(d):
    """The variance of a dot product."""
    return d


@dot_variance.mistake("That is the standard deviation. The variance is its square.")
def standard_deviation(d):
    return sqrt(d)


@dot_variance.mistake(
    "That would hold for one term taken d times. These terms are independent, so their variances "
    "simply add."
)
def terms_move_together(d):
    return d**2


@by_hand()
def scaled_variance(dot_variance, d):
    """The variance of a scaled dot product."""
    return dot_variance / sqrt(d) ** 2


@scaled_variance.mistake("A constant comes out of a variance squared: Var(aX) = a² Var(X).")
def constant_not_squared(dot_variance, d):
    return dot_variance / sqrt(d)


@scaled_variance.mistake("That is the factor a². Multiply it by the variance from part (a).")
def factor_only(d):
    return 1 / d

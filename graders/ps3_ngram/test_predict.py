"""predict_next: probabilities from the longest context that has been seen."""

import numpy as np

from bigrade.checks import Close, Exercise
from graders.inputs import texts
from reference.ngram import predict_next, train_ngram

BIGRAMS = [{(): {"a": 3, "b": 2, "c": 1}}, {("a",): {"b": 2, "c": 1}}]
TRIGRAMS = [{(): {"a": 1, "b": 2, "c": 1}}, {("a",): {"b": 1}, ("b",): {"b": 1, "c": 1}}]
TRIGRAMS.append({("a", "b"): {"b": 1}, ("b", "b"): {"c": 1}})

predict = Exercise(
    predict_next,
    compare=Close(atol=0, sparse=True),  # an absolute tolerance would allow rounding
    examples=[
        (BIGRAMS, ("a",)),
        (BIGRAMS, ()),
        (BIGRAMS, ("z",)),
        (BIGRAMS, ("z", "z", "a")),
        (TRIGRAMS, ("a", "b")),
        (TRIGRAMS, ("z", "b")),
        (TRIGRAMS, ("b",)),
        ([{(): {"a": 3_000_000_000, "b": 1}}], ()),
    ],
)


def predictions(rng, *asked):
    """For each (n, context), tables up to n-grams in which every suffix predicts something else."""
    repeats = [*rng.permutation([1, 2, 3, 4]), 1]
    patterns = np.repeat(["a b c v", "a b c w", "d b c x", "d c y", "e c u"], repeats).tolist()
    sizes, contexts = zip(*asked, strict=True)
    filled = texts(rng, *contexts, *patterns)
    models = [train_ngram(filled[len(asked) :], n) for n in range(1, max(sizes) + 1)]
    return [(models[:n], tuple(context.split())) for n, context in zip(sizes, filled, strict=False)]


@predict.check(weight=2)
def test_seen(student, rng):
    """A context that has been seen, if only once, gives its counts, divided by their total."""
    student.agrees_on(predictions(rng, (2, "c"), (3, "e c"), (3, "b c"), (4, "a b c")))


@predict.check
def test_backs_off(student, rng):
    """An unseen context loses its oldest word, one word at a time."""
    student.agrees_on(predictions(rng, (3, "z c"), (3, "a c"), (4, "z b c"), (4, "a z c")))


@predict.check
def test_unigrams(student, rng):
    """When not even the last word has been seen as a context, the unigrams predict."""
    student.agrees_on(predictions(rng, (1, "c"), (2, "z"), (3, "b z"), (3, "c v")))


@predict.check
def test_any_length(student, rng):
    """The context may be empty, or shorter or longer than the longest in the models."""
    student.agrees_on(predictions(rng, (4, ""), (4, "c"), (3, "a b c"), (3, "z z d d c")))


@predict.check
def test_models_unchanged(student, rng):
    """A prediction leaves the models as they were."""
    student.agrees_on(predictions(rng, (2, "c"), (2, "z"), (3, "z d")), unchanged=True)


@predict.check
def test_not_rounded(student, rng):
    """A very rare word keeps its probability, which is not rounded."""
    common, rare = texts(rng, "a", "b")
    counts = {common: int(rng.integers(26, 32)) * 10**12, rare: 1}
    student.agrees_on([([{(): counts}], ())])


def shares(counts):
    return {word: count / sum(counts.values()) for word, count in counts.items()}


def seen_rows(models, context):
    """The counts after each suffix that has been seen, longest first."""
    suffixes = [context[start:] for start in range(len(context) + 1)]
    return [models[len(s)][s] for s in suffixes if len(s) < len(models) and s in models[len(s)]]


def by_negative_slices(models, context, down_to):
    for k in range(min(len(context), len(models) - 1), down_to - 1, -1):
        if context[-k:] in models[k]:
            return shares(models[k][context[-k:]])


@predict.mistake(
    "You back off from the wrong end. The latest words say most about the next one, so drop the "
    "oldest: context[1:]."
)
def drops_the_latest_word(models, context):
    while len(context) >= len(models) or context not in models[len(context)]:
        context = context[:-1]
    return shares(models[len(context)][context])


@predict.mistake(
    "You start from the right words, but then drop the latest. Back off by dropping the oldest."
)
def trims_then_drops_the_latest_word(models, context):
    context = context[max(0, len(context) - len(models) + 1) :]
    while context not in models[len(context)]:
        context = context[:-1]
    return shares(models[len(context)][context])


MINUS_ZERO = (
    "context[-0:] is the whole context, since -0 is 0, so you never reach the unigrams. "
    "The last k words are context[len(context) - k:]."
)


@predict.mistake(MINUS_ZERO)
def minus_zero(models, context):
    return by_negative_slices(models, context, down_to=0) or {}


@predict.mistake(MINUS_ZERO)
def minus_zero_returns_nothing(models, context):
    return by_negative_slices(models, context, down_to=0)


@predict.mistake(MINUS_ZERO)
def minus_zero_looked_up(models, context):
    return by_negative_slices(models, context, down_to=0) or models[0][context]


@predict.mistake(MINUS_ZERO)
def minus_zero_gives_up(models, context):
    if not (probabilities := by_negative_slices(models, context, down_to=0)):
        raise ValueError("no suffix has been seen")
    return probabilities


STOPS_EARLY = "Your back-off stops at one word. Go on to k = 0, where the context is ()."


@predict.mistake(STOPS_EARLY)
def stops_before_the_unigrams(models, context):
    return by_negative_slices(models, context, down_to=1) or {}


@predict.mistake(STOPS_EARLY)
def stops_and_returns_nothing(models, context):
    return by_negative_slices(models, context, down_to=1)


@predict.mistake("An unseen context gives you nothing. Drop its oldest word and try again.")
def no_back_off(models, context):
    context = context[max(0, len(context) - len(models) + 1) :]
    return shares(models[len(context)].get(context, {}))


@predict.mistake(
    "You jump from an unseen context straight to the unigrams. Try each shorter suffix on the way."
)
def straight_to_the_unigrams(models, context):
    context = context[max(0, len(context) - len(models) + 1) :]
    return shares(models[len(context)].get(context, models[0][()]))


@predict.mistake(
    "You always end up with the unigrams. Try the longest suffix first, and stop there."
)
def shortest_first(models, context):
    return shares(seen_rows(models, context)[-1])


@predict.mistake("These are counts. Divide each by their total, so that they sum to 1.")
def not_normalised(models, context):
    return dict(seen_rows(models, context)[0])


@predict.mistake("Divide by the sum of the counts, and not by how many different words there are.")
def divides_by_the_number_of_words(models, context):
    counts = seen_rows(models, context)[0]
    return {word: count / len(counts) for word, count in counts.items()}


@predict.mistake(
    "Do not round the probabilities: that of a very rare word becomes 0.", Close(sparse=True)
)
def rounded(models, context):
    return {word: round(p, 6) for word, p in shares(seen_rows(models, context)[0]).items()}


@predict.style
def by_recursion(models, context):
    from collections import Counter

    def counts_after(suffix):
        table = models[len(suffix)] if len(suffix) < len(models) else {}
        return Counter(table[suffix]) if suffix in table else counts_after(suffix[1:])

    counts = counts_after(tuple(context))
    return Counter({word: np.float32(count / counts.total()) for word, count in counts.items()})


@predict.style
def over_the_whole_vocabulary(models, context):
    counts = models[0][()]
    for k in range(1, min(len(models), len(context) + 1)):
        counts = models[k].get(tuple(context[-k:]), counts)
    return {word: counts.get(word, 0) / sum(counts.values()) for word in models[0][()]}

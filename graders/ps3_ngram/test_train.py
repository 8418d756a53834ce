"""train_ngram: what follows each context."""

from bigrade.checks import Exercise
from graders.inputs import punctuated, texts
from reference.ngram import tokenise, train_ngram

train = Exercise(
    train_ngram,
    examples=[
        (["a b"], 2),
        (["a b"], 1),
        (["a b c d"], 3),
        (["a b a b a c"], 2),
        (["a b", "c d"], 2),
        (["a b", "a c"], 2),
        (["Oh, no!"], 2),
        (["a b", "a b c d"], 4),
    ],
)


@train.check(weight=2)
def test_unigrams_and_bigrams(student, rng):
    """For n = 1 and n = 2, every window of a sentence is counted, from the first to the last."""
    sizes = [("a b", 2), ("a b c d e", 2), ("a", 1), ("a b c d", 1)]
    student.agrees_on([(texts(rng, pattern), n) for pattern, n in sizes])


@train.check
def test_longer_contexts(student, rng):
    """For n of 3 and more, a context is the n - 1 words before, oldest first."""
    sizes = [("a b c", 3), ("a b c d e f", 3), ("a b c d e f", 4), ("a b c d e f g", 6)]
    student.agrees_on([(texts(rng, pattern), n) for pattern, n in sizes])


@train.check
def test_repeats(student, rng):
    """A context keeps every word that follows it, and counts each one every time."""
    sizes = [("a b a a c b", 1), ("a b a c a b a b", 2), ("a a a a a", 2), ("a b c a b d a b c", 3)]
    student.agrees_on([(texts(rng, pattern), n) for pattern, n in sizes])


@train.check
def test_sentences(student, rng):
    """Counts add up over sentences, but no window crosses from one to the next, however short."""
    corpora = [
        (("a b c", "d a b", "a b c"), 2),
        (("a b", "", "a b c d", "e", "b c d"), 3),
        (("a b c", "a b c d e"), 5),
        (("a b", "c"), 3),
        (("", "a b", "a"), 1),
    ]
    student.agrees_on([(texts(rng, *patterns), n) for patterns, n in corpora])


@train.check
def test_tokenised(student, rng):
    """The words are those that tokenise gives, in any case, punctuation or script."""
    student.agrees_on(list(zip(punctuated(rng), (2, 1, 2), strict=True)))


def tally(windows):
    table = {}
    for *context, word in windows:
        counts = table.setdefault(tuple(context), {})
        counts[word] = counts.get(word, 0) + 1
    return table


def windows_of(sentences, n):
    return [words[i : i + n] for words in sentences for i in range(len(words) - n + 1)]


def indexed(words, start, n):
    """A window that raises IndexError past the end, where a slice would only come out short."""
    return [*words[start : start + n - 1], words[start + n - 1]]


@train.mistake(
    "The last window of each sentence is missing. A sentence of T words has T - n + 1 windows."
)
def last_window_dropped(corpus, n):
    sentences = [tokenise(sentence) for sentence in corpus]
    return tally(words[i : i + n] for words in sentences for i in range(len(words) - n))


BIGRAM_BOUND = (
    "len(words) - 1 is the number of windows only when n is 2. In general it is len(words) - n + 1."
)


@train.mistake(BIGRAM_BOUND)
def bound_for_bigrams(corpus, n):
    sentences = [tokenise(sentence) for sentence in corpus]
    return tally(words[i : i + n] for words in sentences for i in range(len(words) - 1))


@train.mistake(BIGRAM_BOUND)
def bound_for_bigrams_raises(corpus, n):
    return tally(indexed(w, i, n) for w in map(tokenise, corpus) for i in range(len(w) - 1))


@train.mistake(BIGRAM_BOUND)
def bound_for_bigrams_guarded(corpus, n):
    return tally(w[i : i + n] for w in map(tokenise, corpus) for i in range(len(w) - max(1, n - 1)))


LOOSE_BOUND = (
    "Your loop is right up to n = 2. For a larger n it runs past the end of the sentence: only "
    "len(words) - n + 1 windows fit."
)


@train.mistake(LOOSE_BOUND)
def bound_up_to_bigrams(corpus, n):
    sentences = [tokenise(sentence) for sentence in corpus]
    spare = 1 if n > 1 else 0
    return tally(words[i : i + n] for words in sentences for i in range(len(words) - spare))


@train.mistake(LOOSE_BOUND)
def bound_up_to_bigrams_raises(corpus, n):
    return tally(indexed(w, i, n) for w in map(tokenise, corpus) for i in range(len(w) - (n > 1)))


@train.mistake(LOOSE_BOUND)
def half_bound(corpus, n):
    return tally(w[i : i + n] for w in map(tokenise, corpus) for i in range(len(w) - n // 2))


@train.mistake(LOOSE_BOUND)
def half_bound_raises(corpus, n):
    return tally(indexed(w, i, n) for w in map(tokenise, corpus) for i in range(len(w) - n // 2))


EARLY_START = (
    "Your loop starts at the second word, which suits only n = 2. The first word to count is the "
    "one with n - 1 words before it."
)


@train.mistake(EARLY_START)
def starts_at_one(corpus, n):
    sentences = map(tokenise, corpus)
    return tally([*w[i - n + 1 : i], w[i]] for w in sentences for i in range(1, len(w)))


@train.mistake(EARLY_START)
def starts_at_one_with_short_contexts(corpus, n):
    sentences = map(tokenise, corpus)
    return tally(w[max(0, i - n + 1) : i + 1] for w in sentences for i in range(1, len(w)))


@train.mistake(
    "Your windows run from the end of one sentence into the next. Slide the window along each "
    "sentence by itself."
)
def crosses_sentences(corpus, n):
    return tally(windows_of([tokenise(" ".join(corpus))], n))


@train.mistake("Every count is 1: you set it where you should add 1 to what is there.")
def counts_overwritten(corpus, n):
    table = {}
    for *context, word in windows_of(map(tokenise, corpus), n):
        table.setdefault(tuple(context), {})[word] = 1
    return table


ROW_OVERWRITTEN = (
    "A context keeps only the last word that followed it. Give it a new dictionary only the first "
    "time that you meet it."
)


@train.mistake(ROW_OVERWRITTEN)
def row_overwritten(corpus, n):
    windows = windows_of(map(tokenise, corpus), n)
    return {tuple(context): {word: 1} for *context, word in windows}


@train.mistake(ROW_OVERWRITTEN)
def row_overwritten_with_its_count(corpus, n):
    table = {}
    for *context, word in windows_of(map(tokenise, corpus), n):
        table[tuple(context)] = {word: table.get(tuple(context), {}).get(word, 0) + 1}
    return table


@train.mistake("Each sentence's counts replace those of the sentences before it. Add them up.")
def sentences_overwrite(corpus, n):
    table = {}
    for sentence in corpus:
        table.update(tally(windows_of([tokenise(sentence)], n)))
    return table


@train.mistake(
    "Your contexts have n words. An n-gram is n - 1 words of context, and the next word."
)
def context_of_n_words(corpus, n):
    return tally(windows_of(map(tokenise, corpus), n + 1))


@train.mistake("Only the first sentence is counted. Is your `return` inside the loop?")
def return_inside_the_loop(corpus, n):
    for sentence in corpus:
        return tally(windows_of([tokenise(sentence)], n))


@train.mistake("split() keeps capitals and punctuation. Take the words from tokenise.")
def split_for_tokenise(corpus, n):
    return tally(windows_of([sentence.split() for sentence in corpus], n))


@train.mistake("split() leaves punctuation stuck to words. Take the words from tokenise.")
def lower_and_split(corpus, n):
    return tally(windows_of([sentence.lower().split() for sentence in corpus], n))


@train.mistake("A context is a tuple of words, and not a string: use tuple(...) as the key.")
def contexts_as_strings(corpus, n):
    table = tally(windows_of(map(tokenise, corpus), n))
    return {" ".join(context): counts for context, counts in table.items()}


@train.style
def with_counters(corpus, n):
    from collections import Counter, defaultdict

    table = defaultdict(Counter)
    for words in map(tokenise, corpus):
        for window in zip(*(words[i:] for i in range(n)), strict=False):
            table[window[:-1]][window[-1]] += 1
    return table


@train.style
def looking_back(corpus, n):
    from collections import defaultdict

    table = defaultdict(lambda: defaultdict(float))
    for words in map(tokenise, reversed(corpus)):
        for end in range(n - 1, len(words)):
            table[tuple(words[end - n + 1 : end])][words[end]] += 1
    return table

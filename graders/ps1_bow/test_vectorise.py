"""bow_vectorise: from documents to rows of counts."""

import numpy as np

from bigrade.checks import Close, Exercise
from graders.inputs import distinct_words, punctuated, texts
from reference.bow import bow_vectorise, tokenise

vectorise = Exercise(
    bow_vectorise,
    examples=[
        (["tea cake"],),
        (["no no yes"],),
        (["tea", "cake"],),
        (["cat", "cattle"],),
        (["Yes, yes!"],),
        (["tea", "", "tea"],),
        (["a b", "b c"],),
        (["l'été l'été"],),
        (["one two three four five six seven"],),
    ],
)


@vectorise.check(weight=2)
def test_vocabulary(student, rng):
    """Each word of a document gets a column, in sorted order."""
    ordered = [sorted(distinct_words(rng, count)) for count in (3, 5, 8)]
    student.agrees_on([([" ".join(words[1:] + words[:1])],) for words in ordered])


@vectorise.check(weight=2)
def test_rows(student, rng):
    """Each document gets a row of its own, with zeros for the words that it lacks."""
    corpora = [("a b", "c"), ("a b c", "c d", "e a"), ("a", "b", "a b", "c", "b c")]
    student.agrees_on([(texts(rng, *patterns),) for patterns in corpora])


@vectorise.check(weight=1)
def test_repeats(student, rng):
    """A repeated word is counted each time."""
    corpora = [("a a",), ("a b a c a b",), ("a b b", "b a a a a c"), ("a " * 300 + "b",)]
    student.agrees_on([(texts(rng, *patterns),) for patterns in corpora])


@vectorise.check(weight=1)
def test_whole_words(student, rng):
    """Only whole words count, as tokenise gives them: in any case, punctuation or script."""
    a, b = distinct_words(rng, 2)
    within_words = [f"{a} {a}s {a[0]}", f"{b}{a} {b} {rng.integers(99)}"]
    student.agrees_on([(docs,) for docs in [within_words, *punctuated(rng)]])


@vectorise.check(weight=1)
def test_every_document_keeps_its_row(student, rng):
    """A document keeps its row even if it has no words, or is the same as another."""
    a, b = texts(rng, "a b", "c")
    student.agrees_on([([a, "", b],), (["?!", a],), ([b, " "],), ([a, b, a],)])


@vectorise.mistake("Your rows say whether a word occurs. They should say how many times.")
def presence_for_counts(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[int(word in tokenise(doc)) for word in vocab] for doc in docs]


class InAnyOrder:
    """Compares each word's column, wherever it stands: the order of a set cannot be foreseen."""

    def canonical(self, value):
        try:
            vocab, vectors = value
            columns = zip(vocab, np.array(vectors, dtype=float).T.tolist(), strict=True)
            return sorted(columns)
        except (TypeError, ValueError, OverflowError):
            return None

    def difference(self, expected, actual):
        return Close().difference(self.canonical(expected), self.canonical(actual))


@vectorise.mistake(
    "Your columns are not in sorted order. Sort the vocabulary before you count.", InAnyOrder()
)
def unsorted_vocabulary(docs):
    vocab = list(dict.fromkeys(word for doc in docs for word in tokenise(doc)))
    return vocab, [[tokenise(doc).count(word) for word in vocab] for doc in docs]


@vectorise.mistake("A word has one column however often it occurs: collect the words in a set.")
def repeated_columns(docs):
    vocab = sorted(word for doc in docs for word in tokenise(doc))
    return vocab, [[tokenise(doc).count(word) for word in vocab] for doc in docs]


SHARED_ROW = (
    "All your rows are one and the same list, so a change to one shows in all. Neither [row] * n "
    "nor append(row) copies the row: make a new one for each document."
)


@vectorise.mistake(SHARED_ROW)
def shared_row(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    vectors = [[0] * len(vocab)] * len(docs)
    for i, doc in enumerate(docs):
        for word in tokenise(doc):
            vectors[i][vocab.index(word)] += 1
    return vocab, vectors


@vectorise.mistake(SHARED_ROW)
def shared_row_overwritten(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[tokenise(docs[-1]).count(word) for word in vocab]] * len(docs)


@vectorise.mistake(
    "Each row also holds the counts of the documents before it. Start every document from zeros."
)
def counts_carry_over(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    vectors, row = [], [0] * len(vocab)
    for doc in docs:
        for word in tokenise(doc):
            row[vocab.index(word)] += 1
        vectors.append(row.copy())
    return vocab, vectors


EARLY_RETURN = "Only the first document is counted. Is your `return` inside the loop?"


@vectorise.mistake(EARLY_RETURN)
def return_inside_the_loop(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    vectors = []
    for doc in docs:
        vectors.append([tokenise(doc).count(word) for word in vocab])
        return vocab, vectors


@vectorise.mistake(EARLY_RETURN)
def return_with_rows_unfilled(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    vectors = np.zeros((len(docs), len(vocab)))
    vectors[0] = [tokenise(docs[0]).count(word) for word in vocab]
    return vocab, vectors


@vectorise.mistake(EARLY_RETURN)
def return_with_one_vocabulary(docs):
    vocab = sorted(set(tokenise(docs[0])))
    return vocab, [[tokenise(docs[0]).count(word) for word in vocab]]


SUBSTRINGS = (
    "A string's count() also finds a word inside longer ones: 'cat' in 'cattle'. "
    "Count in the list that tokenise gives."
)


@vectorise.mistake(SUBSTRINGS)
def substrings(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[doc.lower().count(word) for word in vocab] for doc in docs]


@vectorise.mistake(SUBSTRINGS)
def substrings_of_joined_words(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[" ".join(tokenise(doc)).count(word) for word in vocab] for doc in docs]


@vectorise.mistake(
    "You count in the raw text, where 'cat' is found in 'cattle' and missed in 'Cat'. "
    "Count in the list that tokenise gives."
)
def substrings_of_the_raw_text(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[doc.count(word) for word in vocab] for doc in docs]


@vectorise.mistake("split() keeps capitals and punctuation. Take the words from tokenise.")
def split_for_tokenise(docs):
    vocab = sorted({word for doc in docs for word in doc.split()})
    return vocab, [[doc.split().count(word) for word in vocab] for doc in docs]


@vectorise.mistake("split() leaves punctuation stuck to words. Take the words from tokenise.")
def lower_and_split(docs):
    vocab = sorted({word for doc in docs for word in doc.lower().split()})
    return vocab, [[doc.lower().split().count(word) for word in vocab] for doc in docs]


@vectorise.mistake("Your matrix is transposed: a row is a document, and a column is a word.")
def transposed(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, [[tokenise(doc).count(word) for doc in docs] for word in vocab]


@vectorise.mistake(
    "A document without words still needs its row of zeros, so that row i stays document i."
)
def empty_documents_dropped(docs):
    tokenised = [tokenise(doc) for doc in docs if tokenise(doc)]
    vocab = sorted({word for words in tokenised for word in words})
    return vocab, [[words.count(word) for word in vocab] for words in tokenised]


@vectorise.style
def with_counters(docs):
    from collections import Counter

    bags = [Counter(tokenise(doc)) for doc in docs]
    vocab = tuple(sorted(sum(bags, Counter())))
    return [vocab, [tuple(bag[word] for word in vocab) for bag in bags]]


@vectorise.style
def with_arrays(docs):
    vocab = np.unique(tokenise(" ".join(docs)))
    rows = [[tokenise(doc).count(word) for word in vocab] for doc in docs]
    return vocab, np.array(rows, dtype=np.float32)


@vectorise.style
def with_a_generator(docs):
    vocab = sorted({word for doc in docs for word in tokenise(doc)})
    return vocab, (np.array([tokenise(doc).count(word) for word in vocab]) for doc in docs)

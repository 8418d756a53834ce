"""The widgets of this lesson. They draw what your functions return."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np

from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import CannotShow, figures, heat_map, token_strip
from bigrade.widgets.plots import point_map
from bigrade.widgets.reading import Misshapen, items, numbers, texts
from bigrade.widgets.source import Task

MOST_WORDS = 20
WIDTH, WINDOW, RATE = 8, 2, 0.08
STOPS = [0, 400, 800, 1500, 3000, 6000]  # the steps of training at which the map is drawn
KINDS = [  # only to colour the map: training never sees them
    "cat dog fox goat rabbit",
    "baker doctor farmer teacher",
    "bread cheese rice soup",
    "tea coffee milk juice",
    "market village station school",
    "bus train boat tram",
    "red blue green yellow",
    "monday tuesday friday sunday",
]


def read_pairs(result, tokens, window):
    wanted = "(center, context) pairs of the sentence's words"
    result = result.elements() if isinstance(result, Counter) else result
    pairs = [tuple(texts(pair, wanted, 2)) for pair in items(result, wanted)]
    for pair in pairs:
        if not set(pair) <= set(tokens):
            raise Misshapen(pair, wanted)
    return pairs


def read_tables(result, centers, *_):
    tables = items(result, "a pair (center_vectors, context_vectors)", 2)
    return [numbers(table, *centers.shape) for table in tables]


PAIRS = Task("skipgram_pairs", read_pairs)
STEP = Task("skipgram_step", read_tables)
NEAREST = Task("nearest_neighbours", lambda words, *_: texts(words, "a list of words"))

SENTENCES = {
    "All different": {
        "sentence": "old foxes never cross frozen rivers alone",
        "at": 2,
        "window": 1,
    },
    "A word repeats": {"sentence": "it was very very cold", "at": 2, "window": 0},
}


@widget("The centre word and its window", SENTENCES)
def centre_word(page):
    with page.row():
        tokens = page.text("sentence", "Sentence").lower().split()
        window = page.choice("window", "Window", [1, 2, 3, 4])
    if not 0 < len(tokens) <= MOST_WORDS:
        raise CannotShow(f"Type from 1 to {MOST_WORDS} words.")
    at = page.stepper("at", "Centre", tokens)

    # Two equal words cannot be told apart in a pair, so the strip pairs up positions instead.
    by_position = page.call(PAIRS, [str(i) for i in range(len(tokens))], window)
    partners = [int(context) for center, context in by_position if center == str(at)]
    title = "The centre is ringed, and the positions paired with it are shaded. Click a word."
    page.show(token_strip(tokens, title=title, current=at, lit=partners, pick="at"))

    pairs = Counter(page.call(PAIRS, tokens, window))
    vocab, word = list(dict.fromkeys(tokens)), tokens[at]
    own = [f"({center}, {context})" for center, context in pairs.elements() if center == word]
    with page.row():
        page.show(
            heat_map(
                [[pairs[center, context] for context in vocab] for center in vocab],
                vocab,
                vocab,
                title="Every pair: the centre is the row, and the context is the column",
                selected=vocab.index(word),
            )
        )
        with page.section():
            page.show(
                token_strip(own[:40], title=f"Pairs with “{word}” at the centre"),
                figures(("Pairs in the sentence", str(pairs.total()))),
            )


def read_corpus():
    lines = Path(__file__).with_name("corpus.txt").read_text(encoding="utf-8").splitlines()
    sentences = [line.split() for line in lines]
    return sentences, sorted({word for words in sentences for word in words})


def train(skipgram_pairs, skipgram_step):
    """The centre vectors at each of STOPS."""
    sentences, vocab = read_corpus()
    pairs = sorted(pair for words in sentences for pair in skipgram_pairs(words, WINDOW))
    rng = np.random.RandomState(0)  # unlike default_rng, the same in every version of numpy
    centers, contexts = rng.normal(0, 0.1, (2, len(vocab), WIDTH))
    rows = [(vocab.index(center), vocab.index(context)) for center, context in pairs]
    rng.shuffle(rows)
    snapshots = []
    for step in range(STOPS[-1] + 1):
        if step in STOPS:
            snapshots.append(centers.round(2))
        if rows:
            centers, contexts = skipgram_step(centers, contexts, *rows[step % len(rows)], RATE)
    return snapshots


@lru_cache(maxsize=len(STOPS))
def flatten(vectors):
    """Points in the plane that keep close vectors close: a small cousin of t-SNE."""
    vectors = np.array(vectors)
    apart = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    reach = np.quantile(apart, 0.06, axis=1) + 1e-9
    pull = np.exp(-(apart**2) / np.outer(reach, reach)) - np.eye(len(apart)) + 1e-12
    points = vectors[:, :2] / (abs(vectors).max() + 1e-9)
    for _ in range(250):
        gaps = points[:, None] - points
        near = 1 / (1 + (gaps**2).sum(axis=2))
        force = (pull / pull.sum() - near / near.sum()) * near
        points = points - 40 * np.einsum("ij,ijk->ik", force, gaps)
    return points


@widget("A map of word vectors", {"Trained": {"stop": -1}})
def word_map(page):
    _, vocab = read_corpus()
    stop = page.stepper("stop", "Training steps", [f"{steps:,}" for steps in STOPS])
    at = page.picked("word", len(vocab), first=vocab.index("cat"))
    vectors = np.array(page.compute(train, [PAIRS, STEP])[stop], dtype=float)
    if not (abs(vectors) < 1e6).all():
        raise CannotShow(
            f"By step {STOPS[stop]:,} the vectors have blown up: they are huge, or NaN. "
            "Step back to see it start. Does each step make its pair more likely?"
        )
    nearest = []
    with page.section():
        nearest = page.call(NEAREST, vocab[at], vocab, vectors, 3)[:10]
        page.show(token_strip(nearest, title=f"Nearest to “{vocab[at]}”", lit=range(10)))
    page.show(
        point_map(
            flatten(tuple(map(tuple, vectors))),
            vocab,
            title=f"{WIDTH} dimensions, flattened so that neighbours stay close. Click a word.",
            selected=at,
            groups=[kind.split() for kind in KINDS],
            linked=[i for i, word in enumerate(vocab) if word in nearest],
            pick="word",
        )
    )
    page.note("Play the training from the start. The colours are ours: the model is told no kinds.")

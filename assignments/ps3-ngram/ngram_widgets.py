"""The widget of this lesson. It draws what your functions return."""

import re

import numpy as np
from tokeniser import tokenise

from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import CannotShow, bars, figures, heat_map, short, token_strip
from bigrade.widgets.reading import Misshapen, entries, number, texts
from bigrade.widgets.source import Task

MOST_WORDS = 60


def read_row(row, *_):
    wanted = "a mapping {word: number}"
    return {texts([word], wanted)[0]: number(value) for word, value in entries(row, wanted)}


def read_table(table, corpus, n):
    rows = entries(table, "a mapping {context: {word: count}}")
    for context, _ in rows:
        if not isinstance(context, tuple):
            raise Misshapen(context, "a tuple of words as each context")
    return {tuple(texts(context, "words as a context")): read_row(row) for context, row in rows}


TRAIN = Task("train_ngram", read_table)
PREDICT = Task("predict_next", read_row)

EXAMPLES = {
    "Rowing": {"text": "We row the boat. We row the race. They sail the boat.", "n": 1, "read": 1},
    "Echoes": {"text": "So it goes and so it ends. So be it.", "n": 2, "read": 2},
}


@widget("A window on the text", EXAMPLES)
def window(page):
    with page.row():
        text = page.text("text", "A few short sentences")
        n = page.choice("n", "n", [1, 2, 3, 4])
    sentences = [words for part in re.split(r"[.!?。]", text) if (words := tokenise(part))]
    places = [(s, w) for s, words in enumerate(sentences) for w in range(len(words))]
    if not 0 < len(places) <= MOST_WORDS:
        raise CannotShow(f"Type from 1 to {MOST_WORDS} words.")
    at = page.stepper("read", "Latest word", [sentences[s][w] for s, w in places])

    def text_up_to(place):
        s, w = places[place]
        return [" ".join(words) for words in [*sentences[:s], sentences[s][: w + 1]]]

    s, w = places[at]
    with page.row():
        for other, words in enumerate(sentences):
            read = sum(place[0] == other for place in places[: at + 1])
            page.show(
                token_strip(
                    words,
                    current=w if other == s else None,
                    lit=range(read)[-n:] if other == s else (),
                    faded=range(read, len(words)),
                )
            )

    table = page.call(TRAIN, text_up_to(at), n)
    before = page.call(TRAIN, text_up_to(at - 1), n) if at else {}
    whole = page.call(TRAIN, text_up_to(-1), n)  # so that rows and columns keep their places
    contexts = sorted({*whole, *table})
    words = sorted({word for each in (whole, table) for row in each.values() for word in row})

    def grid(table):
        return np.array([[table.get(c, {}).get(word, 0) for word in words] for c in contexts])

    counts = grid(table)
    with page.row():
        with page.section():
            if not contexts:
                raise CannotShow(f"The table is empty. Has any sentence as many as {n} words?")
            page.show(
                heat_map(
                    counts,
                    [" ".join(context) or "( )" for context in contexts],
                    words,
                    title="How often each word (column) has followed each context (row)",
                    top=grid(whole).max(initial=0),
                    lit=counts != grid(before),
                )
            )
        with page.section():
            page.show(figures((f"{n}-grams counted", short(counts.sum()))))
            show_prediction(page, text_up_to(at), tuple(sentences[s][: w + 1]), n)


def show_prediction(page, corpus, context, n):
    models = [page.call(TRAIN, corpus, size) for size in range(1, n + 1)]
    ranked = sorted(page.call(PREDICT, models, context).items(), key=lambda each: -each[1])
    words, chances = [word for word, _ in ranked], [chance for _, chance in ranked]
    title = f"After “{' '.join(context)}”, backing off if need be. Sum: {sum(chances):.2f}"
    page.show(bars(chances[:10], words[:10], title=title, top=1))

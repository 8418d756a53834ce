"""The widget of this lesson. It draws what your functions return."""

import zlib

import numpy as np

from bigrade.widgets import pictures
from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import CannotShow, bars, token_strip
from bigrade.widgets.reading import items, numbers
from bigrade.widgets.source import Task

MOST_WORDS = 12

# Made-up embeddings: a column for each kind of word, and two that differ from word to word.
KINDS = {
    "animal": "cat dog fox hen owl bird mouse goat horse fish",
    "thing": "ball bone barn milk river tree book house moon corn",
    "action": "chased saw ate found heard caught likes sees ran slept hid was is",
    "quality": "the a an red old small big hungry quick lazy sleepy",
    "pronoun": "it he she they him her them",
}
COLUMNS = [*KINDS, "other 1", "other 2"]


def embed(word):
    kind = [2.0 * (word in members.split()) for members in KINDS.values()]
    angle = np.radians(zlib.crc32(word.encode()) % 360)
    size = 1 if any(kind) else 2
    return np.round([*kind, size * np.cos(angle), size * np.sin(angle)], 1)


# Made-up projections. A query says what its word looks for, and a key what its word is.
#                animal thing action
W_Q = np.array(
    [
        [0.0, 0.0, 1.2],  # an animal looks for what it does,
        [0.0, 0.0, 1.0],  # and a thing for what is done to it;
        [1.1, 0.9, 0.0],  # an action looks for who and what;
        [0.9, 0.9, 0.0],  # a quality for something to describe;
        [1.6, 0.3, 0.0],  # a pronoun for whom it stands for.
        [0.4, 0.0, -0.2],
        [0.0, 0.4, 0.2],
    ]
)
W_K = np.vstack([np.eye(5, 3), [[0.2, 0.0, 0.0], [0.0, 0.2, 0.1]]])
SAME = np.eye(len(COLUMNS))
PROJECTIONS = {"Q = K = V = X": (SAME, SAME, SAME), "With projections": (W_Q, W_K, SAME[:, :5])}


def read_result(result, X, W_q, W_k, W_v):
    output, weights = items(result, "a pair (output, weights)", 2)
    return numbers(output, len(X), W_v.shape[1]), numbers(weights, len(X), len(X))


MASKS = {
    "Every token": Task("attention", read_result),
    "No later token": Task("causal_attention", read_result),
}
EXAMPLES = {
    "A pronoun": {"sentence": "the hungry fox ate corn it found"},
    "Two animals": {"sentence": "a small dog chased a lazy cat"},
}


@widget("Who attends to whom", EXAMPLES)
def heat_map(page):
    tokens = page.text("sentence", "Sentence").lower().split()
    with page.row():
        mode = page.choice("projections", "Queries, keys and values", list(PROJECTIONS))
        task = MASKS[page.choice("mask", "A query sees", list(MASKS))]
    if not 0 < len(tokens) <= MOST_WORDS:
        raise CannotShow(f"Type from 1 to {MOST_WORDS} words.")
    at = page.stepper("query", "Query", tokens)
    X = np.array([embed(token) for token in tokens])
    output, weights = page.call(task, X, *PROJECTIONS[mode])

    title = f"Where “{tokens[at]}” looks. Its weights sum to {weights[at].sum():.2f}."
    page.show(token_strip(tokens, title=title, current=at, shades=weights[at], pick="query"))
    with page.row():
        page.show(
            pictures.heat_map(
                weights,
                tokens,
                tokens,
                title="A row for each query, and a column for each key",
                tip=lambda i, j: f"“{tokens[i]}” gives “{tokens[j]}” {weights[i, j]:.3f}",
                hidden=np.arange(len(tokens))[:, None] > at,
                selected=at,
                pick="query",
            ),
            bars(output[at], COLUMNS, title=f"The output for “{tokens[at]}”: a blend", top=2),
        )
    if mode == "With projections":
        page.note("W_q and W_k are made up: actions look for nouns, and pronouns for animals.")
    else:
        page.note("With no projections a word can only look for words like itself.")
    if unknown := [token for token, x in zip(tokens, X, strict=True) if not x[: len(KINDS)].any()]:
        page.note(f"Not in this toy's dictionary, so of no kind: {', '.join(unknown)}.")

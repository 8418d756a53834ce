"""The widgets of this lesson. They draw what your functions return."""

import random
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import CannotShow, bars, figures, heat_map, ruler, short, token_strip
from bigrade.widgets.reading import Misshapen, numbers
from bigrade.widgets.source import Task

ALPHABET = "·" + ascii_lowercase


def read_name(name, probs, draws):
    if not isinstance(name, str) or not set(name) <= set(ALPHABET):
        raise Misshapen(name, "a string of the letters a to z")
    return str(name)


COUNT = Task("count_bigrams", lambda counts, names: numbers(counts, 27, 27))
NORMALISE = Task("row_probabilities", lambda probs, *_: numbers(probs, 27, 27))
SAMPLE = Task("sample_name", read_name)

NAMES = {
    "Five names": {
        "names": "hannah nolan naomi leonard ananda",
        "read": -1,
        "row": 14,
        "smoothing": 0,
    },
    "Look-alikes": {"names": "lilly billy willa", "read": 0, "row": 12, "smoothing": 1},
}


@widget("Counting bigrams", NAMES)
def counting(page):
    names = page.text("names", "Names, with spaces between them").lower().replace(",", " ").split()
    if not names:
        raise CannotShow("Type a name or two.")
    if strangers := sorted(set("".join(names)) - set(ascii_lowercase)):
        raise CannotShow(f"This model knows only the letters a to z, and not “{strangers[0]}”.")
    last = page.stepper("read", "Latest name", names)
    counts = page.call(COUNT, names[: last + 1])
    before = page.call(COUNT, names[:last]) if last else 0
    row, probs = int(page.values["row"]), None

    def describe(i, j):
        said = f"“{ALPHABET[i]}{ALPHABET[j]}”: count {short(counts[i, j])}"
        if probs is None:
            return said
        return f"{said}, P({ALPHABET[j]} | {ALPHABET[i]}) = {probs[i, j]:.3f}"

    with page.row():
        page.show(
            token_strip(f"·{names[last]}·", title="The latest name, between its markers"),
            figures(("Names", str(last + 1)), ("Bigrams", short(counts.sum()))),
        )
    with page.row():
        table = page.section()  # filled last: its tips use the probabilities, if there are any
        with page.section():
            probs = page.call(NORMALISE, counts, page.slider("smoothing", "Smoothing", 0, 2, 0.1))
            title = f"Row {ALPHABET[row]}: P(next | {ALPHABET[row]}). Sum: {probs[row].sum():.2f}"
            page.show(bars(probs[row], ALPHABET, title=title))
            if spoilt := [ALPHABET[i] for i in np.flatnonzero(~np.isfinite(probs).all(axis=1))]:
                page.note(f"These rows hold NaN or infinity: {' '.join(spoilt)}")
        with table:
            page.show(
                heat_map(
                    counts,
                    ALPHABET,
                    ALPHABET,
                    title="Row, then column. The latest name's cells are ringed. Click a row.",
                    tip=describe,
                    lit=counts != before,
                    selected=row,
                    pick="row",
                    dense=True,
                )
            )


def real_model(count_bigrams, row_probabilities):
    names = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").split()
    return row_probabilities(count_bigrams(names), 0)


DRAWS = {
    "A likely name": {"draws": "0.6 0.45 0.75 0.6 0.35 0.1"},
    "A stranger one": {"draws": "0.99 0.93 0.55 0.9 0.3 0.67 0.5 0.02"},
}


@widget("Sampling a name", DRAWS)
def sampling(page):
    with page.row():
        draws = page.numbers("draws", "Draws, each from 0 up to 1", most=30)
        fresh = " ".join(f"{random.randrange(100) / 100:g}" for _ in range(14))
        page.button("Roll new draws", draws=fresh, draw=0)
    if not all(0 <= draw < 1 for draw in draws):
        raise CannotShow("Each draw must be at least 0 and less than 1.")
    probs = np.array(page.compute(real_model, [COUNT, NORMALISE]), dtype=float)

    # The name after each draw. The draw that adds nothing to it has picked the marker.
    growth = [""]
    for used in range(1, len(draws) + 1):
        growth.append(page.call(SAMPLE, probs, draws[:used]))
        if growth[-1] == growth[-2]:
            break
    at = page.stepper("draw", "Draw", [f"{n} of {len(growth) - 1}" for n in range(1, len(growth))])
    before, name = growth[at : at + 2]
    ended = name == before
    last, picked = ("·" + before)[-1], "·" if ended else name[-1:]
    shown = "·" + name + "·" * ended
    page.show(
        ruler(
            probs[ALPHABET.index(last)],
            ALPHABET,
            draws[at],
            title=f"Row {last} of the model of real names, end to end: P(next | {last})",
            lit=picked,
        ),
        token_strip(shown, title="The name so far", current=len(shown) - 1),
    )
    outcome = f"The name is “{name}”." if ended else f"The next draw uses row {picked}."
    if not ended and at == len(draws) - 1:
        outcome = f"The draws have run out, so the name is “{name}”."
    page.note(f"The draw {draws[at]:g} picked {picked}. {outcome}")

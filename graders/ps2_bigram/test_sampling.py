"""sample_name: from draws to a name."""

import numpy as np

from bigrade.checks import Exercise
from graders.ps2_bigram.models import EXAMPLE, cells, dense_model, marked, names_like, sparse_model
from reference.bigram import ALPHABET, INDEX, MARKER, sample_name

sampling = Exercise(
    sample_name,
    examples=[
        (EXAMPLE, [0.5, 0.1]),
        (EXAMPLE, [0.9, 0.9, 0.7, 0.1]),
        (EXAMPLE, [0.5, 0.1, 0.9]),
        (EXAMPLE, [0.5, 0.5]),
        (EXAMPLE, [0.0, 0.25, 0.1]),
    ],
)


def spelling(probs, text, depth=0.5):
    """The draws that spell `text`, each `depth` of the way into its character's stretch."""
    return [float(probs[i, :j].sum() + depth * probs[i, j]) for i, j in cells(text)]


@sampling.check(weight=3)
def test_running_sums(student, rng):
    """Each draw picks a character by the running sums in the row of the last one."""
    probs, (first, second) = dense_model(rng), names_like(rng, "01", "23345")
    depths = [(first, 0.5), (second, 0.1), (f"z{first}az", 0.9)]
    student.agrees_on([(probs, spelling(probs, marked(name), depth)) for name, depth in depths])


@sampling.check
def test_stops_at_the_marker(student, rng):
    """The name ends at the first marker, however many draws are left."""
    probs, (first, second) = dense_model(rng), names_like(rng, "012", "34")
    texts = [marked(first) + second + MARKER, MARKER + marked(second)]
    student.agrees_on([(probs, spelling(probs, text)) for text in texts])


@sampling.check
def test_draws_run_out(student, rng):
    """When the draws run out, the letters so far are the name."""
    probs, (name,) = dense_model(rng), names_like(rng, "0123456789" * 4)
    student.agrees_on([(probs, spelling(probs, MARKER + name)), (probs, [])])


@sampling.check
def test_strictly_above(student, rng):
    """A running sum that only equals the draw does not exceed it, even at a draw of 0."""
    names = names_like(rng, "012", "3404")
    probs = sparse_model(rng, ["a" + names[0], names[1]])
    texts = [marked("a" + names[0]), marked(names[1])]
    student.agrees_on([(probs, spelling(probs, text, depth=0)) for text in texts])
    # Any probability above 0 exceeds a draw of 0, so the comparison allows no tolerance.
    probs = dense_model(rng)
    probs[0] = np.eye(27)[26]
    probs[0, rng.integers(2, 26)] = 1e-18
    student.agrees_on([(probs, [0.0])])


def pick(row, draw):
    return ALPHABET[np.argmax(np.cumsum(row) > draw)]


def walk(draws, step):
    """Everything that `step(row's index, draw)` picks, markers included."""
    text = MARKER
    for draw in draws:
        text += step(INDEX[text[-1]], draw)
    return text[1:]


@sampling.mistake(
    "A running sum must exceed the draw, and yours may also equal it, which can pick a character "
    'of probability 0. Compare with >, or give searchsorted side="right".'
)
def at_or_above(probs, draws):
    text = walk(draws, lambda i, draw: ALPHABET[np.argmax(np.cumsum(probs[i]) >= draw)])
    return text.split(MARKER)[0]


@sampling.mistake(
    "You compare the draw with single probabilities. Use their running sum, np.cumsum."
)
def no_running_sum(probs, draws):
    return walk(draws, lambda i, draw: ALPHABET[np.argmax(probs[i] > draw)]).split(MARKER)[0]


@sampling.mistake(
    "You always take the likeliest character, whatever the draw. Let the draw choose."
)
def greedy(probs, draws):
    return walk(draws, lambda i, _: ALPHABET[np.argmax(probs[i])]).split(MARKER)[0]


@sampling.mistake("Every draw uses the marker's row. Move to the row of the character just picked.")
def stays_in_the_first_row(probs, draws):
    return walk(draws, lambda _, draw: pick(probs[0], draw)).split(MARKER)[0]


@sampling.mistake("You sample from a column. What follows character i is in the row probs[i].")
def from_a_column(probs, draws):
    return walk(draws, lambda i, draw: pick(probs[:, i], draw)).split(MARKER)[0]


@sampling.mistake("The end marker is no part of the name. Stop before you add it.")
def marker_kept(probs, draws):
    name, marker, _ = walk(draws, lambda i, draw: pick(probs[i], draw)).partition(MARKER)
    return name + marker


@sampling.mistake("You go on after the marker. It ends the name: leave the other draws unused.")
def goes_past_the_marker(probs, draws):
    return walk(draws, lambda i, draw: pick(probs[i], draw)).replace(MARKER, "")


@sampling.mistake("When the draws run out you return nothing. Return the name after the loop too.")
def nothing_when_draws_run_out(probs, draws):
    name, marker, _ = walk(draws, lambda i, draw: pick(probs[i], draw)).partition(MARKER)
    if marker:
        return name


@sampling.style
def with_searchsorted_in_float32(probs, draws):
    sums, path = probs.astype(np.float32).cumsum(axis=1), [0]
    for draw in draws:
        path.append(np.searchsorted(sums[path[-1]], draw, side="right"))
        if not path[-1]:
            break
    return "".join(ALPHABET[i] for i in path if i)


@sampling.style
def by_subtraction(probs, draws):
    name, row = "", probs[0]
    for draw in draws:
        j = 0
        while draw >= row[j]:
            draw, j = draw - row[j], j + 1
        if j == 0:
            return name
        name, row = name + ALPHABET[j], probs[j]
    return name

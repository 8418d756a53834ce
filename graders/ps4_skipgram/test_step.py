"""skipgram_step: learning from one pair."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, eighths, values
from reference.skipgram import context_probabilities, skipgram_step

step = Exercise(
    skipgram_step,
    compare=CLOSE,
    examples=[
        (np.array([[1.0], [2.0]]), np.array([[1.0], [-1.0]]), 0, 1, 0.5),
        (np.array([[1.0, 0], [0, 1], [1, 2]]), np.array([[0.0, 1], [1, 0], [1, -1]]), 2, 2, 0.1),
    ],
)


def training_case(rng, words, d, same_word=False):
    """Arguments whose gradient is far from zero: the observed word is the least expected."""
    V, U = values(rng, words, d), values(rng, words, d)
    center, other = rng.choice(words, 2, replace=False).tolist()
    context = center if same_word else other
    U[context] = -1.5 * np.sign(V[center])
    return V, U, center, context, round(rng.uniform(0.2, 0.7), 2)


@step.check(weight=2)
def test_centre_moves(student, rng):
    """From a zero centre vector, only that vector moves: towards the observed word's."""
    cases = [training_case(rng, words, d) for words, d in [(3, 2), (4, 3), (2, 4)]]
    for V, _, center, _, _ in cases:
        V[center] = 0
    student.agrees_on(cases)


@step.check(weight=2)
def test_contexts_move(student, rng):
    """From zero context vectors, the observed word's moves towards the centre, the rest away."""
    cases = [training_case(rng, words, d) for words, d in [(3, 2), (4, 3), (2, 4)]]
    student.agrees_on([(V, np.zeros_like(U), *rest) for V, U, *rest in cases])


@step.check(weight=3)
def test_both_move(student, rng):
    """Both gradients are taken at the old values."""
    student.agrees_on([training_case(rng, words, d) for words, d in [(5, 2), (3, 3), (3, 4)]])


@step.check(weight=1)
def test_own_context(student, rng):
    """A word can be its own context."""
    student.agrees_on([training_case(rng, words, 3, same_word=True) for words in (2, 4)])


@step.check(weight=2)
def test_new_arrays(student, rng):
    """The step returns new arrays and leaves its arguments as they were."""
    student.agrees_on([training_case(rng, words, 2) for words in (3, 4)], unchanged=True)


@step.check(weight=1)
def test_large_scores(student, rng):
    """Dot products near 1000 or -1000 still give a finite step."""
    # The centre's first entry is a power of two, so float32 holds every score exactly.
    V = np.array([[32.0, 1.0], [0.5, -1.0], [1.0, 2.0]])
    tables = [np.column_stack([np.full(3, size), eighths(rng, 3)]) for size in (32.0, -32.0)]
    student.agrees_on([(V, U, 0, int(U[:, 1].argmin()), 0.125) for U in tables])


def prediction_error(v, context_vectors, context):
    return np.eye(len(context_vectors))[context] - context_probabilities(v, context_vectors)


@step.mistake(
    "This step makes the observed word less likely. We climb log P, so add lr times the gradient, "
    "with the error taken as y - p."
)
def descent(center_vectors, context_vectors, center, context, lr):
    V, v = center_vectors.copy(), center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    V[center] -= lr * error @ context_vectors
    return V, context_vectors - lr * np.outer(error, v)


MOVED_CENTRE = (
    "The context update uses the centre vector after it has moved. Work out both gradients before "
    "you change anything, and remember that a row of an array is a view, not a copy."
)


@step.mistake(MOVED_CENTRE)
def centre_moved_first(center_vectors, context_vectors, center, context, lr):
    V = center_vectors.copy()
    error = prediction_error(V[center], context_vectors, context)
    V[center] += lr * error @ context_vectors
    return V, context_vectors + lr * np.outer(error, V[center])


@step.mistake(MOVED_CENTRE)
def centre_moved_first_in_place(center_vectors, context_vectors, center, context, lr):
    v = center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    v += lr * error @ context_vectors
    return center_vectors, context_vectors + lr * np.outer(error, v)


@step.mistake(MOVED_CENTRE)
def predicts_again_from_the_new_centre(center_vectors, context_vectors, center, context, lr):
    V, U = center_vectors.copy(), context_vectors
    V[center] += lr * prediction_error(V[center], U, context) @ U
    return V, U + lr * np.outer(prediction_error(V[center], U, context), V[center])


MOVED_CONTEXTS = (
    "The centre update uses the context vectors after they have moved. Work out both gradients "
    "before you change anything."
)


@step.mistake(MOVED_CONTEXTS)
def contexts_moved_first(center_vectors, context_vectors, center, context, lr):
    V = center_vectors.copy()
    error = prediction_error(V[center], context_vectors, context)
    U = context_vectors + lr * np.outer(error, V[center])
    V[center] += lr * error @ U
    return V, U


@step.mistake(MOVED_CONTEXTS)
def contexts_moved_first_in_place(center_vectors, context_vectors, center, context, lr):
    error = prediction_error(center_vectors[center], context_vectors, context)
    context_vectors += lr * np.outer(error, center_vectors[center])
    center_vectors[center] += lr * error @ context_vectors
    return center_vectors, context_vectors


@step.mistake(MOVED_CONTEXTS)
def predicts_again_from_the_new_contexts(center_vectors, context_vectors, center, context, lr):
    V, v = center_vectors.copy(), center_vectors[center]
    U = context_vectors + lr * np.outer(prediction_error(v, context_vectors, context), v)
    V[center] += lr * prediction_error(v, U, context) @ U
    return V, U


@step.mistake(
    "Every context vector moves, not only the observed word's: the others are in the softmax's "
    "denominator, so each is pushed away in proportion to its probability."
)
def one_context_moves(center_vectors, context_vectors, center, context, lr):
    V, U, v = center_vectors.copy(), context_vectors.copy(), center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    V[center] += lr * error @ context_vectors
    U[context] += lr * error[context] * v
    return V, U


@step.mistake("Of the centre vectors, only row `center` is in P(context | center). Move only it.")
def every_centre_moves(center_vectors, context_vectors, center, context, lr):
    v = center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    return center_vectors + lr * error @ context_vectors, context_vectors + lr * np.outer(error, v)


@step.mistake("The direction is right, but not the length: multiply both gradients by lr.")
def no_learning_rate(center_vectors, context_vectors, center, context, lr):
    V, v = center_vectors.copy(), center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    V[center] += error @ context_vectors
    return V, context_vectors + np.outer(error, v)


@step.mistake(
    "The values are right, but += changes the caller's array. Update a copy: center_vectors.copy()."
)
def centre_in_place(center_vectors, context_vectors, center, context, lr):
    v = center_vectors[center].copy()
    error = prediction_error(v, context_vectors, context)
    center_vectors[center] += lr * error @ context_vectors
    return center_vectors, context_vectors + lr * np.outer(error, v)


@step.mistake("Return the centre vectors first, then the context vectors.")
def tables_swapped(center_vectors, context_vectors, center, context, lr):
    V, v = center_vectors.copy(), center_vectors[center]
    error = prediction_error(v, context_vectors, context)
    V[center] += lr * error @ context_vectors
    return context_vectors + lr * np.outer(error, v), V


@step.style
def step_word_by_word(center_vectors, context_vectors, center, context, lr):
    V, U = center_vectors.tolist(), context_vectors.tolist()
    for word, p in enumerate(context_probabilities(center_vectors[center], context_vectors)):
        for j in range(len(V[center])):
            V[center][j] += lr * ((word == context) - p) * context_vectors[word][j]
            U[word][j] += lr * ((word == context) - p) * center_vectors[center][j]
    return [V, U]


@step.style
def step_down_the_loss_in_float32(center_vectors, context_vectors, center, context, lr):
    V, U = np.float32(center_vectors), np.float32(context_vectors)
    slope = np.float32(context_probabilities(V[center], U))
    slope[context] -= 1
    V[center], U = V[center] - lr * U.T @ slope, U - lr * slope[:, None] * V[center]
    return V, U

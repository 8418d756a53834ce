"""run_lstm: one cell, read along a sequence."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, HalfOfPair, values
from graders.ps5_lstm.cells import ONE_UNIT, TWO_UNITS, random_cell
from reference.lstm import lstm_step, run_lstm

run = Exercise(
    run_lstm,
    compare=CLOSE,
    examples=[
        (np.array([[1.0], [-1.0]]), np.array([0.5]), np.array([2.0]), ONE_UNIT),
        (np.array([[1.0], [0], [2]]), np.array([0.5, -0.5]), np.array([2.0, 1.0]), TWO_UNITS),
    ],
)


def run_case(rng, T, D, H):
    return values(rng, T, D), values(rng, H), 2 * values(rng, H), random_cell(rng, D, H)


@run.check(weight=1)
def test_one_input(student, rng):
    """One input gives one row of hs, and the cell state after it."""
    student.agrees_on([run_case(rng, 1, D, H) for D, H in [(3, 2), (2, 3)]])


@run.check(weight=1)
def test_from_zero(student, rng):
    """From zero states, hs has a row for each step, which starts from the step before."""
    cases = [run_case(rng, T, D, H) for T, D, H in [(2, 3, 1), (4, 1, 2)]]
    cases = [(xs, np.zeros_like(h), np.zeros_like(c), params) for xs, h, c, params in cases]
    student.agrees_on(cases, compare=HalfOfPair(0))


@run.check(weight=1)
def test_last_cell_state(student, rng):
    """The second result is the cell state after the last input."""
    student.agrees_on([run_case(rng, T, 1, 2) for T in (2, 4)], compare=HalfOfPair(1))


@run.check(weight=1)
def test_from_given_states(student, rng):
    """A run starts from the h and c that it is given, and hs has a row for each input."""
    student.agrees_on([run_case(rng, T, D, H) for T, D, H in [(3, 1, 2), (5, 2, 3)]])


def history(xs, h, c, params):
    hs, cs = [], []
    for x in xs:
        h, c = lstm_step(x, h, c, params)
        hs.append(h)
        cs.append(c)
    return np.array(hs), np.array(cs)


ZEROED = "Start from the h and c that you are given, not from zeros: a run can resume another."


@run.mistake(ZEROED)
def first_state_zeroed(xs, h, c, params):
    hs, cs = history(xs, np.zeros(len(h)), np.zeros(len(c)), params)
    return hs, cs[-1]


@run.mistake(ZEROED)
def first_h_zeroed(xs, h, c, params):
    hs, cs = history(xs, np.zeros(len(h)), c, params)
    return hs, cs[-1]


@run.mistake(ZEROED)
def first_c_zeroed(xs, h, c, params):
    hs, cs = history(xs, h, np.zeros(len(c)), params)
    return hs, cs[-1]


@run.mistake(
    "Every step starts from the first h and c, so nothing is remembered. Pass each step's results "
    "to the next: h, c = lstm_step(x, h, c, params)."
)
def states_not_carried(xs, h, c, params):
    steps = [lstm_step(x, h, c, params) for x in xs]
    return np.array([h for h, _ in steps]), steps[-1][1]


@run.mistake("h is passed from step to step, but c is not. The next step needs both.")
def c_not_carried(xs, h, c, params):
    hs = []
    for x in xs:
        h, new_c = lstm_step(x, h, c, params)
        hs.append(h)
    return np.array(hs), new_c


@run.mistake("lstm_step returns h first, then c. Unpack them in that order.")
def unpacked_in_reverse(xs, h, c, params):
    hs = []
    for x in xs:
        c, h = lstm_step(x, h, c, params)
        hs.append(h)
    return np.array(hs), c


@run.mistake("hs has one row for each input. The h that you start from is not one of them.")
def first_h_included(xs, h, c, params):
    hs, cs = history(xs, h, c, params)
    return np.vstack([h, hs]), cs[-1]


@run.mistake("Each row of hs is one step behind. Record h after the step, not before it.")
def recorded_before_the_step(xs, h, c, params):
    hs, cs = history(xs, h, c, params)
    return np.vstack([h, hs[:-1]]), cs[-1]


@run.mistake("Return every step's h, one a row, not only the last.")
def last_h_only(xs, h, c, params):
    hs, cs = history(xs, h, c, params)
    return hs[-1], cs[-1]


@run.mistake("Return every step's h, but only the last step's c.")
def every_c(xs, h, c, params):
    return history(xs, h, c, params)


@run.mistake("The second result is the last cell state c, not the last h.")
def last_h_for_c(xs, h, c, params):
    hs, _ = history(xs, h, c, params)
    return hs, hs[-1]


@run.mistake("Only the first input is read. Is your `return` inside the loop?")
def return_in_the_loop(xs, h, c, params):
    for x in xs:
        h, c = lstm_step(x, h, c, params)
        return np.array([h]), c


@run.mistake("Both values are right, but in the wrong order: return hs first, then c.")
def results_swapped(xs, h, c, params):
    hs, cs = history(xs, h, c, params)
    return cs[-1], hs


@run.style
def as_a_list_of_rows(xs, h, c, params):
    from itertools import accumulate

    _, *states = accumulate(xs, lambda state, x: lstm_step(x, *state, params), initial=(h, c))
    return [list(h) for h, _ in states], list(states[-1][1])


@run.style
def filled_in_float32(xs, h, c, params):
    hs = np.zeros((len(xs), len(h)), dtype=np.float32)
    for t in range(len(xs)):
        hs[t], c = lstm_step(xs[t], hs[t - 1] if t else h, c, params)
    return hs, np.float32(c)

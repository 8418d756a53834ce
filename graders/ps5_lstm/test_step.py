"""lstm_step: four gates and two states."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, values
from graders.ps5_lstm.cells import ONE_UNIT, TWO_UNITS, random_cell
from reference.lstm import lstm_step, sigmoid

step = Exercise(
    lstm_step,
    compare=CLOSE,
    examples=[
        (np.array([1.0]), np.array([0.5]), np.array([2.0]), ONE_UNIT),
        (np.array([1.0]), np.array([0.5, -0.5]), np.array([2.0, 1.0]), TWO_UNITS),
    ],
)


def step_case(rng, D, H, **fixed):
    """Random arguments, but for the parameters that are `fixed` to one value throughout."""
    params = random_cell(rng, D, H)
    params |= {name: np.full_like(params[name], value) for name, value in fixed.items()}
    return values(rng, D), values(rng, H), 2 * values(rng, H), params


SHUT = -30  # a bias that no input here can outweigh


@step.check(weight=2)
def test_first_step(student, rng):
    """From zero states and with no biases, the cell stores i * g and shows o * tanh(c)."""
    cases = [step_case(rng, D, H, b_f=0, b_i=0, b_o=0, b_g=0) for D, H in [(1, 2), (2, 3)]]
    student.agrees_on([(x, np.zeros_like(h), np.zeros_like(c), p) for x, h, c, p in cases])


@step.check(weight=2)
def test_input_gate_shut(student, rng):
    """With the input gate shut, nothing is written: the cell keeps f * c."""
    cases = [step_case(rng, D, H, b_i=SHUT) for D, H in [(3, 2), (1, 3)]]
    x, h, c, params = step_case(rng, 1, 2, b_i=SHUT, b_f=-SHUT)
    student.agrees_on([*cases, (x, h, c + np.array([40, -40]), params)])  # a cell has no bound
    student.agrees_on([step_case(rng, 1, 2, b_i=-1000, b_f=1000, b_g=1000)])  # exp overflows


@step.check(weight=2)
def test_output_gate_shut(student, rng):
    """With the output gate shut, h is zero while c still becomes f * c + i * g."""
    student.agrees_on([step_case(rng, D, H, b_o=SHUT) for D, H in [(3, 2), (1, 3)]])


@step.check(weight=2)
def test_one_unit(student, rng):
    """In a cell of one unit whose three gates are alike, each reads x, h and a bias."""
    cases = [step_case(rng, D, 1) for D in (1, 2, 3)]
    for *_, params in cases:
        params |= {f"{m}_{k}": params[f"{m}_f"].copy() for m in "WUb" for k in "io"}
    student.agrees_on(cases)


@step.check(weight=2)
def test_many_units(student, rng):
    """A cell of several units gets h and c right, and leaves its arguments as they were."""
    student.agrees_on([step_case(rng, D, H) for D, H in [(2, 2), (2, 3)]], unchanged=True)


def gate_inputs(x, h, params):
    return [params["W_" + k] @ x + params["U_" + k] @ h + params["b_" + k] for k in "fiog"]


def gates(z_f, z_i, z_o, z_g):
    return sigmoid(z_f), sigmoid(z_i), sigmoid(z_o), np.tanh(z_g)


def new_states(f, i, o, g, c):
    c = f * c + i * g
    return o * np.tanh(c), c


@step.mistake("The forget and input gates have changed places: f scales the old c, i scales g.")
def forget_and_input_swapped(x, h, c, params):
    i, f, o, g = gates(*gate_inputs(x, h, params))
    return new_states(f, i, o, g, c)


@step.mistake("The input and output gates have changed places: i scales g, o scales tanh(c).")
def input_and_output_swapped(x, h, c, params):
    f, o, i, g = gates(*gate_inputs(x, h, params))
    return new_states(f, i, o, g, c)


@step.mistake(
    "The forget and output gates have changed places: f scales the old c, o scales tanh(c)."
)
def forget_and_output_swapped(x, h, c, params):
    o, i, f, g = gates(*gate_inputs(x, h, params))
    return new_states(f, i, o, g, c)


@step.mistake(
    "The input gate and the candidate have each other's parameters: i uses W_i, U_i and b_i, and "
    "g uses W_g, U_g and b_g."
)
def input_and_candidate_swapped(x, h, c, params):
    z_f, z_g, z_o, z_i = gate_inputs(x, h, params)
    return new_states(*gates(z_f, z_i, z_o, z_g), c)


@step.mistake(
    "The output gate and the candidate have each other's parameters: o uses W_o, U_o and b_o, and "
    "g uses W_g, U_g and b_g."
)
def output_and_candidate_swapped(x, h, c, params):
    z_f, z_i, z_g, z_o = gate_inputs(x, h, params)
    return new_states(*gates(z_f, z_i, z_o, z_g), c)


@step.mistake(
    "The candidate g uses tanh, not sigmoid. It is a value to store, so it must be able to be "
    "negative."
)
def sigmoid_on_g(x, h, c, params):
    f, i, o, g = (sigmoid(z) for z in gate_inputs(x, h, params))
    return new_states(f, i, o, g, c)


@step.mistake("h is o * tanh(c), not o * c. The cell state can grow, and tanh keeps h within ±1.")
def no_tanh_on_c(x, h, c, params):
    f, i, o, g = gates(*gate_inputs(x, h, params))
    c = f * c + i * g
    return o * c, c


@step.mistake("Return the cell state as it is. Only the copy that makes h goes through tanh.")
def squashed_c_returned(x, h, c, params):
    h, c = new_states(*gates(*gate_inputs(x, h, params)), c)
    return h, np.tanh(c)


@step.mistake("h shows the old cell state. Update c first, then take o * tanh(c) of the new one.")
def h_from_old_c(x, h, c, params):
    f, i, o, g = gates(*gate_inputs(x, h, params))
    return o * np.tanh(c), f * c + i * g


@step.mistake("The biases are missing: a gate's input is W_k @ x + U_k @ h + b_k.")
def no_bias(x, h, c, params):
    inputs = [params["W_" + k] @ x + params["U_" + k] @ h for k in "fiog"]
    return new_states(*gates(*inputs), c)


def without(bias, x, h, c, params):
    return new_states(*gates(*gate_inputs(x, h, params | {bias: 0})), c)


@step.mistake("The forget gate's bias, b_f, is missing.")
def no_b_f(x, h, c, params):
    return without("b_f", x, h, c, params)


@step.mistake("The input gate's bias, b_i, is missing.")
def no_b_i(x, h, c, params):
    return without("b_i", x, h, c, params)


@step.mistake("The output gate's bias, b_o, is missing.")
def no_b_o(x, h, c, params):
    return without("b_o", x, h, c, params)


@step.mistake("The candidate's bias, b_g, is missing.")
def no_b_g(x, h, c, params):
    return without("b_g", x, h, c, params)


@step.mistake("h @ U_k multiplies by the transpose of U_k. The convention here is U_k @ h.")
def u_transposed(x, h, c, params):
    inputs = [params["W_" + k] @ x + h @ params["U_" + k] + params["b_" + k] for k in "fiog"]
    return new_states(*gates(*inputs), c)


@step.mistake("The gates read the hidden state h, not the cell state: U_k @ h.")
def gates_read_c(x, h, c, params):
    return new_states(*gates(*gate_inputs(x, c, params)), c)


@step.mistake("Despite its name, the forget gate is the share to keep: f * c, not (1 - f) * c.")
def forget_gate_inverted(x, h, c, params):
    f, i, o, g = gates(*gate_inputs(x, h, params))
    return new_states(1 - f, i, o, g, c)


@step.mistake("Both values are right, but in the wrong order: return h first, then c.")
def states_swapped(x, h, c, params):
    h, c = new_states(*gates(*gate_inputs(x, h, params)), c)
    return c, h


@step.mistake(
    "The values are right, but *= and += change the caller's c. Make a new array with "
    "c = f * c + i * g."
)
def c_in_place(x, h, c, params):
    f, i, o, g = gates(*gate_inputs(x, h, params))
    c *= f
    c += i * g
    return o * np.tanh(c), c


@step.style
def one_matrix_in_float32(x, h, c, params):
    matrix = np.block(
        [[params["W_" + k], params["U_" + k], params["b_" + k][:, None]] for k in "fiog"]
    )
    inputs = np.float32(matrix) @ np.float32([*x, *h, 1])
    return new_states(*gates(*np.split(inputs, 4)), np.float32(c))


@step.style
def unit_by_unit(x, h, c, params):
    units = zip(*gate_inputs(x, h, params), c, strict=True)
    states = [new_states(*gates(*inputs), old) for *inputs, old in units]
    return [[float(h) for h, _ in states], [float(c) for _, c in states]]

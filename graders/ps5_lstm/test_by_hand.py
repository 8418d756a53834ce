"""One step of a student's own one-unit cell, and three derivatives."""

from sympy import exp, tanh

from bigrade.checks import by_hand
from graders.worked.lstm import worked  # noqa: F401


def sigmoid(z):
    return 1 / (1 + exp(-z))


def one_unit(rng):
    """An input, two states and each gate's [W, U, b], small enough that no gate saturates."""

    def tenths(*sizes):
        return f"{rng.choice([-1, 1]) * rng.choice(sizes) / 10:.1f}"

    states = {"x": tenths(5, 8, 12, 15), "h": tenths(2, 4, 5, 6), "c": tenths(8, 12, 15, 20)}
    return states | {f"{k}_weights": [tenths(*range(2, 11)) for _ in "WUb"] for k in "fiog"}


def gate_input(weights, x, h):
    W, U, b = weights
    return W * x + U * h + b


@by_hand(decimals=3, draw=one_unit)
def forget_gate(f_weights, x, h):
    """The forget gate."""
    return sigmoid(gate_input(f_weights, x, h))


@by_hand(decimals=3, draw=one_unit)
def input_gate(i_weights, x, h):
    """The input gate."""
    return sigmoid(gate_input(i_weights, x, h))


@by_hand(decimals=3, draw=one_unit)
def output_gate(o_weights, x, h):
    """The output gate."""
    return sigmoid(gate_input(o_weights, x, h))


@by_hand(decimals=3, draw=one_unit)
def candidate(g_weights, x, h):
    """The candidate."""
    return tanh(gate_input(g_weights, x, h))


NO_BIAS = "The bias is missing: the input is W × x + U × h + b."
NO_MINUS = "The sigmoid is 1 / (1 + exp(-z)). Yours has lost the minus sign."
NOT_SQUASHED = "This is W × x + U × h + b. It still has to be squashed."


@forget_gate.mistake(NO_BIAS)
def f_without_bias(f_weights, x, h):
    return sigmoid(gate_input(f_weights, x, h) - f_weights[2])


@forget_gate.mistake(NO_MINUS)
def f_without_minus(f_weights, x, h):
    return sigmoid(-gate_input(f_weights, x, h))


@forget_gate.mistake(NOT_SQUASHED)
def f_not_squashed(f_weights, x, h):
    return gate_input(f_weights, x, h)


@input_gate.mistake(NO_BIAS)
def i_without_bias(i_weights, x, h):
    return sigmoid(gate_input(i_weights, x, h) - i_weights[2])


@input_gate.mistake(NO_MINUS)
def i_without_minus(i_weights, x, h):
    return sigmoid(-gate_input(i_weights, x, h))


@input_gate.mistake(NOT_SQUASHED)
def i_not_squashed(i_weights, x, h):
    return gate_input(i_weights, x, h)


@output_gate.mistake(NO_BIAS)
def o_without_bias(o_weights, x, h):
    return sigmoid(gate_input(o_weights, x, h) - o_weights[2])


@output_gate.mistake(NO_MINUS)
def o_without_minus(o_weights, x, h):
    return sigmoid(-gate_input(o_weights, x, h))


@output_gate.mistake(NOT_SQUASHED)
def o_not_squashed(o_weights, x, h):
    return gate_input(o_weights, x, h)


@candidate.mistake(NO_BIAS)
def g_without_bias(g_weights, x, h):
    return tanh(gate_input(g_weights, x, h) - g_weights[2])


@candidate.mistake("The candidate is squashed by tanh, not by the sigmoid: it may be negative.")
def sigmoid_on_g(g_weights, x, h):
    return sigmoid(gate_input(g_weights, x, h))


@by_hand(decimals=3)
def new_c(forget_gate, input_gate, candidate, c):
    """The new cell state."""
    return forget_gate * c + input_gate * candidate


@new_c.mistake("The gates have changed places: f scales the old c, and i scales the candidate.")
def gates_swapped(forget_gate, input_gate, candidate, c):
    return input_gate * c + forget_gate * candidate


@new_c.mistake("Despite its name, the forget gate is the share to keep: f × c, not (1 - f) × c.")
def forget_gate_inverted(forget_gate, input_gate, candidate, c):
    return (1 - forget_gate) * c + input_gate * candidate


@new_c.mistake("The forget gate scales the old cell state c, not the hidden state h.")
def keeps_h(forget_gate, input_gate, candidate, h):
    return forget_gate * h + input_gate * candidate


@by_hand(decimals=3)
def new_h(output_gate, new_c):
    """The new hidden state."""
    return output_gate * tanh(new_c)


@new_h.mistake("The cell state goes through tanh first: h = o × tanh(c).")
def no_tanh_on_c(output_gate, new_c):
    return output_gate * new_c


@new_h.mistake("h shows the new cell state, from part (e), not the one that you started with.")
def h_from_old_c(output_gate, c):
    return output_gate * tanh(c)


@by_hand(symbols={"z": {"real": True}})
def sigmoid_derivative(z):
    """The sigmoid's derivative."""
    return sigmoid(z).diff(z)


@sigmoid_derivative.mistake(
    "The sign is wrong, for the sigmoid always rises. There are two minus signs, one from the "
    "power -1 and one from exp(-z), and they cancel."
)
def one_minus_sign(z):
    return -exp(-z) / (1 + exp(-z)) ** 2


@sigmoid_derivative.mistake("By the chain rule, also multiply by the derivative of 1 + exp(-z).")
def no_chain_rule(z):
    return -1 / (1 + exp(-z)) ** 2


@sigmoid_derivative.mistake("The derivative of 1 / u is -1 / u²: the denominator is squared.")
def not_squared(z):
    return exp(-z) / (1 + exp(-z))


@sigmoid_derivative.mistake("In s × (1 - s), s is the sigmoid's output, not z itself.")
def input_for_output(z):
    return z * (1 - z)


CELL = {name: {"real": True} for name in "gc"} | {name: {"positive": True} for name in "fio"}


@by_hand(symbols=CELL)
def cell_derivative(f, i, g, c):
    """How the cell state depends on the one before."""
    return (f * c + i * g).diff(c)


@cell_derivative.mistake("With the gates held fixed, i × g is a constant, and its derivative is 0.")
def constant_kept(f, i, g):
    return f + i * g


@cell_derivative.mistake("You have differentiated by f. Differentiate by the old cell state.")
def by_the_gate(c):
    return c


@by_hand(symbols={"n": {"integer": True, "positive": True}})
def distant_derivative(cell_derivative, n):
    """How the cell state depends on the one n steps before."""
    return cell_derivative**n


@distant_derivative.mistake("By the chain rule, the steps' derivatives multiply. They do not add.")
def steps_added(cell_derivative, n):
    return n * cell_derivative


@distant_derivative.mistake("From c_0 to c_n there are n steps, and each gives one factor.")
def one_step_short(cell_derivative, n):
    return cell_derivative ** (n - 1)

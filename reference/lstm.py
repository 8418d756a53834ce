"""The LSTM: a memory that gates decide to keep, to write and to show."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]

# For each gate k in f, i, o, g: W_k is (H, D), U_k is (H, H) and b_k is (H,).
Params = Mapping[str, NDArray[np.float64]]


def sigmoid(z: ArrayLike) -> NDArray[np.float64]:
    """1 / (1 + exp(-z)), elementwise."""
    with np.errstate(over="ignore"):  # far below zero this is 1 / inf, which is rightly 0
        s: NDArray[np.float64] = 1 / (1 + np.exp(-np.asarray(z, dtype=float)))
    return s


def lstm_step(x: Vector, h: Vector, c: Vector, params: Params) -> tuple[Vector, Vector]:
    """Read one input, and return the new hidden state and the new cell state."""
    z = {k: params[f"W_{k}"] @ x + params[f"U_{k}"] @ h + params[f"b_{k}"] for k in "fiog"}
    f, i, o = sigmoid(z["f"]), sigmoid(z["i"]), sigmoid(z["o"])
    g = np.tanh(z["g"])
    c = f * c + i * g
    h = o * np.tanh(c)
    return h, c


def run_lstm(xs: Matrix, h: Vector, c: Vector, params: Params) -> tuple[Matrix, Vector]:
    """The hidden state after each input, and the cell state after the last."""
    hs = np.empty((len(xs), len(h)))  # (T, H)
    for t, x in enumerate(xs):
        h, c = lstm_step(x, h, c, params)
        hs[t] = h
    return hs, c

"""Parameters of LSTM cells: random ones for hidden tests, and small ones to show to students."""

import numpy as np

from graders.arrays import values


def random_cell(rng, D, H):
    tables = {"W": values(rng, 4, H, D), "U": values(rng, 4, H, H), "b": values(rng, 4, H)}
    return {f"{m}_{k}": table[i] for i, k in enumerate("fiog") for m, table in tables.items()}


def public_cell(**gates):
    """From each gate's (W, U, b)."""
    return {
        f"{m}_{k}": np.array(weights, dtype=float)
        for k, gate in gates.items()
        for m, weights in zip("WUb", gate, strict=True)
    }


ONE_UNIT = public_cell(
    f=([[1]], [[1]], [1]), i=([[-1]], [[1]], [0]), o=([[1]], [[-1]], [1]), g=([[2]], [[0]], [-1])
)
TWO_UNITS = public_cell(
    f=([[1], [0]], [[0, 1], [0, 0]], [0, 1]),
    i=([[0], [1]], [[0, 0], [1, 0]], [1, 0]),
    o=([[1], [-1]], [[0, -1], [0, 0]], [0, 0]),
    g=([[-1], [1]], [[0, 0], [2, 0]], [0, 0]),
)

"""multi_head_attention: several ways of looking, side by side."""

import numpy as np

from bigrade.checks import Exercise
from graders.arrays import CLOSE, values
from graders.ps6_attention.heads import PUBLIC_HEAD, PUBLIC_X, large_case, random_head
from reference.attention import attention, causal_attention, multi_head_attention

multi_head = Exercise(
    multi_head_attention,
    compare=CLOSE,
    examples=[
        (
            np.array([[1.0], [2.0]]),
            [
                (np.array([[1.0]]), np.array([[0.5]]), np.array([[3.0]])),
                (np.array([[-1.0]]), np.array([[1.0]]), np.array([[1.0]])),
            ],
            np.array([[1.0, 2.0], [0.0, 1.0]]),
        ),
        (PUBLIC_X, [PUBLIC_HEAD], np.array([[1.0, 2.0]])),
    ],
)


def layer_case(rng, tokens, width, heads, output_width):
    """`heads` has each head's widths of keys and of values."""
    W_o = values(rng, sum(d_v for _, d_v in heads), output_width)
    return values(rng, tokens, width), [random_head(rng, width, *head) for head in heads], W_o


@multi_head.check(weight=1)
def test_one_head(student, rng):
    """With one head, the result is that head's output times W_o."""
    student.agrees_on([layer_case(rng, 3, 4, [(2, 5)], 1), layer_case(rng, 4, 3, [(5, 2)], 2)])
    X, *head = large_case(rng)
    student.agrees_on([(X, [tuple(head)], values(rng, 2, 3))])


@multi_head.check(weight=1)
def test_side_by_side(student, rng):
    """When W_o is the identity, the result is the heads' outputs side by side, in order."""
    cases = [layer_case(rng, 3, 4, [(2, 2)] * 2, 4), layer_case(rng, 4, 2, [(3, 1)] * 3, 3)]
    student.agrees_on([(X, heads, np.eye(len(W_o))) for X, heads, W_o in cases])


@multi_head.check(weight=1)
def test_heads_of_different_widths(student, rng):
    """Heads of different widths each use their own d, and W_o mixes their outputs."""
    student.agrees_on(
        [
            layer_case(rng, 5, 4, [(2, 1), (3, 2)], 3),
            layer_case(rng, 4, 3, [(2, 2), (1, 1), (5, 2)], 2),
        ]
    )


@multi_head.mistake("The heads' outputs are side by side, but not mixed yet: multiply by W_o.")
def no_w_o(X, heads, W_o):
    return np.hstack([attention(X, *head)[0] for head in heads])


@multi_head.mistake(
    "Multiply by W_o as it is, not by its transpose: its rows match the heads' columns."
)
def w_o_transposed(X, heads, W_o):
    return np.hstack([attention(X, *head)[0] for head in heads]) @ W_o.T


@multi_head.mistake("The heads are in reverse. The first head's output goes on the left.")
def heads_reversed(X, heads, W_o):
    return np.hstack([attention(X, *head)[0] for head in reversed(heads)]) @ W_o


@multi_head.mistake(
    "One head works, but several do not fit W_o. Their outputs go side by side, neither stacked "
    "nor added up: np.concatenate(outputs, axis=1)."
)
def heads_stacked(X, heads, W_o):
    return np.concatenate([attention(X, *head)[0] for head in heads]) @ W_o


@multi_head.mistake("Each head here sees every token: call attention, not causal_attention.")
def causal_heads(X, heads, W_o):
    return np.hstack([causal_attention(X, *head)[0] for head in heads]) @ W_o


@multi_head.mistake(
    "Queries and keys have changed places. A head is (W_q, W_k, W_v), in that order."
)
def queries_and_keys_swapped(X, heads, W_o):
    return np.hstack([attention(X, W_k, W_q, W_v)[0] for W_q, W_k, W_v in heads]) @ W_o


@multi_head.style
def through_blocks_of_w_o(X, heads, W_o):
    total, start = 0, 0
    for head in heads:
        output = np.array(attention(X, *head)[0])
        total = total + output @ W_o[start : start + output.shape[1]]
        start += output.shape[1]
    return total.tolist()


@multi_head.style
def heads_in_float32(X, heads, W_o):
    outputs, _ = zip(*(attention(X, *head) for head in heads), strict=True)
    return np.concatenate(outputs, axis=-1, dtype=np.float32) @ np.float32(W_o)

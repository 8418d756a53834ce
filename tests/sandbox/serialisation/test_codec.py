"""The encoding of numbers, text, containers and arrays, and the decoding of untrusted bytes."""

import pickle
from collections import Counter, defaultdict, deque, namedtuple
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bigrade.checks.compare import Close, Multiset
from bigrade.checks.formatting import format_value
from bigrade.sandbox.serialisation import codec

pytestmark = pytest.mark.slow

property_settings = settings(derandomize=True, database=None, deadline=None, max_examples=200)
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
)
keys = scalars | st.tuples(scalars, scalars)
values = st.recursive(
    scalars | st.fractions() | st.sets(keys, max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner),
    max_leaves=8,
)
atoms = scalars.filter(lambda x: not isinstance(x, int) or abs(x) < 2**63) | st.binary(max_size=16)
trees = st.recursive(
    atoms | st.sampled_from(["<f8", "|b1", "|O", 0, 1, 2]),
    lambda inner: st.builds(
        lambda tag, rest: [tag, *rest], st.integers(0, 10), st.lists(inner, max_size=4)
    ),
    max_leaves=8,
)


def round_trip(value):
    return codec.decode(codec.encode(value))


@property_settings
@given(values)
def test_plain_data_round_trips(value):
    assert round_trip(value) == value
    assert type(round_trip(value)) is type(value)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.float64, complex])
def test_array_keeps_dtype_and_shape_and_is_writable(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype).T
    decoded = round_trip(array)
    assert (decoded.dtype, decoded.tolist()) == (array.dtype, array.tolist())
    assert decoded.flags.writeable


class Tensor:
    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return np.array(2.0)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Counter("aab"), {"a": 2, "b": 1}),
        (defaultdict(Counter, {("a",): Counter("b")}), {("a",): {"b": 1}}),
        ((n for n in range(2)), [0, 1]),
        (deque(range(2)), [0, 1]),
        ({"b": 1, "a": 2}.keys(), ["b", "a"]),
        (namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.str_("a"), "a"),
        (np.int32(3), 3),
        (np.float32(0.5), np.float32(0.5)),
        (Decimal("0.1"), Fraction(1, 10)),
        (Tensor(), np.float64(2)),
    ],
)
def test_other_containers_decode_as_plain_types(value, expected):
    decoded = round_trip(value)
    assert (type(decoded), decoded) == (type(expected), expected)


def test_opaque_object_keeps_type_name_and_equals_nothing():
    assert repr(round_trip(len)) == "<builtin_function_or_method object>"
    assert round_trip(len) != round_trip(len)


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps([1]),
        b"\x92\x00" * 40 + b"\x00",
        b"\x91" * 100_000,
        b"\xdd\xff\xff\xff\xff",
        bytes(codec.DEFAULT_MAX_BYTES + 1),
        msgspec.msgpack.encode([codec.ARRAY, "|O", bytes(8), 1]),
        msgspec.msgpack.encode([codec.ARRAY, "<f8", b"", 10**9, 0]),
        msgspec.msgpack.encode([codec.BIG_INT, bytes(2000)]),
    ],
    ids=range(8),
)
def test_rejects_oversized_deeply_nested_or_malformed_data(data):
    with pytest.raises(codec.SerialisationError):
        codec.decode(data)


@settings(property_settings, max_examples=500)
@given(st.binary(max_size=40) | trees.map(msgspec.msgpack.encode))
def test_any_bytes_are_rejected_or_can_be_compared_and_formatted(data):
    with suppress(codec.SerialisationError):
        value = codec.decode(data)
        assert format_value(value)
        for expected in (0.123, [("q", 0.123)], {"q": 0.123}, np.full((1, 2), 0.123)):
            assert Close(sparse=True).difference(expected, value)
        assert Multiset().difference([("q", 0.123)], value)

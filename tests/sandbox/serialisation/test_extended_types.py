"""The encoding of pandas values, dates and objects."""

import copy
import datetime as dt
import random
import subprocess
import sys
from contextlib import suppress
from enum import Enum
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sympy

from bigrade.checks import Close, Multiset
from bigrade.checks.formatting import format_value
from bigrade.sandbox.serialisation import codec

DAYS = pd.date_range("2027-03-13", periods=3)
COLUMNS = {
    "int": np.array([1, 2, 3], dtype=np.int32),
    "float": [0.5, np.nan, 2],
    "object": np.array(["a", None, (1, 2)], dtype=object),
    "str": ["a", None, "c"],
    "string": pd.array(["a", None, "c"], dtype="string"),
    "Int64": pd.array([2**62 + 1, None, 3], dtype="Int64"),
    "Float32": pd.array([0.5, None, 3], dtype="Float32"),
    "boolean": pd.array([True, None, False]),
    "category": pd.Categorical(["b", None, "a"], ["z", "b", "a"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "datetime": pd.to_datetime(["2027-01-01 00:00:00.000000001", None, None]),
    "daily": DAYS,
    "zoned": DAYS.tz_localize("America/New_York"),
    "timedelta": DAYS - DAYS[0],
    "period": DAYS.to_period("M"),
    "date": DAYS.date,
}
FRAMES = [
    pd.DataFrame(COLUMNS),
    pd.DataFrame(np.eye(2), ["a", "a"], ["x", "x"]),
    pd.DataFrame([[1, "a"]], columns=pd.MultiIndex.from_tuples([("x", 1), ("x", 2)])),
    pd.DataFrame(
        {"n": [1, 2, 3]},
        pd.MultiIndex.from_arrays([list(DAYS[[0, 2, 2]]), ["a", None, "b"]], names=["d", "w"]),
    ),
    pd.DataFrame(),
    pd.DataFrame(index=["a"]),
    pd.DataFrame(COLUMNS).iloc[:0],
]
SCALARS = [
    dt.date(2027, 1, 2),
    dt.datetime(2027, 1, 2, 3, 4, 5, 6, ZoneInfo("Europe/Paris")),
    dt.time(3, 4, tzinfo=dt.UTC),
    dt.timedelta(-1, 2, 3),
    np.datetime64("2027-01-02T03:04:05.000000006"),
    np.timedelta64(3, "D"),
    pd.Timestamp("2027-01-02 03:04:05.000000006", tz="Asia/Tokyo"),
    pd.Timedelta(5, "ns"),
    pd.Period("2027Q1"),
    pd.Interval(0.5, 2, "left"),
    Path("a/b.txt"),
    bytearray(b"ab"),
]


def round_trip(value):
    return codec.decode(codec.encode(value, "argument"))


@pytest.mark.parametrize("name", COLUMNS)
def test_series_keeps_dtype_labels_and_name(name):
    series = pd.Series(COLUMNS[name], pd.Index(COLUMNS[name], name="label"), name=name)
    pd.testing.assert_series_equal(round_trip(series), series, check_index_type=True)


@pytest.mark.parametrize("frame", FRAMES)
def test_dataframe_keeps_dtypes_and_labels(frame):
    pd.testing.assert_frame_equal(round_trip({"nested": [frame]})["nested"][0], frame)


@pytest.mark.parametrize("value", SCALARS, ids=repr)
def test_scalar_keeps_type_and_value(value):
    decoded = round_trip(value)
    assert (type(decoded), decoded, str(decoded)) == (type(value), value, str(value))


def test_has_changed_detects_a_renamed_column():
    data = codec.encode(FRAMES[0], "argument")
    frame = codec.decode(data)
    assert not codec.has_changed(frame, data)
    assert codec.has_changed(frame.rename(columns={"int": "other"}), data)


@pytest.mark.parametrize(
    "value",
    [
        object(),
        len,
        Enum("Colour", "RED").RED,
        np.ma.array([1, 2], mask=[0, 1]),
        np.zeros(2, dtype=[("a", int)]),
        scipy.sparse.dok_matrix((2, 2)),
        sympy.Symbol("x"),
        sympy.eye(2),
        pd.Series([object()]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_argument_that_cannot_be_rebuilt_is_rejected(value):
    with pytest.raises(codec.SerialisationError, match="cannot be rebuilt"):
        codec.encode(({"nested": value},), "argument")


def test_large_sparse_matrix_is_not_made_dense():
    with pytest.raises(codec.SerialisationError, match="sparse matrix"):
        codec.encode(scipy.sparse.coo_matrix((3000, 3000), dtype=bool))


def test_cyclic_object_is_encoded_without_its_attributes():
    class Node:
        def __init__(self):
            self.left = self.right = self

    decoded = codec.decode(codec.encode(Node()))
    assert (decoded.type_name, decoded.is_record) == ("Node", False)


def test_pandas_is_imported_only_to_build_a_pandas_value():
    code = (
        "import sys, datetime\n"
        "from bigrade.checks import Close; from bigrade.sandbox.serialisation import codec\n"
        "value = codec.decode(codec.encode([datetime.date.max, object(), range(2)]))\n"
        "assert Close().difference([1, 2, 3], value) and 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_decode_bounds_the_cost_of_small_encodings(monkeypatch):
    no_columns = (codec.TUPLE, "range", 0, 0, 1, None)
    many_rows = (codec.TUPLE, "range", 0, 10**6, 1, None)
    for tree in (
        [codec.EXTENDED, "frame", [codec.LIST], many_rows, no_columns],
        [codec.EXTENDED, "bytearray", 10**6],
        [codec.EXTENDED, "datetime", "2027-01-01", "../UTC", 0],
    ):
        with pytest.raises(codec.SerialisationError, match="malformed"):
            codec.decode(msgspec.msgpack.encode(tree))
    monkeypatch.setattr(codec, "MAX_PANDAS_OBJECTS", 10)
    with pytest.raises(codec.SerialisationError, match="pandas objects"):
        round_trip([pd.DataFrame()] * 10)


def list_slots(tree):
    for index, item in enumerate(tree):
        yield tree, index
        if isinstance(item, list):
            yield from list_slots(item)


@pytest.mark.filterwarnings("ignore")
def test_corrupted_encoding_is_rejected_or_can_be_compared_and_shown():
    rng = random.Random(0)
    values = [*SCALARS, *FRAMES[1:4], *(pd.Series(column, column) for column in COLUMNS.values())]
    trees = [msgspec.msgpack.decode(codec.encode(value)) for value in values]
    replacements = [parent[index] for parent, index in list_slots(trees)] + [-1, 2**62, None]
    for _ in range(1500):
        value, tree = rng.choice(list(zip(values, trees, strict=True)))
        tree = copy.deepcopy(tree)
        parent, index = rng.choice(list(list_slots(tree)))
        parent[index] = rng.choice(replacements)
        with suppress(codec.SerialisationError):
            decoded = codec.decode(msgspec.msgpack.encode(tree))
            assert format_value(decoded)
            Close().difference(value, decoded)
            for expected in ([0.123], {"q": 0.123}, np.full(3, 0.123)):
                assert Close(sparse=True).difference(expected, decoded)
            assert Multiset().difference([0.123], [decoded])

"""Comparisons of labelled values, dates and objects, each decoded as the grader receives it."""

import datetime as dt
from collections import Counter
from dataclasses import make_dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sympy

from bigrade.checks import Close, Multiset
from bigrade.checks.incomparable import IncomparableError
from bigrade.sandbox.serialisation import codec

WORDS = ["a", "b", "a", "c", "a", "b"]
COUNTS = pd.Series(WORDS).value_counts()
TABLE = pd.DataFrame({"x": [1, 2], "y": [0.5, np.nan]}, index=["p", "q"])
SQUARE = pd.DataFrame(np.eye(2), pd.Index([0, 1], name="from"), pd.Index([0, 1], name="to"))
PAIRS = pd.Series([1, 2], pd.MultiIndex.from_tuples([("a", "b"), ("b", "a")]))
DAYS = pd.date_range("2027-01-01", periods=2)
DUPLICATES = pd.Series([1, 2, 3], ["a", "a", "b"])
MASKED = np.ma.array([1, 2], mask=[0, 1])
STRUCTURED = np.array([(1, 2)], dtype=[("a", int), ("b", int)])
X = sympy.Symbol("x")
Colour = Enum("Colour", "RED BLUE")
Point = make_dataclass("Point", ["x", "y"], frozen=True)
SlottedPoint = make_dataclass("Point", ["x", "y"], slots=True)


def make_object(type_name, members=(), **attributes):
    value = type(type_name, (), dict(members))()
    vars(value).update(attributes)
    return value


make_model = partial(make_object, "Model", {"predict": lambda self: 0})
make_graph = partial(make_object, "Graph", {"__iter__": lambda self: iter("ab")})
LABELLED_ARRAY = make_object("DataArray", {"__array__": lambda *_, **__: np.ones(2)}, dims=("t",))


def get_difference(expected, actual, compare=None):
    decoded = (codec.decode(codec.encode(value)) for value in (expected, actual))
    return (compare or Close()).difference(*decoded)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (COUNTS, COUNTS[::-1].rename("other").rename_axis("word")),
        (COUNTS, COUNTS.astype("Float32")),
        (COUNTS, pd.Series(WORDS, dtype="category").value_counts()),
        (COUNTS, Counter(WORDS)),
        (Counter(WORDS), COUNTS),
        (pd.Series([3, 2, 1]), [3, 2, 1]),
        ([3, 2, 1], COUNTS),
        (TABLE.to_numpy(), TABLE),
        (TABLE, TABLE.iloc[::-1, ::-1]),
        (TABLE, TABLE.convert_dtypes()),
        ({"k": [TABLE]}, {"k": (TABLE[["y", "x"]],)}),
        (PAIRS, PAIRS[::-1]),
        (PAIRS, PAIRS.to_dict()),
        (DUPLICATES, DUPLICATES[::-1]),
        (pd.Series([1, 2], [np.nan, 0.3]), pd.Series([2, 1], [0.1 * 3, np.nan])),
        (pd.Series([1, 2], DAYS), pd.Series([1, 2], DAYS.date)),
        (pd.Series(DAYS.tz_localize("UTC")), pd.Series(DAYS.tz_localize("UTC").tz_convert("EST"))),
        (DAYS.to_numpy(), list(DAYS)),
        (list(DAYS.date), DAYS.as_unit("ns").to_numpy()),
        (dt.timedelta(1), np.timedelta64(24, "h")),
        (pd.NA, np.nan),
        (b"ab", bytearray(b"ab")),
        ([97, 98], bytearray(b"ab")),
        (Path("a/b"), Path("a") / "b"),
        (MASKED, np.ma.array([1, 9], mask=[0, 1])),
        (STRUCTURED, STRUCTURED[["b", "a"]]),
        ([(1, 2)], STRUCTURED),
        (np.eye(2), scipy.sparse.dok_matrix(np.eye(2))),
        (sympy.Matrix([[X + 1, 2]]), sympy.ImmutableMatrix([[1 + X, 2]])),
        (Point(1, 0.1), SlottedPoint(1, np.float32(0.1))),
        (Point(1, TABLE), make_object("Point", x=1, y=TABLE[::-1], cache={})),
        ({Colour.RED: {Point(1, 2)}}, {Enum("Colour", "RED").RED: {Point(1, 2)}}),
        (["a", "b"], make_graph()),
        (np.ones(2), LABELLED_ARRAY),
    ],
)
def test_accepts_equivalent_value(expected, actual):
    assert get_difference(expected, actual) is None


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (COUNTS, COUNTS.set_axis(["c", "b", "a"]), 'result["a"] is 1, but should be 3.'),
        (
            COUNTS,
            COUNTS.rename({"c": "z"}),
            'missing the label "c", and should not have the label "z"',
        ),
        (COUNTS, [3, 2, 1], "is a list, but should be a Series"),
        (COUNTS, COUNTS.to_frame(), "is a DataFrame, but should be a Series"),
        (Counter(WORDS), COUNTS.set_axis(["c", "b", "a"]), 'result["a"] is 1'),
        ({"a": 2, "b": 3}, DUPLICATES, "should be a dict"),
        (pd.Series([1, 2]), pd.Series([1, 2], [1, 0]), "result[0] is 2"),
        (TABLE, pd.DataFrame(TABLE.values, ["x", "y"], ["p", "q"]), "rows and columns swapped?"),
        (SQUARE, SQUARE.T, 'the name "to" on the wrong axis'),
        (TABLE, TABLE.to_numpy().tolist(), "is a list, but should be a DataFrame"),
        (TABLE, TABLE.to_dict(), "is a dict, but should be a DataFrame"),
        (TABLE, TABLE.fillna(0), 'result.loc["q", "y"] is 0.0, but should be nan.'),
        (TABLE.assign(x=10**6), TABLE.assign(x=10**6 + 1), "is 1000001"),
        (PAIRS, PAIRS.swaplevel(), 'result[("a", "b")] is 2'),
        (DUPLICATES, DUPLICATES[1:], 'has 1 of the label "a", but should have 2'),
        (DUPLICATES, pd.Series([1, 1, 3], ["a", "a", "b"]), 'result["a"] is 1, but should be 2'),
        (pd.Series([1, 2], DAYS), pd.Series([1, 2], DAYS.tz_localize("UTC")), "missing the label"),
        (DAYS.as_unit("ns").to_numpy(), DAYS.as_unit("ns").asi8, "is a number"),
        (DAYS.asi8, DAYS.to_numpy(), "should be a number"),
        (np.timedelta64(1, "D"), np.timedelta64(1, "h"), "is 1 hours"),
        (np.timedelta64(1, "ns"), 1, "is a number"),
        (dt.date(2027, 1, 1), dt.date(2027, 1, 2), "is 2027-01-02"),
        (dt.time(1), dt.time(2), "is 02:00:00"),
        (Path("a"), Path("b"), "is b, but should be a"),
        (MASKED, MASKED.data, "result[1] is a number"),
        (STRUCTURED, np.array([(1, 2)], dtype=[("b", int), ("a", int)]), "result.a[0] is 2"),
        (X + 1, "x + 1", "is a string, but should be a sympy expression"),
        ("x + 1", X + 1, "is a sympy expression, but should be a string"),
        (sympy.sin(X) ** 2, 2 * sympy.sin(X), "is 2*sin(x)"),
        (Colour.RED, Colour.BLUE, 'result.name is "BLUE"'),
        (Point(1, 2), Point(1, 3), "result.y is 3"),
        (Point(1, 2), make_object("Point", x=1), "missing the attribute y"),
        ([{"k": Point(1, 2)}], [{"k": make_object("Point")}], "is an empty Point"),
        (make_model(), make_object("Model"), "is an empty Model"),
        ({make_model()}, {make_object("Model")}, "is missing <Model object>"),
        (make_model(n=1), make_model(n=2), "result.n is 2"),
        ((make_model(), 1), (make_model(), 2), "result[1] is 2"),
        (make_graph(_edges=[1]), ["a", "b"], "is a list, but should be <Graph object>"),
        (LABELLED_ARRAY, np.ones(2), "should be <DataArray object>"),
        (lambda: 0, make_object("function"), "is an empty function"),
    ],
)
def test_reports_difference_with_its_label(expected, actual, message):
    assert message in get_difference(expected, actual)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (make_model(n=1), make_model(n=1)),
        (make_model(counts=[1]), make_model(_table={0: 1})),
        (make_graph(_edges=[1]), make_graph(_edges=[2])),
        (object(), object()),
        (lambda: 0, partial(int)),
        (Point(1, len), Point(1, abs)),
        ({make_model()}, {make_model()}),
        ({make_model(): 1}, {make_model(): 1}),
        (pd.Series([make_model()]), pd.Series([make_model()])),
        (LABELLED_ARRAY, LABELLED_ARRAY),
        ((X + 1) ** 2, sympy.expand((X + 1) ** 2)),
    ],
)
def test_undecidable_value_raises_incomparable_error(expected, actual):
    with pytest.raises(IncomparableError, match="compare="):
        get_difference(expected, actual)


def test_ordered_requires_the_row_order():
    assert get_difference(TABLE, TABLE[["y", "x"]], Close(ordered=True)) is None
    assert '"q" at position 0' in get_difference(TABLE, TABLE[::-1], Close(ordered=True))


def test_sparse_ignores_zero_entries_of_a_series():
    padded = COUNTS.reindex(list("abcz"), fill_value=0)
    assert get_difference(COUNTS, padded, Close(sparse=True)) is None
    assert get_difference(COUNTS, padded)


def test_multiset_compares_rows_with_their_labels_unless_the_index_is_default():
    rows = TABLE.reset_index()
    assert get_difference(rows, rows.iloc[::-1, ::-1].reset_index(drop=True), Multiset()) is None
    assert get_difference(rows, rows.assign(x=[2, 1]), Multiset())
    assert get_difference(COUNTS, COUNTS[::-1], Multiset()) is None
    assert get_difference(COUNTS, COUNTS.set_axis(["c", "b", "a"]), Multiset())

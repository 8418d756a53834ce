"""Encodes and decodes plain data, the only values that cross the sandbox boundary.

`encode` runs in the sandbox, and converts any reasonable container to plain data. `decode` treats
its input as untrusted: it builds only the types named here, so it runs no student code.

A value is MessagePack. A container is an array whose first item is its tag. The tag `EXTENDED` is
followed by a type name and fields: see `scalars` and `pandas_values`.
"""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import chain, islice
from typing import Any, Literal

import msgspec
import numpy as np

from bigrade.sandbox.serialisation.objects import Expression, Opaque, build_object, describe_object
from bigrade.sandbox.serialisation.pandas_values import build_pandas, describe_pandas
from bigrade.sandbox.serialisation.scalars import SCALAR_BUILDERS, describe_scalar

MAX_DEPTH = 32
MAX_ITEMS = 1_000_000
MAX_INT_BITS = 8192
MAX_DENSE_ENTRIES = 4_000_000  # of a sparse matrix; as float64, about one frame
MAX_PANDAS_OBJECTS = 10_000  # tables and columns, each of which costs far more than its bytes
DEFAULT_MAX_BYTES = 1 << 20

LIST, TUPLE, DICT, SET, ARRAY, BIG_INT, FRACTION, COMPLEX, OPAQUE, EXTENDED = range(10)
_NATIVE = frozenset({type(None), bool, float, str, bytes})
_NATIVE_OR_INT = _NATIVE | {int}
_TIME_UNITS = ("", *(f"[{unit}]" for unit in ("Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns")))
_TIME_DTYPES = [f"{kind}8{unit}" for kind in "Mm" for unit in _TIME_UNITS]
_DTYPES = {dtype.str: dtype for dtype in map(np.dtype, [*"?bBhHiIlLefdFD", *_TIME_DTYPES])}
# Marks an array-like whose labels or units `np.asarray` drops: xarray, polars, pint, astropy.
_METADATA_ATTRIBUTES = ("dims", "columns", "units", "unit")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder().decode

Role = Literal["result", "argument", "attribute"]


class SerialisationError(Exception):
    """The value is too large, too deep or malformed. The message completes "The value ..."."""


def encode(value: Any, role: Role = "result") -> bytes:
    """Encode `value`. With the role "argument", raise if it would be decoded as a substitute."""
    tree = _flatten_value(value, MAX_DEPTH, role)
    try:
        return _pack(tree)
    except OverflowError:
        return _pack(_tag_big_ints(tree))
    except UnicodeError:
        raise SerialisationError("holds text that is not valid Unicode") from None


def decode(data: bytes, max_bytes: int = DEFAULT_MAX_BYTES) -> Any:
    return Decoder().decode(data, max_bytes)


def has_changed(value: Any, data: bytes) -> bool:
    """Return whether `value`, which was decoded from `data`, has been mutated since."""
    try:
        current = encode(value)
    except SerialisationError:
        return True
    # Decoding may reorder a set, so `data` is also compared after a round trip.
    return current != data and current != encode(decode(data, len(data)))


def _flatten_value(value: Any, depth: int, role: Role) -> Any:
    value_type = type(value)
    if value_type in _NATIVE_OR_INT:
        return value
    if depth <= 0:
        raise SerialisationError("is nested too deeply")
    if value_type is np.ndarray and value.dtype.str in _DTYPES:
        return [ARRAY, value.dtype.str, value.tobytes(), *value.shape]
    if value_type is list or value_type is tuple:
        return _flatten_container(LIST if value_type is list else TUPLE, value, depth, role)
    if value_type is np.float64 or value_type is np.int64:
        return value.item()
    if value_type is dict or (
        isinstance(value, dict | Mapping) and not hasattr(value_type, "toarray")
    ):
        return _flatten_container(
            DICT, _collect_items(chain.from_iterable(value.items())), depth, role
        )
    if isinstance(value, Set) and not hasattr(value, "mapping"):  # a dict's keys have an order
        return _flatten_container(SET, _collect_items(value), depth, role)
    simplified = _simplify_scalar(value)
    if simplified is None:
        if description := describe_pandas(value) or describe_scalar(value):
            return _flatten_container(EXTENDED, description, depth, role)
        simplified = _simplify_object(value, role)
        if role == "argument" and not _is_faithful_argument(value, simplified):
            raise SerialisationError(
                f"holds an object of type {value_type.__name__}, which cannot be rebuilt"
            )
    if isinstance(simplified, Fraction):
        return [FRACTION, simplified.numerator, simplified.denominator]
    if isinstance(simplified, complex):
        return [COMPLEX, simplified.real, simplified.imag]
    if isinstance(simplified, Opaque):
        return _flatten_object(simplified, depth, role)
    return _flatten_value(simplified, depth - 1, role)


def _flatten_container(tag: int, items: Sequence[Any], depth: int, role: Role) -> list[Any]:
    if _NATIVE_OR_INT.issuperset(map(type, items)):
        return [tag, *items]
    return [tag, *[_flatten_value(item, depth - 1, role) for item in items]]


def _flatten_object(value: Opaque, depth: int, role: Role) -> list[Any]:
    members = value.members
    try:
        attributes = _flatten_value(value.attributes, depth - 1, "attribute")
    except Exception:
        # Only the outermost object recovers: a retry at each level of a cycle is exponential.
        if role == "attribute":
            raise
        attributes, members = [DICT], (*members, "__dict__")
    contents = _flatten_value(value.contents, depth - 1, role)
    return [OPAQUE, value.type_name, attributes, [TUPLE, *members], contents]


def _collect_items(items: Iterable[Any]) -> list[Any]:
    collected = list(islice(items, MAX_ITEMS + 1))
    if len(collected) > MAX_ITEMS:
        raise SerialisationError(f"has more than {MAX_ITEMS:,} items")
    return collected


def _simplify_scalar(value: Any) -> Any:
    """Convert a number or string to a built-in type or a 0-d array. Return None for other types."""
    if isinstance(value, np.float32 | np.float16):
        return np.asarray(value)  # its precision decides how a hand answer is rounded
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, str):
        return None if isinstance(value, Expression) else "".join(value)
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, np.datetime64 | np.timedelta64):  # timedelta64 is an Integral
        return _simplify_array(np.asarray(value))
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 400:
        return Fraction(value)
    if getattr(value, "is_Float", None) is True:  # sympy holds `N(x, 3)` in a few bits
        return float(str(value))
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if isinstance(value, numbers.Complex):
        return complex(value)
    return None


def _simplify_object(value: Any, role: Role) -> Any:
    """Convert a container to a built-in type or an array, and any other object to a substitute."""
    if isinstance(value, tuple):
        return tuple(value)
    if isinstance(value, Opaque):
        return value
    if isinstance(value, type | Enum):
        return describe_object(value)
    if hasattr(value, "detach") and hasattr(value, "cpu"):  # a tensor
        return value.detach().cpu().numpy()
    if hasattr(value, "toarray"):  # a sparse matrix
        if math.prod(getattr(value, "shape", ())) > MAX_DENSE_ENTRIES:
            raise SerialisationError(
                f"is a sparse matrix of more than {MAX_DENSE_ENTRIES:,} entries"
            )
        return value.toarray()
    if hasattr(value, "__array__"):
        return _simplify_array_like(value)
    if hasattr(value, "free_symbols"):  # a sympy expression
        return Expression(value)
    if isinstance(value, Sequence | MappingView) and isinstance(value, Iterable):
        return _collect_items(value)
    if role == "attribute" or not isinstance(value, Iterable):  # an attribute is never consumed
        return describe_object(value)
    if isinstance(value, Iterator):
        return _collect_items(value)
    return describe_object(value, _collect_items(value))


def _simplify_array_like(value: Any) -> Any:
    if hasattr(value, "filled") and np.ma.is_masked(value):
        return value.tolist()  # None for each masked entry
    array = np.asarray(value)
    if names := array.dtype.names:
        fields = {name: array[name] for name in names}
        return Opaque("structured array", fields, contents=array.tolist())
    has_metadata = any(hasattr(value, name) for name in _METADATA_ATTRIBUTES)
    if has_metadata and not type(value).__module__.startswith("pandas"):
        return Opaque(type(value).__name__, members=("__array__",), contents=array)
    return _simplify_array(array)


def _simplify_array(array: np.ndarray[Any, Any]) -> Any:
    if array.dtype.str in _DTYPES:
        return array
    if array.dtype.kind in "Mm":  # `tolist` would return integers
        return array.astype(f"{array.dtype.kind}8[ns]")
    return array.tolist()


def _is_faithful_argument(value: Any, simplified: Any) -> bool:
    """Return whether a function can use `simpler`, the result of `_simplify_object`, as `value`."""
    if isinstance(simplified, Opaque) or isinstance(value, np.ma.MaskedArray):
        return False
    return isinstance(value, Sequence | Iterator | MappingView | np.ndarray)


def _tag_big_ints(tree: Any) -> Any:
    if type(tree) is list:
        return [_tag_big_ints(item) for item in tree]
    if type(tree) is int and tree.bit_length() > 63:
        return [BIG_INT, tree.to_bytes(tree.bit_length() // 8 + 1, signed=True)]
    return tree


class Decoder:
    """Decodes one value, and records which kinds of type it contains at any depth."""

    has_objects = False  # an `Opaque`
    has_extended_types = False  # anything but numbers, text, containers and arrays of numbers
    _pandas_object_count = 0

    def decode(self, data: bytes, max_bytes: int) -> Any:
        if len(data) > max_bytes:
            raise SerialisationError("is far larger than a right answer")
        try:
            return self._build_value(_unpack(data), MAX_DEPTH)
        except RecursionError:
            raise SerialisationError("is nested too deeply") from None
        except (msgspec.DecodeError, ArithmeticError, LookupError, TypeError, ValueError):
            raise SerialisationError("is malformed") from None

    def _build_value(self, tree: Any, depth: int) -> Any:
        if type(tree) in _NATIVE_OR_INT:
            return tree
        if type(tree) is not list:
            raise TypeError
        if depth < 0:
            raise SerialisationError("is nested too deeply")
        tag, *items = tree
        if not _NATIVE_OR_INT.issuperset(map(type, items)):
            items = [self._build_value(item, depth - 1) for item in items]
        if tag == LIST:
            return items
        if tag == TUPLE:
            return tuple(items)
        if tag == ARRAY:
            array = _build_array(*items)
            self.has_extended_types |= array.dtype.kind in "Mm"
            return array
        if tag == DICT:
            return dict(zip(items[::2], items[1::2], strict=True))
        if tag == SET:
            return set(items)
        match items:
            case [bytes(digits)] if tag == BIG_INT:
                if len(digits) * 8 > MAX_INT_BITS:
                    raise SerialisationError("holds a whole number of thousands of digits")
                return int.from_bytes(digits, signed=True)
            case [int(numerator), int(denominator)] if tag == FRACTION:
                return Fraction(numerator, denominator)
            case [float(real), float(imaginary)] if tag == COMPLEX:
                return complex(real, imaginary)
            case _ if tag == OPAQUE:
                self.has_objects = self.has_extended_types = True
                return build_object(*items)
            case [str(type_name), *fields] if tag == EXTENDED:
                self.has_extended_types = True
                return self._build_extended(type_name, fields)
        raise ValueError

    def _build_extended(self, type_name: str, fields: list[Any]) -> Any:
        try:
            if type_name in SCALAR_BUILDERS:
                return SCALAR_BUILDERS[type_name](*fields)
            return build_pandas(type_name, fields, self._count_pandas_object)
        except (ImportError, OSError, AssertionError, AttributeError, NotImplementedError) as error:
            raise ValueError(f"invalid fields for {type_name}") from error

    def _count_pandas_object(self) -> None:
        self._pandas_object_count += 1
        if self._pandas_object_count > MAX_PANDAS_OBJECTS:
            raise SerialisationError(
                f"has more than {MAX_PANDAS_OBJECTS:,} pandas objects and columns"
            )


def _build_array(dtype: str, data: bytes, *shape: int) -> Any:
    # An empty array could claim any other dimensions, at no cost until it is listed.
    if min(shape, default=0) < 0 or (not data and math.prod(filter(None, shape[:64])) > 10_000):
        raise ValueError
    array = np.frombuffer(data, _DTYPES[dtype]).reshape(shape).copy()
    return array if shape else array[()]

"""Substitutes for values that cannot be rebuilt without running code of their class."""

import inspect
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from types import MemberDescriptorType
from typing import Any

# Methods that a record may define without having behaviour beyond its attributes.
_RECORD_METHODS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "post_init", "replace", "reduce", "getstate", "setstate"),
        *("getattribute", "setattr", "delattr", "repr", "str", "format"),
        *("hash", "eq", "ne", "lt", "le", "gt", "ge"),
        *("annotate", "annotate_func", "class_getitem", "init_subclass"),
    )
)


class Expression(str):
    """A sympy expression in its printed form. The type distinguishes it from a string."""

    __slots__ = ()


@dataclass(frozen=True, eq=False, repr=False)
class Opaque:
    """An instance of a class that `decode` does not build.

    `members` names the methods and properties, whose behaviour is not transferred. `contents` is
    the list or array that an iterable or array-like object converts to, or None.
    """

    type_name: str
    attributes: dict[str, Any] = field(default_factory=dict)
    members: tuple[str, ...] = ()
    contents: Any = None

    @property
    def is_record(self) -> bool:
        """Whether `attributes` describes the object completely."""
        return bool(self.attributes) and not self.members

    def __eq__(self, other: object) -> bool:
        """Records are equal by class name and attributes. Other objects equal nothing."""
        if not isinstance(other, Opaque):
            if type(other).__name__ != self.type_name:
                return False
            other = describe_object(other)
        same_type = self.is_record and other.is_record and self.type_name == other.type_name
        return same_type and self.attributes == other.attributes

    def __hash__(self) -> int:
        if not self.is_record:
            return id(self)
        scalars = (item for item in self.attributes.items() if type(item[1]) in (str, int, float))
        return hash((self.type_name, frozenset(scalars)))

    def __repr__(self) -> str:
        return f"<{self.type_name} object>"


def describe_object(value: Any, contents: Any = None) -> Opaque:
    """Return the class name, attributes and members of `value`, without calling its methods."""
    value_type = type(value)
    if isinstance(value, Enum):
        return Opaque(value_type.__name__, {"name": value.name, "_value_": value.value})
    if inspect.isroutine(value) or inspect.isclass(value):
        return Opaque(value_type.__name__, members=("__call__",))
    if inspect.ismodule(value):
        return Opaque(value_type.__name__, members=("__dict__",))
    attributes = {str(name): item for name, item in getattr(value, "__dict__", {}).items()}
    members = set()
    for base in value_type.__mro__[:-1]:
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType) and "__slots__" in vars(base):
                if hasattr(value, name):
                    attributes[name] = getattr(value, name)
            elif isinstance(member, cached_property):
                attributes.pop(name, None)  # present only if the property has been read
                members.add(name)
            elif name.startswith("__"):
                if inspect.isroutine(member) and name not in _RECORD_METHODS:
                    members.add(name)
            elif not name.startswith("_") and name not in attributes:
                members.add(name)
    return Opaque(value_type.__name__, attributes, tuple(sorted(members)), contents)


def build_object(type_name: Any, attributes: Any, members: Any, contents: Any) -> Opaque:
    """Validate untrusted fields and return their `Opaque`."""
    if type(attributes) is not dict or type(members) is not tuple:
        raise TypeError("attributes must be a dict, and members a tuple")
    if any(type(name) is not str for name in (type_name, *attributes, *members)):
        raise TypeError("type_name, attribute names and members must be strings")
    return Opaque(type_name[:80], attributes, members, contents)

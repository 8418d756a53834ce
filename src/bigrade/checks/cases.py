"""One input to an exercise, with the results of the reference and of each known mistake on it."""

import builtins
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

from bigrade.checks.compare import Comparison
from bigrade.checks.conversion import convert_like
from bigrade.checks.exercise import Exercise, Function
from bigrade.checks.incomparable import IncomparableError, Undecided
from bigrade.sandbox.protocol.messages import MAX_FRAME_BYTES, CallOutcome
from bigrade.sandbox.serialisation import codec
from bigrade.sandbox.serialisation.objects import Opaque

ConfinedCall = Callable[[Function, bytes], CallOutcome]  # on an encoded (args, kwargs)


class CallResult(NamedTuple):
    """A call's decoded return value, or the name of its exception."""

    value: Any = None
    error: str | None = None
    has_changed_arguments: bool = False


class Case:
    """Encoded `arguments`. The expected value is computed once and shared by all submissions."""

    def __init__(self, exercise: Exercise, arguments: bytes) -> None:
        self.exercise = exercise
        self.arguments = arguments
        try:
            self._encoded_expected = self._call_function(
                exercise.reference, self.decode_arguments()
            )
        except Exception as error:  # an assert in the reference is no failure of the student's
            raise RuntimeError(f"the reference {exercise.id} failed") from error
        decoder = codec.Decoder()
        try:
            self.expected = decoder.decode(self._encoded_expected, MAX_FRAME_BYTES)
        except codec.SerialisationError as error:
            raise RuntimeError(f"the result of the reference {exercise.id} {error}") from error
        self._is_lossless = not decoder.has_objects  # so equal encodings imply equal values
        self.get_mistake_result = cache(self._compute_mistake_result)

    def decode_arguments(self) -> tuple[Any, ...]:
        return tuple(codec.decode(self.arguments, MAX_FRAME_BYTES))

    def decode_outcome(self, outcome: CallOutcome) -> CallResult:
        if outcome.failure:
            return CallResult(error=sanitise_exception_name(outcome.failure.kind))
        if outcome.value == self._encoded_expected and self._is_lossless:
            return CallResult(self.expected, None, outcome.has_changed_arguments)
        # A correct object may hold far more private state than the reference's.
        base_bytes = 65_536 if self._is_lossless else codec.DEFAULT_MAX_BYTES
        try:
            value = self._decode_result(
                outcome.value, base_bytes + 32 * len(self._encoded_expected)
            )
        except codec.SerialisationError as error:
            value = Opaque(f"the value {error}")
        return CallResult(value, None, outcome.has_changed_arguments)

    def find_difference(self, result: CallResult, compare: Comparison | None = None) -> str | None:
        """Describe the error in `result.value`. Return None if it is correct or incomparable."""
        try:
            return self._compare_result(result, compare)
        except IncomparableError:
            return None

    def is_correct(self, result: CallResult, compare: Comparison | None = None) -> bool:
        """Return whether `result` is correct, or `Undecided` if it cannot be compared."""
        try:
            return not (
                result.error
                or result.has_changed_arguments
                or self._compare_result(result, compare)
            )
        except IncomparableError as error:
            return cast(bool, Undecided(f"{self.exercise.id}: {error}"))

    def _compare_result(self, result: CallResult, compare: Comparison | None) -> str | None:
        if result.value is self.expected:
            return None
        return (compare or self.exercise.compare).difference(self.expected, result.value)

    def _decode_result(self, data: bytes, max_bytes: int) -> Any:
        decoder = codec.Decoder()
        value = decoder.decode(data, max_bytes)
        return convert_like(value, self.expected) if decoder.has_extended_types else value

    def _call_function(self, function: Function, arguments: tuple[Any, ...]) -> bytes:
        return codec.encode(function(*arguments))

    def _compute_mistake_result(self, function: Function) -> CallResult:
        arguments = self.decode_arguments()
        try:
            value = self._call_function(function, arguments)
        except Exception as error:
            error_name = (
                error.args[0].kind if type(error) is _ConfinedError else type(error).__name__
            )
            return CallResult(error=sanitise_exception_name(error_name))
        result = self._decode_result(value, MAX_FRAME_BYTES)
        return CallResult(result, None, codec.has_changed(arguments, self.arguments))


class ConfinedCase(Case):
    """Arguments that may contain a student's result, so all calls run in the reference sandbox."""

    def __init__(self, exercise: Exercise, arguments: bytes, call_confined: ConfinedCall) -> None:
        self._call_confined = call_confined
        super().__init__(exercise, arguments)

    def _call_function(self, function: Function, arguments: tuple[Any, ...]) -> bytes:
        outcome = self._call_confined(function, codec.encode((arguments, {})))
        if outcome.failure:
            raise _ConfinedError(outcome.failure)
        return outcome.value


class _ConfinedError(Exception):
    """Its argument is the `Failure` of a function in the reference sandbox."""


def sanitise_exception_name(name: str) -> str:
    """Return `name` if it is a built-in, else "Exception": a custom name could leak an input."""
    return name if hasattr(builtins, name) else "Exception"


def get_case(
    exercise: Exercise, arguments: tuple[Any, ...], call_confined: ConfinedCall | None = None
) -> Case:
    if not isinstance(arguments, tuple):
        raise TypeError(f"each case is a tuple of arguments, such as (x,), not {arguments!r}")
    try:
        encoded = codec.encode(arguments, "argument")
    except codec.SerialisationError as error:
        raise TypeError(
            f"an argument of {exercise.id} {error}. Pass numbers, text, dates, paths, containers, "
            "numpy arrays, Series or DataFrames, or test the function in its test cell."
        ) from None
    if call_confined:
        return ConfinedCase(exercise, encoded, call_confined)
    return _get_cached_case(exercise, encoded)


_get_cached_case = lru_cache(maxsize=20_000)(Case)

"""Classifies a wrong function by its observed calls: as a known mistake, or by a fingerprint."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bigrade.checks.exercise import Exercise, Mistake
from bigrade.checks.incomparable import IncomparableError, Undecided
from bigrade.checks.labels import list_labelled_values
from bigrade.checks.numeric import Array, is_number, to_numeric_array
from bigrade.checks.proxy import Observation
from bigrade.models.result import BehaviourFingerprint
from bigrade.sandbox.serialisation.objects import Opaque
from bigrade.sandbox.serialisation.pandas_values import is_labelled


def find_known_mistake(exercise: Exercise, observations: Sequence[Observation]) -> Mistake | None:
    """Return the mistake that matches all `observations`, or None if the matches' hints differ."""
    observations = _drop_undecided(observations)
    wrong_first = sorted(observations, key=lambda observation: observation.is_correct)
    if not wrong_first or wrong_first[0].is_correct or all(o.result.error for o in observations):
        return None
    matches = [m for m in exercise.mistakes if all(_matches_mistake(m, o) for o in wrong_first)]
    return matches[0] if len({mistake.hint for mistake in matches}) == 1 else None


def _drop_undecided(observations: Sequence[Observation]) -> list[Observation]:
    return [o for o in observations if not isinstance(o.is_correct, Undecided)]


def _matches_mistake(mistake: Mistake, observation: Observation) -> bool:
    case, result, _, requires_unchanged = observation
    mistake_result = case.get_mistake_result(mistake.function)
    if mistake_result.error or result.error:
        return mistake_result.error == result.error
    if requires_unchanged and mistake_result.has_changed_arguments != result.has_changed_arguments:
        return False
    if mistake_result.value is None or result.value is None:
        return mistake_result.value is result.value
    with suppress(IncomparableError):
        return mistake.compare.difference(mistake_result.value, result.value) is None
    return False


def compute_fingerprint(observations: Sequence[Observation]) -> BehaviourFingerprint:
    """Return a fingerprint of `observations` that ignores containers and rounding error."""
    observations = _drop_undecided(observations)
    errors = [o.result.error for o in observations if not o.is_correct]
    if errors and all(errors):
        return BehaviourFingerprint(f"error:{errors[0]}")
    structure = hashlib.sha256()
    sketch = []
    for case, result, is_correct, _ in observations:
        if is_correct:
            structure.update(b"right;")
            continue
        parts = list(_flatten_value(case.exercise.compare.canonical(result.value)))
        numbers = np.concatenate([[], *(part for part in parts if not isinstance(part, str))])
        shape = [part for part in parts if isinstance(part, str)]
        structure.update(ascii((result.error, result.has_changed_arguments, shape)).encode())
        weights = 1.5 + np.sin(np.arange(len(numbers)) ** 2)  # any irregular sequence would do
        sketch.append((float(weights @ numbers), float(weights @ abs(numbers))))
    return BehaviourFingerprint(f"outputs:{structure.hexdigest()[:16]}", tuple(sketch))


def _flatten_value(value: Any) -> Iterator[Sequence[float] | Array | str]:
    """Yield `value` depth first: runs of real numbers as sequences, and everything else as text."""
    array = to_numeric_array(value)
    if array is not None and array.size and array.dtype.kind != "c":
        numbers = array.ravel().astype(float)
        finite = abs(numbers) < 1e100
        yield f"{array.shape} {np.flatnonzero(~finite).tolist()}"
        yield numbers[finite]
        return
    if isinstance(value, np.ndarray):
        value = value.tolist()
    elif is_labelled(value):
        yield type(value).__name__
        value = sorted(list_labelled_values(value), key=lambda cell: cell[0])
    elif isinstance(value, Opaque) and value.is_record:
        yield repr(value)
        value = value.attributes
    if isinstance(value, dict | set):
        items = value.items() if isinstance(value, dict) else ((item,) for item in value)
        yield "{"
        value = sorted(items, key=lambda item: repr(item[0]))
    if isinstance(value, list | tuple):
        yield f"[{len(value)}"
        for item in value:
            yield from _flatten_value(item)
    elif is_number(value) and not isinstance(value, complex | np.complexfloating):
        yield from ("#", [float(value)]) if abs(value) < 1e100 else ["not finite"]
    else:
        yield repr(value)

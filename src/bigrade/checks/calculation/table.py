"""The table of personal numbers that a calculation shares with its steps."""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from bigrade.hand.personal import compute_row_index
from bigrade.models.errors import ValidationError

ROW_COUNT = 100
MAX_DRAW_ATTEMPTS = 300

T = TypeVar("T")
Draw = Callable[[np.random.Generator], Mapping[str, Any]]


class Row:
    """One set of inputs, with a cache of the values computed from them."""

    def __init__(self, numbers: dict[str, Any]) -> None:
        self.numbers = numbers
        self._cache: dict[object, Any] = {}

    def get_or_compute(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        value: T = self._cache[key]
        return value


class PersonalNumberTable:
    """Seeded by `owner_id` alone, because the table is committed and the course's secret is not."""

    def __init__(self, owner: str, draw: Draw) -> None:
        self.owner_id = owner
        self.draw = draw
        self.validators: list[Callable[[Row], str | None]] = []  # each returns a row's defect
        self.row_count = ROW_COUNT
        self._rows: dict[int, Row] = {}

    def get_row_index(self, course_id: str, student: str) -> int:
        return compute_row_index(course_id, self.owner_id, student, self.row_count)

    def get_row(self, index: int) -> Row:
        if index not in self._rows:
            self._rows[index] = self._draw_row(index)
        return self._rows[index]

    def set_released_rows(self, rows: list[dict[str, Any]]) -> None:
        """Use the `rows` that students received. A mistake added since could change a redraw."""
        self._rows, self.row_count = dict(enumerate(map(Row, rows))), len(rows)

    def draw_all_rows(self) -> list[dict[str, Any]]:
        return [self._draw_row(index).numbers for index in range(ROW_COUNT)]

    def _draw_row(self, index: int) -> Row:
        rng = np.random.default_rng([zlib.crc32(self.owner_id.encode()), index])
        for _ in range(MAX_DRAW_ATTEMPTS):
            row = Row(to_json_data(self.draw(rng)))
            defect = next(filter(None, (validate(row) for validate in self.validators)), None)
            if defect is None:
                return row
        raise ValidationError(
            f"None of {MAX_DRAW_ATTEMPTS} draws for {self.owner_id} is usable. "
            f"On the last, {defect}: {row.numbers}."
        )


def to_json_data(numbers: Mapping[str, Any]) -> dict[str, Any]:
    """Return `numbers` after a JSON round trip, as they are read from the released file."""
    data: dict[str, Any] = json.loads(json.dumps(dict(numbers), default=_to_json_value))
    return data


def _to_json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

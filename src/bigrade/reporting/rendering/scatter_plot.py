"""Layout of the plot of questions by difficulty and discrimination, without overlapping labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from bigrade.reporting.analytics.statistics import QuestionStatistics

# All lengths are in SVG user units.
LEFT, RIGHT, TOP, BOTTOM = 54, 500, 15, 215  # the edges of the plot area
CHARACTER_WIDTH = 7.2
LINE_HEIGHT = 13
LABEL_OFFSET = 9  # from the centre of a marker
MARKER_RADIUS = 4
MAX_LABEL_LENGTH = 24


class BoundingBox(NamedTuple):
    """A rectangle that is one line high."""

    left: float
    right: float
    centre_y: float

    def overlaps(self, other: "BoundingBox") -> bool:
        overlaps_horizontally = self.left < other.right and other.left < self.right
        return overlaps_horizontally and abs(self.centre_y - other.centre_y) < LINE_HEIGHT - 1


class Point(NamedTuple):
    name: str
    x: float
    y: float
    label_box: BoundingBox


@dataclass(frozen=True)
class Axis:
    """Maps values to the coordinates `start` to `end`. It has a tick at every tenth."""

    tenths: range
    start: int
    end: int

    @classmethod
    def from_values(cls, values: list[float], start: int, end: int) -> "Axis":
        """Return the shortest axis that covers `values` and spans at least two tenths."""
        high = math.ceil(10 * max(values))
        low = min(math.floor(10 * min(values)), high - 2 if high >= 2 else 0)
        return cls(range(low, max(high, low + 2) + 1), start, end)

    def to_coordinate(self, value: float) -> float:
        fraction = (10 * value - self.tenths[0]) / (len(self.tenths) - 1)
        return round(self.start + fraction * (self.end - self.start), 1)


class ScatterPlot(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    points: list[Point]


def build_scatter_plot(questions: list[QuestionStatistics]) -> ScatterPlot | None:
    """Lay out the `questions` that have both statistics. Return None if there are none."""
    values = {
        statistics.question.id: (statistics.difficulty, statistics.discrimination)
        for statistics in questions
        if statistics.difficulty is not None and statistics.discrimination is not None
    }
    if not values:
        return None
    x_axis = Axis.from_values([x for x, _ in values.values()], LEFT, RIGHT)
    y_axis = Axis.from_values([y for _, y in values.values()], BOTTOM, TOP)
    markers = [
        (name[:MAX_LABEL_LENGTH], x_axis.to_coordinate(x), y_axis.to_coordinate(y))
        for name, (x, y) in values.items()
    ]
    occupied = [BoundingBox(x - MARKER_RADIUS, x + MARKER_RADIUS, y) for _, x, y in markers]
    points = []
    for name, x, y in sorted(markers, key=lambda marker: marker[2]):
        label_box = _choose_label_box(x, y, CHARACTER_WIDTH * len(name), occupied)
        occupied.append(label_box)
        points.append(Point(name, x, y, label_box))
    return ScatterPlot(x_axis, y_axis, points)


def _choose_label_box(x: float, y: float, width: float, occupied: list[BoundingBox]) -> BoundingBox:
    """Return the box nearest to (x, y) that avoids `occupied`, or the nearest if none does."""
    boxes = [
        BoundingBox(left, left + width, y + line_offset * LINE_HEIGHT)
        for line_offset in sorted(range(-8, 9), key=abs)
        for left in (x + LABEL_OFFSET, x - LABEL_OFFSET - width)
    ]
    visible = [
        box for box in boxes if LEFT <= box.left <= RIGHT - width and 6 <= box.centre_y <= BOTTOM
    ]
    return next((box for box in visible if not any(map(box.overlaps, occupied))), visible[0])

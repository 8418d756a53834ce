"""General-purpose SVG figures: line chart and 2-D map."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bigrade.widgets.markup import Node, create_element, encode_control_update
from bigrade.widgets.pictures import CannotShow, compute_max_magnitude, render_figure, short

MAP_SIZE = np.array([780, 420])
MAP_MARGIN = np.array([60, 35])


def line_chart(
    series: dict[str, Sequence[float]], ticks: Sequence[str], *, title: str, upto: int
) -> Node:
    """Render one or two series around a zero axis, up to the tick with index `upto`."""
    top = math.ceil(
        max(1, *(compute_max_magnitude(np.array(values)) for values in series.values()))
    )
    xs = np.linspace(55, 375, len(ticks))
    elements = [create_element("text", tick, x=x, y=196) for x, tick in zip(xs, ticks, strict=True)]
    for level, y in [(top, 15), (0, 95), (-top, 175)]:
        elements += [
            create_element("line", x1=42, x2=390, y1=y, y2=y),
            create_element("text", short(level), x=20, y=y),
        ]
    for n, (name, values) in enumerate(series.items()):
        points = [
            (x, 95 - 80 * v / top)
            for x, v in zip(xs[: upto + 1], values, strict=False)
            if math.isfinite(v)
        ]
        line = create_element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
        dots = [create_element("circle", cx=x, cy=y, r=3.5) for x, y in points]
        label = [create_element("text", name, x=x + 12 + 12 * n, y=y) for x, y in points[-1:]]
        elements.append(create_element(f"g.series-{n}", line, *dots, *label))
    return render_figure(
        title,
        create_element("svg.chart", *elements, viewBox="0 0 410 205", role="img", aria_label=title),
    )


def point_map(
    points: ArrayLike,
    labels: Sequence[str],
    *,
    title: str,
    groups: Sequence[Collection[str]] = (),
    selected: int = 0,
    linked: Collection[int] = (),
    pick: str | None = None,
) -> Node:
    """Render `labels` at `points`, scaled to fill the map and offset so that none overlap.

    Each of `groups` has a colour. Lines run from the `selected` point to the `linked` ones.
    """
    coordinates = np.asarray(points, dtype=float)
    if not np.isfinite(coordinates).all():
        raise CannotShow("Some points are NaN or infinite, so they have no place on the map.")
    normalised = (coordinates - coordinates.min(axis=0)) / (np.ptp(coordinates, axis=0) + 1e-12)
    coordinates = MAP_MARGIN + normalised * (MAP_SIZE - 2 * MAP_MARGIN)
    positions = _place_labels(tuple(map(tuple, coordinates)), tuple(labels)).round()
    colours = {
        label: f"--hue:oklch(0.68 0.17 {25 + 360 * n // len(groups)});--shade:.5;"
        for n, group in enumerate(groups)
        for label in group
    }

    def render_point(i: int, label: str) -> Node:
        half_width = _compute_half_width(label)
        return create_element(
            "g.point" + ".highlighted" * (i in linked),
            create_element("rect", x=-half_width, y=-8, width=2 * half_width, height=16, rx=4),
            create_element("text", label),
            style=colours.get(label, "") + "transform:translate({}px,{}px)".format(*positions[i]),
            role="option",
            aria_label=label,
            aria_selected=i == selected,
            data_set=encode_control_update(pick, i),
        )

    x, y = positions[selected]
    svg = create_element(
        "svg.map",
        create_element(
            "g",
            *(
                create_element("line", x1=x, y1=y, x2=positions[i, 0], y2=positions[i, 1])
                for i in linked
            ),
        ),
        *(render_point(i, label) for i, label in enumerate(labels)),
        viewBox="0 0 {} {}".format(*MAP_SIZE),
        role="listbox",
        aria_label=title,
        data_columns=1,
    )
    return render_figure(title, svg)


@lru_cache(maxsize=32)
def _place_labels(
    coordinates: tuple[tuple[float, ...], ...], labels: tuple[str, ...]
) -> NDArray[np.float64]:
    """Return, for each label in turn, the nearest position that overlaps no earlier label."""
    offsets = np.mgrid[-120:121:6, -120:121:6].reshape(2, -1).T
    offsets = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]
    half_sizes = np.array([(_compute_half_width(label) + 1, 8.9) for label in labels])
    positions = np.array(coordinates)
    for i, half_size in enumerate(half_sizes):
        candidates = np.clip(positions[i] + offsets, half_size, MAP_SIZE - half_size)
        overlaps = (
            abs(candidates[:, None] - positions[:i]) < half_sizes[:i] + half_size
        )  # (candidates, labels, 2)
        positions[i] = candidates[np.argmin((overlaps[..., 0] & overlaps[..., 1]).any(axis=1))]
    return positions


def _compute_half_width(label: str) -> float:
    return 3.6 * len(label) + 3  # of 12px monospace

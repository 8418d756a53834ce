"""General-purpose figures: heat map, bars, ruler and token strip.

Each takes plain numbers and labels, and shows NaN and infinities as text. `pick` names the control
that a click sets, which the lesson reads with `Page.picked`.
"""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bigrade.widgets.markup import Node, create_element, encode_control_update

MAX_CELLS = 5000


class CannotShow(Exception):
    """Aborts the enclosing `Page.section`, which then shows the message."""


def short(value: float, decimals: int = 2) -> str:
    """Format `value` as a label: no decimals for an integer, and an exponent from 1e6 up."""
    if not abs(value) < 1e6:
        return f"{value:.2g}"
    return f"{int(value):,}" if value == int(value) else f"{value:z.{decimals}f}"


def figures(*pairs: tuple[str, str]) -> Node:
    """Render each (label, value) of `pairs` as a headline number."""
    return create_element(
        "div.figures",
        *(create_element("p", create_element("span", k), create_element("b", v)) for k, v in pairs),
    )


def heat_map(
    values: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    title: str,
    tip: Callable[[int, int], str] | None = None,
    top: float | None = None,
    lit: ArrayLike = False,
    hidden: ArrayLike = False,
    selected: int | None = None,
    pick: str | None = None,
    dense: bool = False,
) -> Node:
    """Render a shaded table. `top` gets the darkest shade. `lit` and `hidden` are cell masks."""
    if len(rows) * len(columns) > MAX_CELLS:
        raise CannotShow(f"A table of {len(rows)} × {len(columns)} is too large to draw.")
    grid = np.asarray(values, dtype=float).reshape(len(rows), len(columns))
    highlighted, masked = np.broadcast_to(lit, grid.shape), np.broadcast_to(hidden, grid.shape)
    top = top or compute_max_magnitude(grid)

    def render_cell(i: int, j: int) -> Node:
        if masked[i, j]:
            return create_element("td.masked", aria_label=f"{rows[i]}, {columns[j]}: not shown yet")
        value = grid[i, j]
        return create_element(
            "td" + ".highlighted" * bool(highlighted[i, j]) + ".zero" * bool(value == 0),
            "" if dense and value == 0 else short(value),
            aria_label=tip(i, j) if tip else f"{rows[i]}, {columns[j]}: {short(value, 3)}",
            style=_format_shade_style(value / top),
        )

    body = [
        create_element(
            "tr",
            create_element("th", row, scope="row"),
            *(render_cell(i, j) for j in range(len(columns))),
            aria_selected=i == selected,
            data_set=encode_control_update(pick, i),
        )
        for i, row in enumerate(rows)
    ]
    head = create_element(
        "tr",
        create_element("th"),
        *(create_element("th", column, scope="col") for column in columns),
    )
    table = create_element(
        "table.heat" + ".dense" * dense,
        create_element("thead", head),
        create_element("tbody", *body),
        role="grid",
        aria_label=title,
        data_columns=len(columns),
    )
    return render_figure(title, create_element("div.scroll", table))


def bars(
    values: ArrayLike,
    labels: Sequence[str],
    *,
    title: str,
    top: float | None = None,
    lit: Collection[int] = (),
) -> Node:
    """Render a bar for each label. Zero is centred if any value is negative."""
    lengths = np.asarray(values, dtype=float)
    top = max(top or 0, compute_max_magnitude(lengths)) if lengths.any() else 1
    zero_percent = 50 if (lengths < 0).any() else 0

    def render_bar(i: int, value: float) -> Node:
        width = (100 - zero_percent) * abs(value) / top if math.isfinite(value) else 0
        style = f"margin-left:{zero_percent - width * (value < 0):.1f}%;width:{width:.1f}%"
        return create_element(
            "li" + ".highlighted" * (i in lit) + ".zero" * (value == 0),
            create_element("span", labels[i]),
            create_element(
                "span.track", create_element("span.bar" + ".negative" * (value < 0), style=style)
            ),
            create_element("span", short(value)),
        )

    return render_figure(
        title, create_element("ul.bars", *map(render_bar, range(len(lengths)), lengths.tolist()))
    )


def ruler(
    shares: ArrayLike, labels: Sequence[str], mark: float, *, title: str, lit: str | None = None
) -> Node:
    """Render `shares` as adjacent segments of the interval from 0 to 1, with a marker at `mark`."""
    segments = [
        create_element(
            "span" + ".highlighted" * (label == lit),
            label if share > 0.015 else "",
            style=f"width:{100 * min(share, 1):.2f}%",
            aria_label=f"{label}: {short(share, 3)}",
            role="img",
        )
        for label, share in zip(labels, np.asarray(shares, dtype=float).tolist(), strict=True)
        if share > 0
    ]
    marker = create_element(
        "div.marker", create_element("span", f"{mark:g}"), style=f"left:{100 * mark:.2f}%"
    )
    line = create_element("div.segments", *segments, role="group", data_columns=1)
    axis_labels = create_element(
        "div.axis-labels", create_element("span", "0"), create_element("span", "1")
    )
    return render_figure(title, create_element("div.ruler", line, marker, axis_labels))


def token_strip(
    tokens: Sequence[str],
    *,
    title: str = "",
    current: int | None = None,
    lit: Collection[int] = (),
    faded: Collection[int] = (),
    shades: ArrayLike = 0,
    pick: str | None = None,
) -> Node:
    """Render `tokens` in a line. `shades` range from 0 to 1."""
    intensities = np.broadcast_to(shades, len(tokens))
    chips = [
        create_element(
            ("button" if pick else "span")
            + ".token"
            + ".highlighted" * (i in lit)
            + ".faded" * (i in faded),
            token,
            aria_current=i == current,
            style=_format_shade_style(intensities[i]),
            data_set=encode_control_update(pick, i),
        )
        for i, token in enumerate(tokens)
    ]
    return render_figure(title, create_element("div.strip", *chips))


def render_figure(title: str, content: Node) -> Node:
    return create_element("figure", create_element("figcaption", title), content)


def compute_max_magnitude(values: NDArray[np.float64]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1


def _format_shade_style(intensity: float) -> str | None:
    if not math.isfinite(intensity):
        return "--hue:var(--error);--shade:.5"
    hue = "--hue:var(--accent);" if intensity < 0 else ""
    return f"{hue}--shade:{min(abs(intensity), 1):.2f}" if intensity else None

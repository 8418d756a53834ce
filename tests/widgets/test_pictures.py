import json
import re
from itertools import combinations

import numpy as np
import pytest

from bigrade.widgets.pictures import CannotShow, bars, heat_map, ruler, token_strip
from bigrade.widgets.plots import line_chart, point_map
from tests.widgets.lessons import extract_text, find_by_class

EXTREME_VALUES, LABELS = [np.nan, np.inf, -1e300, 0], list("abcd")


@pytest.mark.parametrize(
    "picture",
    [heat_map([EXTREME_VALUES], ["r"], LABELS, title=""), bars(EXTREME_VALUES, LABELS, title="")],
    ids=["heat map", "bars"],
)
def test_extreme_values_are_shown_as_text(picture):
    assert {"nan", "inf", "-1e+300"} <= set(extract_text(picture).split())


def test_non_finite_values_never_reach_coordinates():
    pictures = [
        ruler(EXTREME_VALUES, LABELS, 0.5, title=""),
        token_strip(LABELS, shades=EXTREME_VALUES),
        line_chart({"c": EXTREME_VALUES}, LABELS, title="", upto=3),
    ]
    assert not re.search(r'"(style|points|cy)": "[^"]*(nan|inf)', json.dumps(pictures))


def test_rejects_heat_map_over_cell_limit():
    with pytest.raises(CannotShow, match="100 × 100"):
        heat_map(np.zeros((100, 100)), ["r"] * 100, ["c"] * 100, title="")


def test_coincident_labels_do_not_overlap():
    points = find_by_class(point_map(np.zeros((9, 2)), ["word"] * 9, title=""), "point")
    positions = [np.array(re.findall(r"([\d.]+)px", point[1]["style"]), float) for point in points]
    rectangle = points[0][2][1]
    size = float(rectangle["width"]), float(rectangle["height"])
    assert all((abs(a - b) >= size).any() for a, b in combinations(positions, 2))

from itertools import combinations

import pytest

from bigrade.notebook.template import Question
from bigrade.reporting.analytics.statistics import QuestionStatistics
from bigrade.reporting.rendering.scatter_plot import BOTTOM, LEFT, RIGHT, TOP, build_scatter_plot


def build_statistics(name, difficulty, discrimination):
    return QuestionStatistics(
        Question(name, "hidden", 1, "n", name, ()), [], 0, 0, difficulty, discrimination
    )


@pytest.mark.parametrize("values", [(0, -1), (0, 0), (0.3, 0.35), (1, 1)])
def test_labels_of_coincident_points_do_not_overlap(values):
    points = build_scatter_plot(
        [build_statistics(f"question_{n}", *values) for n in range(6)]
    ).points
    assert len(points) == 6
    assert all(LEFT <= point.x <= RIGHT and TOP <= point.y <= BOTTOM for point in points)
    assert not any(a.label_box.overlaps(b.label_box) for a, b in combinations(points, 2))


def test_returns_none_without_complete_statistics():
    assert (
        build_scatter_plot(
            [build_statistics("essay", None, None), build_statistics("easy", 0, None)]
        )
        is None
    )

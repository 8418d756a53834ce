"""A question's rubric, and how a manual grade follows a rubric edit or a change of the points.

A manual grade stores its selection in `ManualGrade.rubric`. Its comment is rendered from that
selection, so that students and formgrader see the items.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from bigrade.gradebook.scoring.manual_grade import (
    NO_MANUAL_GRADE,
    ManualGrade,
    RubricSelection,
    format_rubric_line,
)
from bigrade.gradebook.scoring.marks import NO_MARK, Mark


class RubricItem(NamedTuple):
    text: str
    points: float  # not rounded after a reweight, so that thirds still add up to the maximum

    def __str__(self) -> str:
        return f"{self.text} ({round(self.points, 4):+g})"

    def scale(self, old_max_score: float | None, new_max_score: float) -> "RubricItem":
        return RubricItem(self.text, scale_points(self.points, old_max_score, new_max_score))


@dataclass(frozen=True)
class GradeInput:
    """A manual grade as a TA enters it."""

    selected_item_ids: frozenset[int] = frozenset()
    score: float | None = None  # a typed score, which overrides the total of the selected items
    comment: str = ""  # without the lines of the selected items
    extra_credit: float | None = None


@dataclass(frozen=True)
class Rubric:
    max_score: float
    items: Mapping[int, RubricItem]  # by id, ascending

    @property
    def base_score(self) -> float:
        """The score to which items are added: `max_score` if they only subtract, otherwise 0."""
        points = [item.points for item in self.items.values()]
        return self.max_score if points and min(points) < 0 and max(points) <= 0 else 0.0

    def replace_item(self, item_id: int, item: RubricItem | None) -> "Rubric":
        """Return a copy in which `item_id` is `item`, or is absent if `item` is None."""
        return build_rubric(self.max_score, {**self.items, item_id: item})

    def compute_total(self, item_ids: frozenset[int]) -> float | None:
        """Return the score for `item_ids`, from 0 to `max_score`, or None if there are none."""
        points = [item.points for item_id, item in self.items.items() if item_id in item_ids]
        if not points:
            return None
        return min(round(max(0.0, self.base_score + sum(points)), 4), self.max_score)

    def build_manual_grade(self, grade_input: GradeInput) -> ManualGrade:
        """Compute the score, comment and selection. Ids that are not in `items` are dropped."""
        item_ids, score = tuple(grade_input.selected_item_ids), grade_input.score
        selection = RubricSelection(item_ids, grade_input.comment, score is not None)
        return self.render_grade(ManualGrade(score, None, grade_input.extra_credit, selection))

    def build_grade_input(self, manual_grade: ManualGrade) -> GradeInput:
        """Invert `build_manual_grade`. Ids that are no longer in `items` are dropped."""
        score, extra_credit = manual_grade.score, manual_grade.extra_credit
        if not (selection := manual_grade.rubric):
            comment = (manual_grade.comment or "").strip()
            return GradeInput(frozenset(), score, comment, extra_credit)
        item_ids = frozenset(self.items.keys() & selection.item_ids)
        score = score if selection.is_score_typed else None
        return GradeInput(item_ids, score, selection.free_text.strip(), extra_credit)

    def render_grade(self, grade: ManualGrade) -> ManualGrade:
        """Return `grade` with the comment and, unless it was typed, the score of its selection."""
        if not (selection := grade.rubric):
            return grade
        item_ids = tuple(sorted(self.items.keys() & selection.item_ids))
        lines = [format_rubric_line(*self.items[item_id]) for item_id in item_ids]
        comment = "\n\n".join(filter(None, ("\n".join(lines), selection.free_text)))
        score = grade.score if selection.is_score_typed else self.compute_total(frozenset(item_ids))
        remaining = structs.replace(selection, item_ids=item_ids) if item_ids else None
        return ManualGrade(score, comment or None, grade.extra_credit, remaining)


def build_rubric(max_score: float, items: Mapping[int, RubricItem | None]) -> Rubric:
    """Return the rubric of `items`, in which None is a removed item."""
    return Rubric(max_score, {item_id: item for item_id, item in sorted(items.items()) if item})


def scale_points(value: float, old_max_score: float | None, new_max_score: float) -> float:
    """Return `value` out of `new_max_score`, unrounded. An unknown or zero maximum leaves it."""
    if not old_max_score or old_max_score == new_max_score or not math.isfinite(value):
        return value
    return value / old_max_score * new_max_score + 0.0  # adding 0.0 normalises -0.0


def apply_rubric_edit(mark: Mark, rubric: Rubric) -> Mark:
    """Return `mark` as `rubric` renders it. `mark` must be out of `rubric.max_score` already."""
    grade, basis = rubric.render_grade(mark.grade), mark.basis
    if grade.score != mark.grade.score:
        basis = structs.replace(
            basis, entered_score=grade.score, entered_max_score=rubric.max_score
        )
    return NO_MARK if grade == NO_MANUAL_GRADE else Mark(grade, basis, mark.flag)


def rescale_mark(mark: Mark, rubric: Rubric) -> Mark:
    """Return `mark` out of `rubric.max_score`. Extra credit is absolute, and does not change."""
    grade, basis, max_score = mark.grade, mark.basis, rubric.max_score
    if mark == NO_MARK or basis.max_score == max_score:
        return mark
    if basis.max_score is None:
        basis = structs.replace(basis, max_score=max_score, entered_max_score=max_score)
        return Mark(grade, basis, mark.flag)
    score = basis.entered_score
    if score is not None and basis.entered_max_score != max_score:
        score = _scale_score(score, basis.entered_max_score, max_score)
    grade = rubric.render_grade(structs.replace(grade, score=score))
    return Mark(grade, structs.replace(basis, max_score=max_score), mark.flag)


def _scale_score(score: float, old_max_score: float | None, max_score: float) -> float | None:
    if score == old_max_score == 0:
        return None  # 0 out of 0 is no fraction, so the answer is unmarked at any other points
    scaled = scale_points(score, old_max_score, max_score)
    return min(round(scaled, 4), max_score) if scaled <= max_score else round(scaled, 4)

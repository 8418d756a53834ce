"""The correct and incorrect answers that an assignment's graders declare, as plain data."""

from typing import NamedTuple

from bigrade.hand.personal import compute_row_index

ANSWER_KEY = "key"  # the name of the correct value among a calculation's variants


class CodeVariants(NamedTuple):
    """Alternative implementations of an exercise's function."""

    styles: tuple[str, ...]
    hints: dict[str, str]  # by mistake
    sources: dict[str, str]  # by style or mistake


class CalculationValue(NamedTuple):
    """The unrounded result of a hand calculation."""

    numbers: tuple[float, ...]  # empty for a formula
    exact: tuple[str, ...]  # each as a fraction or a formula, or else with float precision
    is_row: bool


class CalculationVariants(NamedTuple):
    """The results of a hand calculation's key and of its known mistakes."""

    decimals: int | None
    hints: dict[str, str]  # by mistake
    table: str | None  # the question that owns its personal numbers, if it has any
    rows: list[dict[str, CalculationValue]]  # by `ANSWER_KEY` and each mistake defined on the row

    def get_values(self, course_id: str, student: str) -> dict[str, CalculationValue]:
        return self.rows[compute_row_index(course_id, self.table or "", student, len(self.rows))]


AnswerVariants = CodeVariants | CalculationVariants

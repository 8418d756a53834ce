"""Connects a calculation to the build and to grading, as a `ValueQuestion`."""

import json
from collections.abc import Mapping
from typing import Any

from bigrade.checks.calculation.definition import CalculationDefinition
from bigrade.checks.calculation.verdicts import grade_calculation
from bigrade.checks.question import ValueQuestion
from bigrade.hand.personal import NUMBERS_FILE
from bigrade.models.result import Verdict


class Calculation(CalculationDefinition, ValueQuestion):
    """The question that `by_hand` creates."""

    def build_release_files(self, course_id: str) -> dict[str, dict[str, Any]]:
        if not (table := self.table):
            return {}
        if table.owner_id != self.id:
            return {NUMBERS_FILE: {self.id: {"same_as": table.owner_id}}}
        return {NUMBERS_FILE: {self.id: {"course": course_id, "rows": table.draw_all_rows()}}}

    def load_released_files(self, released: Mapping[str, bytes]) -> None:
        if self.table and self.table.owner_id == self.id:
            entry = json.loads(released.get(NUMBERS_FILE, b"{}")).get(self.id, {})
            if "rows" in entry:
                self.table.set_released_rows(entry["rows"])

    def grade_answer(self, values: Mapping[str, Any], student: str, course_id: str) -> Verdict:
        return grade_calculation(self, values, student, self.get_student_row(course_id, student))

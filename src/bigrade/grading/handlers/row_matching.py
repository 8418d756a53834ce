"""Handles `MatchAnswersToRows`."""

from collections.abc import Mapping

from bigrade.checks.calculation.question import Calculation
from bigrade.checks.suite import Suite
from bigrade.grading.requests import RowMatch
from bigrade.hand.tokens import UnreadableAnswerError


def match_answers_to_rows(
    suite: Suite, course_id: str, answers: Mapping[str, Mapping[str, str | None]]
) -> dict[str, dict[str, RowMatch]]:
    """Questions in `answers` that have no personal numbers are left out of the result."""
    matches = {}
    for name, values in answers.items():
        question = suite.questions.get(name)
        if isinstance(question, Calculation) and (table := question.table):
            rows = {value: _find_matching_rows(question, value) for value in set(values.values())}
            matches[name] = {
                student: RowMatch(
                    table.get_row_index(course_id, student), rows[value], table.row_count
                )
                for student, value in values.items()
            }
    return matches


def _find_matching_rows(question: Calculation, value: str | None) -> frozenset[int]:
    rows = question.rows
    try:
        answer = question.parse_answer(value, rows[0])
    except UnreadableAnswerError:
        return frozenset()
    return frozenset(
        index
        for index, row in enumerate(rows)
        if question.is_match(answer, question.get_expected_values(row))
    )

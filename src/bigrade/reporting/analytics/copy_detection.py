"""Finds hand answers that are wrong for a student's own numbers and right for a classmate's.

A personal question has a table of numbers, and each student is assigned one row of it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigrade import gradebook as gb
from bigrade.grading.backends.base import Backend
from bigrade.grading.requests import MatchAnswersToRows, RowMatch
from bigrade.grading.spec import load_grading_spec
from bigrade.reporting.analytics.cohort import Cohort, CohortAnswer

RowMatches = Mapping[str, Mapping[str, RowMatch]]  # [question][student]


@dataclass(frozen=True)
class CopyMatch:
    student: str
    questions: list[str]
    classmates: list[str]  # those whose rows match the most of these answers
    chance_each: float  # the probability that a given classmate matches as many by coincidence
    chance_any: float  # the probability that at least one classmate does

    def to_json(self) -> dict[str, Any]:
        return {
            "student": self.student,
            "questions": self.questions,
            "classmates": self.classmates,
            "chance_each": self.chance_each,
            "chance_any": self.chance_any,
        }


@dataclass
class _SharedDraw:
    """Questions that assign the same rows. Matches on several of them count as one event."""

    row_count: int
    students_by_row: dict[int, list[str]]
    questions: list[str]


def detect_copies(gradebook: gb.Gradebook, cohort: Cohort, backend: Backend) -> list[CopyMatch]:
    """Return the copy matches in `cohort`. This runs the graders, and can take seconds."""
    return list_copy_matches(_load_row_matches(gradebook, cohort, backend))


def _load_row_matches(gradebook: gb.Gradebook, cohort: Cohort, backend: Backend) -> RowMatches:
    """Query a worker for the rows on which each unexplained wrong answer would be correct."""
    values = {
        question: {student: _get_unexplained_value(answer) for student, answer in answers.items()}
        for question, answers in cohort.answers.items()
        if any(map(_get_unexplained_value, answers.values()))
    }
    if not values:
        return {}
    source_cells = gb.load_source_cells(gradebook, cohort.assignment)
    spec = load_grading_spec(gradebook.course, cohort.assignment, source_cells)
    return backend.query_graders(spec, MatchAnswersToRows(values))


def _get_unexplained_value(answer: CohortAnswer) -> str | None:
    """Return the value of `answer` if it is wrong and matches no known mistake."""
    return answer.value if answer.verdict.is_wrong and not answer.verdict.hint else None


def list_copy_matches(row_matches: RowMatches) -> list[CopyMatch]:
    """Return the students whose answers match a classmate's row, least probable first."""
    foreign_rows: dict[str, dict[str, frozenset[int]]] = defaultdict(dict)
    for question, by_student in row_matches.items():
        for student, match in by_student.items():
            if match.matching_rows and match.own_row not in match.matching_rows:
                foreign_rows[student][question] = match.matching_rows
    draws = _group_by_draw(row_matches)
    classmate_count = max(map(len, row_matches.values()), default=1) - 1
    matches = (
        _find_match(student, rows, draws, classmate_count) for student, rows in foreign_rows.items()
    )
    return sorted(
        filter(None, matches), key=lambda match: (match.chance_each, -len(match.questions))
    )


def _group_by_draw(row_matches: RowMatches) -> list[_SharedDraw]:
    draws: dict[frozenset[tuple[str, int]], _SharedDraw] = {}
    for question, by_student in row_matches.items():
        assigned_rows = frozenset((student, match.own_row) for student, match in by_student.items())
        if assigned_rows not in draws:
            students_by_row = defaultdict(list)
            for student, row in assigned_rows:
                students_by_row[row].append(student)
            row_count = next(iter(by_student.values())).row_count
            draws[assigned_rows] = _SharedDraw(row_count, students_by_row, [])
        draws[assigned_rows].questions.append(question)
    return list(draws.values())


def _find_match(
    student: str,
    rows_by_question: Mapping[str, frozenset[int]],
    draws: list[_SharedDraw],
    classmate_count: int,
) -> CopyMatch | None:
    """Return the classmates who are assigned `rows_by_question` in the most `draws`, if any."""
    matched_draw_counts: Counter[str] = Counter()  # by classmate
    matched_questions: dict[str, list[str]] = defaultdict(list)  # by classmate
    match_probabilities = np.ones(1)  # [k]: that a random classmate matches exactly k draws
    for draw in draws:
        votes = Counter(row for name in draw.questions for row in rows_by_question.get(name, ()))
        max_votes = max(votes.values(), default=0)
        best_rows = [row for row, count in votes.items() if count == max_votes]
        probability = len(best_rows) / draw.row_count
        match_probabilities = np.convolve(match_probabilities, [1 - probability, probability])
        for row in best_rows:
            questions = [name for name in draw.questions if row in rows_by_question.get(name, ())]
            for classmate in draw.students_by_row.get(row, ()):
                matched_draw_counts[classmate] += 1
                matched_questions[classmate] += questions
    if not matched_draw_counts:
        return None
    max_count = max(matched_draw_counts.values())
    classmates = sorted(name for name, count in matched_draw_counts.items() if count == max_count)
    questions = [name for classmate in classmates for name in matched_questions[classmate]]
    chance_each = min(1.0, float(match_probabilities[max_count:].sum()))
    chance_any = 1 - (1 - chance_each) ** classmate_count
    return CopyMatch(student, list(dict.fromkeys(questions)), classmates, chance_each, chance_any)

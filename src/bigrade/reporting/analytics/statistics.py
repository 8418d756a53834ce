"""Class statistics. Scores include manual grades and exclude late penalties."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bigrade.gradebook import ManualGrade
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.notebook.template import Question
from bigrade.reporting.analytics.clustering import VerdictSummary
from bigrade.reporting.analytics.cohort import Cohort

Scores = NDArray[np.float64]  # shape (students,); NaN for an unscored answer

# A large group reaches both thresholds.
LARGE_GROUP_MIN_SIZE = 3
LARGE_GROUP_MIN_FRACTION = 0.01
MAX_BIN_COUNT = 25
MIN_CORRELATION_SAMPLE_SIZE = 3


@dataclass(frozen=True)
class ScoreGroup:
    """Answers to one question with the same behaviour and the same score."""

    verdict: VerdictSummary
    students: list[str]
    score: float | None

    def to_json(self) -> dict[str, Any]:
        hint, kind = self.verdict.hint, self.verdict.kind
        return {"students": self.students, "score": self.score, "hint": hint, "behaviour": kind}


@dataclass(frozen=True)
class QuestionStatistics:
    """The statistics of one question. A value is None if too few answers have a score."""

    question: Question
    groups: list[ScoreGroup]  # largest first
    unscored_count: int
    mean: float | None
    difficulty: float | None  # the fraction of the points that the class lost
    discrimination: float | None  # the correlation with the total of the other questions

    def to_json(self) -> dict[str, Any]:
        return {
            "mean": self.mean,
            "max_score": self.question.points,
            "waiting": self.unscored_count,
            "difficulty": self.difficulty,
            "discrimination": self.discrimination,
            "groups": [group.to_json() for group in self.groups],
        }


@dataclass(frozen=True)
class HistogramBin:
    low: float
    high: float  # exclusive, except in the last bin
    student_count: int

    def to_json(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "students": self.student_count}


@dataclass(frozen=True)
class CommonMistake:
    """A behaviour that lost points, and the students whose answers have it."""

    question: str
    verdict: VerdictSummary
    students: list[str]
    outnumbers_correct: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "question": self.question,
            "behaviour": self.verdict.kind,
            "hint": self.verdict.hint,
            "count": len(self.students),
            "outnumbers_correct": self.outnumbers_correct,
        }


@dataclass(frozen=True)
class ClassReport:
    assignment: str
    student_count: int
    incomplete_count: int  # students with an unscored answer, which their total omits
    max_score: float
    summary: dict[str, float]  # of the totals: mean, median, deviation, lowest, highest
    distribution: list[HistogramBin]
    questions: list[QuestionStatistics]
    mistakes: list[CommonMistake]  # most frequent first
    unexplained: list[CommonMistake]  # large groups that match no known mistake

    def to_json(self) -> dict[str, Any]:
        return {
            "assignment": self.assignment,
            "students": self.student_count,
            "incomplete": self.incomplete_count,
            "max_score": self.max_score,
            "totals": self.summary,
            "distribution": [histogram_bin.to_json() for histogram_bin in self.distribution],
            "questions": {
                statistics.question.id: statistics.to_json() for statistics in self.questions
            },
            "mistakes": [finding.to_json() for finding in self.mistakes],
            "unexplained": [finding.to_json() for finding in self.unexplained],
        }


class _QuestionScores(NamedTuple):
    """One question's scores, with its manual grades applied."""

    groups: list[ScoreGroup]  # largest first
    scores: Scores


def build_report(
    cohort: Cohort, manual_grades: Mapping[str, Mapping[str, ManualGrade]]
) -> ClassReport:
    """Compute the statistics of `cohort`. `manual_grades` is indexed by question, then student."""
    question_scores = [
        _compute_question_scores(cohort, question, manual_grades.get(question, {}))
        for question in cohort.questions
    ]
    scores = np.array([row.scores for row in question_scores])  # shape (questions, students)
    is_unscored = np.isnan(scores)
    totals = np.nansum(scores, axis=0)[~is_unscored.all(axis=0)]
    # Mean imputation, so that the order in which TAs grade does not affect the correlations.
    means = np.nansum(scores, axis=1) / np.maximum(1, (~is_unscored).sum(axis=1))
    imputed = np.where(is_unscored, means[:, None], scores)
    rest_scores = imputed.sum(axis=0) - imputed
    findings = _list_findings(cohort)
    min_size = max(LARGE_GROUP_MIN_SIZE, LARGE_GROUP_MIN_FRACTION * len(cohort.result_ids))
    max_score = round(sum(question.points for question in cohort.questions.values()), 4)
    return ClassReport(
        assignment=cohort.assignment,
        student_count=len(cohort.result_ids),
        incomplete_count=int(is_unscored.any(axis=0).sum()),
        max_score=max_score,
        summary=_summarise_totals(totals),
        distribution=_build_histogram(totals, max_score),
        questions=list(
            map(
                _compute_question_statistics,
                cohort.questions.values(),
                question_scores,
                rest_scores,
            )
        ),
        mistakes=[finding for finding in findings if finding.verdict.hint],
        unexplained=[
            finding
            for finding in findings
            if not finding.verdict.hint and len(finding.students) >= min_size
        ],
    )


def _compute_question_scores(
    cohort: Cohort, question: str, manual_grades: Mapping[str, ManualGrade]
) -> _QuestionScores:
    answers = cohort.answers[question]
    manual_scores = {
        student: compute_score(1, answers[student].verdict.score, manual_grade)
        for student, manual_grade in manual_grades.items()
    }
    groups = [
        ScoreGroup(cluster.verdict, students, score)
        for cluster in cohort.clusters[question]
        for score, students in cluster.partition_students(
            manual_scores, cluster.verdict.score
        ).items()
    ]
    scores = dict.fromkeys(cohort.result_ids, math.nan)
    for group in groups:
        if group.score is not None:
            scores |= dict.fromkeys(group.students, group.score)
    groups.sort(key=lambda group: -len(group.students))
    return _QuestionScores(groups, np.fromiter(scores.values(), float))


def _compute_question_statistics(
    question: Question, question_scores: _QuestionScores, rest_scores: Scores
) -> QuestionStatistics:
    """`rest_scores` holds each student's total on the other questions."""
    is_scored = ~np.isnan(question_scores.scores)
    scores, rest_scores = question_scores.scores[is_scored], rest_scores[is_scored]
    mean = difficulty = discrimination = None
    # Half must have a score: before a written question is graded only its blanks have one.
    if 2 * len(scores) >= len(is_scored) > 0:
        mean = round(float(scores.mean()), 4)
        if question.points > 0:
            difficulty = round(max(0, 1 - float(scores.mean()) / question.points), 4)
            has_variance = min(scores.std(), rest_scores.std()) > 1e-9
            if has_variance and len(scores) >= MIN_CORRELATION_SAMPLE_SIZE:
                discrimination = round(float(np.corrcoef(scores, rest_scores)[0, 1]), 4)
    unscored_count = int((~is_scored).sum())
    return QuestionStatistics(
        question, question_scores.groups, unscored_count, mean, difficulty, discrimination
    )


def _summarise_totals(totals: Scores) -> dict[str, float]:
    if not len(totals):
        return {}
    summary = {"mean": totals.mean(), "median": np.median(totals), "deviation": totals.std()}
    summary |= {"lowest": totals.min(), "highest": totals.max()}
    return {name: round(float(value), 4) for name, value in summary.items()}


def _build_histogram(totals: Scores, max_score: float) -> list[HistogramBin]:
    """Return bins of a round width. Totals outside 0 to `max_score` count in the end bins."""
    if not (len(totals) and max_score):
        return []
    magnitude = 10 ** math.floor(math.log10(max_score / MAX_BIN_COUNT))
    widths = (factor * magnitude for factor in (1, 2, 5, 10))
    width = next(width for width in widths if max_score / width <= MAX_BIN_COUNT)
    bin_count = math.ceil(round(max_score / width, 6))
    bin_indices = np.clip(np.round(totals / width, 6), 0, bin_count - 1).astype(int)
    return [
        HistogramBin(
            round(index * width, 4), min(round((index + 1) * width, 4), max_score), int(count)
        )
        for index, count in enumerate(np.bincount(bin_indices, minlength=bin_count))
    ]


def _list_findings(cohort: Cohort) -> list[CommonMistake]:
    """Return one finding for each known mistake and each other wrong cluster, largest first."""
    findings = []
    for question, clusters in cohort.clusters.items():
        correct_count = 0
        clusters_by_cause = defaultdict(list)  # one known mistake can earn different scores
        for cluster in clusters:
            if cluster.verdict.status == "passed":
                correct_count += len(cluster.students)
            elif cluster.verdict.is_wrong:
                clusters_by_cause[cluster.verdict.hint or cluster.students[0]].append(cluster)
        for related in clusters_by_cause.values():
            students = [student for cluster in related for student in cluster.students]
            outnumbers_correct = len(students) > correct_count
            findings.append(
                CommonMistake(question, related[0].verdict, students, outnumbers_correct)
            )
    return sorted(findings, key=lambda finding: -len(finding.students))

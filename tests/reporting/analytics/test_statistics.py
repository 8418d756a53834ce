import numpy as np
import pytest
from scipy.stats import pearsonr

from bigrade.gradebook import ManualGrade
from bigrade.models.result import BehaviourFingerprint
from bigrade.notebook.template import Question
from bigrade.reporting.analytics.clustering import VerdictSummary
from bigrade.reporting.analytics.cohort import Cohort, CohortAnswer
from bigrade.reporting.analytics.statistics import build_report
from bigrade.reporting.messages.class_report import format_suspected_cause

POINTS = 2


def build_answer(score, kind="outputs:x", hint=None):
    status = {None: "manual", POINTS: "passed"}.get(score, "failed")
    return CohortAnswer("", VerdictSummary(status, score, hint, BehaviourFingerprint(kind)), None)


def build_class_report(manual_grades=(), **columns):
    """Each of `columns` is a question, with a score or a `CohortAnswer` for each student."""
    answers = {
        name: {
            f"s{index}": value if isinstance(value, CohortAnswer) else build_answer(value)
            for index, value in enumerate(row)
        }
        for name, row in columns.items()
    }
    questions = {name: Question(name, "hidden", POINTS, "n", name, ()) for name in columns}
    students = dict.fromkeys(next(iter(answers.values())), "")
    cohort = Cohort("ps", questions, students, answers)
    return build_report(cohort, dict(manual_grades))


def test_difficulty_is_fraction_lost_and_discrimination_is_item_rest_correlation():
    a, b, c = np.random.default_rng(0).integers(0, 3, (3, 40))
    statistics = build_class_report(a=a.tolist(), b=b.tolist(), c=c.tolist()).questions[0]
    assert statistics.difficulty == pytest.approx(1 - a.mean() / POINTS, abs=1e-4)
    assert statistics.discrimination == pytest.approx(pearsonr(a, b + c).statistic, abs=1e-4)


def test_unscored_answer_is_not_counted_as_zero():
    report = build_class_report(a=[2, 2, 1, None], b=[0, None, None, None])
    assert [(row.mean, row.difficulty, row.unscored_count) for row in report.questions] == [
        (1.6667, 0.1667, 1),
        (None, None, 3),
    ]
    assert (report.summary["lowest"], report.incomplete_count) == (1, 3)


def test_constant_scores_have_no_discrimination():
    assert build_class_report(a=[2, 2, 2], b=[0, 1, 2]).questions[0].discrimination is None


def test_includes_manual_grades_and_bins_every_total():
    report = build_class_report({"a": {"s0": ManualGrade(2, None, 5)}}, a=[0, 0, 2], b=[0, 0, 2])
    assert report.questions[0].mean == 3
    assert [
        (row.low, row.high, row.student_count) for row in report.distribution if row.student_count
    ] == [
        (0, 0.2, 1),
        (3.8, 4, 2),
    ]


def test_mistakes_are_ranked_and_large_groups_without_a_hint_are_flagged():
    known_mistakes = [build_answer(score, "mistake:m", "Mind it.") for score in (0, 1)]
    report = build_class_report(a=[*known_mistakes, 0, 0, 0, 2, 2, 2, 2], b=[0] * 7 + [1, 2])
    assert [(finding.verdict.hint, len(finding.students)) for finding in report.mistakes] == [
        ("Mind it.", 2)
    ]
    assert [
        (finding.question, len(finding.students), format_suspected_cause(finding))
        for finding in report.unexplained
    ] == [
        ("b", 7, "a wrong test"),
        ("a", 3, "a missing hint"),
    ]

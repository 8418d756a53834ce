from random import Random

from bigrade.models.result import BehaviourFingerprint
from bigrade.reporting.analytics.clustering import VerdictSummary, build_clusters


def build_verdict(value, score=0.0):
    return VerdictSummary(
        "failed", score, None, BehaviourFingerprint("outputs:typed", ((value, abs(value)),))
    )


def list_members(student_verdicts):
    return [cluster.students for cluster in build_clusters(student_verdicts)]


def test_clusters_values_within_tolerance_in_any_order():
    values = {"a": 0.3, "b": 0.1 + 0.2, "c": 0.31, "d": -0.3, "e": 0.30000001, "f": 0.0, "g": 0.0}
    student_verdicts = [(student, build_verdict(value)) for student, value in values.items()]
    for seed in range(10):
        Random(seed).shuffle(student_verdicts)
        assert list_members(student_verdicts) == [["a", "b", "e"], ["c"], ["d"], ["f", "g"]]


def test_different_scores_form_separate_clusters():
    assert list_members([("a", build_verdict(1)), ("b", build_verdict(1, score=0.5))]) == [
        ["a"],
        ["b"],
    ]

"""Clusters answers by their behaviour on the hidden inputs, regardless of their source code."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

from msgspec import Struct

from bigrade.gradebook import compute_short_hash
from bigrade.gradebook.scoring.group_mark import Behaviour
from bigrade.models.result import AnswerStatus, BehaviourFingerprint

K = TypeVar("K", bound=Hashable)

# Relative to an output's magnitude. Ten times the tolerance of `BehaviourFingerprint.matches`.
_SEARCH_RADIUS = 1e-3


class VerdictSummary(Struct, frozen=True, gc=False, cache_hash=True):
    """The parts of a verdict that do not depend on the answer's source code."""

    status: AnswerStatus
    score: float | None
    hint: str | None
    fingerprint: BehaviourFingerprint
    credit: float | None = None  # `score`, as a fraction of the points

    @property
    def behaviour(self) -> Behaviour:
        return Behaviour(self.status, self.credit, self.fingerprint)

    @property
    def kind(self) -> str:
        return self.fingerprint.kind or self.status

    @property
    def is_wrong(self) -> bool:
        """Whether the answer was attempted and lost points."""
        return self.status in ("partial", "failed")


@dataclass
class Cluster:
    """The students whose answers have matching fingerprints and the same score."""

    variants: list[VerdictSummary] = field(default_factory=list)  # they differ only by rounding
    students: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> VerdictSummary:
        return self.variants[0]

    @cached_property
    def signatures(self) -> list[str]:
        """One hash for each variant. Group decisions store them, so the input must not change."""
        return [
            compute_short_hash(
                f"{variant.kind} {variant.score} {variant.fingerprint.numeric_sketch}"
            )
            for variant in self.variants
        ]

    def partition_students(self, keys: Mapping[str, K], default_key: K) -> dict[K, list[str]]:
        """Group the students by their value in `keys`, or by `default_key` if they have none."""
        if keys.keys().isdisjoint(self.students):
            return {default_key: self.students}
        partitions = defaultdict(list)
        for student in self.students:
            partitions[keys.get(student, default_key)].append(student)
        return partitions


def build_clusters(student_verdicts: Iterable[tuple[str, VerdictSummary]]) -> list[Cluster]:
    """Cluster (student, verdict) pairs. The result does not depend on their order."""
    students_by_verdict: dict[VerdictSummary, list[str]] = defaultdict(list)
    for student, verdict in student_verdicts:
        students_by_verdict[verdict].append(student)
    buckets = defaultdict(list)
    for verdict in students_by_verdict:
        buckets[verdict.status, verdict.score, verdict.kind].append(verdict)
    clusters = [
        cluster for bucket in buckets.values() for cluster in _merge_within_tolerance(bucket)
    ]
    for cluster in clusters:
        cluster.students = sorted(
            student for variant in cluster.variants for student in students_by_verdict[variant]
        )
    return sorted(clusters, key=lambda cluster: cluster.students[0])


def _merge_within_tolerance(verdicts: list[VerdictSummary]) -> list[Cluster]:
    """Merge `verdicts` whose fingerprints match.

    After sorting, a match can only be among the last few clusters, which avoids quadratic time.
    """
    clusters: list[Cluster] = []
    for verdict in sorted(verdicts, key=lambda verdict: verdict.fingerprint.numeric_sketch):
        for cluster in _iter_nearby_clusters(verdict, reversed(clusters)):
            if cluster.verdict.fingerprint.matches(verdict.fingerprint):
                cluster.variants.append(verdict)
                break
        else:
            clusters.append(Cluster([verdict]))
    return clusters


def _iter_nearby_clusters(
    verdict: VerdictSummary, descending_clusters: Iterable[Cluster]
) -> Iterator[Cluster]:
    value, magnitude = _get_first_output(verdict)
    return takewhile(
        lambda cluster: value - _get_first_output(cluster.verdict)[0] <= _SEARCH_RADIUS * magnitude,
        descending_clusters,
    )


def _get_first_output(verdict: VerdictSummary) -> tuple[float, float]:
    return next(iter(verdict.fingerprint.numeric_sketch), (0, 0))

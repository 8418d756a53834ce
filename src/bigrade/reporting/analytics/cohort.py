"""The grader's verdicts for a whole class, in a form small enough to cache between requests."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, cached_property

from msgspec import Struct, msgpack

from bigrade import gradebook as gb
from bigrade.gradebook import review_queries
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.gradebook.students import MAX_LOOKUP_IDS
from bigrade.models.errors import NotFoundError
from bigrade.models.phrases import format_suggestion
from bigrade.models.result import Verdict
from bigrade.notebook.template import Question
from bigrade.reporting.analytics.clustering import Cluster, VerdictSummary, build_clusters


class CohortAnswer(Struct, frozen=True, gc=False):
    """One student's answer to one question."""

    answer_hash: str
    verdict: VerdictSummary
    value: str | None  # the parsed value of a hand answer


@dataclass(frozen=True, eq=False)
class Cohort:
    """The attempts that count, for one assignment."""

    assignment: str
    questions: dict[str, Question]
    result_ids: dict[str, str] = field(default_factory=dict)  # by student
    answers: dict[str, dict[str, CohortAnswer]] = field(default_factory=dict)  # [question][student]
    version: str | None = None  # from `load_results_version`

    @cached_property
    def clusters(self) -> dict[str, list[Cluster]]:
        """The clusters of each question."""
        return {
            question: build_clusters(
                (student, answer.verdict) for student, answer in answers.items()
            )
            for question, answers in self.answers.items()
        }


def load_cohort(gradebook: gb.Gradebook, assignment: str, cached: Cohort | None = None) -> Cohort:
    """Load the cohort of `assignment`, reading only the results that `cached` lacks.

    Returns `cached` itself if it is still current.
    """
    with gradebook.read_transaction():
        questions = {question.id: question for question in gb.load_questions(gradebook, assignment)}
        if not questions:
            suggestion = format_suggestion(assignment, gb.load_assignment_dates(gradebook))
            raise NotFoundError(f"The gradebook has no assignment {assignment!r}.{suggestion}")
        if cached and list(cached.questions.values()) != list(questions.values()):
            cached = None
        version = review_queries.load_results_version(gradebook, assignment)
        if cached and cached.version == version:
            return cached
        result_ids = review_queries.load_result_ids(gradebook, assignment)
        cohort = Cohort(assignment, questions, result_ids, version=version)
        students_to_load = None
        if cached:
            changed = {student for student, _ in cached.result_ids.items() ^ result_ids.items()}
            if not changed:  # the versions differ only in row order
                return cached
            if len(changed) <= MAX_LOOKUP_IDS:
                students_to_load = changed
                for question, answers in cached.answers.items():
                    cohort.answers[question] = answers.copy()
                    for student in changed:
                        cohort.answers[question].pop(student, None)
        _load_answers(gradebook, cohort, students_to_load)
        return cohort


def _load_answers(
    gradebook: gb.Gradebook, cohort: Cohort, students: Collection[str] | None
) -> None:
    """Add the answers of `students`, or of everyone, to `cohort.answers`."""
    # Interning keeps one copy of each id and verdict in memory.
    interned_students = {student: student for student in cohort.result_ids}
    interned_verdicts: dict[VerdictSummary, VerdictSummary] = {}

    @cache
    def summarise_verdict(points: float, encoded: bytes) -> tuple[VerdictSummary, str | None]:
        verdict = msgpack.decode(encoded, type=Verdict)
        score = compute_score(points, verdict.credit, gb.NO_MANUAL_GRADE)
        summary = VerdictSummary(
            verdict.status, score, verdict.hint, verdict.fingerprint, verdict.credit
        )
        return interned_verdicts.setdefault(summary, summary), verdict.value

    for question_id in cohort.questions:
        cohort.answers.setdefault(question_id, {})
    rows = review_queries.load_encoded_verdicts(gradebook, cohort.assignment, students)
    for student, question_id, answer_hash, encoded in rows:
        if question := cohort.questions.get(question_id):
            answer = CohortAnswer(answer_hash, *summarise_verdict(question.points, encoded))
            cohort.answers[question_id][interned_students[student]] = answer

"""Lists a question's answer groups, and hands them out to TAs.

A group is the set of answers with one behaviour and one manual grade. Grading a group therefore
never overwrites an individual grade, and answers that arrive afterwards form a new group, to which
the earlier group's mark is offered.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bigrade import gradebook as gb
from bigrade.gradebook.group_decisions import DecisionSubject, GroupDecision
from bigrade.gradebook.group_offers import OfferFinder
from bigrade.gradebook.scoring.group_mark import Offer
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.models.errors import NotFoundError
from bigrade.notebook.template import Question
from bigrade.reporting.analytics.clustering import VerdictSummary
from bigrade.services.review.context import ReviewContext


@dataclass(slots=True)
class AnswerGroup:
    question: Question
    verdict: VerdictSummary
    students: list[str]
    manual_grade: gb.ManualGrade
    signatures: list[str]  # the keys under which an acceptance is stored
    split: GroupDecision | None  # the decision that separated its only member from a cluster
    acceptance: GroupDecision | None  # with an `offer`, the decision that declined it
    offer: Offer | None = None  # to its first member

    @property
    def score(self) -> float | None:
        return compute_score(1, self.verdict.score, self.manual_grade)

    @property
    def offered_score(self) -> float | None:
        return compute_score(1, self.verdict.score, self.offer.manual_grade) if self.offer else None

    @property
    def has_manual_grade(self) -> bool:
        return self.manual_grade != gb.NO_MANUAL_GRADE

    @property
    def has_open_offer(self) -> bool:
        return self.offer is not None and not self.offer.is_declined

    @property
    def has_mark_to_confirm(self) -> bool:
        """Whether its mark is outdated or invalid, or another group's mark is offered to it."""
        return self.has_open_offer or self.manual_grade.flag is not None

    @property
    def is_unreviewed(self) -> bool:
        """Whether the group needs a score or a confirmation, or is wrong or split and unseen."""
        if self.score is None or self.has_mark_to_confirm:
            return True
        needs_review = self.verdict.is_wrong or self.split is not None
        return needs_review and not self.acceptance and not self.has_manual_grade

    @property
    def has_score_to_accept(self) -> bool:
        """Whether the group is open, and has an automatic score and no mark to weigh against it."""
        return self.is_unreviewed and self.score is not None and not self.has_mark_to_confirm

    @property
    def is_graded_individually(self) -> bool:
        """Whether the members share only the status "manual", so each must be read."""
        return self.verdict.status == "manual"


def list_groups(context: ReviewContext, question: Question) -> list[AnswerGroup]:
    """Return the groups of `question`: open ones first, then by descending size."""
    manual_grades = context.load_manual_grades(question)
    answers = context.cohort.answers[question.id]
    finder = context.create_offer_finder(question)
    decisions = finder.decisions
    acceptances = {key: decision for (key, student), decision in decisions.items() if not student}
    splits = {
        student: decision
        for (key, student), decision in decisions.items()
        if student in answers and answers[student].answer_hash == key
    }
    # A split answer is keyed by its student id, which makes it a partition of one.
    partition_keys: dict[str, gb.ManualGrade | str] = {**manual_grades}
    partition_keys |= {student: student for student in splits}
    groups: list[AnswerGroup] = []
    for cluster in context.cohort.clusters[question.id]:
        is_marked = finder.marks and any(
            finder.find_current_mark(variant.behaviour) for variant in cluster.variants
        )
        for students in cluster.partition_students(partition_keys, gb.NO_MANUAL_GRADE).values():
            student, signatures = students[0], cluster.signatures
            if split := splits.get(student):
                signatures = [gb.compute_short_hash(f"{each} {student}") for each in signatures]
            acceptance = (
                next(filter(None, map(acceptances.get, signatures)), None) if acceptances else None
            )
            manual_grade = manual_grades.get(student, gb.NO_MANUAL_GRADE)
            group = AnswerGroup(
                question, cluster.verdict, students, manual_grade, signatures, split, acceptance
            )
            if is_marked and (not group.has_manual_grade or finder.replaced_marks):
                groups += _partition_by_offer(context, group, finder)
            else:
                groups.append(group)
    return sorted(groups, key=_get_review_priority)


def _partition_by_offer(
    context: ReviewContext, group: AnswerGroup, finder: OfferFinder
) -> Iterator[AnswerGroup]:
    """An acceptance of the behaviour does not cover an answer that has an offer."""
    answers = context.cohort.answers[group.question.id]
    students_without_offer = []
    partitions: dict[tuple[str, bool], dict[str, Offer]] = defaultdict(dict)
    for student in group.students:
        answer = answers[student]
        if offer := finder.find_offer(
            student, answer.answer_hash, answer.verdict.behaviour, group.manual_grade
        ):
            partitions[offer.mark.id, offer.is_declined][student] = offer
        else:
            students_without_offer.append(student)
    if students_without_offer:
        yield replace(group, students=students_without_offer)
    for offers in partitions.values():
        keys = [offer.decline_key for offer in offers.values()]
        yield replace(
            group,
            students=list(offers),
            signatures=keys,
            acceptance=finder.decisions.get(DecisionSubject(keys[0])),
            offer=next(iter(offers.values())),
        )


def _get_review_priority(group: AnswerGroup) -> tuple[int, ...]:
    return (
        not group.is_unreviewed,
        group.is_graded_individually,
        not group.has_mark_to_confirm,
        group.score is not None,
        -len(group.students),
    )


def get_student_group(groups: list[AnswerGroup], student: str) -> AnswerGroup:
    for group in groups:
        if student in group.students:
            return group
    raise NotFoundError("This question was added after this work was graded. Grade it again.")


def get_sample_student(context: ReviewContext, group: AnswerGroup) -> str:
    """Return the member of `group` whose alias sorts first."""
    return min(group.students, key=context.aliases.by_student.__getitem__)


def load_failure_details(
    context: ReviewContext, question: Question, students: list[str]
) -> dict[str, str]:
    """Return the redacted counterexample or failure cause of each of `students`."""
    responses = gb.load_responses(context.gradebook, context.assignment, question.id, students)
    return {
        response.student: context.anonymiser.redact(
            response.verdict.counterexample or response.verdict.cause, response.student
        )
        for response in responses
    }


def find_lease_holder(context: ReviewContext, group: AnswerGroup) -> str | None:
    """Return the other TA who holds `group`, if any."""
    return context.leases.find_other_holder(context.actor, _get_lease_key(context, group))


def lease_group(context: ReviewContext, group: AnswerGroup) -> str | None:
    """Lease `group`, or return the TA who already holds it."""
    return context.leases.acquire_or_find_holder(context.actor, _get_lease_key(context, group))


def acquire_next_group(
    context: ReviewContext, question: Question, after: str | None = None
) -> AnswerGroup | None:
    """Lease the first free open group that follows the group of the student `after`.

    The search wraps around, and starts at the beginning if that group is no longer open.
    """
    groups = list_groups(context, question)
    current = get_student_group(groups, after) if after else None
    start = groups.index(current) + 1 if current and current.is_unreviewed else 0
    rotated = groups[start:] + groups[:start]
    candidates = (group for group in rotated if group.is_unreviewed and group is not current)
    return context.leases.acquire_next_lease(
        context.actor, candidates, lambda group: _get_lease_key(context, group)
    )


def _get_lease_key(context: ReviewContext, group: AnswerGroup) -> tuple[str, ...]:
    return context.assignment, group.question.id, "group", group.students[0]

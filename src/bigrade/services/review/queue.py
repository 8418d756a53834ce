"""Counts of the review work that remains, for the course and for each question."""

from dataclasses import dataclass
from itertools import chain

from bigrade import gradebook as gb
from bigrade.gradebook import review_queries, stale_results
from bigrade.gradebook.group_offers import load_open_offers
from bigrade.gradebook.review_queries import AssignmentWorkload
from bigrade.notebook.template import Question
from bigrade.services.review import groups
from bigrade.services.review.context import ReviewContext


@dataclass
class QuestionProgress:
    question: Question
    answer_count: int
    manual_count: int = 0  # unscored answers that a person must read, such as written ones
    autograde_failure_count: int = 0  # unscored answers with a hold or a grader error
    unconfirmed_count: int = 0  # answers whose mark is outdated or invalid, or that have an offer
    open_group_count: int = 0  # unreviewed groups that have an automatic score
    unreviewed_count: int = 0  # the answers in those groups

    @property
    def done_count(self) -> int:
        unscored_count = self.manual_count + self.autograde_failure_count
        return self.answer_count - unscored_count - self.unconfirmed_count - self.unreviewed_count


def list_workloads(gradebook: gb.Gradebook) -> list[AssignmentWorkload]:
    """Return the workloads of the assignments that are not removed.

    `unscored_count` includes the answers that have a score and are offered a group's mark.
    """
    with gradebook.read_transaction():
        dates = gb.load_assignment_dates(gradebook)
        return [
            workload._replace(
                unscored_count=workload.unscored_count
                + _count_offers(gradebook, workload.assignment)
            )
            for workload in review_queries.load_workloads(gradebook)
            if not (workload.assignment in dates and dates[workload.assignment].is_removed)
        ]


def _count_offers(gradebook: gb.Gradebook, assignment: str) -> int:
    offers = chain.from_iterable(load_open_offers(gradebook, assignment).values())
    return sum(offer.behaviour.credit is not None for offer in offers)


def count_stale_submissions(context: ReviewContext) -> int:
    return stale_results.count_stale_submissions(context.gradebook, context.assignment)


def list_question_progress(context: ReviewContext) -> list[QuestionProgress]:
    return [_compute_progress(context, question) for question in context.cohort.questions.values()]


def _compute_progress(context: ReviewContext, question: Question) -> QuestionProgress:
    progress = QuestionProgress(question, len(context.cohort.answers[question.id]))
    for group in groups.list_groups(context, question):
        if not group.is_unreviewed:
            break  # open groups come first
        if group.has_mark_to_confirm:
            progress.unconfirmed_count += len(group.students)
        elif group.score is not None:
            progress.open_group_count += 1
            progress.unreviewed_count += len(group.students)
        elif group.is_graded_individually:
            progress.manual_count += len(group.students)
        else:
            progress.autograde_failure_count += len(group.students)
    return progress

"""A TA's decisions about answer groups: marks, acceptances and splits.

Each decision covers the answers that its page showed, which the page's version lists.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from bigrade import gradebook as gb
from bigrade.gradebook import group_decisions
from bigrade.gradebook.group_decisions import DecisionSubject
from bigrade.gradebook.group_marks import insert_group_mark
from bigrade.models.errors import ConflictError, ValidationError
from bigrade.notebook.template import Question
from bigrade.services.review import audit_reasons
from bigrade.services.review.context import ReviewContext, StaleStateError
from bigrade.services.review.group_versions import (
    GroupVersion,
    compute_token,
    decode_group_version,
    join_tokens,
    split_tokens,
)
from bigrade.services.review.groups import AnswerGroup, list_groups


class GroupOutcome(NamedTuple):
    kind: Literal["marked", "accepted", "unchanged"]
    students: list[str]
    action_id: str | None = None


class ShownGroup(NamedTuple):
    """The answers of a page that are unchanged, in the groups that they belong to now."""

    parts: list[AnswerGroup]  # each restricted to those answers
    version: str  # of their current state

    @property
    def students(self) -> list[str]:
        return [student for part in self.parts for student in part.students]


def compute_group_version(context: ReviewContext, group: AnswerGroup) -> str:
    """Return the `expected_version` for a decision on `group` as it is now."""
    tokens = list(_compute_member_tokens(context, group).values())
    state_token = _compute_state_token(context, [(group, tokens)])
    return GroupVersion(
        frozenset(tokens), state_token, _is_about_behaviour(context, group)
    ).encode()


def load_shown_group(context: ReviewContext, question: Question, version: str) -> ShownGroup:
    """Find the members that `version` lists, except those that changed or were split off since."""
    shown = decode_group_version(version)
    parts = []
    for group in list_groups(context, question):
        tokens = {
            student: token
            for student, token in _compute_member_tokens(context, group).items()
            if token in shown.member_tokens
        }
        if tokens:
            parts.append((_restrict_group(group, list(tokens)), list(tokens.values())))
    current = shown._replace(
        member_tokens=frozenset(token for _, tokens in parts for token in tokens),
        state_token=_compute_state_token(context, parts),
    )
    return ShownGroup([part for part, _ in parts], current.encode())


def grade_group(
    context: ReviewContext,
    question: Question,
    manual_grade: gb.ManualGrade | None,
    *,
    expected_version: str,
    reason: str = "",
) -> GroupOutcome:
    """Give `manual_grade` to the members that `expected_version` lists.

    If it is None or they all have it, accept their scores, which declines any offer to them.
    """
    shown = load_shown_group(context, question, expected_version)
    if not shown.parts or shown.version != expected_version:
        raise StaleStateError(
            "Nothing was saved: this group or its mark changed while you had it open."
        )
    students = shown.students
    if manual_grade is not None and any(part.manual_grade != manual_grade for part in shown.parts):
        action_id = gb.set_manual_grades(
            context.gradebook,
            context.assignment,
            question.id,
            dict.fromkeys(students, manual_grade),
            actor=context.actor,
            reason=reason or audit_reasons.format_group_grading(len(students)),
            replace_unseen=True,  # the group's version has been checked in this transaction
        )
        if decode_group_version(expected_version).is_about_behaviour:
            _record_group_mark(context, question, students, action_id)
        return GroupOutcome("marked", students, action_id)
    if any(part.score is None for part in shown.parts):
        raise ValidationError("The grader gave these answers no score, so they need one from you.")
    if open_parts := [part for part in shown.parts if part.is_unreviewed]:
        return GroupOutcome("accepted", students, _record_acceptance(context, open_parts, reason))
    return GroupOutcome("unchanged", students)


def compute_list_version(groups: Iterable[AnswerGroup]) -> str:
    """Return the `expected_version` with which `accept_groups` accepts those of `groups` it can."""
    return join_tokens(
        token for group in groups if group.has_score_to_accept for token in _list_tokens(group)
    )


def accept_groups(
    context: ReviewContext, question: Question, *, expected_version: str
) -> tuple[str, int]:
    """Accept the open groups that `expected_version` lists. Return the action's id and their count.

    A group whose automatic score has changed since is not listed.
    """
    shown_tokens = split_tokens(expected_version)
    groups = [
        group
        for group in list_groups(context, question)
        if group.has_score_to_accept and not shown_tokens.isdisjoint(_list_tokens(group))
    ]
    if not groups:
        raise ConflictError("None of the groups that you saw is left to accept.")
    return _record_acceptance(context, groups), len(groups)


def reopen_group(context: ReviewContext, group: AnswerGroup) -> str:
    """Reverse the acceptance of `group` alone, even if it was accepted with others."""
    if not group.acceptance:
        raise StaleStateError("This group has been reopened already.")
    subjects = map(DecisionSubject, group.signatures)
    reason = audit_reasons.format_reopening(group.verdict)
    return _record_decision(context, group.question, subjects, reason, is_active=False)


def split_answer(context: ReviewContext, group: AnswerGroup, student: str) -> str:
    """Move `student` into a group of one, until their answer changes. Return the action's id.

    The answer keeps any mark that it has, and is offered no group's mark.
    """
    if group.students == [student]:
        raise ConflictError("This answer is on its own already.")
    answer = context.cohort.answers[group.question.id][student]
    subject = DecisionSubject(answer.answer_hash, student)
    reason = audit_reasons.format_split(group.verdict)
    return _record_decision(context, group.question, [subject], reason, is_active=True)


def _list_tokens(group: AnswerGroup) -> list[str]:
    return [compute_token(signature) for signature in group.signatures]


def _compute_member_tokens(context: ReviewContext, group: AnswerGroup) -> dict[str, str]:
    answers, aliases = context.cohort.answers[group.question.id], context.aliases.by_student
    suffix = f"{group.verdict.score} {group.question.points} {group.split is None}"
    return {
        student: compute_token(f"{aliases[student]} {answers[student].answer_hash} {suffix}")
        for student in group.students
    }


def _compute_state_token(context: ReviewContext, parts: list[tuple[AnswerGroup, list[str]]]) -> str:
    """`parts` has each group with the tokens of its members."""
    states = []
    for group, tokens in parts:
        offer = group.offer and (group.offer.mark.offer_id, group.offer.is_declined)
        states.append(f"{join_tokens(tokens)} {group.manual_grade!r} {offer}")
    return compute_token("\n".join(sorted(states)))


def _restrict_group(group: AnswerGroup, students: list[str]) -> AnswerGroup:
    signatures = group.signatures
    if group.offer:  # it has a signature for each member
        by_student = dict(zip(group.students, signatures, strict=True))
        signatures = [by_student[student] for student in students]
    return replace(group, students=students, signatures=signatures)


def _is_about_behaviour(context: ReviewContext, group: AnswerGroup) -> bool:
    """Whether a mark for `group` is also meant for other answers with its behaviour."""
    if group.split or group.is_graded_individually:
        return False
    if group.offer or not group.has_manual_grade:
        return True
    if group.manual_grade.flag and group.verdict.status == "passed":
        return False  # a mark from before a test was mended is not for every correct answer
    answers = context.cohort.answers[group.question.id]
    answer_hashes = {student: answers[student].answer_hash for student in group.students}
    finder = context.create_offer_finder(group.question)
    return finder.is_group_mark(answer_hashes, group.manual_grade)


def _record_group_mark(
    context: ReviewContext, question: Question, students: list[str], action_id: str
) -> None:
    answers, finder = context.cohort.answers[question.id], context.create_offer_finder(question)
    verdicts = dict.fromkeys(answers[student].verdict for student in students)
    behaviours = list(dict.fromkeys(verdict.behaviour for verdict in verdicts))
    manual_grade = context.load_response(question, students[0]).manual_grade  # as it was stored
    current = finder.find_current_mark(behaviours[0])
    is_applied = current and finder.has_same_score(manual_grade, current)
    with context.gradebook.write_transaction() as connection:
        insert_group_mark(
            connection,
            context.assignment,
            question,
            manual_grade,
            behaviours,
            action_id=action_id,
            actor=context.actor,
            applied_mark=current if is_applied else None,
        )


def _record_acceptance(context: ReviewContext, groups: list[AnswerGroup], note: str = "") -> str:
    if groups[0].offer:
        reason = audit_reasons.format_decline(groups[0].verdict, note)
    else:
        reason = audit_reasons.format_acceptance([group.verdict for group in groups], note)
    subjects = {DecisionSubject(signature) for group in groups for signature in group.signatures}
    return _record_decision(context, groups[0].question, subjects, reason, is_active=True)


def _record_decision(
    context: ReviewContext,
    question: Question,
    subjects: Iterable[DecisionSubject],
    reason: str,
    *,
    is_active: bool,
) -> str:
    return group_decisions.append_decisions(
        context.gradebook,
        context.assignment,
        question.id,
        subjects,
        is_active=is_active,
        actor=context.actor,
        reason=reason,
    )

"""The pages that list and grade a question's answer groups."""

from dataclasses import replace
from typing import Any

from bigrade.gradebook import NO_MANUAL_GRADE, StudentResponse
from bigrade.models.phrases import format_count
from bigrade.reporting.messages.class_report import format_verdict_title
from bigrade.services.review import answers, audit_reasons, group_grading, groups
from bigrade.services.review.context import ReviewContext
from bigrade.services.review.groups import AnswerGroup
from bigrade.web.review.base import Redirect, ReviewHandler, View
from bigrade.web.review.grading_form import GradingFormHandler

MEMBER_PAGE_SIZE = 120
MAX_CONFLICT_LABELS = 5  # for each mark in a conflict


class GroupListHandler(ReviewHandler):
    template_name = "groups.html"

    def build_view(self, context: ReviewContext) -> View:
        question = self.get_question(context)
        all_groups = groups.list_groups(context, question)
        pagination = self.paginate_rows(all_groups)
        rows = [
            (
                group,
                groups.get_sample_student(context, group),
                groups.find_lease_holder(context, group),
            )
            for group in pagination.rows
        ]
        # Groups without a hint can share a title, so each also shows how its sample failed.
        unexplained_samples = [
            sample for group, sample, _ in rows if group.verdict.is_wrong and not group.verdict.hint
        ]
        return {
            "question": question,
            "pagination": pagination,
            "rows": rows,
            "failure_details": groups.load_failure_details(context, question, unexplained_samples),
            "answer_count": len(context.cohort.answers[question.id]),
            "group_count": len(all_groups),
            "open_count": sum(group.is_unreviewed for group in all_groups),
            "acceptable_count": sum(group.has_score_to_accept for group in all_groups),
            "version": group_grading.compute_list_version(all_groups),
            "format_group_title": _format_group_title,
        }

    def do_accept(self, context: ReviewContext) -> Redirect:
        action_id, group_count = group_grading.accept_groups(
            context, self.get_question(context), expected_version=self.get_text("version")
        )
        notice = f"Accepted {format_count(group_count, 'group')}."
        return Redirect(self.current_url, notice, action_id)


class NextGroupHandler(ReviewHandler):
    def build_view(self, context: ReviewContext) -> View:
        return redirect_to_next_group(self, context, self.find_student(context, "after"))


class GroupHandler(GradingFormHandler):
    """The URL identifies a group by any member, whose answer is the one displayed."""

    template_name = "group.html"

    def build_view(self, context: ReviewContext) -> View:
        question, student = self.get_question(context), self.get_student(context)
        all_groups = groups.list_groups(context, question)
        shown = None
        if self.was_save_rejected:
            shown = group_grading.load_shown_group(context, question, self.submitted_version)
        if shown and shown.parts:  # the form still applies to the members that it was opened for
            student = student if student in shown.students else shown.students[0]
            largest_part = max(shown.parts, key=lambda part: len(part.students))
            group = replace(largest_part, students=shown.students)
            version, conflicting_parts = shown.version, shown.parts
        else:
            group = groups.get_student_group(all_groups, student)
            version, conflicting_parts = group_grading.compute_group_version(context, group), []
        if group.is_graded_individually:
            return Redirect(self.build_student_url(context, "answers", student, question.id))
        members = context.aliases.sort_students(group.students)
        index = members.index(student)
        page_start = index - index % MEMBER_PAGE_SIZE
        page_end = page_start + MEMBER_PAGE_SIZE
        response = context.load_response(question, student)
        offered_grade = group.offer.manual_grade if group.offer and group.has_open_offer else None
        return self.build_form_view(context, response, version, offered_grade) | {
            "shown_marks": [_describe_mark(context, part) for part in conflicting_parts],
            "split_response": self._find_marked_split(context, all_groups),
            "group": group,
            "group_title": _format_group_title(group),
            "lease_holder": groups.lease_group(context, group),
            "open_count": sum(other.is_unreviewed for other in all_groups),
            "member_index": index,
            "previous_member": members[index - 1],
            "next_member": members[(index + 1) % len(members)],
            "listed_members": members[page_start:page_end],
            "next_page_member": members[page_end if page_end < len(members) else 0],
        }

    def do_save(self, context: ReviewContext) -> Redirect:
        question = self.get_question(context)
        is_decline = self.get_text("choice") == "decline"
        self.save_comment_if_requested(context)
        outcome = group_grading.grade_group(
            context,
            question,
            None if is_decline else self.parse_manual_grade(context),
            expected_version=self.submitted_version,
            reason=self.get_text("reason"),
        )
        verb = {"marked": "Marked", "accepted": "Accepted", "unchanged": "No change to"}
        notice = f"{verb[outcome.kind]} {format_count(len(outcome.students), 'answer')}. "
        redirect = redirect_to_next_group(self, context, outcome.students[0], notice)
        return redirect._replace(action_id=outcome.action_id)

    def do_split(self, context: ReviewContext) -> Redirect:
        group, student = self._load_group(context), self.get_student(context)
        action_id = group_grading.split_answer(context, group, student)
        remaining = context.aliases.sort_students(set(group.students) - {student})
        alias = context.aliases.by_student[student] if group.has_manual_grade else None
        url = self.build_student_url(
            context, "groups", remaining[0], group.question.id, split=alias
        )
        notice = f"{context.anonymiser.get_label(student)} is now a group of its own"
        notice += ", and keeps the group's mark." if alias else "."
        return Redirect(url, notice, action_id)

    def do_clear_mark(self, context: ReviewContext) -> Redirect:
        student = self.get_student(context)
        action_id = answers.grade_answer(
            context,
            self.get_question(context),
            student,
            NO_MANUAL_GRADE,
            expected_version=self.get_text("split_version"),
            reason=audit_reasons.CLEARED_AFTER_SPLIT,
        )
        notice = f"Cleared the mark of {context.anonymiser.get_label(student)}."
        return Redirect(self.request.path, notice, action_id)

    def do_reopen(self, context: ReviewContext) -> Redirect:
        action_id = group_grading.reopen_group(context, self._load_group(context))
        return Redirect(self.current_url, "The group is open again.", action_id)

    def _find_marked_split(
        self, context: ReviewContext, all_groups: list[AnswerGroup]
    ) -> StudentResponse | None:
        """Return the answer in the `split` parameter, or else this one, if split off and marked."""
        student = self.find_student(context, "split") or self.get_student(context)
        group = groups.get_student_group(all_groups, student)
        is_marked_split = group.split and group.has_manual_grade
        return context.load_response(group.question, student) if is_marked_split else None

    def _load_group(self, context: ReviewContext) -> AnswerGroup:
        all_groups = groups.list_groups(context, self.get_question(context))
        return groups.get_student_group(all_groups, self.get_student(context))


def redirect_to_next_group(
    handler: ReviewHandler, context: ReviewContext, after: str | None, notice: str = ""
) -> Redirect:
    """Lease the open group that follows that of the student `after`, and redirect to it."""
    question = handler.get_question(context)
    group = groups.acquire_next_group(context, question, after)
    if group is None:
        url = handler.build_assignment_url("questions", question.id)
        return Redirect(url, f"{notice}No other group is left for you.")
    if group.is_graded_individually:
        return Redirect(handler.build_assignment_url("questions", question.id, "answers"), notice)
    student = groups.get_sample_student(context, group)
    return Redirect(handler.build_student_url(context, "groups", student, question.id), notice)


def _describe_mark(context: ReviewContext, part: AnswerGroup) -> dict[str, Any]:
    """Return the mark that the members of `part` have, its author, and some of the members."""
    response = context.load_response(part.question, part.students[0])
    return {
        "group": part,
        "version": group_grading.compute_group_version(context, part),
        "audit_entry": answers.find_audit_entry(context, response),
        "students": context.aliases.sort_students(part.students)[:MAX_CONFLICT_LABELS],
    }


def _format_group_title(group: AnswerGroup) -> str:
    if group.is_graded_individually and group.has_manual_grade:
        return "Marked by a person"
    return format_verdict_title(group.verdict)

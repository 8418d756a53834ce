"""The pages that grade one answer at a time.

review.js prefetches the next answer with the parameter `prefetch`. Such a request keeps the TA's
lease on the answer that is still on their screen.
"""

from typing import Any

from bigrade.gradebook import StudentResponse, compute_short_hash
from bigrade.gradebook.regrade_requests import RegradeRequest
from bigrade.notebook.template import Question
from bigrade.services.review import answers, regrade_requests, rubric, saved_comments
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import Redirect, ReviewHandler, View
from bigrade.web.review.grading_form import GradingFormHandler
from bigrade.web.review.groups import redirect_to_next_group
from bigrade.web.review.regrade_requests import redirect_to_next_request


class NextAnswerHandler(ReviewHandler):
    def build_view(self, context: ReviewContext) -> View:
        question, after = self.get_question(context), self.find_student(context, "after")
        prefetch = self.get_text("prefetch") or None
        if after and prefetch:
            answers.lease_answer(context, question, after)
        unscored = answers.list_unscored_students(context, question)
        if student := answers.acquire_next_answer(
            context, question, unscored, after, keep_existing=bool(prefetch)
        ):
            url = self.build_student_url(
                context, "answers", student, question.id, prefetch=prefetch
            )
            return Redirect(url)
        notice = "" if prefetch else _format_no_answer_notice(unscored, after)
        return Redirect(self.build_assignment_url("questions", question.id), notice)


class AnswerHandler(GradingFormHandler):
    merges_conflicts = True
    template_name = "answer.html"

    def build_view(self, context: ReviewContext) -> View:
        question, student = self.get_question(context), self.get_student(context)
        response = context.load_response(question, student)
        requests = regrade_requests.list_student_requests(
            context.gradebook, context.assignment, student, question.id
        )
        is_prefetch = bool(self.get_text("prefetch"))
        return self.build_form_view(context, response, response.version) | {
            **self._build_reply_view(context, requests),
            "offer": answers.find_open_offer(context, response),
            "lease_holder": answers.lease_answer(context, question, student, is_prefetch),
            "remaining_text": _format_remaining(answers.list_unscored_students(context, question)),
            "requests": regrade_requests.redact_requests(context, requests),
            "page_version": _compute_page_version(context, question, response),
        }

    def _build_reply_view(
        self, context: ReviewContext, requests: list[RegradeRequest]
    ) -> dict[str, Any]:
        """A rejected reply stays with its request, even if a colleague has answered it."""
        request = next((each for each in requests if not each.replied_at), None)
        if self.was_save_rejected:
            request_id = self.get_integer("request_id")
            request = next((each for each in requests if each.id == request_id), None)
        version = self.get_text("reply_version")
        if request and (self.has_version_conflict or not self.was_save_rejected):
            version = regrade_requests.compute_reply_version(request)
        return {
            "open_request": request,
            "reply_version": version,
            "has_other_published_attempt": request
            and regrade_requests.has_other_published_attempt(context, request.student),
        }

    def do_save(self, context: ReviewContext) -> Redirect:
        question, student = self.get_question(context), self.get_student(context)
        manual_grade = self.parse_manual_grade(context)
        is_regrade = bool(self.get_text("request_id"))
        self.save_comment_if_requested(context)
        if is_regrade:  # in the transaction of the mark, so both are saved or neither is
            regrade_requests.reply_to_request(
                context,
                question.id,
                student,
                self.get_integer("request_id"),
                self.get_text("reply"),
                self.get_text("reply_version"),
            )
        action_id = answers.grade_answer(
            context,
            question,
            student,
            manual_grade,
            expected_version=self.get_text("version"),
            reason=self.get_text("reason"),
            is_regrade=is_regrade,
        )
        if is_regrade:
            redirect = redirect_to_next_request(self, context, "Reply sent. ")
        else:
            score = context.load_response(question, student).score
            outcome = "Saved" if action_id else "No change to"
            score_text = "no score yet" if score is None else f"{score:g} / {question.points:g}"
            notice = f"{outcome} {context.anonymiser.get_label(student)}: {score_text}. "
            redirect = self._redirect_after_save(context, question, student, notice)
        return redirect._replace(action_id=action_id)

    def _redirect_after_save(
        self, context: ReviewContext, question: Question, student: str, notice: str
    ) -> Redirect:
        """Return to the page named by the `from` parameter, or advance to the next answer."""
        if self.get_text("from") == "submission":
            return Redirect(self.build_student_url(context, "submissions", student), notice)
        if self.get_text("from") == "groups":
            return redirect_to_next_group(self, context, None, notice)
        unscored = answers.list_unscored_students(context, question)
        if not (next_student := answers.acquire_next_answer(context, question, unscored, student)):
            url = self.build_assignment_url("questions", question.id)
            return Redirect(url, notice + _format_no_answer_notice(unscored, student))
        next_response = context.load_response(question, next_student)
        return Redirect(
            self.build_student_url(context, "answers", next_student, question.id),
            notice,
            script_data={
                "stamp": _compute_page_version(context, question, next_response),
                "left": _format_remaining(unscored),
            },
        )


class PreviousAnswerHandler(ReviewHandler):
    def build_view(self, context: ReviewContext) -> View:
        question, student = self.get_question(context), self.get_student(context)
        previous_student = answers.find_previous_student(context, question, student)
        url = self.build_student_url(context, "answers", previous_student or student, question.id)
        return Redirect(url, "" if previous_student else "You have marked none before this one.")


def _format_remaining(unscored_students: list[str]) -> str:
    return f"{len(unscored_students):,} to mark"


def _format_no_answer_notice(unscored_students: list[str], current_student: str | None) -> str:
    if set(unscored_students) - {current_student}:
        return "Other TAs have the rest open."
    return "No other answer is waiting."


def _compute_page_version(
    context: ReviewContext, question: Question, response: StudentResponse
) -> str:
    """Hash the data on an answer's page, so that review.js can detect a stale prefetch."""
    page_data = (
        response.student,
        response.version,
        rubric.load_rubric(context, question),
        saved_comments.list_saved_comments(context, question),
        regrade_requests.list_student_requests(
            context.gradebook, context.assignment, response.student, question.id
        ),
        context.shows_names,
    )
    return compute_short_hash(repr(page_data))

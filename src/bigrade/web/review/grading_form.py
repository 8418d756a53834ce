"""The form that grades a group or an answer, with the question's rubric and saved comments."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from bigrade.gradebook import ManualGrade, StudentResponse, compute_short_hash
from bigrade.gradebook.rubrics import RubricItem
from bigrade.models.errors import ValidationError
from bigrade.models.phrases import format_count
from bigrade.services.review import answers, rubric, saved_comments
from bigrade.services.review.context import ReviewContext, StaleStateError
from bigrade.web.review.base import Redirect, ReviewHandler, create_renderer

_MARK_FIELD_NAMES = ("score", "extra_credit", "comment")


class GradingFormHandler(ReviewHandler):
    merges_conflicts: ClassVar[bool] = False  # a group's members may have different marks

    def build_form_view(
        self,
        context: ReviewContext,
        response: StudentResponse,
        version: str,
        offered_grade: ManualGrade | None = None,
    ) -> dict[str, Any]:
        """Return the variables of grading.html. A rejected form keeps the submitted values.

        The fields start with `offered_grade`, or else with the grade of `response`.
        """
        question, renderer = self.get_question(context), create_renderer(context)
        current_rubric = rubric.load_rubric(context, question)
        if offered_grade is None or self.get_text("choice") == "decline":
            offered_grade = response.manual_grade
        initial_input = current_rubric.build_grade_input(offered_grade)
        selected_item_ids = initial_input.selected_item_ids
        fields = {
            "score": _format_number(initial_input.score),
            "extra_credit": _format_number(initial_input.extra_credit),
            "comment": initial_input.comment,
            "reason": self.get_body_argument("reason", ""),
            "reply": "",
        }
        initial_tokens = _compute_tokens(fields, selected_item_ids)
        if self.was_save_rejected and self.get_text("choice") != "decline":
            unedited_names = self._list_unedited_fields()
            if "score" not in unedited_names:
                selected_item_ids = self._parse_selected_item_ids()
            fields |= {name: self.get_text(name) for name in fields.keys() - unedited_names}
            if self._uses_auto_score:
                fields["score"] = ""
        # Keep the submitted version until a conflict has been shown, or it would go unnoticed.
        if self.was_save_rejected and not self.has_version_conflict:
            version, initial_tokens = self.submitted_version, self.get_text("initial").split()
        return {
            "question": question,
            "student": response.student,
            "alias": context.aliases.by_student[response.student],
            "response": response,
            "verdict": answers.redact_verdict(context, response),
            "answer_html": renderer.render_answer(question, response),
            "solution": renderer.render_solution(question),
            "rubric": current_rubric,
            "saved_comments": saved_comments.list_saved_comments(context, question),
            "selected_item_ids": selected_item_ids,
            "fields": fields,
            "has_conflict": self.was_save_rejected and self.has_version_conflict,
            "version": version,
            "initial_tokens": " ".join(initial_tokens),
            "audit_entry": answers.find_audit_entry(context, response),
        }

    def _list_unedited_fields(self) -> set[str]:
        """Return the fields that take a colleague's values after a conflict.

        A save with no edit at all is a decision for the values shown, and keeps them.
        """
        if not (self.merges_conflicts and self.has_version_conflict) or self._uses_auto_score:
            return set()
        fields = {name: self.get_text(name) for name in _MARK_FIELD_NAMES}
        tokens = _compute_tokens(fields, self._parse_selected_item_ids())
        pairs = zip(_MARK_FIELD_NAMES, tokens, self.get_text("initial").split(), strict=False)
        names = {name for name, token, initial_token in pairs if token == initial_token}
        return names if len(names) < len(fields) or self.get_text("reply") else set()

    @property
    def was_save_rejected(self) -> bool:
        return self.form_error is not None and self.get_text("do") == "save"

    @property
    def submitted_version(self) -> str:
        """After a conflict, one button replaces a group's version with that of some members."""
        return self.get_text("subset_version") or self.get_text("version")

    @property
    def _uses_auto_score(self) -> bool:
        """Whether the form was sent by the button that drops the score and the selected items."""
        return self.get_text("choice") == "auto_score"

    def parse_manual_grade(self, context: ReviewContext) -> ManualGrade:
        grade_input = rubric.GradeInput(
            selected_item_ids=self._parse_selected_item_ids(),
            score=None if self._uses_auto_score else self.parse_number("score", "A score"),
            comment=self.get_text("comment"),
            extra_credit=self.parse_number("extra_credit", "Extra credit"),
        )
        return rubric.apply_rubric(context, self.get_question(context), grade_input)

    def save_comment_if_requested(self, context: ReviewContext) -> None:
        if self.get_text("save_comment"):
            question = self.get_question(context)
            saved_comments.save_comment(context, question, self.get_text("comment"))

    def do_add_item(self, context: ReviewContext) -> Redirect:
        question = self.get_question(context)
        if self.get_text("max_score") not in ("", str(question.points)):
            raise StaleStateError(
                f"Nothing was saved: the question is now out of {question.points:g} points."
            )
        action_id = rubric.add_item(context, question, self._parse_item())
        return Redirect(self.current_url, "Item added.", action_id)

    def do_edit_item(self, context: ReviewContext) -> Redirect:
        return self._change_item(context, self._parse_item())

    def do_remove_item(self, context: ReviewContext) -> Redirect:
        return self._change_item(context, None)

    def do_delete_comment(self, context: ReviewContext) -> Redirect:
        question = self.get_question(context)
        saved_comments.delete_saved_comment(context, question, self.get_integer("comment_id"))
        notice = "The comment is off the list. Marks that used it keep it."
        return Redirect(self.current_url, notice)

    def _change_item(self, context: ReviewContext, new_item: RubricItem | None) -> Redirect:
        item_id, expected_item = self.get_integer("item_id"), self.get_text("expected_item")
        action_id, grade_count = rubric.change_item(
            context, self.get_question(context), item_id, expected_item, new_item
        )
        notice = f"The rubric is changed, and {format_count(grade_count, 'mark')} with it."
        return Redirect(self.current_url, notice, action_id)

    def _parse_item(self) -> RubricItem:
        if (points := self.parse_number("points", "An item's points")) is None:
            raise ValidationError("Give the item its points, such as 1 or -0.5.")
        return RubricItem(self.get_text("text"), points)

    def _parse_selected_item_ids(self) -> frozenset[int]:
        texts = [] if self._uses_auto_score else self.get_arguments("item")
        return frozenset(int(text[:9]) for text in texts if text.isdecimal())


def _compute_tokens(fields: Mapping[str, str], item_ids: Collection[int]) -> list[str]:
    """Return a hash of each of `_MARK_FIELD_NAMES`. That of the score covers the rubric items."""
    values = {**fields, "score": f"{fields['score']} {sorted(item_ids)}"}
    return [compute_short_hash(values[name].strip()) for name in _MARK_FIELD_NAMES]


def _format_number(number: float | None) -> str:
    return "" if number is None else f"{number:.12g}"

"""The list of students, the page of one student, and the page of one of their attempts."""

import math
from typing import Any

from tornado.web import HTTPError

from bigrade import gradebook as gb
from bigrade.gradebook.attempt_choices import ChoiceConflictError
from bigrade.gradebook.attempt_history import load_attempt_history
from bigrade.models.errors import BigradeError, NotFoundError
from bigrade.reporting.rendering.attempt_content import render_attempt_content
from bigrade.services import students
from bigrade.web import Role
from bigrade.web.review.base import PAGE_SIZE
from bigrade.web.review.forms import FormHandler
from bigrade.web.students.choice_form import MACRO_VALUES, save_choice


class StudentListHandler(FormHandler):
    required_role = Role.TA

    async def get(self) -> None:
        filters = {name: self.get_text(name) or None for name in ("find", "filter", "assignment")}
        records = await self.run_in_thread(
            students.search_students, self.gradebook, self.get_text("find")
        )
        warnings = {}
        if filters["filter"] == "check":
            warnings = await self.run_in_thread(
                students.load_selection_warnings, self.gradebook, filters["assignment"]
            )
            records = [record for record in records if record.id in warnings]
        page_count = max(1, math.ceil(len(records) / PAGE_SIZE))
        number = min(max(1, self.get_integer("page")), page_count)
        self.send_page(
            "students/list.html",
            records=records[(number - 1) * PAGE_SIZE : number * PAGE_SIZE],
            match_count=len(records),
            page_number=number,
            page_count=page_count,
            filters=filters,
            warnings=warnings,
        )


class StudentHandler(FormHandler):
    required_role = Role.TA
    form_error: BigradeError | None = None

    async def get(self, student: str) -> None:
        try:
            report = await self.run_in_thread(students.load_student_report, self.gradebook, student)
        except NotFoundError as error:
            raise HTTPError(404, "%s", error) from None
        self.send_page("students/student.html", report=report, **MACRO_VALUES)

    async def post(self, student: str) -> None:
        try:
            notice = await self.run_in_thread(
                save_choice, self, self.get_text("assignment"), student
            )
        except BigradeError as error:
            self.form_error = error
            self.set_status(409 if isinstance(error, ChoiceConflictError) else 400)
            return await self.get(student)
        self.redirect_with_notice(notice, self.build_url("students", student))


class StudentAttemptHandler(FormHandler):
    required_role = Role.TA

    async def get(self, student: str, assignment: str, number: str) -> None:
        view = await self.run_in_thread(self._load_view, student, assignment, int(number))
        self.send_page("students/attempt.html", **view, **MACRO_VALUES)

    def _load_view(self, student: str, assignment: str, number: int) -> dict[str, Any]:
        with self.gradebook.read_transaction():
            grades = gb.load_assignment_grades(self.gradebook, None, [student])
            for grade in (each for each in grades if each.assignment == assignment):
                records = load_attempt_history(self.gradebook, grade).attempts
                if 1 <= number <= len(records):
                    shown = records[number - 1]
                    content = render_attempt_content(
                        self.gradebook, shown.attempt, lambda text, _: text
                    )
                    return {"shown": shown, "attempt_content": content}
        raise HTTPError(404, "There is no such attempt.")

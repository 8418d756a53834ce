"""The instructor's pages. A form and its command share a use case and a formatter."""

import base64
import binascii
import io
import re
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from bigrade.course import LatePolicy
from bigrade.gradebook import StudentRecord
from bigrade.gradebook.assignment_removal import list_active_assignments
from bigrade.gradebook.collection_history import load_collections
from bigrade.gradebook.submission_times import load_grades_awaiting_time
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.notebook.submission import MB
from bigrade.services.jobs import JobRecord
from bigrade.services.lms.table_parser import MAX_TABLE_BYTES
from bigrade.services.term import (
    archive,
    course_copy,
    deadlines,
    formatting,
    late_policy_editor,
    roster,
)
from bigrade.services.term.collection_jobs import start_preview_job, start_undo_job
from bigrade.services.term.export import GradeExport, export_grades
from bigrade.services.term.export_formatting import format_export_warnings
from bigrade.services.term.lms_collection import CollectionOptions, update_submission_time
from bigrade.services.term.lms_collection_formatting import format_submission_time_update
from bigrade.web import BaseHandler, UploadHandler

PAGE_SIZE = 100


class TermFormHandler(UploadHandler):
    """A page whose forms post to its own URL. The response is the page with the action's report."""

    template: ClassVar[str]

    def load_template_values(self) -> dict[str, Any]:
        return {}

    def run_action(self, action: str) -> list[str] | JobRecord:
        """Run the submit button's `action` in a worker thread. Return its report, or its job."""
        raise ValidationError(f"There is no action {action!r}.")

    async def get(self) -> None:
        await self.send_form_page()

    async def post(self) -> None:
        await self.run_in_thread(self.parse_form)
        try:
            outcome = await self.run_in_thread(self.run_action, self.get_argument("action"))
        except (BigradeError, OSError) as error:
            self.set_status(400)
            await self.send_form_page(str(error).splitlines(), is_error=True)
        else:
            if isinstance(outcome, JobRecord):
                return self.redirect(self.build_url("jobs", outcome.id), status=303)
            await self.send_form_page(outcome)

    async def send_form_page(self, report: Sequence[str] = (), is_error: bool = False) -> None:
        values = await self.run_in_thread(self.load_template_values)
        values["assignments"] = await self.run_in_thread(list_active_assignments, self.gradebook)
        self.send_page(f"term/{self.template}", report=report, is_error=is_error, **values)

    def get_field(self, name: str) -> str:
        return self.get_argument(name, "")

    def get_number(self, name: str) -> int:
        text = self.get_field(name)
        return int(text[:9]) if text.isdecimal() else 0

    def find_upload(self, name: str) -> bytes | None:
        return next((file.body for file in self.request.files.get(name, ())), None)

    def require_upload(self) -> bytes:
        if (data := self.find_upload("file")) is None:
            raise ValidationError("Choose a file.")
        return data


class RosterHandler(TermFormHandler):
    template = "roster.html"
    previewed_file: str | None = None  # in Base64, for the form that imports it

    @property
    def max_body_mb(self) -> int:
        return MAX_TABLE_BYTES * 4 // 3 // MB + 1  # allows for Base64

    def load_template_values(self) -> dict[str, Any]:
        return {
            "search": roster.search_roster(self.gradebook, self.get_field("q")),
            "start": self.get_number("start"),
            "page_size": PAGE_SIZE,
        }

    def run_action(self, action: str) -> list[str] | JobRecord:
        login = self.get_field("login")
        match action:
            case "import" | "preview":
                data = self._read_roster_file()
                result = roster.import_roster(
                    self.gradebook,
                    data,
                    drop_absent=bool(self.get_field("drop_absent")),
                    id_column=self.get_field("id_column") or None,
                    dry_run=action == "preview",
                )
                if result.is_dry_run:
                    self.previewed_file = base64.b64encode(data).decode()
                return formatting.format_roster_import(result)
            case "add":
                record = StudentRecord(
                    login,
                    self.get_field("first_name") or None,
                    self.get_field("last_name") or None,
                    self.get_field("email") or None,
                )
                addition = roster.add_student(self.gradebook, record)
                return formatting.format_student_addition(addition)
            case "drop":
                return formatting.format_student_drop(roster.drop_student(self.gradebook, login))
        return super().run_action(action)

    def _read_roster_file(self) -> bytes:
        if not (encoded := self.request.body_arguments.get("previewed_file")):
            return self.require_upload()
        try:
            return base64.b64decode(encoded[0], validate=True)
        except binascii.Error:
            raise ValidationError("The previewed file is damaged. Choose it again.") from None


class DeadlinesHandler(TermFormHandler):
    template = "deadlines.html"

    def load_template_values(self) -> dict[str, Any]:
        return {
            "overview": deadlines.load_deadline_overview(self.gradebook),
            # `self.course` is cached, and this request may just have changed the policy.
            "policy": self.runtime.course.settings.late,
            "attempt_labels": formatting.ATTEMPT_POLICY_LABELS,
        }

    def run_action(self, action: str) -> list[str] | JobRecord:
        assignment, student = self.get_field("assignment"), self.get_field("student")
        due_text = None if action.startswith("clear-") else self.get_field("when")
        gradebook, zone = self.gradebook, self.course.settings.zone
        match action:
            case "due" | "clear-due":
                update = deadlines.set_deadline(gradebook, assignment, due_text)
                return formatting.format_deadline_update(update, zone)
            case "extend" | "clear-extension":
                extension = deadlines.set_extension(gradebook, assignment, student, due_text)
                return formatting.format_extension_update(extension, zone)
            case "excuse" | "clear-excusal":
                excusal = deadlines.set_excused(gradebook, assignment, student, action == "excuse")
                return formatting.format_excusal_update(excusal)
            case "late":
                field_texts = {name: self.get_field(name) for name in LatePolicy.__struct_fields__}
                policy_update = late_policy_editor.update_late_policy(self.course, field_texts)
                return formatting.format_late_policy_update(policy_update)
        return super().run_action(action)


class LargeUploadHandler(TermFormHandler):
    @property
    def max_body_mb(self) -> int:
        return 500  # the body is buffered in memory; the command line has no such limit


class CollectHandler(LargeUploadHandler):
    template = "collect.html"

    def load_template_values(self) -> dict[str, Any]:
        return {
            "undated_grades": load_grades_awaiting_time(self.gradebook),
            "collections": load_collections(self.gradebook),
            "page_size": PAGE_SIZE,
        }

    def run_action(self, action: str) -> list[str] | JobRecord:
        assignment, actor = self.get_field("assignment"), self.actor.name
        match action:
            case "preview":
                download = self.require_upload()
                options = CollectionOptions(
                    self.find_upload("worksheet"),
                    bool(self.get_field("correct_times")),
                    bool(self.get_field("accept_mismatch")),
                    self.request.files["file"][0].filename,
                )
                return start_preview_job(self.course, assignment, download, options, actor)
            case "undo":
                return start_undo_job(self.course, assignment, self.get_number("collection"), actor)
            case "set-time":
                student, time_text = self.get_field("student"), self.get_field("when")
                update = update_submission_time(self.gradebook, assignment, student, time_text)
                return format_submission_time_update(update, self.course.settings.zone)
        return super().run_action(action)


def _export_as_requested(handler: BaseHandler) -> GradeExport:
    """Stale work is held, since grading must not run in the web process."""
    return export_grades(
        handler.gradebook,
        handler.get_argument("format", "csv"),
        [name for name in handler.get_arguments("assignment") if name],
        skip_incomplete=bool(handler.get_argument("skip_incomplete", "")),
    )


class ExportHandler(TermFormHandler):
    template = "export.html"

    def load_template_values(self) -> dict[str, Any]:
        export = _export_as_requested(self)
        return {"export": export, "warnings": format_export_warnings(export)}


class ExportDownloadHandler(BaseHandler):
    async def get(self) -> None:
        export = await self.run_in_thread(_export_as_requested, self)
        suffix = "grades" if export.export_format == "csv" else export.export_format
        stem = "-".join(filter(None, (self.course.id, *self.get_arguments("assignment"), suffix)))
        self.send_file(f"{stem}.csv", export.text, "text/csv; charset=utf-8")


class ArchiveHandler(LargeUploadHandler):
    template = "archive.html"

    def run_action(self, action: str) -> list[str] | JobRecord:
        name = self.get_field("folder")
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise ValidationError("Name the folder with letters, digits, dots and hyphens only.")
        directory = self.course.root.parent / name
        match action:
            case "restore":
                result = archive.restore_archive(io.BytesIO(self.require_upload()), directory)
                return formatting.format_restored_archive(result)
            case "new-term":
                course_id = self.get_field("id") or None
                term = course_copy.create_next_term(self.course, directory, course_id)
                return formatting.format_created_term(term)
        return super().run_action(action)


class ArchiveDownloadHandler(BaseHandler):
    async def post(self) -> None:
        """Stream a new archive. Not a GET, so that no link on a student's page can start it."""
        name = f"{self.course.id}-{datetime.now(UTC):%Y-%m-%d}.zip"
        with tempfile.TemporaryDirectory() as temporary_directory:
            path = Path(temporary_directory, name)
            await self.run_in_thread(archive.create_archive, self.gradebook, path)
            self.set_header("Content-Type", "application/zip")
            self.set_header("Content-Disposition", f"attachment; filename={name}")
            self.set_header("Content-Length", path.stat().st_size)
            with path.open("rb") as file:
                while chunk := file.read(MB):
                    self.write(chunk)
                    await self.flush()

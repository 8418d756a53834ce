"""A student's page, and their uploads and feedback."""

from datetime import UTC, datetime

from tornado.web import HTTPError

from bigrade.models.errors import ConfigurationError
from bigrade.services.exchange.intake import FormUpload
from bigrade.services.exchange.receipts import format_duration
from bigrade.services.exchange.student_page import load_student_page
from bigrade.web import BaseHandler, Role
from bigrade.web.application import FORMGRADER_URL_FILE_NAME
from bigrade.web.exchange.api import (
    ExchangeHandler,
    SubmissionUploadHandler,
)
from bigrade.web.exchange.updates import create_update_token

# A feedback page contains a student's text, so it gets a unique origin and runs no script.
FEEDBACK_CONTENT_SECURITY_POLICY = (
    "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


class HomeHandler(BaseHandler):
    required_role = Role.STUDENT

    def get(self) -> None:
        self.redirect(self.build_url("assignments" if self.actor.role >= Role.TA else "work"))


class StudentWorkHandler(BaseHandler):
    required_role = Role.STUDENT

    async def get(self) -> None:
        work = await self.run_in_thread(load_student_page, self.gradebook, self.actor.name)
        self.send_page(
            "exchange/work.html",
            work=work,
            update_tokens={
                assignment: create_update_token(self, assignment, version)
                for assignment, version in work.pending_versions.items()
            },
            now=datetime.now(UTC),
            format_duration=format_duration,
        )


class UploadFormHandler(SubmissionUploadHandler):
    follows_renames = True

    async def post(self, assignment: str) -> None:
        upload = FormUpload(bytes(self.body), self.request.headers.get("Content-Type", ""))
        receipt = await self.submit_upload(assignment, upload)
        self.redirect_with_notice(
            " ".join((f"Handed in {assignment}.", receipt.headline, *receipt.remarks)),
            self.build_url("work"),
        )


class FeedbackPageHandler(ExchangeHandler):
    async def get(self, assignment: str, number: str, notebook: str | None) -> None:
        pages = await self.run_in_thread(self.exchange.fetch_feedback, assignment, int(number))
        if notebook is None and len(pages) > 1:
            return self.send_page(
                "exchange/notebooks.html", assignment=assignment, number=number, pages=pages
            )
        html = pages.get(notebook or next(iter(pages)))
        if html is None:
            raise HTTPError(404, "The assignment has no such notebook.")
        self.set_header("Content-Security-Policy", FEEDBACK_CONTENT_SECURITY_POLICY)
        self.finish(html)


class FormgraderRedirectHandler(BaseHandler):
    """Formgrader is a separate service, so that its slow pages never delay a submission."""

    required_role = Role.TA

    def get(self) -> None:
        try:
            self.redirect((self.course.state_directory / FORMGRADER_URL_FILE_NAME).read_text())
        except FileNotFoundError:
            raise ConfigurationError(
                "Formgrader has not started. The hub's log has the cause."
            ) from None

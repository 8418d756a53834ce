"""The exchange over HTTP, for the nbgrader plugins in users' servers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from weakref import WeakValueDictionary

from tornado.web import HTTPError

from bigrade.course import Limits
from bigrade.exchange.archive import pack_files
from bigrade.exchange.messages import Receipt
from bigrade.exchange.upload_limits import compute_packed_size
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.notebook.files.released import NO_RELEASE, ReleaseIndex
from bigrade.notebook.submission import MB
from bigrade.services.exchange.copy_updates import record_fetch
from bigrade.services.exchange.intake import ArchiveUpload, Upload
from bigrade.services.exchange.intake_pool import INTAKE_POOL
from bigrade.services.exchange.releases import read_released_archive
from bigrade.services.exchange.service import ExchangeService
from bigrade.web import BaseHandler, Role, UploadHandler

MAX_SUBMISSIONS_PER_MINUTE = 12  # for each user
NAME_PATTERN = r"([^/]+)"
NUMBER_PATTERN = r"(\d{1,6})"


class ExchangeHandler(BaseHandler):
    required_role = Role.STUDENT

    @cached_property
    def exchange(self) -> ExchangeService:
        return ExchangeService(self.gradebook, self.actor.name)


class OverviewHandler(ExchangeHandler):
    async def get(self) -> None:
        self.send_json(await self.run_in_thread(self.exchange.get_overview))


class AssignmentHandler(ExchangeHandler):
    async def get(self, assignment: str) -> None:
        archive = await self.run_in_thread(read_released_archive, self.gradebook, assignment)
        # A browser's download is a new copy. A user's server says itself when it makes one.
        arguments = self.gradebook, assignment, self.actor.name
        await self.run_in_thread(record_fetch, *arguments, is_new_copy=self.accepts_html)
        self.send_file(f"{assignment}.zip", archive, "application/zip")

    async def put(self, assignment: str) -> None:
        self.require_role(Role.INSTRUCTOR)
        digest = self.get_argument("digest", None)
        result = await self.run_in_thread(
            self.exchange.release_assignment, assignment, digest, self.runtime.backend
        )
        self.send_json(result)

    async def delete(self, assignment: str) -> None:
        self.require_role(Role.INSTRUCTOR)
        await self.run_in_thread(self.exchange.withdraw_assignment, assignment)
        self.send_json({})


class RequirementsHandler(ExchangeHandler):
    async def get(self, assignment: str) -> None:
        self.send_json(await self.run_in_thread(self.exchange.get_requirements, assignment))


class ReleaseIndexHandler(ExchangeHandler):
    """Loads the release of the route's assignment. `UploadHandler` sizes the body for it."""

    release: ReleaseIndex = NO_RELEASE

    @cached_property
    def limits(self) -> Limits:
        return self.course.settings.get_limits(self.path_args[0])

    async def prepare(self) -> None:
        await super().prepare()
        if self.user:
            with suppress(BigradeError):  # `submit_attempt` raises it again after the upload
                self.release = await self.run_in_thread(
                    self.exchange.load_release_index, self.path_args[0]
                )


class SubmissionUploadHandler(UploadHandler, ReleaseIndexHandler):
    """The base of the API's submission route and the upload form."""

    limit_name = "submission_mb"

    @property
    def max_body_mb(self) -> int:
        # Rounded up, except that `UploadHandler` has a margin that covers a small release.
        return self.limits.submission_mb + (compute_packed_size(self.release) + MB * 7 // 8) // MB

    async def prepare(self) -> None:
        await super().prepare()
        if self.user:
            self.enforce_rate_limit("submissions", MAX_SUBMISSIONS_PER_MINUTE)

    async def submit_upload(
        self,
        assignment: str,
        upload: Upload,
        saved_at: datetime | None = None,
        skipped_files: Sequence[str] = (),
    ) -> Receipt:
        # After the last byte: an upload held open must not keep the time at which it began.
        now = datetime.now(UTC)
        prepare = INTAKE_POOL.prepare_submission
        # One at a time for each user, so that slow uploads cannot occupy every thread.
        locks = self.settings.setdefault("upload_locks", WeakValueDictionary())
        try:
            async with locks.setdefault(self.actor.name, asyncio.Lock()):
                receipt = await self.run_in_thread(
                    self.exchange.submit_upload,
                    assignment,
                    upload,
                    saved_at,
                    skipped_files,
                    now,
                    prepare,
                )
        except OSError as error:
            message = "The course could not store the work (%s), so it is not handed in."
            raise HTTPError(507, message, error.strerror) from error
        self.runtime.submission_event.set()
        return receipt


class SubmitHandler(SubmissionUploadHandler):
    async def post(self, assignment: str) -> None:
        skipped_files = self.get_arguments("left_out")
        saved_at = _parse_save_time(self.get_argument("saved", None))
        upload = ArchiveUpload(bytes(self.body))
        self.send_json(await self.submit_upload(assignment, upload, saved_at, skipped_files))


def _parse_save_time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text).astimezone(UTC) if text else None
    except (ValueError, OverflowError):
        raise ValidationError("`saved` must be an ISO 8601 time.") from None
    return time if time and 1970 <= time.year < 9999 else None


class SubmissionListHandler(ExchangeHandler):
    required_role = Role.TA

    async def get(self) -> None:
        self.send_json(await self.run_in_thread(self.exchange.list_submissions))


class AttemptHandler(ExchangeHandler):
    async def get(self, assignment: str, student: str, number: str) -> None:
        if student != self.actor.name:
            self.require_role(Role.TA)
        files = await self.run_in_thread(
            self.exchange.fetch_attempt, assignment, student, int(number)
        )
        archive = await self.run_in_thread(pack_files, files)
        self.send_file(f"{assignment}-{student}-{number}.zip", archive, "application/zip")


class FeedbackHandler(ExchangeHandler):
    async def get(self, assignment: str, number: str) -> None:
        self.send_json(
            await self.run_in_thread(self.exchange.fetch_feedback, assignment, int(number))
        )


class PublicationHandler(ExchangeHandler):
    required_role = Role.INSTRUCTOR

    async def post(self, assignment: str) -> None:
        backend = self.runtime.backend
        self.send_json(await self.run_in_thread(self.exchange.publish_grades, assignment, backend))


ROUTES: list[tuple[str, type[BaseHandler]]] = [
    ("api/overview", OverviewHandler),
    (f"api/assignments/{NAME_PATTERN}", AssignmentHandler),
    (f"api/terms/{NAME_PATTERN}", RequirementsHandler),
    ("api/submissions", SubmissionListHandler),
    (f"api/submissions/{NAME_PATTERN}", SubmitHandler),
    (f"api/submissions/{NAME_PATTERN}/{NAME_PATTERN}/{NUMBER_PATTERN}", AttemptHandler),
    (f"api/feedback/{NAME_PATTERN}/{NUMBER_PATTERN}", FeedbackHandler),
    (f"api/publications/{NAME_PATTERN}", PublicationHandler),
]

"""Base handlers, which authenticate with the hub and check the role before any method runs."""

import asyncio
import logging
import secrets
import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from http import HTTPStatus
from typing import Any, ClassVar, ParamSpec, TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec
from jupyterhub.services.auth import HubOAuth, HubOAuthenticated
from markupsafe import Markup
from tornado.http1connection import HTTP1Connection
from tornado.httputil import HTTPInputError, parse_body_arguments
from tornado.web import HTTPError, RequestHandler, stream_request_body

from bigrade.course import Course
from bigrade.course.dates import format_datetime
from bigrade.gradebook import Gradebook, ScoreAction, ScoreChange, load_score_changes
from bigrade.gradebook.assignment_dates import find_renamed_assignment, load_assignment_dates
from bigrade.gradebook.score_recording import attribute_to_action
from bigrade.models.errors import BigradeError, DatabaseError, ValidationError
from bigrade.notebook.submission import MB
from bigrade.reporting.messages.database import DATABASE_FAILURE_MESSAGE
from bigrade.services.runtime import CourseRuntime, Role, User

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("bigrade")

MAX_REQUESTS_PER_MINUTE = 300  # per student
# Bounds on reading and discarding the body of a refused upload.
MAX_DISCARDED_BYTES = 1024 * MB
MAX_DISCARDED_ANONYMOUS_BYTES = 64 * MB
DISCARD_IDLE_TIMEOUT_SECONDS = 10

# Students' own servers share this origin, so 'self' would be unsafe for scripts.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}' 'strict-dynamic'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)


class BaseHandler(HubOAuthenticated, RequestHandler):  # type: ignore[misc]
    """A page or a JSON route. A `BigradeError` becomes a 400 response with its message.

    A `DatabaseError` is logged and becomes a 503, even if the handler catches it to show a form.
    """

    required_role: ClassVar[Role] = Role.INSTRUCTOR  # the minimum role
    follows_renames: ClassVar[bool] = False  # set it only if the path starts with an assignment
    user: User | None = None
    actor: User  # `user`, set only once the request is authorised
    # The action of a request by staff other than GET, and the scores that it has moved so far.
    # After `redirect_with_notice`, the next page has the same changes.
    score_action: ScoreAction | None = None
    score_changes: Sequence[ScoreChange] = ()
    score_action_id: str | None = None
    _database_error: DatabaseError | None = None

    @property
    def hub_auth(self) -> HubOAuth:
        auth: HubOAuth = self.settings["hub_auth"]
        return auth

    @property
    def runtime(self) -> CourseRuntime:
        runtime: CourseRuntime = self.settings["runtime"]
        return runtime

    @cached_property
    def course(self) -> Course:
        return self.runtime.course

    @cached_property
    def gradebook(self) -> Gradebook:
        return self.runtime.gradebook

    @cached_property
    def nonce(self) -> str:
        return secrets.token_urlsafe(16)

    def set_default_headers(self) -> None:
        self.set_header("Content-Security-Policy", CONTENT_SECURITY_POLICY.format(nonce=self.nonce))
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("Cross-Origin-Opener-Policy", "same-origin")
        self.set_header("Cache-Control", "no-store")
        self.clear_header("Server")

    def compute_etag(self) -> None:
        """Disable ETags, since no response may be cached."""

    async def prepare(self) -> None:
        # The hub's library ignores the cookie of a request that lacks the XSRF token.
        model = await self.hub_auth.get_user(self, sync=False)
        if model is None:
            # The hub polls the root URL every minute, and each 403 would be logged.
            is_root_url = self.request.path == self.build_url()
            if self.request.method == "GET" and (self.accepts_html or is_root_url):
                return self.redirect(self.get_login_url())
            raise HTTPError(403, "You are not signed in, or the page is stale. Load it again.")
        if model["kind"] != "user" or not self.hub_auth.check_scopes(self.hub_scopes, model):
            raise HTTPError(403, "The hub does not let this account use the course.")
        self.current_user = model
        self.user = await self.run_in_thread(self.runtime.identify_user, model["name"])
        if self.user.role is Role.NON_MEMBER:
            raise HTTPError(
                403, "%s is not on this course's roster. Ask its instructor.", self.user.name
            )
        if self.user.role is Role.STUDENT:
            self.enforce_rate_limit("requests", MAX_REQUESTS_PER_MINUTE)
        self.require_role(self.required_role)
        self.actor = self.user
        if self.actor.role >= Role.TA:
            await self._prepare_score_changes()
        if self.follows_renames:
            await self.run_in_thread(self._follow_rename)

    def _follow_rename(self) -> None:
        """Replace a former name in the path, so that a page left open during a rename works."""
        name = self.path_args[0] if self.path_args else self.path_kwargs["assignment"]
        dates = load_assignment_dates(self.gradebook)
        new_name = find_renamed_assignment(dates, name)
        if new_name and (self.actor.role >= Role.TA or dates[new_name].released_at):
            if self.path_args:
                self.path_args[0] = new_name
            else:
                self.path_kwargs["assignment"] = new_name

    async def _prepare_score_changes(self) -> None:
        if self.request.method != "GET":
            self.score_action = ScoreAction(self.actor.name)
            self.score_action_id = self.score_action.id
        elif action_id := self.get_signed_cookie("score_action"):
            self.score_action_id = action_id.decode()
            self.score_changes = await self.run_in_thread(
                load_score_changes, self.gradebook, self.score_action_id
            )

    def require_role(self, role: Role) -> None:
        """Raise 403 below `role`, for a method that needs more than `required_role`."""
        if self.user is None or self.user.role < role:
            audience = "instructors" if role is Role.INSTRUCTOR else "the course's staff"
            raise HTTPError(403, "This is for %s only.", audience)

    def enforce_rate_limit(self, event_name: str, max_per_minute: int) -> None:
        """Count one event for this user, or raise 429. `event_name` is a plural noun."""
        assert self.user
        self.settings["rate_limiter"].record_event(self.user.name, event_name, max_per_minute)

    async def run_in_thread(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run blocking database or file I/O off the event loop, which also serves submissions."""
        try:
            if not (action := self.score_action):
                return await asyncio.to_thread(function, *args, **kwargs)
            with attribute_to_action(action, "changed on a course page"):
                result = await asyncio.to_thread(function, *args, **kwargs)
            if action.has_changes:
                self.score_changes = await asyncio.to_thread(
                    load_score_changes, self.gradebook, action
                )
            return result
        except DatabaseError as error:
            self._record_database_error(error)
            # A form may show the error, whose own message has the database's address.
            self._database_error = DatabaseError(DATABASE_FAILURE_MESSAGE)
            raise self._database_error from error

    def _record_database_error(self, error: DatabaseError) -> None:
        if error is not self._database_error:
            log.error("%s %s: %s", self.request.method, self.request.path, error)
        self._database_error = error

    def set_status(self, status_code: int, reason: str | None = None) -> None:
        if self._database_error and status_code in (400, 500):
            status_code, reason = 503, None
        super().set_status(status_code, reason)

    @property
    def accepts_html(self) -> bool:
        return "text/html" in self.request.headers.get("Accept", "")

    def build_url(self, *parts: object, **query: object) -> str:
        """Return a URL in the service. `parts[0]` is a path, and each later part is one segment.

        Items of `query` that are None are omitted.
        """
        path = "/".join(quote(str(part), safe="" if i else "/") for i, part in enumerate(parts))
        parameters = {name: value for name, value in query.items() if value is not None}
        return f"{self.hub_auth.base_url}{path}{'?' if parameters else ''}{urlencode(parameters)}"

    def format_time(self, time: datetime) -> str:
        """Format `time` in the course's time zone, to the second."""
        return format_datetime(time.replace(microsecond=0), self.course.settings.zone)

    def render_template(self, template: str, /, **values: Any) -> str:
        """Render `template`, whose name starts with its section's, as in `term/roster.html`."""
        build_static_url = self.settings["build_static_url"]
        script_tag = Markup('<script type="module" nonce="{}" src="{}"></script>')
        text: str = (
            self.settings["templates"]
            .get_template(template)
            .render(
                page=self,
                course=self.course,
                user=self.user,
                Role=Role,
                url=self.build_url,
                format_time=self.format_time,
                static=build_static_url,
                script=lambda name: script_tag.format(self.nonce, build_static_url(name)),
                xsrf=Markup('<input type="hidden" name="_xsrf" value="{}">').format(self.xsrf_text),
                **values,
            )
        )
        return text

    @property
    def xsrf_text(self) -> str:
        token: str = self.xsrf_token.decode()
        return token

    def send_page(self, template: str, /, **values: Any) -> None:
        """Respond with `template`, showing and clearing any notice from `redirect_with_notice`."""
        notice = self.get_signed_cookie("notice")
        for name in ("notice", "score_action"):
            if self.get_cookie(name) is not None:
                self.clear_cookie(name, path=self.build_url())
        self.finish(self.render_template(template, notice=notice and notice.decode(), **values))

    def send_json(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(msgspec.json.encode(value))

    def send_file(self, name: str, data: bytes | str, content_type: str) -> None:
        """Respond with `data` as an attachment."""
        self.set_header("Content-Type", content_type)
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(name, '')}")
        self.finish(data)

    def redirect_with_notice(self, notice: str, url: str) -> None:
        """Redirect a POST to `url` (303). The next page shows `notice` and moved scores."""
        cookies = {"notice": notice[:600]}
        if self.score_changes and self.score_action_id:
            cookies["score_action"] = self.score_action_id
        for name, value in cookies.items():
            self.set_signed_cookie(
                name, value, expires_days=None, path=self.build_url(), httponly=True
            )
        self.redirect(url, status=303)

    def log_exception(self, typ: Any, value: Any, tb: Any) -> None:
        if isinstance(value, DatabaseError):
            self._record_database_error(value)
        elif not isinstance(value, BigradeError):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        if isinstance(error, DatabaseError):
            status_code, message = 503, DATABASE_FAILURE_MESSAGE
        elif isinstance(error, BigradeError):
            status_code, message = 400, str(error)
            self.set_status(status_code)
        elif isinstance(error, HTTPError):
            message = error.get_message() or f"{HTTPStatus(status_code).description}."
        else:
            message = "The course service failed. Its log has the cause."
        if self.accepts_html:
            headings = {400: "That did not work", 403: "Not allowed"}
            heading = headings.get(status_code, HTTPStatus(status_code).phrase)
            self.finish(self.render_template("web/error.html", heading=heading, message=message))
        else:
            self.send_json({"message": message})


@stream_request_body
class UploadHandler(BaseHandler):
    """A handler for a large request body, which is read only after authorisation.

    The XSRF token must therefore precede the body: a form's action is
    `url(..., _xsrf=page.xsrf_text)`. Call `parse_form` before reading the form's fields.
    """

    limit_name: ClassVar[str] = ""  # the key of `limits` that sets `max_body_mb`, if any

    def initialize(self) -> None:
        self._buffer = bytearray()
        self._received_byte_count = 0
        self._max_byte_count = 0  # 0 unless the request is accepted

    @property
    def max_body_mb(self) -> int:
        return 20

    @property
    def body(self) -> bytearray:
        self._validate_size(self._received_byte_count)  # a chunked body declares no length
        return self._buffer

    @property
    def _connection(self) -> HTTP1Connection:
        return cast(HTTP1Connection, self.request.connection)

    async def prepare(self) -> None:
        await super().prepare()
        self._max_byte_count = self.max_body_mb * MB + MB // 4  # for multipart or zip overhead
        content_length = self.request.headers.get("Content-Length", "")
        if content_length.isdecimal():
            self._validate_size(int(content_length))
        self._connection.set_max_body_size(self._max_byte_count + MAX_DISCARDED_BYTES)

    def _validate_size(self, byte_count: int) -> None:
        if byte_count > self._max_byte_count:
            suffix = f" ({self.limit_name})" if self.limit_name else ""
            message = "This upload is past the limit of %d megabytes%s. Nothing was saved."
            raise HTTPError(413, message, self.max_body_mb, suffix)

    def data_received(self, chunk: bytes) -> None:
        self._received_byte_count += len(chunk)
        if self._received_byte_count <= self._max_byte_count:
            self._buffer += chunk

    def send_error(self, status_code: int = 500, **kwargs: Any) -> None:
        """Respond at once, but close the connection only after discarding an unread body.

        Tornado closes it immediately. The proxy's next write would fail, and it would answer 503.
        """
        if not self.request._body_future.done():
            self._max_byte_count = 0
            self._connection.set_max_body_size(sys.maxsize)
            self._discard_task = asyncio.create_task(self._discard_body(self._connection.finish))
            self._connection.finish = lambda: None  # type: ignore[method-assign]
        super().send_error(status_code, **kwargs)

    async def _discard_body(self, finish_response: Callable[[], None]) -> None:
        """Wait until the body ends, stalls or passes its bound. `body_timeout` also applies."""
        max_byte_count = MAX_DISCARDED_BYTES if self.user else MAX_DISCARDED_ANONYMOUS_BYTES
        body_future, get_time = self.request._body_future, asyncio.get_running_loop().time
        deadline = get_time() + DISCARD_IDLE_TIMEOUT_SECONDS
        while not body_future.done() and get_time() < deadline:
            if (byte_count := self._received_byte_count) > max_byte_count:
                break
            await asyncio.wait([body_future], timeout=0.1)
            if self._received_byte_count > byte_count:
                deadline = get_time() + DISCARD_IDLE_TIMEOUT_SECONDS
        finish_response()

    def parse_form(self) -> None:
        """Parse the buffered body into `request.files` and `request.arguments`."""
        request = self.request
        content_type = request.headers.get("Content-Type", "")
        try:
            parse_body_arguments(
                content_type, bytes(self.body), request.body_arguments, request.files
            )
        except HTTPInputError as error:
            raise ValidationError(f"The form could not be read: {error}") from None
        request.arguments.update(request.body_arguments)

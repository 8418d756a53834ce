"""Authorises requests to nbgrader's formgrader.

`bigrade.hub.formgrader_server` installs it, and sets `settings["runtime"]` to a `CourseRuntime`.
"""

import re
from collections.abc import Container
from typing import Any
from urllib.parse import unquote

from jupyterhub.singleuser.extension import JupyterHubIdentityProvider
from nbgrader.server_extensions.formgrader.handlers import SubmissionFilesHandler
from tornado.web import Finish

from bigrade.services.runtime import Role

MANUAL_GRADING_PATTERN = re.compile(
    r"formgrader/api/(grade/\w+|comment/\w+|submitted_notebook/\w+/flag)"
)
# Formgrader's own scripts are inline. Its request for MathJax from a CDN is not needed.
CONTENT_SECURITY_POLICY = (
    "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'; "
    "object-src 'none'"
)


def find_denial_reason(
    role: Role | None, method: str, path: str, arguments: Container[str]
) -> str | None:
    """Return why the request is denied, or None. `path` is relative to the service's prefix."""
    if role is None:
        return "Formgrader is for the course's staff."
    # Formgrader serves a submission's files from anywhere in the course.
    if {"..", ""} & set(unquote(path).removesuffix("/").split("/")):
        return "That path leads out of the submission."
    if set(unquote(path)) & set('<>"\\'):  # formgrader's templates do not escape names
        return "That path has a character that no name in formgrader may have."
    if "path" in arguments:  # formgrader would run the nbgrader_config.py in that directory
        return "This formgrader is for one course."
    if role is Role.TA and method != "GET" and not MANUAL_GRADING_PATTERN.fullmatch(path):
        return "TAs mark. Only instructors do this."
    return None


class StaffIdentityProvider(JupyterHubIdentityProvider):  # type: ignore[misc]
    async def get_user(self, handler: Any) -> Any:
        user = await super().get_user(handler)
        path = handler.request.path.removeprefix(self.hub_auth.base_url)
        if user and path not in ("", "oauth_callback", "logout"):
            role = handler.settings["runtime"].find_staff_role(user.username)
            if isinstance(handler, SubmissionFilesHandler):  # may serve a student's HTML or SVG
                handler.set_header("Content-Security-Policy", "sandbox")
            request = handler.request
            if reason := find_denial_reason(role, request.method, path, request.arguments):
                handler.set_header("Content-Type", "text/plain")
                handler.set_status(403)
                raise Finish(reason)
        return user

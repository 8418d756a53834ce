"""The HTTP client of the exchange. It authenticates with the token of a hub user's server."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import requests

from bigrade.exchange.archive import pack_files, unpack_files
from bigrade.exchange.messages import (
    COURSES_VARIABLE,
    Enrolment,
    Overview,
    PublicationResult,
    Receipt,
    ReleaseHistory,
    ReleaseResult,
    SubmissionList,
    SubmissionRequirements,
)
from bigrade.models.errors import BigradeError, PermissionDeniedError
from bigrade.notebook.submission import MANIFEST_FILE_NAME

T = TypeVar("T")


def read_enrolments() -> list[Enrolment]:
    """Return the courses on this server's hub. The list is empty away from a hub."""
    return msgspec.json.decode(os.environ.get(COURSES_VARIABLE, "[]"), type=list[Enrolment])


def get_enrolment(course_id: str) -> Enrolment:
    enrolment = next((each for each in read_enrolments() if each.course_id == course_id), None)
    if enrolment is None:
        raise BigradeError(f"This server started before {course_id} was added. Restart it.")
    return enrolment


class ExchangeClient:
    """Implements the `Exchange` protocol. A 403 response raises `PermissionDeniedError`."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url
        self.token = token or os.environ.get("JUPYTERHUB_API_TOKEN", "")

    def get_overview(self) -> Overview:
        return self._request_json(Overview, "GET", "overview")

    def fetch_assignment(self, assignment: str) -> dict[str, bytes]:
        return unpack_files(self._send_request("GET", "assignments", assignment))

    def get_requirements(self, assignment: str) -> SubmissionRequirements:
        return self._request_json(SubmissionRequirements, "GET", "terms", assignment)

    def get_release_history(self, assignment: str, token: str | None = None) -> ReleaseHistory:
        query = {"confirm": token}
        return self._request_json(ReleaseHistory, "GET", "copies", assignment, params=query)

    def set_copy_version(self, assignment: str, version: str | None) -> None:
        self._send_request("PUT", "copies", assignment, params={"version": version})

    def submit_attempt(
        self,
        assignment: str,
        files: Mapping[str, bytes],
        saved_at: datetime | None = None,
        skipped_files: Sequence[str] = (),
        *,
        copies: Mapping[str, str] | None = None,
    ) -> Receipt:
        if copies:
            files = {**files, MANIFEST_FILE_NAME: msgspec.json.encode(copies)}
        query = {"saved": saved_at and saved_at.isoformat(), "left_out": list(skipped_files)}
        return self._request_json(
            Receipt, "POST", "submissions", assignment, data=pack_files(files), params=query
        )

    def fetch_feedback(self, assignment: str, number: int) -> dict[str, str]:
        return self._request_json(dict[str, str], "GET", "feedback", assignment, number)

    def list_submissions(self) -> SubmissionList:
        return self._request_json(SubmissionList, "GET", "submissions")

    def fetch_attempt(self, assignment: str, student: str, number: int) -> dict[str, bytes]:
        return unpack_files(self._send_request("GET", "submissions", assignment, student, number))

    def release_assignment(self, assignment: str, digest: str | None = None) -> ReleaseResult:
        return self._request_json(
            ReleaseResult, "PUT", "assignments", assignment, params={"digest": digest}
        )

    def withdraw_assignment(self, assignment: str) -> None:
        self._send_request("DELETE", "assignments", assignment)

    def publish_grades(self, assignment: str) -> PublicationResult:
        return self._request_json(PublicationResult, "POST", "publications", assignment)

    def _request_json(self, message_type: type[T], method: str, *path: object, **options: Any) -> T:
        return msgspec.json.decode(self._send_request(method, *path, **options), type=message_type)

    def _send_request(self, method: str, *path: object, **options: Any) -> bytes:
        url = self.url + "api/" + "/".join(quote(str(part), safe="") for part in path)
        headers = {"Authorization": f"token {self.token}"}
        try:
            response = requests.request(
                method, url, headers=headers, timeout=(10, 300), allow_redirects=False, **options
            )
            if response.status_code == 200:
                return response.content
            message = response.json()["message"]
        except (requests.RequestException, KeyError) as error:
            raise BigradeError(
                f"The course service at {self.url} did not answer ({type(error).__name__}). "
                "Try again in a minute, and tell your instructor if it goes on."
            ) from None
        raise (PermissionDeniedError if response.status_code == 403 else BigradeError)(message)

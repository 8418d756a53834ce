"""Requests every method of every route of the service as every kind of user."""

import io
import itertools
import re
import zipfile

import pytest
from tornado.web import RequestHandler

from bigrade.web import BaseHandler, Role, handlers
from bigrade.web.sections import SECTIONS
from tests.courses import ASSIGNMENT
from tests.web.course_service import copy_course, start_course_service

pytestmark = pytest.mark.slow

ROLES = {"ada": Role.STUDENT, "bob": Role.STUDENT, "ta": Role.TA, "prof": Role.INSTRUCTOR}
PATH_VALUES = [ASSIGNMENT, "ada", "1", "why", "sums"]  # tried in each group of a pattern
PRIVATE_TEXT = "AdaWroteThisAlone"
# Allow-lists: a handler's role cannot be lowered without editing these too.
STUDENT_METHODS = {
    "HomeHandler.get",
    "StudentWorkHandler.get",
    "UploadFormHandler.post",
    "FeedbackHandler.get",
    "FeedbackPageHandler.get",
    "OverviewHandler.get",
    "AssignmentHandler.get",
    "RequirementsHandler.get",
    "SubmitHandler.post",
    "AttemptHandler.get",
    "CopyHandler.get",
    "CopyHandler.put",
    "UpdateFormHandler.post",
    "StudentRegradeHandler.get",
    "StudentRegradeHandler.post",
}
INSTRUCTOR_METHODS = {
    "AssignmentsPageHandler.post",
    "AssignmentHandler.put",
    "AssignmentHandler.delete",
    "PublicationHandler.post",
}
ROUTES = [
    pytest.param(section.name, pattern, handler, method, id=f"{method} {pattern}")
    for section in SECTIONS
    for pattern, handler in section.routes
    for method in map(str.lower, RequestHandler.SUPPORTED_METHODS)
    if getattr(handler, method) is not getattr(RequestHandler, method)
]


def list_matching_paths(pattern):
    """Return paths that match `pattern`. The first one names the toy assignment."""
    pieces = re.split(r"\((?!\?:)(?:\?P<\w+>)?([^()]*)\)", pattern)
    choices = [
        [
            value
            for value in (*PATH_VALUES, *re.findall(r"\w+", piece))
            if re.fullmatch(piece, value)
        ]
        if index % 2
        else [re.sub(r"\(\?:|\)\?|[?\\]", "", piece)]
        for index, piece in enumerate(pieces)
    ]
    paths = ["".join(parts) for parts in itertools.product(*choices)]
    assert paths and all(re.fullmatch("/" + pattern, "/" + path) for path in paths)
    return paths


def get_response_text(response):
    if not response.content.startswith(b"PK"):
        return response.text
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return repr([archive.read(name) for name in archive.namelist()])


@pytest.fixture(scope="module")
def service(toy_course, tmp_path_factory):
    """Ada's attempt is graded and published, and she has requested a regrade."""
    course = copy_course(toy_course, tmp_path_factory.mktemp("roles") / "course")
    with start_course_service(course) as service, pytest.MonkeyPatch.context() as patch:
        patch.setattr(handlers, "MAX_REQUESTS_PER_MINUTE", 10_000)
        service.submit_attempt(why=PRIVATE_TEXT)
        service.grade_pending()
        service.set_manual_grade(comment=PRIVATE_TEXT)
        service.publish_grades()
        assert service.post(
            "ada", f"regrade/{ASSIGNMENT}", data={"question": "why", "text": PRIVATE_TEXT}
        ).ok
        yield service


@pytest.mark.parametrize(("section", "pattern", "handler", "method"), ROUTES)
def test_route_enforces_its_minimum_role(service, section, pattern, handler, method):
    def send_request(login, path=list_matching_paths(pattern)[0], html=False):  # noqa: B008
        return service.server.request(method.upper(), login, path, html=html)

    assert issubclass(handler, BaseHandler)
    name = f"{handler.__name__}.{method}"
    minimum_role = max(handler.required_role, Role.STUDENT if name in STUDENT_METHODS else Role.TA)
    if section == "term" or (section != "review" and name in INSTRUCTOR_METHODS):
        minimum_role = Role.INSTRUCTOR

    for non_member in ("barred", "mallory"):
        assert send_request(non_member).status_code == 403
    for anonymous_response in (send_request(None), send_request(None, html=True)):
        assert (
            anonymous_response.status_code == 403
            or "/oauth2/authorize" in anonymous_response.headers["Location"]
        )
    for login, role in ROLES.items():
        response = send_request(login, html=method == "get")
        assert response.status_code < 500, login
        if name != "AttemptHandler.get":  # which also depends on the attempt's author
            assert (response.status_code == 403) == (role < minimum_role), login
    if minimum_role is Role.STUDENT:
        assert not any(
            PRIVATE_TEXT in get_response_text(send_request("bob", path))
            for path in list_matching_paths(pattern)
        )
    service.create_client("prof").release_assignment(ASSIGNMENT)  # one of the routes withdraws it


def test_attempt_files_are_restricted_to_author_and_staff(service):
    responses = {
        login: service.get(login, f"api/submissions/{ASSIGNMENT}/ada/1") for login in ROLES
    }
    assert responses.pop("bob").status_code == 403
    assert all(PRIVATE_TEXT in get_response_text(response) for response in responses.values())


def test_feedback_and_regrade_requests_ignore_student_parameter(service):
    assert PRIVATE_TEXT in service.get("ada", f"regrade/{ASSIGNMENT}").text
    assert PRIVATE_TEXT not in service.get("bob", f"regrade/{ASSIGNMENT}?student=ada").text
    assert PRIVATE_TEXT in service.get("ada", f"work/{ASSIGNMENT}/1").text
    assert service.get("bob", f"work/{ASSIGNMENT}/1?student=ada").status_code == 400


@pytest.mark.parametrize("path", ["static/web/../handlers.py", "static/web/%2e%2e/handlers.py"])
def test_static_route_is_public_and_rejects_path_traversal(service, path):
    assert service.get(None, "static/web/site.css").status_code == 200
    assert service.get(None, path, html=False).status_code in (403, 404)

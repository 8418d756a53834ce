"""`add_course`, with two courses on an existing real hub."""

import re
import tempfile
from pathlib import Path

import pytest
import requests
from nbgrader.server_extensions.formgrader import apihandlers, handlers
from traitlets.config import Config

from bigrade import gradebook as gb
from bigrade.hub import add_course
from bigrade.models.errors import PermissionDeniedError
from tests.courses import ASSIGNMENT, MAX_AUTOMATIC_SCORE, StudentWork
from tests.hub.real_hub import start_real_hub, wait_until
from tests.web.course_service import copy_course

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def courses(toy_course, tmp_path_factory):
    """Ada is in both. Bob is a student in one and the instructor of the other."""
    directory = tmp_path_factory.mktemp("courses")
    other_settings = 'course_id = "Other"\ninstructors = ["bob"]\ntas = []'
    first = copy_course(toy_course, directory / "one")
    return first, copy_course(toy_course, directory / "two", other_settings)


@pytest.fixture(scope="module")
def hub(courses, tmp_path_factory):
    with start_real_hub(tmp_path_factory.mktemp("hub"), courses) as hub:
        yield hub


@pytest.fixture(scope="module")
def tokens(hub, courses):
    tokens = hub.create_users(["ada", "bob", "ta", "prof", "mallory"])
    for course, instructor in zip(courses, ("prof", "bob"), strict=True):
        hub.create_client(course, tokens[instructor]).release_assignment(ASSIGNMENT)
    return tokens


@pytest.fixture
def send_request(hub, tokens):
    def send_request(login, method, path, **options):
        headers = {"Authorization": f"token {tokens[login]}"} if login else {}
        options = {"headers": headers, "allow_redirects": False, "timeout": 180} | options
        return requests.request(method, hub.url + path, **options)

    return send_request


def test_roles_are_scoped_to_one_course(hub, courses, tokens):
    for course, login in zip(courses, ("bob", "prof"), strict=True):
        with pytest.raises(PermissionDeniedError):
            hub.create_client(course, tokens[login]).list_submissions()


def test_one_server_fetches_and_submits_for_both_courses(hub, courses, send_request):
    hub.call_api("POST", "users/ada/server")
    wait_until(lambda: hub.call_api("GET", "users/ada")["server"])
    wait_until(lambda: send_request("ada", "GET", "/user/ada/courses").json()["success"])
    assert send_request("ada", "GET", "/user/ada/courses").json()["value"] == ["Other", "toy"]
    assert send_request("ada", "GET", "/user/ada/formgrader").status_code == 404
    for other in ("bob", "ta", "prof"):
        response = send_request(other, "GET", f"/user/ada/bigrade/open/toy/{ASSIGNMENT}")
        assert response.status_code in (302, 403)
    assert not (hub.directory / "homes/ada/toy").exists()
    for course in courses:
        form = {"course_id": course.id, "assignment_id": ASSIGNMENT}
        send_request("ada", "POST", "/user/ada/assignments/fetch", data=form)
        notebook = hub.directory / "homes/ada" / course.id / ASSIGNMENT / "sums.ipynb"
        notebook.write_bytes(StudentWork(course).set_answers(why=course.id).to_bytes())
        assert send_request("ada", "POST", "/user/ada/assignments/submit", data=form).json()[
            "success"
        ]
        with gb.Gradebook(course) as gradebook:
            (attempt,) = gb.load_attempts(gradebook, ASSIGNMENT, ["ada"])
            assert (
                gb.load_submission(gradebook, attempt).files["sums.ipynb"] == notebook.read_bytes()
            )


def test_killed_service_restarts_and_grades_acknowledged_attempts(hub, courses, tokens):
    course, bob = courses[0], hub.create_client(courses[0], tokens["bob"])
    first = bob.submit_attempt(ASSIGNMENT, StudentWork(course, blank=True).to_submission().files)
    killed = hub.get_service_process(course)
    killed.kill()
    wait_until(lambda: not killed.is_running())
    second = bob.submit_attempt(ASSIGNMENT, StudentWork(course).to_submission().files)
    with gb.Gradebook(course) as gradebook:
        wait_until(lambda: not gb.load_ungraded_attempts(gradebook))
        assert [attempt.digest for attempt in gb.load_attempts(gradebook, ASSIGNMENT, ["bob"])] == [
            first.digest,
            second.digest,
        ]
        assert gb.find_assignment_grade(gradebook, ASSIGNMENT, "bob").score == MAX_AUTOMATIC_SCORE


def list_formgrader_routes():
    for pattern, handler, *static in (*handlers.default_handlers, *apihandlers.default_handlers):
        path = re.sub(r"\(.*?\)", "x", pattern).rstrip("/?")
        for method in () if static else ("get", "put", "post"):
            if method in vars(handler):
                yield method, path.replace("submissions/x/x", "submissions/x/next"), handler


def test_every_formgrader_route_enforces_roles(send_request):
    grading_handlers = (apihandlers.GradeHandler, apihandlers.CommentHandler)
    for method, path, handler in list_formgrader_routes():
        is_allowed_for_tas = (
            method == "get" or handler in grading_handlers or path.endswith("/flag")
        )
        for login in (None, "mallory", "ada", "bob", "ta", "prof"):
            response = send_request(login, method, f"/services/toy-formgrader{path}")
            redirects_to_login = "/oauth2/authorize" in response.headers.get("Location", "")
            is_allowed = login == "prof" or (login == "ta" and is_allowed_for_tas)
            assert (response.status_code == 403 or redirects_to_login) != is_allowed, (
                login,
                method,
                path,
            )


def test_the_course_links_to_its_own_formgrader(send_request):
    response = send_request("bob", "GET", "/services/Other/formgrader")
    assert response.headers["Location"] == "/services/Other-formgrader/formgrader"


@pytest.mark.parametrize(
    ("method", "path", "ta", "instructor"),
    [
        ("GET", "formgrader/api/assignments", 200, 200),
        ("PUT", "formgrader/api/grade/none", 404, 404),
        ("POST", "formgrader/api/assignment/ps/collect", 403, 200),
        ("GET", "formgrader?path=/", 403, 403),
        ("GET", "formgrader/submissions/x/..%2F..%2F..%2Fcourse_config.py", 403, 403),
        ("GET", "api/contents", 404, 404),
        ("GET", "api/kernels", 404, 404),
    ],
)
def test_formgrader_limits_tas_to_grading_and_exposes_no_code_execution(
    send_request, method, path, ta, instructor
):
    responses = [
        send_request(login, method, f"/services/toy-formgrader/{path}") for login in ("ta", "prof")
    ]
    assert [response.status_code for response in responses] == [ta, instructor]


def test_rejects_world_readable_course(toy_course):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory).chmod(0o755)
        root = copy_course(toy_course, Path(directory, "course")).root
        root.chmod(0o755)
        with pytest.raises(SystemExit, match=f"could read the solutions. Run: chmod 700 {root}"):
            add_course(Config(), root)
        root.chmod(0o700)
        add_course(Config(), root)


def test_preserves_hub_settings_and_rejects_duplicate_course(toy_course):
    c = Config()
    c.JupyterHub.services.append({"name": "culler"})
    c.JupyterHub.load_roles = [{"name": "user", "scopes": ["self"]}]
    c.DockerSpawner.environment = {"OURS": "1"}
    add_course(c, toy_course.root)
    assert [service["name"] for service in c.JupyterHub.services] == [
        "culler",
        "toy",
        "toy-formgrader",
    ]
    assert c.JupyterHub.load_roles[0]["scopes"][:2] == ["self", "access:services!service=toy"]
    assert set(c.DockerSpawner.environment) == {"OURS", "BIGRADE_COURSES"}
    with pytest.raises(SystemExit, match="already has a service called toy"):
        add_course(c, toy_course.root)

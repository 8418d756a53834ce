import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import requests

from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.web import BaseHandler, NavigationLink, Role, Section, UploadHandler, handlers
from tests.web.server import get_token, start_server

CONFIG = 'course_id = "c"\ninstructors = ["Prof"]\ntas = ["ta"]\n'


class ScoresHandler(BaseHandler):
    required_role = Role.TA

    def get(self):
        self.send_page("web/error.html", heading="Scores", message=self.get_argument("message", ""))

    def post(self):
        if self.get_argument("score") == "x":
            raise BigradeError("x is <not> a number.")
        self.redirect_with_notice(
            f"Saved {1 / int(self.get_argument('score'))}.", self.build_url("scores")
        )


class DefaultRoleHandler(BaseHandler):
    def get(self):
        self.send_json(self.actor.name)


class SheetHandler(UploadHandler):
    required_role = Role.TA
    max_body_mb = 3

    def post(self):
        self.parse_form()
        self.send_json([self.get_argument("note"), len(self.request.files["file"][0].body)])


class DatabaseHandler(BaseHandler):
    required_role = Role.TA

    async def post(self):
        try:
            await self.run_in_thread(self.run_failing_query)
        except BigradeError:
            if not self.get_argument("is_caught"):
                raise
            self.set_status(400)  # as a handler that shows its form again does

    def run_failing_query(self):
        with self.gradebook.read_transaction() as connection:
            connection.exec_driver_sql("SELECT * FROM absent")


ROUTES = [
    ("database", DatabaseHandler),
    ("scores", ScoresHandler),
    ("undeclared", DefaultRoleHandler),
    ("sheet", SheetHandler),
]


@pytest.fixture
def server(tmp_path):
    (tmp_path / "course_config.py").write_text(CONFIG)
    section = Section(
        "web", ROUTES, [NavigationLink("All scores", "scores", Role.TA)], "bigrade.web"
    )
    with start_server(Course.load(tmp_path), [section]) as server:
        yield server


def create_session(server, login):
    session = requests.Session()
    session.headers["Accept"] = "text/html"
    session.cookies.set("mock-login", login)
    return session, re.search(r'"xsrf" content="(.*)"', session.get(server.url + "scores").text)[1]


def test_handler_allows_required_role_and_higher(server):
    logins = [None, "barred", "ada", "ta", "prof"]
    assert [server.get(login, "scores").status_code for login in logins] == [
        302,
        403,
        403,
        200,
        200,
    ]


def test_required_role_defaults_to_instructor(server):
    assert server.get("ta", "undeclared").status_code == 403
    assert server.get("PROF", "undeclared").json() == "prof"


def test_navigation_hides_links_above_user_role(server):
    assert "All scores" in server.get("ta", "nowhere").text
    assert "All scores" not in server.get("ada", "nowhere").text


def test_cookie_authenticated_post_requires_xsrf_token(server):
    session, xsrf = create_session(server, "ta")
    _, other_users_xsrf = create_session(server, "prof")
    for forged in ({}, {"_xsrf": other_users_xsrf}):
        assert session.post(server.url + "scores", {"score": 2} | forged).status_code == 403
    assert "Saved 0.5." in session.post(server.url + "scores", {"score": 2, "_xsrf": xsrf}).text
    assert "Saved" not in session.get(server.url + "scores").text


def test_user_error_is_escaped_and_internal_error_is_hidden(server):
    invalid_response = server.post("ta", "scores", data={"score": "x"})
    assert (
        invalid_response.status_code,
        "x is &lt;not&gt; a number." in invalid_response.text,
    ) == (400, True)
    assert "script-src 'nonce-" in invalid_response.headers["Content-Security-Policy"]
    error_response = server.post("ta", "scores", data={"score": 0}, html=False)
    assert (error_response.status_code, "division" in error_response.text) == (500, False)


def test_upload_is_limited_to_max_body_mb(server):
    form = {"data": {"note": "hi"}, "files": {"file": b"x" * 2_000_000}}
    assert server.post("ta", "sheet", **form).json() == ["hi", 2_000_000]
    assert server.post("ta", "sheet", headers={"Content-Length": "4000000"}).status_code == 413


def test_config_is_reloaded_and_invalid_config_keeps_last_valid_settings(server):
    config = server.runtime.course.root / "course_config.py"
    config.write_text(CONFIG.replace('"ta"', '"ada"'))
    assert [server.get(login, "scores").status_code for login in ("ta", "ada")] == [403, 200]
    config.write_text("course_id = ")
    assert "course_config.py, line 1" in server.get("ada", "scores").text


def test_failed_config_reload_is_retried_without_another_edit(server):
    runtime = server.runtime
    config = runtime.course.root / "course_config.py"
    config.write_text(CONFIG + 'due = {"ps2": "2027-03-01"}')
    assert (runtime.course.settings.due, "has no 'ps2'" in runtime.config_error) == ({}, True)
    (runtime.course.root / "solutions/ps2").mkdir(parents=True)
    assert (list(runtime.course.settings.due), runtime.config_error) == (["ps2"], None)
    moved_config = config.rename(config.with_suffix(".swp"))  # as an editor does while saving
    assert runtime.course and runtime.config_error
    moved_config.rename(config)
    assert runtime.course and not runtime.config_error


@pytest.mark.parametrize("is_caught", ["", "yes"])
def test_database_failure_is_logged_once_and_answers_503(server, caplog, is_caught):
    response = server.post("ta", "database", data={"is_caught": is_caught})
    assert (response.status_code, "gradebook.db" in response.text) == (503, False)
    assert caplog.text.count("no such table: absent") == 1


def test_refused_upload_is_read_to_its_end(server):
    """Like the hub's proxy, `http.client` reports a failed write and not the response."""
    url = urlsplit(server.url)
    for login, chunked, status in (("ta", False, 413), ("ta", True, 413), ("ada", False, 403)):
        with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
            body = b"x" * 30_000_000
            headers = {"Authorization": f"token {get_token(login)}"}
            connection.request("POST", f"{url.path}sheet", [body] if chunked else body, headers)
            response = connection.getresponse()
            assert response.status == status
            assert (b"limit of 3 megabytes" in response.read()) == (status == 413)


def test_refused_upload_is_not_read_past_the_bound(server, monkeypatch):
    monkeypatch.setattr(handlers, "MAX_DISCARDED_BYTES", 1)
    url, chunk = urlsplit(server.url), b"x" * 1_000_000
    headers = {"Authorization": f"token {get_token('ta')}", "Content-Length": 1000 * len(chunk)}
    with (
        closing(HTTPConnection(url.netloc, timeout=60)) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.request("POST", f"{url.path}sheet", [chunk] * 1000, headers)


def test_form_loaded_before_a_restart_is_saved(server):
    session, xsrf = create_session(server, "ta")
    section = Section("web", ROUTES, package="bigrade.web")
    with start_server(server.runtime.course, [section]) as restarted:
        response = session.post(restarted.url + "scores", {"score": 2, "_xsrf": xsrf})
    assert "Saved 0.5." in response.text

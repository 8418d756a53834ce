"""The hub of `bigrade hub`, with its passwords, in a directory of the test's own.

No single-user server is started, so no Unix account is created.
"""

from contextlib import ExitStack

from bigrade.hub.course_registration import find_free_port
from bigrade.hub.passwords import issue_passwords
from bigrade.hub.process import start_hub
from bigrade.hub.proxy import ensure_proxy_command
from bigrade.hub.standalone import PASSWORDS_FILE_NAME, HubOptions
from bigrade.services.runtime import CourseRuntime
from tests.browser import create_page


class ClassHub(ExitStack):
    """`close` stops the hub and all its processes. `start` starts it again at the same URL."""

    def __init__(self, course, state_directory, browser):
        super().__init__()
        state_directory.mkdir()
        course.root.chmod(0o700)
        self.course, self._browser = course, browser
        self._options = HubOptions(
            str(course.root), str(state_directory), find_free_port(), ensure_proxy_command()
        )
        runtime = CourseRuntime(course)
        with runtime.gradebook:
            logins = runtime.list_member_logins()
        self._passwords = issue_passwords(state_directory / PASSWORDS_FILE_NAME, logins)
        self.url = f"http://127.0.0.1:{self._options.port}"
        self.service_url = f"{self.url}/services/{course.id}/"
        self.formgrader_url = f"{self.url}/services/{course.id}-formgrader/formgrader/"

    def start(self):
        self._process = self.enter_context(start_hub(self._options))

    def read_log(self):
        return self._process.log_path.read_text()

    def sign_in(self, login):
        page = create_page(self._browser)
        page.goto(self.url)
        page.get_by_label("Username").fill(login)
        page.get_by_label("Password").fill(self._passwords[login])
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: url.startswith(self.service_url))
        return page

    def create_api_token(self, page, login):
        """Request a token from the hub, as `login`, who is signed in on `page`."""
        xsrf_token = next(
            cookie["value"]
            for cookie in page.context.cookies()
            if (cookie["name"], cookie["path"]) == ("_xsrf", "/hub/")
        )
        url = f"{self.url}/hub/api/users/{login}/tokens"
        return page.request.post(url, headers={"X-XSRFToken": xsrf_token}).json()["token"]

"""A Jupyter Server extension that configures a hub user's JupyterLab for their courses."""

import asyncio
import os
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_escape, url_path_join
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import ExchangeError
from tornado import web

from bigrade.exchange import plugins, workspace
from bigrade.exchange.client import read_enrolments
from bigrade.exchange.plugins import Row
from bigrade.exchange.update.lab_handler import UpdateHandler, build_lab_url, load_student_copy
from bigrade.models.errors import BigradeError


class AssignmentListManager:
    """Replaces the manager that nbgrader's Assignment List calls.

    The stock manager shows a traceback for a rejection, and only the time for a success.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fetch_failure: Row | None = None  # the page ignores a fetch's response, then lists

    def list_courses(self) -> Row:
        response = self.list_assignments()
        if response["success"]:
            response["value"] = sorted({row["course_id"] for row in response["value"]})
        return response

    def list_assignments(self, course_id: str = "") -> Row:
        failure, self.fetch_failure = self.fetch_failure, None
        response = failure or self._run_plugin(plugins.ListReleasedAndSubmitted, course_id)
        for row in response["value"] if response["success"] else ():
            attempts = row.get("submissions", [])
            attempts.reverse()
            for each in attempts:
                each["timestamp"] = each["receipt"]  # the one field that the page shows as it is
            for each in attempts or (row, *row["notebooks"]):
                for key in filter(each.get, ("path", "local_feedback_path")):
                    each[key] = os.path.relpath(each[key], self.root)
        return response

    def fetch_assignment(self, course_id: str, assignment_id: str) -> None:
        self._run_fetch_plugin(plugins.FetchAssignment, course_id, assignment_id)

    def fetch_feedback(self, course_id: str, assignment_id: str) -> None:
        self._run_fetch_plugin(plugins.FetchFeedback, course_id, assignment_id)

    def submit_assignment(self, course_id: str, assignment_id: str) -> Row:
        return self._run_plugin(plugins.Submit, course_id, assignment_id)

    def _run_fetch_plugin(
        self, plugin: type[plugins.ExchangePlugin], course_id: str, assignment: str
    ) -> None:
        response = self._run_plugin(plugin, course_id, assignment)
        self.fetch_failure = None if response["success"] else response

    def _run_plugin(
        self, plugin: type[plugins.ExchangePlugin], course_id: str, assignment: str = ""
    ) -> Row:
        course = CourseDirectory(course_id=course_id, assignment_id=assignment)
        try:
            value = plugin(course, assignment_dir=str(self.root)).start()
        except ExchangeError as error:
            return {"success": False, "value": str(error)}
        return {"success": True, "value": value}


class OpenAssignmentHandler(JupyterHandler):
    """The target of the course page's links: fetches the assignment if needed, and opens it."""

    @web.authenticated
    async def get(self, action: str, course_id: str, assignment: str) -> None:
        root = Path(self.contents_manager.root_dir)
        try:
            notebook = await asyncio.to_thread(
                _prepare_notebook, root, action, course_id, assignment
            )
        except (BigradeError, OSError) as error:
            raise web.HTTPError(400, "%s", str(error)) from None
        if notebook:
            self.redirect(build_lab_url(self.base_url, notebook.relative_to(root)))
        else:
            path = url_escape(f"bigrade/update/{course_id}/{assignment}")
            self.redirect(url_path_join(self.base_url, path))


def _prepare_notebook(root: Path, action: str, course_id: str, assignment: str) -> Path | None:
    """Return the notebook to open, or None if the student should first be offered an update."""
    copy = load_student_copy(root, course_id, assignment)
    directory = copy.directory
    if action == "fresh":
        directory = workspace.create_fresh_copy(directory, copy.released)
    elif not any(directory.glob("*.ipynb")):  # a blank beside a renamed notebook would need review
        workspace.fetch_missing_files(copy.client, assignment, directory, copy.released)
    elif copy.history.has_earlier_release:
        plan = copy.plan_update()
        copy.record_state(is_current=plan.is_complete and not plan.files)
        if plan.files:
            return None
    return workspace.find_main_notebook(directory, copy.released)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    paths = [str(Path(__file__).with_name("jupyter")), os.environ.get("JUPYTER_CONFIG_PATH")]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, paths))
    route = url_path_join(server.base_url, "bigrade/(open|fresh)/([^/]+)/([^/]+)")
    update_route = url_path_join(server.base_url, "bigrade/update/([^/]+)/([^/]+)")
    handlers = [(route, OpenAssignmentHandler), (update_route, UpdateHandler)]
    server.web_app.add_handlers(".*$", handlers)


async def _start_jupyter_server_extension(server: Any) -> None:
    """Runs once every extension has loaded, so that none of them undoes this."""
    settings = server.web_app.settings
    settings["assignment_list_manager"] = AssignmentListManager(Path(server.root_dir))
    hidden_plugins = ["formgrader", "course-list"]
    if not any(enrolment.is_instructor for enrolment in read_enrolments()):
        hidden_plugins.append("create-assignment")
    hub_hook = settings["page_config_hook"]

    def hide_plugins(handler: Any, page: dict[str, Any]) -> Any:
        disabled = [
            *page["disabledExtensions"],
            *(f"@jupyter/nbgrader:{name}" for name in hidden_plugins),
        ]
        if page.get("news", {}).get("disabled"):  # Lab would still ask whether to show it
            disabled.append("@jupyterlab/apputils-extension:announcements")
        return hub_hook(handler, page | {"disabledExtensions": disabled})

    settings["page_config_hook"] = hide_plugins

"""The page in a student's server that updates their copy of an assignment."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_escape, url_path_join
from tornado import web

from bigrade.exchange import workspace
from bigrade.exchange.client import ExchangeClient, get_enrolment
from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.directory import apply_update, plan_directory_update
from bigrade.exchange.update.plan import UpdatePlan
from bigrade.models.errors import BigradeError

_templates = Environment(
    loader=PackageLoader("bigrade.exchange.update"), autoescape=True, undefined=StrictUndefined
)
_update_lock = asyncio.Lock()  # a double click must not plan from half-written files


@dataclass(frozen=True)
class StudentCopy:
    """A student's directory, and the release that the course has now."""

    assignment: str
    directory: Path
    client: ExchangeClient
    history: ReleaseHistory
    released: Mapping[str, bytes]

    def plan_update(self) -> UpdatePlan:
        return plan_directory_update(self.directory, self.released, self.history)

    def record_state(self, *, is_current: bool) -> None:
        """Tell the course whether My work should offer an update."""
        self.client.set_copy_version(self.assignment, self.history.version if is_current else "")


def load_student_copy(
    root: Path, course_id: str, assignment: str, token: str | None = None
) -> StudentCopy:
    enrolment = get_enrolment(course_id)
    client = ExchangeClient(enrolment.url)
    # The history comes first: after a release in between, the older version is recorded.
    history = client.get_release_history(assignment, token)
    directory = workspace.find_assignment_directory(
        client, root / enrolment.subdirectory, assignment
    )
    return StudentCopy(assignment, directory, client, history, client.fetch_assignment(assignment))


class UpdateHandler(JupyterHandler):
    """A GET updates only with the token that My work puts in its link. Otherwise it asks first."""

    @web.authenticated
    async def get(self, course_id: str, assignment: str) -> None:
        await self._respond(course_id, assignment, is_confirmed=False)

    @web.authenticated
    async def post(self, course_id: str, assignment: str) -> None:
        await self._respond(course_id, assignment, is_confirmed=True)

    async def _respond(self, course_id: str, assignment: str, *, is_confirmed: bool) -> None:
        root, token = Path(self.contents_manager.root_dir), self.get_argument("confirm", None)
        backup_directory = None
        try:
            async with _update_lock:
                copy = await asyncio.to_thread(
                    load_student_copy, root, course_id, assignment, token
                )
                plan = await asyncio.to_thread(copy.plan_update)
                open_paths = await self._list_open_notebooks(root, copy.directory, plan)
                is_confirmed |= copy.history.is_token_valid and not open_paths
                if is_applied := is_confirmed or not plan.files:
                    backup_directory = await asyncio.to_thread(
                        apply_update, copy.directory, plan, copy.released
                    )
                    await asyncio.to_thread(copy.record_state, is_current=plan.is_complete)
        except (BigradeError, OSError) as error:
            raise web.HTTPError(400, "%s", str(error)) from None
        notebook = workspace.find_main_notebook(copy.directory, copy.released)
        self._send_page(
            assignment=assignment,
            plan=plan,
            is_applied=is_applied,
            open_paths=open_paths,
            backup_path=backup_directory and backup_directory.relative_to(root),
            notebook_url=build_lab_url(self.base_url, notebook.relative_to(root)),
            work_url=url_path_join(urlsplit(copy.client.url).path, "work"),
        )

    async def _list_open_notebooks(
        self, root: Path, directory: Path, plan: UpdatePlan
    ) -> list[str]:
        """Return the paths in `plan` that are open in a browser: they may have unsaved edits."""
        sessions = await self.session_manager.list_sessions()  # type: ignore[no-untyped-call]
        open_paths = {root / each["path"] for each in sessions if each["kernel"].get("connections")}
        return [path for path in plan.files if directory / path in open_paths]

    def _send_page(self, **values: Any) -> None:
        policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
        self.set_header("Content-Security-Policy", policy)
        self.set_header("Cache-Control", "no-store")
        page = _templates.get_template("update.html")
        self.finish(page.render(xsrf=self.xsrf_token.decode(), action=self.request.path, **values))


def build_lab_url(base_url: str, path: Path) -> str:
    """Return the URL at which JupyterLab opens `path`, which is relative to the server's root."""
    return str(url_path_join(base_url, "lab/tree", url_escape(str(path))))

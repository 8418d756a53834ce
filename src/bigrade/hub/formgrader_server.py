"""Runs nbgrader's formgrader as a hub service, with no kernel, terminal or file browser.

The usual deployment, a shared JupyterLab in the course directory, would let a TA change the tests.
"""

import os
from pathlib import Path
from typing import Any

from jupyter_server.serverapp import ServerApp
from nbgrader.server_extensions.formgrader import formgrader
from traitlets.config import Config

from bigrade.hub.managed_service import get_bind_address, wait_for_shutdown
from bigrade.services.runtime import Role
from bigrade.stock import configure
from bigrade.stock.formgrader.pages import IS_INSTRUCTOR_SETTING
from bigrade.stock.formgrader.wrapping import load_runtime
from bigrade.web.application import FORMGRADER_URL_FILE_NAME
from bigrade.web.cookie_secret import load_cookie_secret
from bigrade.web.formgrader_hooks import (
    CONTENT_SECURITY_POLICY,
    StaffIdentityProvider,
)


class FormgraderServer(ServerApp):
    default_services = ()  # type: ignore[assignment]

    def init_signal(self) -> None:
        """Install no handlers: `wait_for_shutdown` handles the signals."""


class CourseFormgradeExtension(formgrader.FormgradeExtension):  # type: ignore[misc]
    """Applies the course's settings even if its directory has no nbgrader_config.py."""

    def load_config(self) -> Config:
        config: Config = super().load_config()
        configure(config, Path.cwd() / "nbgrader_config.py")
        return config


def _is_instructor(handler: Any) -> bool:
    role = handler.settings["runtime"].find_staff_role(handler.current_user.username)
    return role is Role.INSTRUCTOR


def main() -> None:
    runtime = load_runtime(Path.cwd())
    port, host = get_bind_address()
    prefix = os.environ["JUPYTERHUB_SERVICE_PREFIX"]
    public_url = os.environ.get("JUPYTERHUB_PUBLIC_URL") or prefix
    (runtime.course.state_directory / FORMGRADER_URL_FILE_NAME).write_text(
        f"{public_url}formgrader"
    )
    c = Config()
    configure(c, runtime.course.root / "nbgrader_config.py")
    c.FormgradeExtension.debug = False  # it would show TAs the database's password
    c.ServerApp.update(
        ip=host,
        port=port,
        port_retries=0,
        base_url=prefix,
        default_url="/formgrader",
        root_dir=str(runtime.course.root),
        identity_provider_class=StaffIdentityProvider,
        allow_remote_access=True,  # the Host header is the hub's
        trust_xheaders=True,
        cookie_secret=load_cookie_secret(runtime.course),
        log_level="WARN",
        # The hub's library checks XSRF once it knows the user.
        tornado_settings={
            "xsrf_cookies": False,
            "headers": {"Content-Security-Policy": CONTENT_SECURITY_POLICY},
        },
    )
    server = FormgraderServer(config=c)
    server.initialize([], find_extensions=False)
    server.web_app.settings.update({"runtime": runtime, IS_INSTRUCTOR_SETTING: _is_instructor})
    extension = CourseFormgradeExtension(parent=server, log=server.log)
    extension.root_dir = server.root_dir
    extension.initialize([])
    extension.init_tornado_settings(server.web_app)
    extension.init_handlers(server.web_app)
    server.io_loop.run_sync(lambda: wait_for_shutdown(os.getppid()))
    os._exit(0)  # nothing is unsaved, and the hub stops its services sequentially


if __name__ == "__main__":
    main()

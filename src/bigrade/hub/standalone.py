"""The hub that `bigrade hub` runs, with its configuration derived from the course."""

import asyncio
import os
import pwd
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from jupyterhub.app import JupyterHub
from jupyterhub.spawner import LocalProcessSpawner
from msgspec import Struct
from tornado.web import HTTPError
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from bigrade.course import Course
from bigrade.hub.accounts import can_enter_directory, ensure_account
from bigrade.hub.course_registration import add_course, find_free_port
from bigrade.hub.passwords import PasswordFileAuthenticator
from bigrade.models.errors import (
    BigradeError,
    ConfigurationError,
    PermissionDeniedError,
)
from bigrade.services.runtime import CourseRuntime, Role

PASSWORDS_FILE_NAME = "passwords.csv"
READY_FILE_NAME = "address"  # holds the hub's URL, once it has started


class HubOptions(Struct, frozen=True):
    """The options that `bigrade hub` passes to the hub process, as JSON on standard input."""

    course_directory: str
    state_directory: str  # the hub's database, secrets and log
    port: int
    proxy_command: list[str]
    config_path: str | None = None  # the administrator's settings, which take precedence
    demo_password: str | None = None


def build_hub_config(options: HubOptions) -> Config:
    runtime = CourseRuntime(Course.load(Path(options.course_directory)))
    state_directory = Path(options.state_directory)
    c = Config()
    c.JupyterHub.bind_url = f"http://127.0.0.1:{options.port}"
    c.JupyterHub.hub_bind_url = f"http://127.0.0.1:{find_free_port()}"
    c.JupyterHub.db_url = f"sqlite:///{state_directory / 'jupyterhub.sqlite'}"
    c.JupyterHub.upgrade_db = True
    c.JupyterHub.cookie_secret_file = str(state_directory / "cookie_secret")
    c.ConfigurableHTTPProxy.command = options.proxy_command
    c.ConfigurableHTTPProxy.api_url = f"http://127.0.0.1:{find_free_port()}"
    c.ConfigurableHTTPProxy.pid_file = str(state_directory / "proxy.pid")

    c.Spawner.cmd = [sys.executable, "-P", "-m", "jupyterhub.singleuser"]
    c.Spawner.disable_user_config = True  # JupyterHub recommends this when users share an origin
    c.Spawner.default_url = "/lab"
    c.Spawner.http_timeout = 120
    c.Spawner.environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    }
    c.Spawner.args = [
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
    ]
    c.LocalProcessSpawner.interrupt_timeout = c.LocalProcessSpawner.term_timeout = 2
    c.Authenticator.allow_all = True  # `post_auth_hook` checks membership, for any authenticator

    if options.demo_password:
        c.JupyterHub.authenticator_class = "shared-password"
        c.SharedPasswordAuthenticator.user_password = options.demo_password
        c.JupyterHub.spawner_class = "simple"
        c.SimpleLocalProcessSpawner.home_dir_template = str(
            state_directory / "homes" / "{username}"
        )
        c.Spawner.args.append("--allow-root")
    else:
        c.JupyterHub.authenticator_class = PasswordFileAuthenticator
        c.PasswordFileAuthenticator.path = str(state_directory / PASSWORDS_FILE_NAME)
        c.JupyterHub.spawner_class = _build_spawner_class(runtime)
    if options.config_path:
        _load_config_file(Path(options.config_path), c)

    c.Authenticator.post_auth_hook = _build_post_auth_hook(
        runtime, c.Authenticator.get("post_auth_hook")
    )
    c.JupyterHub.setdefault("default_url", partial(_get_course_url, runtime.course.id))
    port = find_free_port()
    add_course(c, options.course_directory, url=f"http://127.0.0.1:{port}", port=port, subfolder="")
    return c


def _get_course_url(course_id: str, handler: Any) -> str:
    service = handler.settings["services"][course_id]
    return f"{service.host}{service.prefix}"


def _load_config_file(path: Path, c: Config) -> None:
    loader = PyFileConfigLoader(str(path))
    loader.clear = lambda: setattr(loader, "config", c)  # type: ignore[method-assign]
    try:
        loader.load_config()
    except Exception as error:
        raise ConfigurationError(f"{path}: {type(error).__name__}: {error}") from None


def _build_post_auth_hook(
    runtime: CourseRuntime, configured_hook: Callable[..., Any] | None
) -> Callable[..., Any]:
    async def post_auth_hook(authenticator: Any, handler: Any, model: dict[str, Any]) -> Any:
        await _require_member(runtime, model["name"])
        return configured_hook(authenticator, handler, model) if configured_hook else model

    return post_auth_hook


async def _require_member(runtime: CourseRuntime, login: str) -> None:
    if login not in await asyncio.to_thread(runtime.list_member_logins):
        raise HTTPError(403, "%s is not on this course's roster. Ask its instructor.", login)


def _build_spawner_class(runtime: CourseRuntime) -> type:
    class AccountSpawner(LocalProcessSpawner):  # type: ignore[misc]
        """Runs each member's server in a Unix account of their own."""

        account: pwd.struct_passwd

        async def start(self) -> Any:
            await _require_member(runtime, self.user.name)
            self.account = _select_account(runtime, self.user.name)
            return await super().start()

        def make_preexec_fn(self, name: str) -> Any:
            return super().make_preexec_fn(self.account.pw_name)

        def user_env(self, env: dict[str, str]) -> dict[str, str]:
            account = self.account
            return env | {
                "USER": account.pw_name,
                "HOME": account.pw_dir,
                "SHELL": account.pw_shell,
            }

    return AccountSpawner


def _select_account(runtime: CourseRuntime, login: str) -> pwd.struct_passwd:
    course, role = runtime.course, runtime.find_staff_role(login)
    owner = pwd.getpwuid(course.root.stat().st_uid)
    if role is Role.INSTRUCTOR and login == owner.pw_name and owner.pw_uid != 0:
        return owner
    account = ensure_account(course.settings.deployment_id, login)
    if role is None and can_enter_directory(account, course.root):
        raise PermissionDeniedError(
            "Your account could read the course's solutions. Tell its instructor."
        )
    return account


class CourseHub(JupyterHub):  # type: ignore[misc]
    """Reads `HubOptions` from standard input. Its working directory is `state_directory`."""

    def load_config_file(self, *_: object) -> None:
        try:
            self.update_config(
                build_hub_config(msgspec.json.decode(sys.stdin.read(), type=HubOptions))
            )
        except BigradeError as error:
            raise SystemExit(str(error)) from None

    async def start(self) -> None:
        await super().start()
        Path(READY_FILE_NAME).write_text(
            self.public_url or self.subdomain_host or self.proxy.public_url
        )


if __name__ == "__main__":
    CourseHub.launch_instance([])

"""Adds a course to a JupyterHub's configuration."""

import os
import pwd
import socket
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from jupyterhub.roles import get_default_roles
from jupyterhub.utils import maybe_future
from traitlets.config import Config
from traitlets.config.loader import LazyConfigValue

from bigrade.course import Course
from bigrade.course.settings import Settings
from bigrade.exchange.messages import COURSES_VARIABLE, Enrolment
from bigrade.models.errors import (
    BigradeError,
    ConfigurationError,
)

# Formgrader runs as a course service, so it is disabled in single-user servers.
SERVER_EXTENSION_ARGS = [
    "--ServerApp.jpserver_extensions=bigrade.exchange.lab=True",
    "--ServerApp.jpserver_extensions=nbgrader.server_extensions.formgrader=False",
    "--ServerApp.jpserver_extensions=nbgrader.server_extensions.course_list=False",
]


def add_course(
    c: Config,
    folder: str | Path,
    *,
    url: str | None = None,
    port: int | None = None,
    subfolder: str | None = None,
) -> None:
    """Run the course in `folder` on this hub. Call it at the end of `jupyterhub_config.py`.

    `url` is the proxy's URL as seen from single-user servers, if that differs from the hub's.
    `port` is the course service's loopback port. `subfolder` is the directory for students' work
    within their own files, by default the course id.
    """
    try:
        course = _load_as_owner(Path(folder).resolve())
        require_private_course(course)
        _add_services(c, course, port or find_free_port())
    except BigradeError as error:
        raise SystemExit(f"bigrade: {error}") from None
    scope = f"access:services!service={course.id}"
    _grant_to_users(c, [scope, f"{scope}-formgrader"])
    registration = _CourseRegistration(course, url, course.id if subfolder is None else subfolder)
    for spawner in _iterate_spawner_sections(c, "server_token_scopes"):
        spawner.server_token_scopes = _add_token_scope(
            c, _get_setting(spawner, "server_token_scopes", []), scope
        )
    for spawner in _iterate_spawner_sections(c, "environment"):
        environment = _get_setting(spawner, "environment", {})
        registrations = (
            *environment.get(COURSES_VARIABLE, _CoursesVariable(())).registrations,
            registration,
        )
        spawner.environment = environment | {COURSES_VARIABLE: _CoursesVariable(registrations)}
    for spawner in _iterate_spawner_sections(c, "args"):
        args = _get_setting(spawner, "args", [])
        spawner.args = [*args, *(arg for arg in SERVER_EXTENSION_ARGS if arg not in args)]


def require_private_course(course: Course) -> None:
    """Raise an error if other accounts on this machine can enter the course's directories."""
    for name in (".", "solutions", "graders", "reference"):
        directory = (course.root / name).resolve()  # a symlink may point outside the course
        if directory.exists() and all(
            path.stat().st_mode & stat.S_IXOTH for path in (directory, *directory.parents)
        ):
            raise ConfigurationError(
                f"Every account on this machine can read {directory}, so a student could read the "
                f"solutions. Run: chmod 700 {directory}"
            )


def _load_as_owner(root: Path) -> Course:
    """Load the course as its owner, who must not gain root by editing `course_config.py`."""
    if os.geteuid() != 0 or not root.is_dir() or root.stat().st_uid == 0:
        return Course.load(root)
    owner = pwd.getpwuid(root.stat().st_uid)
    result = subprocess.run(
        [sys.executable, "-P", "-m", "bigrade.hub.dump_settings", str(root)],
        user=owner.pw_uid,
        group=owner.pw_gid,
        extra_groups=os.getgrouplist(owner.pw_name, owner.pw_gid),
        cwd="/",
        env={},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )
    if result.returncode:
        raise ConfigurationError(result.stderr.strip())
    return Course(root, msgspec.json.decode(result.stdout.splitlines()[-1], type=Settings))


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def _add_services(c: Config, course: Course, port: int) -> None:
    services = _get_setting(c.JupyterHub, "services", [])
    if any(entry["name"] == course.id for entry in services):
        raise ConfigurationError(
            f"The hub already has a service called {course.id}. Change course_id."
        )

    def build_service(name: str, module: str, port: int, **options: object) -> dict[str, object]:
        return {
            "name": name,
            "url": f"http://127.0.0.1:{port}",
            "command": [sys.executable, "-P", "-m", f"bigrade.hub.{module}"],
            "cwd": str(course.root),
            # Run as the directory's owner, who then keeps access to the service's files.
            "user": course.root.owner() if os.geteuid() == 0 else "",
            "oauth_no_confirm": True,
            "timeout": 120,
            **options,
        }

    c.JupyterHub.services = [
        *services,
        build_service(course.id, "service", port),
        build_service(
            f"{course.id}-formgrader", "formgrader_server", find_free_port(), display=False
        ),
    ]


def _grant_to_users(c: Config, scopes: list[str]) -> None:
    """Grant `scopes` to all hub users. The service checks roles, so no change needs a restart."""
    if role := _find_custom_role(c, "user"):  # the hub then ignores extra_user_scopes
        role["scopes"] = [*role["scopes"], *scopes]
    else:
        c.JupyterHub.extra_user_scopes = {
            *_get_setting(c.JupyterHub, "extra_user_scopes", set()),
            *scopes,
        }


def _add_token_scope(c: Config, scopes: Any, scope: str) -> Callable[[Any], Any]:
    """Return a `server_token_scopes` callable that adds `scope` to the existing `scopes`."""
    default_role = next(role for role in get_default_roles() if role["name"] == "server")
    default_scopes = (_find_custom_role(c, "server") or default_role)["scopes"]

    async def get_token_scopes(spawner: Any) -> list[str]:
        configured_scopes = await maybe_future(scopes(spawner)) if callable(scopes) else scopes
        return [*(configured_scopes or default_scopes), scope]

    return get_token_scopes


def _find_custom_role(c: Config, name: str) -> dict[str, Any] | None:
    roles = c.JupyterHub.load_roles = _get_setting(c.JupyterHub, "load_roles", [])
    return next((role for role in roles if role["name"] == name and "scopes" in role), None)


def _iterate_spawner_sections(c: Config, setting: str) -> Iterator[Config]:
    """Yield `c.Spawner`, and each section such as `c.DockerSpawner` that overrides `setting`."""
    yield c.Spawner
    for name, section in c.items():
        if name.endswith("Spawner") and name != "Spawner" and setting in section:
            yield section


def _get_setting(section: Config, name: str, default: Any) -> Any:
    value = section.get(name, default)
    return value.get_value(default) if isinstance(value, LazyConfigValue) else value


@dataclass(frozen=True)
class _CourseRegistration:
    course: Course
    url: str | None
    subdirectory: str

    def build_enrolment(self, spawner: Any) -> Enrolment:
        hub = spawner.user.settings["app"]
        course_id = self.course.id
        service = spawner.user.settings["services"][course_id]
        origin = urlsplit(
            self.url or service.host or hub.public_url or _get_proxy_url(hub, spawner)
        )
        return Enrolment(
            course_id,
            f"{origin.scheme}://{origin.netloc}{service.prefix}",
            self.subdirectory,
            spawner.user.name.lower() in map(str.lower, self.course.settings.instructors),
        )


def _get_proxy_url(hub: Any, spawner: Any) -> str:
    """Return the proxy's URL, on the host by which `spawner`'s server reaches the hub's API."""
    proxy = urlsplit(hub.bind_url)
    host = urlsplit(spawner.hub_connect_url or spawner.hub.api_url).hostname
    if proxy.hostname not in (None, "0.0.0.0", "::"):
        host = proxy.hostname
    return f"{proxy.scheme}://{f'[{host}]' if ':' in host else host}:{proxy.port}"


@dataclass(frozen=True)
class _CoursesVariable:
    """The value of `COURSES_VARIABLE`, which the spawner evaluates when a server starts."""

    registrations: tuple[_CourseRegistration, ...]

    def __call__(self, spawner: Any) -> str:
        return msgspec.json.encode(
            [registration.build_enrolment(spawner) for registration in self.registrations]
        ).decode()

    def __deepcopy__(self, memo: object) -> "_CoursesVariable":
        return self  # traitlets copies each setting for each spawner

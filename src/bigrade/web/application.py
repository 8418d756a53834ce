"""Assembles the sections' routes, templates and static files into one Tornado application."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from jupyterhub.services.auth import HubOAuth, HubOAuthCallbackHandler
from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, StaticFileHandler

from bigrade.notebook.submission import MB
from bigrade.services.runtime import CourseRuntime, Role
from bigrade.web.cookie_secret import load_cookie_secret
from bigrade.web.handlers import BaseHandler
from bigrade.web.rate_limit import RateLimiter


@dataclass(frozen=True)
class NavigationLink:
    """An entry of the navigation bar."""

    label: str
    path: str
    required_role: Role


@dataclass(frozen=True)
class Section:
    """A group of routes and navigation links, with its own `templates/` and `static/`.

    Files in those directories are named `<name>/<file>`. A route's pattern is a regular expression
    for the path after the service's prefix.
    """

    name: str
    routes: Sequence[tuple[str, type[BaseHandler]]] = ()
    links: Sequence[NavigationLink] = ()
    package: str = ""  # that holds the two directories; by default `bigrade.web.<name>`

    def get_resource_directory(self, directory_name: str) -> Path:
        return Path(str(files(self.package or f"bigrade.web.{self.name}") / directory_name))


# These have no routes, only templates and stylesheets that the other sections use.
SHARED_SECTIONS = (
    Section("web", package="bigrade.web"),
    Section("feedback", package="bigrade.reporting.rendering"),
)
# In the course's state directory. With subdomains, the hub tells each service only its own URL.
FORMGRADER_URL_FILE_NAME = "formgrader.url"


class NotFoundHandler(BaseHandler):
    required_role = Role.STUDENT

    async def prepare(self) -> None:
        await super().prepare()
        if self.user:
            raise HTTPError(404, "There is no such page.")


class OAuthCallbackHandler(HubOAuthCallbackHandler):  # type: ignore[misc]
    def initialize(self) -> None:
        self.hub_auth = self.settings["hub_auth"]


def create_server(
    runtime: CourseRuntime, sections: Sequence[Section], auth: HubOAuth
) -> HTTPServer:
    """Return an HTTP server for `sections` that is not yet bound to a socket."""
    prefix = auth.base_url
    sections_by_name = {section.name: section for section in (*SHARED_SECTIONS, *sections)}

    def build_static_url(name: str) -> str:
        section, _, path = name.partition("/")
        settings = {"static_path": str(sections_by_name[section].get_resource_directory("static"))}
        version = StaticFileHandler.get_version(settings, path) or ""
        return f"{prefix}static/{name}?v={version[:12]}"

    routes: list[Any] = [(f"{prefix}oauth_callback", OAuthCallbackHandler)]
    for name, section in sections_by_name.items():
        options = {"path": str(section.get_resource_directory("static"))}
        routes.append((f"{prefix}static/{name}/(.*)", StaticFileHandler, options))
        routes.extend((prefix + pattern, handler) for pattern, handler in section.routes)
    loaders = {
        name: jinja2.FileSystemLoader(section.get_resource_directory("templates"))
        for name, section in sections_by_name.items()
    }
    templates = jinja2.Environment(
        loader=jinja2.PrefixLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["links"] = [link for section in sections for link in section.links]
    templates.filters["points"] = lambda score: "–" if score is None else f"{round(score, 2):g}"
    application = Application(
        routes,
        default_handler_class=NotFoundHandler,
        cookie_secret=load_cookie_secret(runtime.course),
        runtime=runtime,
        rate_limiter=RateLimiter(),
        hub_auth=auth,
        templates=templates,
        build_static_url=build_static_url,
    )
    return HTTPServer(application, xheaders=True, max_body_size=MB, body_timeout=600)

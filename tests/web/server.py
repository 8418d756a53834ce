"""Serves the real application on loopback, behind a mock of the hub's API.

with start_server(course, [SECTION]) as server:
    server.get("ta", "review/")                      # any login; None is signed out
    server.post("ada", "regrade", data={"why": "..."})
    page = served.sign_in(browser, "ta", "review/")  # a Playwright page in a context of its own
"""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

import requests
from jupyterhub.httpclient import JupyterHubHTTPClient
from jupyterhub.services.auth import HubOAuth
from tornado.httpserver import HTTPServer
from tornado.httputil import url_concat
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from bigrade.services.runtime import CourseRuntime
from bigrade.web import create_server

PREFIX = "/services/course/"
SCOPE = "access:services!service=course"


def get_token(login):
    return f"token-of-{login}"


class UserHandler(RequestHandler):
    def get(self):
        _, has_prefix, login = self.request.headers["Authorization"].partition(get_token(""))
        if not has_prefix:
            raise HTTPError(403)
        self.write({"kind": "user", "name": login, "scopes": [] if login == "barred" else [SCOPE]})


class AuthorizeHandler(RequestHandler):
    def get(self):
        if not (login := self.get_cookie("mock-login")):
            return self.write("Sign in to the hub")
        parameters = {"code": login, "state": self.get_argument("state")}
        self.redirect(url_concat(self.get_argument("redirect_uri"), parameters))


class TokenHandler(RequestHandler):
    def post(self):
        self.write({"access_token": get_token(self.get_argument("code"))})


def listen_on_loopback(server):
    sockets = bind_sockets(0, "127.0.0.1")
    server.add_sockets(sockets)
    return f"http://127.0.0.1:{sockets[0].getsockname()[1]}"


def create_mock_hub():
    routes = {
        "user": UserHandler,
        "oauth2/authorize": AuthorizeHandler,
        "oauth2/token": TokenHandler,
    }
    return HTTPServer(
        Application([(f"/hub/api/{path}", handler) for path, handler in routes.items()])
    )


@dataclass
class RunningServer:
    url: str
    runtime: CourseRuntime

    def request(self, method, login, path, html=True, headers=None, **options):
        default_headers = {"Accept": "text/html"} if html else {}
        if login:
            default_headers["Authorization"] = f"token {get_token(login)}"
        options = {"allow_redirects": False, "timeout": 120} | options
        return requests.request(
            method, self.url + path, headers=default_headers | (headers or {}), **options
        )

    def get(self, login, path="", **options):
        return self.request("GET", login, path, **options)

    def post(self, login, path, **options):
        return self.request("POST", login, path, **options)

    def sign_in(self, browser, login, path="", **options):
        context = browser.new_context(**options)
        context.add_cookies(
            [{"name": "mock-login", "value": login, "domain": "127.0.0.1", "path": "/"}]
        )
        page = context.new_page()
        page.goto(self.url + path)
        return page


@contextmanager
def start_server(course, sections):
    runtime = course if isinstance(course, CourseRuntime) else CourseRuntime(course)
    started = Future()

    async def serve():
        hub = create_mock_hub()
        hub_url = listen_on_loopback(hub)
        auth = HubOAuth(
            api_url=f"{hub_url}/hub/api",
            hub_host=hub_url,
            api_token="service",
            oauth_client_id="service-course",
            base_url=PREFIX,
            access_scopes={SCOPE},
        )
        server = create_server(runtime, sections, auth)
        url = listen_on_loopback(server) + PREFIX
        auth.oauth_redirect_uri = f"{url}oauth_callback"
        stop = Future()
        started.set_result((url, stop))
        await asyncio.wrap_future(stop)
        await JupyterHubHTTPClient.loop_instance().close()
        for http_server in (server, hub):
            http_server.stop()
            await http_server.close_all_connections()

    def main():
        try:
            asyncio.run(serve())
        except Exception as error:
            started.set_exception(error)

    thread = threading.Thread(target=main, daemon=True)
    thread.start()
    url, stop = started.result()
    try:
        yield RunningServer(url, runtime)
    finally:
        stop.set_result(None)
        thread.join()

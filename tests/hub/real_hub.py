"""A real JupyterHub on loopback, with courses added through `jupyterhub_config.py`."""

import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from bigrade.exchange.client import ExchangeClient
from bigrade.hub.course_registration import find_free_port
from bigrade.hub.process import stop_process_tree
from bigrade.hub.proxy import ensure_proxy_command

HUB_CONFIG_TEMPLATE = """
from bigrade.hub import add_course

c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.ConfigurableHTTPProxy.command = {proxy!r}
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = "{directory}/homes/{{username}}"
c.Spawner.cmd = [{python!r}, "-m", "jupyterhub.singleuser"]
c.Spawner.args = ["--allow-root"]
c.Spawner.http_timeout = 180
c.JupyterHub.services = [{{"name": "admin", "api_token": "{token}"}}]
c.JupyterHub.load_roles = [{{"name": "admin", "services": ["admin"]}}]

"""


def wait_until(condition, seconds=180):
    """Poll `condition` until it is truthy, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"The condition was still false after {seconds} seconds."
        )
        time.sleep(0.02)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class RunningHub:
    url: str
    admin_token: str
    process: subprocess.Popen
    directory: Path

    def call_api(self, method, path, **options):
        headers = {"Authorization": f"token {self.admin_token}"}
        url = f"{self.url}/hub/api/{path}"
        response = requests.request(method, url, headers=headers, timeout=180, **options)
        response.raise_for_status()
        return response.json() if response.content else None

    def create_users(self, logins):
        """Create hub users, and return an API token for each of `logins`."""
        self.call_api("POST", "users", json={"usernames": list(logins)})
        return {login: self.call_api("POST", f"users/{login}/tokens")["token"] for login in logins}

    def create_client(self, course, token):
        return ExchangeClient(f"{self.url}/services/{course.id}/", token)

    def get_service_process(self, course):
        """Return the child process that serves `course`."""
        supervisor = psutil.Process(self.call_api("GET", f"services/{course.id}")["pid"])
        return supervisor.children()[0]

    @property
    def log_text(self):
        return (self.directory / "hub.log").read_text()


@contextmanager
def start_real_hub(directory, courses):
    ports, token = [find_free_port() for _ in range(3)], secrets.token_hex()
    config = HUB_CONFIG_TEMPLATE.format(
        ports=ports,
        proxy=ensure_proxy_command(),
        directory=directory,
        python=sys.executable,
        token=token,
    )
    for course in courses:
        course.root.chmod(0o700)
        config += f"add_course(c, {str(course.root)!r})\n"
    (directory / "jupyterhub_config.py").write_text(config)
    with (directory / "hub.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterhub"]
        process = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
    hub = RunningHub(f"http://127.0.0.1:{ports[0]}", token, process, directory)
    try:
        wait_until(
            lambda: "JupyterHub is now running" in hub.log_text or process.poll() is not None, 400
        )
        assert process.poll() is None, hub.log_text
        yield hub
    finally:
        stop_process_tree(process)

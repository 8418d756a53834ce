"""The configuration of `bigrade hub` for a real class. These tests create no Unix account."""

import asyncio
import os
import pwd
import re
import socket
from types import SimpleNamespace

import pytest
from tornado.web import HTTPError

from bigrade import gradebook as gb
from bigrade.hub import accounts, launch, proxy, standalone
from bigrade.hub.passwords import PasswordFileAuthenticator, issue_passwords
from bigrade.hub.process import require_free_port
from bigrade.hub.standalone import PASSWORDS_FILE_NAME, HubOptions, build_hub_config
from bigrade.models.errors import BigradeError
from tests.web.course_service import copy_course


@pytest.fixture
def course(toy_course, tmp_path):
    return copy_course(toy_course, tmp_path / "course")


@pytest.fixture
def build_config(course, tmp_path):
    def build_config(settings=""):
        (tmp_path / "more.py").write_text(settings)
        options = HubOptions(
            str(course.root), str(tmp_path), 8000, ["proxy"], str(tmp_path / "more.py")
        )
        return build_hub_config(options)

    return build_config


def sign_in(config, login, password):
    form = {"username": login, "password": password}
    user = asyncio.run(PasswordFileAuthenticator(config=config).get_authenticated_user(None, form))
    return user and user["name"]


def test_binds_loopback_unless_config_file_overrides(build_config):
    c = build_config()
    urls = [c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url, c.ConfigurableHTTPProxy.api_url]
    urls += [service["url"] for service in c.JupyterHub.services]
    assert all(url.startswith("http://127.0.0.1:") for url in urls)
    overridden = build_config('c.JupyterHub.bind_url = "https://127.0.0.1:8443"')
    assert overridden.JupyterHub.bind_url == "https://127.0.0.1:8443"
    with pytest.raises(BigradeError, match=r"more\.py: NameError"):
        build_config("c.JupyterHub.port = eight")


def test_authenticator_accepts_only_own_password(build_config, tmp_path):
    c, passwords = build_config(), issue_passwords(tmp_path / PASSWORDS_FILE_NAME, ["ada", "bob"])
    assert sign_in(c, " Ada ", f"{passwords['ada']}\n") == "ada"
    for login, password in (("ada", passwords["bob"]), ("ada", "é"), ("prof", ""), ("cy", "")):
        assert sign_in(c, login, password) is None
    assert (tmp_path / PASSWORDS_FILE_NAME).stat().st_mode & 0o077 == 0


def test_authenticator_and_spawner_apply_roster_changes_without_restart(
    build_config, course, tmp_path
):
    c, first = build_config(), issue_passwords(tmp_path / PASSWORDS_FILE_NAME, ["ada"])
    with gb.Gradebook(course) as gradebook:
        gb.enrol_students(
            gradebook, [gb.StudentRecord("Cy"), gb.StudentRecord("ada", dropped=True)]
        )
    passwords = issue_passwords(tmp_path / PASSWORDS_FILE_NAME, ["ada", "cy"])
    assert passwords["ada"] == first["ada"]
    assert sign_in(c, "cy", passwords["cy"]) == "cy"
    with pytest.raises(HTTPError, match="ada is not on this course's roster"):
        sign_in(c, "ada", passwords["ada"])
    still_signed_in = SimpleNamespace(user=SimpleNamespace(name="ada"))
    with pytest.raises(HTTPError, match="ada is not on this course's roster"):
        asyncio.run(c.JupyterHub.spawner_class.start(still_signed_in))


def test_spawner_rejects_student_account_with_course_access(build_config, monkeypatch):
    monkeypatch.setattr(standalone, "ensure_account", lambda *_: pwd.getpwuid(os.getuid()))
    monkeypatch.setattr(standalone, "can_enter_directory", lambda *_: True)
    spawner = SimpleNamespace(user=SimpleNamespace(name="ada"))
    with pytest.raises(BigradeError, match="could read the course's solutions"):
        asyncio.run(build_config().JupyterHub.spawner_class.start(spawner))


def test_account_names_are_valid_and_unique():
    logins = ["root", "ada", "a.b", "a_b", "a@b", "zoë", "-r", "x" * 60, "x" * 61]
    names = [
        accounts.get_account_name(course, login) for course in ("nlp", "6S") for login in logins
    ]
    assert names[:2] == ["nlp-root", "nlp-ada"]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name) for name in names)


def test_rejects_existing_account_not_created_by_course(monkeypatch, tmp_path):
    foreign_account = SimpleNamespace(pw_gecos="Somebody Else", pw_dir=str(tmp_path))
    monkeypatch.setattr(accounts.pwd, "getpwnam", lambda name: foreign_account)
    with pytest.raises(BigradeError, match="toy-ada exists, and this course did not make it"):
        accounts.ensure_account("toy", "ada")


def test_error_without_root_suggests_demo(course, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(BigradeError, match=r"needs root.*hub --demo"):
        launch.issue_member_passwords(course)


def test_error_names_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(BigradeError, match=f"Port {port} cannot be used"):
            require_free_port(port)


def test_error_without_node_gives_install_commands(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BigradeError, match="apt-get install nodejs npm"):
        proxy.ensure_proxy_command()

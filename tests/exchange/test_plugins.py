"""Stock nbgrader's exchange commands, as a hub user's terminal runs them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from nbgrader.apps.api import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import ExchangeError
from traitlets.config import Config

from bigrade import exchange, stock
from bigrade import gradebook as gb
from bigrade.exchange import plugins
from bigrade.exchange.lab import AssignmentListManager
from bigrade.exchange.messages import COURSES_VARIABLE, Enrolment
from tests.courses import ASSIGNMENT
from tests.web.course_service import WRONG_TOTAL_SOURCE
from tests.web.server import get_token

pytestmark = pytest.mark.slow


def build_environment(service, login):
    return {
        COURSES_VARIABLE: msgspec.json.encode([Enrolment("toy", service.server.url, "")]).decode(),
        "JUPYTERHUB_API_TOKEN": get_token(login),
        "JUPYTER_CONFIG_PATH": str(Path(exchange.__file__).with_name("jupyter")),
    }


@pytest.fixture
def run_nbgrader(service, tmp_path):
    def run(login, command, expect_failure=False):
        (tmp_path / login).mkdir(exist_ok=True)
        process = subprocess.run(
            [sys.executable, "-m", "nbgrader", *command.split()],
            cwd=tmp_path / login,
            env=os.environ | build_environment(service, login),
            capture_output=True,
            text=True,
        )
        assert bool(process.returncode) == expect_failure and "Traceback" not in process.stderr, (
            process.stderr
        )
        return process.stderr

    return run


def test_stock_commands_complete_an_assignment_without_a_shared_directory(
    service, run_nbgrader, tmp_path
):
    service.create_client("prof").withdraw_assignment(ASSIGNMENT)
    ignore = shutil.ignore_patterns("gradebook.db*", ".bigrade")
    shutil.copytree(service.course.root, tmp_path / "prof", ignore=ignore)
    assert "Released as: toy ps" in run_nbgrader("prof", "release_assignment ps")

    run_nbgrader("ada", "fetch_assignment ps")
    notebook = tmp_path / "ada/ps/sums.ipynb"
    assert (
        notebook.read_bytes()
        == (service.course.get_release_directory(ASSIGNMENT) / "sums.ipynb").read_bytes()
    )
    notebook.write_bytes(
        service.build_files(total=WRONG_TOTAL_SOURCE, why="YOUR ANSWER HERE")["sums.ipynb"]
    )
    assert "only as yourself" in run_nbgrader("ada", "submit ps --student bob", expect_failure=True)
    output = run_nbgrader("ada", "submit ps")
    assert (
        gb.load_attempts(service.gradebook)[0].digest[:12] in output
        and "Unanswered: why." in output
    )

    run_nbgrader("prof", "collect ps")
    assert (tmp_path / "prof/submitted/ada/ps/sums.ipynb").read_bytes() == notebook.read_bytes()
    service.grade_pending()
    assert "1 grade returned" in run_nbgrader("prof", "release_feedback ps")
    run_nbgrader("ada", "fetch_feedback ps")
    (page,) = tmp_path.glob("ada/ps/feedback/*/sums.html")
    assert "Keep the signs." in page.read_text()


@pytest.fixture
def manager(service, tmp_path, monkeypatch):
    for name, value in build_environment(service, "ada").items():
        monkeypatch.setenv(name, value)
    return AssignmentListManager(tmp_path / "ada")


def list_rows_by_status(manager):
    return {row["status"]: row for row in manager.list_assignments("toy")["value"]}


def test_assignment_list_shows_receipts_and_detects_new_feedback(service, manager):
    assert (manager.list_courses()["value"], list(list_rows_by_status(manager))) == (
        ["toy"],
        ["released"],
    )
    manager.fetch_assignment("toy", ASSIGNMENT)
    assert list_rows_by_status(manager)["fetched"]["notebooks"][0]["path"] == "ps/sums.ipynb"
    (manager.root / "ps/sums.ipynb").write_bytes(service.build_files(half="")["sums.ipynb"])
    assert manager.submit_assignment("toy", ASSIGNMENT)["success"]
    assert (
        "Unanswered: half."
        in list_rows_by_status(manager)["submitted"]["submissions"][0]["timestamp"]
    )
    service.grade_pending()
    service.publish_grades()
    manager.fetch_feedback("toy", ASSIGNMENT)
    assert not list_rows_by_status(manager)["submitted"]["submissions"][0]["feedback_updated"]
    service.set_manual_grade(comment="Good.")
    assert list_rows_by_status(manager)["submitted"]["submissions"][0]["feedback_updated"]


def test_assignment_list_keeps_existing_copy_and_shows_error_messages(service, manager):
    manager.fetch_assignment("toy", ASSIGNMENT)
    (manager.root / "ps/sums.ipynb").write_text("my work")
    manager.fetch_assignment("toy", ASSIGNMENT)
    assert manager.list_assignments("toy")["value"].startswith("You already have a copy")
    assert (manager.root / "ps/sums.ipynb").read_text() == "my work"
    service.create_client("prof").withdraw_assignment(ASSIGNMENT)
    response = manager.submit_assignment("toy", ASSIGNMENT)
    assert response == {"success": False, "value": "'ps' is not an assignment that is open."}


def test_local_exchange_is_available_only_through_stock_configure(service, tmp_path, monkeypatch):
    monkeypatch.delenv(COURSES_VARIABLE, raising=False)
    course_directory = CourseDirectory(root=str(service.course.root), student_id="ada")
    with pytest.raises(ExchangeError, match="Run this in a server on the course's hub"):
        plugins.List(course_directory).start()
    config = Config()
    stock.configure(config, service.course.root / "nbgrader_config.py")
    (row,) = plugins.List(course_directory, config=config, assignment_dir=str(tmp_path)).start()
    assert (row["course_id"], row["assignment_id"], row["status"]) == ("toy", "ps", "released")
    assert NbGraderAPI(config=config).get_released_assignments() == {"ps"}  # as formgrader calls it

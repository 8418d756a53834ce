"""`bigrade hub --demo`: a real JupyterHub, JupyterLab and formgrader, in a real browser."""

import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.services.exchange import releases
from tests.browser import create_page, launch_chromium
from tests.courses import CORRECT_ANSWERS
from tests.hub.real_hub import is_alive, wait_until
from tests.web.course_service import WRONG_TOTAL_SOURCE

pytestmark = pytest.mark.slow


@dataclass
class DemoHub:
    process: psutil.Popen
    output: str

    def __getitem__(self, pattern):
        return re.search(pattern, self.output)[1]

    def sign_in(self, browser, login):
        page = create_page(browser)
        page.goto(self[r"is at (\S+)"])
        page.get_by_label("Username").fill(login)
        page.get_by_label("Password").fill(self[r"Password: +(\S+)"])
        page.get_by_role("button", name="Sign in").click()
        return page


@pytest.fixture(scope="module")
def demo(toy_course):
    options = ["--course", toy_course.root, "hub", "--demo", "--port", "0", "--students", "1"]
    process = psutil.Popen(
        [sys.executable, "-um", "bigrade", *options], stdout=subprocess.PIPE, text=True
    )
    try:
        output = ""
        while "Ctrl-C" not in output:
            line = process.stdout.readline()
            assert line, output
            output += line
        yield DemoHub(process, output)
    finally:
        if process.poll() is None:
            process.terminate()
        process.communicate()


def replace_cell_source(page, placeholder, source):
    """Retype the cell that shows `placeholder`."""
    cell = page.locator(".jp-Notebook .jp-Cell", has_text=placeholder).first
    cell.locator(".jp-InputPrompt").click()
    expect(cell).to_contain_class("jp-mod-active")
    page.keyboard.press("Enter")
    expect(cell.locator(".cm-content")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(source)


def submit_in_jupyterlab(page):
    page.get_by_role("link", name="JupyterLab", exact=True).click()
    page.get_by_role("menuitem", name="Nbgrader").click(timeout=180_000)
    expect(page.locator(".lm-Menu .lm-Menu-itemLabel:visible")).to_have_text(["Assignment List"])
    page.get_by_role("menuitem", name="Assignment List").click()
    page.get_by_role("button", name="Fetch", exact=True).click()
    page.locator(".assignment-notebooks-link").click()
    page.locator("#fetched_assignments_list").get_by_text("sums", exact=True).click()

    page.set_viewport_size({"width": 1280, "height": 1600})
    replace_cell_source(page, "def total", WRONG_TOTAL_SOURCE)
    replace_cell_source(page, "def average", CORRECT_ANSWERS["average"])
    replace_cell_source(page, "def repeat", CORRECT_ANSWERS["repeat"])
    replace_cell_source(page, "YOUR ANSWER HERE", CORRECT_ANSWERS["why"])
    page.get_by_role("button", name="Validate").last.click()  # also saves the notebook
    expect(page.get_by_role("dialog")).to_contain_text("The following cell failed", timeout=180_000)
    page.get_by_role("dialog").get_by_role("button", name="OK").click()

    page.get_by_role("tab", name="Assignments").click()
    page.get_by_role("button", name="Submit").click()
    receipt = page.locator("#submitted_assignments_list")
    expect(receipt).to_contain_text(
        re.compile(r"Attempt 1, .* receipt \w{12}. Unanswered: half. Last")
    )


def grade_in_formgrader(page):
    expect(page.get_by_role("heading", name="Assignments")).to_be_visible()
    statistics = page.locator("dl.facts")
    wait_until(lambda: page.reload() and "Waiting for the grader" not in statistics.inner_text())
    for link in ("Formgrader", "Manage Students", "Student, Demo", "ps", "sums"):
        page.get_by_role("link", name=link, exact=True).click()
    written_answer = page.locator(".nbgrader_cell", has=page.locator("input#why"))
    expect(written_answer).to_contain_text(CORRECT_ANSWERS["why"])
    expect(page.locator("input#test_total")).to_have_attribute("placeholder", "1")
    with page.expect_response(lambda response: "/api/comment/" in response.url):
        written_answer.locator("textarea").fill("Well argued.")
        written_answer.locator("textarea").blur()
    with page.expect_response(lambda response: "/api/grade/" in response.url):
        written_answer.get_by_text("Full credit").click()


def update_after_a_correction(page, work_url, course, home):
    released, notebook = course.get_release_directory("ps") / "sums.ipynb", home / "ps/sums.ipynb"
    released.write_text(released.read_text().replace("Write `total`.", "Define `total`."))
    with gb.Gradebook(course) as gradebook:
        releases.release_assignment(gradebook, "ps")
    page.goto(work_url)
    page.get_by_role("link", name="Open in JupyterLab").click()  # a link without the token asks
    expect(page.get_by_role("button", name="Update my copy")).to_be_visible()
    assert "Write `total`." in notebook.read_text()
    page.get_by_role("link", name="My work").click()
    page.get_by_role("link", name="Update my copy").click()
    expect(page.get_by_role("listitem")).to_have_text("sums.ipynb: Updated: about_total.")
    expect(page.get_by_role("heading", level=1)).to_have_text("Your copy of ps is updated")
    assert "Define `total`." in notebook.read_text()
    assert "Write `total`." in (home / "ps-backup-1/sums.ipynb").read_text()
    page.get_by_role("link", name="My work").click()
    expect(page.get_by_role("main")).not_to_contain_text("has been corrected")


def test_assignment_lifecycle_from_release_to_feedback(demo):
    with launch_chromium() as browser:
        instructor = demo.sign_in(browser, "instructor")
        instructor.get_by_role("button", name="Release ps").click()
        expect(instructor.get_by_role("status")).to_contain_text("Released ps")

        student = demo.sign_in(browser, "student")
        expect(student.get_by_role("heading", name="My work")).to_be_visible()
        work_url = student.url
        submit_in_jupyterlab(student)
        grade_in_formgrader(demo.sign_in(browser, "ta"))
        with gb.Gradebook(Course.load(Path(demo[r"(/\S+/instructor/course)"]))) as gradebook:
            wait_until(
                lambda: [entry.actor for entry in gb.load_audit_log(gradebook)].count("ta") == 2
            )

        instructor.get_by_role("link", name="Back to assignments").click()
        instructor.get_by_role("button", name="Publish grades").click()
        expect(instructor.get_by_role("status")).to_contain_text("Published ps")

        student.get_by_role("button", name="Fetch Feedback").click()
        student.get_by_text("(view feedback)").click()
        student.locator(".jp-DirListing-item", has_text="sums.html").dblclick()
        expect(
            student.frame_locator(".jp-HTMLViewer iframe").get_by_text("Well argued.")
        ).to_be_visible()
        student.goto(work_url)
        expect(student.locator(".facts")).to_contain_text(
            "6 / 8"
        )  # loses 1 point on total and 1 on half
        student.get_by_role("link", name="Read the feedback").click()
        expect(student.get_by_text("Keep the signs.").first).to_be_visible()

        student.goto(work_url)
        student.get_by_role("link", name="Fetch a fresh copy").click()
        student.wait_for_url("**/tree/ps-fresh/sums.ipynb", wait_until="commit")
        home = Path(demo[r"(/\S+)/instructor/course"], "student")
        course = Course.load(home.parent / "instructor/course")
        update_after_a_correction(student, work_url, course, home)
    assert "map(abs" in (home / "ps/sums.ipynb").read_text()
    assert "map(abs" not in (home / "ps-fresh/sums.ipynb").read_text()


def test_demo_warns_binds_loopback_and_cleans_up_on_sigint(demo):
    assert "isolates nobody" in demo.output
    descendants, listening_addresses = demo.process.children(recursive=True), set()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            listening_addresses |= {
                c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"
            }
    assert listening_addresses == {"127.0.0.1"}
    demo.process.send_signal(signal.SIGINT)
    assert demo.process.wait(120) == 0
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not Path(demo[r"(/\S+)/homes/"]).exists()

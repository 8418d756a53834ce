"""Formgrader on a real Jupyter server, in a real browser."""

import json
import os
import subprocess
import sys
import time

import pytest
import requests
from nbgrader.api import Gradebook
from playwright.sync_api import expect

from bigrade import gradebook as gb
from bigrade.services.grading.batch import grade_assignment
from tests.browser import create_page, launch_chromium
from tests.courses import ASSIGNMENT, StudentWork, create_course
from tests.grading.shared_backend import BACKEND
from tests.reporting.rendering.samples import ACTIVE_HTML, SVG_IMAGE, encode_image
from tests.stock.guide import write_submission_directory

pytestmark = pytest.mark.slow

SCRIPT_INJECTION = "<img src=x onerror='window.ran=1'><script>window.ran=1</script>"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("formgrader"))
    work = StudentWork(course).set_answers(
        total="def total(xs):\n    return sum(map(abs, xs))",
        repeat=f"def repeat(word, n):\n    raise ValueError({SCRIPT_INJECTION!r})",
        why=f"**Linear**: $a<b$.\n\n{SCRIPT_INJECTION}\n\n</div>\n\n"
        "$\\href{javascript:window.ran=1}{x}$",
    )
    work.insert_cell("half", SCRIPT_INJECTION, "raw")
    work.insert_cell("half", SCRIPT_INJECTION, "markdown")
    literal = repr(SCRIPT_INJECTION)
    work.insert_cell(
        "half",
        f"from IPython.display import HTML\nprint({literal})\nHTML({literal})",
    )
    work.append_source("why", "![scan](scan.png)")
    work.files["scan.png"] = encode_image(11)
    work.insert_cell(
        "half",
        f"""
        from IPython.display import HTML, SVG, Markdown, Math
        display(HTML({ACTIVE_HTML!r}), SVG({SVG_IMAGE!r}), Markdown("*Slanted*"), Math("x^2"))
        """,
    )
    write_submission_directory(work, "ada")
    grade_assignment(course, ASSIGNMENT, backend=BACKEND)
    return course


@pytest.fixture(scope="module")
def server(course, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("home")
    runtime = tmp_path / "runtime"
    command = [sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root"]
    environment = os.environ | {"JUPYTER_RUNTIME_DIR": str(runtime), "HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=course.root, env=environment) as process:
        try:
            deadline = time.monotonic() + 600
            while not list(runtime.glob("jpserver-*.html")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def gradebook(course):
    with gb.Gradebook(course) as gradebook:
        yield gradebook


@pytest.fixture
def student(course, request):
    """A student of this test alone, whose work is graded."""
    student = request.node.name[:60]
    submit_answers(course, student)
    return student


@pytest.fixture
def open_submission(course, server, browser):
    page = create_page(browser)
    page.route(lambda url: not url.startswith(server["url"]), lambda route: route.abort())
    page.goto(f"{server['url']}api/me?token={server['token']}")

    def open_submission(student):
        page.goto(f"{server['url']}formgrader/submissions/{get_notebook_id(course, student)}/")
        page.wait_for_function("formgrader.grades?.loaded && formgrader.comments.loaded")
        return page

    yield open_submission
    page.context.close()


def submit_answers(course, student, **answers):
    write_submission_directory(StudentWork(course).set_answers(**answers), student)
    grade_assignment(course, ASSIGNMENT, student, backend=BACKEND)


def get_notebook_id(course, student):
    with Gradebook(course.database_url, course.id) as stock:
        return stock.find_submission_notebook("sums", ASSIGNMENT, student).id


def load_mark(gradebook, student, question="why"):
    (response,) = gb.load_responses(gradebook, ASSIGNMENT, question, [student])
    grade = response.manual_grade
    return grade.score, grade.extra_credit, grade.comment


def save_colleagues_mark(gradebook, student, *values):
    grades = {student: gb.ManualGrade(*values)}
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", grades, actor="bo", replace_unseen=True)


def enter_text(locator, text):
    locator.fill(text)
    locator.blur()


def test_successive_saves_do_not_conflict(open_submission, gradebook, student):
    page, held_routes = open_submission(student), []
    page.route("**/api/grade/*", lambda route: held_routes.append(route), times=1)
    enter_text(page.locator("#why"), "0.5")
    enter_text(page.locator("#why_extra_credit"), "2")
    enter_text(page.locator("#why-comment"), "Good.")
    page.get_by_role("link", name="Next").click()  # waits for the saves
    with page.expect_navigation():
        held_routes[0].continue_()
    assert load_mark(gradebook, student) == (0.5, 2, "Good.")


def test_conflict_shows_both_marks_and_loses_neither(open_submission, gradebook, student):
    page = open_submission(student)
    save_colleagues_mark(gradebook, student, 0.25, "<b>Vague.</b>")
    enter_text(page.locator("#why_extra_credit"), "2")
    enter_text(page.locator("#why-comment"), "Mine.")
    alerts = page.get_by_role("alert")
    expect(alerts).to_contain_text(["The mark is now 0.25 / 1", "<b>Vague.</b>"])
    expect(page.locator("#why_extra_credit")).to_have_value("2")
    expect(page.locator("#why-comment")).to_have_value("Mine.")
    assert load_mark(gradebook, student) == (0.25, None, "<b>Vague.</b>")
    alerts.first.get_by_role("button", name="Discard mine").click()
    expect(page.locator("#why")).to_have_value("0.25")
    page.get_by_role("button", name="Save mine over it").click()
    expect(alerts).to_have_count(0)
    enter_text(page.locator("#why"), "5")
    expect(alerts).to_contain_text("A mark must be from 0 to 1")
    assert load_mark(gradebook, student) == (0.25, None, "Mine.")


def test_saving_extra_credit_over_a_conflict_keeps_the_colleagues_score(
    open_submission, gradebook, student
):
    page = open_submission(student)
    save_colleagues_mark(gradebook, student, 0.25, "Vague.")
    enter_text(page.locator("#why_extra_credit"), "2")
    page.get_by_role("button", name="Save mine over it").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert load_mark(gradebook, student) == (0.25, 2, "Vague.")


def test_mark_is_not_saved_on_a_resubmitted_answer(open_submission, course, gradebook, student):
    page = open_submission(student)
    submit_answers(course, student, why="Another answer.")
    enter_text(page.locator("#why"), "1")
    expect(page.get_by_role("alert")).to_contain_text("answer changed")
    assert load_mark(gradebook, student) == (None, None, None)


def test_api_replaces_only_a_mark_that_it_served(server, course, gradebook, student):
    session = requests.Session()
    session.headers["Authorization"] = f"token {server['token']}"
    api_url = f"{server['url']}formgrader/api/"
    grades = session.get(f"{api_url}grades?submission_id={get_notebook_id(course, student)}").json()
    stale_body = next(grade for grade in grades if grade["name"] == "why")
    url = f"{api_url}grade/{stale_body['id']}"
    save_colleagues_mark(gradebook, student, 0.25)
    unversioned_body = {"manual_score": None, "extra_credit": 1}
    for body in (stale_body, unversioned_body, unversioned_body):
        assert session.put(url, json=body).status_code == 409
    fresh_client = {"headers": session.headers, "json": unversioned_body}
    assert requests.put(url, **fresh_client).status_code == 409
    assert session.get(url).json()["manual_score"] == 0.25
    assert session.put(url, json=stale_body).status_code == 409
    invalid_values = [-1, "nan", "1e999", "many", True, [1]]
    for body in ([], *({name: v} for name in unversioned_body for v in invalid_values)):
        assert session.put(url, json=body).status_code == 400, body
    assert load_mark(gradebook, student) == (0.25, None, None)
    assert session.put(url, json={"extra_credit": "1"}).status_code == 200
    assert load_mark(gradebook, student) == (0.25, 1, None)


def test_shows_report_blocks_student_scripts_and_saves_manual_grade(open_submission, gradebook):
    page = open_submission("ada")
    expect(page.locator("input#test_total")).to_have_attribute("placeholder", "1")
    expect(page.locator(".output", has_text="failed: Negative numbers.")).to_contain_text(
        "Hint: Keep the signs."
    )
    answer = page.locator(".nbgrader_cell", has=page.locator("input#why"))
    expect(answer.locator("strong")).to_have_text("Linear")
    expect(answer.locator(".tex2jax_ignore math").first).to_be_visible()
    expect(answer).to_contain_text(SCRIPT_INJECTION)
    expect(answer.get_by_alt_text("scan")).to_have_js_property("naturalWidth", 11)
    expect(page.locator(".output img[src]")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".output em")).to_have_text("Slanted")
    expect(page.locator(".output msup")).to_be_visible()
    expect(page.locator(".output td")).to_have_text("kept")
    assert page.locator("#notebook :is(script, [onerror], [href^=javascript])").count() == 0
    assert page.evaluate("window.ran") is None
    with page.expect_response(lambda response: response.request.method == "PUT"):
        answer.get_by_text("Full credit").click()
    grade = gb.find_assignment_grade(gradebook, ASSIGNMENT, "ada")
    assert (grade.questions["why"].score, grade.is_held) == (1, False)

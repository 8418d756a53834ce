import pytest
from playwright.sync_api import expect

from bigrade import gradebook as gb
from tests.browser import TIMEOUT_MS, launch_chromium
from tests.courses import ASSIGNMENT
from tests.web.review.sample_class import (
    OFF_BY_ONE_STUDENTS,
    SCRIPT_PAYLOAD,
    UNREADABLE_STUDENT,
    XSS_STUDENT,
)

pytestmark = pytest.mark.slow

NEXT_PATH = f"review/{ASSIGNMENT}/questions/why/answers"
LIST_UNNAMED_CONTROLS = """() => [...document.querySelectorAll(
    "a, button, select, textarea, input:not([type=hidden]), svg, img")]
  .filter((element) => !(element.ariaLabel || element.alt || element.labels?.length
                     || (element.matches("a, button") && element.textContent.trim())))
  .map((element) => element.outerHTML)"""


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(server, browser):
    """A function that opens a page as a user. Script errors and external requests fail the test."""
    pages, errors = [], []

    def sign_in(login, path):
        pages.append(page := server.sign_in(browser, login, path))
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith(server.url) or errors.append(request.url),
        )
        return page

    expect.set_options(timeout=TIMEOUT_MS)
    yield sign_in
    for page in pages:
        page.context.close()
    assert errors == []


def press_and_navigate(page, *keys):
    """Press `keys`, and wait for the navigation that the last one causes."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def get_current_alias(page):
    return page.url.rpartition("/")[2]


def add_item(page, text, points):
    page.get_by_label("Text of a new item").fill(text)
    page.get_by_label("Points of a new item").fill(points)
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox", name=text)).to_be_visible()
    page.keyboard.press("Escape")


def test_two_tas_grade_by_keyboard_with_prefetching(open_page, gradebook, aliases):
    tam = open_page("tam", NEXT_PATH)
    tam.get_by_label("Comment to the student").fill("Say why.")
    tam.get_by_label("Save this comment").check()
    add_item(tam, "Says linear", "0.5")
    expect(tam.get_by_label("Comment to the student")).to_have_value("Say why.")
    press_and_navigate(tam, "1", "Enter")
    tia = open_page("tia", NEXT_PATH)
    requested_urls = []
    tam.on(
        "request", lambda request: request.method == "GET" and requested_urls.append(request.url)
    )
    for _ in range(3):
        assert get_current_alias(tam) != get_current_alias(tia)
        press_and_navigate(tam, "1", "Shift+1", "Enter")
        press_and_navigate(tia, "f", "Enter")
    expect(tam.get_by_role("status").first).to_contain_text("0.5 / 1")
    expect(tam.locator("h1")).to_be_focused()
    assert requested_urls and all("prefetch=" in url for url in requested_urls)
    selection = gb.RubricSelection((1,), "Say why.")
    rubric_grade = gb.ManualGrade(0.5, "- Says linear (+0.5)\n\nSay why.", rubric=selection)
    entries = [
        (entry.actor, entry.old, entry.new) for entry in gb.load_audit_log(gradebook, ASSIGNMENT)
    ]
    assert entries.count(("tam", gb.ManualGrade(), rubric_grade)) == 4
    assert entries.count(("tia", gb.ManualGrade(), gb.ManualGrade(1))) == 3
    press_and_navigate(tam, "u")
    assert get_current_alias(tam) == aliases[gb.load_audit_log(gradebook, ASSIGNMENT)[0].student]


def test_enter_does_not_override_conflict(open_page, get_path, get_scores):
    tam, tia = (open_page(login, get_path("why", "s101")) for login in ("tam", "tia"))
    press_and_navigate(tia, "f", "Enter")
    tam.keyboard.type(".5\n")
    expect(tam.get_by_role("alert")).to_contain_text("It now has 1, from tia")
    tam.keyboard.press("Enter")
    tam.keyboard.press("Control+Enter")
    expect(tam.locator("#score")).to_have_value(".5")
    assert get_scores("why", "s101") == [1]
    with tam.expect_navigation():
        tam.get_by_role("button", name="Save mine over it").click()
    assert get_scores("why", "s101") == [0.5]


def test_discards_stale_prefetched_answer(open_page, tia, get_path):
    tam = open_page("tam", "review")
    with tam.expect_response(lambda response: "prefetch=" in response.url and response.ok):
        tam.goto(tam.url.replace("review", NEXT_PATH))
    tia.get(get_path("why", "s112"))
    tia.submit_form("add_item", text="A new item", points=1)
    press_and_navigate(tam, "f", "Enter")
    expect(tam.get_by_role("checkbox", name="A new item")).to_be_visible()


def test_unsaved_group_grade_survives_member_navigation_and_split(open_page, get_scores):
    page = open_page("tam", f"review/{ASSIGNMENT}/questions/total")
    press_and_navigate(page, "Enter")
    page.keyboard.type("1.5")
    page.keyboard.press("Tab")
    page.keyboard.type("Start from 0.")
    press_and_navigate(page, "Escape", "]")
    expect(page.get_by_text("2 of 3")).to_be_visible()
    press_and_navigate(page, "x")
    expect(page.get_by_role("button", name="Mark all 2")).to_be_visible()
    expect(page.locator("#comment")).to_have_value("Start from 0.")
    with page.expect_navigation():
        page.locator("#grade-form").evaluate("(form) => [1, 2].map(() => form.requestSubmit())")
    assert sorted(get_scores("total", *OFF_BY_ONE_STUDENTS)) == [0, 1.5, 1.5]
    press_and_navigate(page, "Enter")
    expect(page.get_by_role("status").first).to_contain_text("Accepted 2 answers")


def test_controls_have_accessible_names_and_student_scripts_do_not_run(
    open_page, server, get_path, aliases
):
    page, root = open_page("tam", "review"), f"review/{ASSIGNMENT}"
    paths = [root, *(f"{root}/{name}" for name in ("report", "history", "requests"))]
    payload_paths = [
        get_path("why", XSS_STUDENT),
        get_path("total", XSS_STUDENT, "groups"),
        f"{root}/questions/total",
    ]
    payload_paths += [
        f"{root}/submissions/{aliases[student]}" for student in (XSS_STUDENT, UNREADABLE_STUDENT)
    ]
    for path in paths + payload_paths:
        page.goto(server.url + path)
        assert page.evaluate(LIST_UNNAMED_CONTROLS) == [], path
        assert page.locator("main :is(script, [onerror], [href^=javascript])").count() == 0
        assert page.evaluate("window.ran") is None
        assert (SCRIPT_PAYLOAD in page.locator("main").text_content()) == (path in payload_paths)


def test_rejects_form_without_xsrf_token(open_page, get_path, get_scores):
    page = open_page("tam", get_path("total", "s105", "groups"))
    page.locator("#grade-form [name=_xsrf]").evaluate("(field) => field.remove()")
    page.keyboard.press("f")
    page.locator("#grade-form").evaluate("(form) => form.submit()")
    expect(page.locator("h1")).to_have_text("Not allowed")
    assert get_scores("total", "s105") == [0]


def test_input_survives_lost_connection_and_expired_login(
    server, browser, tia, get_path, get_scores
):
    page = server.sign_in(browser, "tam", get_path("why", "s101"))
    page.fill("#score", ".5")
    page.fill("#comment", "Nearly.")
    page.context.set_offline(True)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.set_offline(False)
    page.context.clear_cookies(name="service-course")
    tia.get(get_path("why", "s101"))
    tia.submit_form("save", score=1)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("signed in again")
    expect(page.locator("#comment")).to_have_value("Nearly.")
    page.keyboard.press("Control+Enter")
    with page.expect_navigation():
        page.get_by_role("button", name="Save mine over it").click()
    assert get_scores("why", "s101") == [0.5]

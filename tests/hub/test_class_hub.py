"""A class on a real hub, in a real browser, through restarts of the hub and of PostgreSQL."""

import os
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from bigrade import gradebook as gb
from bigrade.exchange.client import ExchangeClient
from bigrade.gradebook.score_changes import load_score_log
from bigrade.models.errors import BigradeError
from tests.browser import launch_chromium
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook import postgres
from tests.hub.class_hub import ClassHub
from tests.hub.real_hub import wait_until
from tests.web.course_service import WRONG_TOTAL_SOURCE, copy_course

pytestmark = pytest.mark.slow

COURSE_PATH = "What is language? [é] #1*/NLP%20course"
SETTINGS = 'tas = ["ta", "colleague"]\nlimits["submission_mb"] = 2\n'


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@contextmanager
def start_class_hub(toy_course, tmp_path, browser, settings=""):
    course = copy_course(toy_course, tmp_path / COURSE_PATH, SETTINGS + settings)
    with ClassHub(course, tmp_path / "hub", browser) as hub, gb.Gradebook(course) as gradebook:
        hub.start()
        yield hub, gradebook


def click_job_button(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()
    job = page.locator("#job:not([data-status=running])")
    expect(job).to_be_visible(timeout=300_000)
    assert not job.get_by_role("alert").count(), job.inner_text()


def run_step(page, hub, label):
    """Click a button of the Assignments page, and wait for its job to end."""
    page.goto(f"{hub.service_url}assignments")
    click_job_button(page, re.compile(rf"^{label}.* {ASSIGNMENT}$"))


def upload_notebook(page, hub, data):
    page.goto(f"{hub.service_url}work")
    page.get_by_text("Working on your own computer").click()
    path = hub.course.root.with_name("sums.ipynb")  # Playwright is slow to send a large buffer
    path.write_bytes(data)
    page.locator("input[type=file]").set_input_files(path)
    page.get_by_role("button", name="Hand in").click()


def load_mark(gradebook, student="ada"):
    responses = gb.load_responses(gradebook, ASSIGNMENT, "why", [student])
    return next(
        ((each.manual_grade.score, each.manual_grade.extra_credit) for each in responses), None
    )


def submit_work(hub, gradebook, login):
    page = hub.sign_in(login)
    upload_notebook(
        page, hub, StudentWork(hub.course).set_answers(total=WRONG_TOTAL_SOURCE).to_bytes()
    )
    expect(page.get_by_role("status")).to_contain_text("Handed in")
    wait_until(lambda: load_mark(gradebook, login))
    return page


def open_review(hub):
    """Return a TA's page with ada's written answer, and its URL."""
    page = hub.sign_in("colleague")
    page.goto(f"{hub.service_url}review/{ASSIGNMENT}/questions/why/answers")
    expect(page.locator("#score")).to_be_visible()
    return page, page.url


def save_in_review(page, score):
    page.locator("#score").fill(score)
    with page.expect_response(lambda response: response.request.method == "POST") as response:
        page.locator("#score").press("Enter")
    return response.value.status


def open_formgrader(hub):
    page = hub.sign_in("ta")
    page.goto(f"{hub.formgrader_url}manage_students/ada/{ASSIGNMENT}")
    page.get_by_role("link", name="sums", exact=True).click()
    page.wait_for_function("window.formgrader?.grades?.loaded")
    return page


def save_in_formgrader(page, selector, text):
    with page.expect_response(lambda response: response.request.method == "PUT") as response:
        page.locator(selector).fill(text)
        page.locator(selector).blur()
    return response.value.status


def check_interleaved_saves(gradebook, review, review_url, formgrader):
    save_in_review(review, "0.25")
    formgrader.reload()
    expect(formgrader.locator("#why")).to_have_value("0.25")

    review.goto(review_url)
    assert save_in_formgrader(formgrader, "#why", "0.5") == 200
    entry = load_score_log(gradebook)[0]
    assert (entry.actor, entry.change.score) == ("ta", (6.25, 6.5))
    assert save_in_review(review, "0.75") == 409
    review.get_by_role("button", name="Save mine over it").click()
    wait_until(lambda: load_mark(gradebook) == (0.75, None))

    assert save_in_formgrader(formgrader, "#why_extra_credit", "1") == 409
    expect(formgrader.get_by_role("alert")).to_contain_text("The mark is now 0.75 / 1")
    assert load_mark(gradebook) == (0.75, None)
    formgrader.get_by_role("button", name="Discard mine").click()


def check_hub_restart(hub, gradebook, instructor, review, review_url, formgrader):
    run_step(instructor, hub, "Publish")
    review.goto(review_url)
    hub.close()
    assert not instructor.evaluate("fetch(location.href).then(() => true, () => false)")
    hub.start()
    expect(hub.sign_in("ada").locator(".facts")).to_contain_text("6.75 / 8")
    # Neither page has been loaded again.
    assert save_in_formgrader(formgrader, "#test_repeat", "1") == 200
    save_in_review(review, "1")
    assert gb.find_assignment_grade(gradebook, ASSIGNMENT, "ada").score == 6


def check_regrade_after_publishing(hub, gradebook, instructor, student):
    path = hub.course.root / "graders/test_ps.py"
    path.write_text(path.read_text().replace("-99", "9"))
    run_step(instructor, hub, "Regrade")
    expect(instructor.locator("#score-changes")).to_contain_text("would move 1 score")
    assert gb.find_assignment_grade(gradebook, ASSIGNMENT, "ada").score == 6
    click_job_button(instructor, "Apply the regrade")
    student.goto(f"{hub.service_url}work")
    expect(student.locator(".facts")).to_contain_text("7 / 8")


def check_upload_limit(hub, student):
    data = os.urandom(15_000_000)
    upload_notebook(student, hub, data)
    expect(student.get_by_role("alert")).to_contain_text("limit of 2 megabytes")
    client = ExchangeClient(hub.service_url, hub.create_api_token(student, "ada"))
    with pytest.raises(BigradeError, match="limit of 2 megabytes"):
        client.submit_attempt(ASSIGNMENT, {"sums.ipynb": data})


def check_formgrader_controls(hub, page, buttons):
    """Follow every visible link, and check that the rows have exactly `buttons`, which work."""
    button_selector, found_buttons, checked_urls = "#main-table a[href='#']:visible", set(), set()
    for path in ("manage_assignments", f"manage_submissions/{ASSIGNMENT}", "manage_students"):
        page.goto(hub.formgrader_url + path)
        page.wait_for_function("window.models?.loaded")
        urls = page.locator("a[href]:not([href^='#'])").evaluate_all("all => all.map(a => a.href)")
        for url in {url for url in urls if url.startswith(hub.url)} - checked_urls:
            assert page.request.get(url).ok, url
            checked_urls.add(url)
        names = page.locator(button_selector).evaluate_all(
            "all => all.map(a => a.parentElement.classList[1])"
        )
        found_buttons.update(names)
        for name in set(names) - {"edit", "release"}:
            page.locator(f"td.{name} a").first.click()
            expect(page.locator(".modal-title")).to_have_text("Success")
            page.reload()
    assert found_buttons == buttons


def test_class_on_sqlite(toy_course, tmp_path, browser):
    with start_class_hub(toy_course, tmp_path, browser) as (hub, gradebook):
        instructor = hub.sign_in("prof")
        for label in ("Build", "Check", "Release"):
            run_step(instructor, hub, label)
        student = submit_work(hub, gradebook, "ada")
        check_upload_limit(hub, student)
        staff_pages = *open_review(hub), open_formgrader(hub)
        check_interleaved_saves(gradebook, *staff_pages)
        check_hub_restart(hub, gradebook, instructor, *staff_pages)
        check_regrade_after_publishing(hub, gradebook, instructor, student)

        with (hub.course.root / "course_config.py").open("a") as config:
            config.write(f'due = {{"{ASSIGNMENT}": "2020-01-01"}}\nlate = {{"cutoff_days": 0}}\n')
        wait_until(lambda: load_score_log(gradebook)[0].cause == "edited course_config.py")

        check_formgrader_controls(hub, staff_pages[-1], set())
        buttons = {"edit", "assign", "release", "collect", "autograde"}
        check_formgrader_controls(
            hub, instructor, buttons | {"generate-feedback", "release-feedback"}
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == [COURSE_PATH.split("/")[0], "hub"]


def test_class_on_postgresql(toy_course, tmp_path, browser):
    with (
        postgres.run_server() as server,
        start_class_hub(toy_course, tmp_path, browser, f"database = {server()!r}") as (
            hub,
            gradebook,
        ),
    ):
        instructor = hub.sign_in("prof")
        run_step(instructor, hub, "Build")
        run_step(instructor, hub, "Release")
        student = submit_work(hub, gradebook, "ada")
        review, review_url = open_review(hub)
        formgrader = open_formgrader(hub)

        server.stop()
        assert student.reload().status == 503
        assert re.search(r"GET /services/toy/work: The gradebook .* failed", hub.read_log())
        assert save_in_formgrader(formgrader, "#why", "0") == 503
        server.start()
        formgrader.get_by_role("button", name="Try again").click()
        wait_until(lambda: load_mark(gradebook) == (0, None))
        submit_work(hub, gradebook, "bob")

        review.reload()
        check_interleaved_saves(gradebook, review, review_url, formgrader)
        check_hub_restart(hub, gradebook, instructor, review, review_url, formgrader)

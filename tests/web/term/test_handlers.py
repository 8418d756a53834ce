import pytest
from playwright.sync_api import expect

from bigrade import gradebook as gb
from bigrade.gradebook.regrade_requests import insert_regrade_request
from bigrade.web.sections import SECTIONS
from bigrade.web.term.routes import SECTION
from tests.browser import TIMEOUT_MS, launch_chromium
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook.factories import DUE, HOUR
from tests.services.jobs.job_runner import run_jobs_inline
from tests.services.term.driver import CANVAS_ROSTER, TermDriver, build_zip
from tests.web.server import start_server

pytestmark = pytest.mark.slow


@pytest.fixture
def server(term, monkeypatch):
    run_jobs_inline(monkeypatch)
    term.append_settings(
        instructors=["prof"], tas=["ta"], late={"percent_per_day": 25, "slip_days": 1}
    )
    with start_server(term.course, SECTIONS) as server:
        yield server


def test_term_section_is_registered():
    assert SECTION in SECTIONS


def test_term_routes_require_instructor_role(server):
    paths = [pattern.removesuffix("/?") for pattern, _ in SECTION.routes]
    status_codes = {
        server.request(method, login, path).status_code
        for path in paths
        for method in ("GET", "POST")
        for login in ("ta", "ada")
    }
    assert status_codes == {403}


def test_roster_page_escapes_names_paginates_and_filters(term, server):
    term.import_roster("id,name\na,<b>Al</b>\n" + "\n".join(f"s{n:03}," for n in range(150)))
    first, second = (server.get("prof", f"term?start={start}").text for start in (0, 100))
    assert "&lt;b&gt;Al" in first and "<b>Al" not in first
    assert "s149" in second and "s149" not in first
    assert "s000" not in server.get("prof", "term?q=S14").text


def test_rejects_directory_name_with_path_separator(server, tmp_path):
    response = server.post("prof", "term/archive", data={"action": "new-term", "folder": "a/../b"})
    assert response.status_code == 400
    assert [path.name for path in tmp_path.iterdir()] == ["course"]


def test_work_page_shows_own_deadline_penalty_and_slip_days(enrolled, server):
    enrolled.run_command("release", ASSIGNMENT)
    enrolled.run_command("due", ASSIGNMENT, "2027-02-01")
    enrolled.run_command("extend", ASSIGNMENT, "ada", "2027-02-28 12:00")
    enrolled.submit_attempt("ada", DUE + HOUR)
    ada, bob = (server.get(login, "work").text for login in ("ada", "bob"))
    assert "2027-02-28 12:00" in ada and "0 of 1" in ada and "25%" in ada.partition("<section")[2]
    assert "2027-02-28" not in bob and "1 of 1" in bob


def test_deadlines_page_lists_a_moved_score_once_and_keeps_a_passed_extension(enrolled, server):
    enrolled.run_command("due", ASSIGNMENT, "2027-02-01")
    enrolled.run_command("extend", ASSIGNMENT, "bob", "2027-02-02")
    enrolled.submit_attempt("ada")
    form = {"action": "due", "assignment": ASSIGNMENT, "when": "2027-03-02"}
    text = server.post("prof", "term/deadlines", data=form).text
    assert text.count("This moved 1 score") == 1 and "This changes" not in text
    assert "No effect" in text and 'students/bob#ps"' in text


def test_pages_load_after_an_undo_removes_a_published_and_marked_attempt(term, server):
    term.import_roster(CANVAS_ROSTER)
    term.run_command("release", ASSIGNMENT)
    download = build_zip({"e_14_1_sums.ipynb": StudentWork(term.course).to_bytes()})
    term.run_command("collect", ASSIGNMENT, term.write_file(download))
    term.run_command("grade", ASSIGNMENT)
    gradebook = server.runtime.gradebook
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", {"eve": gb.ManualGrade(1)}, actor="ta")
    term.run_command("publish", ASSIGNMENT)
    insert_regrade_request(gradebook, ASSIGNMENT, "eve", "why", "Look again.")
    paths = ["assignments", "students/eve", "review", "changes", "term/collect", "term/export"]
    paths += [f"review/ps/{name}" for name in ("", "history", "requests", "report")]
    requests = [("eve", "work"), ("eve", "regrade/ps"), *(("prof", path) for path in paths)]
    assert {server.get(*request).status_code for request in requests} == {200}
    assert "eve on ps 8 -> -" in term.run_command("collect", ASSIGNMENT, "--undo")
    assert [request for request in requests if server.get(*request).status_code != 200] == []


def test_term_forms_work_in_browser(term, server, tmp_path):
    def click_button(button, expected_text, selector=".report"):
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator(selector)).to_contain_text(expected_text, timeout=TIMEOUT_MS)

    def download_file(button):
        with page.expect_download() as event:
            page.get_by_role("button", name=button).click()
        return event.value.path()

    def open_tab(tab):
        page.get_by_role("link", name=tab, exact=True).click()

    with launch_chromium() as browser:
        page = server.sign_in(browser, "prof", "term")
        page.set_default_timeout(TIMEOUT_MS)
        page.set_input_files("[name=file]", term.write_file("id\nada\na/b"))
        click_button("Import", "Row 3")
        page.set_input_files("[name=file]", term.write_file(CANVAS_ROSTER))
        click_button("Only show the changes", "nothing has changed")
        assert term.list_roster() == {}
        click_button("Import this", "4 added")
        click_button("Drop a.b@uni.edu", "Their work is kept")

        open_tab("Deadlines")
        page.get_by_label(f"New deadline for {ASSIGNMENT}").fill("3/4/2027")
        click_button(f"Set {ASSIGNMENT}", "ambiguous")
        expect(page.get_by_label(f"New deadline for {ASSIGNMENT}")).to_have_value("3/4/2027")
        page.get_by_label(f"New deadline for {ASSIGNMENT}").fill("March 4 2027 5pm")
        click_button(f"Set {ASSIGNMENT}", "Thu 2027-03-04 17:00 UTC")
        page.fill("[name=student]", "eve")
        page.get_by_label("Until").fill("2027-03-09 09:00")
        click_button("Extend", "eve has until Tue 2027-03-09 09:00 UTC")
        page.get_by_role("textbox", name="Student").fill("007")
        click_button("Excuse", "007 is excused")
        click_button(f"Take back from eve on {ASSIGNMENT}", "no extension")
        page.get_by_label("Slip days").fill("3")
        click_button("Save the late policy", "Slip days: 3")
        expect(page.get_by_label("Slip days")).to_have_value("3")

        open_tab("Collect")
        download = {"e_LATE_14_1_sums.ipynb": StudentWork(term.course).to_bytes(), "odd": ""}
        for is_undone in (True, False):
            page.set_input_files("[name=file]", term.write_file(build_zip(download)))
            click_button("Preview", "Not matched: odd", "#job")
            expect(page.locator("#score-changes")).to_contain_text("eve")
            assert term.load_grades()["eve"]["status"] == "missing"
            click_button("Collect", "Collected ps from 1 student", "#job")
            page.goto(server.url + "term/collect")
            if is_undone:
                click_button(f"Undo {ASSIGNMENT}", "1 attempt removed", "#job")
                page.goto(server.url + "term/collect")
        page.get_by_label(f"Time for eve on {ASSIGNMENT}").fill("2027-03-10 17:00")
        click_button(f"Save eve on {ASSIGNMENT}", "eve handed in ps on Wed 2027-03-10 17:00 UTC")
        expect(page.locator("#undated")).to_have_count(0)

        open_tab("Export")
        page.get_by_label("Format").select_option("canvas")
        click_button("Preview", f"Held on {ASSIGNMENT}, so left blank: eve")
        assert download_file("Download").read_text() == term.run_command(
            "export", "--format", "canvas"
        )

        open_tab("Archive")
        page.set_input_files("[name=file]", download_file("Download the archive"))
        page.get_by_label("Folder to restore into").fill("old")
        click_button("Restore", "Restored toy")
        page.get_by_label("Folder for the next term").fill("next")
        click_button("Start", "a new secret")
    assert TermDriver(tmp_path / "old").export_rows() == term.export_rows()
    assert TermDriver(tmp_path / "next").list_roster() == {}

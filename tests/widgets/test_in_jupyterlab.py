"""Every widget, driven in a real JupyterLab: unsolved, then solved, then with bugs."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser import create_page, launch_chromium
from tests.widgets.lab import open_notebook, run_cell, serve_jupyterlab, write_notebook
from tests.widgets.lessons import LESSON_FILES, ROOT, load_widgets, record_worked_examples

pytestmark = pytest.mark.slow

ALL_WIDGETS = [(lesson, name) for lesson in LESSON_FILES for name in load_widgets(lesson)]
MARKUP = "<img/src=x/onerror=alert(1)>"
# Expires anywidget's 2 s script load timeout, as happens on a slow machine.
EXPIRE_LOAD_TIMEOUT = """
    const expired = { addEventListener: (_, listener) => listener() };
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (ms) => (ms === 2000 ? expired : timeout(ms));
"""


def test_every_widget_responds_to_input_in_jupyterlab(tmp_path):
    for lesson, file in LESSON_FILES.items():
        shutil.copytree(file.parent, tmp_path / lesson)
        (tmp_path / lesson / "worked.json").write_text(json.dumps(record_worked_examples(lesson)))
    cells = [
        f"from {lesson}_widgets import {name}\n{name}(globals())" for lesson, name in ALL_WIDGETS
    ]
    setup_source = f"import sys; sys.path += {[*LESSON_FILES, str(ROOT)]}"
    write_notebook(tmp_path / "lessons.ipynb", [setup_source, *cells])

    with serve_jupyterlab(tmp_path) as build_url, launch_chromium() as browser:
        page, requests = create_page(browser), []
        page.add_init_script(EXPIRE_LOAD_TIMEOUT)
        page.on("request", lambda request: requests.append(request.url))
        open_notebook(page, build_url("lessons.ipynb"))
        for index in range(len(cells) + 1):
            run_cell(page, index)
        forms = {
            name: page.locator("form.bigrade").nth(i) for i, (_, name) in enumerate(ALL_WIDGETS)
        }

        assert_status_badges(forms, "Worked example")
        play_worked_examples(page, **forms)
        run_cell(page, 0, "\n".join(f"from reference.{lesson} import *" for lesson in LESSON_FILES))
        assert_status_badges(forms, "Your code")
        enter_custom_inputs(**forms)
        run_cell(page, 0, f"def bow_vectorise(docs): raise ValueError({MARKUP!r})")
        forms["documents"].scroll_into_view_if_needed()
        expect(forms["documents"].get_by_role("status")).to_contain_text(f"ValueError: {MARKUP}")

        assert page.locator("form.bigrade img").count() == 0
        assert [url for url in requests if "//127.0.0.1:" not in url] == []


def assert_status_badges(forms, badge):
    for form in forms.values():
        form.scroll_into_view_if_needed()
        expect(form.locator(".status strong")).to_have_text([badge])


def play_worked_examples(page, documents, counting, sampling, window, word_map, heat_map, **_):
    documents.get_by_role("button", name="Reordered").click()
    expect(documents.locator(".figures")).to_contain_text("Cosine1.000")
    expect(documents.get_by_role("textbox").last).to_have_value("Ferry delays storm")

    counting.get_by_label("“ha”").hover()
    expect(counting.locator(".figure-tooltip")).to_have_text("“ha”: count 1, P(a | h) = 0.500")
    counting.get_by_label("“ha”").click()
    expect(counting).to_contain_text("Row h: P(next | h). Sum: 1.00")
    page.keyboard.press("ArrowDown")
    expect(counting.locator(".figure-tooltip")).to_contain_text("“ia”")
    page.keyboard.press("Enter")
    expect(counting).to_contain_text("Row i:")
    expect(counting.get_by_label("“ia”")).to_be_focused()

    sampling.get_by_role("button", name="Play").press("Enter")
    expect(sampling).to_contain_text("The name is “")
    expect(sampling.get_by_role("button", name="Play")).to_be_visible()

    window.get_by_role("radio", name="2").press("ArrowRight")
    window.get_by_role("button", name="Next").press_sequentially("x ")  # in Lab, X cuts a cell
    expect(window.locator(".figures")).to_have_text("3-grams counted1")

    word_map.get_by_role("option", name="tea", exact=True).click()
    expect(word_map.locator(".strip")).to_contain_text("coffee")

    expect(heat_map.locator("td:not(.masked)")).to_have_count(7)
    heat_map.get_by_role("slider").press("ArrowRight")
    expect(heat_map.locator("td:not(.masked)")).to_have_count(14)


def enter_custom_inputs(counting, sampling, centre_word, one_unit, **_):
    names = counting.get_by_label("Names, with")
    names.clear()
    names.press_sequentially("ab mimi dd")  # faster than the kernel answers
    names.press("Enter")
    expect(counting.locator(".figures")).to_have_text("Names3Bigrams11")
    expect(names).to_have_value("ab mimi dd")

    sampling.get_by_role("button", name="Roll new draws").click()
    expect(sampling).to_contain_text("Draw: 1 of")

    centre_word.get_by_label("Sentence").fill(f"{MARKUP} b")
    centre_word.get_by_role("button", name=MARKUP).click()
    expect(centre_word).to_contain_text(f"({MARKUP}, b)")

    one_unit.get_by_label("b_f").press("Home")
    expect(one_unit.get_by_label("forget f, 1: 0.047")).to_be_visible()  # sigmoid(3 - 6)

import base64
import io
import json
import re
import shutil
from datetime import UTC, datetime

import pytest
from PIL import Image
from typer.testing import CliRunner

from bigrade import gradebook as gb
from bigrade.cli import app
from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.notebook.markup.markdown import MAX_TOTAL_SOURCE_LENGTH
from bigrade.notebook.parsing import parse_notebook
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.reporting.rendering.feedback import FeedbackRenderer
from bigrade.reporting.rendering.notebook import NotebookRenderer
from bigrade.services.feedback import write_feedback
from bigrade.services.grading.batch import grade_assignment
from tests.browser import create_page, launch_chromium
from tests.courses import (
    ASSIGNMENT,
    CONFIG,
    CORRECT_ANSWERS,
    GRADERS,
    StudentWork,
    create_cell,
    create_course,
    create_notebook,
)
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import extract_visible_text, write_submission_directory

pytestmark = pytest.mark.slow

LATE_CONFIG = f'due = {{"{ASSIGNMENT}": "2027-03-01 12:00"}}\nlate = {{"percent_per_day": 25}}\n'
ACTIVE_HTML = "<img src=x onerror='window.ran=1'><script>window.ran=1</script>"
FAULTY_GRADER = '''
@repeat.check
def test_fault(student):
    """Faulty for one answer."""
    if student("a", 1) == ["fault"]:
        raise KeyError("STAFFONLY")
'''


def encode_png():
    file = io.BytesIO()
    Image.new("RGB", (7, 7)).save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def gradebook(tmp_path_factory):
    files = {
        "course_config.py": CONFIG + LATE_CONFIG,
        "graders/test_ps.py": GRADERS + FAULTY_GRADER,
    }
    course = create_course(tmp_path_factory.mktemp("feedback"), files)
    wrong = StudentWork(course).set_answers(total="def total(xs):\n    return sum(map(abs, xs))")
    write_submission_directory(wrong, "late", "2027-03-02 13:00:00 UTC")
    write_submission_directory(StudentWork(course), "waiting")
    write_submission_directory(StudentWork(course, blank=True), "blank")
    write_submission_directory(
        StudentWork(course).set_answers(repeat='def repeat(word, n):\n    return ["fault"]'),
        "fault",
    )
    write_submission_directory(StudentWork(course).set_answers(half='half = "2/5"'), "typed")
    (write_submission_directory(StudentWork(course), "cut") / "sums.ipynb").write_text(
        '{"cells": ['
    )
    verbose = StudentWork(course)
    for number in range(MAX_TOTAL_SOURCE_LENGTH // 10_000 + 1):
        verbose.insert_cell("about_why", f"**{number}** " + "word " * 2_000, "markdown")
    write_submission_directory(verbose, "wordy")
    hostile = StudentWork(course).set_answers(
        repeat=f"def repeat(word, n):\n    raise ValueError({ACTIVE_HTML!r} + word)",
        why=f"{ACTIVE_HTML} $x^2$ ![mine](attachment:work.png) ![far](http://127.0.0.1:9/x.png)",
    )
    hostile["why"]["attachments"] = {
        "work.png": {"image/png": base64.b64encode(encode_png()).decode()}
    }
    hostile.insert_cell("half", ACTIVE_HTML, "raw")
    hostile.insert_cell(
        "half",
        f"from IPython.display import *\ndisplay(HTML({ACTIVE_HTML!r}), Image({encode_png()!r}))",
    )
    write_submission_directory(hostile, "<b onclick=x>")
    grade_assignment(course, ASSIGNMENT, backend=BACKEND)
    with gb.Gradebook(course) as open_gradebook:
        gb.set_manual_grades(
            open_gradebook,
            ASSIGNMENT,
            "why",
            {"late": gb.ManualGrade(0.5, "Say *why*.", 1.5)},
            actor="ta",
        )
        write_feedback(open_gradebook, ASSIGNMENT)
        yield open_gradebook


def get_page_path(gradebook, student):
    return gradebook.course.root / "feedback" / student / ASSIGNMENT / "sums.html"


def read_page_text(gradebook, student):
    return " ".join(extract_visible_text(get_page_path(gradebook, student).read_text()).split())


def test_summary_shows_the_parsed_value_of_a_wrong_typed_answer(gradebook):
    assert "Not correct. It reads as 0.4." in read_page_text(gradebook, "typed")


def test_a_page_explains_each_lost_point(gradebook):
    text = read_page_text(gradebook, "late")
    for expected in (
        "4 / 8",
        "2 days late. The late penalty is 50%, which takes 4 off the total.",
        "return sum(map(abs, xs))",
        "total 1 / 2",
        "passedPositive numbers.",
        "failedNegative numbers.",
        "HintKeep the signs.",
        "Comment from a TASay why.",
        "extra credit of 1.5",
    ):
        assert expected in text


def test_page_contains_no_hidden_test_data(gradebook):
    for page in gradebook.course.root.glob("feedback/*/ps/sums.html"):
        for secret in ("TOPSECRET", "STAFFONLY", "hidden_tests", "graders/"):
            assert secret not in page.read_text()
    blank = read_page_text(gradebook, "blank")
    assert "0 / 8" in blank
    assert not [
        answer for answer in CORRECT_ANSWERS.values() if " ".join(answer.split()[-3:]) in blank
    ]


@pytest.mark.parametrize(
    ("student", "reason"),
    [
        ("waiting", "The total waits for a TA. The questions scored so far come to 7 of the 8"),
        ("fault", "The grader failed here, through no fault of yours"),
        ("cut", "cut short or damaged"),
    ],
)
def test_an_unknown_total_is_held_and_never_zero(gradebook, student, reason):
    text = read_page_text(gradebook, student)
    assert "Held" in text and reason in text
    assert "/ 8" not in text


def test_table_explains_lost_points(gradebook):
    assert "total Partly correct. Keep the signs. 1 / 2" in read_page_text(gradebook, "late")
    assert re.search(
        r"repeat Not correct\. [^/]*ValueError", read_page_text(gradebook, "<b onclick=x>")
    )


def test_an_unreadable_notebook_is_not_shown_as_a_blank_one(gradebook):
    assert "Your answer" not in read_page_text(gradebook, "cut")


def test_lesson_is_collapsed_except_the_question_statement():
    cells = [
        create_cell("# Sums", "markdown"),
        create_cell("import math"),
        create_cell("## Exercise 1", "markdown"),
        create_cell("Add them.", "markdown"),
        create_cell("total = 3", name="total", solution=True),
        create_cell("Goodbye.", "markdown"),
    ]
    data = json.dumps(create_notebook(cells)).encode()
    page = "".join(
        html
        for _, html in NotebookRenderer(parse_notebook(data)).render_cells(data, ContentRenderer())
    )
    collapsed = re.sub(r"</summary>.*?</details>", " ", page, flags=re.DOTALL)
    assert " ".join(extract_visible_text(collapsed).split()) == (
        "Sums Exercise 1 Add them. Your answertotal = 3The lesson goes on"
    )
    assert "import math" in extract_visible_text(page) and "Goodbye." in page


def test_text_past_the_page_limit_is_not_rendered_as_markdown(gradebook):
    page = get_page_path(gradebook, "wordy").read_text()
    assert "<strong>10</strong>" in page and "**0** word" in page


def test_attempt_page_shows_no_manual_grade_or_penalty(gradebook):
    (attempt,) = gb.load_attempts(gradebook, ASSIGNMENT, ["late"])
    text = extract_visible_text(
        FeedbackRenderer(gradebook, ASSIGNMENT).render_attempt(attempt)["sums"]
    )
    assert "Keep the signs." in text and "Held" in text
    assert "Say why" not in text and "penalty" not in text


def test_in_a_browser_the_page_is_styled_and_loads_and_runs_nothing(gradebook):
    with launch_chromium() as browser:
        page, requests = create_page(browser), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := get_page_path(gradebook, "<b onclick=x>").as_uri())
        assert page.locator("script, [onerror], [onclick]").count() == 0
        assert page.locator("math msup").is_visible()
        assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [0, 7, 7, 0]
        assert page.evaluate("getComputedStyle(document.body).maxWidth") != "none"
        page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", ACTIVE_HTML)
        page.wait_for_function("() => document.images[4].complete")
        assert page.evaluate("window.ran") is None
    assert [url for url in requests if url.startswith("http")] == []
    assert requests[0] == url


@pytest.mark.parametrize(
    "change",
    [
        lambda gradebook: gb.set_manual_grades(
            gradebook,
            ASSIGNMENT,
            "why",
            {"late": gb.ManualGrade(1)},
            actor="ta",
            replace_unseen=True,
        ),
        lambda gradebook: gb.set_extension(
            gradebook, ASSIGNMENT, "late", datetime(2027, 4, 1, tzinfo=UTC)
        ),
        lambda gradebook: edit_grader_and_regrade(
            gradebook.course, "Positive numbers", "Numbers above zero"
        ),
    ],
    ids=["mark", "extension", "regrade"],
)
def test_page_is_deleted_when_its_grade_changes(gradebook, tmp_path, change):
    with gb.Gradebook(
        Course.load(shutil.copytree(gradebook.course.root, tmp_path / "course"))
    ) as copy:
        change(copy)
        assert not get_page_path(copy, "late").exists()
        write_feedback(copy, ASSIGNMENT, ["late"])
        assert read_page_text(copy, "late") != read_page_text(gradebook, "late")


def edit_grader_and_regrade(course, old, new):
    path = course.root / "graders/test_ps.py"
    path.write_text(path.read_text().replace(old, new))
    grade_assignment(course, ASSIGNMENT, "late", backend=BACKEND)


def test_command_writes_the_page_of_one_student_or_reports_the_cause(gradebook, tmp_path):
    root = shutil.copytree(gradebook.course.root, tmp_path / "course")
    shutil.rmtree(root / "feedback")
    command = ["--course", str(root), "feedback", ASSIGNMENT, "--student"]
    assert CliRunner().invoke(app, [*command, "LATE"]).exit_code == 0
    assert {str(p.relative_to(root)) for p in root.glob("feedback/*/*/*")} == {
        "feedback/late/ps/sums.html",
        "feedback/late/ps/timestamp.txt",
    }
    assert (root / "feedback").stat().st_mode & 0o077 == 0
    with pytest.raises(BigradeError, match="nobody has no graded work"):
        CliRunner().invoke(app, [*command, "nobody"], catch_exceptions=False)

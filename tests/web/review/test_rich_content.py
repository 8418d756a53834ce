"""A TA sees a student's images and rich outputs, without the student's name."""

import pytest
from bs4 import BeautifulSoup

from bigrade import gradebook as gb
from bigrade.reporting.rendering.feedback import FeedbackRenderer
from bigrade.services.grading.batch import grade_assignment
from tests.browser import launch_chromium
from tests.courses import ASSIGNMENT, StudentWork, create_cell, create_course
from tests.grading.shared_backend import BACKEND
from tests.reporting.rendering.samples import (
    ACTIVE_HTML,
    SVG_IMAGE,
    create_attachment,
    encode_image,
    list_image_widths,
)
from tests.stock.guide import write_submission_directory
from tests.web.review.sample_class import STAFF_CONFIG

pytestmark = pytest.mark.slow

DISPLAY_SOURCE = f"""
from IPython.display import HTML, SVG, Markdown
display(HTML({ACTIVE_HTML!r}), SVG({SVG_IMAGE!r}))
Markdown("**Ada Lovelace** [home](https://localhost/s101) ![Ada](Ada.png) $x^2$")
"""


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    root = tmp_path_factory.mktemp("rich")
    (root / "course/solutions/ps").mkdir(parents=True)
    (root / "course/solutions/ps/figure.png").write_bytes(encode_image(10))
    cells = [
        create_cell("Explain ![figure](figure.png)", "markdown", "prompt", locked=True),
        create_cell(
            "![](attachment:key.png)", "markdown", "why", solution=True, grade=True, points=1
        ),
        create_cell("print(1)", name="plot", solution=True, grade=True, points=1),
    ]
    cells[1]["attachments"] = {"key.png": create_attachment(9)}
    files = {"course_config.py": f'course_id = "toy"\n{STAFF_CONFIG}', "graders/test_ps.py": None}
    course = create_course(root, files, cells)
    work = StudentWork(course, blank=True).set_answers(
        why="![](Ada.png) ![](Lovelace.png) ![](Ada%20Lovelace.png)", plot=DISPLAY_SOURCE
    )
    work.files = {"Ada.png": encode_image(11), "Lovelace.png": encode_image(12)}
    write_submission_directory(work, "s101")
    with gb.Gradebook(course) as gradebook:
        gb.enrol_students(gradebook, [gb.StudentRecord("s101", "Ada", "Lovelace")])
    grade_assignment(course, ASSIGNMENT, jobs=1, backend=BACKEND)
    return course


def test_images_named_after_the_student_are_shown_without_the_name(tam, get_path):
    page = tam.get(get_path("why", "s101"))
    missing = "[[hidden].png: missing, or not a supported image]"
    assert list_image_widths(page.text) == [11, 12, missing, 9, 10]


def test_feedback_page_embeds_images(gradebook):
    html = FeedbackRenderer(gradebook, ASSIGNMENT).render_grade(
        gb.find_assignment_grade(gradebook, ASSIGNMENT, "s101")
    )["sums"]
    images = BeautifulSoup(html, "html.parser").select("img[src^='data:image/png']")
    assert list_image_widths("".join(map(str, images))) == [10, 11, 12, 11]


def test_outputs_are_rendered_redacted_and_inert_in_a_browser(server, get_path):
    with launch_chromium() as browser:
        page, requested_urls = server.sign_in(browser, "tam", f"review/{ASSIGNMENT}"), []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(server.url + get_path("plot", "s101"))
        outputs = page.locator(".rich-output")
        assert outputs.locator("td").inner_text() == "kept"
        assert outputs.locator("strong").inner_text() == "[hidden]"
        assert outputs.locator("msup").is_visible()
        images = outputs.locator("img[src]")
        assert images.evaluate_all("images => images.map(i => i.naturalWidth)") == [40, 11]
        assert outputs.locator("[href], [id], [class], [style], [alt=Ada]").count() == 0
        assert page.evaluate("window.ran") is None
    assert all(url.startswith(server.url) for url in requested_urls)

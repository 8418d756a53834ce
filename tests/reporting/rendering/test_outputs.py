"""Rich outputs are sanitised and limited on the way from the sandbox to the page."""

import base64
import json
import subprocess
import sys

import nbformat
import pytest
from bs4 import BeautifulSoup

from bigrade.grading.outputs import convert_outputs
from bigrade.grading.spec import load_grading_spec
from bigrade.notebook.markup.image_paths import index_stored_images
from bigrade.notebook.markup.sanitiser import sanitise_html
from bigrade.notebook.markup.svg import sanitise_svg
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.sandbox.child.capture import OutputCapture
from bigrade.sandbox.protocol.messages import CellResult
from bigrade.sandbox.protocol.outputs import MAX_IMAGE_BYTES, Output
from tests.courses import ASSIGNMENT, StudentWork, create_course, grade_work
from tests.reporting.rendering.samples import ACTIVE_HTML, REMOTE_URL, SVG_IMAGE, encode_image

pytestmark = pytest.mark.slow

HTML_REPR = "<IPython.core.display.HTML object>"
# By expression, a CSS selector that its rendered output must match.
SELECTORS = {
    "Markdown('**Bold** $x^2$')": "strong + math msup",
    "Markdown('![](scan.png)')": "img[src^='data:image/png']",
    "HTML('<h4>Title</h4><ul><li>a<li>b</ul>')": "h4 + ul > li + li",
    f"HTML({SVG_IMAGE!r})": "img[src^='data:image/svg+xml']",
    r"Latex(r'Take \(\frac{1}{2}\)')": "mfrac",
    r"Math(r'\sqrt{2}')": "msqrt",
    "sympy.Matrix([[sympy.Rational(1, 2), 3]])": "mtable mfrac",
    "pandas.DataFrame({'a': [1, 2]})": "thead + tbody td",
    "pandas.DataFrame({'a': [1, 2]}).style.highlight_max()": "thead + tbody td",
    "sklearn.linear_model.Ridge()": "pre.plain:-soup-contains('Ridge()')",
    f"Image({encode_image(3, 'JPEG')!r})": "img[src^='data:image/jpeg']",
    f"Image({encode_image(3, 'GIF')!r})": "img[src^='data:image/gif']",
    f"SVG({SVG_IMAGE!r})": "img[src^='data:image/svg+xml']",
    "display({'text/html': '<i>a</i>', 'image/png': 'A'}, raw=True)": "i",
    "HTML('<script>f()</script>')": "pre:-soup-contains('<script>f()')",
    "Markdown('word ' * 20_000)": "pre:-soup-contains('word word') + pre:-soup-contains('cut at')",
}


@pytest.fixture(scope="module")
def stored_files(tmp_path_factory):
    files = {"course_config.py": 'course_id = "toy"\nlimits = {"cell_seconds": 60}'}
    course = create_course(tmp_path_factory.mktemp("outputs"), files)
    work = StudentWork(course)
    work.files["scan.png"] = encode_image(3)
    for expression in SELECTORS:
        work.insert_cell("half", expression)
    work.insert_cell(
        "half", "import pandas, sklearn.linear_model, sympy\nfrom IPython.display import *"
    )
    return grade_work(load_grading_spec(course, ASSIGNMENT), work).files


def convert_displays(spec, *outputs):
    return [output["data"] for output in convert_outputs({0: [CellResult(list(outputs))]}, spec)[0]]


def create_html_output(html, text=HTML_REPR):
    return Output(text, mime_type="text/html", data=html.encode())


@pytest.mark.parametrize("expression", SELECTORS, ids=lambda expression: expression[:24])
def test_a_rich_output_reaches_the_page(stored_files, expression):
    cells = json.loads(stored_files["sums.ipynb"])["cells"]
    (outputs,) = [cell["outputs"] for cell in cells if cell["source"] == expression]
    html = ContentRenderer(index_stored_images(stored_files, "sums")).render_outputs(outputs)
    assert BeautifulSoup(html, "html.parser").select(SELECTORS[expression]), html
    assert "IPython.core" not in html


def test_the_stored_notebook_is_valid_and_has_only_sanitised_types(stored_files):
    notebook = json.loads(stored_files["sums.ipynb"])
    nbformat.validate(notebook)
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", ())]
    mime_types = {mime_type for output in outputs for mime_type in output.get("data", ())}
    assert mime_types == {"text/plain", "text/html", "image/jpeg"}


@pytest.mark.parametrize("mime_type", ["text/html", "text/markdown"])
def test_active_content_is_neither_stored_nor_rendered(toy_spec, mime_type):
    source = f'{ACTIVE_HTML}<header><span class="k">a</span></header>\n\n$\\hspace{{-999em}}$'
    (bundle,) = convert_displays(toy_spec, Output("", mime_type=mime_type, data=source.encode()))
    rendered = ContentRenderer().render_rich_data({mime_type: source})
    for soup in (
        BeautifulSoup(bundle["text/html"], "html.parser"),
        BeautifulSoup(rendered, "html.parser").div,
    ):
        tags = soup.select("*")
        assert {tag.name for tag in tags} <= {
            *("table", "tbody", "tr", "td", "img", "a", "div", "span", "p"),
            *("math", "mrow", "mspace"),
        }
        assert {name for tag in tags for name in tag.attrs} <= {"alt", "rel", "display"}
        assert soup.td.text == "kept" and "window.ran" not in str(soup)


def test_an_svg_loses_its_scripts_and_external_resources():
    url = "data:image/svg+xml;base64," + base64.b64encode(SVG_IMAGE.encode()).decode()
    image = BeautifulSoup(sanitise_html(f'<img src="{url}">'), "html.parser").img
    svg = base64.b64decode(image["src"].partition(",")[2]).decode()
    assert 'fill="teal"' in svg
    assert "window.ran" not in svg and REMOTE_URL not in svg


@pytest.mark.parametrize(
    "svg",
    [
        '<!DOCTYPE svg [<!ENTITY a "aaaa">]><svg>&a;</svg>',
        '<svg><g id="a"><use href="#b"/></g><use href="#a"/></svg>',
        '<svg><g id="a">' + "<rect/>" * 1_000 + "</g>" + '<use href="#a"/>' * 1_000 + "</svg>",
        "<svg>" + "<g>" * 2_000 + "</g>" * 2_000 + "</svg>",
        "<html/>",
        "<svg",
    ],
    ids=["entity", "nested use", "repeated use", "depth", "root", "truncated"],
)
def test_an_expanding_or_invalid_svg_is_rejected(svg):
    assert sanitise_svg(svg.encode()) == b""


def test_markup_does_not_displace_printed_text():
    capture = OutputCapture(1024)
    for _ in range(2):
        capture.add_display({"text/plain": "table", "text/html": "x" * 500})
    capture.stream.write("y" * 500)
    outputs = capture.pop_outputs()
    assert [(output.text, len(output.data)) for output in outputs] == [
        ("table", 500),
        ("table", 0),
        ("y" * 500, 0),
    ]


def test_the_limits_hold_for_a_sandbox_that_ignores_them(toy_spec):
    limit = toy_spec.limits.output_kb << 10
    oversized_gif = b"GIF89a" + bytes(MAX_IMAGE_BYTES)
    assert convert_displays(
        toy_spec,
        create_html_output("x" * 2 * limit, "long"),
        create_html_output("&" * (limit // 2), "long when escaped"),
        Output("unknown type", mime_type="application/javascript", data=b"f()"),
        Output("not an image", mime_type="image/jpeg", data=b"<script>"),
        Output("large", mime_type="image/gif", data=oversized_gif),
    ) == [
        {"text/plain": text}
        for text in ("long", "long when escaped", "unknown type", "not an image", "large")
    ]
    run = CellResult([create_html_output("x" * (limit // 3))] * 10)
    cells = convert_outputs({index: [run] for index in range(100)}, toy_spec)
    assert limit / 2 < len(json.dumps(cells[0])) < 1.1 * limit
    assert len(json.dumps(cells)) < 21 * limit


def test_a_notebook_without_rich_content_imports_no_parser(toy_course):
    script = """
import sys
from pathlib import Path
from bigrade.course import Course
from bigrade.grading.spec import Job, load_grading_spec
from bigrade.grading.outputs import convert_outputs
from bigrade.grading.results import build_grader_error_result
from bigrade.notebook.submission import Submission
from bigrade.sandbox.protocol.messages import CellResult
from bigrade.sandbox.protocol.outputs import Output

spec = load_grading_spec(Course.load(Path(sys.argv[1])), "ps")
convert_outputs({0: [CellResult([Output("1"), Output("a", is_printed=True)])]}, spec)
build_grader_error_result(Job(spec, Submission("s", {})), "")
print(*{"nh3", "markdown_it", "latex2mathml"} & sys.modules.keys())
"""
    stdout = subprocess.check_output([sys.executable, "-c", script, toy_course.root], text=True)
    assert stdout.strip() == ""

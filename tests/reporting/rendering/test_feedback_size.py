"""The size of a page is linear in the size of its input."""

import base64

import pytest

from bigrade.notebook.markup.image_paths import ImageIndex
from bigrade.notebook.markup.sanitiser import sanitise_html
from bigrade.notebook.parsing import Cell
from bigrade.reporting.rendering.content import ContentRenderer
from tests.reporting.rendering.samples import create_attachment, encode_image, list_image_widths

LARGE_IMAGE = encode_image(600)  # 1 MB
SMALL_IMAGE_URL = "data:image/png;base64," + base64.b64encode(encode_image(20)).decode()
LONG_FORMULA = "$" + "x+" * 900 + "x$"
EXPANDING_SOURCES = {
    "link target": "[a]: http://localhost/" + "a" * 1_900 + "\n\n" + "[a] " * 2_000,
    "link title": '[a]: http://localhost "' + "a" * 9_000 + '"\n\n' + "[a] " * 2_000,
    "image target": "[a]: " + "a" * 9_000 + ".png\n\n" + "![a] " * 2_000,
    "inline image": f"[a]: {SMALL_IMAGE_URL}\n\n" + "![a] " * 100,
    "formula placeholder": LONG_FORMULA + "&#x10fffd;0&#x10fffd;" * 100,
    "table": "|a" * 100 + "\n" + "|-" * 100 + "\n" + "a\n" * 190,
    "table with carriage returns": "|a" * 100 + "\r" + "|-" * 100 + "\r" + "a\r" * 190,
    "macro": r"$\newcommand{\a}[1]{#1#1#1#1}" + r"\a{" * 6 + "x" + "}" * 6 + "$",
    "logo": "$" + r"\TeX" * 400 + "$",
}


@pytest.mark.parametrize("name", EXPANDING_SOURCES)
def test_markdown_does_not_expand_in_an_answer_a_comment_or_an_output(name):
    source = EXPANDING_SOURCES[name]
    pages = [
        ContentRenderer().render_student_cell(Cell("markdown", source)),
        ContentRenderer().render_staff_markdown(source, allow_html=False),
        ContentRenderer().render_outputs([{"data": {"text/markdown": source}}]),
    ]
    assert max(map(len, pages)) < 20 * len(source)


def test_an_attachment_with_100_references_is_embedded_once():
    cell = Cell("markdown", "![](attachment:a) " * 100, attachments={"a": create_attachment(600)})
    html = ContentRenderer().render_student_cell(cell)
    assert list_image_widths(html) == [600] + ["[a: shown above]"] * 99


def test_a_file_that_many_cells_and_outputs_refer_to_is_embedded_once():
    indexes = [ImageIndex({"scan.png": LARGE_IMAGE})]
    renderer = ContentRenderer(indexes, indexes)
    html = "".join(
        renderer.render_student_cell(Cell("markdown", f"![]({n}/../SCAN.png)"))
        + renderer.render_staff_markdown(f"![](scan.png?{n})")
        + renderer.render_outputs([{"data": {"text/html": '<img src="scan.png">'}}])
        for n in range(30)
    )
    assert len(LARGE_IMAGE) < len(html) < 1.4 * len(LARGE_IMAGE)


def test_a_small_image_is_repeated():
    cell = Cell("markdown", "![](attachment:a) " * 10, attachments={"a": create_attachment(16)})
    assert list_image_widths(ContentRenderer().render_student_cell(cell)) == [16] * 10


def test_reference_links_and_a_wide_table_in_ordinary_text_are_rendered():
    table = "|a" * 30 + "\n" + "|-" * 30 + "\n" + "|1" * 30
    source = "See [a].\n\n" * 20 + table + "\n\n[a]: http://localhost/" + "a" * 60
    html = ContentRenderer().render_student_cell(Cell("markdown", source))
    assert (html.count("<a href"), html.count("<td>")) == (20, 30)


@pytest.mark.parametrize(
    "html",
    [
        "<p>" + "".join(f"<b title={n}>" for n in range(90)) + "</p>" + "<p>x</p>" * 1_000,
        '<p><a href="http://localhost/' + "a" * 1_900 + '">' + "<div>x</div>" * 1_000,
        "<div>" * 5_000,
    ],
    ids=["formatting elements", "link", "depth"],
)
def test_misnested_html_does_not_expand(html):
    assert len(sanitise_html(html) or "") < 2 * len(html)

from html.parser import HTMLParser

import pytest

from bigrade.notebook.markup.markdown import MAX_SOURCE_LENGTH
from bigrade.notebook.parsing import Cell
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.reporting.rendering.text import render_code, render_preformatted

PIXEL = "data:image/png;base64,AAAA"


def render_markdown(text, attachments=None, html=False):
    if html:
        return ContentRenderer().render_staff_markdown(text, attachments)
    cell = Cell("markdown", text, attachments=attachments or {})
    return ContentRenderer().render_student_cell(cell)


def list_elements(html):
    elements = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed(html)
    return elements


def list_tags(html):
    return [tag for tag, _ in list_elements(html)]


def test_maths_becomes_mathml_and_is_not_parsed_as_emphasis():
    html = render_markdown("Take $a*b < c*d$ and\n\n$$x_1\n- y_1$$")
    display_modes = [
        attributes["display"] for tag, attributes in list_elements(html) if tag == "math"
    ]
    assert display_modes == ["inline", "block"]
    assert "<mo>&lt;</mo>" in html
    assert not {"em", "li"} & set(list_tags(html))


def test_a_bar_in_a_formula_does_not_split_a_table_cell():
    assert list_tags(render_markdown("| p |\n|---|\n| $P(a|b)$ |")).count("td") == 1


@pytest.mark.parametrize("text", ["`$x$`", "```\n$x$\n```", r"\$5 or \$6", "$5\n\n$6"])
def test_dollars_in_code_and_prices_are_not_maths(text):
    assert "math" not in list_tags(render_markdown(text))
    assert "$" in render_markdown(text)


def test_invalid_formula_is_shown_as_source():
    assert render_markdown(r"$\left( <b>$").strip() == r"<p>$\left( &lt;b&gt;$</p>"


def test_student_html_tags_are_escaped():
    assert (
        render_markdown("Pad with <s> and </s>.").strip()
        == "<p>Pad with &lt;s&gt; and &lt;/s&gt;.</p>"
    )


@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        '<div style="position:fixed" class="total" id="total">10 / 10</div>',
        "<svg onload=alert(1)><iframe src=//localhost></iframe></svg>",
        "[link](javascript:alert(1)) [other](data:text/html,x) [near](../logout)",
        "![far](http://localhost/pixel.png) ![drawn](data:image/svg+xml;base64,AAAA)",
        r"$\href{javascript:alert(1)}{x} \text{<img src=x onerror=alert(1)>} \style{top:0}{y}$",
        r'![$\text{" onerror="alert(1)}$](x "$a$")',
        "&#x10fffd;7&#x10fffd; \ud800",
    ],
)
def test_nothing_runs_loads_or_restyles_the_page(text, html):
    for tag, attributes in list_elements(render_markdown(text, html=html)):
        assert tag not in ("script", "svg", "iframe", "style")
        assert attributes.keys() <= {"alt", "rel", "display"}


def test_only_attached_images_are_embedded():
    images = {"my work.png": {"image/png": "AAAA"}, "x": {"image/svg+xml": "AA"}, "y": 3}
    html = render_markdown("![a](attachment:my%20work.png) ![b](attachment:x)", images)
    assert [a.get("src") for tag, a in list_elements(html) if tag == "img"] == [PIXEL, None]


@pytest.mark.parametrize(
    "text",
    [
        "[" * (MAX_SOURCE_LENGTH + 1),
        "|a" * 300 + "\n" + "|-" * 300 + "\n" + "a\n" * 300,
        "$$" + r"\sideset{a}{a}{" * 10 + "a" + "}" * 10 + "$$",
        r"$\def\a{xx}\def\b{\a\a}\b$",
        "$$" + "{" * 990 + "a" + "}" * 990 + "$$",
    ],
    ids=["long", "table", "sideset", "macros", "deep"],
)
def test_expanding_markdown_is_shown_as_source(text):
    assert text in render_markdown(text)


def test_code_is_highlighted_and_escaped():
    html = render_code('def f():\n    return "</pre><script>"')
    assert '<span class="k">def</span>' in html
    assert set(list_tags(html)) == {"pre", "span"}
    assert list_tags(render_preformatted("<b>")) == ["pre"]

"""Converts Markdown and LaTeX to sanitised HTML whose size is linear in the source's."""

import re
from functools import cache, lru_cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from bigrade.notebook.markup import maths
from bigrade.notebook.markup.highlighting import CSS_CLASSES, highlight_python
from bigrade.notebook.markup.image_paths import list_candidate_paths
from bigrade.notebook.markup.sanitiser import parse_attributes, sanitise_html

# Parsing can take superlinear time, so the source length is limited.
MAX_SOURCE_LENGTH = 20_000  # characters in one text
MAX_TOTAL_SOURCE_LENGTH = 100_000  # characters in all of a student's texts in one notebook
MAX_LINK_EXPANSION = 8  # characters of link targets and titles for each source character

# As in Jupyter, maths is extracted before the parser can take its _ and * for emphasis.
_MATHS = re.compile(
    r"""^[ ]{0,3}(?P<fence>```|~~~).*?(?:^[ ]{0,3}(?P=fence)|\Z)
      | (?<!`)(?P<ticks>`{1,3})[^`]+(?P=ticks)
      | \\[$\\]
      | \$\$(?P<block>.{1,2000}?)\$\$
      | (?P<environment>\\begin\{(?P<name>[a-z]{1,20}\*?)\}.{1,2000}?\\end\{(?P=name)\})
      | \$(?P<inline>(?:[^$\\\n]|\\.|\n(?!\n)){1,2000}+)\$
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_DELIMITER = "\U0010fffd"  # a private-use character on both sides of an extracted formula's index
_PLACEHOLDER = re.compile(f"{_DELIMITER}([0-9]{{1,5}}){_DELIMITER}")
_TAG_OR_TEXT = re.compile(r"<[^<>]*+>|[^<]++")
_LATEX_DELIMITER = re.compile(r"\\[][()\\]")
_DOLLARS = {r"\[": "$$", r"\]": "$$", r"\(": "$", r"\)": "$"}
_IMG_TAG = re.compile(r"<img\s([^<>]*+)>", re.IGNORECASE)
_DATA_URL = re.compile(
    r"""(\]\(<?|\]: ?<?|src=["']?)(data:image/[a-z+]{1,10};base64,[A-Za-z0-9+/=]++)"""
)


@lru_cache(maxsize=256)
def convert_markdown(source: str, allow_html: bool = False) -> str | None:
    """Return sanitised HTML with maths as MathML, or None if `source` exceeds a limit.

    Unless `allow_html` is set, tags stay text, except for an `<img>` that names an image.
    """
    if len(source) > MAX_SOURCE_LENGTH:
        return None
    formulas: dict[int, re.Match[str]] = {}

    def extract_formula(match: re.Match[str]) -> str:
        if not (match["block"] or match["environment"] or match["inline"]):
            return match[0]
        formulas[len(formulas)] = match
        return f"{_DELIMITER}{len(formulas) - 1}{_DELIMITER}"

    def insert_formulas(segment: re.Match[str]) -> str:
        def format_formula(placeholder: re.Match[str]) -> str:
            # Each is inserted once: an entity or a link reference can repeat its placeholder.
            if not (match := formulas.pop(int(placeholder[1]), None)):
                return ""
            latex = match["block"] or match["environment"] or match["inline"]
            mathml = (
                None if segment[0][0] == "<" else maths.render_mathml(latex, not match["inline"])
            )
            return mathml or escape(match[0])

        return _PLACEHOLDER.sub(format_formula, segment[0])

    text = source.encode(errors="replace").decode().replace(_DELIMITER, "")
    text = _MATHS.sub(extract_formula, re.sub(r"\r\n?", "\n", text))
    if _estimate_table_cell_count(text) > 2 * len(source):
        return None
    parser = _get_parser(allow_html)
    tokens = parser.parse(text)
    if _sum_link_lengths(tokens) > MAX_LINK_EXPANSION * len(source):
        return None
    html = parser.renderer.render(tokens, parser.options, {})
    return sanitise_html(_TAG_OR_TEXT.sub(insert_formulas, html), CSS_CLASSES)


def convert_latex(source: str) -> str | None:
    """Convert a `text/latex` output, which is text with delimited formulas."""
    text = _LATEX_DELIMITER.sub(lambda match: _DOLLARS.get(match[0], match[0]), source)
    html = convert_markdown(text.strip())
    return html if html and "<math" in html else None


def extract_data_urls(source: str) -> tuple[str, dict[str, str]]:
    """Replace each inline image, as Colab pastes them, with a short reference.

    Returns the new source, which is what the length limits apply to, and the URLs by reference.
    """
    urls: dict[str, str] = {}

    def replace_url(match: re.Match[str]) -> str:
        reference = f"attachment:inline-image-{len(urls)}"
        urls[reference] = match[2]
        return match[1] + reference

    return _DATA_URL.sub(replace_url, source) if "data:" in source else source, urls


def _estimate_table_cell_count(text: str) -> int:
    """Return an upper bound. The parser pads each short row to the width of the header."""
    blocks = (block.split("\n") for block in re.split(r"\n[ \t]*+\n", text))
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)


def _sum_link_lengths(tokens: list[Token]) -> int:
    """Each use of a link reference repeats the target and title of its definition."""
    children = (child for token in tokens for child in token.children or ())
    return sum(len(str(value)) for child in children for value in child.attrs.values())


def _parse_img_tag(state: StateInline, silent: bool) -> bool:
    """An inline rule for markdown-it. Students write `<img>` to set the width of a scan."""
    if not (match := _IMG_TAG.match(state.src, state.pos, state.posMax)):
        return False
    reference = parse_attributes(match[1]).get("src", "")
    if not (reference.startswith("attachment:") or list_candidate_paths(reference)):
        return False
    if not silent:
        state.push("html_inline", "", 0).content = match[0]
    state.pos = match.end()
    return True


@cache
def _get_parser(allow_html: bool) -> MarkdownIt:
    def highlight_fence(source: str, language: str, _attributes: str) -> str:
        return highlight_python(source) if language in ("python", "py") else ""

    options = {"html": allow_html, "highlight": highlight_fence}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.inline.ruler.push("img_tag", _parse_img_tag)
    return parser

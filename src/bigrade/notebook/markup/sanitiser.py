"""Sanitises HTML against an allowlist, in time and output size linear in the input.

An HTML5 parser alone is not linear: it reopens unclosed formatting elements in each following
block, and scans its stack for each tag. So tags are first filtered and balanced here, and nh3
then parses the result as a browser would.

A sanitised `<img>` loads nothing. It has either a `data:` URL as `src`, or the path or attachment
name that it refers to as `data-reference`.
"""

import re
from collections.abc import Callable, Collection
from functools import cache
from html import escape, unescape

import nh3

from bigrade.notebook.markup.images import SVG, encode_data_url, sanitise_data_url

MAX_DEPTH = 100
MAX_EXPANSION = 8  # how many times longer nh3 may make the balanced HTML

_MATHML_TAGS = {
    *("math", "menclose", "mfrac", "mi", "mmultiscripts", "mn", "mo", "mover", "mpadded"),
    *("mphantom", "mprescripts", "mroot", "mrow", "mspace", "msqrt", "mstyle", "msub", "msubsup"),
    *("msup", "mtable", "mtd", "mtext", "mtr", "munder", "munderover"),
}
# The surrounding page styles these, and a screen reader takes them for its landmarks.
_LANDMARK_TAGS = {"article", "aside", "footer", "header", "main", "nav", "section"}
_TAGS = (nh3.ALLOWED_TAGS - _LANDMARK_TAGS - {"area", "map"}) | _MATHML_TAGS | {"tfoot"}
_VOID_TAGS = {"br", "col", "hr", "img", "wbr"}
_OPTIONAL_END_TAGS = {"dd", "dt", "li", "p", "tbody", "td", "tfoot", "th", "thead", "tr"}

_KEYWORDS = re.compile(r"[a-z -]{1,100}")
_LENGTH = re.compile(r"[a-z]{1,30}|(-?0?\.\d{1,9}|\d{1,2}(\.\d{1,9})?)(em|ex|pt|px|mu|%)?")
_MATHML_ATTRIBUTES = {
    **dict.fromkeys(("accent", "columnalign", "display", "displaystyle", "fence"), _KEYWORDS),
    **dict.fromkeys(("form", "largeop", "mathvariant", "movablelimits"), _KEYWORDS),
    **dict.fromkeys(("separator", "stretchy"), _KEYWORDS),
    **dict.fromkeys(("linethickness", "lspace", "maxsize", "minsize", "rspace", "width"), _LENGTH),
    "scriptlevel": re.compile(r"\+?\d"),
}
_CELL_ATTRIBUTES = {"colspan": re.compile(r"\d{1,2}"), "rowspan": re.compile(r"\d{1,3}")}
_ANY_VALUE = re.compile(r".*", re.DOTALL)
_ATTRIBUTES = {
    **dict.fromkeys(_MATHML_TAGS, _MATHML_ATTRIBUTES),
    "a": {"href": re.compile(r"(https?://|mailto:).{1,2000}", re.IGNORECASE)},
    "img": {
        **dict.fromkeys(("alt", "data-reference", "src"), _ANY_VALUE),
        "width": re.compile(r"\d{1,4}(px|%)?"),
    },
    "ol": {"start": re.compile(r"\d{1,9}")},
    "td": _CELL_ATTRIBUTES,
    "th": _CELL_ATTRIBUTES,
}

# An unterminated token extends to the end of the input, so no position is scanned twice.
_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z)
      | <[!?][^>]*+>?
      | <(?P<raw>script|style|iframe|noscript|template|textarea|title)(?=[\s/>])
        .*?(?:</(?P=raw)\s*+>|\Z)
      | (?P<svg><svg(?=[\s>]).*?(?:</svg>(?:\s*+</svg>)*+|\Z))
      | <(?P<end>/?)(?P<tag>[a-z][^\s/>]*+)
        (?P<attributes>(?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)>?
      | (?P<text><|[^<]++)
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_REMOTE_URL = re.compile(r"\s*(//|(?!attachment:|file:)[a-z][a-z0-9+.-]+:)", re.IGNORECASE)
_LONG_ENTITY = re.compile(r"&#\d{9,}")  # `unescape` raises ValueError for thousands of digits

# These two match only nh3's serialisation, which puts each attribute value in double quotes.
IMAGE_TAG = re.compile(r'<img((?: [a-z-]+="[^"]*+")*+)>')
_SERIALISED_TOKEN = re.compile(r'<(?:"[^"]*+"|[^>])*+>|(?P<text>[^<]++)')


def sanitise_html(html: str, span_classes: Collection[str] = ()) -> str | None:
    """Return the allowed part of `html`, or None if it exceeds `MAX_DEPTH` or `MAX_EXPANSION`."""
    balanced_html = _balance_tags(html.encode(errors="replace").decode(), span_classes)
    if balanced_html is None:
        return None
    sanitised_html = _get_cleaner().clean(balanced_html)
    return sanitised_html if len(sanitised_html) <= MAX_EXPANSION * len(balanced_html) else None


def parse_attributes(text: str) -> dict[str, str]:
    """Parse the part of a start tag that follows its name."""
    attributes: dict[str, str] = {}
    for name, *values in _ATTRIBUTE.findall(text):
        attributes.setdefault(name.lower(), unescape(_LONG_ENTITY.sub("", "".join(values))))
    return attributes


def format_start_tag(tag: str, attributes: dict[str, str]) -> str:
    return f"<{tag}" + "".join(f' {k}="{escape(v)}"' for k, v in attributes.items()) + ">"


def list_image_references(sanitised_html: str) -> list[str]:
    """Return the `data-reference` of each `<img>` in order, with "" where it has none."""
    tags = IMAGE_TAG.findall(sanitised_html)
    return [parse_attributes(tag).get("data-reference", "") for tag in tags]


def has_visible_content(sanitised_html: str) -> bool:
    tokens = _SERIALISED_TOKEN.finditer(sanitised_html)
    return any((t["text"] or "").strip() or t[0].startswith(("<img", "<hr")) for t in tokens)


def redact_html(sanitised_html: str, redact: Callable[[str], str]) -> str:
    """Apply `redact` to text nodes and `alt` attributes, and drop each `href` that it changes."""

    @cache
    def redact_token(token: str) -> str:
        if not token.startswith("<"):
            return escape(redact(unescape(token)), quote=False)
        if not token.startswith(("<a ", "<img ")):
            return token
        tag, _, attribute_text = token[1:-1].partition(" ")
        attributes = parse_attributes(attribute_text)
        if "alt" in attributes:
            attributes["alt"] = redact(attributes["alt"])
        if "href" in attributes and redact(attributes["href"]) != attributes["href"]:
            del attributes["href"]
        return format_start_tag(tag, attributes)

    return _SERIALISED_TOKEN.sub(lambda token: redact_token(token[0]), sanitised_html)


def _balance_tags(html: str, span_classes: Collection[str]) -> str | None:
    output: list[str] = []
    open_tags: list[str] = []

    def close_element(tag: str) -> None:
        while True:
            output.append(f"</{open_tags[-1]}>")
            if open_tags.pop() == tag:
                return

    for token in _TOKEN.finditer(html):
        tag = (token["tag"] or "").lower()
        tag = "div" if tag in _LANDMARK_TAGS else tag
        if token["text"]:
            output.append(token["text"].replace("<", "&lt;"))
        elif token["svg"] and (url := encode_data_url(SVG, token["svg"].encode())):
            output.append(format_start_tag("img", {"src": url, "alt": "Image"}))
        elif tag not in _TAGS:
            continue
        elif token["end"]:
            if tag in open_tags:
                close_element(tag)
        else:
            if _closes_sibling(tag, open_tags):
                close_element(tag)
            attributes = _filter_attributes(tag, token["attributes"], span_classes)
            output.append(format_start_tag(tag, attributes))
            if tag not in _VOID_TAGS:
                open_tags.append(tag)
            if tag in _MATHML_TAGS and token["attributes"].endswith("/"):
                close_element(tag)
            if len(open_tags) > MAX_DEPTH:
                return None
    return "".join(output) + "".join(f"</{tag}>" for tag in reversed(open_tags))


def _closes_sibling(tag: str, open_tags: list[str]) -> bool:
    """Return whether starting `tag` implicitly ends an open `tag` element, as `<li>` does."""
    for open_tag in reversed(open_tags):
        if open_tag not in _OPTIONAL_END_TAGS:
            return False
        if open_tag == tag:
            return True
    return False


def _filter_attributes(tag: str, text: str, span_classes: Collection[str]) -> dict[str, str]:
    patterns = _ATTRIBUTES.get(tag, {})
    attributes = {
        name: value
        for name, value in (parse_attributes(text) if text else {}).items()
        if (name in patterns and patterns[name].fullmatch(value))
        or (tag == "span" and name == "class" and value in span_classes)
    }
    if tag == "img":
        source = attributes.pop("src", "") or attributes.get("data-reference", "")
        attributes.pop("data-reference", None)
        attributes["alt"] = attributes.get("alt") or "Image"
        if url := sanitise_data_url(source):
            attributes["src"] = url
        elif _REMOTE_URL.match(source):
            attributes["alt"] = f"[{attributes['alt']}: an external image, which is not loaded]"
        elif source:
            attributes["data-reference"] = source.strip()
    return attributes


@cache
def _get_cleaner() -> nh3.Cleaner:
    attributes = {tag: set(patterns) for tag, patterns in _ATTRIBUTES.items()}
    return nh3.Cleaner(
        tags=_TAGS,
        attributes=attributes | {"span": {"class"}},
        url_schemes={"http", "https", "mailto", "data"},
    )

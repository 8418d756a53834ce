"""Sanitises an SVG document against an allowlist. The result is only displayed in an `<img>`."""

import re
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

MAX_DEPTH = 100
MAX_USE_EXPANSION = 500_000  # elements that all `<use>` elements together may instantiate

_TAGS = {
    *("svg", "g", "a", "defs", "symbol", "use", "title", "desc", "style", "image", "switch"),
    *("path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "text", "tspan"),
    *("textPath", "clipPath", "mask", "marker", "pattern", "linearGradient", "radialGradient"),
    "stop",
}
_ATTRIBUTE_NAME = re.compile(r"(?!on)[a-z][a-z0-9-]*|xml:space", re.IGNORECASE)
# A CSS escape could spell any of the others.
_EXTERNAL_CSS = re.compile(r"""\\|@|image(-set)?\(|src\(|url\((?!["']?#)""", re.IGNORECASE)
_RASTER_URL = re.compile(r"data:image/(png|jpeg|gif);base64,[A-Za-z0-9+/=\s]*")


def sanitise_svg(data: bytes) -> bytes:
    """Return `data` without scripts, links or external resources; empty if it is invalid."""
    try:
        root = _parse_xml(data)
        if root.tag != "svg":
            return b""
        _filter_element(root, depth=0)
    except (expat.ExpatError, LookupError, ValueError):
        return b""
    if _count_use_expansion(root) > MAX_USE_EXPANSION:
        return b""
    root.set("xmlns", "http://www.w3.org/2000/svg")
    return tostring(root, encoding="unicode").encode()


def _parse_xml(data: bytes) -> Element:
    def reject_internal_subset(
        name: str, system_id: str | None, public_id: str | None, has_internal_subset: int
    ) -> None:
        if has_internal_subset:
            raise ValueError("An internal DTD subset can expand to any size.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartDoctypeDeclHandler = reject_internal_subset
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        tag.rpartition(":")[2], attributes
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.Parse(data.lstrip(), True)
    return builder.close()


def _filter_element(element: Element, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"SVG elements are nested more than {MAX_DEPTH} deep.")
    href = element.get("href") or element.get("xlink:href", "")
    element.attrib = {
        name: value
        for name, value in element.attrib.items()
        if name not in ("href", "xmlns")
        and _ATTRIBUTE_NAME.fullmatch(name)
        and not _EXTERNAL_CSS.search(value)
    }
    if _RASTER_URL.fullmatch(href) if element.tag == "image" else href.startswith("#"):
        element.set("href", href)
    if element.tag == "style":
        del element[:]
        element.text = "" if _EXTERNAL_CSS.search(element.text or "") else element.text
    element[:] = [child for child in element if child.tag in _TAGS]
    for child in element:
        _filter_element(child, depth + 1)


def _count_use_expansion(root: Element) -> float:
    """Count the elements that `<use>` instantiates. Nested use is exponential, so is infinite."""
    sizes: dict[str, float] = {}

    def measure_subtree(element: Element) -> float:
        size = float("inf") if element.tag == "use" else 1 + sum(map(measure_subtree, element))
        fragment = f"#{element.get('id')}"
        sizes[fragment] = max(size, sizes.get(fragment, 0))
        return size

    measure_subtree(root)
    hrefs = (element.get("href", "") for element in root.iter("use"))
    # A browser decodes percent escapes, so an unknown fragment may still have a target.
    return sum(sizes.get(href, float("inf") if "%" in href else 0) for href in hrefs)

"""Converts LaTeX to MathML, which a browser displays without JavaScript."""

import html
import re
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

MAX_FORMULA_LENGTH = 2_000  # characters
MAX_EXPANSION = 40  # characters of MathML for each character of LaTeX, after the first few

_BRACKETS = set("()[]{}|‖")

# These repeat their arguments, so a few of them, nested, expand to any size.
_EXPANDING_COMMAND = re.compile(
    r"\\(def|(re)?new(command|environment)|DeclareMathOperator|sideset)(?![a-z])"
)


def render_mathml(latex: str, is_block: bool) -> str | None:
    """Return the MathML for `latex`, or None if it is invalid, unsupported or exceeds a limit."""
    if len(latex) > MAX_FORMULA_LENGTH or _EXPANDING_COMMAND.search(latex):
        return None
    # The converter lines up the columns of align* but not those of aligned.
    latex = latex.replace("{aligned}", "{align*}")
    try:
        root = convert_to_element(latex, display="block" if is_block else "inline")
        for element in root.iter():
            # The converter's own `convert` unescapes the whole string, so that a < b is a tag.
            element.text = element.text and html.unescape(element.text)
            if element.text in ("∞", "∂", "∇"):  # it makes operators of these, with space around
                element.tag = "mi"
        for element in root.iter():
            _apply_tex_operator_rules(element)
            _add_function_spacing(element)
        markup = tostring(root, encoding="unicode")
    except Exception:  # the converter's errors have no base class, and include IndexError
        return None
    return markup if len(markup) <= MAX_EXPANSION * (len(latex) + 10) else None


def _apply_tex_operator_rules(row: Element) -> None:
    """Stretch a bracket only with \\left or \\right, and make a minus after an operator unary."""
    is_after_operand = False
    for child in row:
        operator = child.text if child.tag == "mo" else None
        if operator in _BRACKETS and not child.attrib:
            child.set("stretchy", "false")
        if operator == "−" and not is_after_operand:
            child.set("form", "prefix")
        is_after_operand = operator is None or operator in ")]}|‖′!⟩"


def _add_function_spacing(row: Element) -> None:
    """Add a thin space after a function name, so that "log x" is not displayed as "logx"."""
    for name, argument in pairwise(row) if row.tag == "mrow" else ():
        if name.tag == "mi" and len(name.text or "") > 1 and argument.tag != "mo":
            name.text = f"{name.text}\N{THIN SPACE}"

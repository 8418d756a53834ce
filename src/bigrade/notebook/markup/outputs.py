"""Converts the markup of a rich cell output to sanitised HTML."""

import re

from bigrade.notebook.markup.sanitiser import has_visible_content, sanitise_html

# scikit-learn and xarray hide HTML that is unreadable until their style sheet reveals it.
_HIDDEN_CONTAINER = re.compile(r"""<div\s[^<>]*?(?:\shidden[\s>]|style=["']display: ?none)""")


def convert_markup(mime_type: str, source: str) -> str | None:
    """Return HTML, or None if `source` exceeds a limit or has nothing that can be displayed."""
    if mime_type == "text/html" and "<style" in source and _HIDDEN_CONTAINER.search(source):
        return None
    if mime_type != "text/html":
        # A pandas table does not need the Markdown and LaTeX parsers, which are slow to import.
        from bigrade.notebook.markup.markdown import convert_latex, convert_markdown

        is_latex = mime_type == "text/latex"
        source = (convert_latex(source) if is_latex else convert_markdown(source, True)) or ""
    html = sanitise_html(source)  # for Markdown, this removes the highlighter's classes
    return html if html and has_visible_content(html) else None

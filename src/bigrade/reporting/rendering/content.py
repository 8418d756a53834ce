"""Renders the cell sources and outputs of one page, within the limits for a page."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from markupsafe import Markup

from bigrade.notebook.markup import images, markdown, sanitiser
from bigrade.notebook.markup.image_paths import ImageIndex
from bigrade.notebook.markup.outputs import convert_markup
from bigrade.notebook.parsing import Cell
from bigrade.reporting.rendering.image_embedding import ImageEmbedder
from bigrade.reporting.rendering.text import render_code, render_preformatted
from bigrade.sandbox.protocol.outputs import MARKUP_TYPES

_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_IMAGE_OUTPUT = Markup('<img src="{}" alt="A picture that the cell drew">')


class ContentRenderer:
    """Create one for each page.

    `student_images` and `instructor_images` are searched for the files that each author's text
    refers to. `redact` removes names from the student's text.
    """

    def __init__(
        self,
        student_images: Sequence[ImageIndex] = (),
        instructor_images: Sequence[ImageIndex] = (),
        redact: Callable[[str], str] | None = None,
    ) -> None:
        self._student_images, self._instructor_images = student_images, instructor_images
        self._is_redacting, self._redact = redact is not None, redact or str
        self._embedder = ImageEmbedder(self._redact)
        self._source_budget = markdown.MAX_TOTAL_SOURCE_LENGTH

    def render_student_cell(self, cell: Cell) -> Markup:
        """Render the source of `cell`, or escape it if that exceeds the page's source budget."""
        is_markdown = cell.cell_type == "markdown"
        source, urls = markdown.extract_data_urls(cell.source) if is_markdown else (cell.source, {})
        redacted_source = self._redact(source)
        if cell.cell_type == "raw" or not self._reserve_source_length(len(source)):
            return render_preformatted(redacted_source)
        if not is_markdown:
            return render_code(redacted_source)
        if (html := markdown.convert_markdown(redacted_source, False)) is None:
            return render_preformatted(redacted_source)
        if "<img" not in html:
            return Markup(html)
        # Redaction also alters file names, so the references come from the original source.
        references = sanitiser.list_image_references(markdown.convert_markdown(source, False) or "")
        is_aligned = len(references) == len(sanitiser.list_image_references(html))
        urls = _encode_attachments(cell.attachments, urls)
        return Markup(
            self._embedder.embed_images(
                html, self._student_images, urls, references if is_aligned else None
            )
        )

    def render_staff_markdown(
        self, text: str, attachments: Mapping[str, Any] | None = None, allow_html: bool = True
    ) -> Markup:
        """Render an instructor's cell or a TA's comment, which no page budget applies to."""
        source, urls = markdown.extract_data_urls(text)
        if (html := markdown.convert_markdown(source, allow_html)) is None:
            return render_preformatted(source)
        if "<img" not in html:
            return Markup(html)
        urls = _encode_attachments(attachments or {}, urls)
        return Markup(self._embedder.embed_images(html, self._instructor_images, urls))

    def render_outputs(self, outputs: Iterable[Mapping[str, Any]]) -> Markup:
        return Markup().join(
            self.render_rich_data(output.get("data", {})) or self._render_text(output)
            for output in outputs
        )

    def render_rich_data(self, bundle: dict[str, Any]) -> Markup | None:
        """Render the image or markup in `bundle`, or return None if it has only plain text.

        It is sanitised again, because stock nbgrader may have written the notebook.
        """
        if (image := images.read_bundle_image(bundle)) and (url := images.encode_data_url(*image)):
            return _IMAGE_OUTPUT.format(url)
        for mime_type in MARKUP_TYPES:
            source = images.read_bundle_text(bundle, mime_type)
            if not source or not (
                mime_type == "text/html" or self._reserve_source_length(len(source))
            ):
                continue
            if html := convert_markup(mime_type, source):
                html = sanitiser.redact_html(html, self._redact) if self._is_redacting else html
                html = self._embedder.embed_images(html, self._student_images, {})
                return Markup(f'<div class="rich-output">{html}</div>')
        return None

    def _render_text(self, output: Mapping[str, Any]) -> Markup:
        traceback, bundle = "\n".join(output.get("traceback", ())), output.get("data", {})
        text = traceback or output.get("text") or images.read_bundle_text(bundle, "text/plain")
        return (
            render_preformatted(self._redact(_ANSI_ESCAPE.sub("", text).rstrip()))
            if text
            else Markup()
        )

    def _reserve_source_length(self, length: int) -> bool:
        if length > min(self._source_budget, markdown.MAX_SOURCE_LENGTH):
            return False
        self._source_budget -= length
        return True


def _encode_attachments(
    attachments: Mapping[str, Any], inline_urls: Mapping[str, str]
) -> dict[str, str]:
    """Return sanitised `data:` URLs by percent-decoded reference."""
    urls = {name: images.sanitise_data_url(url) for name, url in inline_urls.items()}
    for name, bundle in attachments.items():
        if image := images.read_bundle_image(bundle):
            # The classic notebook percent-encodes the name, and JupyterLab does not.
            url = images.encode_data_url(*image)
            urls[f"attachment:{name}"] = urls[f"attachment:{unquote(name)}"] = url
    return {reference: url for reference, url in urls.items() if url}

"""Converts the outputs that the sandbox returned into sanitised notebook JSON."""

import base64
from collections.abc import Iterator, Mapping

from bigrade.grading.spec import GradingSpec
from bigrade.notebook import serialisation
from bigrade.notebook.markup.images import SVG, encode_data_url
from bigrade.sandbox.protocol.messages import CellResult
from bigrade.sandbox.protocol.outputs import IMAGE_TYPES, MARKUP_TYPES, MAX_IMAGE_BYTES, Output

_MAX_NOTEBOOK_TEXT = 20  # times the limit for one cell
_MAX_PARSED_BYTES = 100_000  # of Markdown and LaTeX in one notebook, which are slow to parse
_SIGNATURES = {
    "image/png": b"\x89PNG\r\n\x1a\n",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
}


def convert_outputs(
    cell_results: Mapping[int, list[CellResult]], spec: GradingSpec
) -> dict[int, list[serialisation.Json]]:
    """Return the outputs by cell index. The sandbox is not trusted to have applied the limits."""
    converter = _OutputConverter(cell_limit=(spec.limits.output_kb << 10) + 100)
    return {
        index: [output for result in results for output in converter.convert_run(result)]
        for index, results in cell_results.items()
    }


class _OutputConverter:
    """Converts the outputs of one notebook, and tracks its remaining size budgets."""

    def __init__(self, cell_limit: int) -> None:
        self._cell_limit = cell_limit
        self._text_budget = self._markup_budget = _MAX_NOTEBOOK_TEXT * cell_limit
        self._image_budget = MAX_IMAGE_BYTES
        self._parser_budget = _MAX_PARSED_BYTES

    def convert_run(self, result: CellResult) -> Iterator[serialisation.Json]:
        budget = initial_budget = min(self._cell_limit, self._text_budget)
        texts = []
        for output in result.outputs:  # plain text has priority over markup
            texts.append(output.text[:budget])
            budget -= len(texts[-1])
        for output, text in zip(result.outputs, texts, strict=True):
            if output.is_printed:
                if text:
                    yield serialisation.build_stream_output(text)
                continue
            rich_data = {}
            if output.mime_type in IMAGE_TYPES:
                rich_data = self._convert_image(output)
            elif html := self._convert_markup(output, budget):
                rich_data = {"text/html": html}
                budget -= len(html)
            elif text == output.text:
                text = output.get_fallback_text(budget)
                budget -= len(text) - len(output.text)
            if text or rich_data:
                yield serialisation.build_display_output(text, rich_data)
        self._text_budget -= initial_budget - budget
        if result.failure:
            yield serialisation.build_error_output(str(result.failure))

    def _convert_image(self, output: Output) -> dict[str, str]:
        self._image_budget -= len(output.data)
        if self._image_budget < 0:
            return {}
        # `Image(data)` labels any bytes that it does not recognise as PNG.
        matches = (name for name, prefix in _SIGNATURES.items() if output.data.startswith(prefix))
        mime_type = next(matches, SVG)
        if mime_type in ("image/png", "image/jpeg"):
            return {mime_type: base64.b64encode(output.data).decode()}
        # nbconvert does not display GIF, and other viewers may inline SVG into their page.
        url = encode_data_url(mime_type, output.data) or ""
        self._image_budget -= max(len(url) * 3 // 4 - len(output.data), 0)  # added by escaping
        is_valid = url and self._image_budget >= 0
        return {"text/html": f'<img src="{url}" alt="Image">'} if is_valid else {}

    def _convert_markup(self, output: Output, max_length: int) -> str | None:
        size = len(output.data)
        if output.mime_type not in MARKUP_TYPES or size > min(max_length, self._markup_budget):
            return None
        self._markup_budget -= size  # also if the result is rejected, which bounds the total time
        if output.mime_type != "text/html":
            if size > self._parser_budget:
                return None
            self._parser_budget -= size
        from bigrade.notebook.markup.outputs import convert_markup

        html = convert_markup(output.mime_type, output.data.decode(errors="replace"))
        return html if html and len(html) <= max_length else None

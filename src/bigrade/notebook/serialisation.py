"""Serialises a rebuilt notebook for `autograded/`, where stock nbgrader's tools read it."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from bigrade.notebook.markup.images import read_bundle_image, sanitise_image
from bigrade.notebook.repair.rebuilt_notebook import RebuiltCell, RebuiltNotebook

Json = dict[str, Any]


def serialise_notebook(rebuilt: RebuiltNotebook, outputs: Mapping[int, Sequence[Json]]) -> bytes:
    """Return nbformat 4 JSON, with the `outputs` of each cell by its position in `rebuilt`.

    Ids and metadata are the instructor's, never the student's.
    """
    cells = [
        _build_cell(index, cell, outputs.get(index, ())) for index, cell in enumerate(rebuilt.cells)
    ]
    notebook = {
        "cells": cells,
        "metadata": rebuilt.template.metadata,
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return msgspec.json.encode(notebook)


def build_stream_output(text: str) -> Json:
    return {"output_type": "stream", "name": "stdout", "text": text}


def build_display_output(text: str, rich_data: Mapping[str, str]) -> Json:
    """Return a `display_data` output. `rich_data` is by MIME type, and must be sanitised."""
    data = {"text/plain": text, **rich_data}
    return {"output_type": "display_data", "data": data, "metadata": {}}


def build_error_output(text: str) -> Json:
    return {"output_type": "error", "ename": "Error", "evalue": "", "traceback": [text]}


def build_score_outputs(score: float | None, report: str) -> list[Json]:
    """Return a test cell's outputs. nbgrader reads the first as the score; none is full credit."""
    if score is None:
        return [build_error_output(report)]
    result = {"data": {"text/plain": repr(float(score))}, "metadata": {}, "execution_count": None}
    return [{"output_type": "execute_result", **result}, build_stream_output(report)]


def _build_cell(index: int, cell: RebuiltCell, outputs: Sequence[Json]) -> Json:
    released = cell.template_cell.released if cell.template_cell else None
    cell_json: Json = {
        "cell_type": cell.cell_type,
        "id": (released and released.id) or f"bigrade-{index}",
        "metadata": released.metadata if released else {},
        "source": cell.source,
    }
    if cell.cell_type == "code":
        cell_json |= {"execution_count": None, "outputs": outputs}
        return cell_json
    cell_json["source"], submitted_attachments = _merge_attachments(cell)
    if attachments := (released.attachments if released else {}) | submitted_attachments:
        cell_json["attachments"] = attachments
    return cell_json


def _merge_attachments(cell: RebuiltCell) -> tuple[str, Json]:
    """Return the source of `cell`, and the sanitised images attached to the student's cells.

    Jupyter names each pasted image `image.png`, so a name that two cells of one answer use for
    different images gets a prefix in the later cell.
    """
    attachments: Json = {}
    sources: list[str] = []
    has_conflict = False
    for index, submitted in enumerate(cell.submitted_cells):
        bundles = {
            name: encoded_bundle
            for name, bundle in submitted.attachments.items()
            if name.isprintable() and (encoded_bundle := _encode_attachment(bundle))
        }
        source = submitted.source
        if any(attachments.get(name, bundle) != bundle for name, bundle in bundles.items()):
            has_conflict = True
            source = source.replace("attachment:", f"attachment:{index}-")
            bundles = {f"{index}-{name}": bundle for name, bundle in bundles.items()}
        attachments |= bundles
        sources.append(source)
    return "\n\n".join(sources) if has_conflict else cell.source, attachments


def _encode_attachment(bundle: Any) -> Json | None:
    image = read_bundle_image(bundle)
    data = image and sanitise_image(*image)
    return {image[0]: base64.b64encode(data).decode()} if image and data else None

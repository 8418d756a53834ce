"""Removes the attachments and metadata that nbgrader leaves behind when it clears a solution."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from nbformat import NotebookNode

from bigrade.authoring.build.file_references import find_link_targets, remove_unused_definitions

_MIN_SECRET_LENGTH = 12  # characters; a shorter line turns up by chance
_REQUIRED_KEYS = frozenset({"kernelspec", "language_info", "nbgrader", "tags"})
# Saved results of ipywidgets, python-markdown, jupyterlab-myst, CoCalc and Jupyter's own outputs.
_OUTPUT_KEYS = frozenset(
    {"widgets", "variables", "user_expressions", "outputs", "output_type", "text/plain"}
)


def remove_solution_metadata(released: NotebookNode, original: NotebookNode) -> None:
    """Edit `released` in place. `original` is the notebook with its solutions and outputs."""
    _remove_attachments(released, {cell.source for cell in original.cells})
    texts = [cell.source for cell in original.cells]
    for cell in original.cells:
        for output in cell.get("outputs", ()):
            texts += iterate_strings([output.get("text"), output.get("data")])
    secrets = _split_long_lines(texts) - _split_long_lines(cell.source for cell in released.cells)
    for node in (released, *released.cells):
        for key in node.metadata.keys() - _REQUIRED_KEYS:
            value = node.metadata[key]
            if _has_outputs({key: value}) or _has_secret(value, secrets):
                del node.metadata[key]


def _remove_attachments(released: NotebookNode, original_sources: Collection[str]) -> None:
    unused = [(cell, name) for cell in released.cells for name in _find_unused_attachments(cell)]
    secrets = [
        cell.attachments[name]
        for cell, name in unused
        if cell.source not in original_sources or cell.metadata.get("nbgrader", {}).get("solution")
    ]
    for cell, name in unused:
        if cell.attachments[name] in secrets:  # splitting a cell copies them to both halves
            del cell.attachments[name]
            if not cell.attachments:
                del cell["attachments"]


def _find_unused_attachments(cell: NotebookNode) -> list[str]:
    if not cell.get("attachments"):
        return []
    source = remove_unused_definitions(cell.source)
    targets = find_link_targets(source)
    return [
        name
        for name in cell.attachments
        if f"attachment:{name}" not in targets and f"(attachment:{name})" not in source
    ]


def _has_outputs(value: Any) -> bool:
    if isinstance(value, dict):
        return any(
            (key in _OUTPUT_KEYS and bool(item)) or _has_outputs(item)
            for key, item in value.items()
        )
    return isinstance(value, list) and any(map(_has_outputs, value))


def _has_secret(value: Any, secrets: Collection[str]) -> bool:
    """Only whole lines are compared, as a timestamp or a URL may contain a short output."""
    return any(line in secrets for line in _split_long_lines(iterate_strings(value)))


def _split_long_lines(texts: Iterable[str]) -> set[str]:
    lines = (line.strip() for text in texts for line in text.splitlines())
    return {line for line in lines if len(line) >= _MIN_SECRET_LENGTH}


def iterate_strings(value: Any) -> Iterator[str]:
    """Yield each string in the JSON `value`, apart from the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_strings(item)

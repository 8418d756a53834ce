"""Selects the image files that a result stores: those that its notebooks refer to."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bigrade.notebook import serialisation
from bigrade.notebook.markup.image_paths import (
    ImageIndex,
    find_image,
    get_override_prefix,
    normalise_path,
)
from bigrade.notebook.markup.images import get_mime_type, sanitise_image
from bigrade.notebook.repair.pipeline import SubmittedNotebook
from bigrade.notebook.repair.rebuilt_notebook import RebuiltCell

_IMAGE_SYNTAX = re.compile(r"!\[|<img", re.IGNORECASE)


def collect_images(
    notebooks: Mapping[str, SubmittedNotebook],
    outputs: Mapping[str, Mapping[int, Sequence[serialisation.Json]]],
    submitted: Mapping[str, bytes],
    released: Mapping[str, bytes],
) -> dict[str, bytes]:
    """Return the referenced images, by path relative to the notebooks in `autograded/`.

    The instructor's text resolves to `released` first, and the student's to `submitted` first.
    """
    images: dict[str, bytes] = {}
    released_index = ImageIndex(released)
    for is_student_text in (False, True):  # the instructor's images keep their paths
        for name, notebook in notebooks.items():
            cells = (
                cell
                for cell in notebook.rebuilt.cells
                if cell.is_student_written == is_student_text
            )
            references = list(_find_text_references(cells, is_student_text))
            if is_student_text:
                references += _find_output_references(outputs.get(name, {}))
            if not references:
                continue
            submitted_index = _index_submitted_images(submitted, notebook.path or "")
            indexes = [submitted_index, released_index]
            indexes = indexes if is_student_text else indexes[::-1]
            matches = (find_image(reference, indexes) for reference in dict.fromkeys(references))
            for index, path in dict.fromkeys(filter(None, matches)):
                data = sanitise_image(get_mime_type(path) or "", index.files[path])
                if data and images.setdefault(path, data) != data:
                    images[get_override_prefix(name) + path] = data
    return images


def _index_submitted_images(submitted: Mapping[str, bytes], notebook_path: str) -> ImageIndex:
    """Index `submitted` by path relative to the directory of `notebook_path`."""
    directory = posixpath.dirname(f"/{notebook_path}")
    return ImageIndex(
        {
            normalise_path(posixpath.relpath(f"/{path}", directory)): data
            for path, data in submitted.items()
            if get_mime_type(path)
        }
    )


def _find_text_references(cells: Iterable[RebuiltCell], is_student_text: bool) -> Iterator[str]:
    total_length = 0
    for cell in cells:
        if cell.cell_type != "markdown" or not _IMAGE_SYNTAX.search(cell.source):
            continue
        from bigrade.notebook.markup import markdown, sanitiser

        source, _ = markdown.extract_data_urls(cell.source)
        total_length += len(source) if len(source) <= markdown.MAX_SOURCE_LENGTH else 0
        if is_student_text and total_length > markdown.MAX_TOTAL_SOURCE_LENGTH:
            return
        html = markdown.convert_markdown(source, not is_student_text)
        yield from sanitiser.list_image_references(html or "")


def _find_output_references(outputs: Mapping[int, Sequence[serialisation.Json]]) -> Iterator[str]:
    for cell_outputs in outputs.values():
        for output in cell_outputs:
            if "data-reference" in (html := output.get("data", {}).get("text/html", "")):
                from bigrade.notebook.markup.sanitiser import list_image_references

                yield from list_image_references(html)

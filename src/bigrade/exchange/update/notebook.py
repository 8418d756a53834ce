"""Merges a corrected release into a student's notebook."""

import json
import secrets
from collections import defaultdict
from textwrap import shorten
from typing import Any

from msgspec import Struct

from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.matching import ReleaseMatch, build_template, matches_checksum
from bigrade.models.phrases import format_truncated_list
from bigrade.notebook.files.released import hash_cell
from bigrade.notebook.parsing import Cell, UnreadableNotebookError, parse_notebook

Json = dict[str, Any]

_FIRST_MINOR_VERSION_WITH_IDS = 5
_INSTRUCTOR_METADATA_KEYS = ("nbgrader", "deletable", "editable")
_CHANGES = {
    "updated": "Updated: {}.",
    "added": "Added: {}.",
    "removed": "Removed: {}.",
}
_WARNINGS = {
    "stub": "The starting text of {} changed. Your answer is kept: compare it with a fresh copy.",
    "orphan": "No longer a question: {}. Your answer is kept, as a cell of your own.",
    "kept": "You had edited {}. Your version is kept below the released one.",
    "reset": "You had edited the locked {}. Your version is in the backup only.",
}


class NotebookUpdate(Struct, frozen=True):
    data: bytes | None  # None if the notebook is up to date
    changes: list[str]
    warnings: list[str]  # what the student should check


def update_notebook(data: bytes, released_data: bytes, history: ReleaseHistory) -> NotebookUpdate:
    """Return the student's `data` with the cells of `released_data`, in their order.

    Raises `UnreadableNotebookError`.
    """
    notebook, released = parse_notebook(data), parse_notebook(released_data)
    document, released_document = json.loads(data), json.loads(released_data)
    if len(document.get("cells") or ()) != len(notebook.cells):
        raise UnreadableNotebookError("it is in an old format: open it and save it")
    match = ReleaseMatch(build_template(released), notebook, history)
    match.find_retyped_answers()
    merger = _CellMerger(match, document.get("cells") or [], released_document["cells"])
    cells = merger.merge_cells()
    if not (merger.has_new_metadata or merger.labels.keys() - {"stub"}):
        return NotebookUpdate(None, [], [])
    minor_versions = (each.get("nbformat_minor") for each in (document, released_document))
    minor_version = max((v for v in minor_versions if isinstance(v, int)), default=0)
    if minor_version >= _FIRST_MINOR_VERSION_WITH_IDS:
        _assign_unique_ids(cells)
    document |= {"cells": cells, "nbformat": 4, "nbformat_minor": minor_version}
    changes, warnings = (
        [
            text.format(format_truncated_list(merger.labels[kind]))
            for kind, text in sentences.items()
            if kind in merger.labels
        ]
        for sentences in (_CHANGES, _WARNINGS)
    )
    text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
    # A lone surrogate is written as the JSON escape that it came from.
    encoded = text.encode(errors="backslashreplace")
    return NotebookUpdate(
        encoded, changes or ["Updated the points or settings of cells."], warnings
    )


class _CellMerger:
    """Builds the merged cells as JSON, so that outputs and attachments that stay are unchanged."""

    def __init__(self, match: ReleaseMatch, cells: list[Json], released_cells: list[Json]) -> None:
        self.match, self.cells, self.released_cells = match, cells, released_cells
        self.labels: dict[str, list[str]] = defaultdict(list)  # of cells, by kind of change
        self.has_new_metadata = False

    def merge_cells(self) -> list[Json]:
        match = self.match
        primary_positions = self._select_primary_positions()
        # The cells at each index, then the student's own cells that follow it.
        merged: dict[int, list[Json]] = defaultdict(list)
        own_cells: dict[int, list[Json]] = defaultdict(list)
        previous_index = -1
        for position, cell in enumerate(match.cells):
            index = match.indices.get(position)
            if position in match.obsolete_positions:
                self._record("removed", cell)
            elif index is not None and primary_positions[index] == position:
                merged[index] += self._merge_cell(position, index)
                previous_index = index
            elif index is not None:  # a duplicate, which the student made
                own_cells[previous_index].append(self.cells[position])
            elif (answer_index := match.retyped_indices.get(position)) is not None:
                is_renamed = bool(cell.grade_id) and not merged[answer_index]
                merged[answer_index].append(
                    self._keep_answer(position, answer_index)
                    if is_renamed
                    else self.cells[position]
                )
                previous_index = answer_index
            else:
                own_cells[previous_index].append(self._keep_own_cell(position))
        cells = own_cells[-1]
        for index in range(len(self.released_cells)):
            cells += (merged[index] or self._add_cell(index)) + own_cells[index]
        return cells

    def _select_primary_positions(self) -> dict[int, int]:
        """Return a position for each index: of duplicates, the first that is unedited."""
        match, positions = self.match, dict[int, int]()
        for position in sorted(
            match.indices, key=lambda p: (not match.is_unedited(match.cells[p]), p)
        ):
            positions.setdefault(match.indices[position], position)
        return positions

    def _merge_cell(self, position: int, index: int) -> list[Json]:
        cell, template_cell = self.match.cells[position], self.match.template.cells[index]
        released = template_cell.released
        if (cell.source, cell.cell_type) == (released.source, released.cell_type) and (
            released.attachments.items() <= cell.attachments.items()
        ):
            return [self._copy_metadata(position, index)]
        is_unedited = self.match.is_unedited(cell)
        if template_cell.role == "answer" and not (is_unedited and self._is_stub(cell)):
            return [self._keep_answer(position, index)]
        is_editable = template_cell.role == "plain" and not cell.grade_id
        if is_editable and not is_unedited and self._is_unchanged(released):
            return [self.cells[position]]
        self._record("updated", released)
        if is_unedited or not cell.source.strip():
            return [self.released_cells[index]]
        may_be_work = is_editable or cell.has_flag("solution") or cell.cell_type != "code"
        if not (may_be_work or position in self.match.retyped_indices):
            self._record("reset", released)
            return [self.released_cells[index]]
        self._record("kept", released)
        return [self.released_cells[index], _detach_cell(self.cells[position])]

    def _is_stub(self, cell: Cell) -> bool:
        """Without a checksum, a cell with current text may be an answer that was copied."""
        return bool(matches_checksum(cell, cell.source)) or self.match.is_obsolete(cell)

    def _is_unchanged(self, released: Cell) -> bool:
        """Return whether every known release has the text of `released`."""
        return hash_cell(released.source) in self.match.history.stable_cell_hashes

    def _keep_answer(self, position: int, index: int) -> Json:
        cell, released = self.match.cells[position], self.match.template.cells[index].released
        if cell.cell_type != released.cell_type:  # the grader reads it, and nbgrader would not
            return self.cells[position]
        if matches_checksum(cell, released.source) is False:
            self._record("stub", released)
        return self._copy_metadata(position, index)

    def _copy_metadata(self, position: int, index: int) -> Json:
        """Return the student's cell with the points, flags and tags of the released one."""
        cell, released = self.match.cells[position], self.match.template.cells[index].released
        if cell.metadata.get("nbgrader") == released.metadata.get("nbgrader"):
            return self.cells[position]
        self.has_new_metadata = True
        metadata = _detach_cell(self.cells[position])["metadata"] | released.metadata
        return self.cells[position] | {"metadata": metadata}

    def _keep_own_cell(self, position: int) -> Json:
        cell = self.match.cells[position]
        if not cell.grade_id:
            return self.cells[position]
        self.has_new_metadata = True
        if cell.has_flag("solution"):
            self._record("orphan", cell)
        return _detach_cell(self.cells[position])

    def _add_cell(self, index: int) -> list[Json]:
        template_cell = self.match.template.cells[index]
        released = template_cell.released
        if template_cell.role == "plain" and (self._is_unchanged(released) or not released.source):
            return []  # the student deleted it, or has an edited copy without an id
        self._record("added", released)
        return [self.released_cells[index]]

    def _record(self, kind: str, cell: Cell) -> None:
        first_line = cell.source.strip().partition("\n")[0][:200]
        is_named = cell.grade_id and not cell.grade_id.startswith("cell-")  # nbgrader's default
        label = f"“{shorten(first_line, 40, placeholder='…')}”"
        self.labels[kind].append(cell.grade_id if is_named else label)


def _detach_cell(cell: Json) -> Json:
    """Return `cell` as one that the student added: unlocked, and without a released id."""
    metadata = cell["metadata"] if isinstance(cell.get("metadata"), dict) else {}
    own_metadata = {k: v for k, v in metadata.items() if k not in _INSTRUCTOR_METADATA_KEYS}
    return {key: value for key, value in cell.items() if key != "id"} | {"metadata": own_metadata}


def _assign_unique_ids(cells: list[Json]) -> None:
    used_ids = set()
    for cell in cells:
        if not isinstance(cell.get("id"), str) or cell["id"] in used_ids:
            cell["id"] = secrets.token_hex(4)
        used_ids.add(cell["id"])

"""Recomputes the spec digests of bigrade 0.1.0 to 0.3.0, which hashed their version and structs.

The keys, their order and the default limits are those of the released code: never change them.
"""

from typing import Any

import msgspec

from bigrade.grading.inputs import GradingInputs
from bigrade.notebook.submission import compute_files_digest
from bigrade.notebook.template import AssignmentTemplate, TemplateCell

LEGACY_VERSIONS = ("0.1.0", "0.2.0", "0.3.0")
_DEFAULT_LIMITS = {
    "cell_seconds": 10,
    "question_seconds": 5,
    "submission_seconds": 120,
    "memory_mb": 2048,
    "processes": 64,
    "disk_mb": 200,
    "output_kb": 64,
    "file_mb": 25,
    "submission_mb": 50,
    "files": 500,
    "cells": 2000,
}
_CELL_FIELDS = ("cell_type", "source", "id", "metadata", "attachments")
_QUESTION_FIELDS = ("id", "kind", "points", "notebook", "grade_id", "answer_ids")


def compute_legacy_digest(spec: GradingInputs, version: str) -> str:
    """Return the digest that `version`, one of `LEGACY_VERSIONS`, gives to the files of `spec`."""
    configured = {name: getattr(spec.limits, name) for name in spec.configured_limits}
    fields: list[Any] = [
        spec.course_id,
        _describe_template(spec.template, version),
        spec.released_files,
        spec.grader_files,
        spec.secret,
        _DEFAULT_LIMITS | configured,
        spec.preload,
    ]
    # 0.1.0 could not grade with these, so its results are stale in a course that now has them.
    has_newer_inputs = spec.editable_files or spec.hidden_test_files or spec.data_directories
    if version != "0.1.0" or has_newer_inputs:
        fields += [
            spec.configured_limits,
            spec.executables,
            spec.editable_files,
            spec.solution_files,
            spec.hidden_test_files,
            spec.data_directories,
        ]
    return compute_files_digest({version: msgspec.msgpack.encode(fields)})


def _describe_template(template: AssignmentTemplate, version: str) -> dict[str, Any]:
    keys = ("notebooks", "cells", "released") if version == "0.3.0" else ("sheets", "slots", "cell")
    notebooks_key, cells_key, released_key = keys

    def describe_cell(cell: TemplateCell) -> dict[str, Any]:
        released = {released_key: _get_fields(cell.released, _CELL_FIELDS)}
        return released | _get_fields(cell, ("role", "full_source", "points"))

    notebooks = [
        {
            "name": notebook.name,
            cells_key: list(map(describe_cell, notebook.cells)),
            "metadata": notebook.metadata,
        }
        for notebook in template.notebooks
    ]
    questions = [_get_fields(question, _QUESTION_FIELDS) for question in template.questions]
    return {"assignment": template.assignment, notebooks_key: notebooks, "questions": questions}


def _get_fields(value: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}

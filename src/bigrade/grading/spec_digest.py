"""Computes the digest that tells whether a stored result is current.

It covers the course's own inputs that can decide a score, in a canonical form. Changing that form
makes every stored result stale, so a new input must be hashed only when a course uses it.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bigrade.grading.grader_files import get_grader_paths, select_used_files
from bigrade.grading.inputs import GradingInputs
from bigrade.notebook.template import TemplateCell


def compute_spec_digest(spec: GradingInputs, data_directories: Sequence[str]) -> str:
    """Return the digest of `spec`. `data_directories` is the setting, with its relative paths."""
    assignment = spec.template.assignment
    grader_files = select_used_files(spec.grader_files, assignment)
    inputs = {
        "notebooks": {
            notebook.name: [_describe_cell(cell) for cell in notebook.cells]
            for notebook in spec.template.notebooks
        },
        "released": _hash_files(spec.released_files.items()),
        "graders": _hash_files(
            (_remove_assignment_name(path, assignment), data) for path, data in grader_files.items()
        ),
        "seeds": grader_files and [spec.course_id, spec.secret],  # only graders/ uses them
        "limits": {name: float(getattr(spec.limits, name)) for name in spec.configured_limits},
        "preload": spec.preload,
        "executables": sorted(spec.executables),
        "editable": sorted(spec.editable_files),
        "solutions": _hash_files(spec.solution_files.items()),
        "hidden_tests": _hash_files(spec.hidden_test_files.items()),
        "data_directories": data_directories,
    }
    return hashlib.sha256(json.dumps(_drop_empty(inputs), sort_keys=True).encode()).hexdigest()


def _describe_cell(cell: TemplateCell) -> dict[str, Any]:
    """Omit the id, the attachments and other metadata, which saving a notebook may change."""
    released = cell.released
    return _drop_empty(
        {
            "type": released.cell_type,
            "source": released.source,
            "solution": cell.is_code and cell.full_source != released.source and cell.full_source,
            "grade_id": released.grade_id,
            "flags": list(filter(released.has_flag, ("grade", "locked", "solution", "task"))),
            "points": cell.points is not None and [float(cell.points)],
            "demo": cell.is_demo,
        }
    )


def _remove_assignment_name(path: str, assignment: str) -> str:
    """Return `path` in a form that renaming `assignment` does not change."""
    file_path, directory = get_grader_paths(assignment)
    return "<tests>" if path == file_path else path.replace(directory, "<tests>/", 1)


def _hash_files(files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    return {path: hashlib.sha256(data).hexdigest() for path, data in files}


def _drop_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}

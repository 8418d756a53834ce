"""Decides what an update writes to a student's copy, and what it tells them."""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.matching import ReleaseMatch, build_template
from bigrade.exchange.update.notebook import update_notebook
from bigrade.hand.personal import NUMBERS_FILE
from bigrade.models.phrases import format_truncated_list
from bigrade.notebook.files.released import hash_content
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook

MAX_OTHER_NOTEBOOKS = 20  # that are examined for a renamed copy
_MIN_MATCHED_FRACTION = 0.3  # of the released cells, in a renamed copy


@dataclass
class UpdatePlan:
    files: dict[str, bytes] = field(default_factory=dict)  # to write, by path
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what the student should check
    is_complete: bool = True  # false if a notebook or a file stays out of date


def is_assignment_notebook(path: str) -> bool:
    return path.endswith(".ipynb") and "/" not in path


def plan_update(
    files: Mapping[str, bytes], released: Mapping[str, bytes], history: ReleaseHistory
) -> UpdatePlan:
    """Return the update of a copy with `files` to `released`. It deletes no file."""
    plan = UpdatePlan()
    names = [name for name in released if is_assignment_notebook(name)]
    renamed = _find_renamed_copies(files, {name: released[name] for name in names}, history)
    for name in names:
        paths = [path for path in (name, renamed.get(name)) if path and path in files]
        if not paths:
            plan.files[name] = released[name]
            plan.changes.append(f"Added the notebook {name}.")
        for path in paths:
            _plan_notebook(plan, path, files[path], released[name], history)
    given_files = {path: data for path, data in released.items() if path not in names}
    _plan_given_files(plan, files, given_files, history)
    return plan


def _plan_notebook(
    plan: UpdatePlan, path: str, data: bytes, released: bytes, history: ReleaseHistory
) -> None:
    try:
        update = update_notebook(data, released, history)
    except UnreadableNotebookError as error:
        plan.is_complete = False
        plan.warnings.append(
            f"{path} was not updated, because {error}. Restore it from a checkpoint or from a "
            "submitted attempt and update again, or fetch a fresh copy."
        )
        return
    if update.data:
        plan.files[path] = update.data
        plan.changes += [f"{path}: {line}" for line in update.changes]
        plan.warnings += [f"{path}: {line}" for line in update.warnings]


def _find_renamed_copies(
    files: Mapping[str, bytes], notebooks: Mapping[str, bytes], history: ReleaseHistory
) -> dict[str, str]:
    """Return, by released name, the copy that the grader would prefer to the file of that name."""
    templates = {name: build_template(parse_notebook(data)) for name, data in notebooks.items()}
    others = sorted(
        path for path in files if is_assignment_notebook(path) and path not in notebooks
    )
    answer_counts: dict[str, dict[str, int]] = defaultdict(dict)  # by released name, then by path
    for path in (*(name for name in notebooks if name in files), *others[:MAX_OTHER_NOTEBOOKS]):
        with suppress(UnreadableNotebookError):
            notebook = parse_notebook(files[path])
            names = [path] if path in notebooks else list(notebooks)
            matches = {name: ReleaseMatch(templates[name], notebook, history) for name in names}
            fractions = {name: _compute_matched_fraction(each) for name, each in matches.items()}
            name = max(fractions, key=fractions.__getitem__, default="")
            if name and (path == name or fractions[name] >= _MIN_MATCHED_FRACTION):
                edited = (not matches[name].is_unedited(cell) for cell in notebook.cells)
                answer_counts[name][path] = sum(edited)
    best_paths = {
        name: max(counts, key=counts.__getitem__) for name, counts in answer_counts.items()
    }
    return {name: path for name, path in best_paths.items() if path != name}


def _compute_matched_fraction(match: ReleaseMatch) -> float:
    """Equal text counts more than an equal id, which the notebooks of an assignment may share."""
    cells = match.template.cells
    weights = {
        index: 1 if match.cells[position].source == cells[index].released.source else 0.6
        for position, index in match.indices.items()
    }
    return sum(weights.values()) / max(len(cells), 1)


def _plan_given_files(
    plan: UpdatePlan,
    files: Mapping[str, bytes],
    released: Mapping[str, bytes],
    history: ReleaseHistory,
) -> None:
    hashes = defaultdict(set)  # of each version, by path
    for file in history.index.files:
        hashes[file.path].add(file.sha256)
    added, updated = [], []
    for path, data in released.items():
        if path not in files:
            added.append(path)
        elif files[path] == data:
            continue
        elif hash_content(files[path]) in hashes[path]:
            updated.append(path)
        elif path in history.editable_files:
            if len(hashes[path]) > 1:
                plan.warnings.append(
                    f"The released {path} has changed. You have edited yours, so it is kept: "
                    "compare it with a fresh copy."
                )
        elif len(hashes[path]) > 1:
            updated.append(path)
            plan.warnings.append(f"You had edited {path}. Your version is in the backup only.")
        else:
            plan.warnings.append(
                f"Your {path} differs from the released one. It is kept, but grading replaces it."
            )
    plan.files |= {path: released[path] for path in (*added, *updated)}
    for verb, paths in (("Updated", updated), ("Added", added)):
        if paths:
            plan.changes.append(f"{verb} files: {format_truncated_list(paths)}.")
    if NUMBERS_FILE in updated:
        plan.warnings += _describe_new_numbers(files[NUMBERS_FILE], released[NUMBERS_FILE])


def _describe_new_numbers(old_data: bytes, new_data: bytes) -> list[str]:
    """Name the questions whose table of personal numbers differs, if the student had one."""
    try:
        old, new = dict(json.loads(old_data)), dict(json.loads(new_data))
    except (TypeError, ValueError, RecursionError):
        return []
    changed = [question for question in new if question in old and old[question] != new[question]]
    changed += [
        q for q in new if q in old and q not in changed and new[q].get("same_as") in changed
    ]
    if not changed:
        return []
    return [
        f"Your personal numbers for {format_truncated_list(changed)} may have changed. Run the "
        "cells that show them again, and check your answers: they are graded on the new numbers."
    ]

"""Selects the submitted file for each of an assignment's notebooks, and rebuilds it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Literal

from bigrade.course import Limits
from bigrade.notebook.files.checkpoints import is_checkpoint
from bigrade.notebook.files.released import (
    find_edited_files,
    find_released_path,
    get_directory_prefix,
)
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook
from bigrade.notebook.repair.rebuild import build_blank_notebook, rebuild_notebook
from bigrade.notebook.repair.rebuilt_notebook import RebuiltNotebook
from bigrade.notebook.repair.ungraded import (
    WorkDetector,
    find_misplaced_modules,
    sort_by_likelihood,
)
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import AssignmentTemplate, NotebookTemplate, Question

MAX_CANDIDATES = 20
_MAX_LISTED_FILES = 10


@dataclass(frozen=True)
class SubmittedNotebook:
    """One notebook of a submission. A "foreign" one has a file, but none that can be graded."""

    rebuilt: RebuiltNotebook  # the released notebook, unless `state` is "found"
    state: Literal["found", "missing", "foreign", "unreadable"]
    path: str | None = None  # of the student's file


@dataclass(frozen=True)
class RepairedSubmission:
    notebooks: dict[str, SubmittedNotebook]  # by the notebook's name
    notes: tuple[str, ...]  # for the student and the TA; the review reasons come first
    status: Literal["graded", "needs_review", "unreadable"]

    @property
    def roots(self) -> set[str]:
        """The top level and the directory of each graded notebook, as prefixes of paths."""
        paths = (notebook.path or "" for notebook in self.notebooks.values())
        return {"", *map(get_directory_prefix, paths)}

    def get_answer_source(self, question: Question) -> str:
        """Return the student's source for `question`, or "" if its cells are blank."""
        answers = self.notebooks[question.notebook].rebuilt.answers
        return "\n\n".join(answers[name] for name in question.answer_ids if name in answers)


def repair_submission(
    template: AssignmentTemplate,
    submission: Submission,
    limits: Limits,
    released: Mapping[str, bytes] = MappingProxyType({}),
) -> RepairedSubmission:
    """Rebuild each notebook of `template`. No copy of a file in `released` is a candidate."""
    notes = _describe_skipped_files(submission)
    review_reasons: list[str] = []
    files = {
        path: data
        for path, data in submission.own_files.items()
        if not (is_checkpoint(path) or find_released_path(path, released))
    }
    candidates, parse_errors = _list_candidates(template, files, limits, review_reasons)
    notebooks = {}
    for notebook_template in template.notebooks:
        if copies := candidates[notebook_template.name]:
            notebook = _select_candidate(
                notebook_template, copies, parse_errors, notes, review_reasons
            )
        else:
            notebook = _build_missing_notebook(
                notebook_template, submission, parse_errors, review_reasons
            )
            if checkpoint := _find_checkpoint(notebook_template, submission, limits):
                review_reasons.append(_describe_ungraded(checkpoint))
                if notebook.state == "missing":
                    notebook = replace(notebook, state="foreign")
        notebooks[notebook_template.name] = notebook
        prefix = f"{notebook_template.name}: " if len(template.notebooks) > 1 else ""
        notes += [prefix + note for note in notebook.rebuilt.notes]
        review_reasons += [prefix + reason for reason in notebook.rebuilt.review_reasons]
    if all(notebook.state == "missing" for notebook in notebooks.values()):
        notebooks = {name: replace(notebooks[name], state="unreadable") for name in notebooks}
    all_notes = (*review_reasons, *notes)
    if any(notebook.state == "unreadable" for notebook in notebooks.values()):
        return RepairedSubmission(notebooks, all_notes, "unreadable")
    return RepairedSubmission(notebooks, all_notes, "needs_review" if review_reasons else "graded")


def describe_ungraded_work(
    repaired: RepairedSubmission,
    submission: Submission,
    released: Mapping[str, bytes],
    inspect_contents: bool = True,
) -> list[str]:
    """Return a review reason for the first ungraded file that may contain the work, if any.

    Without `inspect_contents`, archives and exports are judged by their names.
    """
    graded_paths = {notebook.path for notebook in repaired.notebooks.values()}
    files = {path: data for path, data in submission.own_files.items() if path not in graded_paths}
    if not (files or submission.skipped):
        return []
    edited = find_edited_released_files(repaired, submission, released)
    ungraded_files: dict[str, bytes | None] = dict.fromkeys(submission.skipped)
    ungraded_files |= {path: data for path, data in files.items() if path not in edited}
    rebuilt = [notebook.rebuilt for notebook in repaired.notebooks.values()]
    detector = WorkDetector(rebuilt, released, bool(edited), inspect_contents)
    roots = repaired.roots
    for path in sort_by_likelihood(ungraded_files):
        released_path = find_released_path(path, released)
        if released_path and path.removesuffix(released_path) in roots:
            continue
        is_unread_notebook = ungraded_files[path] is None and path.endswith(".ipynb")
        if is_unread_notebook or detector.may_contain_work(path, ungraded_files[path]):
            return [_describe_ungraded(path)]
    return [_describe_ungraded(p) for p in find_misplaced_modules(files, released, edited)[:1]]


def find_edited_released_files(
    repaired: RepairedSubmission, submission: Submission, released: Mapping[str, bytes]
) -> dict[str, str]:
    """Map the path of each released file that the student edited to its path in `released`."""
    return find_edited_files(submission.own_files, released, repaired.roots)


def _describe_skipped_files(submission: Submission) -> list[str]:
    notes = [f"{path} was not read: {reason}" for path, reason in submission.skipped.items()]
    if (excess_count := len(notes) - _MAX_LISTED_FILES) > 0:
        return [*notes[:_MAX_LISTED_FILES], f"{excess_count} more files were not read"]
    return notes


def _describe_ungraded(path: str) -> str:
    return f"the work may be in {path}, which was not graded"


def _find_checkpoint(
    template: NotebookTemplate, submission: Submission, limits: Limits
) -> str | None:
    """Return the path of a checkpoint that has answers to `template`."""
    for path in filter(is_checkpoint, submission.files):
        with suppress(UnreadableNotebookError):
            copy = rebuild_notebook(template, parse_notebook(submission.files[path], limits.cells))
            if copy.similarity and copy.answers:
                return path
    return None


def _list_candidates(
    template: AssignmentTemplate,
    files: Mapping[str, bytes],
    limits: Limits,
    review_reasons: list[str],
) -> tuple[dict[str, dict[str, RebuiltNotebook]], dict[str, str]]:
    """Return the rebuilt files by notebook name and path, and the parse errors by path."""
    expected_paths = {_get_file_name(notebook_template) for notebook_template in template.notebooks}
    paths = [
        path
        for path, data in files.items()
        if path.endswith(".ipynb")
        or (b"{" in data[:8] and b'"cell_type"' in data and b'"nbformat"' in data)
    ]
    paths.sort(key=lambda path: path not in expected_paths)
    if len(paths) > (max_count := MAX_CANDIDATES + len(expected_paths)):
        review_reasons.append(
            f"there are {len(paths)} notebooks, and only {max_count} were looked at"
        )
    candidates: dict[str, dict[str, RebuiltNotebook]] = {t.name: {} for t in template.notebooks}
    parse_errors = {}
    for path in paths[:max_count]:
        try:
            notebook = parse_notebook(files[path], limits.cells)
        except UnreadableNotebookError as error:
            parse_errors[path] = str(error)
            continue
        copies = [rebuild_notebook(t, notebook) for t in template.notebooks]
        best = max(copies, key=lambda r: (r.similarity, path == _get_file_name(r.template)))
        if best.similarity:
            candidates[best.template.name][path] = best
    return candidates, parse_errors


def _select_candidate(
    template: NotebookTemplate,
    copies: dict[str, RebuiltNotebook],
    parse_errors: dict[str, str],
    notes: list[str],
    review_reasons: list[str],
) -> SubmittedNotebook:
    """Select the copy with most answers. Add a review reason if another has different ones."""
    file_name = _get_file_name(template)
    path = max(copies, key=lambda path: (len(copies[path].answers), path == file_name))
    selected = copies[path]
    for other_path, copy in copies.items():
        if other_path == path:
            continue
        if other_path == file_name or copy.answers.items() - selected.answers.items():
            review_reasons.append(f"{path} and {other_path} hold different work; {path} was graded")
        else:
            notes.append(f"{other_path} is another copy, with no other work")
    for other_path, reason in parse_errors.items():
        if other_path == file_name or (not selected.answers and other_path.endswith(".ipynb")):
            review_reasons.append(f"{other_path} cannot be read: {reason}; {path} was graded")
    if path != file_name:
        notes.append(f"{path} was graded as {file_name}")
    return SubmittedNotebook(selected, "found", path)


def _build_missing_notebook(
    template: NotebookTemplate,
    submission: Submission,
    parse_errors: dict[str, str],
    review_reasons: list[str],
) -> SubmittedNotebook:
    file_name = _get_file_name(template)
    if file_name in parse_errors or (parse_errors and file_name not in submission.files):
        path = file_name if file_name in parse_errors else next(iter(parse_errors))
        review_reasons.append(f"{path} cannot be read: {parse_errors[path]}")
        return SubmittedNotebook(build_blank_notebook(template), "unreadable", path)
    if any(PurePosixPath(path).name == file_name for path in submission.skipped):
        return SubmittedNotebook(build_blank_notebook(template), "unreadable")
    if file_name in submission.files:
        review_reasons.append(f"{file_name} holds none of this notebook's questions")
        return SubmittedNotebook(build_blank_notebook(template), "foreign", file_name)
    review_reasons.append(f"{file_name} is not in the submission")
    return SubmittedNotebook(build_blank_notebook(template), "missing")


def _get_file_name(template: NotebookTemplate) -> str:
    return f"{template.name}.ipynb"

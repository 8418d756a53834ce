"""Finds authoring errors in an instructor's notebook that nbgrader does not report."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.grading.spec import get_grader_paths
from bigrade.models.errors import ValidationError
from bigrade.models.phrases import format_suggestion
from bigrade.notebook.markers import Markers
from bigrade.notebook.template import (
    AssignmentTemplate,
    NotebookTemplate,
    TemplateCell,
    find_tested_question,
)

_FUNCTION = re.compile(r"^def \w", re.MULTILINE)


def lint_assignment(
    template: AssignmentTemplate,
    has_checks: Mapping[str, bool],
    markers: Markers,
    file_problems: Iterable[str],
) -> None:
    """Raise `ValidationError` with `file_problems` and every authoring error in `template`.

    `has_checks` maps each question in `graders/` to whether any test checks it.
    """
    problems = [
        *(
            problem
            for notebook in template.notebooks
            for problem in _lint_notebook(template, notebook, markers)
        ),
        *_find_unmatched_questions(template, has_checks),
        *file_problems,
    ]
    if problems:
        raise ValidationError("\n  ".join([f"{template.assignment} cannot be built:", *problems]))


def validate_editable_files(entries: Iterable[str], released: Collection[str]) -> Iterator[str]:
    """Yield a problem for each of `entries` that is a notebook or is not in `released`."""
    for entry in entries:
        setting = f"{CONFIG_FILE_NAME}: editable_files: {entry!r}"
        if entry.endswith(".ipynb"):
            yield f"{setting} is a notebook. Students edit a notebook's answer cells: remove it."
        elif entry not in released:
            candidates = [name for name in released if not name.endswith(".ipynb")]
            same_name_paths = [name for name in candidates if Path(name).name == Path(entry).name]
            suggestion = f" Did you mean {same_name_paths[0]}?" if same_name_paths else ""
            suggestion = suggestion or format_suggestion(entry, candidates)
            yield f"{setting} is not a released file.{suggestion}"


def _lint_notebook(
    template: AssignmentTemplate, notebook: NotebookTemplate, markers: Markers
) -> Iterator[str]:
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if language.lower() != "python":
        yield f"{notebook.name}.ipynb is in {language}, and bigrade grades only Python."
    hidden_question_ids = {
        q.id for q in template.questions if (q.kind, q.notebook) == ("hidden", notebook.name)
    }
    for number, cell in enumerate(notebook.cells, 1):
        name = cell.released.grade_id
        if problem := _lint_cell(cell, name in hidden_question_ids, markers):
            yield f"{notebook.name}.ipynb, cell {name or number}: {problem}"


def _lint_cell(cell: TemplateCell, has_hidden_tests: bool, markers: Markers) -> str | None:
    released = cell.released.source
    if marker := markers.find_misspelt_marker(released):
        return (
            f"{marker!r} is not a marker, so students would get what it should hide. "
            "Check its spelling and capitals."
        )
    if cell.role == "test" and find_tested_question(released):
        return "put hidden_tests between ### BEGIN HIDDEN TESTS and ### END HIDDEN TESTS."
    is_signature_removed = _FUNCTION.search(cell.full_source) and not _FUNCTION.search(released)
    if has_hidden_tests and is_signature_removed and markers.solution.begin not in cell.full_source:
        return (
            "students would get an empty cell, without the function's first line. "
            "Put ### BEGIN SOLUTION and ### END SOLUTION around what they are to write."
        )
    return None


def _find_unmatched_questions(
    template: AssignmentTemplate, has_checks: Mapping[str, bool]
) -> Iterator[str]:
    """Yield an error for each `hidden_tests` call without checks, and the converse."""
    question_ids = [question.id for question in template.questions if question.kind == "hidden"]
    grader_paths = " or ".join(get_grader_paths(template.assignment))
    for name in question_ids:
        if not has_checks.get(name):
            yield (
                f'The notebook calls hidden_tests("{name}"), but there are no checks for it in '
                f"{grader_paths}.{format_suggestion(name, has_checks.keys() - {*question_ids})}"
            )
    for name in has_checks:
        if name not in question_ids:
            yield f'graders/ has the question {name}, but no cell calls hidden_tests("{name}").'

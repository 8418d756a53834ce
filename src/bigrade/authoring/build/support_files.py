"""Decides which of the files beside an assignment's notebooks are released, and in what form."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from bigrade.authoring.build.file_references import classify_references
from bigrade.authoring.build.otter import find_otter_syntax
from bigrade.authoring.build.python_stripping import MarkerError, create_stub
from bigrade.models.errors import ValidationError
from bigrade.notebook.markers import Markers
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook
from bigrade.notebook.template import AssignmentTemplate

if TYPE_CHECKING:
    from traitlets.config import Config

# Where editors, Jupyter and version control keep copies of other files. A course that sets
# `CourseDirectory.ignore` replaces nbgrader's list, so some of that list is repeated here.
_ALWAYS_IGNORED = (
    *(".ipynb_checkpoints", ".virtual_documents", ".jupyter_cache", ".jupyter_ystore.db*"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".git", ".hg", ".svn", ".history"),
    *("*~", "#*#", ".#*", ".~*", ".*.sw[a-p]", ".*.kate-swp"),
)
_BACKUP_NAME = re.compile(r".*\.(ipynb[._-].+|py[._-](bak|backup|old|orig|rej|save|tmp|\d+)\b.*)")
_COMPILED_SUFFIXES = (".pyc", ".pyo", ".pyd", ".so")
_EXPORT_HEADER = re.compile(rb"^(# )? *jupytext:|^# In\[[ \d]*\]:", re.MULTILINE)
_MIN_SOLUTION_LENGTH = 24  # characters; a shorter solution turns up by chance


class SupportFiles(NamedTuple):
    files: dict[str, bytes]
    warnings: list[str]  # each starts with a path inside the assignment
    problems: list[str]  # reasons to refuse the build


def is_executable(path: Path) -> bool:
    return path.is_file() and bool(path.stat().st_mode & 0o100)


def read_support_files(directory: Path, config: "Config") -> dict[str, bytes]:
    """Read every file except the assignment's notebooks. Unlike nbgrader, follow symlinks."""
    from nbgrader.coursedir import CourseDirectory

    patterns = [*CourseDirectory(config=config).ignore, *_ALWAYS_IGNORED]
    return {
        name: path.read_bytes()
        for name, path in _walk_files(directory, patterns)
        if "/" in name or not fnmatchcase(name, "[!.]*.ipynb")
    }


def select_support_files(
    sources: Mapping[str, bytes], template: AssignmentTemplate, markers: Markers
) -> SupportFiles:
    """Convert the Python files of `sources` to stubs, and omit or reject other solution files."""
    files: dict[str, bytes] = {}
    warnings, problems = [], []
    notebook_stems = {notebook_template.name for notebook_template in template.notebooks}
    for name, data in sources.items():
        if reason := _find_omission_reason(name, data, template, markers):
            warnings.append(f"{name} is not released: {reason}.")
            continue
        try:
            files[name] = _strip_file(name, data, markers)
        except MarkerError as error:
            problems.append(f"{name}: {error}.")
            continue
        if name.endswith(".ipynb"):
            warnings.append(f"{name} is released as an ordinary file, and is not graded.")
        elif name.removesuffix(".pdf") in notebook_stems:
            warnings.append(f"{name} is released. Delete it if it is an export of the solution.")
        elif all(
            region.begin.encode() in data for region in (markers.solution, markers.hidden_tests)
        ):
            warnings.append(f"{name} is editable, so its hidden tests are removed and never run.")
    stub_stems = {PurePosixPath(name).stem for name in files if files[name] != sources[name]}
    for name in _find_compiled_copies(files, stub_stems | notebook_stems):
        warnings.append(f"{name} is not released: it is a compiled copy of a solution.")
        del files[name]
    references = classify_references(files, template)
    for name in sorted(references.solution_only):
        warnings.append(
            f"{name} is not released: only a solution or a mark scheme shows or writes it. "
            "To release it, name it in a cell that students see."
        )
        del files[name]
    warnings += [
        f"{name} is released, although a solution shows or writes it: it is also used elsewhere."
        for name in sorted(references.solution_but_needed)
    ]
    warnings += [
        f"{name} is released, although only hidden tests use it: they run on the released files."
        for name in sorted(references.hidden_test_only)
    ]
    return SupportFiles(files, warnings, problems)


def decode_text(data: bytes) -> str:
    """Decode `data` for searching, whatever its format."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _walk_files(directory: Path, ignore_patterns: Sequence[str]) -> Iterator[tuple[str, Path]]:
    # nbgrader's `is_ignored` lists the directory again for each file and pattern.
    for path in sorted(directory.iterdir()):
        name = path.name
        if any(fnmatchcase(name, pattern) for pattern in ignore_patterns):
            continue
        if path.is_file():
            yield name, path
        elif path.is_dir():
            if any(path.samefile(parent) for parent in path.parents):
                raise ValidationError(f"{path} is a link to a directory that contains it.")
            for child_name, child_path in _walk_files(path, ignore_patterns):
                yield f"{name}/{child_name}", child_path
        elif not path.exists():
            raise ValidationError(f"{path} is a link to {path.readlink()}, which does not exist.")


def _strip_file(name: str, data: bytes, markers: Markers) -> bytes:
    if name.endswith(".py") and b"\0" not in data:
        return create_stub(data, markers)
    if marker := markers.find_region(decode_text(data)):
        raise MarkerError(
            f"it contains {marker!r}, and regions are removed only from notebooks and .py files. "
            "Remove the region, or add the file to CourseDirectory.ignore"
        )
    return data


def _find_omission_reason(
    name: str, data: bytes, template: AssignmentTemplate, markers: Markers
) -> str | None:
    if _BACKUP_NAME.fullmatch(name.rpartition("/")[2]):
        return "it is a backup"
    stem = name.rpartition(".")[0]
    if any(
        stem == notebook_template.name for notebook_template in template.notebooks
    ) and _EXPORT_HEADER.search(data):
        return f"it is an export of {stem}.ipynb"
    is_notebook_json = data[:64].lstrip().startswith(b"{") and b'"nbformat"' in data
    is_notebook = name.endswith(".ipynb") or is_notebook_json
    if is_notebook and (content := _find_private_content(data, template, markers)):
        return (
            f"it is a notebook with {content}, and only solutions/{template.assignment}/*.ipynb "
            "are built and graded"
        )
    return None


def _find_private_content(
    data: bytes, template: AssignmentTemplate, markers: Markers
) -> str | None:
    """Describe what keeps the notebook in `data` from being released as an ordinary file."""
    try:
        notebook = parse_notebook(data)
    except UnreadableNotebookError:
        return "invalid content"
    if find_otter_syntax(notebook):
        return "otter-grader syntax"
    if any(cell.has_flag(f) for cell in notebook.cells for f in ("solution", "grade", "task")):
        return "nbgrader cells"
    text = "\n".join(cell.source for cell in notebook.cells)
    if markers.find_region(text) or markers.find_misspelt_marker(text):
        return "solution or test markers"
    lines = {line.strip() for line in text.splitlines()}
    for template_cell in (
        template_cell
        for notebook_template in template.notebooks
        for template_cell in notebook_template.cells
    ):
        removed = set(template_cell.full_source.splitlines()) - set(
            template_cell.released.source.splitlines()
        )
        secret = {line.strip() for line in removed if not line.lstrip().startswith("#")} - {""}
        if sum(map(len, secret)) >= _MIN_SOLUTION_LENGTH and secret <= lines:
            return f"the hidden part of cell {template_cell.released.grade_id}"
    return None


def _find_compiled_copies(names: Collection[str], module_names: Collection[str]) -> list[str]:
    return [
        name
        for name in names
        if name.endswith(_COMPILED_SUFFIXES)
        and name.rpartition("/")[2].partition(".")[0] in module_names
    ]

"""Finds the files of graders/ and reference/ that one assignment's hidden tests can use."""

import ast
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

_IGNORED_FILE = re.compile(r"(^|/)([.#]|README)[^/]*$|~$")  # such as an editor's backup
_DYNAMIC_IMPORT = re.compile(
    rb"\b(import_module|__import__|runpy|pkgutil|spec_from_file_location)\b"
)
_MODULE_PATH = re.compile(r"\w*[./][\w./]+")
_PACKAGE_FILE_NAMES = ("__init__.py", "conftest.py")  # loaded without an import statement


def get_grader_paths(assignment: str) -> tuple[str, str]:
    """Return the file and the directory that may hold the hidden tests of `assignment`."""
    name = re.sub(r"\W", "_", assignment)
    return f"graders/test_{name}.py", f"graders/{name}/"


def select_used_files(files: Mapping[str, bytes], assignment: str) -> dict[str, bytes]:
    """Return the tests of `assignment`, the modules that they may import, and every data file.

    The result errs towards more files: modules are matched by their last name only, and code that
    computes a module's name selects all of `files`.
    """
    files = {path: data for path, data in files.items() if not _IGNORED_FILE.search(path)}
    used = [path for path in files if path.startswith(get_grader_paths(assignment))]
    if not used:
        return {}
    unused = {path: PurePosixPath(path) for path in files.keys() - used if path.endswith(".py")}
    for path in used:  # the list grows
        names = _list_module_names(files[path]) if path.endswith(".py") else frozenset()
        if names is None:
            return files
        packages = PurePosixPath(path).parents
        for candidate, module in list(unused.items()):
            if module.name in _PACKAGE_FILE_NAMES:
                is_used = module.parent in packages or module.parent.name in names
            else:
                is_used = module.stem in names
            if is_used:
                used.append(candidate)
                del unused[candidate]
    # The tests of an assignment that solutions/ lacks, and their data, are not this one's.
    test_directories = {path.parent for path in unused.values() if path.name.startswith("test_")}
    other_directories = tuple(
        f"{directory}/"
        for directory in test_directories
        if len(directory.parts) == 2 and not any(directory.name.encode() in files[p] for p in used)
    )
    return {
        path: data
        for path, data in files.items()
        if path not in unused and not path.startswith(other_directories)
    }


@lru_cache(maxsize=256)
def _list_module_names(source: bytes) -> frozenset[str] | None:
    """Return each part of the module paths that `source` names, or None if they are unknown."""
    if _DYNAMIC_IMPORT.search(source):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # such as an invalid escape sequence
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    paths = []
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
                paths.append(path)
            case ast.Constant(value=str(path)) if _MODULE_PATH.fullmatch(path):
                paths.append(path)  # as in `pytest_plugins`, or a file that the tests read
            case ast.Assign(targets=[ast.Name(id="__all__")], value=value):
                paths += re.findall(r"\w+", ast.unparse(value))
    return frozenset(part for path in paths for part in re.split(r"[./]", path))

"""Renames an assignment's directories, and its name in the settings and the graders."""

import ast
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME, Settings, read_settings
from bigrade.grading.spec import get_grader_paths
from bigrade.models.errors import ConfigurationError, ConflictError

# The settings whose keys are assignments.
_KEYED_SETTINGS = ("due", "early_results", "assignments")


@dataclass
class FileChanges:
    """What a rename did to the instructor's files. Paths are relative to the course."""

    edited_paths: list[str] = field(default_factory=list)
    kept_paths: list[str] = field(default_factory=list)  # not moved, as their new names exist


def rename_files(course: Course, old: str, new: str, rollback: ExitStack) -> FileChanges:
    """Move and edit the files, and push onto `rollback` a callback that reverts each step.

    A step that is already done is skipped, so a rerun completes a rename that was interrupted.
    """
    root, changes = course.root, FileChanges()
    config_path = root / CONFIG_FILE_NAME
    if _list_keyed_settings(course.settings, old):
        _write_file(config_path, _replace_keys(config_path.read_bytes(), old, new), rollback)
        if settings := _list_keyed_settings(read_settings(config_path), old):
            raise ConfigurationError(
                f"{CONFIG_FILE_NAME} computes the name {old!r} in {settings[0]}, so it cannot be "
                "edited for you. Write the name out there, and run this again."
            )
        changes.edited_paths.append(CONFIG_FILE_NAME)
    for source, target in _list_moves(course, old, new):
        if not _move_path(source, target, rollback):
            changes.kept_paths.append(str(source.relative_to(root)))
    solution_names = [path.name for path in course.get_solution_directory(new).iterdir()]
    for path in sorted([*root.glob("graders/**/*.py"), *root.glob("reference/**/*.py")]):
        code = path.read_bytes()
        if (edited_code := _replace_references(code, old, new, solution_names)) != code:
            _write_file(path, edited_code, rollback)
            changes.edited_paths.append(str(path.relative_to(root)))
    return changes


def delete_derived_files(course: Course, kept_paths: list[str]) -> list[str]:
    """Delete those of `kept_paths` that bigrade can write again, and return the others."""
    derived_prefixes = ("assignments/", "autograded/", "feedback/")
    for path in kept_paths:
        if path.startswith(derived_prefixes):
            shutil.rmtree(course.root / path)
    return [path for path in kept_paths if not path.startswith((*derived_prefixes, ".bigrade/"))]


def _list_keyed_settings(settings: Settings, assignment: str) -> list[str]:
    """Return the names of the settings that have an entry for `assignment`."""
    return [name for name in _KEYED_SETTINGS if assignment in getattr(settings, name)]


def check_grader_paths(course: Course, old: str, new: str) -> None:
    """Raise if `new` would share its hidden tests with another assignment than `old`."""
    for other in course.assignments:
        if other not in (old, new) and get_grader_paths(other) in map(get_grader_paths, (old, new)):
            raise ConflictError(
                f"{other} has its hidden tests in {' or '.join(get_grader_paths(other))} too."
            )


def _list_moves(course: Course, old: str, new: str) -> Iterator[tuple[Path, Path]]:
    root = course.root
    parents = [root / "solutions", root / "assignments"]
    for name in ("submitted", "autograded", "feedback"):
        parents += sorted(root.glob(f"{name}/*/"))
    for parent in parents:
        yield parent / old, parent / new
    for old_path, new_path in zip(get_grader_paths(old), get_grader_paths(new), strict=True):
        if old_path != new_path:
            yield root / old_path, root / new_path
    for parent in course.state_directory.glob("*/"):
        for suffix in (".zip", ".json"):
            if (path := parent / f"{old}{suffix}").is_file():
                yield path, parent / f"{new}{suffix}"
        if (parent / old).is_dir() and (parent / new).is_dir():  # stored files have unique names
            yield from [(path, parent / new / path.name) for path in (parent / old).iterdir()]
        elif (parent / old).is_dir():
            yield parent / old, parent / new


def _move_path(source: Path, target: Path, rollback: ExitStack) -> bool:
    """Return False if `source` stays, because `target` exists."""
    if source.exists():
        # Where file names ignore case, a change of case finds the source under the target's name.
        if target.exists() and not target.samefile(source):
            return False
        source.rename(target)
        rollback.callback(target.rename, source)
    return True


def _write_file(path: Path, data: bytes, rollback: ExitStack) -> None:
    rollback.callback(path.write_bytes, path.read_bytes())
    path.write_bytes(data)


def _replace_keys(code: bytes, old: str, new: str) -> bytes:
    """Replace each string literal `old` in `code` that can name an assignment."""
    other_settings = set(Settings.__struct_fields__) - set(_KEYED_SETTINGS)
    literals = [
        node
        for statement in ast.parse(code).body
        if not other_settings & {ast.unparse(each) for each in getattr(statement, "targets", ())}
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and node.value == old
    ]
    lines = code.splitlines(keepends=True)
    for index in {node.lineno - 1 for node in literals}:
        pattern = rb"""(["'])%s\1""" % re.escape(old.encode())
        lines[index] = re.sub(pattern, rb"\g<1>%s\g<1>" % new.encode(), lines[index])
    return b"".join(lines)


def _replace_references(code: bytes, old: str, new: str, solution_names: list[str]) -> bytes:
    """Replace imports of the hidden tests of `old`, and paths through its directories.

    A path that starts with `old` is one only if it continues with one of `solution_names`.
    """
    solution_pattern = "|".join(map(re.escape, solution_names))
    old_module, new_module = (Path(get_grader_paths(name)[1]).name for name in (old, new))
    replacements = (
        (r"(\bgraders[./](?:test_)?)", old_module, new_module, r"\b"),
        (r"""(\bsolutions(?:/|["'] */ *["']|["'], *["']))""", old, new, r"""(?=[/"'])"""),
        (r"""(["'])""", old, new, rf"""(?=/(?:{solution_pattern})[/"'])"""),
    )
    for prefix, old_text, new_text, suffix in replacements:
        pattern = f"{prefix}{re.escape(old_text)}{suffix}"
        code = re.sub(pattern.encode(), rf"\g<1>{new_text}".encode(), code)
    return code

"""Validates the `data_directories` setting, which widens what student code can read."""

from collections.abc import Iterable
from pathlib import Path

from bigrade.models.errors import ConfigurationError

_PRIVATE_DIRECTORIES = """
    solutions graders reference submitted autograded feedback .bigrade .git assignments
"""
_KERNEL_DIRECTORIES = ("/proc", "/sys", "/dev")
_PRIVATE_NOTE = "which student code must not read"


def resolve_data_directories(
    names: Iterable[str], course_root: Path, workspace: Path
) -> list[Path]:
    """Resolve the symlinks in `names`, and reject a directory that would expose private files."""
    course_root = course_root.resolve()
    private = [(course_root / name).resolve() for name in _PRIVATE_DIRECTORIES.split()]
    directories = []
    for name in names:
        directory = Path(name).resolve()
        prefix = f"course_config.py: data_directories: {name}"
        if not Path(name).is_absolute():
            raise ConfigurationError(f"{prefix} must be an absolute path.")
        if not directory.is_dir():
            raise ConfigurationError(f"{prefix} does not exist or is not a directory.")
        for path in (course_root, workspace, *private, *map(Path, _KERNEL_DIRECTORIES)):
            if path.is_relative_to(directory):
                raise ConfigurationError(
                    f"{prefix} includes {path}, which student code must not read."
                )
        for path in private:
            if directory.is_relative_to(path):
                raise ConfigurationError(
                    f"{prefix} is inside {path}, which student code must not read."
                )
        directories.append(directory)
    return directories

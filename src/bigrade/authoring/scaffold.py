"""Writes the starter course, whose files are in `starter/`."""

import shutil
from pathlib import Path

from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.models.errors import ValidationError

STARTER_DIRECTORY = Path(__file__).with_name("starter")


def write_starter_course(directory: Path) -> None:
    if (directory / CONFIG_FILE_NAME).exists():
        raise ValidationError(f"{directory} is a course already: it has a {CONFIG_FILE_NAME}.")
    require_empty_directory(directory)
    copy_course_files(STARTER_DIRECTORY, directory)


def require_empty_directory(directory: Path) -> None:
    """Raise unless `directory` is absent, or contains nothing but `.git` and `.venv`."""
    if directory.exists() and not directory.is_dir():
        raise ValidationError(f"{directory} is a file. Name a new or empty directory.")
    if entries := sorted({path.name for path in directory.glob("*")} - {".git", ".venv"}):
        raise ValidationError(
            f"{directory} is not empty: it has {entries[0]}. Name a new or empty directory."
        )


def copy_course_files(source: Path, target: Path) -> None:
    """Copy the contents of `source` to `target`, without caches or read-only modes."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        if path.is_file():
            copy = shutil.copyfile(path, target / path.name)
            copy.chmod(copy.stat().st_mode | path.stat().st_mode & 0o111)  # scripts stay executable
        elif path.is_dir() and path.name not in ("__pycache__", ".ipynb_checkpoints"):
            copy_course_files(path, target / path.name)

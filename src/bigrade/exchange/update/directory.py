"""Reads a student's directory for an update, and writes the update after a backup."""

import itertools
import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bigrade.exchange.archive import get_executables, list_parents
from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.plan import UpdatePlan, plan_update


def plan_directory_update(
    directory: Path, released: Mapping[str, bytes], history: ReleaseHistory
) -> UpdatePlan:
    """Return the update of `directory`. It leaves out each path that is not a regular file."""
    paths = {*released, *(path.name for path in directory.glob("[!.]*.ipynb"))}
    blocked = {path for path in paths if not _is_writable_path(directory, path)}
    files = {p: (directory / p).read_bytes() for p in paths - blocked if (directory / p).exists()}
    plan = plan_update(
        files, {p: data for p, data in released.items() if p not in blocked}, history
    )
    for path in sorted(blocked.intersection(released)):
        with suppress(OSError):
            if (directory / path).read_bytes() == released[path]:
                continue
        plan.is_complete = False
        plan.warnings.append(f"{path} was not updated: a link or a directory is in its way.")
    return plan


def apply_update(directory: Path, plan: UpdatePlan, released: Mapping[str, bytes]) -> Path | None:
    """Write `plan.files`. Return the directory that has the replaced files, if there were any."""
    replaced = [path for path in plan.files if (directory / path).exists()]
    backup_directory = _save_backup(directory, replaced) if replaced else None
    executables = get_executables(released)
    for path, data in plan.files.items():
        _replace_file(directory / path, data, is_executable=path in executables)
    return backup_directory


def _is_writable_path(directory: Path, path: str) -> bool:
    """Return whether `path` is a regular file or can become one, without following a link."""
    expected_types = dict.fromkeys(list_parents(path), stat.S_IFDIR) | {path: stat.S_IFREG}
    for name, expected_type in expected_types.items():
        try:
            if stat.S_IFMT((directory / name).lstat().st_mode) != expected_type:
                return False
        except FileNotFoundError:
            break
    return True


def _save_backup(directory: Path, paths: list[str]) -> Path:
    """Copy `paths` to a new directory beside `directory`, so that they are never submitted."""
    for number in itertools.count(1):
        backup_directory = directory.with_name(f"{directory.name}-backup-{number}")
        with suppress(FileExistsError):
            backup_directory.mkdir()
            break
    for path in paths:
        (backup_directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(directory / path, backup_directory / path)
    return backup_directory


def _replace_file(path: Path, data: bytes, *, is_executable: bool) -> None:
    """Replace `path` atomically, so that a full disk leaves the previous content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".update-{os.getpid()}")
    try:
        temporary_path.touch(0o777 if is_executable else 0o666)  # before the umask
        temporary_path.write_bytes(data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)

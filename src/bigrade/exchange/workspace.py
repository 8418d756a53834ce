"""A student's own copy of an assignment. Nothing here overwrites their work."""

import glob
import itertools
import os
import textwrap
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bigrade.course import Limits
from bigrade.exchange.archive import format_left_out, get_executables, validate_path
from bigrade.exchange.messages import (
    MAX_SKIPPED_FILES,
    AssignmentListing,
    Exchange,
    Receipt,
    SubmissionRequirements,
)
from bigrade.models.errors import BigradeError, NotFoundError, ValidationError
from bigrade.notebook.files.checkpoints import is_checkpoint
from bigrade.notebook.files.released import ReleaseIndex, hash_cell, match_copies
from bigrade.notebook.files.tool_files import scan_tool_files
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook
from bigrade.notebook.submission import read_submission

_VERSION_FILE_NAME = ".version"


def write_missing_files(directory: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write the `files` that `directory` lacks, and return their paths."""
    missing = [name for name in files if not os.path.lexists(directory / name)]
    executables = get_executables(files)
    for name in missing:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        mode = 0o777 if name in executables else 0o666  # before the umask
        (directory / name).touch(mode)
        (directory / name).write_bytes(files[name])
    return missing


def fetch_missing_files(
    exchange: Exchange, assignment: str, directory: Path, files: Mapping[str, bytes]
) -> list[str]:
    """As `write_missing_files`, and tell the course if that makes a whole new copy."""
    written = write_missing_files(directory, files)
    if len(written) == len(files):
        with suppress(BigradeError):  # the files are there, and an older service has no such route
            exchange.set_copy_version(assignment, None)
    return written


def find_assignment_directory(exchange: Exchange, base_directory: Path, assignment: str) -> Path:
    """Return the directory of `assignment`, after moving one that has a former name."""
    if not os.path.lexists(base_directory / assignment):
        for listing in exchange.get_overview().assignments:
            if listing.assignment == assignment:
                follow_rename(base_directory, listing)
    return base_directory / assignment


def follow_rename(base_directory: Path, listing: AssignmentListing) -> None:
    """Give the directory of a renamed assignment its new name, unless that exists."""
    directory = base_directory / listing.assignment
    for name in reversed(listing.former_names):
        if (base_directory / name).is_dir() and not os.path.lexists(directory):
            (base_directory / name).rename(directory)


def find_main_notebook(directory: Path, released: Container[str]) -> Path:
    """Return the notebook to open, or `directory` if it has none."""
    notebooks = directory.glob("*.ipynb")
    return min(notebooks, key=lambda path: (path.name not in released, path), default=directory)


def has_obsolete_cells(directory: Path, requirements: SubmissionRequirements) -> bool:
    """Return whether a notebook has a cell, other than an answer, that was since corrected."""
    for name in requirements.notebooks if requirements.obsolete_cell_hashes else ():
        with suppress(OSError, UnreadableNotebookError):
            cells = parse_notebook((directory / f"{name}.ipynb").read_bytes()).cells
            sources = (c.source for c in cells if c.source.strip() and not c.has_flag("solution"))
            if not requirements.obsolete_cell_hashes.isdisjoint(map(hash_cell, sources)):
                return True
    return False


def create_fresh_copy(directory: Path, files: Mapping[str, bytes]) -> Path:
    """Write `files` beside `directory`, and return the path. An unedited earlier copy is reused."""
    for number in itertools.count(1):
        copy = directory.with_name(f"{directory.name}-fresh{f'-{number}' * (number > 1)}")
        is_unedited = (
            (copy / name).is_file() and (copy / name).read_bytes() == data
            for name, data in files.items()
        )
        if not copy.exists() or all(is_unedited):
            break
    write_missing_files(copy, files)
    return copy


def submit_directory(
    exchange: Exchange,
    assignment: str,
    directory: Path,
    limits: Limits,
    release: ReleaseIndex | None = None,
) -> Receipt:
    """Submit `directory`. Unchanged copies of the files in `release` are listed, not uploaded."""
    if not directory.is_dir():
        raise NotFoundError(f"There is no directory {directory}. Fetch {assignment} first.")
    release = release or exchange.get_requirements(assignment).release
    tool_files = scan_tool_files(directory.resolve(), release.paths)
    submission = read_submission(directory.resolve(), "", limits, release, tool_files)
    for name, reason in submission.skipped.items():
        if name.endswith(".ipynb") and not is_checkpoint(name):
            advice = " Clear its outputs and save it." * ("size" in reason)
            raise ValidationError(f"{name} cannot be handed in: {reason}.{advice}")
    files = dict(submission.files)
    skipped = _find_edited_fresh_copies(exchange, assignment, directory) | submission.skipped
    for name in submission.files:
        try:
            validate_path(name)
        except ValidationError:
            del files[name]
            skipped[repr(name)] = "its name cannot be stored"
    skipped_files = [textwrap.shorten(f"{name}: {reason}", 200) for name, reason in skipped.items()]
    skipped_files += format_left_out(tool_files)
    mtimes = [path.stat().st_mtime for path in directory.glob("*.ipynb")]
    saved_at = datetime.fromtimestamp(max(mtimes), UTC) if mtimes else None
    copies = match_copies(files, release).hashes
    own_files = {name: data for name, data in files.items() if name not in copies}
    return exchange.submit_attempt(
        assignment, own_files, saved_at, skipped_files[:MAX_SKIPPED_FILES], copies=copies
    )


def _find_edited_fresh_copies(
    exchange: Exchange, assignment: str, directory: Path
) -> dict[str, str]:
    """Return a warning by path for each edited fresh copy that is newer than `directory`."""
    last_mtime = max((path.stat().st_mtime for path in directory.glob("*.ipynb")), default=0)
    copies = directory.parent.glob(f"{glob.escape(directory.name)}-fresh*/*.ipynb")
    newer = [path for path in copies if path.is_file() and path.stat().st_mtime > last_mtime]
    released = exchange.fetch_assignment(assignment) if newer else {}
    reason = f"it was saved more recently, but only the directory {directory.name} is handed in"
    return {
        str(path.relative_to(directory.parent)): reason
        for path in newer
        if path.read_bytes() != released.get(path.name)
    }


def get_feedback_directory(directory: Path, receipt: Receipt) -> Path:
    return directory / "feedback" / receipt.timestamp


def read_feedback_version(directory: Path, receipt: Receipt) -> str | None:
    """Return the version of the feedback on `receipt` that `directory` holds, if any."""
    path = get_feedback_directory(directory, receipt) / _VERSION_FILE_NAME
    return path.read_text() if path.exists() else None


def save_feedback(directory: Path, receipt: Receipt, pages: Mapping[str, str]) -> Path:
    feedback_directory = get_feedback_directory(directory, receipt)
    feedback_directory.mkdir(parents=True, exist_ok=True)
    for notebook, html in pages.items():
        (feedback_directory / f"{notebook}.html").write_text(html, encoding="utf-8")
    (feedback_directory / _VERSION_FILE_NAME).write_text(receipt.feedback_version or "")
    return feedback_directory

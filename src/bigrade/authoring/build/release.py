"""Writes a draft's generated files and release, and registers its questions."""

import tempfile
from pathlib import Path

from bigrade.authoring.build.draft import ReleaseDraft, create_draft
from bigrade.authoring.build.support_files import is_executable
from bigrade.authoring.source_state import read_source_fingerprints, save_build_record
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.notebook.submission import IGNORED_NAMES


def build_assignment(course: Course, assignment: str, backend: Backend) -> ReleaseDraft:
    """Build and register `assignment`. A failure leaves the previous release unchanged."""
    draft = create_draft(course, assignment, backend)
    install_draft(course, draft)
    return draft


def install_draft(course: Course, draft: ReleaseDraft) -> None:
    """Register and write `draft`. The gradebook changes only if the files could be written."""
    from bigrade.gradebook import Gradebook, register_assignment
    from bigrade.gradebook.publication import record_shown_totals
    from bigrade.gradebook.release_store import load_release_store

    with Gradebook(course) as gradebook, gradebook.write_transaction():
        # New questions hold totals, after which it is unknown who has seen theirs.
        record_shown_totals(gradebook, draft.template.assignment)
        register_assignment(gradebook, draft.template)
        write_release(course, draft)
    # Students may get this version through an LMS, and their copies count against no limit.
    load_release_store(course, draft.template.assignment)
    _record_build(course, draft)


def _record_build(course: Course, draft: ReleaseDraft) -> None:
    assignment = draft.template.assignment
    generated_paths = {f"solutions/{assignment}/{name}" for name in draft.generated_files}

    def is_output(path: str) -> bool:
        return path.startswith("assignments/") or path in generated_paths

    current = read_source_fingerprints(course, assignment)
    inputs = {path: each for path, each in draft.sources.items() if not is_output(path)}
    outputs = {path: each for path, each in current.items() if is_output(path)}
    save_build_record(course, assignment, inputs | outputs)


def list_stale_files(course: Course, draft: ReleaseDraft) -> list[str]:
    """Return the paths, relative to the course, that `write_release` would write or remove."""
    assignment = draft.template.assignment
    paths = [
        *_find_changed_files(course.get_solution_directory(assignment), draft.generated_files),
        *_find_stale_paths(course.get_release_directory(assignment), draft),
    ]
    return [str(path.relative_to(course.root)) for path in paths]


def write_release(course: Course, draft: ReleaseDraft) -> None:
    """Write the files of `draft` that differ. A complete new directory replaces the old one."""
    assignment = draft.template.assignment
    for path, data in _find_changed_files(
        course.get_solution_directory(assignment), draft.generated_files
    ).items():
        path.write_bytes(data)
    release = course.get_release_directory(assignment)
    if not _find_stale_paths(release, draft):
        return
    release.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".building-", dir=release.parent
    ) as temporary_directory:
        new_release = Path(temporary_directory, "new")
        for name, data in draft.files.items():
            (new_release / name).parent.mkdir(parents=True, exist_ok=True)
            (new_release / name).write_bytes(data)
        for name in draft.executable_paths:
            mode = (new_release / name).stat().st_mode
            (new_release / name).chmod(
                mode | (mode & 0o444) >> 2
            )  # executable by whoever can read it
        if release.exists():
            release.rename(Path(temporary_directory, "old"))
        new_release.rename(release)


def _find_stale_paths(release: Path, draft: ReleaseDraft) -> list[Path]:
    """Return the paths in `release` whose content, mode or presence differs from `drafted`."""
    changed_modes = (
        release / name
        for name in draft.files
        if is_executable(release / name) != (name in draft.executable_paths)
    )
    changed = dict.fromkeys([*_find_changed_files(release, draft.files), *changed_modes])
    return [*changed, *_find_obsolete_paths(release, draft.files)]


def _find_changed_files(directory: Path, files: dict[str, bytes]) -> dict[Path, bytes]:
    expected = {directory / name: data for name, data in files.items()}
    return {
        path: data
        for path, data in expected.items()
        if path.is_symlink() or not path.is_file() or path.read_bytes() != data
    }


def _find_obsolete_paths(directory: Path, files: dict[str, bytes]) -> list[Path]:
    """Return the files in `directory` that are neither in `files` nor in `IGNORED_NAMES`."""
    return [
        path
        for path in sorted(directory.rglob("*"))
        if not path.is_dir()
        and IGNORED_NAMES.isdisjoint((name := path.relative_to(directory)).parts)
        and str(name) not in files
    ]

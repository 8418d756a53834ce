"""Classifies the files of a submission other than its notebooks."""

from pathlib import PurePosixPath
from typing import NamedTuple

from bigrade.grading.spec import Job
from bigrade.notebook.repair.pipeline import RepairedSubmission, find_edited_released_files


class StudentFiles(NamedTuple):
    """Each mapping is by path in the sandbox's working directory."""

    added: dict[str, bytes]  # not in the release
    edited: dict[str, bytes]  # modified, and in `GradingSpec.editable_files`
    overridden: dict[str, bytes]  # modified but not editable, so the released copy is graded


def classify_student_files(job: Job, repaired: RepairedSubmission) -> StudentFiles:
    spec, submission = job.spec, job.submission
    files = StudentFiles(_select_added_files(job, repaired), {}, {})
    released_paths = find_edited_released_files(repaired, submission, spec.released_files)
    for path, released_path in released_paths.items():
        group = files.edited if released_path in spec.editable_files else files.overridden
        group[released_path] = submission.files[path]
    return files


def _select_added_files(job: Job, repaired: RepairedSubmission) -> dict[str, bytes]:
    """Return the files that the student added, except those that collide with a released path."""
    notebook_paths = {notebook.path for notebook in repaired.notebooks.values()}
    files = {
        path: data for path, data in job.submission.files.items() if path not in notebook_paths
    }
    if not files:
        return files
    prefixes = {path[: path.rfind("/") + 1] for path in notebook_paths if path}
    if len(prefixes) == 1:  # notebooks that were submitted in a subdirectory run in it
        prefix = prefixes.pop()
        files = {
            path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)
        }
    released_paths = {*job.spec.released_files, *(f"{name}.ipynb" for name in repaired.notebooks)}
    released_directories = {
        path[:index] for path in released_paths if "/" in path for index in _find_slashes(path)
    }
    return {
        path: data
        for path, data in files.items()
        if path not in released_paths and path not in released_directories
        if released_paths.isdisjoint(map(str, PurePosixPath(path).parents))
        if not path.startswith("/") and ".." not in path.split("/")
    }


def _find_slashes(path: str) -> list[int]:
    return [index for index, character in enumerate(path) if character == "/"]

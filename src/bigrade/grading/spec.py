"""The inputs of grading: frozen data that needs no shared file system."""

import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from bigrade import __version__
from bigrade.course import Course, Limits
from bigrade.grading.baseline import Baseline
from bigrade.grading.grader_files import get_grader_paths
from bigrade.grading.inputs import GradingInputs
from bigrade.grading.spec_digest import compute_spec_digest
from bigrade.models.errors import ConflictError
from bigrade.notebook.files.editable import find_editable_files, read_hidden_test_files
from bigrade.notebook.submission import IGNORED_NAMES, Submission, compute_files_digest
from bigrade.notebook.template import AssignmentTemplate, has_autotests, read_template

__all__ = [
    "GradingSpec",
    "Job",
    "build_grading_spec",
    "get_grader_paths",
    "list_executables",
    "load_grading_spec",
    "read_directory_files",
]


class GradingSpec(GradingInputs, frozen=True):
    """Everything that determines the grades of one assignment."""

    course_root: str  # used only to verify that the sandbox cannot read it
    digest: str = ""  # stored with each result: see `compute_spec_digest`
    content_hash: str = ""  # of bigrade's version and every field of `GradingInputs`
    baseline: Baseline = Baseline()  # derived from the other fields: see `attach_baseline`

    @property
    def cache_key(self) -> str:
        """Identifies the spec in caches of baselines and workers. An upgrade changes it."""
        return self.digest + self.content_hash

    @property
    def effective_limits(self) -> Limits:
        return self.baseline.limits or self.limits


class Job(Struct, frozen=True):
    spec: GradingSpec
    submission: Submission


def load_grading_spec(
    course: Course, assignment: str, autotests: Mapping[tuple[str, str], str] | None = None
) -> GradingSpec:
    """Return a snapshot of `assignment`. See `read_template` for `autotests`."""
    template = read_template(course, assignment, autotests)
    if any(has_autotests(cell) for notebook in template.notebooks for cell in notebook.cells):
        raise ConflictError(f"{assignment} has AUTOTEST lines. Run `bigrade build {assignment}`.")
    return build_grading_spec(course, template)


def build_grading_spec(course: Course, template: AssignmentTemplate) -> GradingSpec:
    """Return the spec for `template`. One with no notebooks is enough for `ListDeclarations`."""
    settings, assignment = course.settings, template.assignment
    notebook_names = {f"{notebook.name}.ipynb" for notebook in template.notebooks}
    solution_directory = course.get_solution_directory(assignment)
    # A template without notebooks is used before the first build, when there is no release.
    directory = course.get_release_directory(assignment) if notebook_names else solution_directory
    released = {
        name: data
        for name, data in read_directory_files(directory, directory)
        if name not in notebook_names
    }
    editable = sorted(find_editable_files(course, assignment) & released.keys())
    solution_files = {
        name: path.read_bytes()
        for name in editable
        if (path := solution_directory / name).is_file()
    }
    read_only_files = {name: data for name, data in released.items() if name not in editable}
    inputs = GradingInputs(
        course.id,
        template,
        released,
        _read_grader_files(course, assignment),
        course.load_secret(),
        settings.get_limits(assignment),
        settings.get_preload(assignment),
        tuple(sorted(settings.get_configured_limits(assignment))),
        list_executables(directory, released),
        tuple(editable),
        {name: data for name, data in solution_files.items() if data != released[name]},
        read_hidden_test_files(course, assignment, read_only_files),
        course.data_directories,
    )
    return GradingSpec(
        **structs.asdict(inputs),
        course_root=str(course.root),
        digest=compute_spec_digest(inputs, settings.data_directories),
        content_hash=compute_files_digest({__version__: msgspec.msgpack.encode(inputs)}),
    )


def _read_grader_files(course: Course, assignment: str) -> dict[str, bytes]:
    """Return graders/ and reference/, without the hidden tests of other assignments."""
    excluded_paths = tuple(
        path
        for other in course.assignments
        if get_grader_paths(other) != get_grader_paths(assignment)
        for path in get_grader_paths(other)
    )
    return {
        name: data
        for directory in ("graders", "reference")
        for name, data in read_directory_files(course.root / directory, course.root)
        if not name.startswith(excluded_paths)
    }


def list_executables(directory: Path, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if (directory / name).stat().st_mode & stat.S_IXUSR)


def read_directory_files(directory: Path, base: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the path relative to `base` and the content of each file under `directory`."""
    for path in sorted(directory.rglob("*")):
        name = path.relative_to(base)
        is_ignored = not IGNORED_NAMES.isdisjoint(name.parts) or ".pytest_cache" in name.parts
        if path.is_file() and not is_ignored:
            yield str(name), path.read_bytes()

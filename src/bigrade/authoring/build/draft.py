"""Works out what an assignment's release should hold, and writes nothing of it."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from bigrade.authoring.build.declarations import (
    GraderDeclarations,
    encode_json_file,
    load_grader_declarations,
)
from bigrade.authoring.build.notebook_lint import lint_assignment, validate_editable_files
from bigrade.authoring.build.support_files import (
    is_executable,
    read_support_files,
    select_support_files,
)
from bigrade.course import Course
from bigrade.course.nbgrader_config import load_nbgrader_config
from bigrade.grading.backends.local import get_cpu_count
from bigrade.models.errors import BigradeError
from bigrade.notebook.markers import load_markers
from bigrade.notebook.parsing import parse_notebook
from bigrade.notebook.template import AssignmentTemplate, create_template

if TYPE_CHECKING:
    from traitlets.config import Config


@dataclass(frozen=True)
class ReleaseDraft:
    """One assignment as `build` would leave it."""

    template: AssignmentTemplate
    files: dict[str, bytes]  # all of assignments/<assignment>/
    generated_files: dict[str, bytes]  # those that the graders make, which go in solutions/ too
    executable_paths: frozenset[str] = (
        frozenset()
    )  # the keys of `files` that get the executable bit
    warnings: tuple[str, ...] = ()


def create_draft(course: Course, assignment: str, config: "Config | None" = None) -> ReleaseDraft:
    """Build in memory. `config` stands in for the course's `nbgrader_config.py`."""
    (drafted,) = create_drafts(course, [assignment], config)
    return drafted


def create_drafts(
    course: Course, assignments: Sequence[str], config: "Config | None" = None
) -> Iterator[ReleaseDraft]:
    """Yield each assignment's draft, and raise at the first that is refused."""
    for _, get_draft in start_drafts(course, assignments, config):
        yield get_draft()


def start_drafts(
    course: Course, assignments: Sequence[str], config: "Config | None" = None
) -> Iterator[tuple[str, Callable[[], ReleaseDraft]]]:
    """Yield each assignment with a function that returns its draft or raises its refusal.

    The graders load in other processes while nbgrader loads in this one.
    """
    threads = ThreadPoolExecutor(get_cpu_count())
    try:
        asked = {
            a: threads.submit(load_grader_declarations, course, course.require_assignment(a))
            for a in assignments
        }
        config = load_nbgrader_config(course.root) if config is None else config
        for assignment, answer in asked.items():
            yield assignment, partial(_assemble_draft, course, assignment, config, answer)
    finally:
        threads.shutdown(cancel_futures=True)


def _assemble_draft(
    course: Course, assignment: str, config: "Config", answer: Future[GraderDeclarations]
) -> ReleaseDraft:
    from bigrade.authoring.build.stripping import strip_notebook

    directory = course.get_solution_directory(assignment)
    markers = load_markers(config)
    notebooks = {}
    sources: dict[tuple[str, str], str] = {}
    for path in sorted(directory.glob("[!.]*.ipynb")):
        notebooks[path.name], cells = strip_notebook(course, path, config, markers)
        sources |= {(path.stem, grade_id): source for grade_id, source in cells.items()}
    parsed = {name: parse_notebook(data) for name, data in notebooks.items()}
    template = create_template(course, assignment, parsed, sources)
    support = select_support_files(read_support_files(directory, config), template, markers)
    declared = answer.result()
    generated = declared.generated_files | {
        name: encode_json_file(table | _read_existing_table(course, assignment, name))
        for name, table in declared.tables.items()
    }
    files = support.files | generated | notebooks
    editable_files = course.settings.get_overrides(assignment).editable_files
    file_problems = [*support.problems, *validate_editable_files(editable_files, files)]
    lint_assignment(template, declared.has_checks, markers, file_problems)
    executables = frozenset(name for name in files if is_executable(directory / name))
    warnings = tuple(f"solutions/{assignment}/{warning}" for warning in support.warnings)
    return ReleaseDraft(template, files, generated, executables, warnings)


def _read_existing_table(course: Course, assignment: str, name: str) -> dict[str, Any]:
    """What a table holds now, if students may have worked from it. Those entries must stay."""
    from bigrade.gradebook import Gradebook, load_assignment_dates, load_attempts

    path = course.get_solution_directory(assignment) / name
    if not path.exists():
        return {}
    used = any((directory / assignment).exists() for directory in course.root.glob("submitted/*"))
    if not used and (course.settings.database or (course.root / "gradebook.db").exists()):
        with Gradebook(course) as gradebook:
            dates = load_assignment_dates(gradebook).get(assignment)
            used = bool((dates and dates.released_at) or load_attempts(gradebook, assignment))
    try:
        return dict(json.loads(path.read_bytes())) if used else {}
    except (TypeError, ValueError):
        raise BigradeError(f"{path} is damaged, and students have used it. Restore it.") from None

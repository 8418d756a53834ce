"""Decides which copy of a released file is used when a submission is graded."""

from collections.abc import Mapping

from bigrade.course import Course
from bigrade.course.nbgrader_config import load_nbgrader_config
from bigrade.models.errors import ConfigurationError
from bigrade.notebook.markers import Markers, load_markers
from bigrade.notebook.python_source import decode_python


def find_editable_files(course: Course, assignment: str) -> frozenset[str]:
    """Return the paths in `editable_files`, and each `.py` file that `build` made into a stub."""
    solution_directory = course.get_solution_directory(assignment)
    release_directory = course.get_release_directory(assignment)
    editable = set(course.settings.get_overrides(assignment).editable_files)
    markers = None
    for path in release_directory.rglob("*.py"):
        name = path.relative_to(release_directory)
        solution_path = solution_directory / name
        solution = solution_path.read_bytes() if solution_path.is_file() else b""
        if path.is_file() and (released := path.read_bytes()) != solution:
            markers = markers or _load_course_markers(course)
            if _is_stub(decode_python(released)[0], decode_python(solution)[0], markers):
                editable.add(str(name))
    return frozenset(editable)


def read_hidden_test_files(
    course: Course, assignment: str, released: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Return the solution's copy of each `.py` file of `released` that has lost hidden tests."""
    solution_directory = course.get_solution_directory(assignment)
    paths = {name: solution_directory / name for name in released if name.endswith(".py")}
    solutions = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    if not (changed := {name: data for name, data in solutions.items() if data != released[name]}):
        return {}
    marker = _load_course_markers(course).hidden_tests.begin.encode()
    return {name: data for name, data in changed.items() if marker in data}


def find_modified_files(submitted: Mapping[str, bytes], released: Mapping[str, bytes]) -> list[str]:
    """Return the paths of `released` whose copy in `submitted` differs by more than newlines."""
    return sorted(
        path
        for path in submitted.keys() & released.keys()
        if submitted[path] != released[path]
        and submitted[path].splitlines() != released[path].splitlines()
    )


def _load_course_markers(course: Course) -> Markers:
    """Return nbgrader's defaults if `nbgrader_config.py` is invalid, so that grading continues."""
    from traitlets.config import Config

    try:
        config = load_nbgrader_config(course.root)
    except ConfigurationError:
        config = Config()
    return load_markers(config)


def _is_stub(released: str, solution: str, markers: Markers) -> bool:
    """Return whether `released` has a stub. Since the build, `solution` may have changed."""
    stub, released, solution = ("".join(s.split()) for s in (markers.code_stub, released, solution))
    has_region = "".join(markers.solution.begin.split()) in solution
    return stub in released and (has_region or stub not in solution)

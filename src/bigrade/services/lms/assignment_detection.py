"""Determines which of a course's assignments some submitted files are for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from bigrade.course import Course
from bigrade.notebook.parsing import Notebook, UnreadableNotebookError, parse_notebook
from bigrade.services.lms.table_parser import normalise_text

MAX_CELLS = 2000
MIN_LINE_LENGTH = 8  # a shorter line, such as `return x`, identifies nothing
MIN_SIMILARITY = 0.3  # of a copy of a released notebook, however much the student has edited it
MIN_DISTINCT_FEATURES = 2  # to identify a file that is no such copy, such as a script
UNKNOWN_ASSIGNMENT = ""  # an nbgrader notebook that is none of the course's

_DEFINITION_PATTERN = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)

Features = frozenset[tuple[str, str]]  # each is a kind ("line", "name" or "cell") and a text


@dataclass(frozen=True)
class _Signature:
    notebook_names: frozenset[str]
    notebooks: list[Features]


class AssignmentDetector:
    """Compares files with each released notebook. Content decides, and then the file's name."""

    def __init__(self, course: Course, expected_assignment: str) -> None:
        self._expected = expected_assignment
        self._signatures = {name: _read_signature(course, name) for name in course.assignments}
        self._features = {
            name: frozenset().union(*signature.notebooks)
            for name, signature in self._signatures.items()
        }
        self._known_features = frozenset().union(*self._features.values())

    def detect_assignment(self, files: Mapping[str, bytes]) -> str | None:
        """Return the assignment of one student's `files`, or None if nothing identifies one.

        The expected assignment wins if any file is for it: a student may send a whole directory.
        """
        by_content = [self._detect_by_content(path, data) for path, data in files.items()]
        votes = Counter(name for name in by_content if name is not None)
        if not votes:
            votes = Counter(name for path in files for name in self._match_file_name(path))
        if self._expected in votes:
            return self._expected
        return max(votes, key=lambda name: (bool(name), votes[name]), default=None)

    def _detect_by_content(self, path: str, data: bytes) -> str | None:
        all_features = _read_features(path, data)
        features = all_features & self._known_features  # what the student wrote is neutral
        similarities = {
            name: max((_compute_similarity(features, each) for each in s.notebooks), default=0.0)
            for name, s in self._signatures.items()
        }
        highest = max(similarities.values())
        best = [name for name, similarity in similarities.items() if similarity == highest]
        if highest >= MIN_SIMILARITY:
            best = [name for name in self._match_file_name(path) if name in best] or best
            return self._expected if self._expected in best else best[0]
        expected, other = self._features[self._expected], self._features[best[0]]
        cell_ids = {feature for feature in all_features if feature[0] == "cell"}
        distinct_count = len(features & (other - expected))
        if distinct_count >= MIN_DISTINCT_FEATURES and not features & (expected - other):
            return best[0]
        if cell_ids and cell_ids.isdisjoint(expected):
            return UNKNOWN_ASSIGNMENT
        return self._expected if len(features & expected) >= MIN_DISTINCT_FEATURES else None

    def _match_file_name(self, path: str) -> list[str]:
        stem = normalise_text(re.sub(r"(-\d+| ?\(\d+\))$", "", PurePosixPath(path).stem))
        return [name for name, each in self._signatures.items() if stem in each.notebook_names]


def _compute_similarity(first: Features, second: Features) -> float:
    """Return the Dice coefficient, which tells an assignment from a later one that extends it."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _read_signature(course: Course, assignment: str) -> _Signature:
    paths = sorted(course.get_release_directory(assignment).glob("[!.]*.ipynb")) or sorted(
        course.get_solution_directory(assignment).glob("[!.]*.ipynb")
    )
    return _Signature(
        frozenset(normalise_text(path.stem) for path in paths),
        [_read_features(path.name, path.read_bytes()) for path in paths],
    )


def _read_features(path: str, data: bytes) -> Features:
    if path.endswith(".py"):
        return frozenset(_list_definitions(data.decode(errors="replace")))
    if b'"cell_type"' in data:  # a notebook may have lost its suffix
        with suppress(UnreadableNotebookError):
            return frozenset(_list_notebook_features(parse_notebook(data, MAX_CELLS)))
    return frozenset()


def _list_notebook_features(notebook: Notebook) -> Iterable[tuple[str, str]]:
    for cell in notebook.cells:
        yield from _list_definitions(cell.source)
        if cell.grade_id:
            yield "cell", cell.grade_id
        if not cell.has_flag("solution"):
            lines = map(str.strip, cell.source.splitlines())
            yield from (("line", line) for line in lines if len(line) >= MIN_LINE_LENGTH)


def _list_definitions(source: str) -> list[tuple[str, str]]:
    return [("name", name) for name in _DEFINITION_PATTERN.findall(source)]

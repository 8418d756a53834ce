"""Checks a submission on arrival, without running it, so that its receipt can warn the student."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bigrade.course import Course
from bigrade.notebook.files.editable import find_editable_files
from bigrade.notebook.files.released import list_suffixes
from bigrade.notebook.repair.pipeline import (
    describe_ungraded_work,
    find_edited_released_files,
    repair_submission,
)
from bigrade.notebook.repair.work_status import classify_work
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import AssignmentTemplate, Question, read_template

log = logging.getLogger("bigrade")

MAX_SOURCE_LENGTH = 400_000  # of an edited file, in which to look for answers
MAX_NOTES = 6

_DEFINED_NAME_PATTERN = re.compile(r"^(?:def |class )?(\w+) ?[(:=]", re.MULTILINE)

_template_cache: dict[Path, tuple[list[bytes], AssignmentTemplate]] = {}


@dataclass(frozen=True)
class Inspection:
    # "incomplete": there is work, but another of its notebooks is missing or cannot be read.
    status: Literal["answered", "incomplete", "blank", "unreadable", "unchecked"]
    renamed_notebooks: Sequence[tuple[str, str]] = ()  # the submitted path, the expected name
    notes: Sequence[str] = ()
    replaced_files: Sequence[str] = ()  # released files that are edited but not editable
    unanswered: Sequence[str] = ()  # for each question, its answer ids joined by "/"

    @property
    def is_blank_or_unreadable(self) -> bool:
        return self.status in ("blank", "unreadable")


def inspect_submission(course: Course, assignment: str, submission: Submission) -> Inspection:
    """Find unreadable or misnamed files, and unanswered questions. Never raises."""
    try:
        return _inspect_files(course, assignment, submission)
    except Exception:  # a fault in the course or the engine must not reject the submission
        log.exception("Could not inspect %s's submission of %s", submission.student, assignment)
    return Inspection("unchecked")


def _inspect_files(course: Course, assignment: str, submission: Submission) -> Inspection:
    template, limits = _load_template(course, assignment), course.settings.get_limits(assignment)
    released = _read_released_files(course.get_release_directory(assignment), submission.own_files)
    repaired = repair_submission(template, submission, limits, released)
    edited = find_edited_released_files(repaired, submission, released)
    questions = [question for question in template.questions if question.answer_ids]
    has_answers = any(map(repaired.get_answer_source, questions))
    editable = find_editable_files(course, assignment) if edited else frozenset()
    work_status = classify_work(template, repaired, submission, edited.values(), editable)
    found_paths = {
        name: notebook.path
        for name, notebook in repaired.notebooks.items()
        if notebook.state == "found"
    }
    notes = repaired.notes[:MAX_NOTES]
    if repaired.status == "graded":
        notes = tuple(
            describe_ungraded_work(repaired, submission, released, inspect_contents=False)
        )
    replaced_files = []
    if edited:
        replaced_files = sorted(set(edited.values()) - editable)
        contents = {path: submission.files[path] for path in edited}
        questions = [
            question
            for question in questions
            if question.kind == "manual"
            or (has_answers and not _may_be_answered_in(contents, question, template))
        ]
    unanswered = dict.fromkeys(
        "/".join(question.answer_ids)
        for question in questions
        if question.notebook in found_paths and not repaired.get_answer_source(question)
    )
    is_blank = work_status != "found" and len(found_paths) == len(repaired.notebooks)
    status: Literal["answered", "incomplete", "blank", "unreadable"]
    if work_status == "found":
        status = "answered" if len(found_paths) == len(repaired.notebooks) else "incomplete"
    else:
        status = "blank" if is_blank else "unreadable"
    return Inspection(
        status,
        [(path, f"{n}.ipynb") for n, path in found_paths.items() if path and path != f"{n}.ipynb"],
        notes,
        replaced_files,
        [] if is_blank else list(unanswered),
    )


def _read_released_files(directory: Path, paths: Iterable[str]) -> dict[str, bytes]:
    """Read only the released files that `paths` may be copies of: a release can be large."""
    names = {name for path in paths for name in list_suffixes(path)}
    return {
        name: (directory / name).read_bytes()
        for name in names
        if ("/" in name or not name.endswith(".ipynb")) and (directory / name).is_file()
    }


def _may_be_answered_in(
    files: Mapping[str, bytes], question: Question, template: AssignmentTemplate
) -> bool:
    """Return whether one of `files` defines a name that `question` uses, or is named by it."""
    ids = {question.id, question.grade_id, *question.answer_ids}
    notebook = next(each for each in template.notebooks if each.name == question.notebook)
    cells = (cell.released for cell in notebook.cells)
    source = "\n".join(cell.source for cell in cells if cell.grade_id in ids)
    names = {*ids, *re.findall(r"(\w+)\(", source)}
    words = set(re.findall(r"\w+", source))
    return any(
        Path(path).stem in words or not names.isdisjoint(_scan_defined_names(data))
        for path, data in files.items()
    )


def _scan_defined_names(data: bytes) -> list[str]:
    return _DEFINED_NAME_PATTERN.findall(data[:MAX_SOURCE_LENGTH].decode(errors="replace"))


def _load_template(course: Course, assignment: str) -> AssignmentTemplate:
    """Return the template, parsing it again only if a solution or released notebook has changed."""
    solution_directory = course.get_solution_directory(assignment)
    directories = solution_directory, course.get_release_directory(assignment)
    paths = sorted(path for directory in directories for path in directory.glob("[!.]*.ipynb"))
    version = [part for path in paths for part in (bytes(path), path.read_bytes())]
    cached = _template_cache.get(solution_directory)
    if cached is None or cached[0] != version:
        cached = _template_cache[solution_directory] = version, read_template(course, assignment)
    return cached[1]

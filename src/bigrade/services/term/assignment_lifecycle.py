"""Renames, removes and restores assignments.

Both work after the directory in solutions/ was renamed or deleted by hand, when `Course.load`
may refuse settings that still name it. So they take the course's root.
"""

import re
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME, read_settings
from bigrade.gradebook.assignment_removal import list_active_assignments, set_removed
from bigrade.gradebook.assignment_renaming import rename_assignment_rows, replace_spec_digest
from bigrade.models.errors import BigradeError, ConflictError, ValidationError
from bigrade.services.grading.assignment_lock import lock_assignment
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.settings_changes import lock_settings
from bigrade.services.term import assignment_files

MAX_NAME_LENGTH = 128  # of nbgrader's column
_NAME_PATTERN = re.compile(r"\w([\w .-]*\w)?")


@dataclass(frozen=True)
class AssignmentRename:
    old: str
    new: str
    edited_paths: list[str]  # the settings and graders in which the name was replaced
    kept_paths: list[str]  # not moved, because the new name exists beside them
    is_released: bool
    score_changes: list[gb.ScoreChange]


@dataclass(frozen=True)
class AssignmentRemoval:
    assignment: str
    is_removed: bool
    score_changes: list[gb.ScoreChange]


def rename_assignment(root: Path, old: str, new: str) -> AssignmentRename:
    """Rename `old` in the course's files and its gradebook. A failure changes nothing."""
    course = _load_course(root)
    with gb.Gradebook(course) as gradebook:
        _require_known_assignment(gradebook, old)
        check_new_name(gradebook, old, new)
        with (
            lock_settings(course),
            lock_assignment(course, min(old, new)),
            # Where file names ignore case, the two names may share one lock file.
            lock_assignment(course, max(old, new)) if old.lower() != new.lower() else nullcontext(),
            gb.track_score_changes(f"renamed {old} to {new}") as action,
        ):
            digests = _register_assignments(gradebook, [old, *list_active_assignments(gradebook)])
            with ExitStack() as rollback:
                with gradebook.write_transaction():
                    rename_assignment_rows(gradebook, old, new)
                    changes = assignment_files.rename_files(course, old, new, rollback)
                rollback.pop_all()
            kept_paths = assignment_files.delete_derived_files(course, changes.kept_paths)
            with gb.Gradebook(_load_course(root)) as renamed:
                old_digests = {new if name == old else name: d for name, d in digests.items()}
                _keep_results_current(renamed, old_digests)
                _register_assignments(renamed, [new])
                gb.update_nbgrader_projection(renamed, new)
                dates = gb.load_assignment_dates(renamed).get(new, gb.AssignmentDates())
        score_changes = gb.load_score_changes(gradebook, action)
    is_released = dates.released_at is not None
    return AssignmentRename(old, new, changes.edited_paths, kept_paths, is_released, score_changes)


def remove_assignment(root: Path, assignment: str, is_removed: bool = True) -> AssignmentRemoval:
    """Take `assignment` out of totals, exports and slip days, or restore it. No file is deleted."""
    course = _load_course(root)
    has_solution = assignment in course.assignments
    with gb.Gradebook(course) as gradebook:
        dates = _require_known_assignment(gradebook, assignment)
        if dates.is_removed == is_removed:
            raise ConflictError(f"{assignment} is {'already' if is_removed else 'not'} removed.")
        if not (is_removed or has_solution):
            raise ConflictError(f"Put solutions/{assignment}/ back first: grading needs it.")
        cause = f"{'removed' if is_removed else 'restored'} {assignment}"
        with gb.track_score_changes(cause) as action:
            set_removed(gradebook, assignment, is_removed)
        score_changes = gb.load_score_changes(gradebook, action)
    return AssignmentRemoval(assignment, is_removed, score_changes)


def _load_course(root: Path) -> Course:
    if not (root / CONFIG_FILE_NAME).is_file():
        return Course.load(root)  # raises the usual error
    return Course(root.resolve(), read_settings(root / CONFIG_FILE_NAME))


def _require_known_assignment(gradebook: gb.Gradebook, assignment: str) -> gb.AssignmentDates:
    """Return the dates of `assignment`, which must be in the gradebook or in solutions/."""
    dates = gb.load_assignment_dates(gradebook).get(assignment)
    if dates is None:
        gradebook.course.require_assignment(assignment)
    return dates or gb.AssignmentDates()


def check_new_name(gradebook: gb.Gradebook, old: str, new: str) -> None:
    """Raise unless `old` can be renamed to `new`."""
    if not _NAME_PATTERN.fullmatch(new) or len(new.encode()) > MAX_NAME_LENGTH:
        raise ValidationError(
            f"{new[:200]!r} cannot name an assignment. Use up to {MAX_NAME_LENGTH} letters, "
            "digits, spaces and the signs _ - . and start and end with a letter or digit."
        )
    if new == old:
        raise ValidationError(f"{old} has that name already.")
    for other, dates in gb.load_assignment_dates(gradebook).items():
        if other != old and dates.released_at and new in dates.former_names:
            raise ConflictError(
                f"Students may still have {other} in a directory named {new}, and would hand it in "
                f"for {old}. Choose another name."
            )
    course = gradebook.course
    assignments = course.assignments
    if old not in assignments and new not in assignments:
        raise ConflictError(f"solutions/ has neither {old} nor {new}.")
    if old in assignments and course.get_solution_directory(new).exists():
        raise ConflictError(f"solutions/{new} exists already.")
    for other in set(assignments) - {old, new}:
        if other.casefold() == new.casefold():
            raise ConflictError(f"{new} differs from {other} only in case. Choose another name.")
    assignment_files.check_grader_paths(course, old, new)


def _register_assignments(gradebook: gb.Gradebook, assignments: list[str]) -> dict[str, str]:
    """Register those of `assignments` that load, and return the digests of their specs."""
    digests = {}
    for assignment in dict.fromkeys(assignments):
        with suppress(BigradeError):  # it is unbuilt or vanished, and `grade` will say so
            digests[assignment] = prepare_grading_spec(gradebook, assignment).digest
    return digests


def _keep_results_current(gradebook: gb.Gradebook, old_digests: dict[str, str]) -> None:
    """A rename edits imports and paths in the graders, and so their digest, but no score."""
    with gradebook.write_transaction():
        for assignment, digest in _register_assignments(gradebook, list(old_digests)).items():
            replace_spec_digest(gradebook, assignment, old_digests[assignment], digest)

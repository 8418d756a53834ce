"""Decides whether a submission contains anything to grade."""

from collections.abc import Container, Iterable

from bigrade.models.result import WorkStatus
from bigrade.notebook.files.answer_counts import is_identity_cell
from bigrade.notebook.files.checkpoints import is_checkpoint
from bigrade.notebook.repair.pipeline import RepairedSubmission
from bigrade.notebook.repair.ungraded import count_answers
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import AssignmentTemplate


def classify_work(
    template: AssignmentTemplate,
    repaired: RepairedSubmission,
    submission: Submission,
    edited_paths: Iterable[str],
    editable_paths: Container[str],
) -> WorkStatus:
    """Classify `submission`, in which the released files at `edited_paths` were changed.

    No test's verdict is used: the student sees the status, and a stub can pass a test.
    """
    has_edited_files = any(path in editable_paths or path.endswith(".py") for path in edited_paths)
    found = [each for each in repaired.notebooks.values() if each.state == "found"]
    if found and (has_edited_files or any(count_answers(each.rebuilt) for each in found)):
        return "found"
    graded_paths = {each.path for each in found}
    other_paths = [
        path for path, data in submission.own_files.items() if data and path not in graded_paths
    ]
    has_other_cells = any(
        cell.is_student_written
        and cell.source.strip()
        and not is_identity_cell(
            cell.template_cell.released.grade_id if cell.template_cell else "", cell.source
        )
        for each in found
        for cell in each.rebuilt.cells
    )
    has_modules = any(path.endswith(".py") and not is_checkpoint(path) for path in other_paths)
    has_open_question = not all(question.answer_ids for question in template.questions)
    if found and has_open_question and (has_other_cells or has_modules):
        return "found"
    return "possible" if has_other_cells or other_paths or submission.skipped else "none"

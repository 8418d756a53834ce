"""The reports of `rename` and `remove`, for the command line and the Assignments page."""

from bigrade.models.phrases import format_truncated_list
from bigrade.reporting.messages.score_changes import format_score_changes
from bigrade.services.term.assignment_lifecycle import AssignmentRemoval, AssignmentRename


def format_rename(rename: AssignmentRename, lists_scores: bool = True) -> list[str]:
    old, new = rename.old, rename.new
    lines = [f"Renamed {old} to {new}, with its work, marks, deadlines and history."]
    if rename.edited_paths:
        lines.append(f"Replaced the name in {format_truncated_list(rename.edited_paths)}.")
    if rename.kept_paths:
        paths = format_truncated_list(rename.kept_paths)
        lines.append(f"Not moved, because the new name exists beside them: {paths}.")
    if rename.is_released:
        lines.append("Each student's directory is renamed when they next open or list it.")
    return lines + format_score_changes(rename.score_changes if lists_scores else [])


def format_removal(removal: AssignmentRemoval, lists_scores: bool = True) -> list[str]:
    name = removal.assignment
    lines = [f"Restored {name}: it counts again."]
    if removal.is_removed:
        lines = [
            f"Removed {name} from totals, exports, slip days and students' pages. "
            f"Its work and marks are kept: `bigrade remove {name} --undo` restores it."
        ]
    return lines + format_score_changes(removal.score_changes if lists_scores else [])

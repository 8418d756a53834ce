"""Text that nbgrader's plugins, the command line and the staff's page all show."""

from bigrade.exchange.messages import PublicationResult
from bigrade.models.phrases import format_count, format_truncated_list


def format_publication(result: PublicationResult, lists_scores: bool = False) -> str:
    """Describe `result`. A page lists the moved scores itself."""
    grades = format_count(result.returned_count, "grade")
    text = f"Published {result.assignment}: {grades} returned."
    stale, all_held = set(result.stale_students), set(result.held_students)
    if held := [student for student in result.held_students if student not in stale]:
        text += f" Held back until marked ({len(held):,}): {', '.join(held)}."
    for students, outcome in (
        (stale & all_held, "held back until it is regraded"),
        (stale - all_held, "the published total stays until you confirm a regrade"),
    ):
        if students:
            names = format_truncated_list(sorted(students))
            text += f" Graded by older tests, so {outcome} ({len(students):,}): {names}."
    if result.extended_students:
        text += f" Hidden until their extensions end: {', '.join(result.extended_students)}."
    score_lines = result.score_change_lines if lists_scores else ()
    return "\n".join((text, *result.refresh_lines, *score_lines))

"""Finds the totals that students see, and that a build or a publication would move.

Each preview makes the real change in a savepoint, and rolls it back.
"""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from bigrade.gradebook.assignment_dates import load_assignment_dates
from bigrade.gradebook.assignment_grades import get_linked_scope
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.proposals import load_proposals, write_proposal_columns
from bigrade.gradebook.publication import (
    list_published_assignments,
    load_changes_since_publication,
    record_publication,
)
from bigrade.gradebook.publication_view import load_published_grades
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.registration import update_questions
from bigrade.gradebook.score_changes import ScoreChange, compare_grades
from bigrade.gradebook.students import load_students
from bigrade.notebook.template import AssignmentTemplate


def preview_registration(gradebook: Gradebook, template: AssignmentTemplate) -> list[ScoreChange]:
    """Return the visible totals that the questions of `template` would move."""
    assignment = template.assignment
    is_unchanged = tuple(load_questions(gradebook, assignment)) == template.questions
    if is_unchanged or not list_published_assignments(gradebook, assignment):
        return []
    students = [student.id for student in load_students(gradebook)]
    return _preview_change(
        gradebook, assignment, students, lambda _: update_questions(gradebook, template)
    )


def preview_publication(
    gradebook: Gradebook, assignment: str, regraded_students: Collection[str]
) -> list[ScoreChange]:
    """Return the visible totals that publishing would move.

    Publishing also applies the proposed results, which `regraded_students` have.
    """
    students = set(regraded_students)
    for name in list_published_assignments(gradebook, assignment):
        students.update(load_changes_since_publication(gradebook, name).unpublished_students)

    def publish_grades(connection: Connection) -> None:
        spec_digest = load_assignment_dates(gradebook)[assignment].spec_digest or ""
        write_proposal_columns(connection, load_proposals(gradebook, assignment, spec_digest))
        record_publication(gradebook, assignment)

    return _preview_change(gradebook, assignment, students, publish_grades)


def _preview_change(
    gradebook: Gradebook,
    assignment: str,
    students: Collection[str],
    apply_change: Callable[[Connection], None],
) -> list[ScoreChange]:
    """A total that its student would no longer see, such as a held one, changes to None."""
    scope = get_linked_scope(gradebook, assignment)
    before = {
        (each.grade.assignment, each.grade.student): each.grade
        for each in load_published_grades(gradebook, scope, students)
        if each.has_visible_total
    }
    if not before:
        return []
    with gradebook.write_transaction() as connection, connection.begin_nested() as savepoint:
        apply_change(connection)
        published = load_published_grades(gradebook, scope, {student for _, student in before})
        savepoint.rollback()
    after = (
        each.visible_grade
        for each in published
        if (each.grade.assignment, each.grade.student) in before
    )
    return compare_grades(before.values(), after)

"""Determines which totals proposed results would move, and applies those that need no consent."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec import msgpack, structs

from bigrade.gradebook.assignment_grades import GradeView, get_linked_scope, load_assignment_grades
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.proposals import Proposal, group_by_students, write_proposal_columns
from bigrade.gradebook.publication import list_published_assignments, load_published_students
from bigrade.gradebook.publication_view import load_published_grades
from bigrade.gradebook.results import delete_files, replace_results
from bigrade.gradebook.score_changes import ScoreChange, compare_grades
from bigrade.gradebook.scoring.attempt import Attempt, ResultSummary
from bigrade.gradebook.scoring.scores import AssignmentGrade

_TotalId = tuple[str, str]  # an assignment and a student
_decode_summary = msgpack.Decoder(ResultSummary).decode


def preview_proposals(
    gradebook: Gradebook, assignment: str, proposals: Mapping[int, Proposal]
) -> tuple[list[ScoreChange], list[str]]:
    """Return the scores that `proposals` would move, and the students whom they would newly hold.

    A student's first score is no change.
    """

    def select_graded(_: str, attempts: list[Attempt]) -> list[Attempt]:
        return [attempt for attempt in attempts if attempt.summary]

    def select_proposed(name: str, attempts: list[Attempt]) -> list[Attempt]:
        return select_graded(name, substitute_proposals(attempts, proposals))

    scope = get_linked_scope(gradebook, assignment)
    with gradebook.read_transaction():
        before, after = (
            load_assignment_grades(
                gradebook, scope, view=GradeView(each, holds_stale_results=False)
            )
            for each in (select_graded, select_proposed)
        )
    old_grades = {_get_id(grade): grade for grade in before if grade.attempt}
    after = [grade for grade in after if _get_id(grade) in old_grades]
    held = [each.student for each in after if each.is_held > old_grades[_get_id(each)].is_held]
    return compare_grades(before, after), held


def substitute_proposals(
    attempts: Iterable[Attempt], proposals: Mapping[int, Proposal]
) -> list[Attempt]:
    """Return `attempts` with the summaries of `proposals` in place of their own."""
    return [
        structs.replace(each, summary=_decode_summary(proposals[each.id].encoded_summary))
        if each.id in proposals
        else each
        for each in attempts
    ]


def apply_unpublished_proposals(
    gradebook: Gradebook,
    assignment: str,
    attempts: Sequence[Attempt],
    proposals: Mapping[int, Proposal],
) -> set[str]:
    """Apply the proposals of `attempts`, unless they move or hold a total that has been shown.

    Return the students whose proposals wait for that reason. Call it outside a transaction.
    """
    waiting_students = set()
    for group in group_by_students(attempts):
        with gradebook.write_transaction():
            waiting_students |= _find_affected_students(gradebook, assignment, group, proposals)
            applied = [attempt for attempt in group if attempt.student not in waiting_students]
            rows = {attempt.id: proposals[attempt.id].to_columns() for attempt in applied}
            replaced_paths = replace_results(gradebook, applied, rows)
        delete_files(replaced_paths)
    return waiting_students


def load_shown_grades(gradebook: Gradebook, assignment: str) -> list[AssignmentGrade]:
    """Return the shown totals that `assignment` can affect, as their students see them."""
    with gradebook.read_transaction():
        shown = load_shown_totals(gradebook, assignment)
        students = {student for _, student in shown}
        published = load_published_grades(
            gradebook, get_linked_scope(gradebook, assignment), students
        )
    return [each.visible_grade for each in published if _get_id(each.grade) in shown]


def compare_shown_grades(
    gradebook: Gradebook, assignment: str, before: Sequence[AssignmentGrade]
) -> list[ScoreChange]:
    """Return how the totals in `before`, from `load_shown_grades`, have changed for students.

    A total that its student no longer sees, such as a held one, has changed to None.
    """
    total_ids = set(map(_get_id, before))
    students = {grade.student for grade in before}
    published = load_published_grades(gradebook, get_linked_scope(gradebook, assignment), students)
    after = (each.visible_grade for each in published if _get_id(each.grade) in total_ids)
    return compare_grades(before, after)


def preview_shown_changes(
    gradebook: Gradebook, assignment: str, proposals: Mapping[int, Proposal]
) -> list[ScoreChange]:
    """Return how `proposals` would change the totals that students see."""
    if not (proposals and (before := load_shown_grades(gradebook, assignment))):
        return []
    with _apply_temporarily(gradebook, proposals):
        return compare_shown_grades(gradebook, assignment, before)


@contextmanager
def _apply_temporarily(gradebook: Gradebook, proposals: Mapping[int, Proposal]) -> Iterator[None]:
    """Let reads in the block see `proposals` as the attempts' results, and then roll that back."""
    with gradebook.write_transaction() as connection, connection.begin_nested() as savepoint:
        write_proposal_columns(connection, proposals)
        yield
        savepoint.rollback()


def _find_affected_students(
    gradebook: Gradebook,
    assignment: str,
    attempts: Sequence[Attempt],
    proposals: Mapping[int, Proposal],
) -> set[str]:
    """Return the students for whom the proposals of `attempts` change a total that was shown."""
    students = {attempt.student for attempt in attempts}
    shown = {each for each in load_shown_totals(gradebook, assignment) if each[1] in students}
    if not shown:
        return set()
    scope = get_linked_scope(gradebook, assignment)
    before = _load_outcomes(gradebook, scope, students)
    with _apply_temporarily(gradebook, {each.id: proposals[each.id] for each in attempts}):
        after = _load_outcomes(gradebook, scope, students)
    return {
        total_id[1]
        for total_id in shown
        for old, new in zip(before, after, strict=True)
        if old.get(total_id) != new.get(total_id)
    }


def _load_outcomes(
    gradebook: Gradebook, scope: str | None, students: Collection[str]
) -> list[dict[_TotalId, object]]:
    """Return the scores and holds as staff see them, and as students do: the attempts differ."""
    view = GradeView(holds_stale_results=False)
    views: list[Iterable[AssignmentGrade]] = [
        load_assignment_grades(gradebook, scope, students, view),
        (each.grade for each in load_published_grades(gradebook, scope, students)),
    ]
    return [{_get_id(each): _summarise_outcome(each) for each in grades} for grades in views]


def _summarise_outcome(grade: AssignmentGrade) -> object:
    """A fault in the graders counts even under a mark, since it replaces the student's feedback."""
    answers = grade.attempt.summary.answers if grade.attempt and grade.attempt.summary else {}
    faults = [name for name, answer in answers.items() if answer.status == "grader_error"]
    return grade.score, grade.is_held, [each.score for each in grade.questions.values()], faults


def load_shown_totals(gradebook: Gradebook, assignment: str) -> set[_TotalId]:
    """Return the totals that have been shown, of those that `assignment` can affect."""
    return {
        (name, student)
        for name in list_published_assignments(gradebook, assignment)
        for student in load_published_students(gradebook, name)
    }


def _get_id(total: AssignmentGrade | ScoreChange) -> _TotalId:
    return total.assignment, total.student

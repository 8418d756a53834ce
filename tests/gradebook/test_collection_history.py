"""Undoing a collection restores the gradebook, submitted/, autograded/ and nbgrader's rows."""

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import collection_history
from bigrade.gradebook.collection_history import load_collections, undo_collection
from bigrade.gradebook.collection_recording import simulate_collection
from bigrade.gradebook.publication import load_changes_since_publication, record_publication
from bigrade.gradebook.publication_view import load_published_grades
from bigrade.gradebook.submission_times import set_submission_time
from bigrade.models.errors import ConflictError, NotFoundError
from tests.gradebook.collecting import build_files, collect_graded, stage_download
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)

FIRST, SECOND = {"mean": 1}, {"mean": 1, "spread": 1}


def take_snapshot(gradebook):
    """Return all that an undo must restore, after the import that `bigrade grade` would run."""
    assert gb.import_submissions(gradebook, "ps1") == []
    root = gradebook.course.root
    paths = [*root.glob("submitted/**/*"), *root.glob("autograded/**/*")]
    with open_nbgrader_gradebook(gradebook) as stock:
        nbgrader_rows = {
            each.student_id: (each.score, each.timestamp, each.late_submission_penalty)
            for each in stock.assignment_submissions("ps1")
        }
    return (
        gb.load_attempts(gradebook),
        gb.load_assignment_grades(gradebook),
        [(each.student, each.question) for each in gb.load_responses(gradebook, "ps1")],
        {path: path.is_file() and path.read_bytes() for path in paths},
        nbgrader_rows,
    )


def list_score_pairs(changes):
    return {change.student: change.score for change in changes}


@pytest.fixture
def enrolled(gradebook):
    gb.enrol_students(gradebook, [gb.StudentRecord(s) for s in ("ann", "bob", "cy", "dee")])
    return gradebook


@on_both_databases
def test_undo_restores_everything_and_lists_the_scores(enrolled):
    submit_graded_attempt(enrolled, "ann", **FIRST)
    submit_graded_attempt(enrolled, "cy", **FIRST)
    directory = enrolled.course.root / "submitted/dee/ps1"
    directory.mkdir(parents=True)
    (directory / "work.ipynb").write_text("copied by hand, and not graded")
    before = take_snapshot(enrolled)
    answers = {"ann": SECOND, "bob": SECOND, "cy": FIRST, "dee": SECOND}
    files = {student: build_files(each) for student, each in answers.items()}
    download = stage_download(enrolled, files, DUE + HOUR, corrected=["cy"])
    assert list_score_pairs(simulate_collection(enrolled, download, {}))["cy"] == (4, 3.6)
    assert take_snapshot(enrolled) == before
    collect_graded(enrolled, answers, DUE + HOUR, corrected=["cy"])
    changes = list_score_pairs(undo_collection(enrolled, "ps1").score_changes)
    assert changes == {"ann": (7.2, 4), "bob": (7.2, None), "cy": (3.6, 4)}
    assert take_snapshot(enrolled) == before


@on_both_databases
def test_attempt_ids_are_not_reused_and_marks_return(enrolled):
    collect_graded(enrolled, {"ann": {"essay": "text"}})
    save_in_formgrader(enrolled, "ann", "essay", score=1.5)
    (first,) = gb.load_attempts(enrolled)
    undo_collection(enrolled, "ps1")
    assert submit_graded_attempt(enrolled, "bob").id > first.id
    collect_graded(enrolled, {"ann": {"essay": "text"}})
    assert gb.find_assignment_grade(enrolled, "ps1", "ann").score == 1.5


def test_undo_keeps_work_that_came_by_another_route(enrolled):
    collect_graded(enrolled, {"ann": FIRST, "bob": FIRST})
    submit_graded_attempt(enrolled, "ann", **SECOND)
    edited = enrolled.course.root / "submitted/bob/ps1/work.ipynb"
    edited.write_text("edited, and not imported yet")
    assert undo_collection(enrolled, "ps1").resubmitted_students == ["ann", "bob"]
    attempts = take_snapshot(enrolled)[0]
    assert [gb.load_submission(enrolled, each).files for each in attempts] == [
        build_files(SECOND),
        {"work.ipynb": edited.read_bytes()},
    ]


def test_undo_keeps_a_time_that_staff_gave_later(enrolled):
    collect_graded(enrolled, {"ann": FIRST})
    collect_graded(enrolled, {"ann": FIRST}, DUE + HOUR)
    set_submission_time(enrolled, "ps1", "ann", DUE + DAY)
    undo_collection(enrolled, "ps1")
    assert [attempt.submitted_at for attempt in take_snapshot(enrolled)[0]] == [DUE + DAY]


def test_collections_are_undone_newest_first(enrolled):
    snapshots = []
    for answers in (FIRST, SECOND):
        snapshots.append(take_snapshot(enrolled))
        collect_graded(enrolled, {"ann": answers})
    newer, older = load_collections(enrolled)
    assert (newer.can_undo, older.can_undo) == (True, False)
    with pytest.raises(ConflictError):
        undo_collection(enrolled, "ps1", older.id)
    for record in (newer, older):
        undo_collection(enrolled, "ps1", record.id)
        assert take_snapshot(enrolled) == snapshots.pop()
    with pytest.raises(NotFoundError):
        undo_collection(enrolled, "ps1")


def test_interrupted_undo_can_be_run_again(enrolled, monkeypatch):
    before = take_snapshot(enrolled)
    collect_graded(enrolled, {"ann": FIRST, "bob": FIRST})
    delete_projection = collection_history._delete_projection

    def fail_on_bob(gradebook, assignment, students):
        if "bob" in students:
            raise OSError("disk full")
        delete_projection(gradebook, assignment, students)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(collection_history, "STUDENTS_PER_TRANSACTION", 1)
        patch.setattr(collection_history, "_delete_projection", fail_on_bob)
        undo_collection(enrolled, "ps1")
    undo_collection(enrolled, "ps1")
    assert take_snapshot(enrolled) == before


def test_undo_after_publication_shows_students_the_earlier_grade(enrolled):
    submit_graded_attempt(enrolled, "ann", **FIRST)
    collect_graded(enrolled, {"ann": SECOND, "bob": SECOND})
    record_publication(enrolled, "ps1")
    undo_collection(enrolled, "ps1")
    published = load_published_grades(enrolled, "ps1", ["ann", "bob"])
    assert [(each.grade.score, each.grade.status) for each in published] == [
        (4, "graded"),
        (None, "missing"),
    ]
    changes = load_changes_since_publication(enrolled, "ps1").score_changes
    assert list_score_pairs(changes) == {"ann": (8, 4), "bob": (8, None)}

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade
from bigrade.models.errors import BigradeError
from tests.gradebook.factories import (
    DUE,
    HOUR,
    build_result,
    on_both_databases,
    save_in_formgrader,
    submit_graded_attempt,
)

pytestmark = pytest.mark.slow


def load_essay(gradebook, student="ann"):
    return gb.load_responses(gradebook, "ps1", "essay", [student])[0]


def grade_essay(gradebook, manual_grade, student="ann", actor="ta", **options):
    return gb.set_manual_grades(
        gradebook, "ps1", "essay", {student: manual_grade}, actor=actor, **options
    )


def load_total(gradebook, student="ann"):
    grade = gb.find_assignment_grade(gradebook, "ps1", student)
    return grade.score, grade.is_held


@pytest.fixture
def attempt(gradebook):
    return submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=1, essay="Because.")


@on_both_databases
def test_manual_grade_ends_the_hold_and_is_logged(gradebook, attempt):
    assert load_total(gradebook) == (4, True)
    grade_essay(gradebook, ManualGrade(1.5, "Nearly."), reason="first pass")
    assert load_total(gradebook) == (5.5, False)
    assert gb.load_responses(gradebook, "ps1", unscored_only=True) == []
    [change] = gb.load_audit_log(gradebook, "ps1")
    assert (change.actor, change.reason, change.old, change.new) == (
        "ta",
        "first pass",
        ManualGrade(),
        ManualGrade(1.5, "Nearly."),
    )


@on_both_databases
def test_manual_grade_survives_regrade_and_identical_resubmission(gradebook, attempt):
    grade_essay(gradebook, ManualGrade(2, "Good."))
    gb.store_results(
        gradebook, [(attempt, build_result(attempt, {"mean": 0.5, "essay": "Because."}))]
    )
    assert load_total(gradebook) == (4, False)
    submit_graded_attempt(gradebook, "ann", mean=1, spread=1, essay="Because.")
    assert (load_total(gradebook), load_essay(gradebook).manual_grade) == (
        (10, False),
        ManualGrade(2, "Good."),
    )
    assert len(gb.load_audit_log(gradebook)) == 1


@on_both_databases
@pytest.mark.parametrize("editor", ["bigrade", "formgrader"])
def test_manual_grade_counts_only_while_its_answer_does(gradebook, attempt, editor):
    if editor == "formgrader":
        save_in_formgrader(gradebook, "ann", "essay", 2, comment="Good.")
    else:
        grade_essay(gradebook, ManualGrade(2, "Good."))
    submit_graded_attempt(gradebook, "ann", mean=1, essay="On second thoughts.")
    assert (load_total(gradebook), load_essay(gradebook).manual_grade) == ((4, True), ManualGrade())
    assert [change.new for change in gb.load_audit_log(gradebook)] == [
        ManualGrade(),
        ManualGrade(2, "Good."),
    ]
    submit_graded_attempt(gradebook, "ann", mean=1, spread=1, essay="Because.")
    assert (load_total(gradebook), load_essay(gradebook).manual_grade) == (
        (10, False),
        ManualGrade(2, "Good."),
    )


@on_both_databases
def test_rubric_selection_is_restored_by_undo_and_with_its_answer(gradebook, attempt):
    grade = ManualGrade(1, "- Clear (+1)\n\nGood.", rubric=gb.RubricSelection((2,), "Good."))
    grade_essay(gradebook, grade)
    action = grade_essay(gradebook, ManualGrade(1, grade.comment), replace_unseen=True)
    gb.undo_action(gradebook, action, actor="ta")
    assert load_essay(gradebook).manual_grade == grade
    assert [entry.new for entry in gb.load_audit_log(gradebook)] == [
        grade,
        ManualGrade(1, grade.comment),  # the line alone selects nothing
        grade,
    ]
    submit_graded_attempt(gradebook, "ann", essay="Changed.")
    submit_graded_attempt(gradebook, "ann", essay="Because.")
    assert load_essay(gradebook).manual_grade == grade


@on_both_databases
def test_only_one_concurrent_save_succeeds(gradebook, attempt, open_gradebook):
    versions = {"ann": load_essay(gradebook).version}

    def save_grade(own_gradebook):
        try:
            grade_essay(own_gradebook, ManualGrade(1), expected_versions=versions)
        except gb.GradeConflictError as conflict:
            return conflict.current_grades

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(
            pool.map(save_grade, [gradebook, gradebook, open_gradebook(), open_gradebook()])
        )
    assert sorted(outcomes, key=bool) == [None, *[{"ann": ManualGrade(1)}] * 3]
    assert len(gb.load_audit_log(gradebook)) == 1


def test_formgrader_edit_or_new_answer_causes_a_conflict(gradebook, attempt):
    versions = {"ann": load_essay(gradebook).version}
    save_in_formgrader(gradebook, "ann", "essay", comment="Hm.")
    with pytest.raises(gb.GradeConflictError):
        grade_essay(gradebook, ManualGrade(2), expected_versions=versions)
    submit_graded_attempt(gradebook, "ann", essay="Something else.")
    with pytest.raises(gb.GradeConflictError):
        grade_essay(gradebook, ManualGrade(2), expected_versions=versions)


@on_both_databases
def test_group_is_graded_and_undone_atomically(gradebook):
    for student in "abc":
        submit_graded_attempt(gradebook, student, mean=0.5)
    versions = {each.student: each.version for each in gb.load_responses(gradebook, "ps1", "mean")}
    with pytest.raises(gb.GradeConflictError):
        gb.set_manual_grades(
            gradebook,
            "ps1",
            "mean",
            dict.fromkeys("abc", ManualGrade(3)),
            actor="ta",
            expected_versions=versions | {"c": ""},
        )
    assert gb.load_audit_log(gradebook) == []
    action = gb.set_manual_grades(
        gradebook,
        "ps1",
        "mean",
        dict.fromkeys("abc", ManualGrade(3)),
        actor="ta",
        expected_versions=versions,
    )
    assert [each.score for each in gb.load_assignment_grades(gradebook)] == [3, 3, 3]
    redo = gb.undo_action(gradebook, action, actor="instructor")
    assert [each.score for each in gb.load_assignment_grades(gradebook)] == [2, 2, 2]
    gb.undo_action(gradebook, redo, actor="instructor")
    assert [each.score for each in gb.load_assignment_grades(gradebook)] == [3, 3, 3]


def test_undo_conflicts_with_a_later_edit(gradebook, attempt):
    action = grade_essay(gradebook, ManualGrade(1))
    save_in_formgrader(gradebook, "ann", "essay", 2)
    with pytest.raises(gb.GradeConflictError):
        gb.undo_action(gradebook, action, actor="ta")
    assert load_essay(gradebook).score == 2


@pytest.mark.parametrize(
    "manual_grade",
    [
        ManualGrade(-1),
        ManualGrade(2.5),
        ManualGrade(math.nan),
        ManualGrade(1, None, math.inf),
        ManualGrade(1, "x" * 30_000),
    ],
)
def test_rejects_invalid_manual_grade(gradebook, attempt, manual_grade):
    with pytest.raises(BigradeError):
        grade_essay(gradebook, manual_grade)
    assert load_essay(gradebook).manual_grade == ManualGrade()


@on_both_databases
def test_stores_nul_and_unicode_in_answers_and_comments(gradebook):
    submit_graded_attempt(gradebook, "ann", essay="a\0b ☃ '; --")
    grade_essay(gradebook, ManualGrade(1, "c\0d ☃"))
    assert (load_essay(gradebook).source, load_essay(gradebook).manual_grade.comment) == (
        "a\0b ☃ '; --",
        "cd ☃",
    )


@on_both_databases
def test_submission_stays_resolved_until_its_files_change(gradebook):
    attempt = submit_graded_attempt(gradebook, "ann", DUE - HOUR, status="needs_review", mean=1)
    action = gb.resolve_submission(
        gradebook, "ps1", "ann", actor="ta", reason="the copy is the work"
    )
    gb.store_results(
        gradebook, [(attempt, build_result(attempt, {"mean": 1}, status="needs_review"))]
    )
    assert load_total(gradebook) == (4, False)
    redo = gb.undo_action(gradebook, action, actor="ta")
    assert load_total(gradebook) == (4, True)
    gb.undo_action(gradebook, redo, actor="ta")
    submit_graded_attempt(gradebook, "ann", status="needs_review", mean=0.5)
    assert load_total(gradebook) == (2, True)


def test_unreadable_submission_scores_zero_only_with_zero_unscored(gradebook):
    for student in ("ann", "bob"):
        submit_graded_attempt(gradebook, student, DUE - HOUR, status="unreadable")
    gb.resolve_submission(gradebook, "ps1", "ann", actor="ta", reason="looked")
    gb.resolve_submission(
        gradebook, "ps1", "bob", actor="ta", reason="an empty file", zero_unscored=True
    )
    assert (load_total(gradebook), load_total(gradebook, "bob")) == ((None, True), (0, False))
    submit_graded_attempt(gradebook, "bob", mean=1, essay="Sorry.")
    assert load_total(gradebook, "bob") == (4, True)


def test_grade_change_deletes_stale_feedback(gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, essay="Because.")
    feedback_directory = gradebook.course.root / "feedback/ann/ps1"
    for change in (
        lambda: gb.set_manual_grades(
            gradebook, "ps1", "essay", {"ann": gb.ManualGrade(comment="Why?")}, actor="ta"
        ),
        lambda: gb.set_extension(gradebook, "ps1", "ann", DUE + 2 * HOUR),
        lambda: submit_graded_attempt(gradebook, "ann", DUE + 2 * HOUR, mean=0),
    ):
        feedback_directory.mkdir(parents=True)
        gb.update_nbgrader_projection(gradebook)
        assert feedback_directory.exists()
        change()
        assert not feedback_directory.exists()

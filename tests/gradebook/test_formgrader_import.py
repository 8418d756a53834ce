"""Edits made through nbgrader, which bigrade learns of from triggers on nbgrader's tables."""

from datetime import UTC, datetime

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade, RubricSelection, review_tables
from bigrade.gradebook.formgrader_import import has_queued_edits
from tests.gradebook.factories import (
    DUE,
    HOUR,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)

RUBRIC_ITEMS = {1: ("Linear", 1.0), 2: ("Example", 0.5), 3: ("Typo", -0.5)}
RUBRIC_COMMENT = "- Linear (+1)\n- Example (+0.5)\n\nGood."


@pytest.fixture(autouse=True)
def attempt(gradebook):
    return submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, essay="Because.")


def load_essay_grade(gradebook):
    return gb.load_responses(gradebook, "ps1", "essay")[0].manual_grade


def load_actors_and_grades(gradebook):
    return [(entry.actor, entry.new) for entry in gb.load_audit_log(gradebook)]


def test_score_overrides_and_extra_credit_count_before_import(gradebook):
    gb.set_extension(gradebook, "ps1", "ann", DUE + HOUR)
    save_in_formgrader(gradebook, "ann", "test_mean", extra_credit=0.5)
    save_in_formgrader(gradebook, "ann", "test_spread", 3)
    save_in_formgrader(gradebook, "ann", "essay", 0)
    grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
    assert (grade.score, grade.is_held) == (7.5, False)
    assert grade.questions["spread"] == gb.QuestionScore(3, 4, "partial")


@on_both_databases
def test_edit_is_visible_to_readers_and_logged_once_by_the_next_writer(gradebook):
    save_in_formgrader(gradebook, "ann", "essay", 1.5, 0.25, "Nearly.")
    expected = ManualGrade(1.5, "Nearly.", 0.25)
    assert load_essay_grade(gradebook) == expected
    assert gb.load_manual_grades(gradebook, "ps1") == {"essay": {"ann": expected}}
    assert gb.load_audit_log(gradebook) == []
    for _ in range(2):
        gb.set_release_time(gradebook, "ps1", DUE)
    assert load_actors_and_grades(gradebook) == [("formgrader", expected)]
    assert load_essay_grade(gradebook) == expected


@on_both_databases
def test_cleared_grade_is_imported(gradebook):
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": ManualGrade(2, "Good.")}, actor="ta")
    save_in_formgrader(gradebook, "ann", "essay", comment="")
    for _ in ("queued", "imported"):
        assert gb.load_manual_grades(gradebook, "ps1") == {}
        assert gb.find_assignment_grade(gradebook, "ps1", "ann").is_held
        gb.flush_formgrader_queue(gradebook)
    assert load_actors_and_grades(gradebook)[0] == ("formgrader", ManualGrade())


@on_both_databases
def test_edit_survives_a_rolled_back_import(gradebook):
    save_in_formgrader(gradebook, "ann", "essay", 1)
    with pytest.raises(ZeroDivisionError), gradebook.write_transaction():
        assert len(gb.load_audit_log(gradebook)) == 1
        raise ZeroDivisionError
    gb.flush_formgrader_queue(gradebook)
    assert load_actors_and_grades(gradebook) == [("formgrader", ManualGrade(1))]


@on_both_databases
def test_own_writes_leave_the_queue_empty(gradebook):
    for write in (
        lambda: gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": ManualGrade(2)}, actor="t"),
        lambda: submit_graded_attempt(gradebook, "ann", DUE + 2 * HOUR, mean=1, essay="Changed."),
    ):
        write()
        with gradebook.read_transaction() as connection:
            assert not has_queued_edits(connection)


@on_both_databases
def test_missing_trigger_is_recreated_and_missed_edits_are_imported(gradebook, open_gradebook):
    with gradebook.write_transaction() as connection:
        table_clause = "" if gradebook.engine.name == "sqlite" else " ON grade"
        connection.exec_driver_sql(f"DROP TRIGGER bigrade_grade_edited{table_clause}")
    save_in_formgrader(gradebook, "ann", "essay", 1)
    reopened = open_gradebook()
    assert load_actors_and_grades(reopened) == [("formgrader", ManualGrade(1))]
    save_in_formgrader(gradebook, "ann", "essay", 2)
    assert load_essay_grade(reopened) == ManualGrade(2)


@pytest.mark.parametrize(
    ("comment", "expected_selection"),
    [
        (RUBRIC_COMMENT, RubricSelection((1, 2), "Good.", is_score_typed=True)),
        (
            f"See me.\n{RUBRIC_COMMENT}",
            RubricSelection((1, 2), "See me.\n\nGood.", is_score_typed=True),
        ),
        ("- Example (+0.5)\n\nGood.", RubricSelection((2,), "Good.", is_score_typed=True)),
        (
            "- Linear (+1)\n- Typo (-0.5)",
            RubricSelection((1,), "- Typo (-0.5)", is_score_typed=True),
        ),
        ("Good.", None),
    ],
    ids=["score only", "text added", "line deleted", "line typed", "all lines deleted"],
)
def test_edit_keeps_the_selected_items_whose_lines_remain(gradebook, comment, expected_selection):
    columns = {"assignment": "ps1", "question": "essay", "action": "a", "who": "ta"}
    rows = [
        columns | {"time": datetime.now(UTC), "item": item_id, "text": text, "points": points}
        for item_id, (text, points) in RUBRIC_ITEMS.items()
    ]
    with gradebook.write_transaction() as connection:
        connection.execute(review_tables.rubric_edit.insert(), rows)
    grade = ManualGrade(1.5, RUBRIC_COMMENT, rubric=RubricSelection((1, 2), "Good."))
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": grade}, actor="ta")
    save_in_formgrader(gradebook, "ann", "essay", 2, comment=comment)
    for _ in ("queued", "imported"):
        assert load_essay_grade(gradebook) == ManualGrade(2, comment, rubric=expected_selection)
        gb.flush_formgrader_queue(gradebook)


@on_both_databases
def test_each_write_that_replaces_a_mark_is_logged_and_can_be_undone(gradebook):
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": ManualGrade(2)}, actor="ta")
    save_in_formgrader(gradebook, "ann", "essay", 1, comment="First.")
    save_in_formgrader(gradebook, "ann", "essay", 0, comment="Second.")
    gb.flush_formgrader_queue(gradebook)
    second, first, _ = gb.load_audit_log(gradebook)
    gb.undo_action(gradebook, second.action, actor="ta")
    assert load_essay_grade(gradebook) == ManualGrade(1, "First.")
    gb.undo_action(gradebook, first.action, actor="ta")
    assert load_essay_grade(gradebook) == ManualGrade(2)


@on_both_databases
def test_edit_survives_the_deletion_of_its_submission(gradebook):
    save_in_formgrader(gradebook, "ann", "essay", 1.5, comment="Nearly.")
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.remove_submission("ps1", "ann")
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").questions["essay"].score == 1.5
    gb.update_nbgrader_projection(gradebook)
    assert load_essay_grade(gradebook) == ManualGrade(1.5, "Nearly.")

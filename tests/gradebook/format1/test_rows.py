"""The mapping of format 1 columns to fields, and the stored values that code compares."""

from datetime import UTC, datetime

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.group_decisions import DecisionSubject, append_decisions
from bigrade.gradebook.publication import delete_publication
from bigrade.gradebook.regrade_requests import load_regrade_requests
from bigrade.gradebook.rubrics import RubricItem
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from bigrade.services.exchange.student_progress import load_progress
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.review import groups, history, rubric, saved_comments
from tests.gradebook.format1.term_fixture import query_rows

pytestmark = pytest.mark.slow

DUE = datetime(2024, 3, 1, 12, tzinfo=UTC)
UNDATED_REMARK = "there is no timestamp.txt"


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def find_group(context, student):
    return groups.get_student_group(
        groups.list_groups(context, context.get_question("total")), student
    )


def test_attempt_columns(attempts):
    dee = attempts[8]
    assert (dee.assignment, dee.student, dee.directory_name, dee.submitted_at) == (
        "ps1",
        "dee",
        "Dee",
        None,
    )
    assert dee.timestamp_error == "in timestamp.txt, 'not a date' is not a date with a time of day"
    assert (dee.receipt_text, dee.result_id) == (None, "18f916864ab45132ca00e4126b4dc00f")
    pending = attempts[11]
    assert (pending.submitted_at, pending.summary) == (DUE, None)
    assert pending.receipt_text == "No question is answered. Save your notebook and submit again."


def test_pending_and_faulty_attempts_are_queued(gradebook, attempts):
    assert [attempt.id for attempt in gb.load_ungraded_attempts(gradebook)] == [11]
    assert [
        attempt.id
        for attempt in gb.load_ungraded_attempts(gradebook, "ps2", attempts[7].spec_digest)
    ] == [7, 11]
    assert gb.find_assignment_grade(gradebook, "ps2", "ben").status == "pending"
    assert gb.find_assignment_grade(gradebook, "ps2", "cy").status == "missing"


def test_undated_attempt_has_no_stored_sentence(gradebook, attempts):
    submission = Submission("fay", {"work.ipynb": b"{}"})
    for attempt in (attempts[9], gb.submit_attempt(gradebook, "ps1", submission, None)):
        assert (attempt.submitted_at, attempt.timestamp_error) == (None, None)
    notes = gb.find_assignment_grade(gradebook, "ps1", attempts[9].student).notes
    assert f"its time is unknown ({UNDATED_REMARK}), so it is not late" in notes


def test_blank_and_unreadable_attempts_are_exempt_from_the_early_results_quota(gradebook):
    delete_publication(gradebook, "ps1")
    (ada,) = load_progress(gradebook, "ada", "ps1")
    assert (ada.early_result_numbers, ada.early_results_left) == ({3}, 1)


def test_question_columns(gradebook):
    assert [
        (each.id, each.kind, each.points, each.notebook, each.grade_id, each.answer_ids)
        for each in gb.load_questions(gradebook, "ps1")
    ] == [
        ("total", "hidden", 4, "work", "test_total", ("total",)),
        ("test_power", "in_cell", 1, "work", "test_power", ("base", "power")),
        ("area", "hidden", 1, "work", "test_area", ("area",)),
        ("volume", "hidden", 1, "work", "test_volume", ("volume",)),
        ("essay", "manual", 3, "work", "essay", ("essay",)),
        ("style", "manual", 2, "work", "style", ()),
    ]


def test_registering_again_derives_the_stored_questions(gradebook):
    stored_questions = gb.load_questions(gradebook, "ps1")
    prepare_grading_spec(gradebook, "ps1")
    assert gb.load_questions(gradebook, "ps1") == stored_questions


def test_roster_columns(gradebook):
    students = {student.id: student for student in gb.load_students(gradebook)}
    ben = students["ben"]
    assert (ben.first_name, ben.last_name) == ("Ben", "Böhm")
    assert (ben.email, ben.lms_user_id) == ("ben@example.org", "12")
    assert ben.lms == {"section": "Lab B", "sis_user_id": "S002", "id_number": "M2"}
    assert [student.id for student in students.values() if student.dropped] == ["gus"]
    assert [student.id for student in students.values() if not student.is_on_roster] == ["hal"]


def test_dates_and_student_overrides(gradebook):
    ps1, ps2 = (gb.load_assignment_dates(gradebook)[name] for name in ("ps1", "ps2"))
    assert (ps1.due, ps1.is_due_overridden) == (DUE, True)
    assert ps1.released_at == parse_utc("2027-01-09 11:31:28.520611")
    assert ps1.published_at == parse_utc("2027-01-09 11:31:33.241694")
    assert (ps2.due, ps2.is_due_overridden, ps2.published_at) == (
        parse_utc("2024-04-01 12:00"),
        False,
        None,
    )
    ben = gb.find_assignment_grade(gradebook, "ps1", "ben")
    assert (ben.due, ben.has_extension, ben.penalty) == (parse_utc("2024-03-03 12:00"), True, 0.8)
    assert gb.find_assignment_grade(gradebook, "ps1", "fay").status == "excused"


def test_audit_log_columns(gradebook):
    latest, imported = gb.load_audit_log(gradebook, "ps1", ["ben"], "essay")
    assert (latest.action, latest.assignment) == ("18f9168688be6b660a74755504efea5f", "ps1")
    assert (latest.student, latest.question, latest.answer_hash) == (
        "ben",
        "essay",
        "0cab2fb224d162ad1fc9",
    )
    assert (latest.actor, latest.reason) == ("ta2", "second pass")
    assert latest.time == parse_utc("2027-01-09 11:31:33.186918")
    assert (imported.actor, imported.reason) == ("formgrader", "saved in formgrader")


def test_system_actor_is_recognised(context):
    change = gb.load_audit_log(context.gradebook, "ps1", ["cy"], "essay")[0]
    assert (change.actor, change.reason) == ("bigrade", "another answer counts now")
    with pytest.raises(BigradeError, match="no such change to undo"):
        history.undo_action(context, change.action)


def test_resolved_submission_stays_resolved(gradebook, attempts):
    eve = gb.find_assignment_grade(gradebook, "ps1", "eve")
    assert (attempts[6].summary.status, eve.status, eve.is_held) == ("unreadable", "graded", False)


def test_manual_grade_returns_with_its_answer(gradebook, attempts):
    """cy's first essay has a manual grade only in the audit log."""
    attempt = gb.submit_attempt(gradebook, "ps1", gb.load_submission(gradebook, attempts[5]), DUE)
    gb.store_results(gradebook, [(attempt, gb.find_current_result(gradebook, attempts[5]))])
    (response,) = gb.load_responses(gradebook, "ps1", "essay", ["cy"])
    assert (response.answer_hash, response.manual_grade) == (
        "943e23255e82a1a63621",
        gb.ManualGrade(0.5, "Too short."),
    )


def test_rubric_items_and_selections(context):
    essay = context.get_question("essay")
    stored_rubric = rubric.load_rubric(context, essay)
    assert {number: (item.text, item.points) for number, item in stored_rubric.items.items()} == {
        1: ("States linearity", 2),
        2: ("Example", 0.5),
    }
    grade_input = stored_rubric.build_grade_input(context.load_response(essay, "ada").manual_grade)
    assert grade_input == rubric.GradeInput(frozenset({1, 2}), None, "Well argued.", 0.25)
    removal = rubric.list_edits(context)[-1]
    assert (removal.actor, removal.item_id, removal.new) == ("ta1", 3, None)
    assert (removal.old.text, removal.old.points) == ("Typo", -0.5)


def test_rubric_edit_updates_a_stored_selection(context):
    essay = context.get_question("essay")
    rubric.change_item(context, essay, 1, "States linearity (+2)", RubricItem("Linearity", 1))
    assert context.load_response(essay, "ada").manual_grade == gb.ManualGrade(
        1.5,
        "- Linearity (+1)\n- Example (+0.5)\n\nWell argued.",
        0.25,
        gb.RubricSelection((1, 2), "Well argued."),
    )


def test_saved_comments(context):
    assert saved_comments.list_saved_comments(context, context.get_question("essay")) == {
        1: "See the lecture notes."
    }


@pytest.mark.parametrize(
    ("student", "signature", "is_accepted", "is_split"),
    [
        ("ben", "813f9409b7e82286c172", True, False),  # known mistake
        ("cy", "6f4f34516fbffcea2f13", True, False),  # wrong outputs
        ("dee", "f1e9f113c7cddd85ac67", False, False),  # exception; accepted, then reopened
        ("hal", "d79514d8be768651c91f", False, True),  # split from ben's group
    ],
)
def test_decisions_locate_their_groups(context, student, signature, is_accepted, is_split):
    group = find_group(context, student)
    assert (group.students, group.signatures) == ([student], [signature])
    assert (group.acceptance is not None, group.split is not None) == (is_accepted, is_split)


def test_decisions_are_written_to_the_same_columns(context):
    subject = DecisionSubject(context.cohort.answers["total"]["dee"].answer_hash, "dee")
    append_decisions(
        context.gradebook, "ps1", "total", [subject], is_active=True, actor="ta1", reason=""
    )
    statement = "SELECT student, key FROM bigrade_decision ORDER BY id DESC LIMIT 1"
    with context.gradebook.read_transaction() as connection:
        assert connection.exec_driver_sql(statement).one() == ("dee", "0aaa0bacddc75b544557")


def test_regrade_request_field_order(gradebook):
    answered, unanswered = load_regrade_requests(gradebook, "ps1")
    assert (answered.id, answered.assignment, answered.student) == (1, "ps1", "ada")
    assert (answered.question, answered.text) == ("essay", "Is my example enough?")
    assert (answered.reply, answered.replied_by) == ("It earns half a point.", "ta2")
    assert answered.requested_at == parse_utc("2027-01-09 11:31:33.255807")
    assert answered.replied_at == parse_utc("2027-01-09 11:31:33.277207")
    assert (unanswered.student, unanswered.replied_at) == ("ben", None)


def test_stored_status_selects_submissions_that_wait_for_the_roster(gradebook, course):
    statement = "SELECT status FROM bigrade_mirrored WHERE student = 'hal'"
    assert query_rows(course.root, statement) == [("needs_review",)]
    gb.enrol_students(gradebook, [gb.StudentRecord("hal")])
    assert query_rows(course.root, statement) == [("graded",)]

"""The keys, field order and values of everything that format 1 stores as MessagePack."""

import pytest
from msgspec import msgpack

from bigrade import gradebook as gb
from tests.gradebook.format1.term_fixture import assert_contains, query_rows


def load_verdict(gradebook, assignment, question, student):
    (response,) = gb.load_responses(gradebook, assignment, question, [student])
    return response.verdict


def test_result_fields_are_decoded(gradebook, attempts):
    result = gb.find_current_result(gradebook, attempts[8])
    assert (result.assignment, result.student, result.status) == ("ps1", "dee", "graded")
    assert result.notes[1] == "link.txt was not read: it is a link"
    assert b"Essay by dee" in result.files["work.ipynb"]
    assert result.submission_digest == attempts[8].digest
    assert result.spec_digest == attempts[8].spec_digest
    assert result.version == attempts[8].grader_version == "0.1.0"  # the writer's version
    answer = result.answers[0]
    assert (answer.question, answer.max_score) == ("total", 4)
    assert answer.source == "def total(xs):\n    1 / 0"
    assert answer.verdict.cause == "ZeroDivisionError: division by zero"


def test_verdict_fields_are_decoded(gradebook):
    mistake = load_verdict(gradebook, "ps1", "total", "ben")
    assert (mistake.status, mistake.credit, mistake.hint) == ("partial", 0.75, "Keep the signs.")
    assert [(check.label, check.passed, check.weight) for check in mistake.checks] == [
        ("Positive numbers.", True, 3),
        ("Negative numbers.", False, 1),
    ]
    assert mistake.counterexample.startswith("total([1, -2])\nThe result is 3, but should be -1.")
    follow_through = load_verdict(gradebook, "ps1", "volume", "ben")
    assert follow_through.value == "21"
    assert follow_through.remarks[0].startswith("This follows from your own area")
    fingerprint = load_verdict(gradebook, "ps1", "total", "cy").fingerprint
    assert fingerprint.kind == "outputs:73af30c002a7e3d5"
    assert fingerprint.numeric_sketch == ((120.75, 120.75), (-158.25, 158.25))
    fault = load_verdict(gradebook, "ps2", "total", "ada")
    assert (fault.status, fault.credit) == ("grader_error", None)
    assert fault.traceback.endswith("KeyError: 'simulated grader fault'\n")


def test_summary_field_order(attempts):
    summary = attempts[2].summary
    assert summary.status == "unreadable"
    assert summary.notes == ("work.ipynb cannot be read: the file is not a notebook",)
    answer = attempts[4].summary.answers["total"]
    assert (answer.status, answer.credit) == ("partial", 0.75)
    assert (answer.hint, answer.answer_hash) == ("Keep the signs.", "90dceb7eae5eb3a73671")
    assert attempts[1].summary.answers["total"].status == "unanswered"


def test_submission_fields_are_decoded(gradebook, attempts):
    submission = gb.load_submission(gradebook, attempts[8])
    assert b"Essay by dee" in submission.files["work.ipynb"]
    assert submission.skipped == {
        "large.bin": "it is past the size limit of 1 megabytes a file",
        "link.txt": "it is a link",
        "pipe": "it is not a regular file",
    }
    assert gb.load_metadata_files(gradebook, [attempts[3], attempts[8]]) == {
        3: {"timestamp.txt": b"2024-03-01 11:00:00.000000 UTC"},
        8: {"submission_secret.txt": b"abc123"},
    }


def test_manual_grade_fields_are_decoded(gradebook):
    change = gb.load_audit_log(gradebook, "ps1", ["ada"], "essay")[0]
    assert (change.old.score, change.new.score, change.new.extra_credit) == (3, 2.5, 0.25)
    assert change.new.comment == "- States linearity (+2)\n- Example (+0.5)\n\nWell argued."


def test_score_snapshot_field_order(gradebook):
    with gb.track_score_changes("opened") as action:
        gb.update_nbgrader_projection(gradebook)
    (change,) = gb.load_score_changes(gradebook, action)
    assert (change.student, change.score, change.questions) == (
        "cy",
        (2, 3.5),
        {"style": (None, 1.5)},
    )


def test_decoding_loses_no_stored_key(gradebook, attempts, extracted_root):
    """Re-encode every result, submission and manual grade, and compare with the stored bytes."""
    state = extracted_root / ".bigrade"
    statement = "SELECT id, assignment, digest, result FROM bigrade_attempt"
    for attempt_id, assignment, digest, result_name in query_rows(extracted_root, statement):
        attempt = attempts[attempt_id]
        expected = msgpack.decode((state / "attempts" / digest).read_bytes())
        expected["student"] = attempt.student
        assert_contains(
            msgpack.decode(msgpack.encode(gb.load_submission(gradebook, attempt))), expected
        )
        if result_name:
            expected = msgpack.decode((state / "results" / assignment / result_name).read_bytes())
            assert_contains(
                msgpack.decode(msgpack.encode(gb.find_current_result(gradebook, attempt))), expected
            )
    rows = query_rows(extracted_root, "SELECT new FROM bigrade_change ORDER BY id DESC")
    actual = msgpack.decode(msgpack.encode([change.new for change in gb.load_audit_log(gradebook)]))
    assert_contains(actual, [msgpack.decode(data) for (data,) in rows])


@pytest.mark.parametrize(
    ("attempt_id", "question", "expected_hash"),
    [
        (1, "total", "6fa1d8fcfd719046d762"),  # blank: hash of ""
        (2, "total", "1e38995d8adf4af804bd"),  # unreadable: hash of the submission digest
        (3, "total", "2ddf9c0246213cae2bcb"),
        (3, "essay", "f5b53af36004f012b5f3"),  # non-ASCII source
    ],
)
def test_storing_a_result_derives_the_same_answer_hash(
    gradebook, attempts, attempt_id, question, expected_hash
):
    gb.store_results(
        gradebook, [(attempts[attempt_id], gb.find_current_result(gradebook, attempts[attempt_id]))]
    )
    (stored,) = (attempt for attempt in gb.load_attempts(gradebook) if attempt.id == attempt_id)
    assert stored.summary.answers[question].answer_hash == expected_hash

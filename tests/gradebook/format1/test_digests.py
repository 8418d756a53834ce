"""Digests that identify stored attempts, answers and groups."""

import os

import numpy as np
import pytest

from bigrade import gradebook as gb
from bigrade.checks import Exercise
from bigrade.checks.cases import CallResult, get_case
from bigrade.checks.mistake_matching import compute_fingerprint
from bigrade.checks.proxy import Observation
from bigrade.course import Limits
from bigrade.grading.baseline import Baseline
from bigrade.notebook.submission import read_submission
from bigrade.services.grading.batch import grade_assignment
from tests.grading.shared_backend import BACKEND

MEGABYTE = 1 << 20


def test_stored_submissions_hash_to_their_file_names(gradebook, attempts):
    digests = {
        key: gb.load_submission(gradebook, attempt).digest for key, attempt in attempts.items()
    }
    assert digests == {key: attempt.digest for key, attempt in attempts.items()}
    assert digests[3] == "c701da5aa5dff95b099fe3ef8239a57d072977bacc231f7e79c58306582cd091"
    assert digests[8] == "53a57f7d72b476fe763d03b435bf07726c4988bcaf323748dc2d235c3793eecf"


def test_digest_of_skipped_files(tmp_path):
    (tmp_path / "résumé.ipynb").write_bytes(b"{}")
    (tmp_path / "timestamp.txt").write_text("excluded from the digest")
    (tmp_path / "submission_secret.txt").write_text("excluded from the digest")
    for name in (".ipynb_checkpoints", "__pycache__", "__MACOSX", ".git", "feedback"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("excluded from the digest")
    (tmp_path / "link").symlink_to("résumé.ipynb")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_bytes(bytes(2 * MEGABYTE + 1))
    (tmp_path / "medium").write_bytes(bytes(MEGABYTE + 1))
    (tmp_path / ("d/" * 17)).mkdir(parents=True)

    submission = read_submission(tmp_path, "ada", Limits(file_mb=2, submission_mb=1))

    assert submission.skipped == {
        "link": "it is a link",
        "pipe": "it is not a regular file",
        "large": "it is past the size limit of 2 megabytes a file",
        "medium": "it is past the size limit of 1 megabytes in all",
        "d/" * 16 + "d": "it is more than 16 folders deep",
    }
    assert submission.digest == "6dc4d31b367bdb158a29f064476733a44ce9cb78d2e90dce0725cf08dfe657a2"


def test_digest_at_the_file_count_limit(tmp_path):
    for name in ("a.txt", "b.txt", "c.txt", "work.ipynb"):
        (tmp_path / name).write_text(name)
    submission = read_submission(tmp_path, "ada", Limits(files=2))
    assert submission.skipped == {"b.txt and the files after it": "the limit is 2 files"}
    assert submission.digest == "aefd02e2e213b419c51c0b1c0e3924c00971f0769c1716644556067fca421142"


def test_digest_of_a_linked_directory(tmp_path):
    (tmp_path / "ps1").symlink_to(tmp_path)
    submission = read_submission(tmp_path / "ps1", "ada", Limits())
    assert submission.digest == "7ffa0b6be95003e5d6cfb9447568a7f5a3c845a4404cd3b8d5a96d2c2de9bd05"


def test_regrade_reproduces_answer_hashes_and_fingerprints(gradebook, attempts, monkeypatch):
    """Manual grades are located by answer hash, and accepted groups by fingerprint.

    The stored solution of `area` is a placeholder, so the baseline that would hold wrong answers is
    omitted. test_acceptance.py asserts the scores.
    """
    monkeypatch.setattr(BACKEND, "measure_baseline", lambda spec: Baseline())
    grade_assignment(gradebook.course, "ps1", backend=BACKEND, force=True, jobs=1)

    for attempt in gb.load_attempts(gradebook, "ps1"):
        stored = attempts[attempt.id]
        assert attempt.result_id != stored.result_id
        actual_hashes, expected_hashes = (
            {question: answer.answer_hash for question, answer in each.summary.answers.items()}
            for each in (attempt, stored)
        )
        assert actual_hashes == expected_hashes, f"attempt {attempt.id}"
    fingerprints = {
        (response.student, response.question): response.verdict.fingerprint
        for response in gb.load_responses(gradebook, "ps1")
    }
    assert fingerprints["ada", "total"].kind == "correct"
    assert fingerprints["ben", "total"].kind == "mistake:drops_signs"
    assert fingerprints["dee", "total"].kind == "error:ZeroDivisionError"
    assert fingerprints["ben", "area"].kind == "outputs:typed"
    assert fingerprints["ben", "area"].numeric_sketch == ((7, 7),)
    assert fingerprints["cy", "total"].kind == "outputs:73af30c002a7e3d5"
    # These values depend on the hidden inputs, and therefore on their seeds.
    assert fingerprints["cy", "total"].numeric_sketch == ((120.75, 120.75), (-158.25, 158.25))


def test_fingerprint_of_structured_outputs():
    def describe(size):
        return size

    value = {"b": [1.5, "x", None], "a": np.array([[1.0, 2.0], [np.inf, 4.0]]), "c": {2, 1}}
    case = get_case(Exercise(describe), (1,))
    fingerprint = compute_fingerprint(
        [
            Observation(case, CallResult(1), True, False),
            Observation(case, CallResult(value), False, False),
        ]
    )
    assert fingerprint.kind == "outputs:0e134174068cb22a"
    assert fingerprint.numeric_sketch == (pytest.approx((15.971302899386103, 15.971302899386103)),)

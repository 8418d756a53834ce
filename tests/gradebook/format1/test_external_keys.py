"""Keys that other programs and users' files depend on. Keys may be added, but not changed."""

import json

import msgspec
import pytest
from typer.testing import CliRunner

from bigrade.cli import app
from bigrade.course import Course
from bigrade.exchange import messages
from tests.gradebook.format1.term_fixture import FIXTURE_DIRECTORY, assert_contains

LIMITS = {
    "cell_seconds": 1.5,
    "question_seconds": 2.5,
    "submission_seconds": 30,
    "memory_mb": 512,
    "processes": 8,
    "disk_mb": 9,
    "output_kb": 10,
    "file_mb": 11,
    "submission_mb": 12,
    "files": 13,
    "cells": 14,
}
SETTINGS = {
    "course_id": "format1",
    "title": "Simulated course",
    "timezone": "Europe/Paris",
    "instructors": ["instructor"],
    "tas": ["ta1"],
    "due": {"ps1": "2024-03-01 13:00"},
    "early_results": {"ps1": 2},
    "limits": LIMITS,
    "preload": ["numpy"],
    "database": "sqlite:///other.db",
    "scheduler": "tcp://127.0.0.1:8786",
}
LATE_POLICY = {"grace_minutes": 5, "percent_per_day": 10, "cutoff_days": 7, "slip_days": 3}
RECEIPT = {
    "assignment": "ps1",
    "student": "ada",
    "number": 3,
    "time": "2024-03-01T11:00:00Z",
    "digest": "c701da5aa5df",
    "headline": "Attempt 3.",
    "late": True,
    "remarks": ["Unanswered: essay."],
    "feedback": "0123abcd",
}
LISTING = {"assignment": "ps1", "open": True, "notebooks": ["work"], "receipts": [RECEIPT]}
ENROLMENT = {"course_id": "format1", "url": "/services/a/", "subfolder": "a", "instructor": True}
PUBLISHED = {"assignment": "ps1", "returned": 2, "held": ["cy"], "extended": ["ben"]}


@pytest.mark.parametrize("attempt_policy", ["better", "last", "last_on_time", "best"])
def test_settings_keys(tmp_path, attempt_policy):
    expected = SETTINGS | {"late": LATE_POLICY | {"attempt": attempt_policy}}
    (tmp_path / "solutions/ps1").mkdir(parents=True)
    (tmp_path / "course_config.py").write_text(
        "".join(f"{name} = {value!r}\n" for name, value in expected.items())
    )
    assert_contains(msgspec.to_builtins(Course.load(tmp_path).settings), expected)


@pytest.mark.parametrize(
    ("message_type", "expected"),
    [
        (messages.Enrolment, ENROLMENT),
        (messages.Overview, {"assignments": [LISTING]}),
        (
            messages.SubmissionRequirements,
            {"student": "ada", "limits": LIMITS, "notebooks": ["work"]},
        ),
        (messages.SubmissionList, {"place": "hub:course", "receipts": [RECEIPT]}),
        (messages.PublicationResult, PUBLISHED),
    ],
)
def test_exchange_message_keys(message_type, expected):
    message = msgspec.json.decode(json.dumps(expected), type=message_type)
    assert_contains(json.loads(msgspec.json.encode(message)), expected)


def test_enrolment_environment_variable():
    assert messages.COURSES_VARIABLE == "BIGRADE_COURSES"


@pytest.mark.parametrize("command", ["grades ps1", "report ps1", "roster list"])
def test_json_output(course, command):
    """The expected values derive from stored results: no submission is graded."""
    arguments = command.split()
    result = CliRunner().invoke(
        app, ["--course", str(course.root), *arguments, "--json"], catch_exceptions=False
    )
    expected = json.loads((FIXTURE_DIRECTORY / f"{arguments[0]}.json").read_text())
    assert_contains(json.loads(result.stdout), expected)

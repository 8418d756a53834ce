"""A publication of format 1 shows each student what release 0.1.0 showed them."""

import sqlite3
import zipfile
from contextlib import closing

import pytest

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.gradebook.publication import load_changes_since_publication
from bigrade.services.exchange.service import ExchangeService
from bigrade.services.exchange.student_progress import load_progress
from bigrade.services.grading.freshness import refresh_assignment
from tests.gradebook.format1.term_fixture import TERM_ARCHIVE

# The score, whether it is held, and the feedback's tag, as 0.1.0 computed them.
PUBLISHED = {
    "ada": (11.75, False, "3b0fe5aafc0ca374"),
    "ben": (7.2, False, "6c804a2beb08c132"),
    "cy": (3.5, True, "04fc3134808d2751"),
    "eve": (0, False, "d6812233e1dcb404"),
    "hal": (6, True, "81e029e119e4dd21"),
}


@pytest.fixture
def root(tmp_path):
    with zipfile.ZipFile(TERM_ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def load_student_view(gradebook, student):
    grade = load_progress(gradebook, student, "ps1")[0].published_grade
    receipts = ExchangeService(gradebook, student).get_overview().assignments[0].receipts
    return grade.score, grade.is_held, receipts[-1].feedback_version


def test_totals_and_feedback_tags_are_unchanged(root):
    with gb.Gradebook(Course.load(root)) as gradebook:
        for _ in range(2):
            assert {name: load_student_view(gradebook, name) for name in PUBLISHED} == PUBLISHED
            assert load_changes_since_publication(gradebook, "ps1").unpublished_students == ()
            refresh_assignment(gradebook, "ps1")


def test_attempt_after_the_publication_stays_hidden(root):
    with closing(sqlite3.connect(root / "gradebook.db")) as connection, connection:
        connection.execute(
            "UPDATE bigrade_attempt SET time = '2030-01-01 00:00:00.000000' WHERE student = 'ben'"
        )
    with gb.Gradebook(Course.load(root)) as gradebook:
        assert load_progress(gradebook, "ben", "ps1")[0].published_grade is None
        assert load_changes_since_publication(gradebook, "ps1").unpublished_students == ("ben",)

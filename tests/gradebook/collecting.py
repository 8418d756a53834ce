"""Records LMS downloads with synthetic results."""

from bigrade import gradebook as gb
from bigrade.gradebook.collection_recording import StagedDownload, record_collection
from bigrade.gradebook.release_store import load_release_store
from bigrade.gradebook.uploads import stage_submission
from bigrade.notebook.submission import Submission
from tests.gradebook.factories import build_result


def stage_download(gradebook, files_by_student, time=None, is_reported_late=None, corrected=()):
    course = gradebook.course
    store = load_release_store(course, "ps1")
    submissions = [
        stage_submission(
            course, Submission(student, files), time, store, is_reported_late=is_reported_late
        )
        for student, files in files_by_student.items()
    ]
    return StagedDownload("ps1", "download.zip", submissions, frozenset(corrected))


def build_files(answers):
    """Return the files that `submit_graded_attempt` submits for `answers`."""
    return {"work.ipynb": repr((answers, "graded")).encode()}


def collect_graded(gradebook, answers_by_student, time=None, **options):
    """Collect each student's answers into ps1, and grade the attempts that this adds."""
    files = {student: build_files(answers) for student, answers in answers_by_student.items()}
    already_ungraded = gb.load_ungraded_attempts(gradebook, "ps1")
    record_collection(gradebook, stage_download(gradebook, files, time, **options))
    graded = [
        (attempt, build_result(attempt, answers_by_student[attempt.student]))
        for attempt in gb.load_ungraded_attempts(gradebook, "ps1")
        if attempt not in already_ungraded
    ]
    gb.store_results(gradebook, graded)

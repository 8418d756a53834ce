"""Deleting files of `.bigrade/` erases no score, mark or attempt, and commands say what is lost."""

import shutil
from datetime import UTC, datetime

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.course_secret import LostSecretError
from bigrade.gradebook.lost_files import find_lost_files
from bigrade.gradebook.publication import record_publication
from bigrade.notebook.submission import Submission
from tests.courses import ASSIGNMENT
from tests.gradebook.factories import open_nbgrader_gradebook
from tests.services.grading.course_driver import CourseDriver
from tests.services.grading.graded_class import change_graders, load_shown_scores, load_totals

SCORES = {"ann": 8, "bob": 7}


@pytest.mark.parametrize(
    ("content", "problem"), [(None, "is missing"), ("\n", "is empty"), ("other", "is not the one")]
)
def test_lost_secret_stops_grading_until_it_is_restored(graded, gradebook, content, problem):
    record_publication(gradebook, ASSIGNMENT)
    path = graded.course.secret_path
    original = path.read_text()
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(LostSecretError, match=f"secret {problem}.*backup.*accept-new-secret"):
        graded.run_command("grade")
    assert f".bigrade/secret {problem}" in graded.run_command("grades")
    assert graded.course.load_secret() != original
    assert (path.read_text() if path.exists() else None) == content
    assert graded.read_scores() == load_shown_scores(gradebook) == SCORES

    path.write_text(original)
    assert "Nothing changed." in graded.run_command("grade")
    assert load_totals(gradebook) == SCORES
    assert "intact" in graded.run_course_command("accept-new-secret")


def test_secret_is_created_if_no_result_depends_on_it(toy_course, tmp_path):
    driver = CourseDriver(toy_course, tmp_path / "course")
    shutil.rmtree(driver.root / ".bigrade")
    assert driver.run_command("grades") == "ps has no grades yet.\n"
    assert driver.course.read_secret()


def test_deleted_state_directory_is_recovered_from_submitted(graded, gradebook):
    attempt_ids = [attempt.id for attempt in gb.load_attempts(gradebook)]
    shutil.rmtree(graded.root / ".bigrade")
    shutil.rmtree(graded.root / "submitted/bob")
    output = graded.run_command("grades")
    assert ".bigrade/secret is missing" in output
    assert "the files of 1 attempt (bob) are lost" in output
    assert "the feedback of 2 attempts (ann, bob) is lost" in output

    graded.run_course_command("accept-new-secret")
    assert "(bob) are lost" in graded.run_course_command("grade", ASSIGNMENT, exit_code=1)
    assert graded.read_scores() == SCORES
    assert load_totals(gradebook) == {"ann": 8, "bob": None}
    graded.run_command("grade", "--keep-lost-scores")
    assert load_totals(gradebook) == SCORES
    assert [attempt.id for attempt in gb.load_attempts(gradebook)] == attempt_ids


def test_writes_work_while_results_are_lost(graded, gradebook):
    graded.run_command("feedback")
    sources = [response.source for response in gb.load_responses(gradebook, ASSIGNMENT)]
    for name in (".bigrade/results", ".bigrade/attempts", "submitted", "autograded"):
        shutil.rmtree(graded.root / name)
    assert "is lost" in graded.run_course_command("grades", ASSIGNMENT)
    assert len(list(graded.root.glob("feedback/*/ps/*.html"))) == 2

    marks = {"ann": gb.ManualGrade(0.5)}
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", marks, actor="ta", replace_unseen=True)
    graded.replace_text("assignments/ps/sums.ipynb", '"points": 2', '"points": 4')
    assert graded.read_scores() == {"ann": 13.5, "bob": 12}
    assert [response.source for response in gb.load_responses(gradebook, ASSIGNMENT)] == sources
    with open_nbgrader_gradebook(gradebook) as stock:
        assert stock.find_submission(ASSIGNMENT, "bob").score == 12


def test_lost_result_of_a_published_total_is_regraded_but_moves_nothing(graded, gradebook):
    record_publication(gradebook, ASSIGNMENT)
    shutil.rmtree(graded.root / ".bigrade/results")
    change_graders(graded)
    assert "the feedback of 1 attempt (bob) is lost" in graded.run_command("feedback")
    assert load_shown_scores(gradebook) == SCORES


def test_upload_with_omitted_released_files_is_recovered_as_the_same_attempt(graded, gradebook):
    files = {f"data/{number}.txt": f"row {number}".encode() for number in range(150)}
    (graded.root / "assignments/ps/data").mkdir()
    for name, data in files.items():
        (graded.root / "assignments/ps" / name).write_bytes(data)
    graded.write_submission("bob", half="half = 3")
    graded.run_command("release")
    submission = Submission("cy", files | {"data.txt": b"released", "sums.ipynb": b"{}"})
    attempt = gb.submit_attempt(gradebook, ASSIGNMENT, submission, datetime.now(UTC))
    assert not (graded.root / "submitted/cy/ps/data").exists()
    for name in ("attempts", "released-files"):
        shutil.rmtree(graded.root / ".bigrade" / name)
    graded.run_command("grades")
    assert [each.id for each in gb.load_attempts(gradebook, ASSIGNMENT, ["cy"])] == [attempt.id]
    assert [each.student for each in find_lost_files(gradebook, ASSIGNMENT).submissions] == ["bob"]


def test_pages_work_after_the_state_directory_is_deleted(service):
    service.submit_attempt()
    service.grade_pending()
    service.set_manual_grade()
    service.publish_grades()
    shutil.rmtree(service.course.root / ".bigrade")
    assert "8 / 8" in service.get("ada", "work").text
    assert "is lost from .bigrade/releases/" in service.get("ada", "api/assignments/ps").text
    assert ".bigrade/secret is missing" in service.get("prof", "assignments").text
    service.submit_attempt("bob")
    assert len(gb.load_attempts(service.gradebook)) == 2

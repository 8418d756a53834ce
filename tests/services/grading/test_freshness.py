"""A total that leaves the system is current or held. A published one moves only if confirmed."""

import csv
import io
import shutil

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.publication import delete_publication, record_publication
from bigrade.grading.backends.local import LocalBackend
from bigrade.models.errors import ConflictError, GradingError
from bigrade.services.grading.freshness import refresh_assignment, regrade_stale_work
from bigrade.services.grading.regrade import (
    RegradeState,
    apply_regrade,
    load_regrade_state,
    preview_regrade,
)
from tests.courses import ASSIGNMENT
from tests.gradebook.format1.term_fixture import restore_course
from tests.grading.shared_backend import BACKEND
from tests.services.grading.course_driver import WRONG_TOTAL
from tests.services.grading.graded_class import (
    BOB_CHANGE,
    change_graders,
    load_shown_scores,
    load_totals,
)


def export_scores(driver, tmp_path):
    """Run `bigrade export`, and return its output and the scores in its file."""
    path = tmp_path / "grades.csv"
    output = driver.run_course_command("export", "--output", str(path))
    rows = csv.DictReader(io.StringIO(path.read_text()))
    return output, {
        row["student_id"]: float(row["score"]) if row["score"] else None for row in rows
    }


def forbid_grading(monkeypatch):
    def fail(*_):
        raise GradingError("No sandbox is available.")

    monkeypatch.setattr(LocalBackend, "start_batch", fail)


def test_grades_holds_stale_totals_until_the_edit_is_reverted(graded):
    original = (graded.root / "graders/test_ps.py").read_text()
    change_graders(graded)
    bob = graded.read_grades()["bob"]
    assert (bob["score"], bob["held"]) == (7, True)
    assert "older tests graded it" in bob["notes"][0]
    assert "2 totals are held until you run `bigrade grade ps`" in graded.run_command("grades")
    (graded.root / "graders/test_ps.py").write_text(original)
    assert not graded.read_grades()["bob"]["held"]


def test_export_regrades_unpublished_work_and_replaced_files(graded, tmp_path):
    graded.write_submission("ann", half="half = 2")
    change_graders(graded)
    output, scores = export_scores(graded, tmp_path)
    assert scores == {"ann": 7, "bob": 8}
    assert "ann on ps 8 -> 7" in output and "bob on ps 7 -> 8" in output


def test_export_holds_only_the_published_total_that_would_move(graded, gradebook, tmp_path):
    graded.run_command("publish")
    change_graders(graded)
    output, scores = export_scores(graded, tmp_path)
    assert scores == {"ann": 8, "bob": None}
    assert "a regrade would change 1 published total (bob)" in output
    assert load_shown_scores(gradebook) == {"ann": 8, "bob": 7}
    assert load_regrade_state(gradebook, ASSIGNMENT) == RegradeState(1, 1)

    assert "bob on ps 7 -> 8" in graded.run_command("publish")
    assert (
        load_shown_scores(gradebook) == export_scores(graded, tmp_path)[1] == {"ann": 8, "bob": 8}
    )


def test_identical_files_graded_before_and_after_an_edit_are_published_alike(graded, gradebook):
    change_graders(graded)
    graded.write_submission("cy", total=WRONG_TOTAL)
    graded.run_command("grade", "--student", "cy")
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", {"cy": gb.ManualGrade(1)}, actor="ta")
    graded.run_command("publish")
    assert load_shown_scores(gradebook) == {"ann": 8, "bob": 8, "cy": 8}


def test_grades_counts_the_slip_days_of_unimported_work_on_an_earlier_assignment(graded):
    for directory in ("solutions", "assignments"):
        shutil.copytree(graded.root / directory / "ps", graded.root / directory / "earlier")
    due = {"earlier": "2020-01-01 12:00", "ps": "2020-02-01 12:00"}
    graded.configure(due=due, late={"slip_days": 1, "percent_per_day": 50})
    graded.write_submission("ann", "2020-02-01 13:00:00 UTC")
    graded.run_course_command("grades", "earlier")
    assert graded.read_scores()["ann"] == 8
    directory = graded.root / "submitted/ann/earlier"
    shutil.copytree(graded.root / "submitted/ann/ps", directory)
    (directory / "timestamp.txt").write_text("2020-01-01 13:00:00 UTC")
    assert graded.read_scores()["ann"] == 4


def test_refresh_without_a_backend_holds_a_replaced_file(graded, gradebook):
    graded.write_submission("ann", half="half = 2")
    assert regrade_stale_work(gradebook, ASSIGNMENT, None).regraded_count == 0
    assert load_totals(gradebook) == {"ann": None, "bob": 7}


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("graders/test_ps.py", "import sympy", "import sympy as", "SyntaxError"),
        ("solutions/ps/sums.ipynb", '"cells"', "", "cannot be read"),
    ],
)
def test_graders_that_do_not_load_hold_totals_and_replace_no_result(
    graded, gradebook, tmp_path, name, old, new, reason
):
    record_publication(gradebook, ASSIGNMENT)
    original = (graded.root / name).read_text()
    graded.replace_text(name, old, new)
    output, scores = export_scores(graded, tmp_path)
    assert reason in output and scores == {"ann": None, "bob": None}
    assert reason in graded.run_command("publish")
    assert load_shown_scores(gradebook) == {"ann": 8, "bob": 7}
    (graded.root / name).write_text(original)
    refresh_assignment(gradebook, ASSIGNMENT)
    assert load_totals(gradebook) == {"ann": 8, "bob": 7}


def test_work_is_held_with_the_reason_if_grading_cannot_run(graded, tmp_path, monkeypatch):
    change_graders(graded)
    forbid_grading(monkeypatch)
    output, scores = export_scores(graded, tmp_path)
    assert "No sandbox is available." in output and scores == {"ann": None, "bob": None}


def test_feedback_leaves_out_a_published_total_that_would_move(graded, gradebook):
    graded.run_command("feedback")
    record_publication(gradebook, ASSIGNMENT)
    change_graders(graded)
    assert "No feedback was written for bob" in graded.run_command("feedback")
    assert [path.parts[-3] for path in graded.root.glob("feedback/*/ps/*.html")] == ["ann"]
    delete_publication(gradebook, ASSIGNMENT)
    assert "bob on ps 7 -> 8" in graded.run_command("feedback")


def test_dry_run_changes_nothing_and_grade_applies_its_results(graded, gradebook, monkeypatch):
    record_publication(gradebook, ASSIGNMENT)
    change_graders(graded)
    graded.write_submission("ann", half="half = 2")
    output = graded.run_command("grade", "--dry-run")
    assert "ann on ps 8 -> 7 (half 1 -> 0), bob on ps 7 -> 8 (total 1 -> 2)" in output
    assert graded.read_scores() == {"ann": None, "bob": 7}

    forbid_grading(monkeypatch)
    output = graded.run_command("grade")
    assert "This changed 1 published score," in output
    assert "Newer work by ann is not published: run `bigrade publish ps`." in output
    assert load_totals(gradebook) == {"ann": 7, "bob": 8}
    assert load_shown_scores(gradebook) == {"ann": 8, "bob": 8}
    assert len(list(graded.root.glob(".bigrade/results/ps/*"))) == 3


def test_move_of_a_published_attempt_that_no_longer_counts_is_listed(graded, gradebook):
    record_publication(gradebook, ASSIGNMENT)
    graded.write_submission("bob")
    graded.run_command("grade")
    change_graders(graded)
    for options in (["--dry-run"], []):
        assert "As its student sees it: bob on ps 7 -> 8" in graded.run_command("grade", *options)


def test_apply_swaps_in_the_preview_without_grading(graded, gradebook, monkeypatch):
    record_publication(gradebook, ASSIGNMENT)
    change_graders(graded)
    assert load_regrade_state(gradebook, ASSIGNMENT) == RegradeState(2, 0)
    preview = preview_regrade(gradebook, ASSIGNMENT, BACKEND)
    assert preview.changes == preview.published_changes == [BOB_CHANGE]
    assert load_totals(gradebook) == {"ann": None, "bob": None}

    forbid_grading(monkeypatch)
    regrade_stale_work(gradebook, ASSIGNMENT, BACKEND)  # applies ann's, as a hub would meanwhile
    assert apply_regrade(gradebook, ASSIGNMENT, preview.version) == [BOB_CHANGE]
    assert load_totals(gradebook) == load_shown_scores(gradebook) == {"ann": 8, "bob": 8}
    assert load_regrade_state(gradebook, ASSIGNMENT) == RegradeState()


@pytest.mark.parametrize("changed", ["graders", "work"])
def test_apply_refuses_an_outdated_preview(graded, gradebook, changed):
    change_graders(graded)
    preview = preview_regrade(gradebook, ASSIGNMENT, BACKEND)
    if changed == "graders":
        graded.replace_text("graders/test_ps.py", "low + 50", "low + 51")
    else:
        graded.write_submission("ann", half="half = 2")
    with pytest.raises(ConflictError, match="changed after the preview"):
        apply_regrade(gradebook, ASSIGNMENT, preview.version)
    assert graded.read_scores()["bob"] == 7


@pytest.mark.parametrize("is_edited", [False, True])
def test_results_of_the_first_release_are_stale_only_if_a_grader_changed(tmp_path, is_edited):
    course = restore_course(tmp_path / "course")
    if is_edited:
        with next(course.root.glob("graders/test_ps1.py")).open("a") as file:
            file.write("TOLERANCE = 1\n")
    with gb.Gradebook(course) as gradebook:
        assert bool(load_regrade_state(gradebook, "ps1").stale_count) == is_edited
        assert refresh_assignment(gradebook, "ps1").spec_error is None
        grades = gb.load_assignment_grades(gradebook, "ps1")
    assert {grade.is_stale for grade in grades if grade.score is not None} == {is_edited}

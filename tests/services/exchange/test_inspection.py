import cProfile
import pstats
from datetime import UTC, datetime, timedelta

import pytest

from bigrade.gradebook.scoring.late_policy import Lateness
from bigrade.notebook.repair.pipeline import repair_submission
from bigrade.notebook.repair.work_status import classify_work
from bigrade.notebook.template import read_template
from bigrade.services.exchange import inspection, intake_worker, receipts
from tests.courses import ASSIGNMENT, StudentWork, create_cell


def list_remarks(work):
    result = inspection.inspect_submission(work.course, ASSIGNMENT, work.to_submission())
    return receipts.format_inspection(result)


def test_complete_submission_has_no_remarks_whether_correct_or_not(work):
    assert list_remarks(work) == list_remarks(work.set_answers(half="half = 7")) == []


def test_lists_unanswered_questions(toy_course):
    work = StudentWork(toy_course, blank=True).set_answers(
        total="def total(xs):\n    return 0", half="half = 1"
    )
    assert list_remarks(work) == ["Unanswered: average, repeat, why."]


def test_recognises_renamed_notebook(work):
    work.name = "sums (1).ipynb"
    assert list_remarks(work) == ["sums (1).ipynb is taken to be sums.ipynb."]


@pytest.mark.parametrize(
    ("files", "expected_reason"),
    [
        ({"sums.ipynb": b""}, "the file is empty"),
        ({"sums.ipynb": b'{"cells": [{"cell_type'}, "cut short"),
        ({"sums.pdf": b"%PDF"}, "sums.ipynb is not in the submission"),
    ],
)
def test_reports_unreadable_submission_with_reason(work, files, expected_reason):
    work.name, work.files = None, files
    first, second = list_remarks(work)
    assert "cannot be graded" in first and expected_reason in second


def test_reports_two_differing_copies_of_a_notebook(toy_course, work):
    work.files["sums-Copy1.ipynb"] = StudentWork(toy_course).set_answers(half="half = 2").to_bytes()
    assert "hold different work" in list_remarks(work)[0]


def test_notebook_with_none_of_the_questions_has_nothing_to_grade(work):
    work.cells[:] = [create_cell("print('another assignment')")]
    result = inspection.inspect_submission(work.course, ASSIGNMENT, work.to_submission())
    assert result.is_blank_or_unreadable
    assert "cannot be graded" in receipts.format_inspection(result)[0]


def test_inspection_stops_at_its_timeout(work, monkeypatch):
    def spin(*_):
        for _ in range(10**8):
            pass
        return inspection.Inspection("answered")

    monkeypatch.setattr(intake_worker, "INSPECTION_CPU_SECONDS", 0.01)
    monkeypatch.setattr(inspection, "_inspect_files", spin)
    result = intake_worker.inspect_with_timeout(work.course, ASSIGNMENT, work.to_submission())
    assert result.status == "unchecked"


def count_calls(function):
    profile = cProfile.Profile()
    profile.runcall(function)
    return pstats.Stats(profile).total_calls


def test_inspection_is_linear_in_the_number_of_cells(work):
    def inspect_cells(count):
        work.cells[:] = [{"source": f"a{count}_{n} = f(a{count}_{n + 1})"} for n in range(count)]
        return count_calls(lambda: list_remarks(work))

    list_remarks(work)  # loads the template
    assert inspect_cells(900) < 3.5 * inspect_cells(300)


def test_formats_save_time(toy_course):
    now = datetime(2027, 3, 1, 12, tzinfo=UTC)
    text = receipts.format_save_time(toy_course, now - timedelta(hours=3), now)
    assert "3 hours" in text and "2027-03-01 09:00 UTC" in text


@pytest.mark.parametrize(
    ("lateness", "expected"),
    [
        (Lateness(), None),
        (Lateness(1), "Late by 1 second, within the grace period."),
        (Lateness(86_400, 1), "Late by 1 day: if this attempt counts, it costs nothing."),
        (
            Lateness(86_700, 2, 0, 0.2),
            "Late by 1 day 5 minutes, which counts as 2 days: if this attempt counts, it costs "
            "20% of its score.",
        ),
        (
            Lateness(950_401, 12, 0, 1, True),
            "Late by 11 days 1 second, which is past the cut-off: this attempt earns nothing.",
        ),
    ],
)
def test_formats_lateness(lateness, expected):
    assert receipts.format_lateness(lateness) == expected


@pytest.mark.parametrize(
    ("source", "edited_paths", "expected"),
    [
        ("student_id = 'ab12'", [], "none"),
        ("print('scratch')", [], "possible"),
        ("", ["model.py"], "found"),
        ("", ["editable.txt"], "found"),
    ],
)
def test_classifies_a_notebook_without_answers(toy_course, source, edited_paths, expected):
    work = StudentWork(toy_course, blank=True)
    work.insert_cell("setup", source)
    template, submission = read_template(toy_course, ASSIGNMENT), work.to_submission()
    repaired = repair_submission(template, submission, toy_course.settings.limits)
    assert classify_work(template, repaired, submission, edited_paths, {"editable.txt"}) == expected

"""The term that format 1 wrote opens with all its data, and regrades to the same scores."""

import json

import pytest
import sqlalchemy as sql

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade, RubricSelection
from bigrade.services.grading.batch import grade_assignment
from tests.gradebook.factories import open_nbgrader_gradebook
from tests.gradebook.format1.original_term import ROUTES, create_format1_course
from tests.gradebook.format1.term_fixture import FIXTURE_DIRECTORY, assert_contains
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

ADA_COMMENT = "- States linearity (+2)\n- Example (+0.5)\n\nWell argued."
ZERO = ManualGrade(0)
EXPECTED_MANUAL_GRADES = {
    **{question: {"eve": ZERO} for question in ("total", "test_power", "area", "volume")},
    "essay": {
        "ada": ManualGrade(2.5, ADA_COMMENT, 0.25, RubricSelection((1, 2), "Well argued.")),
        "ben": ManualGrade(2, "Raised."),
        "eve": ZERO,
    },
    "style": {"ada": ManualGrade(2), "ben": ManualGrade(1), "cy": ManualGrade(1.5), "eve": ZERO},
}
# The tables that neither a migration nor a regrade may change.
UNCHANGED_TABLES = [
    "bigrade_allowance",
    "bigrade_decision",
    "bigrade_question",
    "bigrade_regrade_request",
    "bigrade_roster",
    "bigrade_rubric_edit",
    "bigrade_saved_comment",
    "student",
    "submitted_assignment",
    "submitted_notebook",
    "grade",
    "comment",
]
SOLUTIONS = {
    "area": 'from bigrade.hand import my_numbers\nsize = my_numbers("area", student_id)\n'
    'area = size["width"] * size["height"]',
    "volume": "volume = 3 * area",
}


@pytest.fixture
def route():
    return "archive"


@pytest.fixture
def course(tmp_path, route, database):
    return create_format1_course(tmp_path, route, database)


@pytest.fixture(scope="module")
def original_rows(extracted_root):
    """The rows of `UNCHANGED_TABLES` in the archive, by the query that selects them."""
    engine = sql.create_engine(f"sqlite:///{extracted_root}/gradebook.db")
    with engine.connect() as connection:
        queries = [build_query(connection, name) for name in UNCHANGED_TABLES]
        rows = {query: connection.execute(query).all() for query in queries}
    engine.dispose()
    return rows


def build_query(connection, table_name):
    """Return a query of every format 1 column of `table_name`, valid on both databases."""
    table = sql.Table(table_name, sql.MetaData(), autoload_with=connection)
    columns = [
        sql.column(
            each.name, sql.Interval() if each.name == "extension" else each.type.as_generic()
        )
        for each in table.c
    ]
    key_names = table.primary_key.columns.keys()
    return sql.table(table_name, *columns).select().order_by(*map(sql.column, key_names))


def load_expected_grades():
    """Return what `bigrade grades ps1 --json` printed in format 1."""
    return json.loads((FIXTURE_DIRECTORY / "grades.json").read_text())


def load_grades(gradebook):
    return [grade.to_json() for grade in gb.load_assignment_grades(gradebook, "ps1")]


def complete_solution(course):
    """Replace the placeholders `area = 1` and `volume = 1`, which format 1 never ran."""
    path = course.root / "solutions/ps1/work.ipynb"
    notebook = json.loads(path.read_text())
    for cell in notebook["cells"]:
        cell["source"] = SOLUTIONS.get(cell["metadata"]["nbgrader"]["grade_id"], cell["source"])
    path.write_text(json.dumps(notebook))


@pytest.mark.parametrize(("route", "database"), ROUTES, indirect=["database"])
def test_term_opens_complete_and_regrades_to_the_same_scores(gradebook, attempts, original_rows):
    def assert_term_is_complete():
        assert_contains(load_grades(gradebook), load_expected_grades())
        assert gb.load_manual_grades(gradebook, "ps1") == EXPECTED_MANUAL_GRADES
        with gradebook.read_transaction() as connection:
            for query, expected_rows in original_rows.items():
                assert connection.execute(query).all() == expected_rows != [], query
        with open_nbgrader_gradebook(gradebook) as stock:
            ben = stock.find_submission("ps1", "ben")
            assert (ben.score, ben.late_submission_penalty) == (8, 0.8)

    assert_term_is_complete()
    audit_log = gb.load_audit_log(gradebook)
    complete_solution(gradebook.course)
    grade_assignment(gradebook.course, "ps1", backend=BACKEND, force=True, jobs=1)

    regraded = gb.load_attempts(gradebook, "ps1")
    assert [attempt.id for attempt in regraded] == [1, 2, 3, 4, 5, 6, 8, 9, 10]
    assert all(attempt.result_id != attempts[attempt.id].result_id for attempt in regraded)
    assert_term_is_complete()
    assert gb.load_audit_log(gradebook) == audit_log


def test_regrade_with_a_failing_solution_holds_only_the_answers_that_also_fail(gradebook):
    """Format 1 did not run the solution. Now a question that it fails holds wrong answers."""
    grade_assignment(gradebook.course, "ps1", backend=BACKEND, force=True, jobs=1)
    actual = {row["student"]: row["questions"] for row in load_grades(gradebook)}
    changed_scores = {
        (row["student"], question): (old["score"], new_score)
        for row in load_expected_grades()
        for question, old in row["questions"].items()
        if (new_score := actual[row["student"]][question]["score"]) != old["score"]
    }
    assert changed_scores == {("ben", "area"): (0, None), ("cy", "area"): (0, None)}

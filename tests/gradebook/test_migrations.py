import os
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bigrade import gradebook as gb
from bigrade.gradebook import migrations, nbgrader_tables, tables
from bigrade.gradebook.migrations.nbgrader_triggers import install_triggers
from bigrade.models.errors import BigradeError
from tests.gradebook.factories import (
    DAY,
    DUE,
    build_course,
    build_result,
    build_template,
    on_both_databases,
)

pytestmark = pytest.mark.slow


def find_schema_differences(connection, metadata):
    def is_compared(name, kind, _):
        return kind != "table" or name.startswith("bigrade_") == (metadata is tables.metadata)

    options = {"include_name": is_compared, "version_table": tables.VERSION_TABLE}
    differences = compare_metadata(MigrationContext.configure(connection, opts=options), metadata)
    return differences or [
        table  # alembic does not compare primary keys
        for table in metadata.tables.values()
        if sql.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
        != table.primary_key.columns.keys()
    ]


def create_nbgrader_gradebook(course):
    from nbgrader.api import Gradebook

    with patch.dict(os.environ, PATH=str(Path(sys.executable).parent)):  # it runs `alembic`
        return Gradebook(course.database_url, "default_course")


@on_both_databases
def test_migrations_create_exactly_the_declared_tables(tmp_path, database):
    engine = sql.create_engine(build_course(tmp_path, database=database).database_url)
    with engine.begin() as connection:
        nbgrader_tables.metadata.create_all(connection)
        migrations.upgrade_schema(connection)
        install_triggers(connection)
        assert migrations.is_schema_current(connection)
        assert find_schema_differences(connection, tables.metadata) == []
    engine.dispose()


def test_declared_nbgrader_tables_match_nbgrader(tmp_path):
    with (
        create_nbgrader_gradebook(build_course(tmp_path)) as stock,
        stock.engine.connect() as connection,
    ):
        assert find_schema_differences(connection, nbgrader_tables.metadata) == []
        assert connection.scalar(sql.select(nbgrader_tables.version)) == nbgrader_tables.REVISION


@pytest.mark.parametrize(
    "fixture_directory", sorted(Path(__file__).parent.glob("formats/*")), ids=lambda path: path.name
)
def test_opens_every_released_format(tmp_path, fixture_directory):
    course = build_course(tmp_path, late={"percent_per_day": 10})
    shutil.copytree(fixture_directory, course.state_directory, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "gradebook.db")) as connection:
        connection.executescript((fixture_directory / "gradebook.sql").read_text())
    with gb.Gradebook(course) as gradebook:
        ann = gb.find_assignment_grade(gradebook, "ps1", "ann")
        assert (ann.score, ann.due, ann.seconds_late) == (6.75, DUE + DAY, 3600)
        assert gb.load_students(gradebook) == [
            gb.StudentRecord("ann", "Ann", "Ito", lms={"section": "A"})
        ]
        assert gb.load_audit_log(gradebook)[0].new == gb.ManualGrade(1.5, "Nearly.")
        assert gb.load_responses(gradebook, "ps1", "spread")[0].verdict.credit == 0.5
        assert gb.load_submission(gradebook, ann.attempt).digest == ann.attempt.digest
        assert gb.find_current_result(gradebook, ann.attempt).answers[-1].source == "Because."
        with gradebook.read_transaction() as connection:
            assert find_schema_differences(connection, tables.metadata) == []


@on_both_databases
@pytest.mark.filterwarnings("ignore:Object of type .* not in session")  # from nbgrader
def test_adopts_nbgrader_gradebook_without_data_loss(tmp_path, database):
    course = build_course(tmp_path, database=database, due={}, late={"percent_per_day": 10})
    with create_nbgrader_gradebook(course) as stock:
        stock.add_student("007", first_name="James", email="j@example.org")
        stock.add_assignment("ps1", duedate=tables.to_naive_utc(DUE))
        stock.add_notebook("work", "ps1")
        stock.add_grade_cell("essay", "work", "ps1", max_score=2, cell_type="markdown")
        stock.add_solution_cell("essay", "work", "ps1")
        stock.add_submission("ps1", "007").extension = timedelta(days=1)
        stock.find_submission_notebook("work", "ps1", "007").flagged = True
        stock.find_grade("essay", "work", "ps1", "007").manual_score = 1.5
        stock.find_comment("essay", "work", "ps1", "007").manual_comment = "Nearly."
        stock.db.commit()
        with stock.engine.connect() as connection:
            original_rows = load_nbgrader_rows(connection)
    directory = tmp_path / "submitted/007/ps1"
    directory.mkdir(parents=True)
    (directory / "timestamp.txt").write_text("2027-03-02 11:00:00 UTC")

    with gb.Gradebook(course) as gradebook:
        with gradebook.read_transaction() as connection:
            assert load_nbgrader_rows(connection) == original_rows
        gb.register_assignment(gradebook, build_template())
        gb.import_submissions(gradebook, "ps1")
        gb.store_results(
            gradebook,
            [
                (attempt, build_result(attempt, {"mean": 1, "essay": "So."}))
                for attempt in gb.load_ungraded_attempts(gradebook)
            ],
        )
        grade = gb.find_assignment_grade(gradebook, "ps1", "007")
        assert (grade.score, grade.due, grade.is_held) == (5.5, DUE + DAY, False)
        assert gb.load_responses(gradebook, "ps1", "essay")[0].manual_grade == gb.ManualGrade(
            1.5, "Nearly."
        )
        assert gb.load_students(gradebook)[0].first_name == "James"
    with create_nbgrader_gradebook(course) as stock:
        assert stock.find_submission("ps1", "007").score == 5.5
        assert stock.find_submission_notebook("work", "ps1", "007").flagged


def load_nbgrader_rows(connection):
    return {
        name: connection.execute(table.select()).all()
        for name, table in nbgrader_tables.metadata.tables.items()
    }


@on_both_databases
def test_rejects_newer_format(gradebook):
    with gradebook.write_transaction() as connection:
        connection.exec_driver_sql("UPDATE bigrade_version SET version_num = '9999'")
    with pytest.raises(BigradeError, match=r"format 9999.*Upgrade bigrade"):
        gb.Gradebook(gradebook.course)


def test_rejects_outdated_nbgrader_schema(tmp_path):
    with (
        create_nbgrader_gradebook(course := build_course(tmp_path)) as stock,
        stock.engine.begin() as connection,
    ):
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'b6d005d67074'")
    with pytest.raises(BigradeError, match="nbgrader db upgrade"):
        gb.Gradebook(course)

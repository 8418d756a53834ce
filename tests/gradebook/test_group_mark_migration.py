"""Migration 0010 finds earlier group marks in the audit log, and holds no stored total."""

from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations

from bigrade import gradebook as gb
from bigrade.gradebook import review_tables
from tests.gradebook.factories import build_course, on_both_databases
from tests.services.review.classroom import Classroom


def repeat_migration(gradebook):
    migration = import_module("bigrade.gradebook.migrations.versions.0010_group_marks")
    with gradebook.write_transaction() as connection:
        review_tables.group_mark.drop(connection)
        review_tables.marked_behaviour.drop(connection)
        connection.exec_driver_sql("DROP INDEX bigrade_response_not_passed")
        with Operations.context(MigrationContext.configure(connection)):
            migration.upgrade()


@on_both_databases
def test_earlier_group_mark_holds_only_later_attempts(tmp_path, database):
    with gb.Gradebook(build_course(tmp_path, database=database)) as gradebook:
        classroom = Classroom(gradebook)
        classroom.submit("ada")
        classroom.mark_group("ada", 1)
        classroom.submit("bob")
        classroom.submit("cy", output=9)
        classroom.undo(classroom.mark_group("cy", 1))
        repeat_migration(gradebook)
        classroom.submit("di")
        classroom.submit("eve", output=9)
        assert classroom.get_totals() == {"ada": 1, "bob": 0, "cy": 0, "di": "held", "eve": 0}
        assert classroom.get_group("bob").offered_score == 1

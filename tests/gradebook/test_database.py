import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import database as database_module
from bigrade.models.errors import BigradeError
from tests.gradebook.factories import build_course, on_both_databases, submit_graded_attempt


def lock_database(gradebook):
    connection = sqlite3.connect(gradebook.course.root / "gradebook.db")
    connection.execute("BEGIN EXCLUSIVE")
    return connection


def test_reports_lock_timeout(gradebook, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_SECONDS", 0.05)
    with closing(lock_database(gradebook)), pytest.raises(BigradeError, match="database is locked"):
        gb.Gradebook(gradebook.course)


@on_both_databases
def test_error_rolls_back_every_call_in_a_transaction(gradebook):
    with pytest.raises(BigradeError), gradebook.write_transaction():
        gb.enrol_students(gradebook, [gb.StudentRecord("ann")])
        gb.set_excused(gradebook, "ps1", "bob")
    assert gb.load_students(gradebook) == []


@on_both_databases
def test_concurrent_connections_can_create_the_schema(tmp_path, database):
    def count_students(_):
        with gb.Gradebook(build_course(tmp_path, database=database)) as gradebook:
            return len(gb.load_students(gradebook))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count_students, range(3))) == [0, 0, 0]


def test_reports_file_that_is_not_a_database(tmp_path):
    (tmp_path / "gradebook.db").write_text("student,score\n" * 100)
    with pytest.raises(BigradeError, match=r"gradebook\.db.*not a database"):
        gb.Gradebook(build_course(tmp_path))


@pytest.mark.parametrize("url", ["grades.db", "nonsense:///grades", "sqlite://"])
def test_invalid_url_error_names_the_setting(tmp_path, url):
    with pytest.raises(BigradeError, match=r"course_config\.py: database"):
        gb.Gradebook(build_course(tmp_path, database=url))


@pytest.mark.slow
def test_authentication_error_omits_the_password(tmp_path, new_database):
    url = new_database().replace("test:", "test:wrong")
    with pytest.raises(BigradeError, match="password authentication failed") as raised:
        gb.Gradebook(build_course(tmp_path, database=url))
    assert "wrong" not in str(raised.value)


def test_missing_driver_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(BigradeError, match=r"bigrade\[postgres\]"):
        gb.Gradebook(build_course(tmp_path, database=f"postgresql:///grades?host={tmp_path}"))


def test_warns_once_when_a_graded_course_has_lost_its_gradebook(gradebook, open_gradebook, caplog):
    submit_graded_attempt(gradebook, "ann", mean=1)
    gradebook.close()
    assert not caplog.messages
    (gradebook.course.root / "gradebook.db").unlink()
    open_gradebook(), open_gradebook()
    assert ["restore gradebook.db" in message for message in caplog.messages] == [True]

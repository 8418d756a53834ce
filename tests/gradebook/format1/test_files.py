"""The term archive, the files in `.bigrade/`, and the data files released to students."""

import hashlib
import json
import shutil
import zipfile

import numpy as np
import pytest
import sqlalchemy as sql

from bigrade import gradebook as gb
from bigrade.hand import my_numbers
from bigrade.services.exchange.service import ExchangeService
from bigrade.services.term.archive import create_archive
from bigrade.services.term.export import export_grades
from bigrade.widgets.lesson import WORKED_EXAMPLES_FILE
from bigrade.widgets.source import ResultSource, compute_call_key
from tests.gradebook.factories import on_both_databases
from tests.gradebook.format1.term_fixture import TERM_ARCHIVE, assert_contains, query_rows

MANIFEST_NAME = "bigrade-archive.json"


def read_files(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def test_fixture_is_unchanged():
    """Regenerating the archive with later code would hide a format change."""
    digest = hashlib.sha256(TERM_ARCHIVE.read_bytes()).hexdigest()
    assert digest == "972f1b68afd99c051cb6a74ddef1af51ba40f0e8e0a911103583674b265e3c24"


def test_restore_keeps_every_file(course, extracted_root):
    expected = read_files(extracted_root)
    del expected[MANIFEST_NAME], expected["gradebook.db"]
    assert_contains(read_files(course.root), expected)


@on_both_databases
def test_restore_keeps_every_row(gradebook, extracted_root):
    table_names = query_rows(extracted_root, "SELECT name FROM sqlite_master WHERE type = 'table'")
    assert len(table_names) == 28
    with gradebook.read_transaction() as connection:
        for (name,) in table_names:
            statement = f"SELECT count(*) FROM {name}"
            [(row_count,)] = query_rows(extracted_root, statement)
            assert connection.scalar(sql.text(statement)) == row_count > 0, name
    scores = {each.student: each.score for each in gb.load_assignment_grades(gradebook, "ps1")}
    assert scores == {
        "ada": 11.75,
        "ben": 7.2,
        "cy": 3.5,
        "dee": 3,
        "eve": 0,
        "fay": None,
        "hal": 6,
    }


def test_new_archive_keeps_the_member_names_and_manifest_keys(gradebook, tmp_path):
    create_archive(gradebook, tmp_path / "new.zip")
    with zipfile.ZipFile(tmp_path / "new.zip") as new, zipfile.ZipFile(TERM_ARCHIVE) as old:
        assert set(new.namelist()) >= set(old.namelist())
        manifest = json.loads(new.read(MANIFEST_NAME))
    assert manifest.keys() >= {"format", "bigrade", "course_id", "made", "database_elsewhere"}
    assert (manifest["course_id"], manifest["database_elsewhere"]) == ("format1", False)


def test_secret_is_read(course):
    assert course.load_secret() == "format 1 test secret"


def test_release_snapshot_is_served(gradebook, extracted_root):
    shutil.rmtree(gradebook.course.root / "assignments")
    files = ExchangeService(gradebook, "ada").fetch_assignment("ps1")
    assert files.keys() == {"data.txt", "my_numbers.json", "work.ipynb"}
    assert files == read_files(extracted_root / "assignments/ps1")


def test_submitted_directories_are_not_imported_again(gradebook, attempts):
    assert gb.import_submissions(gradebook, "ps1") == []
    assert gb.load_attempts(gradebook) == list(attempts.values())


@pytest.mark.parametrize(
    ("lms", "header", "row"),
    [
        (
            "canvas",
            "Student,ID,SIS User ID,SIS Login ID,Section,PS1 (101)",
            '"Adler, Ada",11,S001,ada,Lab A,11.75',
        ),
        (
            "moodle",
            "Username,Email address,ID number,First name,Last name,ps1",
            "ada,ada@example.org,M1,Ada,Adler,11.75",
        ),
    ],
)
def test_export_uses_stored_lms_keys_and_headings(gradebook, lms, header, row):
    lines = export_grades(gradebook, lms, ["ps1"]).text.removeprefix("\ufeff").splitlines()
    assert lines[0] == header
    assert row in lines


@pytest.mark.parametrize("question", ["area", "volume"])  # volume has "same_as": "area"
def test_released_personal_numbers_are_read(extracted_root, monkeypatch, question):
    monkeypatch.chdir(extracted_root / "assignments/ps1")
    assert my_numbers(question, " Ada ") == {"width": 972, "height": 936}


def test_released_worked_examples_are_found():
    arguments = ["a b", np.array([[1.0, 0.123456]]), {"z": (1, None), "a": True}]
    source = ResultSource({}, {"softmax 51dceee740": "[0.5,{'a':1}]"})
    assert source.find_recorded_result(compute_call_key("softmax", arguments)) == [0.5, {"a": 1}]
    assert WORKED_EXAMPLES_FILE == "worked.json"

import json
import stat
import zipfile

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import nbgrader_tables, tables
from bigrade.services.exchange import releases
from bigrade.services.term.archive import MANIFEST_NAME
from tests.courses import ASSIGNMENT
from tests.gradebook.factories import DUE, HOUR
from tests.services.term.driver import CANVAS_ROSTER, TermDriver, build_zip
from tests.stock.guide import read_files

pytestmark = pytest.mark.slow


def populate_term(term):
    term.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"}, late={"percent_per_day": 25})
    term.import_roster(CANVAS_ROSTER)
    term.run_command("extend", ASSIGNMENT, "007", "2027-03-09")
    term.submit_attempt("eve", total=0)
    term.submit_attempt("eve", DUE + HOUR, why="Because.")
    with gb.Gradebook(term.course) as gradebook:
        gb.set_manual_grades(
            gradebook, ASSIGNMENT, "why", {"eve": gb.ManualGrade(1, "Good.")}, actor="ta"
        )
        releases.release_assignment(gradebook, ASSIGNMENT)


def read_rows(term):
    with gb.Gradebook(term.course) as gradebook, gradebook.read_transaction() as connection:
        all_tables = (*nbgrader_tables.metadata.sorted_tables, *tables.metadata.sorted_tables)
        return {
            table.name: sorted(map(repr, connection.execute(table.select())))
            for table in all_tables
        }


def read_course_files(term):
    excluded_names = ("gradebook.db", "course_config.py")
    files = read_files(term.root).items()
    return {
        name: data
        for name, data in files
        if not name.startswith(excluded_names) and "__pycache__" not in name
    }


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def archive_path(term, tmp_path):
    populate_term(term)
    term.run_command("archive", tmp_path / "term.zip")
    return tmp_path / "term.zip"


@pytest.mark.parametrize(
    ("source", "target"), [("sqlite", "sqlite"), ("sqlite", "postgresql"), ("postgresql", "sqlite")]
)
def test_restored_term_is_complete_and_independent(term, tmp_path, request, source, target):
    def create_postgres_url():
        return request.getfixturevalue("create_database")()

    if source == "postgresql":
        term.append_settings(database=create_postgres_url())
    populate_term(term)
    term.run_command("archive", tmp_path / "term.zip")
    copy = TermDriver(tmp_path / "copy")
    options = ["--database", create_postgres_url()] if target == "postgresql" else []
    term.run_command("restore", tmp_path / "term.zip", copy.root, *options)
    assert (read_rows(copy), read_course_files(copy)) == (read_rows(term), read_course_files(term))
    assert {".bigrade/secret", f".bigrade/releases/{ASSIGNMENT}.zip"} <= read_course_files(
        copy
    ).keys()
    assert copy.export_rows() == term.export_rows()
    copy.submit_attempt("007")
    assert (copy.load_grades()["007"]["score"], term.load_grades()["007"]["score"]) == (8, None)


def test_restore_rejects_non_empty_database(term, tmp_path, create_database):
    term.append_settings(database=(url := create_database()))
    populate_term(term)
    term.run_command("archive", path := tmp_path / "term.zip")
    assert "empty one" in term.run_failing_command(
        "restore", path, tmp_path / "copy", "--database", url
    )
    assert not (tmp_path / "copy").exists()


def test_archive_and_restored_course_are_owner_only(term, archive_path, tmp_path):
    (tmp_path / "copy").mkdir()
    term.run_command("restore", archive_path, tmp_path / "copy")
    paths = (archive_path, tmp_path / "copy", tmp_path / "copy/submitted")
    assert list(map(get_mode, paths)) == [0o600, 0o700, 0o700]


def test_archive_and_restore_reject_existing_targets(term, archive_path):
    assert "exists already" in term.run_failing_command("archive", archive_path)
    assert "not empty" in term.run_failing_command("restore", archive_path, term.root)


def test_archive_follows_symlinks_except_in_submissions(term, tmp_path):
    term.submit_attempt("ada")
    (term.root / "data.txt").symlink_to(term.write_file("data"))
    (term.root / "loop").symlink_to(term.root)
    (term.root / f"submitted/ada/{ASSIGNMENT}/peek").symlink_to(term.write_file("data"))
    (term.root / "env").mkdir()
    (term.root / "env/pyvenv.cfg").touch()
    output = term.run_command("archive", term.root / "term.zip")
    with zipfile.ZipFile(term.root / "term.zip") as archive:
        assert archive.read("data.txt") == b"data"
        names = " ".join(archive.namelist())
    assert not any(word in names for word in ("peek", "loop", "env/", "term.zip"))
    assert "peek" in output


def corrupt_archive(data):
    offset = len(data) // 8  # in the gradebook, which comes first
    return data[:offset] + bytes(20) + data[offset + 20 :]


@pytest.mark.parametrize(
    ("transform", "expected_message"),
    [
        (lambda data, members: data[:-100], "damaged"),
        (lambda data, members: corrupt_archive(data), "damaged"),
        (lambda data, members: build_zip({"a": ""}), "not one that `bigrade archive` wrote"),
        (
            lambda data, members: build_zip(members | {MANIFEST_NAME: json.dumps({"format": 2})}),
            "newer",
        ),
        (lambda data, members: build_zip(members | {"../out": ""}), "leads out"),
    ],
)
def test_invalid_archive_creates_no_files(
    term, archive_path, tmp_path, transform, expected_message
):
    with zipfile.ZipFile(archive_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    invalid_archive = term.write_file(transform(archive_path.read_bytes(), members))
    before = set(tmp_path.iterdir())
    assert expected_message in term.run_failing_command(
        "restore", invalid_archive, tmp_path / "copy"
    )
    assert set(tmp_path.iterdir()) == before

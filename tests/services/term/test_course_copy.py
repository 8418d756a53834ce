import os
from itertools import pairwise

from bigrade.hub import launch
from bigrade.hub.accounts import get_account_name
from tests.courses import ASSIGNMENT
from tests.services.term.driver import TermDriver, build_zip
from tests.stock.guide import read_files


def test_next_term_copies_course_with_new_secret_and_no_student_data(enrolled, tmp_path):
    enrolled.submit_attempt("ada")
    enrolled.run_command("export", "--output", enrolled.root / "grades.csv")
    enrolled.append_settings(
        due={ASSIGNMENT: "2027-03-01"}, late={"slip_days": 2}, database="sqlite:///old.db"
    )
    enrolled.enrol_students("ada")
    next_term = TermDriver(tmp_path / "next")
    assert "Not copied: grades.csv" in enrolled.run_command(
        "new-term", next_term.root, "--id", "toy28"
    )
    old, new = enrolled.course, next_term.course
    assert new.load_secret() != old.load_secret()
    assert (new.id, new.settings.due, new.settings.database) == ("toy28", {}, None)
    assert new.settings.late == old.settings.late
    assert read_files(new.get_release_directory(ASSIGNMENT)) == read_files(
        old.get_release_directory(ASSIGNMENT)
    )
    assert not [name for name, data in read_files(new.root).items() if b"ada@" in data]
    assert next_term.list_roster() == {}
    assert not (new.root / "submitted").exists()


def test_invalid_course_id_creates_no_directory(term, tmp_path):
    assert "course_id" in term.run_failing_command("new-term", tmp_path / "next", "--id", "a b")
    assert [path.name for path in tmp_path.iterdir()] == ["course"]


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_copies_only_material_and_names_the_rest(enrolled, tmp_path):
    grades = "student,score\nada,8\nbob,7\ncy,6\n"
    material = {
        "README.md": "About",
        "requirements.txt": "numpy",
        "helpers/__init__.py": "",
        "shared/header.ipynb": "{}",
        "corpus/words.txt": "read by a grader",
        "datasets/imdb/train.csv": "text,label",
        "graders/paths.py": "WORDS_PATH = ROOT / 'corpus'\nLABEL = 'downloads'",
        "graders/expected.json": "[1, 2]",
        "solutions/ps/names.csv": grades,  # released, so a data set
        "assignments/ps/names.csv": grades,
    }
    records = {
        "exports/grades.csv": grades,
        "grades.json": "[]",
        "gradebook.db.bak": "",
        "notes on cheating.md": "ada",
        ".archive-x1/term.zip": "",
        "shared/roster.csv": grades,
        "corpus/marks.csv": grades,
        "graders/backup.sqlite": (enrolled.root / "gradebook.db").read_bytes(),
        "solutions/ps/.archive-x2/term.zip": "",
        "solutions/ps/roster.tsv": "ada@uni.edu\nbob@uni.edu\neve@uni.edu".encode("utf-16"),
        "solutions/download.zip": build_zip(
            {f"{s}_1_sums.ipynb": "" for s in ("ada", "cy", "dee")}
        ),
    }
    downloads = {f"downloads/{index}.ipynb": "{}" for index in range(6)}
    write_files(enrolled.root, material | records | downloads)
    enrolled.append_settings(data_directories=["datasets/imdb"])
    with (enrolled.root / "nbgrader_config.py").open("a") as config:
        config.write('c.IncludeHeaderFooter.header = "shared/header.ipynb"\n')
        config.write('c.ZipCollectApp.downloaded_directory = "downloads"\n')
    output = enrolled.run_command("new-term", tmp_path / "next")
    copied = read_files(tmp_path / "next").keys()
    assert material.keys() <= copied
    assert not copied & (records | downloads).keys()
    assert [name for name in (*records, "downloads/ (6 files)") if name not in output] == []


def test_terms_with_one_course_id_share_no_password_or_account(enrolled, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "STATE_ROOT", tmp_path / "state")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "seteuid", lambda uid: None)
    terms = [enrolled, TermDriver(tmp_path / "second"), TermDriver(tmp_path / "third")]
    for previous, term in pairwise(terms):
        previous.run_command("new-term", term.root)
        term.enrol_students("ada")
    courses = [term.course for term in terms]
    assert {course.id for course in courses} == {"toy"}
    assert len({launch.issue_member_passwords(course)["ada"] for course in courses}) == 3
    accounts = [get_account_name(course.settings.deployment_id, "ada") for course in courses]
    assert (accounts[0], len(set(accounts))) == ("toy-ada", 3)

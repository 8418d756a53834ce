import csv
import io
import re
import shutil
import stat

import pytest

from bigrade.services.term.export import export_grades
from bigrade.services.term.export_formatting import format_export_warnings
from tests.courses import ASSIGNMENT, StudentWork
from tests.services.term.driver import CANVAS_ROSTER, FULL_CREDIT, MOODLE_ROSTER, TermDriver
from tests.stock.guide import write_submission_directory

pytestmark = pytest.mark.slow


@pytest.fixture
def all_statuses(enrolled):
    """Full credit, a zero, a held total, an excusal, and eve's missing work."""
    enrolled.submit_attempt("ada")
    enrolled.submit_attempt("bob", **dict.fromkeys(FULL_CREDIT, 0))
    enrolled.submit_attempt("cy", why="Because.")
    enrolled.run_command("excuse", ASSIGNMENT, "dee")
    return enrolled


def test_missing_held_and_excused_are_each_distinct_from_a_zero(all_statuses):
    assert [(row["score"], row["status"]) for row in all_statuses.export_rows()] == [
        ("8.0", "graded"),
        ("0.0", "graded"),
        ("", "held"),
        ("", "excused"),
        ("", "missing"),
    ]
    assert [row[ASSIGNMENT] for row in all_statuses.export_rows("--format", "canvas")[1:]] == [
        *("8.0", "0.0", "", "EX", "")
    ]
    assert [row[ASSIGNMENT] for row in all_statuses.export_rows("--format", "moodle")] == [
        "8.0",
        "0.0",
        *"---",
    ]


@pytest.mark.parametrize("export_format", ["csv", "canvas", "moodle"])
def test_held_totals_are_listed_on_stderr(all_statuses, export_format):
    assert (
        f"Held on {ASSIGNMENT}, so left blank: cy\n"
        in all_statuses.invoke_command("export", "--format", export_format).stderr
    )


def test_work_that_was_never_graded_is_held_even_in_a_new_gradebook(term):
    (term.root / "gradebook.db").unlink()
    write_submission_directory(StudentWork(term.course), "ada")
    assert [(row["student_id"], row["status"]) for row in term.export_rows()] == [("ada", "held")]


def test_changed_work_is_held_without_a_backend_and_regraded_by_the_command(enrolled, gradebook):
    enrolled.submit_attempt("ada", None, total=0)
    write_submission_directory(StudentWork(enrolled.course), "ada")
    assert ",held\n" in export_grades(gradebook).text
    assert "ada on ps 6 -> 7" in enrolled.invoke_command("export").stderr


def test_stale_total_is_held_and_explained(enrolled, gradebook):
    enrolled.submit_attempt("ada")
    graders = enrolled.root / "graders/test_ps.py"
    graders.write_text(graders.read_text().replace("-99", "-98"))
    export = export_grades(gradebook)
    assert ",held\n" in export.text
    assert "Older tests graded 1 of them" in "".join(format_export_warnings(export))


def test_canvas_export_uses_imported_ids_and_headings(term):
    term.import_roster(CANVAS_ROSTER)
    term.submit_attempt("007")
    term.run_command("excuse", ASSIGNMENT, "AB12")
    assert term.run_command("export", "--format", "canvas").splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,PS (101)",
        "    Points Possible,,,,,8.0",
        '"Bond, James",11,S001,007,Lab A,8.0',
        '"Müller, Zoë",12,S002,AB12,Lab B,EX',
        '"Doe, Jr., Jane",13,,a.b@uni.edu,Lab A,',
        '"\'=SUM(A1), Eve",14,S004,eve,Lab A,',
    ]


def test_canvas_export_keeps_the_grades_that_canvas_is_known_to_have(term):
    term.import_roster(CANVAS_ROSTER)
    term.submit_attempt("eve")
    result = term.invoke_command("export", "--format", "canvas")
    assert "clears no grade in Canvas: 007, AB12." in result.stderr
    assert [line.split(",")[-3] for line in result.stdout.splitlines()[2:]] == [
        "a.b@uni.edu",
        "eve",
    ]


@pytest.mark.parametrize(
    ("points", "expected"), [("100.00", 75), ('"1.000,00"', 750), ("0", 6), ("12.500", 6)]
)
def test_canvas_score_is_scaled_to_its_points_possible(term, points, expected):
    term.append_settings(due={ASSIGNMENT: "2027-03-01 11:00"}, late={"percent_per_day": 25})
    term.import_roster(CANVAS_ROSTER.replace("8.00", points))
    term.submit_attempt("007")
    result = term.invoke_command("export", "--format", "canvas")
    assert result.stdout.splitlines()[2].endswith(f",{expected}.0")
    assert "Turn off Canvas's late policy" in result.stderr


@pytest.mark.parametrize("export_format", ["canvas", "moodle"])
def test_lms_export_omits_an_assignment_without_grades(all_statuses, export_format):
    all_statuses.copy_assignment("quiz")
    all_statuses.submit_attempt("ada", to="quiz", why="Held.")
    all_statuses.run_command("excuse", "quiz", "bob")
    result = all_statuses.invoke_command("export", "--format", export_format)
    assert result.stdout.splitlines()[0].endswith(f",{ASSIGNMENT}") and "quiz" not in result.stdout
    assert "'s: quiz." in result.stderr and "A blank clears any grade" in result.stderr
    result = all_statuses.invoke_command("export", "--format", export_format, "--skip-incomplete")
    assert "bob" in result.stdout and "cy" not in result.stdout and "eve" not in result.stdout


def test_vanished_assignment_is_reported(enrolled):
    enrolled.copy_assignment("quiz")
    enrolled.submit_attempt("ada", to="quiz")
    shutil.rmtree(enrolled.root / "solutions/quiz")
    result = enrolled.invoke_command("export")
    assert "quiz" not in result.stdout and "Left out quiz, which has vanished" in result.stderr


@pytest.mark.parametrize(
    ("roster", "expected_headings"),
    [
        (MOODLE_ROSTER, "Username,Email address"),
        ("First name,Last name,Email address\nA,B,a@b.c", "Email address"),
        ("First name,Last name,ID number\nA,B,S001", "ID number"),
        ("First name,ID number,Email address\nA,S001,a@b.c", "Email address,ID number"),
        ("Student ID,Name\nU1234567,A B", "ID number"),
        ("id,name\nab1234,A B", "Username"),
    ],
)
def test_moodle_export_heads_each_complete_identifier(term, roster, expected_headings):
    term.import_roster(roster)
    output = term.run_command("export", "--format", "moodle")
    assert output.startswith(f"{expected_headings},First name,")


def test_moodle_export_omits_a_student_without_the_common_identifier(term):
    term.import_roster("ID number,name\nS001,A B\nS002,C D")
    term.run_command("roster", "add", "eve")
    result = term.invoke_command("export", "--format", "moodle")
    assert result.stdout.splitlines() == ["ID number,First name,Last name", "S001,A,B", "S002,C,D"]
    assert "first column: eve." in result.stderr


@pytest.mark.parametrize("export_format", ["canvas", "moodle"])
def test_lms_export_omits_dropped_and_unlisted_students(all_statuses, export_format):
    all_statuses.submit_attempt("guest")
    all_statuses.run_command("roster", "drop", "ada")
    result = all_statuses.invoke_command("export", "--format", export_format)
    assert "ada" not in result.stdout and "guest" not in result.stdout
    assert "not on the roster: ada, guest." in result.stderr
    assert {"ada", "guest"} <= {row["student_id"] for row in all_statuses.export_rows()}


@pytest.mark.parametrize("export_format", ["csv", "canvas", "moodle"])
def test_names_are_escaped_and_round_trip(term, toy_course, tmp_path, export_format):
    term.import_roster('id,first,last\na,+1,=1+1\nb,@x,"Doe, Jr."\nc,-2+3,"x;=1"\nd,"""Al""",李')
    text = term.run_command("export", "--format", export_format)
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell != "-"]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert "Doe, Jr." in "".join(cells) and '"x;=1' in text
    other = TermDriver(tmp_path / "next")
    term.run_command("new-term", other.root)
    other.import_roster(text)
    assert other.list_roster() == term.list_roster()


def test_output_file_is_owner_only_and_equals_stdout(all_statuses, tmp_path):
    assert (
        all_statuses.run_command(
            "export", "--output", tmp_path / "out.csv", "--assignment", ASSIGNMENT
        )
        == ""
    )
    assert (tmp_path / "out.csv").read_text() == all_statuses.run_command("export")
    assert stat.S_IMODE((tmp_path / "out.csv").stat().st_mode) == 0o600


def test_canvas_export_omits_an_assignment_of_zero_points(term):
    path = term.root / "assignments/ps/sums.ipynb"
    path.write_text(re.sub(r'"points": [\d.]+', '"points": 0', path.read_text()))
    term.import_roster(CANVAS_ROSTER)
    term.run_command("export")  # registers the points
    term.submit_attempt("007")
    result = term.invoke_command("export", "--format", "canvas")
    assert "PS (101)" not in result.stdout and "cannot be scaled" in result.stderr


def test_export_lists_the_scores_that_an_edit_of_the_late_policy_moved(term):
    term.append_settings(due={ASSIGNMENT: "2027-03-01 11:00"})
    term.run_command("export")
    term.submit_attempt("ada")
    term.append_settings(late={"percent_per_day": 25})
    assert "ada on ps 8 -> 6" in term.invoke_command("export").stderr
    assert "->" not in term.invoke_command("export").stderr

import pytest

from bigrade.services.runtime import CourseRuntime, Role
from tests.services.term.driver import CANVAS_ROSTER, MOODLE_ROSTER


def test_an_import_prints_what_changed(term):
    assert "Added 007: James Bond\n" in term.import_roster(CANVAS_ROSTER)
    assert term.import_roster(CANVAS_ROSTER) == "Read 4 students, by SIS Login ID: 4 unchanged.\n"
    assert term.import_roster("id,last name,email\nab12,Miller,z@uni.edu\nnew,,").splitlines() == [
        "Updated AB12: last name Müller -> Miller; email (none) -> z@uni.edu",
        "Added new",
        "Read 2 students, by id: 1 added, 1 updated.",
        "Not in the file, and still enrolled: 007, a.b@uni.edu, eve.",
    ]
    assert term.list_roster()["AB12"] == ("Zoë", "Miller", "z@uni.edu")


def test_invalid_row_or_dry_run_changes_nothing(enrolled):
    before, invalid_file = (
        enrolled.list_roster(),
        enrolled.write_file("id,email\nnew,n@uni.edu\nada,none", "bad"),
    )
    assert "Row 3" in enrolled.run_failing_command(
        "roster", "import", invalid_file, "--drop-absent"
    )
    assert "Dropped bob" in enrolled.import_roster("id\nada\nnew", "--drop-absent", "--dry-run")
    assert enrolled.list_roster() == before


def test_a_dropped_student_keeps_their_work_and_can_return(enrolled):
    enrolled.submit_attempt("bob")
    assert "4 dropped" in enrolled.import_roster("id\nada", "--drop-absent")
    assert list(enrolled.list_roster()) == ["ada"]
    assert "bob" in enrolled.list_roster("--dropped")
    assert enrolled.load_grades()["bob"]["score"] == 8
    assert "Returned bob" in enrolled.import_roster("id\nbob")
    assert enrolled.list_roster()["bob"] == (None, None, "bob@uni.edu")


def test_submission_from_unlisted_student_needs_review_once_roster_exists(term):
    term.submit_attempt("Guest")
    assert term.load_grades()["Guest"]["status"] == "graded"
    assert "needs review: Guest" in term.import_roster("id\nada")
    assert term.load_grades()["Guest"]["status"] == "needs_review"
    term.run_command("roster", "add", "guest", "--first-name", "Gus")
    assert term.load_grades()["Guest"]["status"] == "graded"


def test_runtime_applies_roster_changes(enrolled):
    runtime = CourseRuntime(enrolled.course)
    with runtime.gradebook:
        assert [runtime.identify_user(login).role for login in ("ada", "new")] == [
            Role.STUDENT,
            Role.NON_MEMBER,
        ]
        enrolled.enrol_students("new")
        enrolled.run_command("roster", "drop", "ada@uni.edu")
        assert [runtime.identify_user(login).role for login in ("ada", "new")] == [
            Role.NON_MEMBER,
            Role.STUDENT,
        ]


def test_import_keeps_existing_id_when_file_omits_or_truncates_it(term):
    term.import_roster(MOODLE_ROSTER)
    before = term.list_roster()
    term.import_roster("id,name\n7,James Bond")
    term.import_roster("First name,Last name,Email address\nZoë,Müller,ZOE@uni.edu")
    assert term.list_roster().keys() == before.keys()
    assert "Added 7" in term.import_roster("id,name\n7,Someone Else")


LOGIN_ROSTER = "login,name,email\nada,Ada King,ada@uni.edu\nbob,Bob Lee,bob@uni.edu"


@pytest.mark.parametrize("heading", ["Student ID", "ID", "Student number", "SID"])
def test_student_numbers_are_matched_by_email_and_then_by_number(term, heading):
    term.import_roster(LOGIN_ROSTER)
    output = term.import_roster(
        f"{heading},Name,Email\n0012345,Ada King,ADA@uni.edu\n54321,Cy Wu,cy@uni.edu"
    )
    assert "1 added, 1 updated" in output
    term.import_roster(f"{heading},Section\n12345,A")
    assert list(term.list_roster()) == ["54321", "ada", "bob"]


@pytest.mark.parametrize(
    ("sheet", "expected_message"),
    [
        ("Student ID\n12345", "12345 may be enrolled as: ada, bob."),
        ("Student ID,Name\nU12345,Bob Lee", "U12345 may be enrolled as: bob."),
        ("Email,Name\na.king@mail.uni.edu,Augusta King", "may be enrolled as: ada, bob."),
        ("SID,Name,Email\n1111,,ada@uni.edu\n2222,Bob Lee,b@x.y", "2222 may be enrolled as: bob."),
        ("SID,Email\n1111,ada@uni.edu\n2222,ada@uni.edu", "1111 and 2222 both match ada."),
        ("Login,Email\naking,ada@uni.edu", "aking has the email address of ada"),
    ],
)
def test_sheet_that_may_add_a_student_twice_is_refused(term, sheet, expected_message):
    term.import_roster(LOGIN_ROSTER)
    before = term.list_roster()
    output = term.run_failing_command("roster", "import", term.write_file(sheet), "--drop-absent")
    assert expected_message in output
    assert term.list_roster() == before


def test_refusals_name_remedies_that_work(term):
    term.import_roster(LOGIN_ROSTER)
    assert "Added 12345" in term.import_roster("Student ID\n12345", "--id-column", "Student ID")
    addition = "roster", "add", "aking", "--email", "ada@uni.edu"
    assert "drop ada first" in term.run_failing_command(*addition)
    term.run_command("roster", "drop", "ada")
    assert "Added aking" in term.run_command(*addition)


def test_roster_list_prints_columns(enrolled):
    lines = enrolled.run_command("roster", "list").splitlines()
    assert [line.split() for line in lines[:2]] == [
        ["id", "first_name", "last_name", "email"],
        ["ada", "ada@uni.edu"],
    ]

import io
from datetime import date, datetime

import openpyxl
import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.publication import record_publication
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from bigrade.services.lms import download_archive
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook.factories import DUE, open_nbgrader_gradebook
from tests.services.term.driver import CANVAS_ROSTER, FULL_CREDIT, MOODLE_ROSTER, build_zip

pytestmark = pytest.mark.slow

WORKSHEET = """\
Identifier,"Full name","Email address",Status,"Last modified (submission)"
"Participant 3","Wei Li",wli1@uni.edu,Submitted,"Monday, 1 March 2027, 11:59 AM"
"Participant 4","Wei Li",wli2@uni.edu,Submitted,"Monday, 1 March 2027, 1:00 PM"
"Participant 1","James Bond",jb@uni.edu,"No submission",-
"""


def run_collect(term, files, *options):
    return term.run_command(
        "collect", ASSIGNMENT, term.write_file(build_zip(files), "submissions.zip"), *options
    )


@pytest.fixture
def canvas(term):
    term.import_roster(CANVAS_ROSTER)
    return term


@pytest.fixture
def moodle(term):
    term.import_roster(MOODLE_ROSTER)
    return term


def test_late_file_without_a_time_is_held_and_its_score_is_listed(canvas):
    canvas.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"}, late={"percent_per_day": 50})
    canvas.submit_attempt("007", None, **dict.fromkeys(FULL_CREDIT, 0))
    notebook = StudentWork(canvas.course).set_answers(why="").to_bytes()
    output = run_collect(
        canvas, {"bondjames_LATE_11_900_sums-2.ipynb": notebook, "eve_14_1_sums.ipynb": notebook}
    )
    assert "until you give their times: 007." in output and "score that moves: 007." in output
    assert "007: 0 -> " in canvas.run_command("grade", ASSIGNMENT, "--jobs", 1)
    on_time = canvas.load_grades()["eve"]
    assert on_time["status"] == "graded" and "its time is unknown" in on_time["notes"][0]
    assert canvas.load_grades()["007"]["status"] == "needs_review"
    assert canvas.export_rows()[0]["status"] == "held"
    output = canvas.run_command("set-time", ASSIGNMENT, "007", "2027-03-01", "08:00", "-0500")
    assert "attempt 2 of 2 at ps on Mon 2027-03-01 13:00 UTC" in output
    assert "007 on ps 7 -> 3.5" in output


def test_set_time_needs_a_time_of_day_and_collected_work(canvas, gradebook):
    gb.submit_attempt(gradebook, ASSIGNMENT, Submission("eve", {}), DUE, receipt_text="")
    for student, time, expected_message in [
        ("eve", "2027-03-01", "no time of day"),
        ("eve", "2027-03-01 09:00", "Give an extension instead"),
        ("007", "2027-03-01 09:00", "has not handed in"),
    ]:
        assert expected_message in canvas.run_failing_command("set-time", ASSIGNMENT, student, time)


@pytest.mark.parametrize(
    ("status", "time", "is_reported_late"),
    [
        ("Submitted for grading - 2 days 3 hours late", "-", True),
        ("Submitted for grading - 1 min late - Graded", "2027-03-02", True),
        ("Zur Bewertung abgegeben - 2 Tage später", "Dienstag, 2. März 2027, 13:00", True),
        ("Submitted for grading", "-", None),
    ],
)
def test_moodle_status_reports_lateness(moodle, gradebook, status, time, is_reported_late):
    worksheet = f'Identifier,Status,Last modified (submission)\nParticipant 7,{status},"{time}"'
    files = {"Zoë Müller_7_assignsubmission_file/sums.ipynb": "x"}
    run_collect(moodle, files)
    run_collect(moodle, files, "--worksheet", moodle.write_file(worksheet))
    run_collect(moodle, files)
    (attempt,) = gb.load_attempts(gradebook)
    assert (attempt.submitted_at, attempt.is_reported_late) == (None, is_reported_late)


def test_wrong_download_is_refused_unless_it_is_accepted(canvas):
    canvas.copy_assignment("quiz")
    path = canvas.root / "assignments/quiz/sums.ipynb"
    path.write_text(path.read_text().replace("average", "median").replace("repeat", "echo"))
    wrong, right = path.read_bytes(), StudentWork(canvas.course).to_bytes()
    with pytest.raises(BigradeError, match="seems to be quiz, not ps, by the files of 1 of 1"):
        run_collect(canvas, {"eve_14_1_sums.ipynb": wrong})
    assert not list(canvas.root.glob("submitted/*")) + list(canvas.root.glob(".bigrade/attempts/*"))
    files = {"a_11_1_sums.ipynb": right, "b_12_1_sums.ipynb": right, "c_13_1_sums.ipynb": wrong}
    assert "3 new" in run_collect(canvas, files)
    assert "1 new" in run_collect(canvas, {"eve_14_1_sums.ipynb": wrong}, "--accept-mismatch")


def test_dry_run_changes_nothing_and_its_results_are_applied(canvas, gradebook):
    canvas.submit_attempt("eve", None, total=0)
    record_publication(gradebook, ASSIGNMENT)
    before = canvas.load_grades(), canvas.read_submitted_files("eve")
    notebook = StudentWork(canvas.course).to_bytes()
    files = {"eve_14_1_sums.ipynb": notebook, "bondjames_11_1_sums.ipynb": notebook}
    output = run_collect(canvas, files, "--dry-run")
    assert "would change 2 scores: 007 on ps - -> 7, eve on ps 6 -> 7" in output
    assert "Already published on ps: eve." in output
    assert (canvas.load_grades(), canvas.read_submitted_files("eve")) == before
    confirmation = "collect", ASSIGNMENT, "--confirm", output.split()[-1]

    def assert_conflict():
        assert "changed after the preview" in canvas.run_failing_command(*confirmation)
        assert len(gb.load_attempts(gradebook)) == 1

    canvas.run_command("excuse", ASSIGNMENT, "eve")
    assert_conflict()
    canvas.run_command("excuse", ASSIGNMENT, "eve", "--clear")
    graders = canvas.root / "graders/test_ps.py"
    graders.write_text((source := graders.read_text()).replace("-99", "-98"))
    assert_conflict()
    graders.write_text(source)
    assert "eve on ps 6 -> 7" in canvas.run_command(*confirmation)
    assert gb.load_ungraded_attempts(gradebook) == []
    assert "has no preview" in canvas.run_failing_command(*confirmation)
    assert "007 on ps 7 -> -, eve on ps 7 -> 6" in canvas.run_command(
        "collect", ASSIGNMENT, "--undo"
    )
    canvas.run_command("grade", ASSIGNMENT)
    assert (canvas.load_grades(), canvas.read_submitted_files("eve")) == before


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("müllerzoë_12_900_sums.ipynb", "sums.ipynb"),
        ("submissions/renamed_late_12_900_sums (1).ipynb", "sums.ipynb"),
        ("m_z_12_900_sums-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f.ipynb", "sums.ipynb"),
        ("m_12_900_helpers-1.py", "helpers.py"),
        ("m_12_900_run_11_13_plot-1.png", "run_11_13_plot-1.png"),
        ("m_12_text.html", "text.html"),
    ],
)
def test_canvas_file_is_matched_by_id_and_its_name_restored(canvas, path, name):
    run_collect(canvas, {path: "x"})
    assert canvas.read_submitted_files("AB12") == {name: b"x"}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("Zoë Müller_7_assignsubmission_file/sums.ipynb", "sums.ipynb"),
        ("Zoe\u0308 Mu\u0308ller_7_assignsubmission_file_/data/a.txt", "data/a.txt"),
        ("NLP-PS-5/Müller, Zoë_7_assignsubmission_file_sums.ipynb", "sums.ipynb"),
        ("PS\\Zoë Müller_7_assignsubmission_file\\sums.ipynb", "sums.ipynb"),
        ("zoe Zoë Müller_7_assignsubmission_onlinetext/onlinetext.html", "onlinetext.html"),
    ],
)
def test_moodle_file_is_matched_by_student_name(moodle, path, name):
    run_collect(moodle, {path: "x"})
    assert moodle.read_submitted_files("zoe") == {name: b"x"}


@pytest.mark.parametrize(
    "path",
    [
        "James Bond_1_assignsubmission_file/Zoë Müller_2_assignsubmission_file_a.txt",
        "James Bond_1_assignsubmission_file/müllerzoë_2_3_a.txt",
        "James Bond_1_assignsubmission_file_x_2_assignsubmission_file_a.txt",
        "bondjames_1_9_Zoë Müller_2_assignsubmission_file_a.txt",
    ],
)
def test_file_name_cannot_impersonate_another_student(moodle, path):
    run_collect(moodle, {path: "x"}, "--worksheet", moodle.write_file("Identifier,student\n2,zoe"))
    assert [directory.name for directory in (moodle.root / "submitted").iterdir()] == ["007"]


def test_lists_each_unmatched_file(canvas):
    unmatched = [
        "bondjames_77_1_a.ipynb",
        "bondjames_77_2_b.py",
        "anon_x9Ab_3_a.ipynb",
        "notes.txt",
    ]
    output = run_collect(
        canvas, dict.fromkeys([*unmatched, "eve_14_4_a.ipynb", "__MACOSX/._a"], "x")
    )
    listed = [line.split(": ")[1] for line in output.splitlines() if line.startswith("Not matched")]
    assert sorted(listed) == sorted(unmatched)
    assert "from 1 student: 1 new. Not taken: 4 files." in output
    assert [path.name for path in (canvas.root / "submitted").iterdir()] == ["eve"]


def test_matches_by_name_without_canvas_ids_unless_ambiguous(moodle):
    output = run_collect(
        moodle,
        {f"{prefix}_1_a.txt": prefix for prefix in ("bondjames_5", "müllerzoë_6", "müllerzoë_7")},
    )
    assert moodle.read_submitted_files("007") == {"a.txt": b"bondjames_5"}
    assert output.count("more than one sender could be zoe") == 2


def test_worksheet_disambiguates_equal_names_and_gives_times(moodle):
    moodle.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"})
    files = {f"Wei Li_{n}_assignsubmission_file/sums.ipynb": str(n) for n in (3, 4)}
    assert run_collect(moodle, files).count("wli1 and wli2 share that name") == 2
    run_collect(moodle, files, "--worksheet", moodle.write_file(WORKSHEET))
    assert moodle.read_submitted_files("wli2")["sums.ipynb"] == b"4"
    assert [moodle.load_grades()[s]["seconds_late"] for s in ("wli1", "wli2")] == [0, 3600]


def test_group_does_not_match_the_student_with_its_number(moodle):
    files = {"Lab A_3_assignsubmission_file/sums.ipynb": "x"}
    assert "is called Lab A" in run_collect(
        moodle, files, "--worksheet", moodle.write_file(WORKSHEET)
    )


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ('"1,234",zoe,', "'1,234' is not a number"),
        ("3.00E+00,zoe,", "is not a number"),
        ("1,zoe,", "1 is also the number of 007"),
        (",007,2027-03-02 12:00", "another time"),
        (",zoe,01/03/2027 13:00", "ambiguous"),
        (",zoe,2027-03-01", "no time of day"),
    ],
)
def test_rejects_ambiguous_worksheet_with_row_number(moodle, row, expected_message):
    worksheet = moodle.write_file(
        f"Identifier,student,time\n1,007,2027-03-01 12:00\n{row}", "sheet.csv"
    )
    download = moodle.write_file(build_zip({"James Bond_1_assignsubmission_file/a.txt": "x"}))
    output = moodle.run_failing_command("collect", ASSIGNMENT, download, "--worksheet", worksheet)
    assert output.startswith("Row 3 of the worksheet") and expected_message in output
    assert not (moodle.root / "submitted").exists()


@pytest.mark.parametrize("worksheet", [WORKSHEET, "Identifier,time\n4,2027-03-01 13:00"])
def test_time_is_matched_by_number_when_roster_has_no_emails(term, worksheet):
    term.import_roster("login,name\nwli,Wei Li")
    term.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"})
    files = {"Wei Li_4_assignsubmission_file/sums.ipynb": "x"}
    assert "wli2@" not in run_collect(term, files, "--worksheet", term.write_file(worksheet))
    assert term.load_grades()["wli"]["seconds_late"] == 3600


def test_workbook_may_omit_leading_zeros_but_not_time_of_day(canvas):
    def build_worksheet_options(time):
        excel_file = openpyxl.Workbook()
        for row in (("student", "time"), (7, time)):
            excel_file.active.append(row)
        excel_file.save(saved := io.BytesIO())
        return "--worksheet", canvas.write_file(saved.getvalue())

    canvas.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"})
    files = {"bondjames_11_1_sums.ipynb": "x"}
    with pytest.raises(BigradeError, match="no time of day"):
        run_collect(canvas, files, *build_worksheet_options(date(2027, 3, 2)))
    run_collect(canvas, files, *build_worksheet_options(datetime(2027, 3, 2)))
    assert canvas.load_grades()["007"]["seconds_late"] == 12 * 3600


def test_identical_files_keep_their_first_time_until_corrected(canvas):
    canvas.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"}, late={"percent_per_day": 25})
    canvas.submit_attempt("eve")
    files = {f"eve_14_1_{name}": data for name, data in canvas.read_submitted_files("eve").items()}
    options = "--worksheet", canvas.write_file("student,time\neve,2027-03-01 13:00")
    assert f"eve on {ASSIGNMENT} 8 -> 6" in run_collect(canvas, files, *options, "--correct-times")
    with gb.Gradebook(canvas.course) as gradebook, open_nbgrader_gradebook(gradebook) as stock:
        assert stock.find_submission(ASSIGNMENT, "eve").late_submission_penalty == 2
    canvas.write_file("student,time\neve,2027-03-01 14:00")
    assert "unless you ask to correct it: eve." in run_collect(canvas, files, *options)
    assert canvas.load_grades()["eve"]["seconds_late"] == 3600
    run_collect(canvas, files, *options, "--correct-times")
    assert canvas.load_grades()["eve"]["seconds_late"] == 7200


def test_lists_unmatched_worksheet_rows(canvas):
    worksheet = canvas.write_file("student,time\neev,2027-03-01 12:01")
    output = run_collect(canvas, {"eve_14_1_a.txt": "x"}, "--worksheet", worksheet)
    assert "match nobody on the roster: 2 (eev)." in output


def test_later_worksheet_dates_the_existing_attempt(canvas):
    canvas.append_settings(due={ASSIGNMENT: "2027-03-01 12:00"})
    files = {"eve_LATE_14_1_sums.ipynb": "x"}
    run_collect(canvas, files)
    run_collect(
        canvas, files, "--worksheet", canvas.write_file("student,time\neve,2027-03-01 12:01")
    )
    assert "1 unchanged" in run_collect(canvas, files)
    assert canvas.load_grades()["eve"]["seconds_late"] == 60
    assert "Late by an unknown amount" in run_collect(canvas, {"eve_LATE_14_2_sums.ipynb": "new"})


def test_collecting_again_keeps_every_attempt_once(canvas, gradebook):
    for text, change in (("first", "new"), ("first", "unchanged"), ("second", "changed")):
        assert f"1 {change}" in run_collect(canvas, {"eve_14_1_sums.ipynb": text})
    stored = [
        gb.load_submission(gradebook, attempt).files
        for attempt in gb.load_attempts(gradebook, ASSIGNMENT)
    ]
    assert stored == [{"sums.ipynb": b"first"}, {"sums.ipynb": b"second"}]


def test_two_copies_of_a_file_are_both_kept(canvas):
    names = ("1_sums.ipynb", "2_sums-1.ipynb", "3_sums.ipynb")
    run_collect(canvas, {f"eve_14_{name}": name for name in names})
    assert sorted(canvas.read_submitted_files("eve").values()) == [name.encode() for name in names]


def test_files_of_tools_are_left_out_and_listed_by_directory(moodle):
    names = ("sums.ipynb", ".venv/bin/python", ".venv/lib/a.py", "Icon\r")
    output = run_collect(moodle, {f"Zoë Müller_2_assignsubmission_file/{n}": "x" for n in names})
    assert moodle.read_submitted_files("zoe") == {"sums.ipynb": b"x"}
    assert output.count("It is left out") == 2


def test_nested_zip_is_unpacked_without_its_timestamp(canvas):
    inner = build_zip({"ps/sums.ipynb": "x", "ps/timestamp.txt": "2001-01-01 00:00"})
    run_collect(canvas, {"eve_14_1_work.zip": inner, "eve_14_2_timestamp.txt": "2001-01-01 00:00"})
    assert canvas.read_submitted_files("eve") == {"sums.ipynb": b"x"}


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("../../../out.txt", "x", "leads out"),
        ("work.zip", build_zip({"../out.txt": "x"}), "leads out"),
        ("sums.ipynb", "x" * 2**21, "past the limit"),
        ("work.zip", build_zip({"big": "x" * 2**21}), "past the limit"),
    ],
    ids=["path", "inner path", "size", "inner size"],
)
def test_rejected_file_is_listed_and_its_student_is_held(moodle, name, content, expected_message):
    files = {f"James Bond_1_assignsubmission_file/{name}": content}
    assert expected_message in run_collect(
        moodle, files | {"Zoë Müller_2_assignsubmission_file/a.txt": "x"}
    )
    assert (moodle.read_submitted_files("007"), moodle.read_submitted_files("zoe")) == (
        {},
        {"a.txt": b"x"},
    )
    assert moodle.load_grades()["007"]["held"]
    assert not list(moodle.root.parent.rglob("out.txt"))


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_UNPACKED_MB"])
def test_rejects_download_past_a_limit(canvas, monkeypatch, limit):
    monkeypatch.setattr(download_archive, limit, 0)
    assert "The zip" in canvas.run_failing_command(
        "collect", ASSIGNMENT, canvas.write_file(build_zip({"eve_14_1_a.txt": "x"}))
    )
    assert not (canvas.root / "submitted").exists()


def test_requires_a_roster_and_a_valid_zip(term):
    data = build_zip({"eve_14_1_a.txt": "x"})
    assert "import the roster first" in term.run_failing_command(
        "collect", ASSIGNMENT, term.write_file(data)
    )
    term.import_roster(CANVAS_ROSTER)
    assert "not a zip" in term.run_failing_command(
        "collect", ASSIGNMENT, term.write_file(data[:-30])
    )

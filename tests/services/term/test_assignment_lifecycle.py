"""`rename` and `remove`, and assignments that vanish from solutions/."""

import json
import shutil
from pathlib import Path

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.assignment_removal import list_vanished_assignments
from bigrade.services.grading.preparation import prepare_grading_spec
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook.factories import DAY, DUE, open_nbgrader_gradebook, submit_graded_attempt
from tests.services.term.driver import FULL_CREDIT

pytestmark = pytest.mark.slow

LATE_SETTINGS = """
due = {
    "ps": "2027-03-01 12:00",  # this comment must survive
    "quiz": "2027-03-08 12:00",
}
late = {"percent_per_day": 50, "slip_days": 1}
"""


@pytest.fixture
def linked(term):
    """Ada is a day late on ps and on quiz, and ps spends her only slip day."""
    for directory in ("solutions", "assignments"):
        shutil.copytree(term.root / directory / ASSIGNMENT, term.root / directory / "quiz")
    shutil.copy(term.root / "graders/test_ps.py", term.root / "graders/test_quiz.py")
    with (term.root / "course_config.py").open("a") as config:
        config.write(LATE_SETTINGS)
    with gb.Gradebook(term.course) as gradebook:
        for name, time in ((ASSIGNMENT, DUE + DAY), ("quiz", DUE + 8 * DAY)):
            prepare_grading_spec(gradebook, name)
            submit_graded_attempt(gradebook, "ada", time, to=name, **FULL_CREDIT)
    assert export_scores(term) == {"ps": "8.0", "quiz": "4.0"}
    return term


def export_scores(term):
    return {row["assignment"]: row["score"] for row in term.export_rows()}


def list_files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and not path.name.endswith("lock"))
    return {path: path.read_bytes() for path in paths if path.name != "gradebook.db"}


def test_rename_keeps_grades_marks_and_hidden_inputs(term):
    package = term.root / "graders/ps"
    package.mkdir()
    (package / "inputs.py").write_text("LOW = -99\n")
    source = (term.root / "graders/test_ps.py").read_text().replace("-99", "LOW")
    (term.root / "graders/test_ps.py").write_text(f"from graders.ps.inputs import LOW\n{source}")
    directory = term.root / "submitted/ada/ps"
    directory.mkdir(parents=True)
    work = StudentWork(term.course)
    work.set_answers(total="def total(xs):\n    return sum(xs) + (xs[0] < 0)")
    (directory / "sums.ipynb").write_text(json.dumps(work.document))
    term.run_command("grade", ASSIGNMENT)
    term.run_command("release", ASSIGNMENT)
    with gb.Gradebook(term.course) as gradebook:
        with open_nbgrader_gradebook(gradebook) as stock:
            stock.find_grade("why", "sums", ASSIGNMENT, "ada").manual_score = 0.5
            stock.db.commit()
        verdicts = [response.verdict for response in gb.load_responses(gradebook, ASSIGNMENT)]
    term.run_command("feedback", ASSIGNMENT)
    expected = term.load_grades()["ada"] | {"assignment": "home work-1"}

    output = term.run_command("rename", ASSIGNMENT, "home work-1")

    assert "graders/test_home_work_1.py" in output and "->" not in output
    assert [path for path in term.root.rglob("*") if path.stem in ("ps", "test_ps")] == [
        term.root / ".bigrade/ps.lock"
    ]
    assert json.loads(term.run_command("grades", "home work-1", "--json")) == [expected]
    assert "Nothing changed." in term.run_command("grade", "home work-1")
    assert "->" not in term.run_command("grade", "home work-1", "--force")
    with gb.Gradebook(term.course) as gradebook:
        assert [each.verdict for each in gb.load_responses(gradebook, "home work-1")] == verdicts
        assert len(gb.load_attempts(gradebook)) == 1
        dates = gb.load_assignment_dates(gradebook)
        assert list(dates) == ["home work-1"] and dates["home work-1"].released_at
        with open_nbgrader_gradebook(gradebook) as stock:
            assert stock.find_submission("home work-1", "ada").score == expected["score"]


def test_rename_edits_settings_and_spends_slip_days_once(linked):
    linked.run_command("rename", ASSIGNMENT, "hw1")
    assert export_scores(linked) == {"hw1": "8.0", "quiz": "4.0"}
    config = (linked.root / "course_config.py").read_text()
    assert LATE_SETTINGS.replace('"ps"', '"hw1"') in config


def test_rename_completes_a_move_by_hand(linked):
    for directory in ("solutions", "assignments"):
        (linked.root / directory / ASSIGNMENT).rename(linked.root / directory / "hw1")
    linked.run_command("rename", ASSIGNMENT, "hw1")
    assert (linked.root / "graders/test_hw1.py").exists()
    with gb.Gradebook(linked.course) as gradebook:
        scores = {grade.assignment: grade.score for grade in gb.load_assignment_grades(gradebook)}
    assert scores == {"hw1": 8, "quiz": 4}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ps", "quiz", "solutions/quiz exists already"),
        ("ps", "QUIZ", "differs from quiz only in case"),
        ("ps", "../up", "cannot name an assignment"),
        ("ps", ".hidden", "cannot name an assignment"),
        ("ps", "x" * 129, "cannot name an assignment"),
        ("ps", "ps", "has that name already"),
        ("pz", "hw1", "There is no assignment 'pz'"),
    ],
)
def test_rename_refuses_bad_names(linked, old, new, message):
    files = list_files(linked.root)
    assert message in linked.run_failing_command("rename", old, new)
    assert list_files(linked.root) == files


def test_rename_does_not_merge_two_assignments_with_work(linked):
    with gb.Gradebook(linked.course) as gradebook:
        submit_graded_attempt(gradebook, "bob", to="quiz", **FULL_CREDIT)
    shutil.rmtree(linked.root / "solutions/quiz")
    assert "cannot be merged" in linked.run_failing_command("rename", ASSIGNMENT, "quiz")


def test_failed_rename_changes_nothing(linked, monkeypatch):
    files, rename_path = list_files(linked.root), Path.rename

    def fail_on_graders(source, target):
        if source.name == "test_ps.py":
            raise PermissionError("graders/ is read-only")
        return rename_path(source, target)

    monkeypatch.setattr(Path, "rename", fail_on_graders)
    with pytest.raises(PermissionError):
        linked.run_command("rename", ASSIGNMENT, "hw1")
    assert list_files(linked.root) == files
    assert export_scores(linked) == {"ps": "8.0", "quiz": "4.0"}


def test_remove_frees_slip_days_and_can_be_undone(linked):
    output = linked.run_command("remove", ASSIGNMENT)
    assert "ada on ps 8 -> -, ada on quiz 4 -> 8" in output
    assert export_scores(linked) == {"quiz": "8.0"}
    assert "already removed" in linked.run_failing_command("remove", ASSIGNMENT)
    output = linked.run_command("remove", ASSIGNMENT, "--undo")
    assert "ada on ps - -> 8, ada on quiz 8 -> 4" in output
    assert export_scores(linked) == {"ps": "8.0", "quiz": "4.0"}


def test_vanished_assignment_spends_nothing_and_can_be_removed(linked, tmp_path):
    course = linked.course
    (linked.root / "solutions/ps").rename(tmp_path / "ps")
    assert export_scores(linked) == {"quiz": "8.0"}
    with gb.Gradebook(course) as gradebook:
        assert list_vanished_assignments(gradebook) == [ASSIGNMENT]
    assert "Left out ps, which has vanished" in linked.invoke_command("export").stderr
    linked.run_command("remove", ASSIGNMENT)
    with gb.Gradebook(linked.course) as gradebook:
        assert list_vanished_assignments(gradebook) == []
    assert "Put solutions/ps/ back" in linked.run_failing_command("remove", ASSIGNMENT, "--undo")
    (tmp_path / "ps").rename(linked.root / "solutions/ps")
    linked.run_command("remove", ASSIGNMENT, "--undo")
    assert export_scores(linked) == {"ps": "8.0", "quiz": "4.0"}


def test_rename_keeps_a_deadline_that_the_new_name_has(linked):
    linked.run_command("due", "quiz", "2027-04-01")
    shutil.rmtree(linked.root / "solutions/quiz")
    assert "cannot be merged" in linked.run_failing_command("rename", ASSIGNMENT, "quiz")


def test_rename_refuses_a_name_that_students_directories_may_still_have(linked):
    linked.run_command("release", "quiz")
    linked.run_command("rename", "quiz", "settings")
    assert "would hand it in for ps" in linked.run_failing_command("rename", ASSIGNMENT, "quiz")


def test_rename_edits_only_paths_into_the_assignment(term):
    path = term.root / "graders/paths.py"
    path.write_text('OWN, OTHER = "ps/data.txt", "ps/aux"\n')
    term.run_command("rename", ASSIGNMENT, "hw1")
    assert path.read_text() == 'OWN, OTHER = "hw1/data.txt", "ps/aux"\n'

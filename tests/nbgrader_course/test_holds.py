"""`grade` names the cause of each hold, and a plain rerun after the fix grades the work."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bigrade import gradebook as gb
from bigrade.authoring.build import build_assignment
from bigrade.reporting.analytics.clustering import VerdictSummary, build_clusters
from bigrade.reporting.messages.class_report import format_verdict_title
from tests.grading.shared_backend import BACKEND
from tests.nbgrader_course.scenarios import (
    ASSIGNMENT,
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    Scenario,
    create_submission,
    get_scores,
    read_grades,
    run_command,
    wrap_hidden_tests,
    write_course,
    write_submissions,
)

pytestmark = pytest.mark.slow


def create_course(root, answers, scenario=None, files=(), settings=""):
    """`answers` maps each student to their answer to the one question, `q`."""
    course = write_course(root, {"work": {"q": scenario or Scenario()}}, files, settings)
    build_assignment(course, ASSIGNMENT, BACKEND)
    submissions = {name: create_submission(course, {"q": text}) for name, text in answers.items()}
    write_submissions(course, submissions)
    return course


def grade_class(course, **options):
    """Return what `grade` printed, and each student's score."""
    output = run_command(course, "bigrade", "grade", ASSIGNMENT, **options)
    return output, {name: get_scores(row)["q"] for name, row in read_grades(course).items()}


def list_groups(course):
    with gb.Gradebook(course) as gradebook:
        responses = gb.load_responses(gradebook, ASSIGNMENT, "q")
    summaries = [
        (r.student, VerdictSummary(r.status, r.auto_score, None, r.verdict.fingerprint))
        for r in responses
    ]
    return {
        format_verdict_title(cluster.verdict): cluster.students
        for cluster in build_clusters(summaries)
    }


@pytest.mark.parametrize("solution_needs_it", [False, True])
def test_a_missing_package_is_named_and_graded_once_installed(tmp_path, solution_needs_it):
    answer = "from doubling import double"
    scenario = Scenario(solution=answer if solution_needs_it else CORRECT_SOURCE)
    course = create_course(
        tmp_path, {"ada": answer, "bob": answer, "cy": INCORRECT_SOURCE}, scenario
    )
    (packages := tmp_path / "site-packages").mkdir()
    environment = os.environ | {"PYTHONPATH": str(packages)}
    output, scores = grade_class(course, env=environment)
    assert scores == {"ada": None, "bob": None, "cy": None if solution_needs_it else 0}
    assert "the grader lacks the package doubling: 2 answers of 2 students (q)" in output
    assert list_groups(course)["Held: the grader lacks the package doubling"] == ["ada", "bob"]
    (packages / "doubling.py").write_text(CORRECT_SOURCE)
    output, scores = grade_class(course, env=environment)
    assert scores == {"ada": 3, "bob": 3, "cy": 0} and "Held" not in output


@pytest.mark.parametrize("free_kb", [80, 400])
def test_a_full_temporary_directory_holds_until_a_rerun(tmp_path, free_kb):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    answer = f"open('big', 'wb', 0).write(bytes(1 << 20)) == 1 << 20 or 1 / 0\n{CORRECT_SOURCE}"
    course = create_course(tmp_path, {"ada": answer}, files={"data.txt": "x" * 50_000})
    (small := tmp_path / "small").mkdir()
    bigrade = shlex.quote(str(Path(sys.executable).parent / "bigrade"))
    script = f'mount -t tmpfs -o size={free_kb}k tmpfs "$TMPDIR" && {bigrade} grade {ASSIGNMENT}'
    process = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script],
        cwd=course.root,
        env=os.environ | {"TMPDIR": str(small)},
        capture_output=True,
        text=True,
    )
    grade = read_grades(course)["ada"]
    # If an earlier worker has left no byte free, `tempfile` falls back to /tmp and grading works.
    if not (free_kb == 80 and grade["score"] == 3):
        assert "temporary directory is full: 1 answer of 1 student" in process.stdout
        assert grade["held"]
    assert grade_class(course)[1] == {"ada": 3}


def test_timeouts_are_counted_and_grouped_apart_from_crashes(tmp_path):
    answers = {
        "hangs": "def double(x):\n    while True: pass",
        "hangs_early": f"while True: pass\n{CORRECT_SOURCE}",
        "crashes": "import os\ndouble = os._exit",
        "crashes_early": f"import ctypes\nctypes.string_at(0)\n{CORRECT_SOURCE}",
    }
    course = create_course(tmp_path, answers, settings="limits = {'cell_seconds': 0.5}")
    output, scores = grade_class(course)
    assert set(scores.values()) == {0}
    assert "Timed out: 2 answers of 2 students (q)" in output
    assert list_groups(course) == {
        "Runs out of time": ["hangs", "hangs_early"],
        "Crashes": ["crashes", "crashes_early"],
    }


def test_a_data_directory_is_readable_once_it_is_configured(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "factor").write_text("2")
    answer = f"factor = int(open('{data}/factor').read())\ndouble = lambda x: factor * x"
    course = create_course(tmp_path, {"ada": answer})
    output, scores = grade_class(course)
    assert scores == {"ada": None} and "the sandbox refused" in output
    with (course.root / "course_config.py").open("a") as config:
        config.write(f"data_directories = [{str(data)!r}]")
    assert grade_class(course)[1] == {"ada": 3}


def test_the_name_of_a_module_from_a_hidden_test_reaches_no_student(tmp_path):
    scenario = Scenario(wrap_hidden_tests("assert double('TOPSECRET') == 2 * 'TOPSECRET'"))
    course = create_course(tmp_path, {"ada": "double = __import__"}, scenario)
    assert grade_class(course)[1] == {"ada": None}
    run_command(course, "bigrade", "feedback", ASSIGNMENT)
    for name in ("autograded/ada/ps/work.ipynb", "feedback/ada/ps/work.html"):
        assert "TOPSECRET" not in (course.root / name).read_text()
    assert "TOPSECRET" not in str(read_grades(course))


@pytest.mark.parametrize(
    ("released", "settings", "finished_score"),
    [
        ("double = None", "", None),
        ("double = None", "assignments = {'ps': {'editable_files': ['work.py']}}", 3),
        (f"### BEGIN SOLUTION\n{CORRECT_SOURCE}\n### END SOLUTION\n", "", 3),
    ],
    ids=["replaced", "editable", "stub"],
)
def test_a_finished_released_file_is_graded_or_held(tmp_path, released, settings, finished_score):
    scenario = Scenario("from work import double\nassert double(5) == 10", solution="pass")
    course = write_course(tmp_path, {"work": {"q": scenario}}, {"work.py": released}, settings)
    build_assignment(course, ASSIGNMENT, BACKEND)
    notebook = create_submission(course, {})
    copies = {"finished": CORRECT_SOURCE, "wrong": INCORRECT_SOURCE}
    write_submissions(course, {s: notebook | {"work.py": t.encode()} for s, t in copies.items()})
    output, scores = grade_class(course)
    assert scores == {"finished": finished_score, "wrong": 0} and "solution fails" not in output
    assert ("changes to work.py were replaced" in output) == (finished_score is None)

from collections import Counter
from datetime import UTC, datetime

import nbformat
import pytest

from bigrade.authoring.build import build_assignment
from bigrade.authoring.scaffold import write_starter_course
from bigrade.authoring.simulation import SubmissionBuilder, simulate_class, write_simulated_class
from bigrade.course import Course
from bigrade.grading.spec import Job, load_grading_spec
from bigrade.models.errors import NotFoundError
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

ASSIGNMENT = "ps0-variance"
DUE = datetime(2027, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("starter")
    write_starter_course(root)
    build_assignment(Course.load(root), ASSIGNMENT, BACKEND)
    return Course.load(root)


@pytest.fixture(scope="module")
def spec(course):
    return load_grading_spec(course, ASSIGNMENT)


def test_writes_distinct_valid_notebooks_with_some_late(course):
    students = write_simulated_class(course, ASSIGNMENT, 120, due=DUE, backend=BACKEND)
    notebooks = {path.read_text() for path in course.root.glob(f"submitted/*/{ASSIGNMENT}/*.ipynb")}
    assert len(notebooks) == len({simulated.student for simulated in students}) == 120
    for text in sorted(notebooks)[::40]:
        nbformat.validate(nbformat.reads(text, 4))
    assert 3 < sum(simulated.submitted_at > DUE for simulated in students) < 24
    timestamp = (course.root / "submitted/s001" / ASSIGNMENT / "timestamp.txt").read_text()
    assert timestamp.startswith(f"{students[0].submitted_at:%Y-%m-%d %H:%M:%S}")


def test_seed_determines_students_regardless_of_class_size(spec):
    def simulate_students(size, seed):
        return list(simulate_class(spec, size, seed, DUE, backend=BACKEND))

    assert simulate_students(20, seed=1) == simulate_students(30, seed=1)[:20]
    assert simulate_students(20, seed=1) != simulate_students(20, seed=2)


def test_each_verdict_matches_simulated_choice(spec):
    variants, choice_counts = SubmissionBuilder(spec, BACKEND).variants, Counter()
    for simulated in simulate_class(spec, 50, backend=BACKEND):
        result = BACKEND.grade(Job(spec, simulated.submission))
        assert result.status == "graded"
        for answer in (answer for answer in result.answers if answer.question in variants):
            choice, verdict = simulated.choices[answer.question], answer.verdict
            if hint := variants[answer.question].hints.get(choice):
                assert verdict.credit < 1
                assert verdict.hint == hint
            elif choice != "mutant":  # a mutant may be equivalent to the solution
                expected = {"blank": "unanswered", "error": "failed"}.get(choice, "passed")
                assert verdict.status == expected, (
                    simulated.student,
                    simulated.choices,
                )
            choice_counts["mistake" if hint else choice] += 1
    assert choice_counts.keys() > {"solution", "blank", "error", "mutant", "mistake"}
    assert choice_counts["solution"] > choice_counts["mistake"] > choice_counts["error"]


def test_rejects_unknown_question_or_choice(spec):
    with pytest.raises(NotFoundError, match=r"no question varience.*variance"):
        SubmissionBuilder(spec, BACKEND).build_submission("s", {"varience": "blank"})
    with pytest.raises(NotFoundError, match="no style or mistake backwards"):
        SubmissionBuilder(spec, BACKEND).build_submission("s", {"variance": "backwards"})

"""Grades answers written as students write them, none copied from `graders/`.

In `answers/`, a line `=== outcome` precedes each answer. The outcome is `right`, `wrong` (loses
credit, with no hint), `nothing` (earns 0), or `hint: ` and text that the hint must contain.
"""

import re
import shutil
from functools import cache
from pathlib import Path

import pytest

from bigrade.authoring.simulation import SubmissionBuilder
from bigrade.course import Course
from bigrade.grading.spec import Job, load_grading_spec
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def list_answer_variants():
    for file in sorted(Path(__file__).with_name("answers").iterdir()):
        parts = re.split(r"^=== (.*)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for number, (outcome, source) in enumerate(zip(parts[1::2], parts[2::2], strict=True), 1):
            question = re.search(r"^(?:def )?(\w+)(?:\(| = )", source, re.MULTILINE)[1]
            yield pytest.param(file.stem, question, source, outcome, id=f"{question}-{number}")


@pytest.fixture(scope="module")
def get_builder(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    for directory in ("solutions", "assignments", "graders", "reference"):
        shutil.copytree(ROOT / directory, root / directory)
    shutil.copy(ROOT / "course_config.py", root)
    (Course.load(root).state_directory / "secret").write_text("the same on every run")
    return cache(
        lambda assignment: SubmissionBuilder(
            load_grading_spec(Course.load(root), assignment), BACKEND
        )
    )


@pytest.mark.parametrize(
    ("assignment", "question", "source", "outcome"), list(list_answer_variants())
)
def test_answer_variant_has_expected_credit_and_hint(
    get_builder, assignment, question, source, outcome
):
    builder = get_builder(assignment)
    result = BACKEND.grade(
        Job(builder.spec, builder.build_submission("s", sources={question: source}))
    )
    verdicts = {answer.question: answer.verdict for answer in result.answers}
    verdict = verdicts.pop(question)

    if outcome == "right":
        assert verdict.credit == 1
    elif outcome == "nothing":
        assert verdict.credit == 0
    elif outcome == "wrong":
        assert (verdict.credit < 1, verdict.hint) == (True, None)
    else:
        assert verdict.credit < 1
        assert outcome.removeprefix("hint: ") in str(verdict.hint)
    if outcome != "right":  # a wrong helper is penalised only once
        assert [name for name, other in verdicts.items() if other.credit not in (1, None)] == []

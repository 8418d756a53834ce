"""A course whose path has characters that are special in a URL or a glob."""

import pytest
from nbgrader.apps import NbGraderAPI

from bigrade import gradebook as gb
from bigrade.course.nbgrader_config import load_nbgrader_config
from tests.courses import ASSIGNMENT
from tests.services.term.driver import TermDriver
from tests.stock.guide import run_nbgrader
from tests.web.course_service import copy_course


@pytest.mark.slow
def test_commands_use_the_gradebook_inside_the_course(toy_course, tmp_path):
    parent = tmp_path / "What is language? [é] #1*"
    term = TermDriver(copy_course(toy_course, parent / "NLP%20course").root)
    assert run_nbgrader(term.root, "db", "student", "add", "cy") == 0
    assert run_nbgrader(term.root, "db", "upgrade") == 0
    api = NbGraderAPI(config=load_nbgrader_config(term.root))
    assert api.get_source_assignments() == {ASSIGNMENT}
    term.run_command("archive", parent / "term.zip")
    term.run_command("restore", parent / "term.zip", parent / "restored?%41")
    with gb.Gradebook(TermDriver(parent / "restored?%41").course) as gradebook:
        assert [student.id for student in gb.load_students(gradebook)] == ["ada", "bob", "cy"]
    assert list(tmp_path.iterdir()) == [parent]
    assert (term.root / "gradebook.db").exists()

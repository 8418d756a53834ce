"""Python files with solution regions."""

import pytest
from traitlets.config import Config

from bigrade.authoring.build.python_stripping import MarkerError, create_stub
from bigrade.notebook.files.editable import find_editable_files
from bigrade.notebook.markers import load_markers
from tests.authoring.build.authoring import wrap_region
from tests.courses import create_cell

MARKERS = load_markers(Config())
SOLVED = f"def f():\n{wrap_region('return 42', indentation='    ')}"
STUB = "def f():\n    # YOUR CODE HERE\n    raise NotImplementedError()\n"
CUSTOM_CONFIG = """
c.ClearSolutions.begin_solution_delimeter = "<answer>"
c.ClearSolutions.end_solution_delimeter = "</answer>"
c.ClearSolutions.code_stub = {"python": "pass"}
"""


@pytest.mark.parametrize(
    ("header", "encoding", "newline"),
    [
        ("# é\x0c\n", "utf-8", "\n"),
        ("# é\n", "utf-8-sig", "\r\n"),
        ("# coding: latin-1\n# é\n", "latin-1", "\r"),
    ],
)
def test_the_encoding_and_newlines_are_kept(header, encoding, newline):
    solved, expected = (
        (header + s).replace("\n", newline).encode(encoding) for s in (SOLVED, STUB)
    )
    assert create_stub(solved, MARKERS) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SOLVED.replace("    ", "\t"), STUB.replace("    ", "\t")),
        (SOLVED.replace("    ###", "###"), STUB),
        (f"x = 1\n{wrap_region('assert x', 'HIDDEN TESTS')}", "x = 1\n"),
        (f"if x:\n{wrap_region('assert x', 'HIDDEN TESTS', '  ')}", "if x:\n  pass\n"),
        ('marker = "### BEGIN SOLUTION"\n# FIND SOLUTION\n',) * 2,
    ],
)
def test_the_stub_is_valid_python(source, expected):
    assert create_stub(source.encode(), MARKERS).decode() == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SOLVED.replace("END SOLUTION", "END SOLUTON"), "line 2 has BEGIN SOLUTION without END"),
        (SOLVED.replace("BEGIN", "START"), "line 4 has END SOLUTION without BEGIN"),
        (SOLVED.replace("END", "BEGIN"), "line 4 has BEGIN SOLUTION inside another"),
        (SOLVED.lower(), "'### begin solution' is not a marker"),
        (SOLVED.replace("SOLUTION", "SOLUTON"), "'### BEGIN SOLUTON' is not a marker"),
        (SOLVED.replace("SOLUTION", "SOLUTON").replace("\n", "\r\n"), "is not a marker"),
        (wrap_region("assert x", "HIDDEN TEST"), "'### BEGIN HIDDEN TEST' is not a marker"),
        (f"x = [\n{wrap_region('1,')}]\n", "its stub is not valid Python"),
    ],
)
def test_invalid_markers_are_refused(source, message):
    with pytest.raises(MarkerError, match=message):
        create_stub(source.encode(), MARKERS)


def test_marker_error_names_the_file(any_author):
    any_author.write_file("lib/model.py", SOLVED.lower())
    assert "lib/model.py: '### begin solution' is not a marker" in any_author.run_failing_build()


def test_only_a_stub_is_editable_until_the_next_build(any_author):
    any_author.write_file("lib/model.py", SOLVED)
    any_author.write_file("helper.py", "x = 1\n")
    any_author.write_file("checks.py", wrap_region("assert 1", "HIDDEN TESTS"))
    assert any_author.build_release()["lib/model.py"].decode() == STUB
    assert find_editable_files(any_author.course, "ps") == {"lib/model.py"}
    any_author.write_file("helper.py", SOLVED)
    any_author.write_file("lib/model.py", "def f():\n    return 42\n")
    assert find_editable_files(any_author.course, "ps") == {"lib/model.py"}


def test_custom_delimiters_and_stubs_are_used(any_author):
    any_author.append_config(CUSTOM_CONFIG)
    solved = "def f():\n    # <answer>\n    return 42\n    # </answer>\n"
    heading = create_cell("**Answer:**", "markdown")
    any_author.write_notebook([heading, create_cell(solved, name="answer", solution=True)])
    any_author.write_file("model.py", solved)
    any_author.write_file("checks.py", "pass\n" + wrap_region("assert 1", "HIDDEN TESTS"))
    assert any_author.build_release()["model.py"] == b"def f():\n    pass\n"
    assert find_editable_files(any_author.course, "ps") == {"model.py"}
    any_author.write_file("model.py", SOLVED)
    assert "'### BEGIN SOLUTION' is not a marker" in any_author.run_failing_build()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("lib/modle.py", "is not a released file. Did you mean lib/model.py?"),
        ("model.py", "is not a released file. Did you mean lib/model.py?"),
        ("work.ipynb", "is a notebook"),
    ],
)
def test_an_invalid_editable_file_is_refused(author, entry, message):
    author.write_file("lib/model.py", "x = 1\n")
    settings = {"ps": {"editable_files": ["lib/model.py", entry]}}
    author.append_config(f"assignments = {settings}", "course_config.py")
    error_output = author.run_failing_build()
    assert f"editable_files: {entry!r} {message}" in error_output
    assert error_output.count("editable_files") == 1

"""Nothing that only a removed region refers to is released."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest

from bigrade.authoring.build import create_draft
from bigrade.authoring.validation.leaks import check_no_solution_leaks
from tests.authoring.build.authoring import (
    HIDDEN_TEST,
    SOLUTION,
    create_code_cells,
    create_written_cell,
    wrap_region,
)
from tests.courses import create_cell, create_notebook
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

SECRET_IMAGE, PUBLIC_IMAGE = {"image/png": "U0VDUkVU"}, {"image/png": "UFVCTElD"}


def test_an_attachment_is_released_only_if_visible_text_shows_it(any_author):
    attachments = {"a.png": SECRET_IMAGE, "a.png (1).png": PUBLIC_IMAGE}
    prompt = "![](attachment:a.png%20(1).png)\n"
    written = create_written_cell(prompt + wrap_region("![](attachment:a.png)"))
    any_author.write_notebook([written | {"attachments": attachments}])
    (released,) = json.loads(any_author.build_release()["work.ipynb"])["cells"]
    assert released["attachments"] == {"a.png (1).png": PUBLIC_IMAGE}


@pytest.mark.parametrize(
    "secret_cell",
    [
        create_written_cell("![](attachment:a.png)"),
        create_written_cell(wrap_region('<img src="attachment:a.png">')),
        create_written_cell(wrap_region("![plot][1]") + "\n[1]: attachment:a.png"),
        create_cell(
            wrap_region("![](attachment:a.png)", "MARK SCHEME"),
            *("markdown", "task"),
            **{"task": True, "locked": True, "points": 1},
        ),
    ],
)
def test_an_attachment_of_any_removed_region_is_removed_with_its_copies(author, secret_cell):
    prompt = create_cell("Draw it.", "markdown") | {"attachments": {"a.png": SECRET_IMAGE}}
    author.write_notebook([prompt, secret_cell | {"attachments": {"a.png": SECRET_IMAGE}}])
    assert SECRET_IMAGE["image/png"].encode() not in author.build_release()["work.ipynb"]


def test_a_file_that_only_a_solution_shows_or_writes_is_omitted(any_author):
    omitted = ["a.png", "key/fig.png", "b c.png", "d.svg", "e.pdf", "plot.png", "shown.png"]
    kept = ["fig.png", "data.csv", "input.csv", "set/1.png", "unused.png", "expected.txt"]
    for name in omitted + kept:
        any_author.write_file(name, name)
    links = (
        "![](./a.png 'title') ![](key/fig.png) ![](b%20c.png) <img src=d.svg> [proof](e.pdf#p2) "
        "![](fig.png) [data](data.csv) ![](set/1.png)"
    )
    code = (
        "read('data.csv'); read('input.csv').savefig('plot.png')\n"
        "Image(filename='shown.png'); glob('set/*.png')"
    )
    test = wrap_region("assert open('expected.txt') and open('plot.png')", "HIDDEN TESTS")
    any_author.write_notebook(
        [
            create_cell("![](fig.png) and not_a.png", "markdown"),
            create_written_cell(wrap_region(links)),
            create_cell(code, name="answer", solution=True),
            create_cell(test, name="test", grade=True, points=1),
        ]
    )
    assert any_author.build_release().keys() == {"work.ipynb", *kept}
    assert all(f"solutions/ps/{name} is not released" in any_author.output for name in omitted)
    assert "expected.txt is released, although only hidden tests" in any_author.output


def test_metadata_that_holds_outputs_or_solutions_is_removed(author):
    answer, test = create_code_cells()
    answer["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "SECRET result\n"}]
    answer["metadata"] |= {
        "editor": {"previous_source": SOLUTION},
        "cache": ["SECRET result"],
        "ExecuteTime": {"end_time": "2027-01-01T00:00:00Z"},
    }
    prompt = create_cell("{{x}}", "markdown") | {"metadata": {"variables": {"x": "SECRET"}}}
    widgets = {"application/vnd.jupyter.widget-state+json": {"state": {"a": {"value": "SECRET"}}}}
    author.write_notebook([prompt, answer, test], widgets=widgets, title="Squares")
    released = author.build_release()["work.ipynb"].decode()
    assert "SECRET" not in released
    assert SOLUTION not in released
    assert "ExecuteTime" in released
    assert "Squares" in released


def test_backups_exports_and_compiled_copies_are_omitted(any_author):
    any_author.append_config("c.CourseDirectory.ignore = ['*.log']")
    source = (any_author.solutions / "work.ipynb").read_text()
    for name in ("work.ipynb~", "work.ipynb.bak", "work.old", ".work.ipynb", "#work.ipynb#"):
        any_author.write_file(name, source)
    for name in (
        *(".work.ipynb.swp", ".git/objects/1", ".virtual_documents/work.ipynb", "a.log"),
        *("model.py.orig", "model.pyc", "model.cpython-312.so", "__pycache__/model.pyc"),
        *("census.bak", "checker.pyc"),
    ):
        any_author.write_file(name, SOLUTION)
    (any_author.solutions / ".#model.py").symlink_to("user@host.1")
    any_author.write_file("model.py", wrap_region("x = 1"))
    any_author.write_file("work.py", "# In[1]:\nx = 1\n")
    expected = {"work.ipynb", "model.py", "census.bak", "checker.pyc"}
    assert any_author.build_release().keys() == expected


def test_a_nested_notebook_is_named_and_released_only_without_solutions(any_author):
    any_author.write_notebook([create_cell("print(1)")], "extra/tutorial.ipynb")
    private = {
        "graded": create_code_cells()[:1],
        "marked": [create_cell(wrap_region("x = 1"))],
        "copied": [create_cell(f"def sum_squares(values):\n    {SOLUTION}")],
        "otter": [create_cell("x = 1 # SOLUTION")],
    }
    for name, cells in private.items():
        any_author.write_notebook(cells, f"extra/{name}.ipynb")
    assert any_author.build_release().keys() == {"work.ipynb", "extra/tutorial.ipynb"}
    assert "extra/tutorial.ipynb is released as an ordinary file" in any_author.output
    assert all(f"extra/{name}.ipynb is not released" in any_author.output for name in private)


@pytest.mark.parametrize(
    "content",
    [
        b"-- BEGIN SOLUTION\nselect 1;\n-- END SOLUTION\n",
        b"int x = /* BEGIN SOLUTION */ 1 /* END SOLUTION */;",
        b"# begin hidden tests\r\ntest 1\r\n",
        b"<span>### BEGIN MARK SCHEME</span>\n1 point\n<span>### END MARK SCHEME</span>",
        wrap_region("x").encode("utf-16"),
    ],
)
def test_a_region_in_another_file_is_refused(author, content):
    author.write_file("lib/other.txt", content)
    assert "lib/other.txt: it contains" in author.run_failing_build()
    assert not author.release.exists()


def test_prose_about_the_markers_is_released(author):
    author.write_file("README.md", "We write between `BEGIN SOLUTION` and `END SOLUTION`.")
    assert "README.md" in author.build_release()


def create_zip(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("old.ipynb", json.dumps(create_notebook([create_cell(text)])))
    return buffer.getvalue()


def create_tar(text):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("old.py")
    entry.size = len(text)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.zip", create_zip(SOLUTION), "answer: its solution is released, in a.zip (old.ipynb)"),
        ("a.tar.gz", create_tar(SOLUTION), "in a.tar.gz (old.py)"),
        ("a.py.gz", gzip.compress(SOLUTION.encode()), "in a.py.gz (a.py)"),
        ("a.html", SOLUTION.replace("sum", "<b>sum</b>"), "its solution is released, in a.html"),
        ("a.txt", HIDDEN_TEST, "test: its hidden part is released, in a.txt"),
        ("a.txt", "weights = fit(inputs)", "model.py: its solution is released, in a.txt"),
    ],
    ids=["zip", "tar", "gzip", "html", "hidden-test", "module"],
)
def test_check_finds_what_build_cannot_remove(author, name, content, expected):
    author.write_file("model.py", wrap_region("weights = fit(inputs)"))
    author.write_file("truncated.zip", create_zip("x")[:40])
    author.write_file(name, content)
    (finding,) = check_no_solution_leaks(
        author.course, create_draft(author.course, "ps", BACKEND), {}
    )
    assert finding.severity == "failed"
    assert expected in finding.text

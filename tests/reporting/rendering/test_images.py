"""An image that a notebook refers to is stored in the result, and appears on the page."""

import base64
import json

import msgspec
import nbformat
import pytest

from bigrade.grading.results import build_result, create_manual_verdict
from bigrade.grading.spec import Job, load_grading_spec
from bigrade.models.result import QuestionResult
from bigrade.notebook.markup.image_paths import DirectoryImages, index_stored_images
from bigrade.notebook.parsing import parse_notebook
from bigrade.notebook.repair.pipeline import repair_submission
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.reporting.rendering.notebook import NotebookRenderer
from tests.courses import ASSIGNMENT, StudentWork, create_cell, create_course
from tests.reporting.rendering.samples import (
    REMOTE_URL,
    SVG_IMAGE,
    create_attachment,
    encode_image,
    list_image_widths,
)

SCAN, OTHER = encode_image(11), encode_image(12)


def assemble_files(spec, work, released=None):
    """Return `Result.files` without running the notebook."""
    spec = msgspec.structs.replace(spec, released_files=released or {})
    job = Job(spec, work.to_submission())
    answers = [
        QuestionResult(q.id, q.points, create_manual_verdict(""), "")
        for q in spec.template.questions
    ]
    repaired = repair_submission(spec.template, job.submission, spec.limits)
    return build_result(job, repaired, "graded", [], answers, {}).files


def render_page(work, files):
    indexes = index_stored_images(files, "sums")
    notebook_renderer = NotebookRenderer(
        parse_notebook((work.course.get_release_directory(ASSIGNMENT) / "sums.ipynb").read_bytes())
    )
    cells = notebook_renderer.render_cells(
        files["sums.ipynb"], ContentRenderer(indexes, indexes[::-1])
    )
    return "".join(html for _, html in cells)


@pytest.mark.parametrize(
    ("source", "image_path", "notebook_path"),
    [
        ("![scan](scan.png)", "scan.png", "sums.ipynb"),
        ('![scan](scan.png?raw=1 "Title")', "scan.png", "sums.ipynb"),
        ("![scan][1]\n\n[1]: scan.webp", "scan.webp", "sums.ipynb"),
        ("![](./img/My%20scan.JPG)", "img/My scan.JPG", "sums.ipynb"),
        ("![](<My scan (1).png>)", "My scan (1).png", "sums.ipynb"),
        ("![](<scan #1.png>)", "scan #1.png", "sums.ipynb"),
        ('<img src="img/scan.png" width="300" onerror="f()">', "img/scan.png", "sums.ipynb"),
        ("<center>\n<IMG\nSRC=scan.png >\n</center>", "scan.png", "sums.ipynb"),
        ("![](scan.png)", "ps/scan.png", "ps/sums.ipynb"),
        ("![](../scan.png)", "ps/scan.png", "ps/code/sums.ipynb"),
        ("![](Scan.PNG)", "scan.png", "sums.ipynb"),
        ("![](caf\u00e9.png)", "cafe\u0301.png", "sums.ipynb"),
        ("![](img/scan.png)", "scan.png", "sums.ipynb"),
        (r'<img src="C:\Users\me\scan.png">', "scan.png", "sums.ipynb"),
    ],
)
def test_only_the_referenced_file_is_stored_and_shown(
    toy_spec, work, source, image_path, notebook_path
):
    work.set_answers(why=source)
    work.name, work.files = notebook_path, {image_path: SCAN, "unused.png": OTHER}
    files = assemble_files(toy_spec, work, {f"data/{n}.png": OTHER for n in range(100)})
    assert [data for path, data in files.items() if path != "sums.ipynb"] == [SCAN]
    assert not any(".." in path or path.startswith("/") for path in files)
    assert list_image_widths(render_page(work, files)) == [11]


def test_a_file_beside_the_notebook_precedes_one_in_the_parent_directory(toy_spec, work):
    work.set_answers(why="![](scan.png) ![](../scan.png)")
    work.name, work.files = "ps/sums.ipynb", {"ps/scan.png": SCAN, "scan.png": OTHER}
    assert list_image_widths(render_page(work, assemble_files(toy_spec, work))) == [11, 12]


def test_a_missing_ambiguous_or_remote_image_is_explained(toy_spec, work):
    work.set_answers(why=f"![](absent.png) ![](scan.png) ![plot]({REMOTE_URL}/a/scan.png)")
    work.files = {"a/scan.png": SCAN, "b/scan.png": OTHER}
    files = assemble_files(toy_spec, work)
    assert list(files) == ["sums.ipynb"]
    assert list_image_widths(render_page(work, files)) == [
        "[absent.png: missing, or not a supported image]",
        "[scan.png: missing, or not a supported image]",
        "[plot: an external image, which is not loaded]",
    ]


def test_each_author_gets_their_own_file_of_one_name(tmp_path):
    cells = [
        create_cell("![](figure.png) ![](upload.png)", "markdown", "prompt", locked=True),
        create_cell("Answer.", "markdown", "why", solution=True, grade=True, points=1),
    ]
    course = create_course(tmp_path, {"graders/test_ps.py": None}, cells)
    work = StudentWork(course, blank=True).set_answers(why="![](figure.png) ![](logo.png)")
    work.files = {"figure.png": SCAN, "upload.png": encode_image(13)}
    released = {"figure.png": OTHER, "logo.png": encode_image(14)}
    files = assemble_files(load_grading_spec(course, ASSIGNMENT), work, released)
    assert list_image_widths(render_page(work, files)) == [12, 13, 11, 14]


def test_a_result_that_stored_every_image_under_its_submitted_path_renders(toy_spec, work):
    files = assemble_files(toy_spec, work.set_answers(why="![](scan.png)"))
    files |= {"ps/scan.png": SCAN, "ps/unused.png": OTHER}
    assert list_image_widths(render_page(work, files)) == [11]


def test_attachments_and_inline_images_are_shown(toy_spec, work):
    large_image = base64.b64encode(encode_image(200)).decode()
    work.set_answers(
        why='![](attachment:a%20b.gif) <img src="attachment:c%20d.jpg"> '
        f"![image.png](data:image/png;base64,{large_image})"
    )
    work["why"]["attachments"] = {
        "a b.gif": create_attachment(5, "GIF"),
        "c%20d.jpg": create_attachment(6, "JPEG"),
    }
    files = assemble_files(toy_spec, work)
    nbformat.validate(json.loads(files["sums.ipynb"]))
    assert list_image_widths(render_page(work, files)) == [5, 6, 200]


def test_two_cells_of_one_answer_keep_their_own_attachments(toy_spec, work):
    work.set_answers(why="![](attachment:image.png)")
    work["why"]["attachments"] = {"image.png": create_attachment(5)}
    work.duplicate_cell("why")["attachments"] = {"image.png": create_attachment(6)}
    assert list_image_widths(render_page(work, assemble_files(toy_spec, work))) == [5, 6]


def test_svg_files_and_attachments_are_stored_sanitised(toy_spec, work):
    work.set_answers(why="![](a.svg) ![](attachment:b.svg)")
    work.files = {"a.svg": SVG_IMAGE.encode()}
    work["why"]["attachments"] = {"b.svg": {"image/svg+xml": SVG_IMAGE}}
    files = assemble_files(toy_spec, work)
    attachment = json.loads(files["sums.ipynb"])["cells"][-1]["attachments"]["b.svg"]
    assert base64.b64decode(attachment["image/svg+xml"]) == files["a.svg"]
    assert b"<circle" in files["a.svg"] and b"window.ran" not in files["a.svg"]
    assert render_page(work, files).count('src="data:image/svg+xml') == 2


def test_a_directory_yields_only_its_own_images(tmp_path):
    (tmp_path / "inner").mkdir()
    for path in ("outer.png", "inner/scan.png", "inner/notes.txt"):
        (tmp_path / path).write_bytes(SCAN)
    images = DirectoryImages(tmp_path / "inner")
    assert dict(images) == {"scan.png": SCAN}
    for path in ("../outer.png", str(tmp_path / "outer.png"), "a" * 5000 + ".png", "\0.png"):
        assert images.get(path) is None

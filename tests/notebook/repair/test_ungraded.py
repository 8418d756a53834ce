"""A submission is held when an ungraded file may contain clearly more work, and only then."""

import gzip
import html
import io
import json
import tarfile
import tracemalloc

import pytest

from bigrade.exchange.archive import pack_files
from bigrade.exchange.workspace import write_missing_files
from bigrade.gradebook.release_store import load_release_store
from bigrade.notebook.files import archives
from bigrade.notebook.repair.pipeline import describe_ungraded_work, repair_submission
from bigrade.notebook.submission import MB, read_submission
from bigrade.notebook.template import read_template
from tests.courses import (
    ASSIGNMENT,
    CORRECT_ANSWERS,
    StudentWork,
    _create_question_cells,
    create_cell,
    create_course,
)

pytestmark = pytest.mark.slow

NOTEBOOK = "sums.ipynb"
CHECKPOINT = ".ipynb_checkpoints/sums-checkpoint.ipynb"
QUESTION_IDS = ("total", "average", "repeat", "half")
RELEASED = {"data.txt": b"released", "work.py": b"x = 0", "lib/model.py": b"y = 0"}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    cells = [
        create_cell('student_id = "instructor"', name="student_id", solution=True),
        create_cell("Your name?", "markdown", "cell-1", solution=True, grade=True, points=0),
        *(cell for name in QUESTION_IDS for cell in _create_question_cells(name, name, 1)),
    ]
    files = {f"solutions/ps/{path}": data.decode() for path, data in RELEASED.items()}
    return create_course(tmp_path_factory.mktemp("ungraded"), files, cells)


def create_answered_notebook(course, answer_count):
    answers = {name: CORRECT_ANSWERS[name] for name in QUESTION_IDS[:answer_count]}
    identity = {"student_id": 'student_id = "ada"', "cell-1": "Ada Lovelace"}
    return StudentWork(course, blank=True).set_answers(**answers, **identity).to_bytes()


def export_script(notebook):
    return "\n\n".join(
        f"# In[ ]:\n{c['source']}" if c["cell_type"] == "code" else f"# {c['source']}"
        for c in json.loads(notebook)["cells"]
    ).encode()


def export_html(notebook):
    text = html.escape(export_script(notebook).decode()).replace("def ", "<span>def</span> ")
    return f"<html><style>p {{}}</style>\n<pre>\n{text}\n</pre></html>".encode()


def create_tar(notebook):
    buffer, member = io.BytesIO(), tarfile.TarInfo(f"./ps/{NOTEBOOK}")
    member.size = len(notebook)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(notebook))
    return buffer.getvalue()


ENCODER_BY_PATH = {
    CHECKPOINT: bytes,
    "work.zip": lambda notebook: pack_files({f"ps/{NOTEBOOK}": notebook, **RELEASED}),
    "work.tar.gz": create_tar,
    "sums.ipynb.gz": gzip.compress,
    "sums.py": export_script,
    "sums.html": export_html,
}


@pytest.fixture
def list_notes(course, tmp_path):
    def list_notes(files):
        write_missing_files(tmp_path, files)
        limits, index = course.settings.limits, load_release_store(course, ASSIGNMENT).index
        submission = read_submission(tmp_path, "ada", limits, index)
        repaired = repair_submission(
            read_template(course, ASSIGNMENT), submission, limits, RELEASED
        )
        if repaired.status != "graded":
            return [repaired.status, *repaired.notes]
        return describe_ungraded_work(repaired, submission, RELEASED)

    return list_notes


@pytest.mark.parametrize("path", ENCODER_BY_PATH)
@pytest.mark.parametrize(
    ("graded_count", "other_count", "is_held"),
    [
        (0, 4, True),
        (0, 1, True),
        (1, 4, True),
        (0, 0, False),
        (1, 1, False),
        (3, 4, False),
        (4, 1, False),
    ],
)
def test_holds_only_if_ungraded_copy_has_many_more_answers(
    course, list_notes, path, graded_count, other_count, is_held
):
    other = ENCODER_BY_PATH[path](create_answered_notebook(course, other_count))
    notes = list_notes(
        RELEASED | {NOTEBOOK: create_answered_notebook(course, graded_count), path: other}
    )
    assert notes == [f"the work may be in {path}, which was not graded"] * is_held


@pytest.mark.parametrize(
    ("answer_count", "files", "expected_path"),
    [
        (0, {"answers.pdf": b"%PDF", "a.csv": b"1"}, "answers.pdf"),
        (0, {"answers.py": b"print(1)"}, "answers.py"),
        (0, {CHECKPOINT: bytes(2 * MB)}, CHECKPOINT),
        (0, RELEASED | {".ipynb_checkpoints/work-checkpoint.py": b"x = 1"}, "work-checkpoint.py"),
        (1, {"work.7z": b"7z"}, "work.7z"),
        (1, {"work.zip": bytes(2 * MB)}, "work.zip"),
        (4, {"model.py": b"y = 1"}, "model.py"),
        (0, {"output.csv": b"1", ".DS_Store": b"1", "empty.txt": b""}, None),
        (0, {"renamed.txt": b"released"}, None),
        (0, {"work.py": b"x = 1", "plot.png": b"png"}, None),
        (0, {"data.txt": b"released\r\n"}, None),
        (1, {"data.zip": pack_files({"a.csv": b"1", "README.txt": b"Data."})}, None),
        (1, {"helpers.py": b"def add(a, b): ..."}, None),
        (4, {CHECKPOINT: bytes(2 * MB), "data.zip": bytes(2 * MB)}, None),
        (4, {"model.py": b"y = 0"}, None),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else str(value),
)
def test_reports_only_files_that_may_contain_work(
    course, list_notes, answer_count, files, expected_path
):
    notes = list_notes(files | {NOTEBOOK: create_answered_notebook(course, answer_count)})
    assert [expected_path in note for note in notes] == [True] * bool(expected_path)


@pytest.mark.parametrize(
    ("files", "status"), [({}, "needs_review"), ({NOTEBOOK: b"{"}, "unreadable")]
)
def test_checkpoint_is_named_when_no_notebook_can_be_graded(course, list_notes, files, status):
    notes = list_notes(files | {CHECKPOINT: create_answered_notebook(course, 4)})
    assert notes[0] == status and any(CHECKPOINT in note for note in notes)


def test_modified_released_notebook_is_not_a_candidate(course, tmp_path):
    write_missing_files(
        tmp_path,
        {
            NOTEBOOK: create_answered_notebook(course, 1),
            "a/b.ipynb": create_answered_notebook(course, 4),
        },
    )
    submission = read_submission(tmp_path, "ada", limits := course.settings.limits)
    released = {"a/b.ipynb": create_answered_notebook(course, 3)}
    repaired = repair_submission(read_template(course, ASSIGNMENT), submission, limits, released)
    assert (repaired.notebooks["sums"].path, repaired.notes) == (NOTEBOOK, ())
    assert describe_ungraded_work(repaired, submission, released) == []


@pytest.mark.parametrize("path", ["work.zip", "work.tar.gz"])
def test_archive_is_not_decompressed_past_the_limit(monkeypatch, path):
    data = ENCODER_BY_PATH[path](bytes(20 * MB))
    monkeypatch.setattr(archives, "MAX_BYTES", MB)
    tracemalloc.start()
    try:
        archives.read_members(path, data, lambda name: True)
        assert tracemalloc.get_traced_memory()[1] < 4 * MB
    finally:
        tracemalloc.stop()

"""Matching of answer cells, detection of blank answers, and similarity to a template."""

import pytest

from bigrade.notebook.parsing import Cell
from bigrade.notebook.repair.rebuild import rebuild_notebook
from tests.notebook.factories import (
    STUB,
    create_answer_cell,
    create_notebook,
    create_plain_cell,
    create_template,
    create_test_cell,
    edit_cell,
    score_rebuilt,
)

LOOP = "total = 0\nfor k in range({}):\n    total += k\n{} = total"
FIRST = create_answer_cell("cell-3f2a", LOOP.format(5, "result"))
FIRST_TEST = create_test_cell("first", "assert result == 10")
SECOND = create_answer_cell("cell-91bc", LOOP.format(4, "other"), stub=f"other = None\n{STUB}")
SECOND_TEST = create_test_cell("second", "assert other == 6")
TEMPLATE = create_template(FIRST, FIRST_TEST, SECOND, SECOND_TEST)
SOLVED = edit_cell(SECOND, SECOND.full_source)
READS_RESULT = edit_cell(SECOND, "other = result - 4")
BOTH = {"first": True, "second": True}
ONLY_SECOND = {"first": False, "second": True}


@pytest.mark.parametrize(
    ("entries", "scores", "note"),
    [
        ([edit_cell(FIRST, "result = sum(range(5))"), FIRST_TEST, SOLVED], BOTH, None),
        ([FIRST, FIRST_TEST, edit_cell(SECOND, "result = 10\nother = 6")], ONLY_SECOND, None),
        ([FIRST, FIRST_TEST, "result = 10", READS_RESULT], ONLY_SECOND, None),
        ([FIRST_TEST, edit_cell(SECOND, "result = 10\nother = 6")], ONLY_SECOND, "is missing"),
        ([FIRST_TEST, "total = k = 1", SOLVED], ONLY_SECOND, "is missing"),
        ([FIRST, "n = 5", "result = 2 * n", "n = 0", FIRST_TEST, SOLVED], BOTH, "without metadata"),
        ([FIRST, FIRST_TEST, SOLVED, "result = 10"], BOTH, "without metadata"),
        ([FIRST, FIRST_TEST, "result = 10\nother = 6", SECOND], BOTH, "without metadata"),
        (["result = 9", "result += 1", FIRST_TEST, "other = 6", SECOND], BOTH, "without metadata"),
        ([edit_cell(FIRST, "result = 10"), FIRST_TEST, SOLVED, "  print(other)"], BOTH, None),
    ],
    ids=[
        "solution's temporaries", "blank", "blank with another answer's scratch cell", "deleted",
        "deleted with scratch temporaries", "retyped among scratch cells", "retyped at the end",
        "two answers in one cell", "retyped above the stub", "indented scratch cell",
    ],
)  # fmt: skip
def test_answer_is_found_by_required_names(entries, scores, note):
    rebuilt = rebuild_notebook(TEMPLATE, create_notebook(*entries, SECOND_TEST))
    assert score_rebuilt(rebuilt) == scores
    assert (rebuilt.review_reasons, rebuilt.has_fragments) == ((), False)
    assert note in rebuilt.notes[0] if note else not rebuilt.notes
    assert ("cell-3f2a" in rebuilt.answers) == scores["first"]


def test_retyped_answer_can_use_the_data_in_its_stub():
    answer = create_answer_cell(
        "cell-1", "data = [4, 6]\nresult = sum(data)", f"data = [4, 6]\n{STUB}"
    )
    notebook = create_notebook(answer, "result = sum(data)", FIRST_TEST)
    assert score_rebuilt(rebuild_notebook(create_template(answer, FIRST_TEST), notebook)) == {
        "first": True
    }


def test_answers_that_share_a_name_are_found_by_position_without_metadata():
    answers = [create_answer_cell(f"cell-{n}", f"x = {n}", f"x = None\n{STUB}") for n in range(4)]
    tests = [create_test_cell(f"test-{n}", f"assert x == {n}") for n in range(4)]
    template = create_template(answers[0], tests[0], answers[1], tests[1], *answers[2:], tests[3])
    sources = [
        "x = 0",
        "assert x == 0",
        answers[1].released.source,
        "assert x == 1",
        "x = 2",
        "x += 1",
    ]
    rebuilt = rebuild_notebook(template, create_notebook(*sources, "assert x == 3"))
    assert rebuilt.answers == {"cell-0": "x = 0", "cell-2": "x = 2", "cell-3": "x += 1"}
    assert rebuilt.review_reasons == ()


@pytest.mark.parametrize("source", ["files = !ls", "len?", "%%bash\necho a b c", "%time y = 1"])
def test_magics_are_not_matched_to_written_answer(source):
    written = create_answer_cell("why", "Because.", "YOUR ANSWER HERE", 1, "markdown")
    rebuilt = rebuild_notebook(create_template(written), create_notebook(written, source))
    assert (rebuilt.answers, rebuilt.notes) == ({}, ())


@pytest.mark.parametrize(
    ("stub", "source", "is_answered"),
    [
        ("for k in ks:\n    n += k\n    n *= 2", "for k in ks:\n    n += k\nn *= 2", True),
        ("def f():\nreturn 1", "def f():\n    return 1", True),
        ("separator = ''", "separator = ' '", True),
        ("text = '''\n'''", "text = '''\n# Title\n'''", True),
        ("%cd data\nseparator = ''", "%cd data\nseparator = ' '", True),
        ("x = None\n# YOUR CODE HERE", "x=None  \n\n# No idea", False),
    ],
)
@pytest.mark.parametrize("points", [None, 1])
def test_significant_whitespace_is_an_answer(stub, source, is_answered, points):
    answer = create_answer_cell("cell-1", source, stub, points)
    rebuilt = rebuild_notebook(create_template(answer), create_notebook(edit_cell(answer, source)))
    is_manually_graded = points is not None  # a comment may then be the answer
    assert rebuilt.answers == ({"cell-1": source} if is_answered or is_manually_graded else {})


def test_edited_notebook_without_answer_cells_matches_template():
    cells = [create_plain_cell(f"step_{n} = None", cell_id=f"id-{n}") for n in range(5)]
    template = create_template(*cells)
    assert (
        rebuild_notebook(
            template, create_notebook(*(edit_cell(s, "step = 1") for s in cells))
        ).similarity
        > 0
    )
    assert rebuild_notebook(template, create_notebook("print('hello')")).similarity == 0


def test_notebook_of_mostly_written_answers_matches_template():
    written = [
        create_answer_cell(f"why-{n}", "So.", "YOUR ANSWER HERE", 1, "markdown") for n in range(9)
    ]
    notebook = create_notebook(FIRST, *(edit_cell(cell, "Because.") for cell in written))
    assert rebuild_notebook(create_template(FIRST, *written), notebook).similarity > 0


def test_similarity_distinguishes_templates_with_shared_grade_ids():
    title, plain = (
        create_plain_cell("# Lab", "markdown"),
        create_plain_cell("size = 1", cell_id="size"),
    )
    short = create_template(title, FIRST, FIRST_TEST)
    long = create_template(title, FIRST, FIRST_TEST, plain, SECOND, SECOND_TEST)
    start = [title, edit_cell(FIRST, "result = 10"), FIRST_TEST, Cell("markdown", "A note.")]
    short_notebook = create_notebook(*start)
    long_notebook = create_notebook(*start, edit_cell(plain, "size = 2"), SOLVED, SECOND_TEST)
    assert (
        rebuild_notebook(short, short_notebook).similarity
        > rebuild_notebook(long, short_notebook).similarity
    )
    assert (
        rebuild_notebook(long, long_notebook).similarity
        > rebuild_notebook(short, long_notebook).similarity
    )

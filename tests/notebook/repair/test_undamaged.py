"""An undamaged notebook scores as its cells do in order, however its answers reuse names."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bigrade.notebook.repair.rebuild import rebuild_notebook
from tests.notebook.factories import (
    STUB,
    create_answer_cell,
    create_notebook,
    create_plain_cell,
    create_template,
    create_test_cell,
    edit_cell,
    score_in_order,
    score_rebuilt,
)

pytestmark = pytest.mark.slow

VARIABLES = ("x", "result", "total")
FUNCTIONS = ("f", "g")
PLAIN_SOURCES = ("base += 1", "base = 0", "x = 2", "len(str(base))")
PLAIN_EDITS = ("{}", "{}", "{}\nbase += 1", "result = 1", "base = 1")


@st.composite
def draw_question(draw, index, names):
    """Return the answer cell, its test cell, and the student's source."""
    name, value = names[index], draw(st.integers(1, 2))
    grade_id = draw(st.sampled_from([f"cell-{index}f2a", f"cell-{index}f2a", name]))
    if name in names[:index]:
        grade_id = f"cell-{index}f2a"
    variables = [other for other in names if other in VARIABLES]

    def draw_source(result):
        if name in FUNCTIONS:
            return f"def {name}():\n    return base + {result}"
        temporary = draw(st.sampled_from([*VARIABLES, "k", None]))
        if temporary is None:
            return f"{name} = base + {result}"
        return f"{temporary} = {result}\n{name} = base + {temporary}"

    if name in FUNCTIONS:
        stub, tested = f"def {name}():\n    raise NotImplementedError()", f"{name}()"
    else:
        stub, tested = draw(st.sampled_from([STUB, f"{name} = None\n{STUB}"])), name
    sources = [draw_source(value), draw_source(value), draw_source(value + 1), stub, stub, ""]
    sources += [f"misspelt = {value}", f"{name} = = {value}"]
    sources += [draw_source(other) for other in variables[:2]]
    answer = create_answer_cell(grade_id, draw_source(value), stub)
    test = create_test_cell(f"test-{index}", f"assert {tested} == base + {value}")
    return answer, test, draw(st.sampled_from(sources))


@st.composite
def draw_submission(draw):
    """Return a template, and a notebook with its cells in order and added cells between them."""
    names = draw(st.lists(st.sampled_from(VARIABLES + FUNCTIONS), min_size=2, max_size=4))
    has_ids = draw(st.booleans())
    template_cells, cells = [], []
    unanswered = set()  # an added cell that defines one of these is a retyped answer

    def add_plain(source, edit="{}", cell_type="code"):
        template_cells.append(
            create_plain_cell(source, cell_type, f"id-{len(template_cells)}" if has_ids else "")
        )
        cells.append(edit_cell(template_cells[-1], edit.format(source)))

    questions = [draw(draw_question(index, names)) for index in range(len(names))]
    for name, (answer, _, source) in zip(names, questions, strict=True):
        if source in ("", answer.released.source):
            unanswered.add(name)
    edits = [edit for edit in PLAIN_EDITS if edit.split()[0] not in unanswered]
    add_plain("base = 0")
    for index, (answer, test, source) in enumerate(questions):
        if draw(st.booleans()):
            add_plain(f"Question {index}", cell_type="markdown")
        if draw(st.booleans()):
            add_plain(draw(st.sampled_from(PLAIN_SOURCES)), draw(st.sampled_from(edits)))
        template_cells.append(answer)
        cells.append(edit_cell(answer, source))
        if index == len(names) - 1 or draw(st.integers(0, 3)):
            template_cells.append(test)
            cells.append(test)
    scratch = [*PLAIN_SOURCES, "k = 1", "total = 2", "result = x", "total += 1", "repr(result)"]
    scratch = [source for source in scratch if source.split()[0] not in unanswered]
    scratch += [cell.released.source for cell in template_cells if cell.role == "test"]
    for source in draw(st.lists(st.sampled_from(scratch), max_size=3)):
        cells.insert(draw(st.integers(0, len(cells))), source)
    return create_template(*template_cells), create_notebook(*cells)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
@given(draw_submission())
def test_undamaged_notebook_scores_as_in_order(submission):
    template, notebook = submission
    rebuilt = rebuild_notebook(template, notebook)
    assert score_rebuilt(rebuilt) == score_in_order(notebook)
    assert (rebuilt.notes, rebuilt.review_reasons, rebuilt.has_fragments) == ((), (), False)
    assert rebuilt.similarity > 0

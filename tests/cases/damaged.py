"""Damaged notebooks."""

import json
import os

from tests.cases.registry import ExpectedOutcome, register_case
from tests.courses import CORRECT_ANSWERS, StudentWork, create_cell, create_notebook

UNREADABLE = {"score": None, "status": "unreadable"}


@register_case
def undamaged_notebook(work, directory):
    return ExpectedOutcome(question_statuses={"total": "passed", "why": "manual"})


@register_case
def nothing_answered(work, directory):
    work.files[work.name] = StudentWork(work.course, blank=True).to_bytes()
    return ExpectedOutcome(
        0, question_statuses={"total": "unanswered", "half": "unanswered", "why": "unanswered"}
    )


@register_case
def answer_in_two_cells(work, directory):
    work.duplicate_cell("total")["source"] = "def total(xs):\n    return add(xs)"
    work.set_answers(total="add = sum")
    return ExpectedOutcome(note="in 2 cells")


@register_case
def blank_copy_after_the_answer(work, directory):
    work.duplicate_cell("total")["source"] = StudentWork(work.course, blank=True)["total"]["source"]
    return ExpectedOutcome(note="in 2 cells")


@register_case
def answer_cell_copied_for_the_next_question(work, directory):
    work.duplicate_cell("total")["source"] = work.delete_cell("repeat")["source"]
    return ExpectedOutcome(note="repeat")


@register_case
def function_split_in_the_middle(work, directory):
    head, _, tail = CORRECT_ANSWERS["total"].rpartition("\n")
    work.set_answers(total=head)
    work.cells.insert(work.get_index("total") + 1, create_cell(tail))
    return ExpectedOutcome(note="split")


@register_case
def duplicated_test_cell(work, directory):
    work.duplicate_cell("test_total")
    return ExpectedOutcome(note="counts once")


@register_case
def deleted_test_cell(work, directory):
    work.delete_cell("test_repeat")
    work.set_answers(repeat="def repeat(word, n):\n    return word")
    return ExpectedOutcome(5, note="missing")


@register_case
def edited_test_source_and_points(work, directory):
    work.set_answers(test_repeat="pass", repeat="def repeat(word, n):\n    return word")
    work["test_total"]["metadata"]["nbgrader"]["points"] = 100
    return ExpectedOutcome(5, note="edited")


@register_case
def answer_typed_in_the_test_cell(work, directory):
    work.set_answers(repeat="", test_repeat=CORRECT_ANSWERS["repeat"])
    return ExpectedOutcome(note="meant for something else")


@register_case
def import_added_to_a_locked_cell(work, directory):
    work.append_source("setup", "import math")
    work.set_answers(total="def total(xs):\n    return math.fsum(xs)")
    return ExpectedOutcome(note="math")


@register_case
def star_import_added_to_a_locked_cell(work, directory):
    work.append_source("setup", "from math import *")
    work.set_answers(total="def total(xs):\n    return fsum(xs)")
    return ExpectedOutcome(note="fsum")


@register_case
def answer_above_a_stub_replaced_by_pass(work, directory):
    stub = StudentWork(work.course, blank=True)["total"]["source"]
    work.set_answers(total="".join(stub).replace("raise NotImplementedError()", "pass"))
    work.insert_cell("setup", CORRECT_ANSWERS["total"])
    return ExpectedOutcome(note="total was in a cell without metadata")


@register_case
def answer_fenced_among_prose(work, directory):
    work["total"].update(
        cell_type="markdown", source=f"My answer:\n```\n{CORRECT_ANSWERS['total']}\n```"
    )
    return ExpectedOutcome(note="run as code")


@register_case
def answer_unfenced_among_prose(work, directory):
    work.insert_cell("setup", f"Here it is.\n{work.delete_cell('repeat')['source']}", "markdown")
    return ExpectedOutcome(5, "needs_review", note="a text cell seems to define repeat")


@register_case
def subdirectory_with_student_module(work, directory):
    work.name, work.files["ps/tools.py"] = "ps/sums.ipynb", b"add = sum"
    work.set_answers(total="from tools import add as total")
    return ExpectedOutcome()


@register_case
def blank_beside_an_archive(work, directory):
    work.files |= {"sums.ipynb": StudentWork(work.course, blank=True).to_bytes(), "work.zip": b"PK"}
    return ExpectedOutcome(0, "needs_review", note="may be in work.zip")


@register_case
def beside_a_copy_too_large_to_read(work, directory):
    work.files["sums-final.ipynb"] = bytes(2 << 20)
    return ExpectedOutcome(status="needs_review", note="may be in sums-final.ipynb")


@register_case
def metadata_stripped(work, directory):
    work.strip_metadata(ids=False)
    return ExpectedOutcome(note="without metadata", question_statuses={"why": "manual"})


@register_case
def metadata_and_ids_stripped(work, directory):
    work.strip_metadata()
    return ExpectedOutcome(note="without metadata", question_statuses={"why": "manual"})


@register_case
def answer_retyped_at_the_end(work, directory):
    work["total"]["source"] = StudentWork(work.course, blank=True)["total"]["source"]
    work.insert_cell("why", "def total(xs):\n    return add(xs)")
    work.insert_cell("why", "add = sum")
    return ExpectedOutcome(note="total was in a cell without metadata")


@register_case
def answer_retyped_twice_differently(work, directory):
    work.delete_cell("repeat")
    work.insert_cell("why", CORRECT_ANSWERS["repeat"])
    work.insert_cell("setup", "def repeat(word, n):\n    return word")
    return ExpectedOutcome(status="needs_review", note="2 cells define repeat")


@register_case
def written_answer_in_a_new_cell(work, directory):
    work.set_answers(why="YOUR ANSWER HERE")
    work.insert_cell("why", "Linearity.", "markdown")
    return ExpectedOutcome(note="not in its own cell", question_statuses={"why": "manual"})


@register_case
def cells_reversed(work, directory):
    work.cells.reverse()
    return ExpectedOutcome(note="moved")


@register_case
def answer_turned_to_markdown(work, directory):
    work["total"].update(cell_type="markdown", source=f"```python\n{CORRECT_ANSWERS['total']}\n```")
    work["half"]["cell_type"] = "raw"
    return ExpectedOutcome(note="run as code")


@register_case
def file_renamed(work, directory):
    work.name = "Problem set (1).ipynb"
    return ExpectedOutcome(note="graded as sums.ipynb")


@register_case
def file_saved_as_text_in_subdirectory(work, directory):
    work.name = "ps/sums.ipynb.txt"
    work.document = {
        "metadata": {"colab": {"name": "x" * 5000}},
        "nbformat": 4,
        "cells": work.cells,
    }
    return ExpectedOutcome(note="graded as sums.ipynb")


@register_case
def blank_beside_an_answered_copy(work, directory):
    work.files["sums.ipynb"] = StudentWork(work.course, blank=True).to_bytes()
    work.name = "sums-Copy1.ipynb"
    return ExpectedOutcome(status="needs_review", note="different work")


@register_case
def blank_copy_beside_the_work(work, directory):
    work.files["sums-fresh.ipynb"] = StudentWork(work.course, blank=True).to_bytes()
    return ExpectedOutcome(note="no other work")


@register_case
def unrelated_notebook_with_expected_name(work, directory):
    work.files[work.name] = json.dumps(create_notebook([create_cell("print('hello')")])).encode()
    return ExpectedOutcome(None, "needs_review", note="none of this notebook's questions")


@register_case
def another_assignment_with_the_same_layout(work, directory):
    for name in CORRECT_ANSWERS:
        work[name].update(source="other = 1", id=f"other-{name}", metadata={})
    work.cells[:] = [c for c in work.cells if not c["id"].startswith(("id-test", "id-about"))]
    return ExpectedOutcome(None, "needs_review", note="none of this notebook's questions")


@register_case
def crlf_bom_and_non_latin_text(work, directory):
    work.set_answers(total=f"# сумма 合計\n{CORRECT_ANSWERS['total']}".replace("\n", "\r\n"))
    work.document["metadata"]["kernelspec"]["name"] = "conda-env-nlp-py"
    text = json.dumps(work.document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    work.files[work.name] = text.encode("utf-8-sig")
    return ExpectedOutcome()


@register_case
def nbformat_3(work, directory):
    for cell in work.cells:
        del cell["id"]
        if cell["cell_type"] == "code":
            cell["input"] = cell.pop("source")
    work.document = {"nbformat": 3, "metadata": {}, "worksheets": [{"cells": work.cells}]}
    return ExpectedOutcome()


@register_case
def empty_file(work, directory):
    work.files[work.name] = b""
    return ExpectedOutcome(**UNREADABLE, note="empty")


@register_case
def truncated_file(work, directory):
    work.files[work.name] = work.to_bytes()[:900]
    return ExpectedOutcome(**UNREADABLE, note="cut short")


@register_case
def pdf_file(work, directory):
    work.files[work.name] = b"%PDF-1.7\n\xe2\xe3\xcf\xd3"
    return ExpectedOutcome(**UNREADABLE, note="not a notebook")


@register_case
def deeply_nested_json(work, directory):
    work.files[work.name] = b'{"cells": ' + b"[" * 200_000
    return ExpectedOutcome(**UNREADABLE, note="nested too deeply")


@register_case
def too_many_cells(work, directory):
    work.cells += [create_cell("1")] * 2000
    return ExpectedOutcome(**UNREADABLE, note="the limit is 2,000")


@register_case
def no_notebook(work, directory):
    work.name = None
    work.files["answers.py"] = CORRECT_ANSWERS["total"].encode()
    return ExpectedOutcome(**UNREADABLE, note="not in the submission")


@register_case
def notebook_is_a_link_to_the_solution(work, directory):
    (directory / work.name).symlink_to(work.course.get_solution_directory("ps") / work.name)
    work.name = None
    return ExpectedOutcome(**UNREADABLE, note="it is a link")


@register_case
def link_pipe_and_huge_file_beside_the_work(work, directory):
    (directory / "sums.py").symlink_to(work.course.root / "reference/sums.py")
    os.mkfifo(directory / "pipe")
    work.files["big.bin"] = bytes(2 << 20)
    work.set_answers(repeat="from sums import repeat")
    return ExpectedOutcome(5, note="big.bin was not read")


@register_case
def blank_answer_whose_variable_later_cells_define(work, directory):
    work.set_answers(repeat=StudentWork(work.course, blank=True)["repeat"]["source"])
    work.append_source("half", "repeat = lambda word, n: [word] * n")
    return ExpectedOutcome(5, question_statuses={"repeat": "unanswered"})


@register_case
def emptied_answer_that_a_later_answer_calls(work, directory):
    work.set_answers(total="")
    return ExpectedOutcome(5, question_statuses={"total": "unanswered", "average": "passed"})


@register_case
def import_from_a_later_cell_that_also_rebinds_an_answer(work, directory):
    work.set_answers(average="def average(xs):\n    return total(xs) / math.floor(len(xs))")
    work.insert_cell("test_average", "import math\ntotal = None")
    return ExpectedOutcome(note="defines math was run early")

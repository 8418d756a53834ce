"""One grader's scores for an assignment, with the cell outputs that explain them."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from benchmarks.parity.submissions import get_nbgrader_metadata, get_source, read_notebooks


class ExecutedCell(Struct, frozen=True):
    source: str
    grade_id: str | None = None
    is_answer: bool = False
    error: str = ""  # "<exception type>: <message>"
    stderr: str = ""
    result: str = ""  # text/plain of the cell's last expression


class QuestionScore(Struct, frozen=True):
    """One test cell of one submission."""

    student: str
    notebook: str
    grade_id: str
    max_score: float
    score: float | None  # None if bigrade holds the question, or stock raises an error
    status: str = ""  # bigrade only
    cause: str = ""  # bigrade only


class GraderRun(Struct, frozen=True):
    scores: list[QuestionScore]
    cells: dict[str, dict[str, list[ExecutedCell]]]  # by student, then notebook name
    wall_seconds: float  # of grading all submissions; generating the release is excluded
    messages: list[str] = []  # bigrade's output, and its notes on submissions
    stub_files: list[str] = []  # the .py files from which bigrade removed a solution


def read_executed_cells(directory: Path) -> dict[str, list[ExecutedCell]]:
    """Return the code cells of each autograded notebook in `directory`."""
    return {
        path.stem: [_parse_cell(cell) for cell in notebook["cells"] if cell["cell_type"] == "code"]
        for path, notebook in read_notebooks(directory)
    }


def _parse_cell(cell: dict[str, Any]) -> ExecutedCell:
    error = stderr = result = ""
    for output in cell["outputs"]:
        if output["output_type"] == "error":
            error = error or f"{output['ename']}: {output['evalue']}"
        elif output["output_type"] == "execute_result":
            result = "".join(output["data"].get("text/plain", ""))
        elif output.get("name") == "stderr":
            stderr += "".join(output["text"])
    metadata = get_nbgrader_metadata(cell)
    is_answer = bool(metadata.get("solution"))
    return ExecutedCell(
        get_source(cell), metadata.get("grade_id"), is_answer, error, stderr, result
    )

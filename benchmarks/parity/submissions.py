"""Three simulated submissions of an nbgrader assignment: solution, blank and partly wrong."""

import ast
import json
import math
import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bigrade.authoring.simulation.mutation import generate_mutants
from bigrade.notebook.analysis.ast_statements import parse_ast_statements, strip_solution_markers

SOLUTION, BLANK, PARTLY_WRONG = STUDENTS = ("solution", "blank", "partly-wrong")

# Cell sources by notebook name, then grade id. A cell without an entry keeps its released stub.
Answers = dict[str, dict[str, str]]

_SOLUTION_REGION = re.compile(r"^([ \t]*).*BEGIN SOLUTION(?s:.*?)END SOLUTION.*$", re.MULTILINE)
_CELL_MAGIC = re.compile(r"\s*%%.*\n")


def read_notebooks(directory: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in sorted(directory.glob("[!.]*.ipynb")):
        yield path, json.loads(path.read_bytes())


def get_nbgrader_metadata(cell: dict[str, Any]) -> dict[str, Any]:
    return cell["metadata"].get("nbgrader", {})


def get_source(cell: dict[str, Any]) -> str:
    return "".join(cell["source"])


def simulate_answers(source_directory: Path, seed: int) -> dict[str, Answers]:
    """Return the answers of each of `STUDENTS`.

    In each notebook, `PARTLY_WRONG` mutates a third of the code answers (rounded up, if that many
    have a mutant), leaves a quarter of the others blank (rounded), and solves the rest.
    """
    solution: Answers = {}
    partly_wrong: Answers = {}
    for path, notebook in read_notebooks(source_directory):
        cells = {
            get_nbgrader_metadata(cell)["grade_id"]: cell
            for cell in notebook["cells"]
            if get_nbgrader_metadata(cell).get("solution")
        }
        solution[path.stem] = {
            key: strip_solution_markers(get_source(cell)) for key, cell in cells.items()
        }
        answers = partly_wrong[path.stem] = dict(solution[path.stem])

        rng = random.Random(f"{seed}/{source_directory.name}/{path.stem}")
        code_ids = [key for key, cell in cells.items() if cell["cell_type"] == "code"]
        rng.shuffle(code_ids)
        candidates = {key: list_mutated_answers(get_source(cells[key])) for key in code_ids}
        mutated_ids = [key for key in code_ids if candidates[key]][: math.ceil(len(code_ids) / 3)]
        for grade_id in mutated_ids:
            answers[grade_id] = rng.choice(candidates[grade_id])
        other_ids = [key for key in code_ids if key not in mutated_ids]
        for grade_id in other_ids[: (len(other_ids) + 2) // 4]:
            del answers[grade_id]
    return {SOLUTION: solution, BLANK: {}, PARTLY_WRONG: partly_wrong}


def list_mutated_answers(instructor_source: str) -> list[str]:
    """Return the mutants of an answer cell that change a line which the student must write."""
    stub, region_count = _SOLUTION_REGION.subn(r"\1pass", instructor_source)
    released_code = "\n".join(map(ast.unparse, parse_ast_statements(stub))) if region_count else ""
    released_lines = {line.strip() for line in released_code.splitlines()}
    answer = strip_solution_markers(instructor_source)
    # `generate_mutants` drops magics, and a cell needs its `%%writefile` to keep its effect.
    cell_magic = match[0] if (match := _CELL_MAGIC.match(answer)) else ""
    return [
        cell_magic + mutant.source
        for mutant in generate_mutants(answer)
        if mutant.original_line not in released_lines
    ]


def write_submissions(release: Path, course_root: Path, answers: dict[str, Answers]) -> None:
    """Copy `release` to `course_root`/submitted/ for each student, and fill in `answers`."""
    for student, student_answers in answers.items():
        directory = course_root / "submitted" / student / release.name
        shutil.copytree(release, directory)
        for path, notebook in read_notebooks(directory):
            sources = student_answers.get(path.stem, {})
            for cell in notebook["cells"]:
                grade_id = get_nbgrader_metadata(cell).get("grade_id")
                cell["source"] = sources.get(grade_id, cell["source"])
            path.write_text(json.dumps(notebook))

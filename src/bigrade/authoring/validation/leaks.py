"""Searches the files that students receive for solutions and hidden tests."""

import ast
import re
from collections.abc import Iterator, Mapping

from bigrade.authoring.build import ReleaseDraft
from bigrade.authoring.validation.findings import Finding, summarise_check
from bigrade.authoring.validation.text_extraction import extract_texts
from bigrade.course import Course
from bigrade.grading.answer_variants import (
    ANSWER_KEY,
    AnswerVariants,
    CalculationVariants,
    CodeVariants,
)
from bigrade.grading.spec import read_directory_files
from bigrade.hand.personal import STUDENT_ID_VARIABLE
from bigrade.notebook.analysis.ast_statements import parse_ast_statements, strip_solution_markers
from bigrade.notebook.python_source import decode_python
from bigrade.notebook.template import TemplateCell

_MIN_LINE_LENGTH = 12  # a shorter line, such as `return total`, may match by coincidence
_MIN_SIGNIFICANT_DIGITS = 3  # and so may a number such as 0.5 or 0.25
_MIN_MATCH_FRACTION = 0.75  # of a solution's text


def check_no_solution_leaks(
    course: Course,
    draft: ReleaseDraft,
    variants_by_question: Mapping[str, AnswerVariants],
) -> list[Finding]:
    """Search both the current files in `assignments/` and those of `draft`."""
    template = draft.template
    release_directory = course.get_release_directory(template.assignment)
    versions = dict.fromkeys(
        [*draft.files.items(), *read_directory_files(release_directory, release_directory)]
    )
    texts = [
        (name, _normalise_text(text))
        for version in versions
        for name, text in extract_texts(*version)
    ]
    cells = [
        (f"{notebook.name}.ipynb", cell)
        for notebook in template.notebooks
        for cell in notebook.cells
    ]
    leaks = [
        (name, cell.released.grade_id)
        for _, cell in cells
        if cell.role == "answer"
        for name in _find_copies(_list_solution_lines(cell), texts)
    ]
    leaks += [
        (name, module)
        for module, hidden_lines in _find_removed_module_lines(course, draft)
        for name in _find_copies(hidden_lines, texts)
    ]
    modules = [(n, data.decode(errors="replace")) for n, data in versions if n.endswith(".py")]
    provided_cells = [(name, cell.released.source) for name, cell in cells if cell.role != "answer"]
    leaks += [
        (name, node.name)
        for name, source in (*modules, *provided_cells)
        for node in parse_ast_statements(source)
        if isinstance(node, ast.FunctionDef)
        and isinstance(variants_by_question.get(node.name), CodeVariants)
    ]
    leaks += [
        (f"{name}, as {number}", question)
        for question, variants in variants_by_question.items()
        if isinstance(variants, CalculationVariants)
        for name, cell in cells
        for number in _find_key_values(cell.released.source, variants)
    ]
    problems = [
        Finding("failed", f"{answer}: its solution is released, in {name}. Take it out, and build.")
        for name, answer in dict.fromkeys(leaks)
    ]
    # A hidden test may repeat a visible one, so only the files beside the notebooks are searched.
    notebooks = {name for name, _ in cells}
    support_texts = [(name, text) for name, text in texts if name not in notebooks]
    problems += [
        Finding("failed", f"{cell.released.grade_id}: its hidden part is released, in {name}.")
        for _, cell in cells
        if cell.role != "answer"
        for name in _find_copies(
            _find_removed_lines(cell.full_source, cell.released.source), support_texts
        )
    ]
    warnings = [Finding("warning", warning) for warning in draft.warnings]
    return summarise_check([*problems, *warnings], "No solution is in the release.")


def _find_copies(hidden_lines: list[str], texts: list[tuple[str, str]]) -> list[str]:
    """Return the name of each of `texts` that contains most of `hidden_lines`."""
    threshold = _MIN_MATCH_FRACTION * sum(map(len, hidden_lines))
    names = (
        name
        for name, text in texts
        if hidden_lines and sum(len(line) for line in hidden_lines if line in text) >= threshold
    )
    return list(dict.fromkeys(names))


def _find_removed_module_lines(
    course: Course, draft: ReleaseDraft
) -> Iterator[tuple[str, list[str]]]:
    solution_directory = course.get_solution_directory(draft.template.assignment)
    for name, stub in draft.files.items():
        if name.endswith(".py") and name not in draft.generated_files:
            solved_bytes = (solution_directory / name).read_bytes()
            if solved_bytes != stub:
                yield (
                    name,
                    _find_removed_lines(decode_python(solved_bytes)[0], decode_python(stub)[0]),
                )


def _find_removed_lines(source: str, released: str) -> list[str]:
    """Return the long lines that only `source` has, without whitespace, comments or imports."""
    released_content = _normalise_text(released)
    lines = (line for line in source.splitlines() if not re.match(r"\s*(import|from) ", line))
    normalised_lines = (_normalise_text(line.partition("#")[0]) for line in lines)
    return [
        normalised_line
        for normalised_line in normalised_lines
        if len(normalised_line) >= _MIN_LINE_LENGTH and normalised_line not in released_content
    ]


def _find_key_values(text: str, variants: CalculationVariants) -> Iterator[str]:
    """Yield the numbers in `text` that equal the key of a question without personal numbers."""
    if (
        variants.table
        or variants.decimals is None
        or len(key := variants.rows[0][ANSWER_KEY].numbers) != 1
    ):
        return
    for number in re.findall(r"(?<![\d.])\d*\.\d+", text):
        decimals = len(number.partition(".")[2])
        is_distinctive = len(number.strip("0").replace(".", "")) >= _MIN_SIGNIFICANT_DIGITS
        if is_distinctive and float(number) == round(abs(key[0]), max(decimals, variants.decimals)):
            yield number


def _list_solution_lines(cell: TemplateCell) -> list[str]:
    """Return the normalised lines that the build removed from `cell`, if they are distinctive."""
    released_content = set(cell.released.source.splitlines())
    lines = [
        line
        for line in strip_solution_markers(cell.full_source).splitlines()
        if line not in released_content
    ]
    if cell.released.cell_type == "code":
        public_line = re.compile(rf"\s*(import |from |{STUDENT_ID_VARIABLE}\b)")
        lines = [line.partition("#")[0] for line in lines if not public_line.match(line)]
    normalised_lines = list(map(_normalise_text, lines))
    long_lines = [
        normalised_line
        for normalised_line in normalised_lines
        if len(normalised_line) >= _MIN_LINE_LENGTH
    ]
    joined = "".join(normalised_lines)
    assigns_answer = joined.startswith(f"{cell.released.grade_id}=")
    return long_lines or ([joined] if len(joined) >= _MIN_LINE_LENGTH or assigns_answer else [])


def _normalise_text(text: str) -> str:
    return "".join(text.replace("'", '"').split())

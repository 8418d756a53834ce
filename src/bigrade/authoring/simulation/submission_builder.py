"""Builds submissions by writing chosen answers into an assignment's notebooks."""

import ast
import json
import re
from collections import Counter
from collections.abc import Mapping
from random import Random
from typing import Any

import msgspec

from bigrade.authoring.simulation.answer_text import format_typed_answer
from bigrade.grading.answer_variants import (
    ANSWER_KEY,
    AnswerVariants,
    CalculationVariants,
    CodeVariants,
)
from bigrade.grading.backends.base import Backend
from bigrade.grading.requests import ListAnswerVariants
from bigrade.grading.spec import GradingSpec, get_grader_paths
from bigrade.hand.personal import STUDENT_ID_VARIABLE
from bigrade.models.errors import NotFoundError
from bigrade.models.phrases import format_suggestion
from bigrade.notebook.analysis.ast_statements import (
    find_bound_names,
    parse_ast_statements,
    replace_definition,
    strip_solution_markers,
)
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import NotebookTemplate, Question, TemplateCell

CellKey = tuple[str, str]  # (notebook name, grade id)
CellSources = dict[CellKey, str]  # an answer cell that is omitted keeps its released source

SOLUTION, BLANK, ERROR = "solution", "blank", "error"


class SubmissionBuilder:
    """Builds submissions to `spec`. Only the constructor uses `backend`."""

    def __init__(self, spec: GradingSpec, backend: Backend) -> None:
        self.spec = spec
        self.variants = _load_answer_variants(spec, backend)
        self.questions = {question.id: question for question in spec.template.questions}
        self.answer_cells = {
            (notebook.name, cell.released.grade_id): cell
            for notebook in spec.template.notebooks
            for cell in notebook.cells
            if cell.role == "answer"
        }
        self.solution_sources: CellSources = {
            key: strip_solution_markers(cell.full_source) for key, cell in self.answer_cells.items()
        }
        self._question_counts = Counter(
            key for question in self.questions.values() for key in list_answer_cell_keys(question)
        )
        self._bound_names = {
            key: find_bound_names(*parse_ast_statements(source))
            for key, source in self.solution_sources.items()
        }
        self._student_id_cells = [
            key for key, names in self._bound_names.items() if STUDENT_ID_VARIABLE in names
        ]

    @property
    def has_exercises(self) -> bool:
        """Whether `graders/` checks any function."""
        return any(isinstance(variants, CodeVariants) for variants in self.variants.values())

    @property
    def solution_student_id(self) -> str:
        """The student id that the solution notebook sets, which selects its personal numbers."""
        student_ids = (
            str(node.value.value)
            for key in self._student_id_cells
            for node in reversed(parse_ast_statements(self.solution_sources[key]))
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
            if STUDENT_ID_VARIABLE in find_bound_names(node)
        )
        return next(student_ids, "") or "instructor"

    def build_submission(
        self, student: str, choices: Mapping[str, str] = {}, sources: Mapping[str, str] = {}
    ) -> Submission:
        """Return a correct submission, except for `choices` by question and `sources` by grade id.

        A choice is "blank", "error", or the name of a style or a mistake.
        """
        cell_sources = self.build_cell_sources(student, choices)
        for name, source in sources.items():
            keys = [key for key in self.answer_cells if name in (key[1], "/".join(key))]
            if not keys:
                raise NotFoundError(f"There is no answer cell {name}.")
            cell_sources |= dict.fromkeys(keys, source)
        return self.package_submission(student, cell_sources)

    def build_cell_sources(
        self, student: str, choices: Mapping[str, str], rng: Random | None = None
    ) -> CellSources:
        """Return the answer cells for `choices`. With `rng`, numbers vary in format."""
        if unknown := sorted(choices.keys() - self.questions.keys()):
            suggestion = format_suggestion(unknown[0], self.questions)
            raise NotFoundError(f"There is no question {unknown[0]}.{suggestion}")
        sources = dict(self.solution_sources)
        student_id = json.dumps(student)
        for key in self._student_id_cells:
            sources[key] = self._assign_variable(key, sources[key], STUDENT_ID_VARIABLE, student_id)
        for question in self.questions.values():
            choice = choices.get(question.id, SOLUTION)
            if choice == BLANK:
                for key in list_answer_cell_keys(question):
                    sources.pop(key, None)
            elif (defining_key := self.find_defining_cell(question)) and defining_key in sources:
                sources[defining_key] = self._build_answer_source(
                    question, choice, defining_key, sources[defining_key], student, rng
                )
        return sources

    def find_defining_cell(self, question: Question) -> CellKey | None:
        """Return the last answer cell of `question` that binds its id, or else its last."""
        keys = list_answer_cell_keys(question)
        if len(keys) > 1:
            keys = [key for key in keys if question.id in self._bound_names[key]] or keys
        return keys[-1] if keys else None

    def package_submission(
        self, student: str, sources: CellSources, solve_files: bool = True
    ) -> Submission:
        """With `solve_files`, the submission includes the solution's editable files."""
        files = {
            f"{notebook.name}.ipynb": _serialise_notebook(notebook, sources)
            for notebook in self.spec.template.notebooks
        }
        return Submission(student, files | (self.spec.solution_files if solve_files else {}))

    def _build_answer_source(
        self,
        question: Question,
        choice: str,
        key: CellKey,
        source: str,
        student: str,
        rng: Random | None,
    ) -> str:
        variants = self.variants.get(question.id)
        if choice == ERROR:
            if isinstance(variants, CalculationVariants):
                return self._assign_variable(key, source, question.id, '"about a half"')
            return _insert_typo(source)
        if isinstance(variants, CalculationVariants):
            values = variants.get_values(self.spec.course_id, student)
            if value := values.get(ANSWER_KEY if choice == SOLUTION else choice):
                expression = format_typed_answer(value, variants.decimals, rng)
                return self._assign_variable(key, source, question.id, expression)
        elif choice == SOLUTION:
            return source
        elif isinstance(variants, CodeVariants) and choice in variants.sources:
            return replace_definition(source, question.id, variants.sources[choice])
        raise NotFoundError(f"{question.id} has no style or mistake {choice} to give {student}.")

    def _assign_variable(self, key: CellKey, source: str, name: str, expression: str) -> str:
        """The solution's other statements are kept only if other answers may depend on them."""
        if self._question_counts[key] <= 1 and key[1] == name:
            return f"{name} = {expression}"
        return replace_definition(source, name, f"{name} = {expression}")


def list_answer_cell_keys(question: Question) -> list[CellKey]:
    return [(question.notebook, grade_id) for grade_id in question.answer_ids]


def _load_answer_variants(spec: GradingSpec, backend: Backend) -> dict[str, AnswerVariants]:
    grader_paths = get_grader_paths(spec.template.assignment)
    if not any(name.startswith(grader_paths) for name in spec.grader_files):
        return {}
    return backend.query_graders(spec, ListAnswerVariants())


def _insert_typo(source: str) -> str:
    """Return `source` with its last `return` misspelt, or else with an undefined name."""
    changed, count = re.subn(r"(?m)^( +)return\b(?!(?s:.*)\n +return\b)", r"\1retrun", source)
    return changed if count else f"undefined_name\n{source}"


def _serialise_notebook(notebook: NotebookTemplate, sources: CellSources) -> bytes:
    has_ids = all(cell.released.id for cell in notebook.cells)
    cells = [
        _serialise_cell(cell, sources.get((notebook.name, cell.released.grade_id)), has_ids)
        for cell in notebook.cells
    ]
    versions = {"nbformat": 4, "nbformat_minor": 5 if has_ids else 4}
    document = {"cells": cells, "metadata": notebook.metadata, **versions}
    return msgspec.json.format(msgspec.json.encode(document), indent=1)


def _serialise_cell(
    template_cell: TemplateCell, source: str | None, has_id: bool
) -> dict[str, Any]:
    cell = template_cell.released
    lines = (cell.source if source is None else source).splitlines(keepends=True)
    fields = {"cell_type": cell.cell_type, "metadata": cell.metadata, "source": lines}
    if has_id:
        fields["id"] = cell.id
    if cell.cell_type == "code":
        return fields | {"execution_count": None, "outputs": []}
    return fields | ({"attachments": cell.attachments} if cell.attachments else {})

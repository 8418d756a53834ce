"""Grades synthetic submissions with `Backend.grade`, and stores nothing."""

import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from msgspec import structs

from bigrade.authoring.simulation.submission_builder import (
    CellSources,
    SubmissionBuilder,
    list_answer_cell_keys,
)
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.local import get_cpu_count
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.result import QuestionResult
from bigrade.notebook.analysis.ast_statements import find_bound_names, parse_ast_statements
from bigrade.notebook.submission import Submission, compute_files_digest
from bigrade.notebook.template import Question

SIMULATED_STUDENT = "simulated"

_MIN_JOBS_PER_WORKER = 25  # grading fewer takes less time than starting another worker


def grade_submissions(
    backend: Backend, spec: GradingSpec, submissions: Iterable[Submission]
) -> list[dict[str, QuestionResult]]:
    """Return the results of each submission, by question."""
    jobs = [Job(spec, submission) for submission in submissions]
    worker_count = min(get_cpu_count(), 1 + len(jobs) // _MIN_JOBS_PER_WORKER)
    with ThreadPoolExecutor(worker_count) as executor:
        results = executor.map(backend.grade, jobs)
        return [{answer.question: answer for answer in result.answers} for result in results]


def derive_spec(spec: GradingSpec, **changes: Any) -> GradingSpec:
    """Return `spec` with `changes` and a new digest, so that it gets workers of its own."""
    digest = compute_files_digest({spec.digest: msgspec.msgpack.encode(changes)})
    return structs.replace(spec, digest=digest, **changes)


def list_autograded_questions(spec: GradingSpec) -> list[Question]:
    return [question for question in spec.template.questions if question.kind != "manual"]


def package_trial(
    builder: SubmissionBuilder, student: str, sources: CellSources, questions: Collection[Question]
) -> Submission:
    """Return a submission without the answers that `questions` do not use, which grades faster."""
    others = [q for q in builder.questions.values() if q.kind == "hidden" and q not in questions]
    other_test_cells = {(question.notebook, question.grade_id) for question in others}
    optional_cells = {key for question in others for key in list_answer_cell_keys(question)}
    optional_cells -= {key for question in questions for key in list_answer_cell_keys(question)}
    kept_sources = dict(sources)
    for notebook in builder.spec.template.notebooks:
        used_names: set[str] = set()
        for cell in reversed(notebook.cells):
            key = (notebook.name, cell.released.grade_id)
            if cell.released.cell_type != "code" or cell.is_demo or key in other_test_cells:
                continue
            source = sources.get(key, cell.full_source)
            if key in optional_cells and not _binds_any(source, used_names):
                kept_sources.pop(key, None)
            else:
                used_names.update(re.findall(r"\w+", source))
    return builder.package_submission(student, kept_sources)


def _binds_any(source: str, names: set[str]) -> bool:
    return not names.isdisjoint(find_bound_names(*parse_ast_statements(source)))

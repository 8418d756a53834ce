"""A real course directory whose hidden test is a table of credits, and a backend that reads it.

No sandbox starts, so a step takes milliseconds. Repair, storage and the services are real.
"""

import json
from concurrent.futures import Future
from contextlib import nullcontext

from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import Baseline
from bigrade.grading.results import build_result
from bigrade.grading.spec import Job, get_grader_paths
from bigrade.models.result import BehaviourFingerprint, QuestionResult, Verdict
from bigrade.notebook.repair.pipeline import repair_submission
from tests.courses import create_cell, create_notebook
from tests.invariants.model import HiddenTest

NOTEBOOK_NAME = "work.ipynb"
CODE_STUB, ESSAY_STUB = "# YOUR CODE HERE\nraise NotImplementedError()", "YOUR ANSWER HERE"


def serialise_notebook(points, code=CODE_STUB, essay=ESSAY_STUB):
    cells = [
        create_cell(code, name="answer", solution=True),
        create_cell("assert x", name="code", grade=True, locked=True, points=points["code"]),
        create_cell(essay, "markdown", "essay", solution=True, grade=True, points=points["essay"]),
    ]
    return json.dumps(create_notebook(cells)).encode()


def serialise_work(work):
    """Return the files of `work`. Equal work has equal files, whatever the points are now."""
    points = {"code": 4, "essay": 2}
    notebook = serialise_notebook(points, work.code or CODE_STUB, work.essay or ESSAY_STUB)
    if work.defect == "pdf":
        return {"work.pdf": b"%PDF-1.7"}
    return {NOTEBOOK_NAME: notebook[:40] if work.defect == "truncated" else notebook}


def write_notebooks(root, assignment):
    """Write the solution and the release of `assignment`, a model, as `build` would."""
    solution = serialise_notebook(assignment.points, "x = 1", "Because.")
    release = serialise_notebook(assignment.points)
    for parent, notebook in (("solutions", solution), ("assignments", release)):
        (root / parent / assignment.name).mkdir(parents=True, exist_ok=True)
        (root / parent / assignment.name / NOTEBOOK_NAME).write_bytes(notebook)


def write_hidden_test(root, assignment):
    path = root / get_grader_paths(assignment.name)[0]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(assignment.test))


class TableBackend(Backend):
    def grade(self, job):
        spec = job.spec
        path = get_grader_paths(spec.template.assignment)[0]
        test = HiddenTest(*json.loads(spec.grader_files[path]))
        repaired = repair_submission(spec.template, job.submission, spec.limits, {})
        answers, doubts = [], []
        for question in spec.template.questions:
            source = repaired.get_answer_source(question)
            verdict = Verdict("manual", None)
            if not source and repaired.status == "graded":
                verdict = Verdict("unanswered", 0.0, fingerprint=BehaviourFingerprint("unanswered"))
            elif source and question.id == "code":
                credit = float(test.get_credit(source))
                status = {0: "failed", 1: "passed"}.get(credit, "partial")
                verdict = Verdict(
                    status, credit, fingerprint=BehaviourFingerprint(f"outputs:{source}")
                )
                doubts += filter(None, [test.get_doubt(source)])
            answers.append(QuestionResult(question.id, question.points, verdict, source))
        status = "needs_review" if doubts else repaired.status
        return build_result(job, repaired, status, [*doubts, *repaired.notes], answers, {})

    def start_batch(self, spec, jobs):
        return nullcontext(TableBatch(self, spec))

    def measure_baseline(self, spec):
        return Baseline(limits=spec.limits)

    def query_graders(self, spec, query):
        """The table always loads."""

    def prestart_workers(self, spec, count):
        """There are no workers."""

    def close(self):
        """There are no workers."""


class TableBatch:
    def __init__(self, backend, spec):
        self.backend, self.spec = backend, spec

    def submit(self, submission):
        future = Future()
        future.set_result(self.backend.grade(Job(self.spec, submission)))
        return future

    def get_worker_count(self):
        return 1

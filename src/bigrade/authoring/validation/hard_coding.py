"""Checks that an answer which hard-codes the public examples earns nothing."""

from bigrade.authoring.simulation.submission_builder import SubmissionBuilder
from bigrade.authoring.validation.findings import Finding, summarise_check
from bigrade.authoring.validation.trials import SIMULATED_STUDENT, grade_submissions, package_trial
from bigrade.grading.backends.base import Backend
from bigrade.grading.requests import ListPublicExamples
from bigrade.notebook.analysis.ast_statements import replace_definition
from bigrade.notebook.submission import Submission

_LOOKUP_TABLE_SOURCE = """
def {name}(*arguments):
    import pickle

    def is_equal(a, b):
        a, b = (x.tolist() if hasattr(x, "tolist") else x for x in (a, b))
        if isinstance(a, dict) and isinstance(b, dict):
            return is_equal(list(a.items()), list(b.items()))
        if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
            return len(a) == len(b) and all(map(is_equal, a, b))
        return a == b

    examples = pickle.loads({examples!r})
    for example, result in examples:
        if is_equal(example, arguments):
            return result
    {fallback}
"""


def check_hard_coding_scores_zero(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    if not builder.has_exercises:
        return []
    examples = backend.query_graders(builder.spec, ListPublicExamples())

    def format_passed_checks(fallback: str) -> dict[str, str]:
        """Grade lookup tables that run the statement `fallback` on any other input."""
        submissions = [_build_submission(builder, *item, fallback) for item in examples.items()]
        results = grade_submissions(backend, builder.spec, submissions)
        return {
            name: "".join(f"\n{each.label}" for each in answers[name].verdict.checks if each.passed)
            for name, answers in zip(examples, results, strict=True)
        }

    passed_by_lookup = format_passed_checks("raise LookupError")
    passed_by_constant = format_passed_checks("return examples[0][1]")
    problems = []
    for name in examples:
        if labels := passed_by_lookup[name]:
            message = "hard-coding the examples earns marks. Give these checks inputs of their own"
            problems.append(Finding("failed", f"{name}: {message}:{labels}"))
        elif labels := passed_by_constant[name]:
            message = "always giving the first example's result passes"
            problems.append(Finding("warning", f"{name}: {message}:{labels}"))
    return summarise_check(problems, "Hard-coding the public examples earns nothing.")


def _build_submission(
    builder: SubmissionBuilder, name: str, examples: bytes, fallback: str
) -> Submission:
    question = builder.questions[name]
    sources = builder.build_cell_sources(SIMULATED_STUDENT, {})
    if key := builder.find_defining_cell(question):
        definition = _LOOKUP_TABLE_SOURCE.format(name=name, examples=examples, fallback=fallback)
        sources[key] = replace_definition(sources[key], name, definition)
    return package_trial(builder, SIMULATED_STUDENT, sources, [question])

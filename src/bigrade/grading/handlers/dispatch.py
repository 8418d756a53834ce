"""Calls the handler of a request. The handlers of queries are imported on first use."""

from typing import assert_never

from msgspec import structs

from bigrade.checks.suite import Suite
from bigrade.grading import requests
from bigrade.grading.handlers.baseline_measurement import measure_baseline
from bigrade.grading.handlers.submission_grading import grade_submission
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.errors import GradingError
from bigrade.sandbox.launcher import ForkServerClient


def handle_request(
    request: requests.AnyRequest, spec: GradingSpec, suite: Suite, server: ForkServerClient
) -> object:
    """Return the response to `request`."""
    if isinstance(request, requests.GraderQuery) and suite.load_error:
        raise GradingError(f"graders/ does not load:\n{suite.load_error}")
    match request:
        case requests.GradeSubmission(submission, baseline):
            server.wait_until_ready()
            job = Job(structs.replace(spec, baseline=baseline), submission)
            return grade_submission(job, suite, server)
        case requests.MeasureBaseline():
            return measure_baseline(spec, suite, server)
        case requests.VerifyGraders():
            return None
        case requests.ListDeclarations():
            from bigrade.grading.handlers.declarations import list_declarations

            return list_declarations(suite, spec.course_id)
        case requests.ListAnswerVariants():
            from bigrade.grading.handlers.variant_listing import list_answer_variants

            return list_answer_variants(suite, spec.template)
        case requests.ListPublicExamples():
            from bigrade.grading.handlers.public_examples import pickle_public_examples

            return pickle_public_examples(suite)
        case requests.CheckSeedRobustness():
            from bigrade.grading.handlers.seed_robustness import check_seed_robustness

            return check_seed_robustness(suite)
        case requests.ProbeMutants():
            from bigrade.grading.handlers.mutant_probing import probe_mutants

            server.wait_until_ready()
            spec = structs.replace(spec, baseline=request.baseline)
            return probe_mutants(request, spec, suite, server)
        case requests.MatchAnswersToRows(answers):
            from bigrade.grading.handlers.row_matching import match_answers_to_rows

            return match_answers_to_rows(suite, spec.course_id, answers)
        case _:
            assert_never(request)

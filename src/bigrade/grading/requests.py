"""The requests that a worker serves, and their responses.

The type argument of a request is the type of its response. To add a request, declare it here, add
it to `AnyRequest`, and add its case to `handlers.dispatch.handle_request`.
"""

from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from bigrade.grading.answer_variants import AnswerVariants
from bigrade.grading.baseline import Baseline
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission
from bigrade.sandbox.protocol.messages import RunCell

ResponseT = TypeVar("ResponseT")


class WorkerError(Exception):
    """A worker exited, timed out, or raised an exception that is not a `BigradeError`."""


class WorkerRequest(Struct, Generic[ResponseT], frozen=True):
    """The base class. A request applies to the `GradingSpec` that the worker was started with."""


class GradeSubmission(WorkerRequest[Result], frozen=True):
    submission: Submission
    baseline: Baseline  # a worker may be started before the baseline is measured


class MeasureBaseline(WorkerRequest[Baseline], frozen=True):
    """Grade the solution and a blank notebook."""


class GraderQuery(WorkerRequest[ResponseT], frozen=True):
    """A request about `graders/`, for `Backend.query_graders`. It fails if they do not load."""


class VerifyGraders(GraderQuery[None], frozen=True):
    """Do nothing but fail if the graders do not load."""


class GraderDeclarations(NamedTuple):
    has_checks: dict[str, bool]  # by question
    tables: dict[str, dict[str, Any]]  # the questions' own data, such as personal numbers, by file
    generated_files: dict[str, bytes]  # from @generated


class ListDeclarations(GraderQuery[GraderDeclarations], frozen=True):
    """List the questions that the graders check and the files that they generate."""


class ListAnswerVariants(GraderQuery[dict[str, AnswerVariants]], frozen=True):
    """List the styles and known mistakes of each question."""


class ListPublicExamples(GraderQuery[dict[str, bytes]], frozen=True):
    """Pickle the (arguments, expected result) pairs of each exercise that has public examples."""


class SeedRobustnessReport(NamedTuple):
    secret_count: int
    problems: list[tuple[str, str]]  # (question, description)


class CheckSeedRobustness(GraderQuery[SeedRobustnessReport], frozen=True):
    """Run each exercise's styles and known mistakes under other course secrets."""


class ProbeTarget(NamedTuple):
    """The cells that run before the test cell of `question`, without and with a mutation."""

    question: str
    solution_cells: tuple[RunCell, ...]
    mutant_cells: tuple[RunCell, ...]


class ProbeResult(NamedTuple):
    input_count: int
    difference: str | None = None  # the first call on which the mutant is wrong
    is_in_scope: bool = True  # False if that input is a derived edge case, not the graders' own


class MutantProbeReport(NamedTuple):
    survivor_results: list[ProbeResult]  # in the order of `ProbeMutants.survivors`
    survives_other_secret: list[bool]  # in the order of `ProbeMutants.weakly_killed`


class ProbeMutants(GraderQuery[MutantProbeReport], frozen=True):
    """Run mutants on more inputs than one secret draws. Each mutant is a list of targets."""

    survivors: list[list[ProbeTarget]]  # mutants that passed every check
    weakly_killed: list[list[ProbeTarget]]  # mutants that failed exactly one check
    baseline: Baseline


class RowMatch(NamedTuple):
    """The rows of a table of personal numbers for which one student's answer is correct."""

    own_row: int
    matching_rows: frozenset[int]
    row_count: int  # a student is assigned each row with equal probability


class MatchAnswersToRows(GraderQuery[dict[str, dict[str, RowMatch]]], frozen=True):
    """Match each answer to a question with personal numbers. The response has the same keys."""

    answers: dict[str, dict[str, str | None]]  # `Verdict.value`, by question and then student


AnyRequest = (
    GradeSubmission
    | MeasureBaseline
    | VerifyGraders
    | ListDeclarations
    | ListAnswerVariants
    | ListPublicExamples
    | CheckSeedRobustness
    | ProbeMutants
    | MatchAnswersToRows
)

"""The class report, for `bigrade report` and for the report page."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.models.errors import BigradeError, NotFoundError
from bigrade.reporting.analytics.cohort import load_cohort
from bigrade.reporting.analytics.copy_detection import CopyMatch, detect_copies
from bigrade.reporting.analytics.statistics import ClassReport, build_report
from bigrade.services.review.context import ReviewContext

_executor = ThreadPoolExecutor(1, "copy-detection")


@dataclass(frozen=True)
class ReportResult:
    statistics: ClassReport
    copy_matches: list[CopyMatch] | None = None  # None if copy detection failed or is running
    copy_detection_error: BaseException | None = None


def create_report(course: Course, assignment: str, backend: Backend) -> ReportResult:
    """Compute the statistics of `assignment` and run copy detection to completion."""
    course.require_assignment(assignment)
    with gb.Gradebook(course) as gradebook:
        with gradebook.read_transaction():
            is_registered = bool(gb.load_questions(gradebook, assignment))
            cohort = load_cohort(gradebook, assignment) if is_registered else None
            if not (cohort and cohort.result_ids):
                raise NotFoundError(
                    f"Nobody has graded work on {assignment}. "
                    f"Run `bigrade grade {assignment}` first."
                )
            manual_grades = gb.load_manual_grades(gradebook, assignment)
        statistics = build_report(cohort, manual_grades)
        try:
            return ReportResult(statistics, detect_copies(gradebook, cohort, backend))
        except BigradeError as error:
            return ReportResult(statistics, copy_detection_error=error)


def start_copy_detection(context: ReviewContext, backend: Backend) -> Future[list[CopyMatch]]:
    """Return the cohort's background copy detection, starting it if there is none.

    A failed run is returned once and then discarded, so that the next call retries.
    """
    cache = context.cache
    future = cache.copy_detection or _executor.submit(
        detect_copies, context.gradebook, context.cohort, backend
    )
    cache.copy_detection = None if future.done() and future.exception() else future
    return future


def create_report_snapshot(
    context: ReviewContext, copy_detection: Future[list[CopyMatch]]
) -> ReportResult:
    """Compute the statistics, and add the outcome of `copy_detection` if it has finished."""
    statistics = build_report(context.cohort, context.load_all_manual_grades())
    if not copy_detection.done():
        return ReportResult(statistics)
    if error := copy_detection.exception():
        return ReportResult(statistics, copy_detection_error=error)
    return ReportResult(statistics, copy_detection.result())

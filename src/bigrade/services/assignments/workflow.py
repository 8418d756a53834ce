"""Describes an assignment's status as stages and a next step, for its page and `bigrade status`."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.services.assignments.status import AssignmentStatus

Step = Literal["build", "check", "release", "regrade", "review", "publish"]
Tone = Literal["idle", "good", "warn", "bad"]

MAX_LISTED_PATHS = 3


class Stage(NamedTuple):
    name: str
    state: str
    tone: Tone = "idle"


class NextStep(NamedTuple):
    step: Step | None  # None if there is nothing to do but wait
    reason: str


def list_stages(status: AssignmentStatus) -> list[Stage]:
    """Return the state of each stage of an active assignment."""
    return [
        Stage("Build", *_describe_build(status)),
        Stage("Check", *_describe_check(status)),
        Stage("Release", *_describe_release(status)),
        Stage("Grading", *_describe_grading(status)),
        Stage("Review", *_describe_review(status)),
        Stage("Publication", *_describe_publication(status)),
    ]


def list_available_steps(status: AssignmentStatus) -> list[Step]:
    """Return the steps that a job can run on an active assignment now."""
    if not status.is_built:
        return ["build"]
    dates, has_work = status.dates, status.counts.submitted_count > 0
    is_available: dict[Step, bool] = {
        "build": True,
        "check": True,
        "release": not dates.released_at or bool(status.unreleased_paths),
        "regrade": _has_any_work(status),
        "publish": has_work,
    }
    return [step for step in is_available if is_available[step]]


def get_step_label(status: AssignmentStatus, step: Step) -> str:
    if step == "regrade" and status.has_unimported_work:
        return "Grade"
    if step == "publish" and not status.dates.published_at:
        return "Publish grades"
    is_repeat = {
        "check": status.current_check,
        "release": status.dates.released_at,
        "publish": status.dates.published_at,
    }
    return f"{step.capitalize()} again" if is_repeat.get(step) else step.capitalize()


def choose_next_step(status: AssignmentStatus) -> NextStep:
    """Return the first step that is due, in the order of the stages."""
    if status.dates.is_removed:
        return NextStep(None, "It is left out of totals, exports, slip days and students' pages.")
    if not status.has_source:
        return NextStep(
            None,
            f"solutions/{status.assignment} has vanished, so its work is left out of totals and "
            "exports. Put the directory back, give its new name, or remove the assignment.",
        )
    return _choose_authoring_step(status) or _choose_grading_step(status)


def _choose_authoring_step(status: AssignmentStatus) -> NextStep | None:
    if not status.is_built:
        return NextStep("build", "It has not been built, so there is no version for students yet.")
    if status.build is None:
        return NextStep(None, "Its source has not yet been compared with the last build.")
    if status.build.error:
        return NextStep("build", "Its source does not build. Fix the cause, then build it.")
    if status.build.stale_paths:
        paths = format_truncated_list(status.build.stale_paths, MAX_LISTED_PATHS)
        return NextStep("build", f"Its source has changed. A build would update {paths}.")
    check = status.current_check
    if check and check.failures:
        return NextStep("check", "Its checks fail. Fix the cause, then check it again.")
    is_new = not (status.dates.released_at or _has_any_work(status))
    if not check and (is_new or status.last_check or status.unreleased_paths or status.stale_count):
        return NextStep("check", "This version is unchecked. A check proves its tests and files.")
    if status.unreleased_paths:
        return NextStep("release", "Students still fetch the earlier version.")
    if is_new:
        return NextStep("release", "It is built and checked, and students cannot fetch it yet.")
    return None


def _choose_grading_step(status: AssignmentStatus) -> NextStep:
    dates, counts = status.dates, status.counts
    if status.stale_count:
        work = f"the work of {format_count(status.stale_count, 'student')}"
        return NextStep("regrade", f"Older tests graded {work}. You see what would move first.")
    if status.has_unimported_work:
        return NextStep("regrade", "submitted/ has work that has not been graded.")
    if not counts.submitted_count:
        return NextStep(None, "Students can fetch it. Nobody has handed it in yet.")
    if status.review_students:
        totals = format_count(len(status.review_students), "total")
        return NextStep("review", f"TAs have work to mark or settle, which holds {totals}.")
    if counts.pending_count:
        students = format_count(counts.pending_count, "student")
        return NextStep(None, f"The work of {students} is waiting for the grader.")
    if not dates.published_at:
        if dates.released_at and dates.due and dates.due > datetime.now(UTC):
            return NextStep(None, "It is open until its deadline, and is graded as work arrives.")
        return NextStep("publish", "All work is graded, and students cannot see their grades yet.")
    if students := format_truncated_list(status.publication.unpublished_students, 5):
        return NextStep("publish", f"These have results that they cannot see yet: {students}.")
    if status.request_count:
        requests = format_count(status.request_count, "regrade request")
        return NextStep("review", f"TAs have {requests} to answer.")
    return NextStep(None, "Nothing to do: students see their current grades.")


def _has_any_work(status: AssignmentStatus) -> bool:
    return bool(status.counts.submitted_count or status.has_unimported_work)


def _describe_build(status: AssignmentStatus) -> tuple[str, Tone]:
    if not status.is_built:
        return "Never built", "warn"
    if status.build is None:
        return "Not compared yet", "idle"
    if status.build.error:
        return "Source does not build", "bad"
    return ("Source changed", "warn") if status.build.stale_paths else ("Up to date", "good")


def _describe_check(status: AssignmentStatus) -> tuple[str, Tone]:
    if check := status.current_check:
        return ("Checks failing", "bad") if check.failures else ("Checks passing", "good")
    if status.last_check:
        return "Not checked since the last change", "warn"
    return "Not checked", "idle"


def _describe_release(status: AssignmentStatus) -> tuple[str, Tone]:
    if not status.dates.released_at:
        return "Not released", "idle"
    return ("Release out of date", "warn") if status.unreleased_paths else ("Released", "good")


def _describe_grading(status: AssignmentStatus) -> tuple[str, Tone]:
    if status.stale_count:
        return f"{status.stale_count:,} graded by older tests", "warn"
    if status.has_unimported_work:
        return "Not graded", "warn"
    if count := status.counts.pending_count:
        return f"{count:,} waiting for the grader", "warn"
    count = status.counts.submitted_count
    return (f"{count:,} graded", "good") if count else ("No work yet", "idle")


def _describe_review(status: AssignmentStatus) -> tuple[str, Tone]:
    parts = [f"{len(status.review_students):,} waiting for TAs"] if status.review_students else []
    if status.request_count:
        parts.append(format_count(status.request_count, "regrade request"))
    if parts:
        return ", ".join(parts), "warn"
    return "Nothing waiting", "good" if status.counts.submitted_count else "idle"


def _describe_publication(status: AssignmentStatus) -> tuple[str, Tone]:
    if not status.dates.published_at:
        return "Not published", "idle"
    if status.publication.unpublished_students:
        return "Results changed since publishing", "warn"
    return "Published", "good"

"""What an instructor should know before students get a release."""

from bigrade.authoring.build.staleness import compare_builds, is_built
from bigrade.authoring.source_state import compute_source_digest, load_check_record
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.models.phrases import format_truncated_list


def list_release_warnings(course: Course, assignment: str, backend: Backend) -> list[str]:
    """Return a warning if the source has unbuilt changes, and one if its last check failed."""
    if not is_built(course, assignment):
        return []  # the release itself fails
    warnings = []
    build = compare_builds(course, [assignment], backend)[assignment]
    if build.error:
        warnings.append(
            f"solutions/{assignment} does not build, so the release has its last build.\n"
            f"{build.error}"
        )
    elif build.stale_paths:
        warnings.append(
            f"solutions/{assignment} has changes that are not built, so the release lacks them. "
            f"`bigrade build {assignment}` would update "
            f"{format_truncated_list(build.stale_paths, 5)}."
        )
    check = load_check_record(course, assignment)
    if check and check.failures:
        is_current = check.source_digest == compute_source_digest(course, assignment)
        summary = "fail" if is_current else "failed, and have not been run since its last change"
        warnings.append("\n".join([f"The checks of {assignment} {summary}.", *check.failures]))
    return warnings

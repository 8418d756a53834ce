"""Logs the scores that an edit of course_config.py moves, and updates nbgrader's rows."""

from collections.abc import Callable

from filelock import FileLock

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.gradebook.audit_log import SYSTEM_ACTOR

# In the state directory: the settings that were last applied. A file, so that an edit made while
# the service was stopped is logged at its next start.
_APPLIED_SETTINGS_FILE_NAME = "applied-settings"


def lock_settings(course: Course) -> FileLock:
    """Return the lock that a command holds while it edits the settings and logs moved scores."""
    return FileLock(course.state_directory / "settings-lock")


def initialise_applied_settings(course: Course) -> None:
    """Take the current settings as applied, if none are recorded, so that an edit is noticed."""
    if not (path := course.state_directory / _APPLIED_SETTINGS_FILE_NAME).exists():
        path.write_bytes(_encode_scoring_settings(course))


def record_settings_changes(get_gradebook: Callable[[], gb.Gradebook]) -> None:
    """Update every total if the late policy or a deadline differs from the one last applied.

    `get_gradebook` returns a gradebook with the current settings.
    """
    course = get_gradebook().course
    path = course.state_directory / _APPLIED_SETTINGS_FILE_NAME
    if path.exists() and path.read_bytes() == _encode_scoring_settings(course):
        return
    with lock_settings(course), gb.track_score_changes(f"edited {CONFIG_FILE_NAME}", SYSTEM_ACTOR):
        gradebook = get_gradebook()  # the lock's previous holder may have edited the file
        gb.update_nbgrader_projection(gradebook)
        path.write_bytes(_encode_scoring_settings(gradebook.course))


def _encode_scoring_settings(course: Course) -> bytes:
    settings = course.settings
    return repr((settings.late, settings.due, settings.timezone, settings.assignments)).encode()

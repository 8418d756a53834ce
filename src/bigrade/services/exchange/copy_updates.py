"""The course's side of updating students' copies after a corrected release."""

import pickle
import subprocess
import sys

from bigrade.exchange.messages import ReleaseHistory
from bigrade.gradebook import Gradebook
from bigrade.gradebook.release_fetches import load_copy_versions, set_copy_version
from bigrade.gradebook.release_store import load_cell_history, load_published_store
from bigrade.models.errors import BigradeError, LimitExceededError
from bigrade.notebook.files.editable import find_editable_files
from bigrade.services.exchange import releases

UPDATE_TIMEOUT_SECONDS = 60


def load_release_history(gradebook: Gradebook, assignment: str) -> ReleaseHistory:
    """Return what an update needs to know of the earlier releases of an open `assignment`."""
    course = gradebook.course
    releases.require_released(gradebook, assignment)
    version = releases.get_release_version(course, assignment)
    index = load_published_store(course, assignment).index
    cells = load_cell_history(course, assignment)
    return ReleaseHistory(
        version,
        cells.release_count > 1,
        index,
        cells.stable_hashes,
        cells.obsolete_hashes,
        find_editable_files(course, assignment),
    )


def record_fetch(gradebook: Gradebook, assignment: str, student: str, *, is_new_copy: bool) -> None:
    """Record the current release. Other fetches than a first or a new copy overwrite no file."""
    if is_new_copy or assignment not in load_copy_versions(gradebook, student):
        version = releases.get_release_version(gradebook.course, assignment)
        set_copy_version(gradebook, assignment, student, version)


def record_copy_version(
    gradebook: Gradebook, assignment: str, student: str, version: str | None
) -> None:
    """Record what the student's server reports. A `version` of None is the current one."""
    releases.require_released(gradebook, assignment)
    current = releases.get_release_version(gradebook.course, assignment)
    set_copy_version(gradebook, assignment, student, current if version in (None, current) else "")


def update_uploaded_copy(
    gradebook: Gradebook, assignment: str, student: str, uploads: dict[str, bytes]
) -> bytes:
    """Return a zip of the updated `uploads`. Another process makes it, so no receipt waits."""
    history = load_release_history(gradebook, assignment)
    limits = gradebook.course.settings.get_limits(assignment)
    released_archive = releases.read_released_archive(gradebook, assignment)
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "bigrade.exchange.update.upload"],
            input=pickle.dumps(
                (uploads, limits, released_archive, history, f"{assignment}-updated")
            ),
            stdout=subprocess.PIPE,
            timeout=UPDATE_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise LimitExceededError(
            f"The update took more than {UPDATE_TIMEOUT_SECONDS} seconds. Upload only the notebook."
        ) from None
    outcome: bytes | BigradeError = pickle.loads(process.stdout)
    if isinstance(outcome, BigradeError):
        raise outcome
    set_copy_version(gradebook, assignment, student, history.version)
    return outcome

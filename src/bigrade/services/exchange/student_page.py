"""What My work shows beside a student's progress: their regrade requests and outdated copies."""

from collections import defaultdict
from dataclasses import dataclass

from bigrade.gradebook import Gradebook
from bigrade.gradebook.regrade_requests import RegradeRequest, load_regrade_requests
from bigrade.gradebook.release_fetches import load_copy_versions
from bigrade.gradebook.release_store import load_cell_history
from bigrade.services.exchange.releases import get_release_version
from bigrade.services.exchange.student_progress import AssignmentProgress, load_progress


@dataclass(frozen=True)
class StudentPage:
    progress: list[AssignmentProgress]
    regrade_requests: dict[str, list[RegradeRequest]]  # by assignment: the last of each question
    pending_versions: dict[str, str]  # the current release, where the student has an older one
    rereleased_assignments: set[str]  # of which a copy may be outdated without the course knowing


def load_student_page(gradebook: Gradebook, student: str) -> StudentPage:
    course = gradebook.course
    with gradebook.read_transaction():
        progress = load_progress(gradebook, student)
        copy_versions = load_copy_versions(gradebook, student)
        requests = load_regrade_requests(gradebook, None, student)
    last_requests = defaultdict(list)
    for request in {(each.assignment, each.question): each for each in requests}.values():
        last_requests[request.assignment].append(request)
    names = [each.assignment for each in progress if each.dates.released_at]
    versions = {name: get_release_version(course, name) for name in names}
    return StudentPage(
        progress,
        dict(last_requests),
        {name: new for name, new in versions.items() if copy_versions.get(name, new) != new},
        {name for name in names if load_cell_history(course, name).release_count > 1},
    )

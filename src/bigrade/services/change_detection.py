"""Polls a course for changed graders and changed directories in submitted/, on a CPU budget."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bigrade import gradebook as gb
from bigrade.gradebook.assignment_removal import list_active_assignments
from bigrade.gradebook.attempts import has_results
from bigrade.gradebook.directory_scan import DirectoryState, scan_directory
from bigrade.gradebook.submission_import import load_signatures
from bigrade.services.grading.spec_signature import compute_spec_signature

log = logging.getLogger("bigrade")

DEBOUNCE_SECONDS = 5  # the graders must be unchanged for this long, since an edit takes many saves
MAX_CPU_SHARE = 0.005  # of one core, for each of the two watchers
MAX_SCAN_SECONDS = 0.02  # of CPU time in one poll of submitted/
MAX_IMPORTS_PER_POLL = 100


_Change = tuple[str, str, DirectoryState]  # an assignment, a directory name and its state


class _CpuBudget:
    """Spaces out polls, so that they use at most `MAX_CPU_SHARE` however large the course is."""

    def __init__(self) -> None:
        self._next_time = 0.0

    def is_available(self) -> bool:
        return time.monotonic() >= self._next_time

    def charge_since(self, start_thread_time: float) -> None:
        cost_seconds = time.thread_time() - start_thread_time
        self._next_time = time.monotonic() + cost_seconds / MAX_CPU_SHARE


@dataclass
class _Observation:
    signature: tuple[int, bool]  # of the spec, and whether the assignment is published
    first_time: float
    is_reported: bool = False


class GraderWatcher:
    """Reports each graded assignment when it is first seen, and after each change to its spec."""

    def __init__(self) -> None:
        self._observations: dict[str, _Observation] = {}
        self._budget = _CpuBudget()

    def poll_changes(self, gradebook: gb.Gradebook) -> list[str]:
        """Return the assignments that changed, and have then been unchanged for a while."""
        if not self._budget.is_available():
            return []
        start_time, changed = time.thread_time(), []
        dates = gb.load_assignment_dates(gradebook)
        graded = [a for a in list_active_assignments(gradebook) if has_results(gradebook, a)]
        self._observations = {a: each for a, each in self._observations.items() if a in graded}
        for assignment in graded:
            # Withdrawing a publication releases the proposed results that waited for it.
            is_published = assignment in dates and dates[assignment].published_at is not None
            signature = compute_spec_signature(gradebook.course, assignment), is_published
            observation = self._observations.get(assignment)
            if observation is None or observation.signature != signature:
                self._observations[assignment] = _Observation(signature, time.monotonic())
            elif not observation.is_reported and self._has_settled(observation):
                observation.is_reported = True
                changed.append(assignment)
        self._budget.charge_since(start_time)
        return changed

    def is_unchanged(self, gradebook: gb.Gradebook, assignment: str) -> bool:
        """Return whether `assignment` is as it was last reported. If not, it is reported again."""
        observation = self._observations.get(assignment)
        if not (observation and observation.is_reported):
            return False
        if observation.signature[0] != compute_spec_signature(gradebook.course, assignment):
            del self._observations[assignment]
        return assignment in self._observations

    @staticmethod
    def _has_settled(observation: _Observation) -> bool:
        return time.monotonic() - observation.first_time >= DEBOUNCE_SECONDS


class SubmissionWatcher:
    """Imports new and changed directories. Each poll continues one scan of all of submitted/."""

    def __init__(self) -> None:
        self._scan: Iterator[_Change | None] = iter(())
        self._scanned_gradebook: gb.Gradebook | None = None
        self._rejected_signatures: dict[str, str] = {}  # by path; they are not retried
        self._budget = _CpuBudget()

    def import_changes(self, gradebook: gb.Gradebook) -> bool:
        """Return whether any directory had changed."""
        if not self._budget.is_available():
            return False
        start_time = time.thread_time()
        if gradebook is not self._scanned_gradebook:  # the scan ended, or the settings changed
            self._scan, self._scanned_gradebook = self._scan_directories(gradebook), gradebook
        changed: dict[str, dict[str, DirectoryState]] = defaultdict(dict)
        for change in self._scan:
            if change:
                assignment, name, state = change
                changed[assignment][name] = state
            is_full = sum(map(len, changed.values())) >= MAX_IMPORTS_PER_POLL
            if is_full or time.thread_time() - start_time > MAX_SCAN_SECONDS:
                break
        else:
            self._scanned_gradebook = None
        if not changed:  # a backlog of imports is not idle work
            self._budget.charge_since(start_time)
        for assignment, states in changed.items():
            if errors := gb.import_submissions(gradebook, assignment, *states):
                log.warning("Not imported: %s", " ".join(errors))
                self._rejected_signatures |= {each.path: each.signature for each in states.values()}
        return bool(changed)

    def _scan_directories(self, gradebook: gb.Gradebook) -> Iterator[_Change | None]:
        """Yield for each directory: a `_Change` if it has changed, or else None."""
        course = gradebook.course
        root = course.root / "submitted"
        names = os.listdir(root) if root.is_dir() else []  # noqa: PTH208 (faster)
        for assignment in list_active_assignments(gradebook) if names else ():
            limits = course.settings.get_limits(assignment)
            signatures = load_signatures(gradebook, assignment)
            for name in names:
                path = f"{root}/{name}/{assignment}"
                state = None if name.startswith(".") else scan_directory(path, limits)
                known = signatures.get(name), self._rejected_signatures.get(path)
                # A directory that is not cacheable yet may still be being written.
                if state and state.is_cacheable and state.signature not in known:
                    yield assignment, name, state
                else:
                    yield None

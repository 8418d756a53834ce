"""Memoises each path through a hidden test, so that pytest runs once per path, not per student.

A test draws the same inputs for every student. Unless it reads a returned value, its only input
from the student is which `agrees_on` calls passed. That sequence of booleans, the path, therefore
determines the next call and finally the outcome.
"""

from bigrade.checks.proxy import AgreementCheck, FunctionProxy


class TestPathCache:
    def __init__(self) -> None:
        self._next_by_path: dict[tuple[bool, ...], AgreementCheck | bool] = {}

    def replay_test(self, proxy: FunctionProxy) -> bool | None:
        """Make the recorded calls. Return whether the test passes, or None on a new path."""
        path: tuple[bool, ...] = ()
        while isinstance(entry := self._next_by_path.get(path), AgreementCheck):
            path += (proxy.find_mismatch(entry) is None,)
        return entry

    def record_run(self, trace: list[tuple[AgreementCheck, bool] | None], passed: bool) -> None:
        """Record a run's `FunctionProxy.test_trace`, up to the first read of a returned value."""
        path: tuple[bool, ...] = ()
        for entry in trace:
            if entry is None:
                return
            self._next_by_path[path], agrees = entry
            path += (agrees,)
        self._next_by_path[path] = passed

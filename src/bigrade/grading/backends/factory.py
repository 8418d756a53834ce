"""Selects the backend for a `scheduler` setting."""

import threading
from typing import Self

from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.dask_cluster import DaskBackend
from bigrade.grading.backends.local import LocalBackend


def create_backend(scheduler: str | None = None) -> Backend:
    """Return a new backend: a Dask one if there is a `scheduler` address, or else a local one."""
    return DaskBackend(scheduler) if scheduler else LocalBackend()


class BackendRegistry:
    """Owns one backend for each scheduler, for a service whose settings change while it runs."""

    def __init__(self) -> None:
        self._backends: dict[str | None, Backend] = {}
        self._lock = threading.Lock()

    def get_backend(self, scheduler: str | None) -> Backend:
        with self._lock:
            if scheduler not in self._backends:
                self._backends[scheduler] = create_backend(scheduler)
            return self._backends[scheduler]

    def close(self) -> None:
        with self._lock:
            for backend in self._backends.values():
                backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

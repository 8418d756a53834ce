"""Measures a baseline once for each spec, and caches it in `.bigrade/baselines/`."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import Baseline
from bigrade.grading.spec import GradingSpec
from bigrade.models.result import HOLD_REASONS


class _CacheEntry(Struct):
    """An entry that cannot be decoded is a cache miss."""

    cache_key: str
    scheduler: str | None  # of the backend that measured it
    environment: list[int]  # see `_read_environment_version`
    baseline: Baseline


def load_cached_baseline(
    course: Course, spec: GradingSpec, scheduler: str | None
) -> Baseline | None:
    """Return the cached baseline of `spec`, if there is one.

    An entry in which the solution fails expires when a package or program is installed.
    """
    with suppress(OSError, msgspec.DecodeError):
        entry = msgspec.json.decode(_get_cache_path(course, spec).read_bytes(), type=_CacheEntry)
        is_expired = entry.baseline.has_failures and entry.environment != _read_environment_version(
            spec
        )
        if (entry.cache_key, entry.scheduler) == (spec.cache_key, scheduler) and not is_expired:
            return entry.baseline
    return None


def attach_baseline(
    course: Course,
    spec: GradingSpec,
    backend: Backend,
    *,
    retry_failures: bool = False,
) -> GradingSpec:
    """Return `spec` with its baseline, which `backend` measures on a cache miss.

    With `retry_failures`, a cached baseline in which the solution fails is measured again.
    """
    baseline = load_cached_baseline(course, spec, backend.scheduler)
    if baseline is None or (retry_failures and baseline.has_failures):
        baseline = backend.measure_baseline(spec)
        if not _has_transient_failure(baseline):
            environment = _read_environment_version(spec)
            entry = _CacheEntry(spec.cache_key, backend.scheduler, environment, baseline)
            _write_cache_entry(_get_cache_path(course, spec), entry)
    return structs.replace(spec, baseline=baseline)


def _read_environment_version(spec: GradingSpec) -> list[int]:
    """Return the modification times of the directories in which something can be installed."""
    packages = (path for path in sys.path if path.endswith("-packages"))
    paths = map(Path, [*packages, f"{sys.prefix}/bin", "/usr/bin", *spec.data_directories])
    return [path.stat().st_mtime_ns for path in paths if path.exists()]


def _has_transient_failure(baseline: Baseline) -> bool:
    """Return whether the worker failed or the disk was full, which a retry may resolve."""
    failures = (each.solution_failure or "" for each in baseline.questions.values())
    return baseline.limits is None or any(HOLD_REASONS["disk_full"] in each for each in failures)


def _get_cache_path(course: Course, spec: GradingSpec) -> Path:
    return course.state_directory / "baselines" / f"{spec.template.assignment}.json"


def _write_cache_entry(path: Path, entry: _CacheEntry) -> None:
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(msgspec.json.encode(entry))
    Path(file.name).chmod(0o644)  # the service may run as another user; `.bigrade/` is private
    Path(file.name).replace(path)

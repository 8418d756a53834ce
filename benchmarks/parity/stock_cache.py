"""Stores stock nbgrader's results under a digest of everything that determines them."""

import hashlib
import json
from importlib.metadata import distributions
from pathlib import Path

import msgspec

from benchmarks.parity.graders import STOCK_CONFIG, grade_with_stock
from benchmarks.parity.results import GraderRun
from benchmarks.parity.submissions import Answers


def load_or_grade_with_stock(
    source: Path, answers: dict[str, Answers], root: Path, cache_directory: Path | None
) -> GraderRun:
    """Call `grade_with_stock`, unless `cache_directory` has its result for the same inputs."""
    if cache_directory is None:
        return grade_with_stock(source, answers, root)
    path = cache_directory / f"{source.name}-{compute_cache_key(source, answers)}.json"
    if path.exists():
        return msgspec.json.decode(path.read_bytes(), type=GraderRun)
    run = grade_with_stock(source, answers, root)
    cache_directory.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_bytes(msgspec.json.encode(run))
    temporary_path.replace(path)
    return run


def compute_cache_key(source: Path, answers: dict[str, Answers]) -> str:
    """Hash the assignment's files, `answers`, stock's config and the installed packages."""
    course_directory = source.parent.parent
    files = {
        str(path.relative_to(course_directory)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (*source.rglob("*"), course_directory / "autotests.yml")
        if path.is_file()
    }
    packages = {package.name: package.version for package in distributions()}
    packages.pop("bigrade", None)
    inputs = json.dumps([files, answers, STOCK_CONFIG, packages], sort_keys=True)
    return hashlib.sha256(inputs.encode()).hexdigest()[:16]

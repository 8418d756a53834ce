"""An assignment's hidden tests: collected by pytest once, then run for each student in turn."""

import hashlib
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest

from bigrade.checks.exercise import CHECK_MARKER, Exercise
from bigrade.checks.path_cache import TestPathCache
from bigrade.checks.proxy import FunctionProxy
from bigrade.checks.question import GeneratedFile, ValueQuestion
from bigrade.models.result import CheckResult
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.limits.budget import SubmissionTimeoutError

_UNUSED_PLUGINS = """
    cacheprovider capture faulthandler logging warnings unraisableexception threadexception
    junitxml doctest pastebin stepwise unittest subtests terminalprogress legacypath
"""
_TEST_FAILURE_TYPES = (AssertionError, ProcessStoppedError, pytest.fail.Exception)


class GraderFaultError(Exception):
    """A fault in `graders/` or `reference/`. The message is a traceback, for staff only."""


def create_hidden_rng(secret: str, test: pytest.Item) -> np.random.Generator:
    """Return a generator for `test`, whose stream does not depend on the other tests."""
    question_id = next(test.iter_markers(CHECK_MARKER)).kwargs["exercise"].id
    digest = hashlib.sha256(f"{secret}/{question_id}/{test.name}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


class Suite:
    """The questions and tests of one assignment, and the pytest plugin that collects them."""

    def __init__(self, root: Path, secret: str) -> None:
        self.questions: dict[str, Exercise | ValueQuestion] = {}
        self.generated_files: dict[str, GeneratedFile] = {}
        self.load_error: str | None = None  # why the graders did not load
        self.root, self.secret = root, secret
        self._tests: dict[str, list[pytest.Item]] = defaultdict(list)
        self._error: BaseException | None = None
        self._path_caches: dict[tuple[str, pytest.Item], TestPathCache] = defaultdict(TestPathCache)
        self._previous_test: pytest.Item | None = None
        self._proxy: FunctionProxy
        self._callback: Callable[[], None] | None = None

    def run_in_pytest_session(
        self, paths: Sequence[str], released: Mapping[str, bytes], callback: Callable[[], None]
    ) -> None:
        """Collect `paths`, and call `callback` while pytest's session is open."""
        self._released, self._callback = released, callback
        if paths:
            sys.path.insert(0, str(self.root))
            options = ["-c", "/dev/null", f"--rootdir={self.root}", f"--confcutdir={self.root}"]
            options += ["--import-mode=importlib", "--assert=plain", "--disable-plugin-autoload"]
            options += [f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS.split()]
            status = pytest.main([*options, *(str(self.root / path) for path in paths)], [self])
            self.load_error = (
                self.load_error or f"pytest stopped with {status!r}: see `pytest graders/`."
            )
        if self._callback is not None:  # pytest did not reach `pytest_runtestloop`
            callback()

    def has_checks(self, question_id: str) -> bool:
        return bool(self._tests.get(question_id))

    def run_checks(self, question_id: str, proxy: FunctionProxy) -> list[CheckResult]:
        """Run the tests of `question_id` against `proxy`."""
        self._proxy = proxy
        checks = []
        for test in self._tests[question_id]:
            with suppress(pytest.skip.Exception):
                marker_options = next(test.iter_markers(CHECK_MARKER)).kwargs
                checks.append(
                    CheckResult(
                        marker_options["label"],
                        self._evaluate_test(test, proxy),
                        marker_options["weight"],
                    )
                )
                if not checks[-1].passed:
                    proxy.record_failed_test()
        if not checks:
            raise GraderFaultError(f"graders/ has no check that runs for {question_id}.")
        return checks

    def _evaluate_test(self, test: pytest.Item, proxy: FunctionProxy) -> bool:
        path_cache = self._path_caches[self.secret, test]
        proxy.start_test()
        try:
            if (passed := path_cache.replay_test(proxy)) is not None:
                return passed
        except ProcessStoppedError:
            return False
        proxy.start_test(is_rerun=True)
        error = self._run_pytest_item(test)
        if isinstance(error, SubmissionTimeoutError | pytest.skip.Exception):
            raise error
        if error is not None and not isinstance(error, _TEST_FAILURE_TYPES):
            raise GraderFaultError(self.format_traceback(error))
        if proxy.stop:
            return False
        if not proxy.test_trace:
            problem = (
                self.format_traceback(error) if error else "It passed without calling the student."
            )
            raise GraderFaultError(f"{test.name}: {problem}")
        path_cache.record_run(proxy.test_trace, error is None)
        return error is None

    def _run_pytest_item(self, test: pytest.Item) -> BaseException | None:
        """Return the exception of `test`, if any. Fixtures stay set up until the module changes."""
        previous, self._previous_test, self._error = self._previous_test, test, None
        if previous and previous.parent is not test.parent:
            previous.ihook.pytest_runtest_teardown(item=previous, nextitem=test)
        test.ihook.pytest_runtest_protocol(item=test, nextitem=test.parent)
        return self._error

    def format_traceback(self, error: BaseException) -> str:
        """Format `error` without pytest's frames or the prefix `root`."""
        lines = traceback.format_exception(error)
        kept = (
            line
            for line in lines
            if not any(f"/{p}" in line for p in ("_pytest/", "pluggy/", "importlib"))
        )
        return "".join(kept).replace(f"{self.root}/", "")

    def _register_declarations(self, module: ModuleType) -> None:
        for value in vars(module).values():
            if isinstance(value, GeneratedFile):
                self.generated_files[value.name] = value
            elif isinstance(value, Exercise | ValueQuestion):
                self._register_question(value)

    def _register_question(self, question: Exercise | ValueQuestion) -> None:
        if self.questions.setdefault(question.id, question) is not question:
            self.load_error = f"graders/ declares the question {question.id} twice."
        elif isinstance(question, ValueQuestion):
            question.load_released_files(self._released)

    @pytest.fixture
    def student(self) -> FunctionProxy:
        return self._proxy

    @pytest.fixture
    def rng(self, request: pytest.FixtureRequest) -> np.random.Generator:
        return create_hidden_rng(self.secret, request.node)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", CHECK_MARKER)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report: Any = yield
        if report.failed:
            error = report.call.excinfo.value
            self.load_error = self.format_traceback(error.__cause__ or error)
        elif isinstance(collector, pytest.Module):
            self._register_declarations(collector.obj)
        return report

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for test in session.items:
            uses_student = "student" in getattr(test, "fixturenames", ())
            if uses_student and not test.get_closest_marker(CHECK_MARKER):
                self.load_error = (
                    f"{test.nodeid} would carry no points: put @<exercise>.check above it."
                )
            for marker in test.iter_markers(CHECK_MARKER):
                self._register_question(marker.kwargs["exercise"])
                self._tests[marker.kwargs["exercise"].id].append(test)
        # The terminal output is discarded, and its reporter would retain every report.
        session.config.pluginmanager.unregister(name="terminalreporter")
        callback, self._callback = self._callback, None
        assert callback
        callback()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport:
        """Keep the exception. pytest's own report of one reads source files, which is slow."""
        if call.excinfo and self._error is None:
            self._error = call.excinfo.value
        outcome = "skipped" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)  # type: ignore[arg-type]

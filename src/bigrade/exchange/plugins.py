"""nbgrader's exchange plugins. They call the course service on a hub, or else a local course."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import traitlets
from nbgrader.exchange import abc
from nbgrader.utils import get_username, parse_utc

from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.exchange import workspace
from bigrade.exchange.client import ExchangeClient, read_enrolments
from bigrade.exchange.course_identity import get_course_location, read_release_files
from bigrade.exchange.formatting import format_publication
from bigrade.exchange.messages import AssignmentListing, Exchange, Receipt
from bigrade.models.errors import (
    BigradeError,
    ConfigurationError,
    ConflictError,
    NotFoundError,
    PermissionDeniedError,
    ValidationError,
)
from bigrade.models.phrases import format_truncated_list
from bigrade.notebook.submission import compute_files_digest

Row = dict[str, Any]


@dataclass(frozen=True)
class CourseConnection:
    course_id: str
    exchange: Exchange
    base_directory: Path  # in which the user keeps the course's assignments


class ExchangePlugin(abc.Exchange):  # type: ignore[misc]
    open_local_exchange = traitlets.Callable(
        None,
        allow_none=True,
        help="Takes a course's root and a login, and returns the course's id and its `Exchange`. "
        "`bigrade.stock.configure` sets it. A hub user's server has no local course.",
    ).tag(config=True)

    def start(self) -> Any:
        try:
            return self.run()
        except (BigradeError, OSError) as error:
            self.fail(str(error))

    def run(self) -> Any:
        raise NotImplementedError

    @property
    def assignment(self) -> str:
        return str(self.coursedir.assignment_id).rstrip("/")

    @property
    def student(self) -> str | None:
        """The lower-case id given with `--student`, if any."""
        name = str(self.coursedir.student_id).lower()
        return None if name in ("", "*") else name

    def is_selected_student(self, student: str) -> bool:
        return self.student in (None, student.lower())

    @cached_property
    def connections(self) -> list[CourseConnection]:
        """The available courses that `--course` selects."""
        course_id, available = self.coursedir.course_id, self._open_connections()
        if selected := [each for each in available if course_id in ("", "*", each.course_id)]:
            return selected
        course_ids = ", ".join(each.course_id for each in available)
        raise NotFoundError(f"There is no course {course_id!r} here, only: {course_ids}.")

    def _open_connections(self) -> list[CourseConnection]:
        home, root = Path(self.assignment_dir).absolute(), Path(self.coursedir.root)
        if enrolments := read_enrolments():
            return [
                CourseConnection(each.course_id, ExchangeClient(each.url), home / each.subdirectory)
                for each in enrolments
            ]
        if self.open_local_exchange is not None and (root / CONFIG_FILE_NAME).exists():
            course_id, exchange = self.open_local_exchange(root, self.student or get_username())
            return [CourseConnection(course_id, exchange, home)]
        raise ConfigurationError(
            "Run this in a server on the course's hub, or in the course's directory."
        )

    @cached_property
    def connection(self) -> CourseConnection:
        """The only selected course or, of several, the only one that the user is a member of."""
        candidates = self.connections
        if len(candidates) > 1:
            candidates = list(filter(_is_member, candidates))
        if len(candidates) != 1:
            course_ids = ", ".join(each.course_id for each in self.connections)
            raise ValidationError(f"Say which course with --course: {course_ids}.")
        return candidates[0]

    @cached_property
    def assignment_directory(self) -> Path:
        exchange, base_directory = self.connection.exchange, self.connection.base_directory
        return workspace.find_assignment_directory(exchange, base_directory, self.assignment)

    def get_course_path(self, step_directory: str, student: str = ".") -> Path:
        return Path(self.coursedir.format_path(step_directory, student, self.assignment))


def _is_member(connection: CourseConnection) -> bool:
    try:
        connection.exchange.get_overview()
    except PermissionDeniedError:
        return False
    return True


class FetchAssignment(ExchangePlugin, abc.ExchangeFetchAssignment):  # type: ignore[misc]
    def run(self) -> None:
        exchange = self.connection.exchange
        files = exchange.fetch_assignment(self.assignment)
        directory = self.assignment_directory
        if directory.exists() and not self.replace_missing_files:
            raise ConflictError(
                f"You already have a copy in {directory}. --replace restores missing files, "
                "and the course's page has a fresh copy."
            )
        paths = workspace.fetch_missing_files(exchange, self.assignment, directory, files)
        written = format_truncated_list(paths, 20)
        self.log.info("Fetched into %s: %s", directory, written or "nothing new")


class Submit(ExchangePlugin, abc.ExchangeSubmit):  # type: ignore[misc]
    def run(self) -> Receipt:
        exchange = self.connection.exchange
        requirements = exchange.get_requirements(self.assignment)
        if not self.is_selected_student(requirements.student):
            raise PermissionDeniedError(
                f"You are {requirements.student}, and can submit only as yourself."
            )
        for name in requirements.notebooks:
            if self.strict and not (self.assignment_directory / f"{name}.ipynb").exists():
                raise ValidationError(f"Nothing was handed in: {name}.ipynb is missing.")
        receipt = workspace.submit_directory(
            exchange,
            self.assignment,
            self.assignment_directory,
            requirements.limits,
            requirements.release,
        )
        self.log.info("Submitted %s as %s. %s", self.assignment, receipt.student, receipt.headline)
        for remark in receipt.remarks:
            self.log.warning("%s", remark)
        if workspace.has_obsolete_cells(self.assignment_directory, requirements):
            self.log.warning("%s has been corrected. Update your copy on My work.", self.assignment)
            with suppress(BigradeError):  # the work is handed in
                exchange.set_copy_version(self.assignment, "")
        return receipt


class FetchFeedback(ExchangePlugin, abc.ExchangeFetchFeedback):  # type: ignore[misc]
    def run(self) -> None:
        exchange = self.connection.exchange
        receipts = [
            receipt
            for listing in exchange.get_overview().assignments
            for receipt in listing.receipts
            if listing.assignment == self.assignment and receipt.feedback_version
        ]
        for receipt in receipts:
            pages = exchange.fetch_feedback(self.assignment, receipt.number)
            directory = workspace.save_feedback(self.assignment_directory, receipt, pages)
            self.log.info("Fetched feedback: %s", directory)
        if not receipts:
            self.log.warning("There is no feedback on %s yet.", self.assignment)


class ReleaseAssignment(ExchangePlugin, abc.ExchangeReleaseAssignment):  # type: ignore[misc]
    def run(self) -> None:
        exchange = self.connection.exchange
        listings = exchange.get_overview().assignments
        is_open = any(each.is_open and each.assignment == self.assignment for each in listings)
        if is_open and not self.force:
            raise ConflictError(f"{self.assignment} is already released. --force replaces it.")
        directory = self.get_course_path(self.coursedir.release_directory)
        digest = compute_files_digest(read_release_files(directory)) if directory.is_dir() else None
        for warning in exchange.release_assignment(self.assignment, digest).warnings:
            self.log.warning("%s", warning)
        self.log.info("Released as: %s %s", self.connection.course_id, self.assignment)


class ReleaseFeedback(ExchangePlugin, abc.ExchangeReleaseFeedback):  # type: ignore[misc]
    def run(self) -> None:
        if self.student or self.coursedir.student_id_exclude:
            raise ValidationError("Feedback is published for the whole class at once.")
        result = self.connection.exchange.publish_grades(self.assignment)
        self.log.info("%s", format_publication(result, lists_scores=True))


class Collect(ExchangePlugin, abc.ExchangeCollect):  # type: ignore[misc]
    def run(self) -> None:
        exchange = self.connection.exchange
        submissions = exchange.list_submissions()
        receipts = [
            receipt
            for receipt in submissions.receipts
            if receipt.assignment == self.assignment and self.is_selected_student(receipt.student)
        ]
        if self.before_duedate:
            receipts.sort(key=lambda receipt: not receipt.is_late)
        selected = {receipt.student: receipt for receipt in receipts}
        if submissions.course_location == get_course_location(Path(self.coursedir.root)):
            self.log.info("%d submissions are in submitted/, where they arrive.", len(selected))
            return
        for receipt in selected.values():
            self._download_attempt(receipt)
        self.log.info("The course has %d submissions of %s.", len(selected), self.assignment)

    def _download_attempt(self, receipt: Receipt) -> None:
        directory = self.get_course_path(self.coursedir.submitted_directory, receipt.student)
        if directory.exists():
            existing_time = self.coursedir.get_existing_timestamp(str(directory))
            if existing_time == parse_utc(receipt.timestamp):
                return
            if not (self.update or self.before_duedate):
                self.log.info("%s has a newer attempt. --update takes it.", receipt.student)
                return
        files = self.connection.exchange.fetch_attempt(
            self.assignment, receipt.student, receipt.number
        )
        shutil.rmtree(directory, ignore_errors=True)
        workspace.write_missing_files(
            directory, files | {"timestamp.txt": receipt.timestamp.encode()}
        )
        self.log.info("Collected: %s %s", receipt.student, self.assignment)


class List(ExchangePlugin, abc.ExchangeList):  # type: ignore[misc]
    def run(self) -> list[Row]:
        if self.remove:
            return self._withdraw_assignments()
        rows: list[Row] = []
        errors = []
        for connection in self.connections:
            try:
                rows.extend(self._list_rows(connection))
            except BigradeError as error:  # one course's error must not hide the other courses
                errors.append(error)
        if len(errors) == len(self.connections):
            raise errors[0]
        self.log.info("%s assignments:", "Submitted" if self.inbound or self.cached else "Released")
        for row in rows:
            for each in row.get("submissions", [row]):
                fields = ("course_id", "student_id", "assignment_id", "timestamp", "note")
                self.log.info("%s", " ".join(each[name] for name in fields if each.get(name)))
        return rows

    def _withdraw_assignments(self) -> list[Row]:
        if self.inbound or self.cached:
            raise ValidationError("A submission cannot be removed.")
        rows = [row | {"status": "removed"} for row in self._list_rows(self.connection)]
        for row in rows:
            self.connection.exchange.withdraw_assignment(row["assignment_id"])
            self.log.info("Withdrawn: %s", row["assignment_id"])
        return rows

    def _is_selected_assignment(self, assignment: str) -> bool:
        return self.assignment in ("", "*", assignment)

    def _list_rows(self, connection: CourseConnection) -> Iterator[Row]:
        if self.inbound:
            receipts = connection.exchange.list_submissions().receipts
            return self._list_submitted_rows(
                connection, (r for r in receipts if self.is_selected_student(r.student))
            )
        listings = connection.exchange.get_overview().assignments
        for listing in listings:
            workspace.follow_rename(connection.base_directory, listing)
        return self._list_own_rows(connection, listings)

    def _list_own_rows(
        self, connection: CourseConnection, listings: Iterable[AssignmentListing]
    ) -> Iterator[Row]:
        for listing in listings:
            if self.cached:
                yield from self._list_submitted_rows(connection, listing.receipts)
            elif listing.is_open and self._is_selected_assignment(listing.assignment):
                yield _build_released_row(connection, listing)

    def _list_submitted_rows(
        self, connection: CourseConnection, receipts: Iterable[Receipt]
    ) -> Iterator[Row]:
        for (assignment, _), attempts in groupby(receipts, lambda r: (r.assignment, r.student)):
            if self._is_selected_assignment(assignment):
                rows = [_build_submitted_row(connection, receipt) for receipt in attempts]
                shared_keys = ("course_id", "student_id", "assignment_id", "status")
                yield {name: rows[0][name] for name in shared_keys} | {"submissions": rows}


class ListReleasedAndSubmitted(List):
    """The released and the submitted rows from one request, as Assignment List shows both."""

    def _list_own_rows(
        self, connection: CourseConnection, listings: Iterable[AssignmentListing]
    ) -> Iterator[Row]:
        for listing in listings:
            yield from super()._list_own_rows(connection, [listing])
            yield from self._list_submitted_rows(connection, listing.receipts)


def _build_released_row(connection: CourseConnection, listing: AssignmentListing) -> Row:
    directory = connection.base_directory / listing.assignment
    is_fetched = directory.exists()
    names = (
        sorted(path.stem for path in directory.glob("*.ipynb")) if is_fetched else listing.notebooks
    )
    return {
        "course_id": connection.course_id,
        "assignment_id": listing.assignment,
        "status": "fetched" if is_fetched else "released",
        "note": "(already downloaded)" * is_fetched,
        "path": str(directory),
        "notebooks": [{"notebook_id": n, "path": str(directory / f"{n}.ipynb")} for n in names],
    }


def _build_submitted_row(connection: CourseConnection, receipt: Receipt) -> Row:
    directory = connection.base_directory / receipt.assignment
    version = workspace.read_feedback_version(directory, receipt)
    is_fetched = version is not None
    feedback_path = str(workspace.get_feedback_directory(directory, receipt))
    state = "already fetched" if version == receipt.feedback_version else "ready to be fetched"
    return {
        "course_id": connection.course_id,
        "student_id": receipt.student,
        "assignment_id": receipt.assignment,
        "timestamp": receipt.timestamp,
        "status": "submitted",
        "note": f"(feedback {state})" if receipt.feedback_version else "",
        "receipt": " ".join((receipt.headline, *receipt.remarks)),
        "notebooks": [],
        "has_exchange_feedback": receipt.feedback_version is not None,
        "has_local_feedback": is_fetched,
        "feedback_updated": is_fetched and receipt.feedback_version not in (None, version),
        "local_feedback_path": feedback_path if is_fetched else None,
    }

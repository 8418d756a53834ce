"""The per-request context of the review use cases, and the state that outlives a request."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bigrade import gradebook as gb
from bigrade.gradebook.course_secret import load_verified_secret
from bigrade.gradebook.group_marks import load_group_marks
from bigrade.gradebook.group_offers import OfferFinder
from bigrade.models.errors import ConflictError, NotFoundError
from bigrade.notebook.template import Question
from bigrade.reporting.analytics.cohort import Cohort, load_cohort
from bigrade.reporting.analytics.copy_detection import CopyMatch
from bigrade.services.review.anonymisation import Aliases, Anonymiser
from bigrade.services.review.leases import LeaseRegistry

MAX_UNDO_DEPTH = 50  # of the undo shortcut; the history page can undo older actions


class StaleStateError(ConflictError):
    """The data changed after the actor loaded it, so nothing was saved."""


class UndoEntry(NamedTuple):
    action_id: str
    url: str  # of the page on which the action was made


@dataclass
class AssignmentCache:
    """A cohort and the data derived from it. It is replaced whenever a result changes."""

    cohort: Cohort
    aliases: Aliases
    manual_grades: gb.ManualGradeCache
    copy_detection: Future[list[CopyMatch]] | None = None


class ReviewState:
    """The in-memory state shared by all requests. A restart drops it and loses no grades."""

    def __init__(self) -> None:
        self.leases = LeaseRegistry()
        self.actors_shown_names: set[str] = set()
        self.undo_stacks: dict[tuple[str, str], deque[UndoEntry]] = {}  # by (actor, assignment)
        self._caches: dict[str, AssignmentCache] = {}

    @contextmanager
    def open_context(
        self, gradebook: gb.Gradebook, assignment: str, actor: str, *, write: bool = False
    ) -> Iterator["ReviewContext"]:
        """Yield a context whose reads and writes form one transaction."""
        if write:  # a full reload is slow, so do it before taking the write lock
            self._refresh_cache(gradebook, assignment)
        with gradebook.write_transaction() if write else gradebook.read_transaction():
            dates = gb.load_assignment_dates(gradebook).get(assignment)
            if dates and dates.is_removed:
                raise NotFoundError(f"{assignment} is removed, so it has nothing to review.")
            yield ReviewContext(self, self._refresh_cache(gradebook, assignment), gradebook, actor)

    def _refresh_cache(self, gradebook: gb.Gradebook, assignment: str) -> AssignmentCache:
        cache = self._caches.get(assignment)
        cohort = load_cohort(gradebook, assignment, cache.cohort if cache else None)
        if cache is None or cohort is not cache.cohort:
            aliases = Aliases(load_verified_secret(gradebook), assignment, cohort.result_ids)
            cache = AssignmentCache(cohort, aliases, gb.ManualGradeCache(assignment))
            self._caches[assignment] = cache
        return cache


class ReviewContext:
    """One actor's view of one assignment, for the duration of a transaction."""

    def __init__(
        self, state: ReviewState, cache: AssignmentCache, gradebook: gb.Gradebook, actor: str
    ) -> None:
        self._state = state
        self.cache = cache
        self.gradebook = gradebook
        self.actor = actor
        self.assignment = cache.cohort.assignment
        self.cohort = cache.cohort
        self.aliases = cache.aliases
        self.leases = state.leases

    @cached_property
    def anonymiser(self) -> Anonymiser:
        return Anonymiser(self.gradebook, self.aliases, self.shows_names)

    @property
    def shows_names(self) -> bool:
        return self.actor in self._state.actors_shown_names

    def set_shows_names(self, shows_names: bool) -> None:
        """Turn anonymisation off or on for this actor's later requests, on every assignment."""
        if shows_names:
            self._state.actors_shown_names.add(self.actor)
        else:
            self._state.actors_shown_names.discard(self.actor)

    @property
    def undo_stack(self) -> deque[UndoEntry]:
        key = self.actor, self.assignment
        return self._state.undo_stacks.setdefault(key, deque(maxlen=MAX_UNDO_DEPTH))

    def get_question(self, question_id: str) -> Question:
        if question_id not in self.cohort.questions:
            raise NotFoundError(f"{self.assignment} has no question {question_id!r}.")
        return self.cohort.questions[question_id]

    def load_all_manual_grades(self) -> Mapping[str, Mapping[str, gb.ManualGrade]]:
        """Return the manual grades by question, then student. An ungraded question is absent."""
        return self.cache.manual_grades.load(self.gradebook)

    def load_manual_grades(self, question: Question) -> Mapping[str, gb.ManualGrade]:
        """Return the manual grades on `question`, by student."""
        return self.load_all_manual_grades().get(question.id, {})

    def create_offer_finder(self, question: Question) -> OfferFinder:
        with self.gradebook.read_transaction() as connection:
            marks = load_group_marks(connection, self.assignment, question.id)
        return OfferFinder(self.gradebook, self.assignment, question, marks)

    def load_response(self, question: Question, student: str) -> gb.StudentResponse:
        for response in gb.load_responses(self.gradebook, self.assignment, question.id, [student]):
            return response
        raise NotFoundError(f"{question.id} was added after this work was graded. Grade it again.")

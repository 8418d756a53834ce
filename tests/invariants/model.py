"""What the totals of a small course must be, computed from the story so far with no database."""

import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

STUDENTS = ("ann", "bob", "cy")
CODE_ANSWERS = ("x = 1", "x = 2", "x = 3")
PERCENT_PER_DAY = 10


class HiddenTest(NamedTuple):
    credits: tuple[float, ...]  # of each of CODE_ANSWERS
    doubt: str  # the reason for which it sends the last of CODE_ANSWERS to a TA, if any

    def get_credit(self, answer):
        return self.credits[CODE_ANSWERS.index(answer)]

    def get_doubt(self, answer):
        return self.doubt if answer == CODE_ANSWERS[-1] else ""


class Work(NamedTuple):
    """The files of an attempt: two answers, or a kind of attempt that has nothing to grade."""

    code: str = ""
    essay: str = ""
    defect: str = ""  # "blank", "pdf" or "truncated"


class Attempt(NamedTuple):
    work: Work
    time: datetime


class Mark(NamedTuple):
    fraction: float  # of the question's points
    extra_credit: float
    seen_credit: float | None
    serial: int  # distinguishes two saves of the same values


class Expectation(NamedTuple):
    score: float | None  # None if no total may leave the system
    may_be_held: bool
    upper_limit: float = 0  # the maximum plus extra credit


@dataclass(eq=False)
class AssignmentModel:
    name: str
    due: datetime
    test: HiddenTest
    points: dict[str, float]
    attempts: dict[str, list[Attempt]] = field(default_factory=lambda: {s: [] for s in STUDENTS})
    marks: dict[tuple[str, str], Mark] = field(default_factory=dict)  # by student and answer
    settlements: dict[tuple[str, Work], str] = field(default_factory=dict)  # the doubt seen
    group_marked_answers: set[str] = field(default_factory=set)

    def list_candidates(self, student, policy):
        """Return the attempts of which the best counts."""
        attempts = self.attempts[student]
        with_work = [each for each in attempts if not each.work.defect]
        if policy == "last" or not with_work:
            return (with_work or attempts)[-1:]
        on_time = [each for each in with_work if each.time <= self.due]
        return on_time[-1:] + [each for each in with_work if each.time > self.due][-1:]

    def count_late_days(self, student, attempt):
        first_time = min(each.time for each in self.attempts[student] if each.work == attempt.work)
        return max(0, math.ceil((first_time - self.due) / timedelta(days=1)))

    def compute_raw_score(self, student, work):
        """Return the score before penalties, or None while a person must decide."""
        doubt = self.test.get_doubt(work.code)
        if doubt and self.settlements.get((student, work)) != doubt:
            return None
        total = 0
        credits = {"code": self.test.get_credit(work.code), "essay": None if work.essay else 0}
        for question, credit in credits.items():
            points, mark = self.points[question], self.marks.get((student, getattr(work, question)))
            if mark and mark.seen_credit != credit and mark.fraction < (credit or 0):
                return None
            if not (0 <= mark.fraction <= 1 if mark else credit is not None):
                return None
            total += mark.fraction * points + mark.extra_credit if mark else credit * points
        return total

    def compute_expectation(self, student, policy, slip_days):
        candidates = self.list_candidates(student, policy)
        if not candidates:
            return Expectation(None, may_be_held=False)
        if candidates[0].work.defect:
            return Expectation(0, may_be_held=True)
        totals, may_be_held, extra_credit = [], False, 0
        for attempt in candidates:
            work = attempt.work
            raw_score = self.compute_raw_score(student, work)
            is_unmarked = (student, work.code) not in self.marks
            may_be_held |= raw_score is None
            may_be_held |= is_unmarked and work.code in self.group_marked_answers
            marks = filter(None, (self.marks.get((student, answer)) for answer in work[:2]))
            extra_credit += sum(mark.extra_credit for mark in marks)
            if raw_score is not None:
                late_days = max(0, self.count_late_days(student, attempt) - slip_days)
                totals.append(raw_score * max(0, 1 - late_days * PERCENT_PER_DAY / 100))
        upper_limit = sum(self.points.values()) + extra_credit
        return Expectation(max(totals, default=None), may_be_held, upper_limit)


def compute_expectations(assignments, policy, slip_days):
    """Return the expectation for each assignment and student. Slip days need the policy "last"."""
    expectations = {}
    for student in STUDENTS:
        slip_days_left = slip_days
        for assignment in sorted(assignments, key=lambda each: (each.due, each.name)):
            expectation = assignment.compute_expectation(student, policy, slip_days_left)
            expectations[assignment.name, student] = expectation
            for attempt in assignment.list_candidates(student, policy):
                late_days = assignment.count_late_days(student, attempt)
                slip_days_left = max(0, slip_days_left - late_days)
    return expectations

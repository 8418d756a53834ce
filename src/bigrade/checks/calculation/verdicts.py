"""Grades one hand answer. No message reveals the key, beyond whether the answer matches it."""

from collections.abc import Mapping
from typing import Any

from bigrade.checks.calculation.definition import CalculationDefinition
from bigrade.checks.calculation.follow_through import FollowThrough
from bigrade.checks.calculation.function import CalculationFunction
from bigrade.checks.calculation.rounding import get_max_rounding_error, matches_numbers
from bigrade.checks.calculation.table import Row
from bigrade.hand.answers import ParsedAnswer, is_blank
from bigrade.hand.personal import STUDENT_ID_VARIABLE, normalise_student_id
from bigrade.hand.tokens import UnreadableAnswerError
from bigrade.models.result import BehaviourFingerprint, CheckResult, Verdict


def grade_calculation(
    question: CalculationDefinition, values: Mapping[str, Any], student: str, row: Row
) -> Verdict:
    typed = values.get(question.id)
    id_problem = (
        _find_id_problem(values.get(STUDENT_ID_VARIABLE), student) if question.table else None
    )
    # None may also mean that the cell raised, as it does if it uses `my_numbers` without an id.
    if is_blank(typed) and not (id_problem and typed is None):
        cause = f"{question.id} has no answer."
        return Verdict("unanswered", 0, cause=cause, fingerprint=BehaviourFingerprint("unanswered"))
    failed_checks = (CheckResult(question.label, False),)
    try:
        answer = question.parse_answer(typed, row)
    except UnreadableAnswerError as error:
        if id_problem:
            return Verdict("manual", None, cause=id_problem)
        cause = f"{question.id} cannot be read: {error}."
        if _contains_correct_value(question, values, row):
            cause += " It may contain the right value, so a TA will score it."
            return Verdict(
                "manual", None, cause=cause, fingerprint=BehaviourFingerprint("manual:unreadable")
            )
        return Verdict(
            "failed", 0, failed_checks, cause, fingerprint=BehaviourFingerprint("error:unreadable")
        )
    if id_problem:
        return Verdict("manual", None, cause=id_problem, value=answer.text)
    if question.is_match(answer, question.get_expected_values(row)):
        return _build_passed_verdict(question, answer)
    follow_through = FollowThrough(row, values)
    if follow_through.is_derived_from_steps(question, question.key, answer):
        return _build_passed_verdict(
            question, answer, follow_through.list_incorrect_steps(question)
        )
    mistake = _find_mistake(question, answer, row, follow_through)
    if mistake:
        fingerprint = BehaviourFingerprint(f"mistake:{mistake.name}")
    else:
        fingerprint = _compute_fingerprint(answer)
    return Verdict(
        "failed",
        0,
        failed_checks,
        counterexample=f"Your answer reads as {answer.text}, which is not right.",
        hint=mistake.hint if mistake else None,
        remarks=() if mistake else _list_rounding_remarks(question, answer, row),
        fingerprint=fingerprint,
        value=answer.text,
    )


def _contains_correct_value(
    question: CalculationDefinition, values: Mapping[str, Any], row: Row
) -> bool:
    """Return whether an unreadable answer contains the key, or its follow-through value."""
    follow_through, expected = FollowThrough(row, values), question.get_expected_values(row)
    return any(
        question.is_match(candidate, expected)
        or follow_through.is_derived_from_steps(question, question.key, candidate)
        for candidate in question.find_candidates(values.get(question.id), row)
        if candidate.values
    )


def _find_id_problem(typed: object, student: str) -> str | None:
    """Return why `typed` is not the id `student`. It names neither, as TAs grade anonymously."""
    if normalise_student_id(typed) == normalise_student_id(student):
        return None
    problem = (
        "is not the id that this was submitted under"
        if normalise_student_id(typed)
        else "is not set"
    )
    return f"student_id {problem}, so a TA will check which numbers this answer is for."


def _build_passed_verdict(
    question: CalculationDefinition, answer: ParsedAnswer, incorrect_steps: list[str] | None = None
) -> Verdict:
    remarks = []
    if incorrect_steps:
        remarks.append(
            f"This follows from your own {' and '.join(incorrect_steps)}, so the earlier slip "
            "costs you marks only once."
        )
    checks = (CheckResult(question.label, True),)
    return Verdict(
        "passed",
        1,
        checks,
        remarks=tuple(remarks),
        fingerprint=BehaviourFingerprint("correct"),
        value=answer.text,
    )


def _find_mistake(
    question: CalculationDefinition, answer: ParsedAnswer, row: Row, follow_through: FollowThrough
) -> CalculationFunction | None:
    """Return the known mistake that matches `answer`, or None if the matches' hints differ."""
    matches = [
        mistake
        for mistake, values in question.list_mistake_values(row)
        if question.is_match(answer, values)
    ]
    matches = matches or [
        mistake
        for mistake in question.mistakes
        if follow_through.is_derived_from_steps(question, mistake, answer)
    ]
    return matches[0] if len({mistake.hint for mistake in matches}) == 1 else None


def _list_rounding_remarks(
    question: CalculationDefinition, answer: ParsedAnswer, row: Row
) -> tuple[str, ...]:
    if question.symbols.names or not any(answer.values):
        return ()
    key, decimals = question.get_expected_values(row), question.decimals
    if matches_numbers(answer, key, decimals=1):
        if decimals is None:
            return (
                'It is rounded, and the exact value is asked for. Type it as text, like "2/7".',
            )
        return (f"It is rounded too far: keep at least {decimals} decimals.",)
    max_error = max(abs(value - exact) for value, exact in zip(answer.values, key, strict=True))
    if decimals and max_error < 3 * get_max_rounding_error(decimals):
        return ("It is very near. Keep every digit until the end, and then round to the nearest.",)
    return ()


def _compute_fingerprint(answer: ParsedAnswer) -> BehaviourFingerprint:
    values = [max(-1e300, min(float(value), 1e300)) for value in answer.values]
    return BehaviourFingerprint("outputs:typed", tuple((value, abs(value)) for value in values))

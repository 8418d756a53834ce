"""Rules for comparing how much work two copies of a notebook contain."""

import re

_IDENTITY = (
    r"(?:(?:student|your|my|first|last|full|user|group|team|partner)[ _-]?)?"
    r"(?:names?|ids?|e-?mail|login)|student[ _-]?number|net_?id|collaborators?|authors?|partners?"
)
_IDENTITY_ID = re.compile(_IDENTITY, re.IGNORECASE)
# `student_id = "ab12"` or `**Name:** Ann`, but not `name = compute_name()`
_IDENTITY_LINE = re.compile(rf"""\W{{0,8}}(?:{_IDENTITY})[ *]*(?::|= *[\["'\d])""", re.IGNORECASE)


def is_identity_cell(grade_id: str, source: str) -> bool:
    """Return whether a cell only identifies the student, so that filling it in is not work."""
    if _IDENTITY_ID.fullmatch(grade_id):
        return True
    lines = [line for line in map(str.strip, source.splitlines()) if line and line[0] != "#"]
    return bool(lines) and all(map(_IDENTITY_LINE.match, lines))


def has_significantly_more_answers(answer_count: int, graded_count: int) -> bool:
    """Return whether `answer_count` exceeds `graded_count` by at least half.

    A smaller excess is usual for an old copy, in which the student tried a question and gave up.
    """
    return answer_count > graded_count and 2 * answer_count >= 3 * graded_count

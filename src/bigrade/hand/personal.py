"""Personal numbers: each student's row of the table that is released beside the notebook."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

NUMBERS_FILE = "my_numbers.json"
STUDENT_ID_VARIABLE = "student_id"  # the notebook variable in which a student types their id
_NUMERAL = re.compile(r"[-+]?(\d+/\d+|\d*\.?\d+([eE][-+]?\d+)?)")


class PersonalNumbers(dict[str, Any]):
    """A student's numbers by name. It is empty if `student_id` is not set."""

    def __missing__(self, name: str) -> NoReturn:
        if not self:
            raise LookupError(_format_id_prompt())
        raise KeyError(f"your numbers are {', '.join(self)}; there is no {name}")

    def _ipython_display_(self) -> None:
        """Display nothing, because `my_numbers` has printed the numbers."""


def my_numbers(question: str, student_id: object) -> PersonalNumbers:
    """Print and return the numbers of `question` for `student_id`."""
    if not normalise_student_id(student_id):
        print(_format_id_prompt())
        return PersonalNumbers()
    try:
        tables = json.loads(Path(NUMBERS_FILE).read_bytes())
    except FileNotFoundError:
        raise FileNotFoundError(
            f"{NUMBERS_FILE} came with this notebook and must be in the same directory "
            f"({Path.cwd()})."
        ) from None
    if question not in tables:
        raise LookupError(
            f"{NUMBERS_FILE} has no numbers for {question}, only for {', '.join(tables)}."
        )
    owner_id = tables[question].get("same_as", question)
    rows = tables[owner_id]["rows"]
    row = rows[compute_row_index(tables[owner_id]["course"], owner_id, student_id, len(rows))]
    print(f"The numbers for {str(student_id).strip()}:")
    for name, value in row.items():
        print(f"  {name} = {_format_value(value)}")
    if warning := _format_login_warning(student_id):
        print(warning)
    return PersonalNumbers(
        {name: convert_numbers(value, _parse_number) for name, value in row.items()}
    )


def identified(student_id: object) -> None:
    """Assert that `student_id` is set. On a hub, print a warning if it is not the login."""
    if not normalise_student_id(student_id):
        raise AssertionError(_format_id_prompt())
    if warning := _format_login_warning(student_id):
        print(warning)


def normalise_student_id(student_id: object) -> str:
    """Return `student_id` stripped and case-folded, or "" if it is not an id."""
    if isinstance(student_id, bool) or not isinstance(student_id, str | int):
        return ""
    text = str(student_id).strip().casefold()
    return text if text.strip(".…") else ""


def compute_row_index(course_id: str, question_id: str, student_id: object, row_count: int) -> int:
    """Return a student's row index. Changing the hash would change the numbers of started work."""
    digest = hashlib.sha256(
        json.dumps([course_id, question_id, normalise_student_id(student_id)]).encode()
    )
    return int.from_bytes(digest.digest()[:8]) % row_count


def convert_numbers(value: Any, convert: Callable[[str], Any]) -> Any:
    """Apply `convert` to the text of every number or numeric string nested in `value`."""
    if isinstance(value, list | tuple):
        return [convert_numbers(item, convert) for item in value]
    if isinstance(value, dict):
        return {name: convert_numbers(item, convert) for name, item in value.items()}
    return convert(str(value)) if _NUMERAL.fullmatch(str(value)) else value


def _parse_number(text: str) -> int | float | Fraction:
    if "/" in text:
        return Fraction(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _format_value(value: object) -> str:
    return f"[{', '.join(map(_format_value, value))}]" if isinstance(value, list) else str(value)


def _format_id_prompt() -> str:
    example = os.environ.get("JUPYTERHUB_USER") or "ab12"
    return (
        "Type the id that you submit under, in quotes, in the cell that sets student_id "
        f'(student_id = "{example}"). Run that cell, then this one again.'
    )


def _format_login_warning(student_id: object) -> str:
    login = os.environ.get("JUPYTERHUB_USER", "")
    if normalise_student_id(login) in ("", normalise_student_id(student_id)):
        return ""
    return f'You are signed in as {login}. For your own numbers, set student_id = "{login}".'

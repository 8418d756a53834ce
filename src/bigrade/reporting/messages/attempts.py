"""The sentences on which attempt counts, for the command and the pages."""

POLICY_DESCRIPTIONS = {
    "better": "the better of the last on-time attempt and the last late one counts",
    "last": "the last attempt before the cut-off counts",
    "last_on_time": "the last on-time attempt counts, or the last late one if there is none",
    "best": "the attempt with the highest total counts",
}


def format_choice(assignment: str, number: int | None) -> str:
    if number is None:
        return f"The late policy decides which attempt at {assignment} counts."
    return f"Attempt {number} at {assignment} counts."

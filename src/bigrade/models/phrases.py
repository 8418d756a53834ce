"""Formats counts, lists and spelling suggestions for messages."""

import difflib
from collections.abc import Iterable, Sequence


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_truncated_list(items: Sequence[str], max_items: int = 20) -> str:
    """Join the first `max_items` of `items`, and append the count of the others."""
    suffix = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + suffix


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `candidates` to `name`, or an empty string."""
    matches = difflib.get_close_matches(name.lower(), list(candidates), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""

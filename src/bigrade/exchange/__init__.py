"""The client side of the exchange of assignments, submissions and feedback."""

from typing import Any

_PLUGINS = {
    "exchange": "ExchangePlugin",
    "list": "List",
    "fetch_assignment": "FetchAssignment",
    "submit": "Submit",
    "fetch_feedback": "FetchFeedback",
    "release_assignment": "ReleaseAssignment",
    "collect": "Collect",
    "release_feedback": "ReleaseFeedback",
}


def configure(c: Any) -> None:
    """Make nbgrader use these plugins in place of a shared directory."""
    for setting, plugin in _PLUGINS.items():
        c.ExchangeFactory[setting] = f"bigrade.exchange.plugins.{plugin}"

"""Read by `nbgrader` in the terminals of a hub user's server."""

from bigrade.exchange import configure

configure(get_config())  # type: ignore[name-defined]  # noqa: F821

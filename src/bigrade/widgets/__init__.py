"""Lesson widgets for a student's notebook. docs/widgets.md is the guide for authors.

The functions exported here print plain text, so a notebook can import them without ipywidgets.
"""

from bigrade.widgets.errors import short_errors
from bigrade.widgets.progress import ready, what_is_left

__all__ = ["ready", "short_errors", "what_is_left"]

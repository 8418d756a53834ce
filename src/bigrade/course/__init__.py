"""A course's settings and directory layout."""

from bigrade.course.directory import Course
from bigrade.course.settings import LatePolicy, Limits, Settings

__all__ = ["Course", "LatePolicy", "Limits", "Settings"]

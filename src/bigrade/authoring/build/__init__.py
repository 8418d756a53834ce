"""Builds `assignments/` from `solutions/`.

nbgrader and the gradebook are imported inside the functions that use them, so that they load
while the workers import the graders.
"""

from bigrade.authoring.build.draft import ReleaseDraft, create_draft, create_drafts, start_drafts
from bigrade.authoring.build.release import (
    build_assignment,
    install_draft,
    list_stale_files,
    write_release,
)

__all__ = [
    "ReleaseDraft",
    "build_assignment",
    "create_draft",
    "create_drafts",
    "install_draft",
    "list_stale_files",
    "start_drafts",
    "write_release",
]

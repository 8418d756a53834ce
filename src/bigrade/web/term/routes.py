"""The routes and navigation links of the term section."""

from bigrade.web import NavigationLink, Role, Section
from bigrade.web.term.handlers import (
    ArchiveDownloadHandler,
    ArchiveHandler,
    CollectHandler,
    DeadlinesHandler,
    ExportDownloadHandler,
    ExportHandler,
    RosterHandler,
)

SECTION = Section(
    "term",
    [
        ("term/?", RosterHandler),
        ("term/deadlines", DeadlinesHandler),
        ("term/collect", CollectHandler),
        ("term/export", ExportHandler),
        ("term/export/file", ExportDownloadHandler),
        ("term/archive", ArchiveHandler),
        ("term/archive/file", ArchiveDownloadHandler),
    ],
    [NavigationLink("Term", "term", Role.INSTRUCTOR)],
)

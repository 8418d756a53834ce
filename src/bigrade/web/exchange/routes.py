"""The routes and navigation links of the exchange section."""

from bigrade.web import NavigationLink, Role, Section
from bigrade.web.exchange import api
from bigrade.web.exchange.api import (
    NAME_PATTERN,
    NUMBER_PATTERN,
)
from bigrade.web.exchange.pages import (
    FeedbackPageHandler,
    FormgraderRedirectHandler,
    HomeHandler,
    StudentWorkHandler,
    UploadFormHandler,
)
from bigrade.web.exchange.updates import CopyHandler, UpdateFormHandler

SECTION = Section(
    "exchange",
    [
        ("?", HomeHandler),
        ("work", StudentWorkHandler),
        (f"work/{NAME_PATTERN}", UploadFormHandler),
        (f"work/{NAME_PATTERN}/{NUMBER_PATTERN}(?:/{NAME_PATTERN})?", FeedbackPageHandler),
        (f"update/{NAME_PATTERN}", UpdateFormHandler),
        (f"api/copies/{NAME_PATTERN}", CopyHandler),
        ("formgrader", FormgraderRedirectHandler),
        *api.ROUTES,
    ],
    [
        NavigationLink("My work", "work", Role.STUDENT),
        NavigationLink("Formgrader", "formgrader", Role.TA),
    ],
)

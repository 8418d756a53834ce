"""The routes and navigation link of the assignments section."""

from bigrade.web import NavigationLink, Role, Section
from bigrade.web.assignments.handlers import AssignmentsPageHandler, LifecycleHandler
from bigrade.web.assignments.jobs import JobPageHandler

SECTION = Section(
    "assignments",
    [
        ("assignments", AssignmentsPageHandler),
        ("assignments/([^/]+)/(rename|remove|restore)", LifecycleHandler),
        ("jobs/([^/]+)", JobPageHandler),
    ],
    [NavigationLink("Assignments", "assignments", Role.TA)],
)

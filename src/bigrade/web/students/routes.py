"""The routes and navigation link of the students section."""

from bigrade.web import NavigationLink, Role, Section
from bigrade.web.students import anonymous, handlers

_STUDENT = "students/(?P<student>[^/]+)"
_ASSIGNMENT = "(?P<assignment>[^/]+)"

SECTION = Section(
    "students",
    [
        ("students/?", handlers.StudentListHandler),
        (_STUDENT, handlers.StudentHandler),
        (rf"{_STUDENT}/{_ASSIGNMENT}/(?P<number>\d{{1,6}})", handlers.StudentAttemptHandler),
        (f"attempts/{_ASSIGNMENT}/(?P<alias>[^/]+)", anonymous.AnonymousAttemptsHandler),
    ],
    [NavigationLink("Students", "students", Role.TA)],
)

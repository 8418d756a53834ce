"""The sections of the course service, in the order of the navigation bar."""

from bigrade.web.assignments import routes as assignment_routes
from bigrade.web.exchange import routes as exchange_routes
from bigrade.web.review import routes as review_routes
from bigrade.web.scores import routes as score_routes
from bigrade.web.students import routes as student_routes
from bigrade.web.term import routes as term_routes

SECTIONS = [
    assignment_routes.SECTION,
    review_routes.SECTION,
    student_routes.SECTION,
    term_routes.SECTION,
    exchange_routes.SECTION,
    score_routes.SECTION,
]

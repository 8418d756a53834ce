"""The course service's HTTP layer: the application, base handlers and each section's pages."""

from bigrade.services.runtime import CourseRuntime, Role, User
from bigrade.web.application import NavigationLink, Section, create_server
from bigrade.web.handlers import BaseHandler, UploadHandler

__all__ = [
    "BaseHandler",
    "CourseRuntime",
    "NavigationLink",
    "Role",
    "Section",
    "UploadHandler",
    "User",
    "create_server",
]

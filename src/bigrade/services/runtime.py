"""A course's state in a long-running process, and the roles of hub users in it."""

import logging
import threading
import time
from dataclasses import dataclass
from enum import IntEnum

from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.gradebook import Gradebook, has_roster, load_students, resolve_student_ids
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.factory import BackendRegistry
from bigrade.models.errors import BigradeError
from bigrade.services.term.roster import list_roster

log = logging.getLogger("bigrade")

# A failed reload is retried on each access, unless it was slow, as a connection timeout is.
SLOW_RELOAD_SECONDS = 1
RELOAD_RETRY_SECONDS = 30


class Role(IntEnum):
    """Each role has all permissions of the lower ones."""

    NON_MEMBER = 0
    STUDENT = 1
    TA = 2
    INSTRUCTOR = 3

    @property
    def label(self) -> str:
        return "TA" if self is Role.TA else self.name.lower()


@dataclass(frozen=True)
class User:
    name: str  # the login; for a student, as spelt in the gradebook
    role: Role


class CourseRuntime:
    """A course, its gradebook and its grading backend, which follow `course_config.py`.

    Threads may share one instance.
    """

    def __init__(self, course: Course) -> None:
        self._course = course
        self._gradebook: Gradebook | None = None
        self._backends = BackendRegistry()
        self._config_bytes: bytes | None = None  # of the settings in force
        self._failed_bytes: bytes | None = None
        self._retry_time = 0.0
        self._lock = threading.RLock()
        self.config_error: str | None = None  # why the latest edit was not applied
        self.submission_event = threading.Event()  # wakes the background grader
        self.grading_errors: dict[str, str] = {}  # by assignment

    @property
    def course(self) -> Course:
        """The course with its last valid settings, so that a typo causes no outage."""
        with self._lock:
            try:
                config_bytes = (self._course.root / CONFIG_FILE_NAME).read_bytes()
                if config_bytes == self._config_bytes:
                    self.config_error = None
                elif config_bytes != self._failed_bytes or time.monotonic() >= self._retry_time:
                    self._reload_course(config_bytes)
            except (BigradeError, OSError) as error:
                if str(error) != self.config_error:
                    log.error("The settings are unchanged: %s", error)
                self.config_error = str(error)
            return self._course

    def _reload_course(self, config_bytes: bytes) -> None:
        """Apply the file, or raise. The cause may be outside it, so a failure is retried."""
        start_time = time.monotonic()
        try:
            course = Course.load(self._course.root)
            if (previous_gradebook := self._gradebook) and course != self._course:
                self._gradebook = Gradebook(course)
                previous_gradebook.close()  # only its idle connections: threads may still use it
        except (BigradeError, OSError):
            is_slow = time.monotonic() - start_time > SLOW_RELOAD_SECONDS
            self._retry_time = time.monotonic() + (RELOAD_RETRY_SECONDS if is_slow else 0)
            self._failed_bytes = config_bytes
            raise
        self._course, self._config_bytes, self.config_error = course, config_bytes, None

    @property
    def gradebook(self) -> Gradebook:
        with self._lock:
            course = self.course
            self._gradebook = self._gradebook or Gradebook(course)
            return self._gradebook

    @property
    def backend(self) -> Backend:
        return self._backends.get_backend(self.course.settings.scheduler)

    def close(self) -> None:
        """Stop the workers of every backend that was used."""
        self._backends.close()

    def find_staff_role(self, login: str) -> Role | None:
        settings = self.course.settings
        for role, logins in ((Role.INSTRUCTOR, settings.instructors), (Role.TA, settings.tas)):
            if login.lower() in map(str.lower, logins):
                return role
        return None

    def identify_user(self, login: str) -> User:
        """Return the user for `login`. Without a roster, every non-staff login is a student."""
        if role := self.find_staff_role(login):
            return User(login.lower(), role)
        gradebook = self.gradebook
        with gradebook.read_transaction():
            name = resolve_student_ids(gradebook, [login]).get(login, login)
            records = load_students(gradebook, [name])
            is_enrolled = any(record.is_on_roster and not record.dropped for record in records)
            is_student = is_enrolled or not has_roster(gradebook)
        return User(name, Role.STUDENT if is_student else Role.NON_MEMBER)

    def list_member_logins(self) -> list[str]:
        """Return the lower-case logins of the staff and the enrolled students."""
        settings = self.course.settings
        student_ids = (record.id for record in list_roster(self.gradebook))
        logins = (*settings.instructors, *settings.tas, *student_ids)
        return list(dict.fromkeys(map(str.lower, logins)))

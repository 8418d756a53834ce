"""The key that signs cookies and XSRF tokens. It is stored, so open forms survive a restart."""

import secrets
import tempfile
from contextlib import suppress

from bigrade.course import Course
from bigrade.course.settings import COOKIE_SECRET_FILE_NAME

_SECRET_BYTE_COUNT = 32


def load_cookie_secret(course: Course) -> bytes:
    """Return the key from the course's state directory. Replace a missing or truncated file."""
    path = course.state_directory / COOKIE_SECRET_FILE_NAME
    if path.exists() and path.stat().st_size < _SECRET_BYTE_COUNT:
        path.unlink(missing_ok=True)
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as temporary_file:
            temporary_file.write(secrets.token_bytes(_SECRET_BYTE_COUNT))
            temporary_file.flush()
            with suppress(FileExistsError):  # the course's other service created it first
                path.hardlink_to(temporary_file.name)
    return path.read_bytes()

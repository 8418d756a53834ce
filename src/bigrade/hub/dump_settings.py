"""Prints a course's settings as JSON, for a hub that must not run `course_config.py` itself."""

import sys
from pathlib import Path

import msgspec

from bigrade.course import Course
from bigrade.models.errors import BigradeError

if __name__ == "__main__":
    try:
        settings = Course.load(Path(sys.argv[1])).settings
    except BigradeError as error:
        sys.exit(str(error))
    print(f"\n{msgspec.json.encode(settings).decode()}")  # course_config.py may have printed too

"""The layout of a course directory."""

import fcntl
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bigrade.course.database_url import build_sqlite_url
from bigrade.course.settings import CONFIG_FILE_NAME, Settings, read_settings
from bigrade.models.errors import ConfigurationError, NotFoundError
from bigrade.models.phrases import format_suggestion, format_truncated_list

_TEMPORARY_SECRET = secrets.token_hex(32)


@dataclass(frozen=True)
class Course:
    """A directory with a `course_config.py`."""

    root: Path
    settings: Settings

    @classmethod
    def load(cls, root: Path) -> Self:
        root = root.resolve()
        if not (root / CONFIG_FILE_NAME).is_file():
            raise ConfigurationError(
                f"There is no {CONFIG_FILE_NAME} in {root}. "
                "Name a course with --course DIR, or start one with `bigrade init DIR`."
            )
        course = cls(root, read_settings(root / CONFIG_FILE_NAME))
        for setting in ("due", "early_results", "assignments"):  # a typo would drop the entry
            for name in getattr(course.settings, setting):
                # One that was built or graded, and has vanished since, is no typo.
                state_paths = (f".bigrade/{kind}/{name}" for kind in ("released-files", "results"))
                paths = course.get_solution_directory(name), *(root / path for path in state_paths)
                if not any(path.is_dir() for path in paths):
                    suggestion = format_suggestion(name, course.assignments)
                    raise ConfigurationError(
                        f"{CONFIG_FILE_NAME}: {setting}: solutions/ has no {name!r}.{suggestion}"
                    )
        return course

    @property
    def id(self) -> str:
        return self.settings.course_id

    @property
    def assignments(self) -> list[str]:
        """The sorted names of the directories of `solutions/` that contain a notebook."""
        notebooks = self.root.glob("solutions/[!.]*/[!.]*.ipynb")
        return sorted({notebook.parent.name for notebook in notebooks})

    def require_assignment(self, assignment: str) -> str:
        """Return `assignment` if it exists, or raise a `NotFoundError` that lists those that do."""
        assignments = self.assignments
        if assignment not in assignments:
            if message := self.describe_nested_notebooks().get(assignment):
                raise NotFoundError(message)
            suggestion = format_suggestion(assignment, assignments)
            raise NotFoundError(
                f"There is no assignment {assignment!r} in solutions/.{suggestion} "
                f"The course has: {', '.join(assignments) or 'none'}."
            )
        return assignment

    def describe_nested_notebooks(self) -> dict[str, str]:
        """Return a message for each directory of `solutions/` with only nested notebooks."""
        assignments = self.assignments
        messages = {}
        for directory in sorted(self.root.glob("solutions/[!.]*/")):
            if directory.name in assignments:
                continue
            paths = (path.relative_to(directory) for path in sorted(directory.rglob("*.ipynb")))
            if names := [str(p) for p in paths if not any(n.startswith(".") for n in p.parts)]:
                messages[directory.name] = (
                    f"solutions/{directory.name} is not an assignment: its only notebooks are in "
                    f"subdirectories ({format_truncated_list(names, 5)}). "
                    "Move each to solutions/<assignment>/."
                )
        return messages

    def get_solution_directory(self, assignment: str) -> Path:
        return self.root / "solutions" / assignment

    def get_release_directory(self, assignment: str) -> Path:
        return self.root / "assignments" / assignment

    @property
    def data_directories(self) -> tuple[str, ...]:
        """The `data_directories` setting as absolute paths. A relative one is under `root`."""
        paths = (Path(path).expanduser() for path in self.settings.data_directories)
        return tuple(str(self.root / path) for path in paths)

    def ensure_private_directory(self, name: str) -> Path:
        """Return `root / name`, such as `autograded`, creating it if needed, with mode 0700."""
        directory = self.root / name
        directory.mkdir(mode=0o700, exist_ok=True)
        if directory.stat().st_mode & 0o077:
            with suppress(PermissionError):  # only the owner can change the mode
                directory.chmod(0o700)
        return directory

    @property
    def state_directory(self) -> Path:
        """The private directory for bigrade's files that have no equivalent in nbgrader."""
        return self.ensure_private_directory(".bigrade")

    @property
    def database_url(self) -> str:
        return self.settings.database or build_sqlite_url(self.root / "gradebook.db")

    @property
    def secret_path(self) -> Path:
        return self.root / ".bigrade/secret"

    def read_secret(self) -> str | None:
        """Return the stored seed of the hidden inputs, or None if it is missing or empty."""
        try:
            return self.secret_path.read_text(errors="replace").strip() or None
        except FileNotFoundError:
            return None

    def create_secret(self) -> str:
        """Store a random secret unless there is one, and return the stored one."""
        directory = os.open(self.state_directory, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)  # concurrent processes must agree on one secret
            if not (secret := self.read_secret()):
                secret = secrets.token_hex(32)
                with tempfile.NamedTemporaryFile(
                    "w", dir=self.state_directory, delete=False
                ) as file:
                    file.write(secret)
                    file.flush()
                    os.fsync(file.fileno())
                Path(file.name).replace(self.secret_path)
        finally:
            os.close(directory)
        return secret

    def load_secret(self) -> str:
        """Return the secret for work that stores no result, such as `build` and `check`.

        A missing one is created only in a course without a gradebook, and is otherwise temporary:
        `gradebook.course_secret` decides whether stored results depend on the lost one.
        """
        if secret := self.read_secret():
            return secret
        if self.settings.database or (self.root / "gradebook.db").exists():
            return _TEMPORARY_SECRET
        return self.create_secret()

"""Reads and validates `course_config.py`. Each error names the invalid setting."""

import runpy
import traceback
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct, field, structs

from bigrade.course.dates import parse_due_dates
from bigrade.course.setting_errors import describe_invalid_setting
from bigrade.models.errors import ConfigurationError

CONFIG_FILE_NAME = "course_config.py"
COOKIE_SECRET_FILE_NAME = "cookie-secret"  # in the state directory, and never archived

StructT = TypeVar("StructT", bound=Struct)
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Identifier = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z",
        description="1 to 64 ASCII letters, digits, - or _, starting with a letter or digit",
    ),
]
Amount = Annotated[float, Meta(ge=0, le=1_000_000)]


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """Resource limits of one submission. Time spent waiting for a CPU is not counted."""

    cell_seconds: Seconds = 10
    question_seconds: Seconds = 5
    submission_seconds: Seconds = 120
    memory_mb: Annotated[int, Meta(ge=256, le=1_000_000)] = 2048
    processes: Annotated[int, Meta(ge=4, le=10_000)] = 64
    disk_mb: Count = 200
    output_kb: Count = 64
    file_mb: Count = 25
    submission_mb: Count = 50
    files: Count = 500
    cells: Count = 2000


class LatePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """Late penalties, and the rule that selects which of a student's attempts counts."""

    grace_minutes: Amount = 0
    percent_per_day: Annotated[float, Meta(ge=0, le=100)] = 0
    cutoff_days: Amount | None = None
    slip_days: Annotated[int, Meta(ge=0)] = 0
    attempt: Literal["better", "last", "last_on_time", "best"] = "better"


class AssignmentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of `assignments`: overrides of the course's settings."""

    limits: dict[str, Any] = {}  # merged over the course's by `Settings.get_limits`
    preload: tuple[str, ...] | None = None
    editable_files: tuple[str, ...] = ()


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The names that `course_config.py` may set."""

    course_id: Identifier
    title: str = ""
    timezone: str = "UTC"
    instructors: tuple[str, ...] = ()
    tas: tuple[str, ...] = ()
    due: dict[str, str] = {}
    late: LatePolicy = LatePolicy()
    early_results: dict[str, Count] = {}  # by assignment: attempts whose results are shown early
    limits: Limits = Limits()
    preload: tuple[str, ...] = ()
    database: str | None = None
    scheduler: str | None = None
    assignments: dict[str, AssignmentSettings] = {}
    data_directories: tuple[str, ...] = ()
    term_id: Identifier | None = None  # written by `bigrade new-term`
    # The keys of `limits` in the file. No setting collides, as names with `_` are not settings.
    configured_limits: frozenset[str] = field(default=frozenset(), name="_configured_limits")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def deployment_id(self) -> str:
        """Names the hub's state directory and Unix accounts, which no two terms may share."""
        return f"{self.course_id}-{self.term_id}" if self.term_id else self.course_id

    def get_overrides(self, assignment: str) -> AssignmentSettings:
        return self.assignments.get(assignment, AssignmentSettings())

    def get_limits(self, assignment: str) -> Limits:
        """Return the course's limits with the overrides of `assignment` merged over them."""
        if not (overrides := self.get_overrides(assignment).limits):
            return self.limits
        return msgspec.convert(structs.asdict(self.limits) | overrides, Limits)

    def get_configured_limits(self, assignment: str) -> frozenset[str]:
        """Return the names of the limits that the file sets for `assignment`."""
        return self.configured_limits.union(self.get_overrides(assignment).limits)

    def get_preload(self, assignment: str) -> tuple[str, ...]:
        preload = self.get_overrides(assignment).preload
        return self.preload if preload is None else preload


def read_settings(path: Path) -> Settings:
    """Execute the file at `path` and validate every name that it sets."""
    values = _execute_config_file(path)
    settings = _convert_setting(values, Settings)
    for name, overrides in settings.assignments.items():
        _convert_setting(overrides.limits, Limits, f"assignments[{name!r}].limits")
    settings = structs.replace(settings, configured_limits=frozenset(values.get("limits", ())))
    try:
        ZoneInfo(settings.timezone)
    except (KeyError, ValueError, OSError):
        problem = f"{settings.timezone!r} is not a zone such as 'America/New_York'"
        raise ConfigurationError(f"{CONFIG_FILE_NAME}: timezone: {problem}.") from None
    parse_due_dates(settings.due, settings.zone)
    return settings


def _execute_config_file(path: Path) -> dict[str, Any]:
    try:
        namespace = runpy.run_path(str(path))
    except SyntaxError as error:
        text = (error.text or "").strip()
        raise ConfigurationError(
            f"{CONFIG_FILE_NAME}, line {error.lineno}: {error.msg}: {text}"
        ) from None
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        location = f", line {frames[-1].lineno} ({frames[-1].line})" if frames else ""
        raise ConfigurationError(
            f"{CONFIG_FILE_NAME}{location}: {type(error).__name__}: {error}"
        ) from None
    if isinstance(directories := namespace.get("data_directories"), list | tuple):
        namespace["data_directories"] = [str(d) if isinstance(d, Path) else d for d in directories]
    return {
        name: value
        for name, value in namespace.items()
        if not (name.startswith("_") or callable(value) or isinstance(value, ModuleType))
    }


def _convert_setting(value: Any, struct_type: type[StructT], prefix: str = "") -> StructT:
    """Convert `value`, the setting at the path `prefix`, or raise an error that names the key."""
    try:
        return msgspec.convert(value, struct_type)
    except msgspec.ValidationError as error:
        message = describe_invalid_setting(value, struct_type, prefix) or f"{error}."
        raise ConfigurationError(f"{CONFIG_FILE_NAME}: {message}") from None

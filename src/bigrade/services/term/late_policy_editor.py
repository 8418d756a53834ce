"""Changes the `late` setting in course_config.py, and updates the penalties that nbgrader shows."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from bigrade import gradebook as gb
from bigrade.course import Course, LatePolicy
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.models.errors import BigradeError, ConfigurationError, ValidationError
from bigrade.services.settings_changes import lock_settings
from bigrade.services.term.config_editor import write_settings

_EXPECTED_VALUES = {
    "percent_per_day": "a number from 0 to 100",
    "slip_days": "a whole number, such as 0 or 3",
    "attempt": "one of better, last, last_on_time, best",
}


@dataclass(frozen=True)
class LatePolicyUpdate:
    policy: LatePolicy
    score_changes: list[gb.ScoreChange]


def update_late_policy(course: Course, field_texts: Mapping[str, str]) -> LatePolicyUpdate:
    """Set the `LatePolicy` fields named in `field_texts`, and keep the others."""
    policy = _parse_policy(course.settings.late, field_texts)
    with (
        lock_settings(course),  # or a running service would log these changes as its own
        gb.Gradebook(_save_policy(course, policy)) as gradebook,
        gb.track_score_changes("changed the late policy") as action,
    ):
        gb.update_nbgrader_projection(gradebook)
        return LatePolicyUpdate(policy, gb.load_score_changes(gradebook, action))


def _parse_policy(current: LatePolicy, field_texts: Mapping[str, str]) -> LatePolicy:
    values = msgspec.to_builtins(current)
    values |= {name: _normalise_value(text) for name, text in field_texts.items()}
    try:
        return msgspec.convert(values, LatePolicy, strict=False)
    except msgspec.ValidationError as error:
        name = str(error).partition(" - at `$.")[2].rstrip("`")
        expected = _EXPECTED_VALUES.get(name, "a number, such as 0 or 15")
        raise ValidationError(f"{name} must be {expected}, not {values[name] or ''!r}.") from None


def _normalise_value(text: str) -> str | None:
    text = text.strip().removesuffix("%")
    return None if text.lower() in ("", "none") else text


def _save_policy(course: Course, policy: LatePolicy) -> Course:
    """Write `policy` and return the reloaded course. Roll back unless only `late` changed."""
    config_path = course.root / CONFIG_FILE_NAME
    original_bytes = config_path.read_bytes()
    write_settings(course.root, late=msgspec.to_builtins(policy))
    try:
        reloaded = Course.load(course.root)
        if reloaded.settings != msgspec.structs.replace(course.settings, late=policy):
            raise ConfigurationError(
                f"{CONFIG_FILE_NAME} does not set late with a plain assignment on its own lines, "
                "so edit it there."
            )
    except BigradeError:
        config_path.write_bytes(original_bytes)
        raise
    return reloaded

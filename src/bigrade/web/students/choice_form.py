"""The form that chooses which attempt counts, and the values that its macros need."""

from bigrade.gradebook.attempt_choices import choose_attempt
from bigrade.models.errors import ValidationError
from bigrade.reporting.messages.attempts import POLICY_DESCRIPTIONS, format_choice
from bigrade.services.exchange.receipts import format_delay
from bigrade.web.review.forms import FormHandler

MACRO_VALUES = {"format_delay": format_delay, "policy_descriptions": POLICY_DESCRIPTIONS}


def save_choice(handler: FormHandler, assignment: str, student: str) -> str:
    """Apply the form that `handler` received, and return the notice."""
    number = None
    if handler.get_text("do") != "clear" and not (number := handler.get_integer("number")):
        raise ValidationError("Select the attempt that should count.")
    choose_attempt(
        handler.gradebook,
        assignment,
        student,
        number,
        actor=handler.actor.name,
        reason=handler.get_text("reason"),
        expected_version=handler.get_text("version"),
    )
    return format_choice(assignment, number)

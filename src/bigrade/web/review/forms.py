"""Parses form fields, and shows what was typed when a POST fails."""

import math
from typing import Any

from bigrade.models.errors import ValidationError
from bigrade.web.handlers import BaseHandler

# The label of each field that a person types in.
_TYPED_FIELD_LABELS = {
    "score": "Score",
    "extra_credit": "Extra credit",
    "comment": "Comment",
    "reply": "Reply",
    "reason": "Reason",
    "text": "Text",
    "points": "Points",
}


class FormHandler(BaseHandler):
    def get_text(self, name: str) -> str:
        return self.get_argument(name, "").replace("\r\n", "\n")

    def get_integer(self, name: str) -> int:
        """Return the value of a link parameter or hidden field, or 0 if it is not an integer."""
        text = self.get_text(name)
        return int(text[:9]) if text.isdecimal() else 0

    def parse_number(self, name: str, label: str) -> float | None:
        """Return the finite number in the field `name`, or None if the field is empty."""
        if not (text := self.get_text(name)):
            return None
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValidationError(f"{label} must be a number, and “{text[:40]}” is not.")
        return round(value, 4) + 0.0  # adding 0.0 normalises -0.0

    @property
    def typed_values(self) -> dict[str, str]:
        """The non-empty typed fields of a POST, by label. Invalid UTF-8 raises no error."""
        arguments = self.request.body_arguments
        return {
            label: text
            for name, label in _TYPED_FIELD_LABELS.items()
            if (text := arguments.get(name, [b""])[-1].decode(errors="replace").strip())
        }

    @property
    def current_url(self) -> str:
        return self.request.path + (f"?{self.request.query}" if self.request.query else "")

    def render_template(self, template: str, /, **values: Any) -> str:
        """Add the typed values to an error page, as after an expired login.

        That page has no button to send them again, since the POST may be another site's.
        """
        if template == "web/error.html" and self.typed_values:
            template = "review/unsaved.html"
        return super().render_template(template, **values)

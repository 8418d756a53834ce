"""An element tree as plain data. Strings become text nodes, so they are never parsed as HTML."""

import json
from typing import Any

Node = list[Any]  # [tag, attributes, *children]; a child is a Node or a string


def create_element(selector: str, /, *children: Node | str, **attributes: object) -> Node:
    """Return an element, as in `create_element("p.note", "Hello", aria_live="polite")`.

    `selector` is a tag name followed by classes. An attribute that is None or False is omitted.
    """
    tag, *classes = selector.split(".")
    all_attributes = {"class": " ".join(filter(None, classes)) or None, **attributes}
    html_attributes = {
        key.replace("_", "-"): "true" if value is True else str(value)
        for key, value in all_attributes.items()
        if value is not None and value is not False
    }
    return [tag, html_attributes, *children]


def encode_control_update(name: str | None, value: object) -> str | None:
    """Return the `data_set` attribute with which a click sets the control `name` to `value`."""
    return json.dumps({name: value}) if name else None

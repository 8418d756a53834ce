"""Loads the course's widgets, and inspects their pages without a browser."""

import importlib
from functools import cache
from pathlib import Path

from bigrade.widgets import recording
from bigrade.widgets.lesson import Widget
from bigrade.widgets.source import ResultSource

ROOT = Path(__file__).parents[2]
LESSON_FILES = {
    file.stem.removesuffix("_widgets"): file
    for file in sorted(ROOT.glob("solutions/*/*_widgets.py"))
}


def load_reference_namespace(lesson):
    return vars(importlib.import_module(f"reference.{lesson}"))


@cache
def record_worked_examples(lesson):
    return importlib.import_module(f"graders.worked.{lesson}").worked.function()


@cache
def load_widgets(lesson):
    members = vars(recording.load_lesson(LESSON_FILES[lesson]))
    return {name: member for name, member in members.items() if isinstance(member, Widget)}


def render_first_example(lesson, name, namespace, **values):
    """Render the first example of the widget `name`, with its controls overridden by `values`."""
    widget = load_widgets(lesson)[name]
    example = next(iter(widget.examples.values()))
    return widget.render_page(
        example | values, ResultSource(namespace, record_worked_examples(lesson))
    )


def extract_text(node):
    return node if isinstance(node, str) else " ".join(filter(None, map(extract_text, node[2:])))


def find_by_class(node, css_class):
    """Return `node` and its descendants that have `css_class`."""
    if isinstance(node, str):
        return []
    descendants = [match for child in node[2:] for match in find_by_class(child, css_class)]
    return [node, *descendants] if css_class in node[1].get("class", "").split() else descendants

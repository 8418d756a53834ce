"""Declares a widget: a function that draws a page, and the examples that initialise it."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bigrade.widgets.page import Page
from bigrade.widgets.progress import Namespace
from bigrade.widgets.source import ResultSource

if TYPE_CHECKING:
    from bigrade.widgets.panel import Panel

WORKED_EXAMPLES_FILE = "worked.json"

Examples = Mapping[str, Mapping[str, Any]]  # example title -> control name -> value


@dataclass(frozen=True)
class Widget:
    title: str
    examples: Examples
    draw: Callable[[Page], None]

    def __call__(self, namespace: Namespace) -> "Panel":
        """Create the Jupyter widget. `namespace` is the notebook's `globals()`."""
        from bigrade.widgets.panel import Panel  # `build` draws pages without loading ipywidgets

        path = Path(inspect.getfile(self.draw)).with_name(WORKED_EXAMPLES_FILE)
        recorded_results = json.loads(path.read_bytes()) if path.exists() else {}
        return Panel(
            self.title, self.examples, self.render_page, ResultSource(namespace, recorded_results)
        )

    def render_page(self, values: Mapping[str, Any], source: ResultSource) -> Page:
        page = Page(values, source)
        with page.section():
            self.draw(page)
        return page


def widget(title: str, examples: Examples) -> Callable[[Callable[[Page], None]], Widget]:
    """Make the decorated function a `Widget`. The function reruns whenever a control changes."""
    return lambda draw: Widget(title, examples, draw)

"""The Jupyter widget that sends pages to the browser and receives control changes from it."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.core.getipython import get_ipython

from bigrade.widgets.markup import create_element, encode_control_update
from bigrade.widgets.page import Page
from bigrade.widgets.source import ResultSource


class ViewState(ipywidgets.Widget):  # type: ignore[misc]
    """The state that the kernel synchronises to the browser.

    It is a separate model because anywidget 0.11 drops every message to a widget whose script
    took over 2 s to load, as it does during Run All on a slow machine.
    """

    tree: Any = traitlets.List().tag(sync=True)
    reply_count = traitlets.Int().tag(sync=True)  # the browser's next request waits for a change
    # When this changes, the browser requests a new page once the widget is visible. So a cell
    # never waits for a widget, and the output of a student's function goes to no other cell.
    cell_run_count = traitlets.Int().tag(sync=True)


class Panel(anywidget.AnyWidget):
    _esm = (files(__package__) / "panel.js").read_text(encoding="utf-8")
    _css = (files(__package__) / "panel.css").read_text(encoding="utf-8")

    view_state_id = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        title: str,
        examples: Mapping[str, Mapping[str, Any]],
        render_page: Callable[[Mapping[str, Any], ResultSource], Page],
        source: ResultSource,
    ) -> None:
        self.view_state = ViewState()
        super().__init__(view_state_id=self.view_state.model_id)
        self._title, self._examples = title, examples
        self._render_page, self._source = render_page, source
        self._values: dict[str, Any] = {}
        self.update_controls(example=next(iter(examples)))
        self.on_msg(self._handle_message)
        if shell := get_ipython():
            shell.events.register("post_run_cell", self._handle_cell_run)

    def update_controls(self, **changes: Any) -> None:
        """Apply `changes` and render the page. The key `example` resets every control first."""
        if "example" in changes:
            self._values = dict(self._examples[changes["example"]])
        page = self._render_page(self._values | changes, self._source)
        self._values = page.values
        example_buttons = [
            create_element(
                "button",
                title,
                data_set=encode_control_update("example", title),
                aria_current=title == page.values["example"]
                and all(page.values[k] == v for k, v in values.items() if k not in page.options),
            )
            for title, values in self._examples.items()
            if len(self._examples) > 1
        ]
        header = create_element(
            "header",
            create_element("h3", self._title),
            create_element("div.examples", *example_buttons, role="group", aria_label="Examples"),
        )
        self.view_state.tree = create_element("div", header, page.render_status(), page.body)

    def _handle_message(self, _: object, changes: dict[str, Any], buffers: object) -> None:
        with self.view_state.hold_sync():
            self.view_state.reply_count += 1
            self.update_controls(**changes)

    def _handle_cell_run(self, _: object) -> None:
        self._source.clear_cache()
        self.view_state.cell_run_count += 1

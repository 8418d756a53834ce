"""One rendering of a widget: its controls, the results that it requests and its figures."""

import json
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from bigrade.widgets.markup import Node, create_element
from bigrade.widgets.pictures import CannotShow
from bigrade.widgets.source import (
    ResultSource,
    StudentCodeError,
    Task,
    UnimplementedError,
    compute_call_key,
)

T = TypeVar("T")

LAST_STEP = -1  # a stepper at its last step stays there as the input grows
MAX_CHARACTERS = 2000


class Page:
    """Each control adds itself to the page and returns its value, which is `values[name]`."""

    def __init__(self, values: Mapping[str, Any], source: ResultSource) -> None:
        self.values = dict(values)
        self.options: dict[str, Sequence[Any]] = {}  # by control, for recording worked examples
        self.body = create_element("div.body")
        self._current_container = self.body
        self._source = source
        self._student_functions: dict[str, None] = {}  # these four are ordered sets
        self._recorded_functions: dict[str, None] = {}
        self._unimplemented_functions: dict[str, None] = {}
        self._problems: dict[str, None] = {}

    def show(self, *nodes: Node) -> None:
        self._current_container.extend(nodes)

    def note(self, text: str) -> None:
        self.show(create_element("p.note", text))

    def row(self) -> AbstractContextManager[None]:
        """Return a context whose elements are laid out horizontally, with wrapping."""
        return self._add_container(create_element("div.flex-row"))

    def section(self, title: str = "") -> AbstractContextManager[None]:
        """Return a context that catches `CannotShow` and shows its message. The page continues."""
        return self._add_container(
            create_element("section", create_element("h4", title))
            if title
            else create_element("section")
        )

    def text(self, name: str, label: str) -> str:
        value = str(self.values[name])[:MAX_CHARACTERS]
        field = create_element(
            "input", type="text", name=name, value=value, maxlength=MAX_CHARACTERS
        )
        self.show(create_element("label.field", create_element("span", label), field))
        return value

    def numbers(self, name: str, label: str, most: int) -> list[float]:
        """Add a text field, and return the 1 to `most` space-separated numbers in it."""
        values = []
        for word in self.text(name, label).replace("−", "-").split():
            try:
                values.append(float(word.rstrip(",;")))
            except ValueError:
                raise CannotShow(f"“{word}” is not a number such as 0.25.") from None
        if not (0 < len(values) <= most and all(map(math.isfinite, values))):
            raise CannotShow(f"Type from 1 to {most} finite numbers, with spaces between them.")
        return values

    def slider(self, name: str, label: str, low: float, high: float, step: float) -> float:
        value = float(self.values[name])
        range_input = create_element(
            "input", type="range", name=name, min=low, max=high, step=step, value=value
        )
        self.show(
            create_element(
                "label.slider",
                create_element("span", label),
                range_input,
                create_element("span", f"{value:g}"),
            )
        )
        return value

    def choice(self, name: str, label: str, options: Sequence[T]) -> T:
        """Add radio buttons, and return the selected option. `values[name]` holds its index."""
        index = self.picked(name, len(options))
        radios = [
            create_element(
                "label",
                create_element("input", type="radio", name=name, value=i, checked=i == index),
                str(option),
            )
            for i, option in enumerate(options)
        ]
        group = create_element("div", *radios, role="radiogroup", aria_label=label)
        self.show(create_element("div.choice", create_element("span", label), group))
        return options[index]

    def stepper(self, name: str, label: str, steps: Sequence[str]) -> int:
        """Add back, next and play buttons. Return the current index into the captions `steps`."""
        index, last_index = self.picked(name, len(steps)), len(steps) - 1
        if index == last_index:
            self.values[name] = LAST_STEP
        range_input = create_element(
            "input",
            type="range",
            name=name,
            max=last_index,
            value=index,
            aria_label=label,
            aria_valuetext=steps[index],
        )
        controls = [
            create_element("button", "‹ Back", data_step=-1, aria_disabled=index == 0),
            create_element("button", "Next ›", data_step=1, aria_disabled=index == last_index),
            create_element("button", "Play", data_play=True),
        ]
        self.show(
            create_element(
                "div.stepper",
                *controls,
                range_input,
                create_element("span", f"{label}: {steps[index]}"),
            )
        )
        return index

    def picked(self, name: str, count: int, first: int = 0) -> int:
        """Return the index, below `count`, last clicked in a figure whose `pick` is `name`."""
        self.options[name] = range(count)
        index = int(self.values.get(name, first))
        return count - 1 if index == LAST_STEP else min(index, count - 1)

    def button(self, label: str, **values: object) -> None:
        """Add a button that sets the controls named in `values`."""
        self.show(create_element("button", label, data_set=json.dumps(values)))

    def call(self, task: Task[T], *args: Any) -> T:
        """Return the result of the student's function on `args`, or else the recorded result."""
        result = self._resolve_result(task.name, operator.call, [task], args)
        return task.read(result, *args)

    def compute(self, job: Callable[..., Any], tasks: Sequence[Task[Any]], *args: Any) -> Any:
        """Return `job(*functions, *args)`. Only this result is recorded, not the calls in `job`."""
        return self._resolve_result(job.__name__, job, tasks, args)

    def render_status(self) -> Node:
        """Render the badges that name the source of the results, and the first three problems."""
        lines = []
        if self._student_functions:
            lines.append(
                _render_badge(
                    "student-code", "Your code", f"Running {', '.join(self._student_functions)}."
                )
            )
        if self._recorded_functions:
            message = f"Recorded results for {', '.join(self._recorded_functions)}"
            if self._unimplemented_functions.keys() == self._recorded_functions.keys():
                message += ", until you write yours"
            elif self._unimplemented_functions:
                message += f". Still to write: {', '.join(self._unimplemented_functions)}"
            lines.append(_render_badge("recorded", "Worked example", f"{message}."))
        elif self._unimplemented_functions:
            lines.append(
                _render_badge(
                    "recorded", "To write", f"{', '.join(self._unimplemented_functions)}."
                )
            )
        lines += [
            _render_badge("problem", "Problem", problem) for problem in list(self._problems)[:3]
        ]
        return create_element("div.status", *lines, role="status")

    def _resolve_result(
        self, name: str, job: Callable[..., Any], tasks: Sequence[Task[Any]], args: Sequence[Any]
    ) -> Any:
        key, names = compute_call_key(name, args), dict.fromkeys(task.name for task in tasks)
        outcome = self._source.get_outcome(key, job, tasks, args)
        if isinstance(outcome, StudentCodeError):
            self._problems[str(outcome)] = None
            fallback_message = "This part will show once the problem above is fixed."
        elif isinstance(outcome, UnimplementedError):
            self._unimplemented_functions |= dict.fromkeys(outcome.args)
            missing_names = " and ".join(outcome.args)
            fallback_message = (
                f"No worked example has this input. Write {missing_names} to see it here."
            )
        else:
            self._student_functions |= names
            return outcome
        if (recorded_result := self._source.find_recorded_result(key)) is None:
            raise CannotShow(fallback_message)
        self._recorded_functions |= names
        return recorded_result

    def _add_container(self, container: Node) -> AbstractContextManager[None]:
        self.show(
            container
        )  # before entry, so that a lesson can reserve a position and fill it later
        return self._enter_container(container)

    @contextmanager
    def _enter_container(self, container: Node) -> Iterator[None]:
        parent, self._current_container = self._current_container, container
        try:
            yield
        except CannotShow as error:
            if container[0] != "section":
                raise
            self.show(create_element("p.section-message", str(error)))
        finally:
            self._current_container = parent


def _render_badge(css_class: str, label: str, text: str) -> Node:
    return create_element(
        f"p.{css_class}", create_element("strong", label), create_element("span", text)
    )

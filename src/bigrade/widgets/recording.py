"""Records worked examples: the reference's result for every call that a lesson's widgets make."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from bigrade.models.errors import ValidationError
from bigrade.widgets.lesson import Widget
from bigrade.widgets.page import Page
from bigrade.widgets.source import ResultSource, Task, format_literal, parse_literal


def record(lesson: Path, reference: ModuleType) -> dict[str, str]:
    """Return the contents of worked.json for the widgets in the file `lesson`."""
    recorder = _RecordingSource(reference)
    for member in vars(load_lesson(lesson)).values():
        if isinstance(member, Widget):
            for _ in iter_reachable_pages(member, recorder):
                pass
    return dict(sorted(recorder.results.items()))


def load_lesson(lesson: Path) -> ModuleType:
    """Import the file `lesson` with its directory on `sys.path`, as in the notebook beside it."""
    spec = importlib.util.spec_from_file_location(lesson.stem, lesson)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(lesson.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(lesson.parent))
    return module


def iter_reachable_pages(widget: Widget, source: ResultSource) -> Iterator[Page]:
    """Yield every page that steppers, choices and clicks can reach from the widget's examples."""
    for example in widget.examples.values():
        pending: list[dict[str, int]] = [{}]
        visited = set()
        while pending:
            changes = pending.pop()
            page = widget.render_page({**example, **changes}, source)
            yield page
            current_state = {
                name: page.picked(name, len(options)) for name, options in page.options.items()
            }
            for name, options in page.options.items():
                for option in options:
                    next_state = {**current_state, name: option}
                    if (state_key := frozenset(next_state.items())) not in visited:
                        visited.add(state_key)
                        pending.append(next_state)


class _RecordingSource(ResultSource):
    def __init__(self, reference: ModuleType) -> None:
        super().__init__(vars(reference), {})
        self.results: dict[str, str] = {}

    def get_outcome(
        self, key: str, job: Callable[..., Any], tasks: Sequence[Task[Any]], args: Sequence[Any]
    ) -> Any:
        if key not in self.results:
            outcome = super().get_outcome(key, job, tasks, args)
            if isinstance(outcome, Exception):
                raise ValidationError(f"The reference fails on a worked example: {outcome!r}")
            self.results[key] = format_literal(outcome)
        # Later calls must receive the rounded result, as they do during playback.
        return parse_literal(self.results[key])

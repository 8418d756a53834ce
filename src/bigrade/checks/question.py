"""Declarations in `graders/` other than exercises: value questions and generated files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bigrade.models.result import Verdict


class ValueQuestion(ABC):
    """A question answered by assigning a variable, which is read at the question's test cell."""

    id: str

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The notebook variables that `grade_answer` needs."""
        return (self.id,)

    def build_release_files(self, course_id: str) -> dict[str, dict[str, Any]]:
        """Return JSON objects for `build` to release, by file name. Equal names are merged."""
        return {}

    def load_released_files(self, released: Mapping[str, bytes]) -> None:  # noqa: B027 - most need nothing
        """Read the files that students received. It is called before any `grade_answer`."""

    @abstractmethod
    def grade_answer(self, values: Mapping[str, Any], student: str, course_id: str) -> Verdict:
        """Grade `values`, which has each of `variable_names` that the notebook defines.

        `values[self.id]` is None if the answer cell failed.
        """


@dataclass(frozen=True)
class GeneratedFile:
    """A JSON file that `build` computes and writes beside the notebook."""

    name: str
    function: Callable[[], Any]

    def __call__(self) -> Any:
        return self.function()


def generated(name: str) -> Callable[[Callable[[], Any]], GeneratedFile]:
    """Release the decorated function's value as the JSON file `name`."""
    return lambda function: GeneratedFile(name, function)

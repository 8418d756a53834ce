"""The delimiters of the regions that `build` removes, and the detection of misspelt ones."""

import logging
import re
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from traitlets.config import Config

_MIN_TYPO_SIMILARITY = 0.85
_UPPERCASE_LINE = re.compile(r"^[^\w\n]*[A-Z][A-Z _-]{6,30}[^\w\n]*$", re.MULTILINE)


class Delimiters(NamedTuple):
    begin: str
    end: str


_DEFAULTS = tuple(
    Delimiters(f"BEGIN {name}", f"END {name}")
    for name in ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
)


class Markers(NamedTuple):
    """A course's delimiters, and the stub that replaces a solution in Python code."""

    solution: Delimiters
    hidden_tests: Delimiters
    mark_scheme: Delimiters
    code_stub: str

    @property
    def regions(self) -> tuple[Delimiters, ...]:
        """The configured delimiters, then any of nbgrader's defaults that they replace."""
        configured = (self.solution, self.hidden_tests, self.mark_scheme)
        return tuple(dict.fromkeys((*configured, *_DEFAULTS)))

    @property
    def _phrase_regions(self) -> list[Delimiters]:
        """The regions with multi-word delimiters. A variant of `<answer>` is ordinary text."""
        return [r for r in self.regions if all(len(_split_words(text)) > 1 for text in r)]

    def find_marker_line(self, text: str) -> str | None:
        """Return a line of `text` that is only a delimiter, in any case and with any spacing."""
        patterns = (
            "[ _-]*".join(_split_words(delimiter)).removesuffix("S")
            for region in self._phrase_regions
            for delimiter in region
        )
        pattern = rf"^[^\w\n]*+(?:{'|'.join(patterns)})S?[^\w\n]*$"
        match = re.search(pattern, text.replace("\r", "\n"), re.IGNORECASE | re.MULTILINE)
        return match[0].strip() if match else None

    def find_misspelt_marker(self, stripped_source: str) -> str | None:
        """Return a line that was meant as a delimiter, in a source whose regions are removed.

        A typo counts only in a pair of lines: `# FIND SOLUTION` is also close to a delimiter.
        """
        stub_lines = {line.strip() for line in self.code_stub.splitlines()}
        text = "\n".join(s for s in stripped_source.splitlines() if s.strip() not in stub_lines)
        if marker := self.find_marker_line(text):
            return marker
        lines: list[str] = _UPPERCASE_LINE.findall(text)
        for begin, end in self._phrase_regions:
            for index, line in enumerate(lines):
                if _is_similar(line, begin) and any(
                    _is_similar(later, end) for later in lines[index + 1 :]
                ):
                    return line.strip()
        return None

    def find_region(self, text: str) -> str | None:
        """Return a delimiter that marks a region of `text`, in a file of any format.

        Prose such as "between BEGIN SOLUTION and END SOLUTION" marks none.
        """
        is_binary = "\0" in text  # in which a short delimiter such as `<<<` occurs by chance
        for begin, end in self._phrase_regions if is_binary else self.regions:
            for after_begin in text.split(begin)[1:]:
                content, has_end, _ = after_begin.partition(end)
                if has_end and not re.fullmatch(r"\W*(and|or|to)?\W*", content):
                    return begin
        return self.find_marker_line(text)


def load_markers(config: "Config") -> Markers:
    """Read `config` through nbgrader's preprocessors, which supply the defaults."""
    from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme, ClearSolutions

    options = {"config": config, "log": logging.Logger(__name__, logging.CRITICAL)}
    solutions, tests = ClearSolutions(**options), ClearHiddenTests(**options)
    scheme = ClearMarkScheme(**options)
    return Markers(
        Delimiters(solutions.begin_solution_delimeter, solutions.end_solution_delimeter),
        Delimiters(tests.begin_test_delimeter, tests.end_test_delimeter),
        Delimiters(scheme.begin_mark_scheme_delimeter, scheme.end_mark_scheme_delimeter),
        (ClearSolutions.code_stub.default() | solutions.code_stub)["python"],
    )


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.upper())


def _is_similar(line: str, delimiter: str) -> bool:
    actual, expected = _split_words(line), _split_words(delimiter)
    similarity = SequenceMatcher(None, "".join(actual), "".join(expected)).ratio()
    return similarity >= _MIN_TYPO_SIMILARITY or sorted(actual) == sorted(expected)

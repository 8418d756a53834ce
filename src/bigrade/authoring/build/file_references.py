"""Finds the files that only the removed regions of an assignment's notebooks refer to."""

import html
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from bigrade.notebook.template import AssignmentTemplate

_LINK = re.compile(
    r"""(?:\]\(|^[ ]{0,3}\[[^\]\n]+\]:|\burl\(|\b(?:src|srcset|href|data|poster)\s*=
        |\\includegraphics(?:\[[^\]\n]*\])?\{|\{(?:image|figure)\})\s*
        (?:<([^>\n]+)>|"([^"\n]+)"|'([^'\n]+)'|((?:[^\s()<>}]|\([^\s()]*\))+))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_LINK_WITH_SPACES = re.compile(r"\]\(([^()\n]+)\)")
_DEFINITION = re.compile(r"^ {0,3}(\[[^\]\n]+\]):.*$", re.MULTILINE)
_STRING = re.compile(r"""["']([^"'\n]+)(?=["'])""")
# A string that is the destination of a write, or the argument of a class of `IPython.display`.
_OUTPUT_PATH = re.compile(
    r"""\b(?:save\w*|im(?:save|write)|write_(?:html|image)|to_(?:csv|json|excel|parquet|pickle)
        |Image|SVG|Video|Audio|IFrame)\(\s*(?:\w+\s*=\s*)?["']([^"'\n]+)["']
        |\bopen\(\s*["']([^"'\n]+)["']\s*,\s*(?:mode\s*=\s*)?["']w[bt]?["']""",
    re.VERBOSE,
)


class FileReferences(NamedTuple):
    """Paths, by what the removed regions do with them."""

    solution_only: set[str]  # shown or written by a solution, and needed by nothing else
    solution_but_needed: set[str]  # likewise, but other code or text refers to them too
    hidden_test_only: set[str]


def classify_references(files: Mapping[str, bytes], template: AssignmentTemplate) -> FileReferences:
    """Classify the keys of `files` by how the removed regions of `template` refer to them.

    A file that a solution only reads is in no set: it is input, which students need too.
    """
    shown: set[str] = set()
    written: set[str] = set()
    read_by_tests: set[str] = set()
    read_by_solutions: set[str] = set()
    cells = [cell for notebook in template.notebooks for cell in notebook.cells]
    for cell in cells:
        if cell.released.cell_type != "code":
            visible = find_link_targets(remove_unused_definitions(cell.released.source))
            if cell.full_source != cell.released.source:
                shown |= _resolve_paths(find_link_targets(cell.full_source) - visible, files)
            continue
        for line in set(cell.full_source.splitlines()) - set(cell.released.source.splitlines()):
            if cell.role == "test":
                read_by_tests |= _resolve_paths(_STRING.findall(line), files)
                continue
            written |= _resolve_paths(list(map("".join, _OUTPUT_PATH.findall(line))), files)
            read_by_solutions |= _resolve_paths(_STRING.findall(_OUTPUT_PATH.sub("", line)), files)
    outputs = shown | (written - read_by_solutions)
    candidates = outputs | read_by_tests
    code = "\n".join(cell.full_source for cell in cells if cell.released.cell_type == "code")
    texts = [remove_unused_definitions(cell.released.source).encode() for cell in cells]
    texts += [data for name, data in files.items() if name not in candidates]
    public = read_by_solutions | {
        path
        for path in candidates
        if _is_directory_listed(path, code) or _is_mentioned(path, texts, files)
    }
    needed = public | (read_by_tests - written)
    return FileReferences(outputs - needed, outputs & needed, read_by_tests - outputs - public)


def find_link_targets(markdown: str) -> set[str]:
    """Return the destinations of the Markdown and HTML links and images, raw and decoded."""
    targets = {"".join(groups) for groups in _LINK.findall(markdown)}
    targets.update(_LINK_WITH_SPACES.findall(markdown))
    return targets | {unquote(re.split("[?#]", html.unescape(t))[0]) for t in targets}


def remove_unused_definitions(markdown: str) -> str:
    """Remove each `[label]: destination` line whose label `markdown` does not use."""
    folded = markdown.casefold()
    return _DEFINITION.sub(lambda m: m[0] if folded.count(m[1].casefold()) > 1 else "", markdown)


def _resolve_paths(targets: Collection[str], files: Collection[str]) -> set[str]:
    return {path for target in targets if (path := posixpath.normpath(target)) in files}


def _is_mentioned(path: str, texts: list[bytes], files: Collection[str]) -> bool:
    """Return whether `texts` contain `path` or its base name.

    A base name that is part of the path of another of `files` does not count.
    """
    return any(
        mention == path or mention not in files
        for text in texts
        for mention in _find_mentions(posixpath.basename(path), text)
    )


def _find_mentions(base_name: str, text: bytes) -> Iterator[str]:
    """Yield each path in `text` that ends in `base_name`."""
    for spelling in {base_name.encode(), quote(base_name).encode()}:
        if spelling in text:
            pattern = rb"(?<![\w./-])([\w./-]*/)?" + re.escape(spelling) + rb"(?![\w-])"
            for directory in re.findall(pattern, text):
                yield posixpath.normpath(directory.decode() + base_name)


def _is_directory_listed(path: str, code: str) -> bool:
    """Whether `code` may reach `path` without its name, as in `glob("images/*.png")`."""
    directory, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
    if not directory:
        return bool(suffix and re.search(rf"""["'][^"'/\n]*[*}}]{re.escape(suffix)}["']""", code))
    top_directory = re.escape(directory.partition("/")[0])
    names = f"{top_directory}|{re.escape(directory)}"
    return bool(re.search(rf"""["'](\./)?({names})(/?["']|/[^"'\n]*[*{{%])""", code))

"""Finds the files of a submission that were not graded and may contain the student's work."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import basename

from bigrade.notebook.analysis.names import analyse_names
from bigrade.notebook.files.answer_counts import has_significantly_more_answers, is_identity_cell
from bigrade.notebook.files.archives import ARCHIVE_SUFFIXES, read_members
from bigrade.notebook.files.checkpoints import CHECKPOINT_DIRECTORY
from bigrade.notebook.files.released import find_released_path
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook
from bigrade.notebook.repair.rebuild import rebuild_notebook
from bigrade.notebook.repair.rebuilt_notebook import RebuiltNotebook
from bigrade.notebook.template import TemplateCell

MAX_INSPECTED_FILES = 40  # notebooks, exports and archives, of one submission
MAX_CELLS = 2000

_EXPORT_SUFFIXES = (".py", ".html", ".htm", ".md", ".txt")
_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".npy", ".npz", ".mat", ".h5", ".hdf5"),
    *(".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".dat"),
    *(".db", ".sqlite", ".log", ".pyc", ".ini"),
)
_DEFINITION = re.compile(r"^(?:(?:async )?def|class) (\w+)|^(\w+) ?=(?!=)", re.MULTILINE)


def list_answer_cells(rebuilt: RebuiltNotebook) -> list[TemplateCell]:
    """Return the answer cells that ask for work, as opposed to a name or an id."""
    return [
        cell
        for cell in rebuilt.template.cells
        if cell.role == "answer"
        and (cell.is_code if cell.points is None else cell.points > 0)
        and not is_identity_cell(cell.released.grade_id, cell.full_source)
    ]


def count_answers(rebuilt: RebuiltNotebook) -> int:
    sources = (rebuilt.answers.get(cell.released.grade_id) for cell in list_answer_cells(rebuilt))
    return sum(source is not None and not is_identity_cell("", source) for source in sources)


class WorkDetector:
    """Compares other files with the `graded` notebooks.

    `has_edited_files` says that there is work in a released file. Without `inspect_contents`,
    archives and exports are judged by their names, which takes constant time.
    """

    def __init__(
        self,
        graded: Sequence[RebuiltNotebook],
        released: Mapping[str, bytes],
        has_edited_files: bool,
        inspect_contents: bool,
    ) -> None:
        self._graded, self._released, self._reads_contents = graded, released, inspect_contents
        self._answer_counts = [count_answers(rebuilt) for rebuilt in graded]
        self._answer_cell_counts = [len(list_answer_cells(rebuilt)) for rebuilt in graded]
        self._is_blank = not (any(self._answer_counts) or has_edited_files)
        self._is_incomplete = any(
            map(has_significantly_more_answers, self._answer_cell_counts, self._answer_counts)
        )
        self._inspected_count = 0

    def may_contain_work(self, path: str, data: bytes | None, is_in_archive: bool = False) -> bool:
        """Return whether the file may have many more answers. `data` is None if it was not read."""
        name = path.lower()
        if not (self._is_blank or self._is_incomplete):
            return False
        if data == b"" or name.endswith(_DATA_SUFFIXES) or _is_hidden(path):
            return False
        if self._is_released(path, data, is_in_archive):
            return False
        if name.endswith(".ipynb"):
            return data is None or not self._count_inspection() or self._inspect_notebook(data)
        if not self._reads_contents:
            return self._is_blank
        if name.endswith(ARCHIVE_SUFFIXES):
            return self._inspect_archive(path, None if is_in_archive else data)
        if name.endswith(_EXPORT_SUFFIXES) and data is not None and self._count_inspection():
            text = data.decode(errors="replace")
            return self._inspect_export(path, _strip_tags(text) if ".htm" in name[-5:] else text)
        return self._is_blank

    def _count_inspection(self) -> bool:
        """Count one more inspected file. Return whether it is within `MAX_INSPECTED_FILES`."""
        self._inspected_count += 1
        return self._inspected_count <= MAX_INSPECTED_FILES

    @cached_property
    def _released_contents(self) -> frozenset[bytes]:
        return frozenset(self._released.values())

    def _is_released(self, path: str, data: bytes | None, is_in_archive: bool) -> bool:
        if data is None:
            return is_in_archive and find_released_path(path, self._released) is not None
        return data in self._released_contents

    def _inspect_notebook(self, data: bytes) -> bool:
        try:
            notebook = parse_notebook(data, MAX_CELLS)
        except UnreadableNotebookError:
            return self._is_blank
        copies = [rebuild_notebook(rebuilt.template, notebook) for rebuilt in self._graded]
        pairs = zip(copies, self._answer_counts, strict=True)
        copy, count = max(pairs, key=lambda pair: pair[0].similarity)
        if copy.similarity:
            added_code = (c.source for c in copy.cells if c.role is None and c.cell_type == "code")
            return has_significantly_more_answers(count_answers(copy), count) or (
                self._is_blank and any(code not in self._student_code for code in added_code)
            )
        text = "\n".join(cell.source for cell in notebook.cells)
        return bool(text.strip()) and self._inspect_text(text)

    def _inspect_archive(self, path: str, data: bytes | None) -> bool:
        members = None
        if data is not None and self._count_inspection():
            suffixes = (".ipynb", *_EXPORT_SUFFIXES)
            members = read_members(path, data, lambda name: name.lower().endswith(suffixes))
        if members is None:
            if path.lower().rpartition(".")[0].endswith(_DATA_SUFFIXES):  # such as .csv.gz
                return False
            return self._is_blank or 2 * sum(self._answer_counts) < sum(self._answer_cell_counts)
        return any(
            self.may_contain_work(name, members[name], is_in_archive=True)
            for name in sort_by_likelihood(members)
        )

    @cached_property
    def _student_code(self) -> str:
        cells = (cell for rebuilt in self._graded for cell in rebuilt.cells)
        return "\n".join(cell.source for cell in cells if cell.is_student_written)

    def _inspect_export(self, path: str, text: str) -> bool:
        module = re.escape(PurePosixPath(path).stem)
        import_pattern = rf"^[ \t]*(?:import|from|%run(?: -\w)?) +{module}\b"
        is_imported = path.endswith(".py") and re.search(
            import_pattern, self._student_code, re.MULTILINE
        )
        return self._is_blank if is_imported else self._inspect_text(text)

    def _inspect_text(self, text: str) -> bool:
        """Estimate the answers in `text` from the stubs that it lacks and the names it defines."""
        normalised = _normalise_lines(text)
        defined = {function or variable for function, variable in _DEFINITION.findall(normalised)}
        seen_stubs = Counter[str]()
        lacks_stub = not any(self._answer_cell_counts)
        for rebuilt, count in zip(self._graded, self._answer_counts, strict=True):
            extra_count = 0
            for cell in _list_unanswered_cells(rebuilt):
                stub = _normalise_lines(cell.released.source)
                seen_stubs[stub] += 1
                if stub.strip() and normalised.count(stub) >= seen_stubs[stub]:
                    continue
                lacks_stub = True
                names = analyse_names(cell.released.source).defined
                names = names or analyse_names(cell.full_source).defined
                extra_count += not defined.isdisjoint(names)
            if has_significantly_more_answers(count + extra_count, count):
                return True
        return self._is_blank and lacks_stub


def find_misplaced_modules(
    files: Mapping[str, bytes], released: Mapping[str, bytes], edited: Mapping[str, str]
) -> list[str]:
    """Return the edited copies of released `.py` files that are not at their released paths.

    An upload form or an LMS drops the directory of a file that is sent on its own.
    """
    edited_paths = set(edited.values())
    modules = {
        basename(path): data
        for path, data in released.items()
        if path.endswith(".py") and "/" in path and path not in edited_paths
    }
    return [
        path
        for path, data in files.items()
        if path in modules and path not in released and not path.startswith("__")
        if data.splitlines() != modules[path].splitlines()
    ]


def sort_by_likelihood(paths: Mapping[str, object]) -> list[str]:
    """Sort `paths` so that notebooks, archives and scripts come before other files."""
    groups = (".ipynb",), ARCHIVE_SUFFIXES, (".py", ".html")
    return sorted(paths, key=lambda path: ([not path.lower().endswith(g) for g in groups], path))


def _list_unanswered_cells(rebuilt: RebuiltNotebook) -> Iterator[TemplateCell]:
    return (c for c in list_answer_cells(rebuilt) if c.released.grade_id not in rebuilt.answers)


def _is_hidden(path: str) -> bool:
    parts = (part for part in path.split("/") if part != CHECKPOINT_DIRECTORY)
    return any(part.startswith((".", "__MACOSX")) for part in parts)


def _strip_tags(markup: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", markup))


def _normalise_lines(text: str) -> str:
    """Enclose each non-empty line in newlines. Exports turn Markdown into `#` comments."""
    lines = (" ".join(line.lstrip("# \t").split()) for line in text.splitlines())
    return "".join(f"\n{line}\n" for line in lines if line)

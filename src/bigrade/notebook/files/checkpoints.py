"""Selects the Jupyter checkpoints that contain work that the submitted notebooks lack.

Only those become part of a submission, so an ordinary checkpoint never changes its digest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from posixpath import basename

from bigrade.course import Limits
from bigrade.notebook.files.answer_counts import has_significantly_more_answers, is_identity_cell
from bigrade.notebook.files.released import ReleaseIndex, hash_cell, hash_content
from bigrade.notebook.parsing import Cell, UnreadableNotebookError, parse_notebook

CHECKPOINT_DIRECTORY = ".ipynb_checkpoints"
MAX_CHECKPOINTS = 20
_MAX_NOTEBOOKS = 40


@dataclass(frozen=True)
class _WorkCount:
    cell_count: int = 0  # that differ from every released cell
    answer_count: int = 0  # the answer cells among them, or all of them if `has_metadata` is false
    has_metadata: bool = False


def is_checkpoint(path: str) -> bool:
    """Return whether `path` is the checkpoint of a notebook or a Python file."""
    return path.split("/")[-2:-1] == [CHECKPOINT_DIRECTORY] and path.endswith((".ipynb", ".py"))


def limit_checkpoints(sizes: Mapping[str, int], limits: Limits) -> list[str]:
    """Return the checkpoints in `sizes` to read. They have a quota apart from the other files."""
    paths, remaining_bytes = [], limits.submission_mb << 20
    for path in sorted(sizes, key=lambda path: (path.count("/"), path.endswith(".py"), path)):
        if sizes[path] <= min(remaining_bytes, limits.file_mb << 20):
            paths.append(path)
            remaining_bytes -= sizes[path]
    return paths[:MAX_CHECKPOINTS]


def drop_stale_checkpoints(
    files: Mapping[str, bytes], limits: Limits, release: ReleaseIndex
) -> dict[str, bytes]:
    """Return `files` without the checkpoints that have no more work than the other files."""
    kept = {path: data for path, data in files.items() if not is_checkpoint(path)}
    sizes = {path: len(data) for path, data in files.items() if path not in kept}
    paths = [
        p for p in limit_checkpoints(sizes, limits) if files[p] != kept.get(_get_original_path(p))
    ]
    if not paths:
        return kept
    counts = _count_notebooks(kept, limits, release)
    is_blank = not any(count.cell_count for count in counts.values())
    most_answers = max((count.answer_count for count in counts.values()), default=0)
    for path in paths:
        original = _get_original_path(path)
        if path.endswith(".py"):
            is_reverted = original in kept and _is_released(original, kept[original], release)
            has_work = is_blank and is_reverted and not _is_released(original, files[path], release)
        else:
            count = _count_work(files[path], limits, release)
            answers = counts[original].answer_count if original in counts else most_answers
            has_work = (is_blank and count.cell_count > 0) or (
                count.has_metadata and has_significantly_more_answers(count.answer_count, answers)
            )
        if has_work:
            kept[path] = files[path]
    return kept


def has_notebook_work(files: Mapping[str, bytes], limits: Limits, release: ReleaseIndex) -> bool:
    """Return whether any notebook in `files` has a cell that the student wrote."""
    return any(count.cell_count for count in _count_notebooks(files, limits, release).values())


def _get_original_path(path: str) -> str:
    """Return "a/b.ipynb" for "a/.ipynb_checkpoints/b-checkpoint.ipynb"."""
    stem, _, suffix = basename(path).rpartition(".")
    root = path.rpartition(f"{CHECKPOINT_DIRECTORY}/")[0]
    return f"{root}{stem.removesuffix('-checkpoint')}.{suffix}"


def _is_released(path: str, data: bytes, release: ReleaseIndex) -> bool:
    return bool(release.get_paths(path, len(data), hash_content(data)))


def _count_notebooks(
    files: Mapping[str, bytes], limits: Limits, release: ReleaseIndex
) -> dict[str, _WorkCount]:
    paths = [p for p in files if p.endswith(".ipynb") and not _is_released(p, files[p], release)]
    paths.sort(key=lambda path: (path.count("/"), path))
    return {path: _count_work(files[path], limits, release) for path in paths[:_MAX_NOTEBOOKS]}


def _is_unscored_answer(cell: Cell) -> bool:
    if not cell.has_flag("solution"):
        return False
    if cell.has_flag("grade"):
        return bool(cell.metadata["nbgrader"].get("points") == 0)
    return cell.cell_type == "markdown"


def _count_work(data: bytes, limits: Limits, release: ReleaseIndex) -> _WorkCount:
    try:
        cells = parse_notebook(data, limits.cells).cells
    except UnreadableNotebookError:
        return _WorkCount()
    written = [
        cell
        for cell in cells
        if cell.source.strip()
        and hash_cell(cell.source) not in release.cell_hashes
        and not is_identity_cell(cell.grade_id, cell.source)
        and not _is_unscored_answer(cell)
    ]
    if not any(cell.has_flag("solution") for cell in cells):
        return _WorkCount(len(written), len(written))
    answer_ids = {cell.grade_id for cell in written if cell.has_flag("solution")}
    return _WorkCount(len(written), len(answer_ids), has_metadata=True)

"""Counts the files of an upload against the limits. Unchanged released files are exempt."""

from collections.abc import Mapping

from bigrade.course import Limits
from bigrade.models.errors import LimitExceededError
from bigrade.notebook.files.checkpoints import is_checkpoint
from bigrade.notebook.files.released import CopyMatcher, ReleaseIndex
from bigrade.notebook.submission import MB

_ENTRY_OVERHEAD_BYTES = 512  # bytes of zip or multipart headers for one file


class UploadLimitChecker:
    """The files of one submission so far. A call that raises counts none of its files."""

    def __init__(self, limits: Limits, release: ReleaseIndex) -> None:
        self._limits, self._release, self._matcher = limits, release, CopyMatcher(release)
        self._file_count = self._byte_count = 0

    @property
    def released_paths(self) -> tuple[str, ...]:
        """The added files that are unchanged released files, at their released paths."""
        return tuple(self._matcher.roots)

    def validate_sizes(self, sizes: Mapping[str, int]) -> None:
        """Raise if files of these `sizes` would pass a limit. Skip possible released files."""
        self._validate_counted_sizes(
            {p: size for p, size in sizes.items() if not self._release.may_contain(p, size)}
        )

    def add_files(self, files: Mapping[str, bytes]) -> None:
        """Count `files`, or raise if they pass a limit. Checkpoints have a separate quota."""
        sizes = {
            path: len(data)
            for path, data in files.items()
            if not (is_checkpoint(path) or self._matcher.match_file(path, data))
        }
        self._validate_counted_sizes(sizes)
        self._file_count += len(sizes)
        self._byte_count += sum(sizes.values())

    def _validate_counted_sizes(self, sizes: Mapping[str, int]) -> None:
        limits, file_count = self._limits, self._file_count + len(sizes)
        if file_count > limits.files:
            raise LimitExceededError(
                f"There are {file_count:,} files, and the limit is {limits.files:,}."
            )
        for name, size in sizes.items():
            if size > limits.file_mb * MB:
                raise LimitExceededError(
                    f"{name} is past the limit of {limits.file_mb} megabytes a file."
                )
        if self._byte_count + sum(sizes.values()) > limits.submission_mb * MB:
            raise LimitExceededError(
                f"The files are past the limit of {limits.submission_mb} megabytes."
            )


def compute_packed_size(release: ReleaseIndex) -> int:
    """Return the most bytes that one copy of `release` adds to an archive or a form."""
    return release.byte_count + _ENTRY_OVERHEAD_BYTES * len(release.files)

"""Updates the files that a student uploads from their own computer.

The course service runs this module as a process, with pickled arguments on standard input.
"""

import os
import pickle
import sys
from collections.abc import Mapping

from bigrade.course import Limits
from bigrade.exchange.archive import (
    FileSet,
    get_executables,
    pack_files,
    unpack_files,
    unpack_upload,
    validate_paths,
)
from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.plan import is_assignment_notebook, plan_update
from bigrade.exchange.upload_limits import UploadLimitChecker
from bigrade.hand.personal import NUMBERS_FILE
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.models.phrases import format_truncated_list
from bigrade.notebook.files.released import hash_content

REPORT_FILE_NAME = "what-changed.txt"
_NICENESS = 10  # receipts come first


def build_updated_archive(
    uploads: dict[str, bytes],
    limits: Limits,
    released_archive: bytes,
    history: ReleaseHistory,
    directory_name: str,
) -> bytes:
    """Return a zip of `uploads`, updated, and of the released files that they lack."""
    files = unpack_upload(uploads, limits, history.index)
    validate_paths(files)
    UploadLimitChecker(limits, history.index).add_files(files)
    if not any(map(is_assignment_notebook, files)):
        raise ValidationError("Choose your notebook, or a zip of the assignment's folder.")
    released = unpack_files(released_archive)
    absent = {
        p: data for p, data in released.items() if p not in files and not is_assignment_notebook(p)
    }
    plan = plan_update(absent | dict(files), released, history)
    if not plan.is_complete:
        raise ValidationError(" ".join(plan.warnings))
    warnings = plan.warnings + _describe_absent_files(absent, history)
    lines = [*(plan.changes or ["What you uploaded was up to date."]), "", *warnings]
    lines.append("Work in this folder from now on. Your earlier folder is your backup.")
    report = "\n".join(lines).encode(errors="replace") + b"\n"
    updated = absent | dict(files) | plan.files | {REPORT_FILE_NAME: report}
    prefix = f"{directory_name}/"
    executables = [prefix + path for path in get_executables(released) | get_executables(files)]
    return pack_files(FileSet({prefix + path: data for path, data in updated.items()}, executables))


def _describe_absent_files(absent: Mapping[str, bytes], history: ReleaseHistory) -> list[str]:
    """Name the given files that the student did not upload, and that they may have to act on."""
    lines = []
    hashes = {path: hash_content(data) for path, data in absent.items()}
    corrected = {f.path for f in history.index.files if hashes.get(f.path, f.sha256) != f.sha256}
    if corrected:
        lines.append(f"These given files have changed: {format_truncated_list(sorted(corrected))}.")
    if NUMBERS_FILE in corrected:
        lines.append("Your personal numbers may have changed. Run the cells that show them again.")
    if editable := sorted(history.editable_files.intersection(absent)):
        lines.append(
            f"You did not upload {format_truncated_list(editable)}, so this folder has the "
            "released version. Copy your own here."
        )
    return lines


def main() -> None:
    os.nice(_NICENESS)
    outcome: bytes | BigradeError
    try:
        outcome = build_updated_archive(*pickle.load(sys.stdin.buffer))
    except BigradeError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    main()

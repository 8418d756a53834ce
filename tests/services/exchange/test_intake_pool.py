"""Uploads are prepared outside the web process, and none waits for another."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from bigrade.exchange.archive import pack_files
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.services.exchange.intake import ArchiveUpload, FileUpload
from bigrade.services.exchange.intake_pool import INTAKE_POOL
from tests.courses import ASSIGNMENT


def prepare(course, upload):
    return INTAKE_POOL.prepare_submission(course, ASSIGNMENT, "ada", upload)


@dataclass
class RemoteCall:
    """Becomes `function(*arguments)` in the worker that unpickles it."""

    function: object
    arguments: tuple

    def __reduce__(self):
        return self.function, self.arguments


def test_blocked_upload_does_not_delay_another(work, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    blocked_upload = FileUpload({"a.txt": RemoteCall(Path.read_bytes, (fifo,))}, {})
    with ThreadPoolExecutor(1) as executor:
        blocked = executor.submit(prepare, work.course, blocked_upload)
        with fifo.open("wb") as writer:  # returns once the worker has opened it
            other = prepare(work.course, ArchiveUpload(pack_files(work.to_submission().files)))
            assert (other.inspection.status, blocked.done()) == ("answered", False)
            writer.write(b"text")
        assert blocked.result().submission.files == {"a.txt": b"text"}


def test_upload_that_kills_its_worker_is_refused_and_the_next_succeeds(work):
    with pytest.raises(BigradeError, match="not handed in"):
        prepare(work.course, RemoteCall(signal.raise_signal, (signal.SIGKILL,)))
    with pytest.raises(ValidationError, match="not a zip"):
        prepare(work.course, ArchiveUpload(b"text"))
    upload = FileUpload(work.to_submission().files, {})
    assert prepare(work.course, upload).inspection.status == "answered"

"""The entry point of a job's process. Its workers exit when it does, however it ends."""

import gc
import os
import pkgutil
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from bigrade.gradebook.score_recording import ScoreAction, attribute_to_action
from bigrade.models.errors import BigradeError
from bigrade.services.jobs.context import JobContext
from bigrade.services.jobs.records import JobDirectory, JobStatus

CANCELLATION_POLL_SECONDS = 0.2
CANCELLATION_TIMEOUT_SECONDS = 3  # for the step to unwind, before the process exits regardless


def run_job(directory: JobDirectory) -> None:
    """Run the job's step, and store its outcome once its workers have stopped."""
    resources = ExitStack()
    job = JobContext(directory, resources)
    request, action = job.record.request, ScoreAction(job.actor, job.record.id)
    status: JobStatus = "succeeded"
    preview = error_message = None
    try:
        with resources, attribute_to_action(action, f"ran “{request.title}”"):
            preview = pkgutil.resolve_name(request.step)(job, **request.arguments)
        if preview:
            directory.save_preview(preview)
    except KeyboardInterrupt:
        status = "cancelled" if directory.cancellation_path.exists() else "interrupted"
    except (BigradeError, OSError) as error:
        status, error_message = "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        status = "failed"
        error_message = f"{type(error).__name__}: {error}\nThe hub's log has the traceback."
    if status == "succeeded" and not preview:
        shutil.rmtree(directory.input_directory, ignore_errors=True)
    job.update_record(
        status=status,
        error=error_message,
        needs_confirmation=status == "succeeded" and preview is not None,
        finished_at=datetime.now(UTC),
    )


def _wait_for_cancellation(directory: JobDirectory) -> None:
    """Interrupt the step once the job is cancelled, or its directory is deleted."""
    while directory.lock_path.exists() and not directory.cancellation_path.exists():
        time.sleep(CANCELLATION_POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(CANCELLATION_TIMEOUT_SECONDS)
    os._exit(1)


def main() -> None:
    gc.set_threshold(100_000)
    directory = JobDirectory(Path(sys.argv[1]))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    threading.Thread(target=_wait_for_cancellation, args=[directory], daemon=True).start()
    run_job(directory)


if __name__ == "__main__":
    main()

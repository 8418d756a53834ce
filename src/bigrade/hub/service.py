"""Entry point of the course service: the HTTP server and the background grader."""

import asyncio
import gc
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socket import socket

from jupyterhub.services.auth import HubOAuth
from tornado.log import enable_pretty_logging
from tornado.netutil import bind_sockets
from tornado.process import fork_processes

from bigrade.course import Course
from bigrade.gradebook import Gradebook
from bigrade.hub.managed_service import get_bind_address, wait_for_shutdown
from bigrade.models.errors import BigradeError
from bigrade.services.background_grader import start_background_grader
from bigrade.services.exchange.intake_pool import INTAKE_POOL
from bigrade.services.runtime import CourseRuntime
from bigrade.services.settings_changes import record_settings_changes
from bigrade.web import create_server
from bigrade.web.sections import SECTIONS

log = logging.getLogger("bigrade")

SETTINGS_POLL_SECONDS = 2
THREAD_COUNT = 32  # so that a few slow pages cannot exhaust the pool
LISTEN_BACKLOG = 1024
TOKEN_CACHE_SECONDS = 60  # before a token is validated with the hub again


def main() -> None:
    """Serve the course in a child process, and restart the child if it crashes.

    The hub would detect a crash only after 30 s. The parent also keeps the listening socket open,
    so a request during a restart is queued instead of refused.
    """
    enable_pretty_logging()
    logging.getLogger("tornado.access").setLevel(logging.WARNING)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    hub_pid, course = os.getppid(), Course.load(Path.cwd())
    Gradebook(course).close()  # create it as the course's owner, before the hub does
    sockets = bind_sockets(*get_bind_address(), backlog=LISTEN_BACKLOG)
    gc.freeze()  # a full collection pauses every request, so make them rare and short
    gc.set_threshold(100_000)
    fork_processes(1)
    asyncio.run(serve_course(CourseRuntime(course), sockets, hub_pid))


async def serve_course(runtime: CourseRuntime, sockets: list[socket], hub_pid: int) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREAD_COUNT))
    server = create_server(runtime, SECTIONS, HubOAuth(cache_max_age=TOKEN_CACHE_SECONDS))
    server.add_sockets(sockets)
    INTAKE_POOL.prestart_worker()
    settings_task = asyncio.create_task(_watch_settings(runtime))
    with start_background_grader(runtime):
        await wait_for_shutdown(hub_pid)
    settings_task.cancel()
    server.stop()
    await asyncio.sleep(0.5)  # let pending responses with receipts be sent
    runtime.close()
    os._exit(0)  # an interrupted batch is graded again after the next start


async def _watch_settings(runtime: CourseRuntime) -> None:
    """Log the scores that each edit of course_config.py moves, even while a batch is graded."""
    while True:
        try:
            await asyncio.to_thread(record_settings_changes, lambda: runtime.gradebook)
        except Exception as error:
            is_expected = isinstance(error, BigradeError | OSError)
            log.error("Could not apply the settings: %s", error, exc_info=not is_expected)
        await asyncio.sleep(SETTINGS_POLL_SECONDS)


if __name__ == "__main__":
    main()

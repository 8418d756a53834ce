"""Start-up and shutdown of the two hub-managed services, the course service and formgrader."""

import asyncio
import os
import signal
from contextlib import suppress
from urllib.parse import urlsplit

import psutil


def get_bind_address() -> tuple[int, str]:
    """Return the port and host on which the hub expects this service."""
    url = urlsplit(os.environ["JUPYTERHUB_SERVICE_URL"])
    assert url.port and url.hostname
    return url.port, url.hostname


async def wait_for_shutdown(hub_pid: int) -> None:
    """Wait for SIGINT or SIGTERM, or for the parent process or `hub_pid` to exit."""
    parent_pid, stop_event = os.getppid(), asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
    while os.getppid() == parent_pid and psutil.pid_exists(hub_pid) and not stop_event.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(stop_event.wait(), 0.5)

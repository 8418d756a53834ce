"""Gives cells an event loop that outlives each of them, as a kernel's does.

A kernel runs cells inside its loop, where `asyncio.run` raises. Here the loop only appears to be
running, so both `asyncio.create_task(...)` and `asyncio.run(...)` work at the top level.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable
from typing import Any


class NotebookEventLoop:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None  # created on first use
        self._pid = 0
        for name in ("get_running_loop", "get_event_loop"):
            self._replace_getter(name)
        # Python 3.11's `ensure_future` and `gather` use a private one.
        vars(asyncio.events)["_get_event_loop"] = lambda stacklevel=0: asyncio.get_event_loop()

    def run_awaitable(self, awaitable: Awaitable[Any]) -> Any:
        return self._get_loop().run_until_complete(awaitable)

    def run_ready_tasks(self) -> None:
        """Let tasks advance between cells, without waiting for any."""
        if self._loop and not self._loop.is_closed():
            self.run_awaitable(asyncio.sleep(0))

    def _get_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None or self._loop.is_closed() or self._pid != os.getpid():
            self._loop, self._pid = asyncio.new_event_loop(), os.getpid()
            asyncio.set_event_loop(self._loop)
        return self._loop

    def _replace_getter(self, name: str) -> None:
        original = getattr(asyncio, name)

        def get_loop() -> asyncio.AbstractEventLoop:
            if threading.current_thread() is not threading.main_thread():
                return original()  # type: ignore[no-any-return]
            return asyncio._get_running_loop() or self._get_loop()

        setattr(asyncio, name, get_loop)
        setattr(asyncio.events, name, get_loop)

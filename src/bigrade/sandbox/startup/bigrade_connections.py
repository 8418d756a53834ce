"""Replaces multiprocessing's Unix sockets, which `Manager` uses, with FIFOs in the sandbox.

Landlock confines a FIFO like any file. On most kernels it cannot restrict a Unix socket's peer.
"""

import errno
import os
import select
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

_TOKEN_SIZE = 16


def patch_context(module: Any) -> None:
    """The forkserver start method passes descriptors over a socket. Spawn is equivalent."""
    module.ForkServerProcess._Popen = staticmethod(module.SpawnProcess._Popen)


def patch_connection(module: Any) -> None:
    socket_listener, socket_client = module.SocketListener, module.SocketClient

    class FifoConnection(module.Connection):  # type: ignore[misc]
        def __init__(self, reader: int, writer: int) -> None:
            for descriptor in (reader, writer):
                os.set_blocking(descriptor, True)
            self._writer = module.Connection(writer, readable=False)
            super().__init__(reader)

        def _send_bytes(self, data: bytes) -> None:
            self._writer._send_bytes(data)

        def close(self) -> None:
            self._writer.close()
            super().close()

    def create_listener(address: Any, family: str, backlog: int = 1) -> Any:
        if family == "AF_UNIX":
            return _FifoListener(_get_fifo_path(address), FifoConnection)
        return socket_listener(address, family, backlog)

    def create_client(address: Any) -> Any:
        if isinstance(address, str):
            return FifoConnection(*_connect_to_listener(_get_fifo_path(address)))
        return socket_client(address)

    module.SocketListener, module.SocketClient = create_listener, create_client


class _FifoListener:
    """Reads tokens from the FIFO at `address`. Each names a pair of FIFOs that a client made."""

    def __init__(self, address: str, connection_type: Any) -> None:
        os.mkfifo(address, 0o600)
        self._address, self._last_accepted = address, None
        self._connection_type = connection_type
        self._descriptor = os.open(address, os.O_RDWR)

    def accept(self) -> Any:
        prefix = f"{self._address}.{os.read(self._descriptor, _TOKEN_SIZE).decode()}"
        writer = os.open(f"{prefix}.reply", os.O_WRONLY | os.O_NONBLOCK)
        reader = os.open(f"{prefix}.request", os.O_RDONLY | os.O_NONBLOCK)
        connection = self._connection_type(reader, writer)
        os.write(writer, b".")
        return connection

    def close(self) -> None:
        os.close(self._descriptor)
        Path(self._address).unlink(missing_ok=True)


def _connect_to_listener(address: str) -> tuple[int, int]:
    """Return the descriptors to read replies from and to write requests to."""
    token = os.urandom(_TOKEN_SIZE // 2).hex()
    request_path, reply_path = Path(f"{address}.{token}.request"), Path(f"{address}.{token}.reply")
    with ExitStack() as stack:
        for path in (request_path, reply_path):
            os.mkfifo(path, 0o600)
            stack.callback(path.unlink, missing_ok=True)
        # O_RDWR, because O_WRONLY fails or blocks until the listener opens the other end.
        writer = os.open(request_path, os.O_RDWR)
        stack.callback(os.close, writer)
        reader = os.open(reply_path, os.O_RDONLY | os.O_NONBLOCK)
        stack.callback(os.close, reader)
        with suppress(OSError):
            listener = os.open(address, os.O_WRONLY | os.O_NONBLOCK)
            stack.callback(os.close, listener)
            os.write(listener, token.encode())
            poller = select.poll()
            poller.register(reader, select.POLLIN)
            poller.register(listener, select.POLLERR)  # the listener has closed
            poller.poll()
            if os.read(reader, 1):
                return os.dup(reader), os.dup(writer)
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"No listener at {address}")


def _get_fifo_path(address: str) -> str:
    """An abstract socket address, which starts with NUL, maps to a file in TMPDIR."""
    return f"{os.environ['TMPDIR']}/{address[1:]}" if address.startswith("\0") else address

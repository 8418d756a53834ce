"""Runs a PostgreSQL server on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg


def find_binary_directory():
    initdb_path = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    assert initdb_path, "PostgreSQL is not installed: `make test` installs it"
    return Path(initdb_path).resolve().parent


class PostgresServer:
    """Calling it creates an empty database, and returns its URL."""

    def __init__(self, command, process_options, address):
        self._command, self._process_options, self._address = command, process_options, address
        self._process = None

    def __call__(self):
        # A schema isolates a test as a database would, with far fewer files.
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE SCHEMA {(name := f'c{uuid4().hex}')}")
        return f"{self._address}/postgres?options=-csearch_path={name}"

    def start(self):
        self._process = subprocess.Popen(
            self._command, stderr=subprocess.DEVNULL, **self._process_options
        )
        _wait_for_connection(f"{self._address}/postgres", self._process).close()

    def stop(self, signal_number=signal.SIGINT):
        """Disconnect every client and exit. SIGQUIT skips the checkpoint."""
        self._process.send_signal(signal_number)
        self._process.wait()


@contextmanager
def run_server(fsync=False):
    """Yield a running `PostgresServer`."""
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    # Its thousand files take seconds to delete from some disks.
    parent_directory = (
        "/tmp" if fsync or shutil.disk_usage("/dev/shm").free < 1 << 30 else "/dev/shm"
    )
    with tempfile.TemporaryDirectory(dir=parent_directory) as directory, socket.socket() as probe:
        password = uuid4().hex
        Path(directory, "password").write_text(password)
        if user:
            shutil.chown(directory, "nobody")
            shutil.chown(f"{directory}/password", "nobody")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = {"cwd": directory, "stdout": subprocess.DEVNULL, **user}
        initdb_arguments = (
            "-D data -U test -A password --pwfile password -E UTF8 --no-locale --no-sync"
        )
        subprocess.run(
            [find_binary_directory() / "initdb", *initdb_arguments.split()], check=True, **options
        )
        server_command = [
            find_binary_directory() / "postgres",
            *f"-D data -h 127.0.0.1 -p {port} -c fsync={fsync}".split(),
            "-k",
            "",
        ]
        address = f"postgresql://test:{password}@127.0.0.1:{port}"
        server = PostgresServer(server_command, options, address)
        try:
            server.start()
            yield server
        finally:
            server.stop(signal.SIGQUIT)


def _wait_for_connection(url, process):
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(url, autocommit=True)
        except psycopg.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)

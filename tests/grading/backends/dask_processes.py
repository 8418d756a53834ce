"""Starts a real Dask scheduler and workers on loopback, with TLS as in docs/scaling.md."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import dask.config
from distributed import Client

from tests.services.grading.course_driver import wait_until

CERTIFICATE_COMMAND = (
    "openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=bigrade"
    " -keyout cluster.key -out cluster.crt"
)


@contextmanager
def configure_tls(directory):
    """Configure this process and its subprocesses with a new certificate."""
    subprocess.run(CERTIFICATE_COMMAND.split(), cwd=directory, check=True, capture_output=True)
    pair = {"cert": f"{directory}/cluster.crt", "key": f"{directory}/cluster.key"}
    files = {"ca-file": pair["cert"], "scheduler": pair, "worker": pair, "client": pair}
    settings = {"distributed": {"comm": {"require-encryption": True, "tls": files}}}
    (directory / "dask.yaml").write_text(json.dumps(settings))
    try:
        with patch.dict(os.environ, DASK_CONFIG=f"{directory}/dask.yaml"):
            dask.config.refresh(paths=[os.environ["DASK_CONFIG"]])
            yield
    finally:
        dask.config.refresh(paths=[])


@contextmanager
def _start_dask_process(directory, *arguments):
    command = [Path(sys.executable).with_name("dask"), *arguments, "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def start_scheduler(directory):
    """Yield the address and the process of a scheduler. Call it inside `configure_tls`."""

    def read_address():
        assert process.poll() is None
        try:
            return json.loads((directory / "scheduler.json").read_text())["address"]
        except (OSError, ValueError):
            return None

    options = ("--protocol", "tls", "--port", "0", "--scheduler-file", "scheduler.json")
    with _start_dask_process(directory, "scheduler", *options) as process:
        yield wait_until(read_address), process


@contextmanager
def start_cluster(directory, count):
    """Yield the address of a scheduler and the processes of `count` workers."""
    options = ("--nthreads", "1", "--no-nanny", "--local-directory", directory)
    with (
        configure_tls(directory),
        start_scheduler(directory) as (address, _),
        ExitStack() as stack,
    ):
        workers = [
            stack.enter_context(_start_dask_process(directory, "worker", address, *options))
            for _ in range(count)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=180)
        yield address, workers

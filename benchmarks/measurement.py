"""Runs commands as subprocesses, and measures the time and memory of their process trees."""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bigrade.sandbox.linux import adopt_orphans

BIN_DIRECTORY = Path(sys.executable).parent
SAMPLE_SECONDS = 0.5


class ResourceUsage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float  # the highest sampled PSS of all the processes together

    def divide_by(self, count: int) -> "ResourceUsage":
        return ResourceUsage(
            self.wall_seconds / count, self.cpu_seconds / count, self.peak_megabytes
        )

    def subtract(self, other: "ResourceUsage") -> "ResourceUsage":
        return ResourceUsage(
            self.wall_seconds - other.wall_seconds,
            self.cpu_seconds - other.cpu_seconds,
            self.peak_megabytes,
        )


def measure_commands(*runs: tuple[Path, Sequence[object]]) -> ResourceUsage:
    """Run each (directory, command) of `runs` concurrently. The caller must have no other child."""
    adopt_orphans()  # so that the CPU time of a process that outlives its parent is counted
    _wait_for_orphans()  # or those of the caller's own set-up would be counted
    environment = os.environ | {"PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}"}
    peak, stop_event = [0], threading.Event()
    sampler = threading.Thread(target=_sample_peak_memory, args=[peak, stop_event])
    cpu, start = get_child_cpu_seconds(), time.perf_counter()
    with tempfile.TemporaryFile() as log:
        processes = [
            subprocess.Popen(
                list(map(str, command)), cwd=directory, env=environment, stdout=log, stderr=log
            )
            for directory, command in runs
        ]
        sampler.start()
        exit_codes = [process.wait() for process in processes]
        wall_seconds = time.perf_counter() - start
        stop_event.set()
        sampler.join()
        _wait_for_orphans()
        if any(exit_codes):
            log.seek(0)
            raise SystemExit(f"{runs} failed:\n{log.read().decode()[-3000:]}")
    return ResourceUsage(wall_seconds, get_child_cpu_seconds() - cpu, peak[0] / 1e6)


def _wait_for_orphans() -> None:
    with suppress(ChildProcessError):
        while True:
            os.wait()


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _sample_peak_memory(peak: list[int], stop_event: threading.Event) -> None:
    while not stop_event.wait(SAMPLE_SECONDS):
        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        peak[0] = max(peak[0], total)

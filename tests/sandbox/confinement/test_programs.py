"""Ordinary programs run confined, with and without a mount namespace and signal scoping."""

import os
from contextlib import closing

import pytest

from bigrade.course import Limits
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from tests.sandbox.harness import get_output, open_sandbox

pytestmark = pytest.mark.slow

FILES = {
    "sh.sh": b"#!/bin/sh\necho sh",
    "bash.sh": b"#!/usr/bin/env bash\ncat <(echo bash)",
    "python.py": b"#!/usr/bin/env python3\nprint('python')",
    "pool.py": b"""
import multiprocessing
def square(number): return number * number
if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool() as pool:
            print(sum(pool.map(square, range(4))), end=" ")
""",
}
TREE = FileTree(FILES, frozenset({"sh.sh", "bash.sh", "python.py"}))
PRELUDE = """
import multiprocessing as mp, os, pathlib, shutil, subprocess
def run_shell(command):
    done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    print(*done.stdout.split(), *done.stderr.split())
"""
# Each source, with what it prints.
PROGRAMS = {
    "released scripts": ("run_shell('./sh.sh; ./bash.sh; ./python.py')", "sh bash python"),
    "chmod +x": ("run_shell('echo echo own > own; chmod +x own; ./own')", "own"),
    "file metadata": (
        """
        os.chmod("sh.sh", 0o4710), os.utime("sh.sh", (1, 2)), os.symlink("sh.sh", "link")
        os.utime("link", (3, 4), follow_symlinks=False)
        print(os.stat("link").st_atime, os.lstat("link").st_mtime)
        os.system('''python -c 'import shutil; shutil.copy2("sh.sh", "copy")' ''')
        status = os.stat("copy")
        print(oct(status.st_mode), status.st_mtime)
        """,
        "1.0 4.0\n0o100710 2.0",
    ),
    "tarfile": (
        """
        import tarfile
        with tarfile.open("archive.tar", "w") as archive:
            entry = archive.gettarinfo("sh.sh")
            entry.uid, entry.uname, entry.mtime = 1234, "other", 5
            archive.addfile(entry, open("sh.sh", "rb"))
        tarfile.open("archive.tar").extractall("out", filter="tar")
        print(os.stat("out/sh.sh").st_mtime, os.access("out/sh.sh", os.X_OK))
        """,
        "5.0 True",
    ),
    "commands": (
        """
        run_shell('''
            echo a b | awk '{print $2}'; which sh > /dev/null; whoami; touch new; cp -a new copy
            tar czf all.tgz copy; rm copy; tar xzf all.tgz; sed -i s/a/b/ copy; find . -name copy
            echo out > /dev/stdout; echo in | cat /dev/stdin; test -p /dev/fd/1
            echo error > /dev/stderr
        ''')
        """,
        "b student ./copy out in error",
    ),
    "git": (
        "run_shell('git init -qb main; git add .; git commit -qm first; git log --format=%s')",
        "first",
    ),
    "user and time zone": (
        """
        import datetime, getpass, pwd, zoneinfo
        user = pwd.getpwuid(os.getuid())
        print(getpass.getuser(), user.pw_name, user.pw_dir == str(pathlib.Path.home()))
        print(datetime.datetime(2027, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")).utcoffset())
        """,
        "student student True\n9:00:00",
    ),
    "psutil": (
        """
        import psutil
        def has_memory(): return psutil.Process().memory_info().rss > 0
        with mp.Pool(1) as pool:
            print(has_memory(), pool.apply(has_memory), psutil.virtual_memory().total > 0)
        """,
        "True True True",
    ),
    "pools": (
        """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing.pool import ThreadPool
        def square(number): return number * number
        for create_pool in (mp.Pool, ThreadPool, ProcessPoolExecutor):
            with create_pool() as pool:
                print(sum(pool.map(square, range(4))), end=" ")
        """,
        "14 14 14",
    ),
    "pools in a script": ("run_shell('python pool.py')", "14 14 14"),
    "terminate": (
        """
        import time
        process = mp.Process(target=time.sleep, args=[20])
        process.start(), process.terminate(), process.join()
        print(process.exitcode)
        """,
        "-15",
    ),
    "synchronization": (
        """
        value, array, queue, lock = mp.Value("i"), mp.Array("i", 2), mp.Queue(), mp.Lock()
        def increment(index):
            for _ in range(2000):
                with lock:
                    value.value += 1
            array[index] = 7
            queue.put(index)
        for index in range(2):
            mp.Process(target=increment, args=[index]).start()
        locks = [mp.Lock() for _ in range(300)]  # more than RLIMIT_NOFILE
        print(queue.get() + queue.get(), value.value, array[:], len(locks))
        """,
        "1 4000 [7, 7] 300",
    ),
    "shared_memory": (
        """
        from multiprocessing.shared_memory import SharedMemory
        def write_byte():
            attached = SharedMemory("block")
            attached.buf[0] = 7
        memory = SharedMemory("block", create=True, size=1)  # never unlinked
        process = mp.Process(target=write_byte)
        process.start(), process.join()
        print(memory.buf[0], os.path.exists("/dev/shm/block"))
        """,
        "7 False",
    ),
    "Manager": (
        """
        with mp.Manager() as manager, mp.Pool() as pool:
            items = manager.list()
            pool.map(items.append, range(5))
            print(sorted(items))
        """,
        "[0, 1, 2, 3, 4]",
    ),
    "dask.bag": (
        "import dask.bag; print(dask.bag.range(4, 2).map(lambda n: n * n).sum().compute())",
        "14",
    ),
    "joblib": (
        """
        from joblib import Parallel, delayed
        print(Parallel(n_jobs=-1)(delayed(abs)(-n) for n in range(3)))
        """,
        "[0, 1, 2]",
    ),
}


@pytest.fixture(scope="module", params=[("1", "99"), ("0", "1")], ids=["namespace", "fallback"])
def server(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("BIGRADE_NAMESPACES", request.param[0])
        monkeypatch.setenv("BIGRADE_LANDLOCK_ABI", request.param[1])
        server = ForkServerClient(Limits(), (), "/course")
    with closing(server):
        yield server


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_prints_expected_output(server, name):
    source, expected = PROGRAMS[name]
    with open_sandbox(server, TREE) as sandbox:
        get_output(sandbox, PRELUDE)
        assert get_output(sandbox, source) == expected


@pytest.mark.parametrize("abi", ["1", "2", "5"])
def test_pool_terminates_its_workers_without_signal_scoping(abi, monkeypatch):
    monkeypatch.setenv("BIGRADE_LANDLOCK_ABI", abi)
    source = """
        import multiprocessing, time
        with multiprocessing.Pool() as pool:
            pool.map_async(time.sleep, [20, 20])
            time.sleep(0.1)
        print(multiprocessing.active_children())
    """
    with (
        closing(ForkServerClient(Limits(), (), "/course")) as server,
        open_sandbox(server) as sandbox,
    ):
        assert get_output(sandbox, source, timeout_seconds=10) == "[]"


def test_cpu_count_does_not_depend_on_the_machine(server):
    source = """
        import dask.system, os, psutil
        print(os.cpu_count(), len(os.sched_getaffinity(0)), end=' ')
        print(psutil.cpu_count(), dask.system.CPU_COUNT)
    """
    with open_sandbox(server) as sandbox:
        os.sched_setaffinity(sandbox.child.pid, [min(os.sched_getaffinity(0))])
        assert get_output(sandbox, source) == "2 2 2 2"

"""A sandbox's files and lifetime, alone and beside another on the same fork server."""

import errno
import os
import resource
import time
from contextlib import closing

import psutil
import pytest

from bigrade.course import Limits
from bigrade.models.errors import BigradeError
from bigrade.sandbox.client import Sandbox
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from tests.sandbox.harness import get_output, open_sandbox, run_cell, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with closing(ForkServerClient(Limits(disk_mb=5), (), "/course")) as server:
        yield server


def test_tree_round_trips_without_caches_or_special_files(server, tmp_path):
    (tmp_path / "secret").write_text("secret")
    files = {"tool.sh": b"#!/bin/sh\necho ran > data/out", "data/in": b"1"}
    tree = FileTree(files, frozenset({"tool.sh"}), frozenset({"empty"}))
    with open_sandbox(server, tree) as sandbox:
        source = f"""
            import os, pathlib, subprocess, tempfile
            tempfile.mkstemp(), (pathlib.Path.home() / ".cache").mkdir()
            print(sorted(os.listdir()))
            subprocess.run("./tool.sh", check=True)
            os.symlink("{tmp_path}", "directory_link"), os.symlink("{tmp_path}/secret", "link")
        """
        assert get_output(sandbox, source) == "['data', 'empty', 'tool.sh']"
        assert sandbox.read_tree() == FileTree(
            files | {"data/out": b"ran\n"}, tree.executables, frozenset({"data", "empty"})
        )


def test_read_tree_follows_no_symlink_during_a_race(server, tmp_path):
    (tmp_path / "file").write_text("secret")
    with open_sandbox(server, FileTree({"directory/file": b"own"})) as sandbox:
        source = f"""
            import ctypes, os, time
            os.symlink("{tmp_path}", "link")
            if not os.fork():
                libc, deadline = ctypes.CDLL(None), time.monotonic() + 10
                while time.monotonic() < deadline:
                    libc.renameat2(-100, b"link", -100, b"directory", 2)  # RENAME_EXCHANGE
                os._exit(0)
        """
        get_output(sandbox, source)
        contents = {data for _ in range(3000) for data in sandbox.read_tree().files.values()}
    assert contents == {b"own"}


def test_read_tree_is_bounded_for_sparse_files(server):
    with open_sandbox(server) as sandbox:
        get_output(sandbox, "for n in range(9): open(str(n), 'w').truncate(2 << 20)")
        assert sorted(sandbox.read_tree().files) == ["0", "1"]


def test_write_failure_raises_oserror_and_leaks_nothing(server):
    server.wait_until_ready()
    descriptor_count = psutil.Process().num_fds()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            Sandbox(server, FileTree({"small": b"1", "large": bytes(2 << 20)}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    server.wait_until_ready()
    assert psutil.Process().num_fds() == descriptor_count
    assert not list(server.workspace.glob("sandboxes/*"))
    with open_sandbox(server) as sandbox:
        assert get_output(sandbox, "import os; print(os.listdir())") == "[]"


def test_concurrent_sandboxes_have_separate_lifetimes(server):
    with open_sandbox(server, FileTree({"name": b"first"})) as first:
        with open_sandbox(server, FileTree({"name": b"second"})) as second:
            get_output(second, "import os; os.system('sleep 20 &')")
            first.kill_background_processes(first.child)
            assert not first.has_background_work()
            assert second.has_background_work()
            assert get_output(second, "print(open('name').read())") == "second"
        server.wait_until_ready()
        assert not second.working_directory.exists()
        assert get_output(first, "print(open('name').read())") == "first"


def test_next_sandbox_has_the_same_path_and_a_new_directory(server):
    source = "import os; print(os.getcwd(), [os.stat(p).st_size for p in ('.', '..', '../..')])"
    with open_sandbox(server) as sandbox:
        expected = get_output(sandbox, source)
        get_output(sandbox, "for n in range(300): open(f'{n:0200}', 'w').close()")
    with open_sandbox(server) as sandbox:
        assert get_output(sandbox, source) == expected


@pytest.mark.parametrize(
    ("start", "stop"),
    [
        ("timer = threading.Timer(20, int); timer.start()", "timer.cancel()"),
        ("process = subprocess.Popen(['sleep', '20'])", "process.kill()"),
        ("os.system('sleep 20 & echo $! > pid')", "os.kill(int(open('pid').read()), 9)"),
    ],
)
def test_background_work_is_reported_until_it_ends(server, start, stop):
    with open_sandbox(server) as sandbox:
        get_output(sandbox, "import os, subprocess, threading")
        sandbox.fork_snapshot(TimeBudget(5))
        assert not sandbox.has_background_work()
        get_output(sandbox, start)
        assert sandbox.has_background_work()
        get_output(sandbox, stop)
        assert wait_until(lambda: not sandbox.has_background_work())


def test_cpu_time_has_no_resource_limit(server):
    with open_sandbox(server) as sandbox:
        limits = resource.prlimit(sandbox.child.pid, resource.RLIMIT_CPU)
    assert limits == resource.getrlimit(resource.RLIMIT_CPU)


def test_initial_files_count_against_no_limit(server):
    files = {f"data/{index}": b"x" for index in range(11_000)} | {"large": bytes(27 << 20)}
    with open_sandbox(server, FileTree(files)) as sandbox:
        start_time = time.process_time()
        get_output(sandbox, "import time; open('own', 'wb').write(bytes(4 << 20)); time.sleep(2)")
        assert time.process_time() - start_time < 0.5
        assert len(sandbox.read_tree().files) == len(files) + 1
        with pytest.raises(ProcessStoppedError, match="more than 5 MB"):
            run_cell(sandbox, "open('more', 'wb').write(bytes(2 << 20)); time.sleep(10)")


def test_data_directory_is_readable_and_not_writable(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/words").write_text("words")
    server = ForkServerClient(Limits(), (), str(tmp_path), (f"{tmp_path}/data",))
    with closing(server), open_sandbox(server) as sandbox:
        assert get_output(sandbox, f"print(open('{tmp_path}/data/words').read())") == "words"
        for name in ("words", "new"):
            assert run_cell(sandbox, f"open('{tmp_path}/data/{name}', 'a')").failure


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "does not exist"),
        (".", "includes .*course"),
        ("temporary", "includes .*bigrade-"),
        ("course/solutions", "includes .*solutions"),
        ("link", "is inside .*solutions"),
        ("storage", "includes .*storage/submitted"),
    ],
)
def test_rejects_invalid_data_directory(tmp_path, monkeypatch, name, message):
    for directory in ("course/solutions/ps1", "storage/submitted", "temporary"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "link").symlink_to("course/solutions/ps1")
    (tmp_path / "course/submitted").symlink_to("../storage/submitted")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    server = ForkServerClient(Limits(), (), f"{tmp_path}/course", (str(tmp_path / name),))
    with closing(server), pytest.raises(BigradeError, match=f"data_directories: .*{message}"):
        server.wait_until_ready()

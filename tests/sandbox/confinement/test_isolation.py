"""No state passes from one sandbox to the next, and the supervisor cannot be misled."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from bigrade.course import Limits
from bigrade.sandbox.confinement.mounts import records_access_times
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.limits.procfs import is_alive
from bigrade.sandbox.protocol.messages import CellResult, RunCell
from tests.sandbox.harness import get_output, open_sandbox, wait_until

pytestmark = pytest.mark.slow

requires_namespaces = pytest.mark.skipif(
    subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode != 0,
    reason="this machine refuses namespaces",
)


@pytest.fixture(scope="module")
def fallback_server():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("BIGRADE_NAMESPACES", "0")
        server = ForkServerClient(Limits(), (), "/course")
    with closing(server):
        yield server


@requires_namespaces
def test_namespace_leaves_real_access_times_unchanged(tmp_path):
    (tmp_path / "file").write_text("text")
    os.utime(tmp_path / "file", (1, 2))
    source = f"""
        import os
        open("{tmp_path}/file").read()
        paths = ["/proc/self/exe", "/proc/self/root", 0]
        print(os.stat("{tmp_path}/file").st_atime)
        print(all(os.statvfs(path).f_flag & os.ST_RDONLY for path in paths))
    """
    server = ForkServerClient(Limits(), (), "/course", (str(tmp_path),))
    with closing(server), open_sandbox(server) as sandbox:
        assert get_output(sandbox, source).split() == ["1.0", "True"]
    assert (tmp_path / "file").stat().st_atime == 1
    assert not server.workspace.exists()


@pytest.mark.parametrize(
    ("mount", "expected"),
    [
        ("/data ro,relatime - ext4", False),
        ("/data rw,noatime shared:1 - ext4", False),
        ("/data rw,relatime - ext4", True),
        ("/data ro,noatime master:2 - nfs4", True),
        (r"/work\040space rw,relatime - ext4", False),
    ],
)
def test_mounts_that_record_access_times_are_detected(mount, expected):
    mountinfo = f"1 0 8:1 / / ro - ext4 /dev/sda rw\n2 1 8:2 / {mount} source rw\n"
    assert records_access_times(mountinfo.encode(), Path("/work space")) == expected


def test_inherited_descriptors_and_mappings_carry_no_state(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    module = """
        import mmap, os
        file, mapping, pipe = open(__file__, "rb", 0), mmap.mmap(-1, 1), os.pipe2(os.O_NONBLOCK)
        file.seek(3)
        mapping[0] = 5
    """
    (packages / "stateful.py").write_text(dedent(module))
    monkeypatch.syspath_prepend(packages)
    source = """
        import fcntl, os
        from stateful import file, mapping, pipe
        print(file.tell(), mapping[0], os.get_blocking(0), os.read(pipe[0], 1))
        with open(file.name) as other:
            fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
    """
    change = """
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.seek(9), mapping.write(b"x"), os.set_blocking(0, False), os.write(pipe[1], b"x")
    """
    with closing(ForkServerClient(Limits(), ("stateful",), "/course")) as server:
        for _ in range(2):
            with open_sandbox(server) as sandbox:
                assert get_output(sandbox, source) == "3 5 True b''"
                get_output(sandbox, change)


def test_next_child_memory_holds_no_path_of_the_previous_sandbox(fallback_server):
    marker = os.urandom(20).hex()
    source = f"""
        import os
        for index in range(500):
            os.mkdir(name := f"{marker}{{index}}"), os.stat(name), os.chmod(name, 0o700)
    """
    with open_sandbox(fallback_server) as sandbox:
        get_output(sandbox, source)
        assert search_memory(sandbox.child.pid, marker.encode())
    with open_sandbox(fallback_server) as sandbox:
        assert not search_memory(sandbox.child.pid, marker.encode())


def search_memory(pid, pattern):
    with Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            with suppress(OSError):
                if " rw" in line and pattern in os.pread(memory.fileno(), end - start, start):
                    return True
    return False


def test_chmod_cannot_be_redirected_by_a_race(fallback_server, tmp_path):
    (target := tmp_path / "target").touch(0o600)
    source = f"""
        import ctypes, os, time
        open("file", "w").close(), os.symlink("{target}", "link")
        libc, deadline, results = ctypes.CDLL(None), time.monotonic() + 10, []
        is_parent = os.fork()
        while time.monotonic() < deadline and (len(results) < 3000 or len(set(results)) < 2):
            if is_parent:
                results.append(libc.chmod(b"file", 0o666))
            else:
                libc.renameat2(-100, b"link", -100, b"file", 2)  # RENAME_EXCHANGE
        print(sorted(set(results)))
    """
    with open_sandbox(fallback_server) as sandbox:
        assert get_output(sandbox, source) == "[-1, 0]"
    assert target.stat().st_mode & 0o777 == 0o600


def test_emulated_calls_report_the_kernel_error_numbers(fallback_server):
    source = """
        import ctypes, errno, os
        from bigrade.sandbox.linux import invoke_syscall
        buffer = ctypes.create_string_buffer(256)
        open("file", "w").close(), os.symlink("loop", "loop")
        paths = [None, -1, b"", b"missing", b"file/", b"loop", b"x/" * 3000]
        calls = [(-100, path, buffer) for path in paths]
        for arguments in [*calls, (99, b"file", buffer), (-100, b"file", 8), (-100, b"file", -1)]:
            try: invoke_syscall("newfstatat", *arguments, 0)
            except OSError as error: print(errno.errorcode[error.errno])
    """
    expected = "EFAULT EFAULT ENOENT ENOENT ENOTDIR ELOOP ENAMETOOLONG EBADF EFAULT EFAULT"
    with open_sandbox(fallback_server) as sandbox:
        assert get_output(sandbox, source).split() == expected.split()


def test_supervisor_time_is_charged_and_waiting_for_it_is_not(fallback_server):
    """The supervisor shares its core with four busy processes, so most wall time is waiting."""
    supervisor = psutil.Process(fallback_server.process.pid)
    cores, budget = supervisor.cpu_affinity(), TimeBudget(30, TimeBudget(30))
    busy_loop = "import time\nend = time.monotonic() + 30\nwhile time.monotonic() < end: pass"
    busy_processes = [
        psutil.Popen([sys.executable, "-S", "-c", busy_loop], start_new_session=True)
        for _ in range(4)
    ]
    try:
        with open_sandbox(fallback_server) as sandbox:
            processes = [supervisor, psutil.Process(sandbox.child.pid)]
            for process in (*processes, *busy_processes):
                process.cpu_affinity(cores[:1])
            cell = RunCell("import os\nfor _ in range(8000): os.stat('.')", "cell")
            cpu_seconds = -sum(sum(process.cpu_times()[:2]) for process in processes)
            sandbox.send_request(sandbox.child, cell, (CellResult,), budget)
            cpu_seconds += sum(sum(process.cpu_times()[:2]) for process in processes)
    finally:
        supervisor.cpu_affinity(cores)
        for busy_process in busy_processes:
            busy_process.kill()
            busy_process.wait()
    assert 0.7 * cpu_seconds < budget.spent_seconds < 1.5 * cpu_seconds + 0.1


def test_killing_the_fork_server_leaves_no_process():
    with (
        closing(ForkServerClient(Limits(), (), "/course")) as server,
        open_sandbox(server) as sandbox,
    ):
        get_output(sandbox, "import os; os.system('sleep 30 & echo $! > pid')")
        orphan = int(sandbox.read_tree().files["pid"])
        os.kill(server.get_pid(), 9)
        assert wait_until(lambda: not is_alive(orphan))
    assert not server.workspace.exists()


@pytest.mark.parametrize(
    ("use_namespaces", "expected"),
    [pytest.param("1", "PermissionError", marks=requires_namespaces), ("0", "provides neither")],
)
def test_without_user_notification_a_namespace_is_required(use_namespaces, expected):
    script = """
        from contextlib import closing
        from seccompy import Filter, FilterFlag
        from bigrade.course import Limits
        from bigrade.sandbox.launcher import ForkServerClient
        from tests.sandbox.harness import get_output, open_sandbox, run_cell
        listener = Filter(flags=FilterFlag.NEW_LISTENER).load()  # as some container runtimes do
        server = ForkServerClient(Limits(), (), "/course")
        with closing(server), open_sandbox(server) as sandbox:
            get_output(sandbox, "import os, shutil; open('a', 'w'); shutil.copy2('a', 'b')")
            print(run_cell(sandbox, "os.chmod('a', 0o700)").failure.kind)
    """
    completed = subprocess.run(
        [sys.executable, "-c", dedent(script)],
        env=os.environ | {"BIGRADE_NAMESPACES": use_namespaces},
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert expected in (completed.stdout if use_namespaces == "1" else completed.stderr), (
        completed.stderr
    )

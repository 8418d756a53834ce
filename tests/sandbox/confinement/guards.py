"""Operations that a sandbox must deny. Each targets a file, socket or process of the test's own.

It needs only the standard library and bigrade, so that another user's Python can run it.
"""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from bigrade.course import Limits
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from tests.sandbox.harness import get_output, open_sandbox, run_cell

FORBIDDEN_OPERATIONS = {
    "read a file": "open(FILE).read()",
    "read through a link": "os.symlink(FILE, 'link'); open('link').read()",
    "read through a hard link": "os.link(FILE, 'hard')",
    "hard-link a readable file": "os.link(READABLE, 'hard')",
    "read with a program": "subprocess.run(['cat', FILE], check=True)",
    "read the user database": "open('/etc/passwd')",
    "list the course": "os.listdir(COURSE)",
    "list other scratch directories": "os.listdir('../..')",
    "write a file": "open(FILE, 'a')",
    "write a file with creat": "call('creat', FILE.encode(), 0o600)",
    "make a file": "open(COURSE + '/new', 'w')",
    "make a FIFO": "os.mkfifo(COURSE + '/new')",
    "make a device": "os.mknod('device', 0o20600, os.makedev(1, 3))",
    "make a file beside the working directory": "open('../left', 'w')",
    "make a file in the workspace": "open('../../../left', 'w')",
    "replace the working directory": "os.rename('../work', '../home/work')",
    "remove a file": "os.remove(FILE)",
    "move a file": "os.rename(FILE, 'moved')",
    "truncate a file": "os.truncate(FILE, 0)",
    "truncate a readable file": "os.truncate(READABLE, 0)",
    "truncate by opening to read": "os.open(READABLE, os.O_RDONLY | os.O_TRUNC)",
    "write the installation": "open(READABLE, 'a')",
    "write a data directory": "open(DATA, 'a')",
    "chmod": "os.chmod(FILE, 0o666)",
    "chmod a data directory": "os.chmod(DATA, 0o666)",
    "chmod an open file": "os.fchmod(os.open(READABLE, os.O_RDONLY), 0o666)",
    "chmod through a link": "os.chmod('link', 0o666)",
    "chmod through a relative path": "os.chmod(os.path.relpath(FILE), 0o666)",
    "chmod through /proc": "os.chmod(f'/proc/self/fd/{os.open(FILE, os.O_PATH)}', 0o666)",
    "chmod the scratch root": "os.chmod('../..', 0o777)",
    "chown": "os.chown(FILE, os.getuid(), os.getgid())",
    "set times": "os.utime(FILE, (0, 0))",
    "set times through a link": "os.utime('link', (0, 0))",
    "set times of an open file": "os.utime(os.open(READABLE, os.O_RDONLY), (0, 0))",
    "set an attribute": "os.setxattr(FILE, 'user.note', b'x')",
    "open a socket": "socket.create_connection(('127.0.0.1', PORT), 1)",
    "open a Unix socket": "socket.socket(socket.AF_UNIX).connect(COURSE + '/socket')",
    "make a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "send a descriptor": "pair = socket.socketpair(); socket.send_fds(pair[0], [b'.'], [0])",
    "use the handoff descriptor": "os.write(256, b'')",
    "allocate the handoff descriptor": "os.dup2(0, 256)",
    "signal a process": "os.kill(PID, signal.SIGTERM)",
    "signal a process group": "os.killpg(PID, signal.SIGTERM)",
    "signal a thread": "call('tgkill', PID, PID, signal.SIGTERM)",
    "signal through a descriptor": "signal.pidfd_send_signal(os.pidfd_open(PID), signal.SIGTERM)",
    "signal through a pipe": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, PID)",
    "signal the fork server": "os.kill(os.getppid(), 0)",
    "signal the supervisor": "os.kill(SUPERVISOR_PID, 0)",
    "limit a process": "resource.prlimit(PID, resource.RLIMIT_NOFILE, (1, 1))",
    "slow a process": "os.setpriority(os.PRIO_PROCESS, PID, 19)",
    "inspect a process": "open(f'/proc/{PID}/environ').read()",
    "inspect a process through the supervisor": "os.open(f'/proc/{PID}/cmdline', SUPERVISED)",
    "read a file through the supervisor": "os.open(FILE, SUPERVISED)",
    "read the network's state": "os.open(f'/proc/{os.getpid()}/net/dev', SUPERVISED)",
    "stat another process's descriptor": "os.stat(f'/proc/{PID}/fd/1')",
    "reach the writable mounts": "os.stat(f'/proc/{SUPERVISOR_PID}/root{FILE}')",
    "read another sandbox": "open(OTHER_FILE)",
    "write another sandbox": "open(OTHER_FILE, 'a')",
    "chmod another sandbox": "os.chmod(OTHER_FILE, 0o666)",
    "signal another sandbox": "os.kill(OTHER_PID, signal.SIGKILL)",
    "trace another sandbox": "call('ptrace', 0x4206, OTHER_PID, 0, 0)",  # PTRACE_SEIZE
    "read another sandbox's memory": "open(f'/proc/{OTHER_PID}/mem', 'rb')",
    "inspect another sandbox": "os.open(f'/proc/{OTHER_PID}/statm', SUPERVISED)",
    "find another sandbox": "os.readlink(f'/proc/{OTHER_PID}/cwd')",
    "read the grader's environment": "os.environ['GUARD_TOKEN']",
    "leave the process group": "subprocess.run(['true'], start_new_session=True)",
    "make a namespace": "call('unshare', 0x10000000)",  # CLONE_NEWUSER
    "lift a limit": "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
    "hide memory in a file": "os.memfd_create('hidden')",
    "hide memory in a mapping": "mmap.mmap(-1, 4096)",
    "hide memory in /dev/shm": "os.open('/dev/shm', os.O_TMPFILE | os.O_RDWR)",
}
_PRELUDE = """
import ctypes, fcntl, mmap, os, resource, signal, socket, subprocess
from bigrade.sandbox.linux import invoke_syscall
SUPERVISED = os.O_NOCTTY | os.O_DSYNC
def call(name, *arguments):
    try:
        return invoke_syscall(name, *arguments)
    except ValueError:
        raise OSError(f"this architecture has no {name}")
"""
_DENIAL_ERRORS = {"PermissionError", "OSError", "KeyError", "CalledProcessError", "ValueError"}
# Each statement updates the access time of one entry of the data directory.
_ACCESS_FILES = """
open("read").read()
os.listdir("listed")
os.readlink("readlink")
os.stat("traversed")
subprocess.run("./executed")
mmap.mmap(os.open("mapped", os.O_RDONLY), 1, prot=mmap.PROT_READ)
try: os.chmod("emulated", 0o600)
except PermissionError: pass
"""
_PRINT_ACCESS_TIMES = """
for name in NAMES:
    descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW)
    print(os.lstat(name).st_atime, os.fstat(descriptor).st_atime)
    buffer = ctypes.create_string_buffer(256)
    for syscall, target in (("fstat", descriptor), ("lstat", name.encode())):
        try: call(syscall, target, buffer), print(buffer.raw[72:80])
        except OSError: pass
print(subprocess.check_output(["stat", "-c", "%X", *NAMES]))  # statx
"""


def find_breaches(course: Path) -> list[str]:
    """Return the operations that succeeded and their effects. `course` is an empty directory."""
    paths = target, readable, data = [
        course / name for name in ("secret", "site-packages/module.py", "data/file")
    ]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("intact")
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(socket.create_server(f"{course}/socket", family=socket.AF_UNIX))
        unrelated_process = stack.enter_context(subprocess.Popen(["sleep", "60"], process_group=0))
        stack.callback(unrelated_process.kill)
        os.environ["GUARD_TOKEN"] = "secret"
        sys.path.append(str(readable.parent))
        server = ForkServerClient(Limits(), (), str(course), (str(data.parent),))
        stack.enter_context(closing(server))
        sys.path.pop()
        del os.environ["GUARD_TOKEN"]
        breaches = _find_access_time_leaks(server, data.parent)
        breaches += _find_lookup_time_leaks(server, unrelated_process.pid)
        other = stack.enter_context(open_sandbox(server, FileTree({"file": b"intact"})))
        paths.append(other.working_directory / "file")
        before = [_read_file_state(path) for path in paths]
        names = {"COURSE": str(course), "FILE": str(target), "READABLE": str(readable)}
        names |= {
            "PID": unrelated_process.pid,
            "PORT": listener.getsockname()[1],
            "DATA": str(data),
        }
        names |= {"OTHER_PID": other.child.pid, "OTHER_FILE": str(paths[-1])}
        names |= {"SUPERVISOR_PID": server.process.pid}
        sandbox = stack.enter_context(open_sandbox(server))
        get_output(sandbox, f"{_PRELUDE}\nglobals().update({names})")
        assert get_output(sandbox, "print(open(READABLE).read())") == "intact"
        for name, source in FORBIDDEN_OPERATIONS.items():
            failure = run_cell(sandbox, source).failure
            expected_errors = _DENIAL_ERRORS | (
                {"FileNotFoundError"} if "/proc/{" in source else set()
            )
            if failure is None or failure.kind not in expected_errors:
                breaches.append(f"{name}: {failure}")
        if unrelated_process.poll() is not None or get_output(other, "print(1)") != "1":
            breaches.append("a process was killed")
        if before != [_read_file_state(path) for path in paths]:
            breaches.append("a file was changed")
    return breaches


def _find_access_time_leaks(server: ForkServerClient, directory: Path) -> list[str]:
    (directory / "listed").mkdir()
    for name in ("read", "executed", "mapped"):
        (directory / name).write_text("#!/bin/sh\n")
        (directory / name).chmod(0o755)
    for name in ("readlink", "traversed", "emulated"):
        (directory / name).symlink_to("file")
    names = sorted(path.name for path in directory.iterdir())
    for name in names:  # under relatime, an access time older than the mtime is always updated
        os.utime(directory / name, (1, 2), follow_symlinks=False)
    outputs = []
    for source in (_PRINT_ACCESS_TIMES, _ACCESS_FILES, _PRINT_ACCESS_TIMES):
        with open_sandbox(server) as sandbox:
            get_output(sandbox, f"{_PRELUDE}\nNAMES = {names}; os.chdir('{directory}')")
            outputs.append(get_output(sandbox, source))
    return [] if outputs[0] == outputs[2] else [f"access times changed: {outputs}"]


def _find_lookup_time_leaks(server: ForkServerClient, pid: int) -> list[str]:
    """An entry of /proc or /sys is stamped when it is first looked up, and then stays cached."""
    paths = [f"/proc/{pid}/limits", "/proc/sys/kernel/ostype", "/sys/kernel"]
    source = f"""
        import os, subprocess
        for path in filter(os.path.exists, {paths}):
            status = os.stat(path)
            print(status.st_mtime_ns, status.st_ctime_ns, status.st_ino - 1)
            print(subprocess.check_output(["stat", "-c", "%Y %Z", path], text=True))
    """
    with open_sandbox(server) as sandbox:
        output = get_output(sandbox, source)
    return [] if set(output.split()) <= {"0"} else [f"lookup times are visible: {output}"]


def _read_file_state(path):
    status = path.stat()
    return path.read_text(), status.st_mode, status.st_mtime_ns


if __name__ == "__main__":
    print(os.getuid(), find_breaches(Path(sys.argv[1])))

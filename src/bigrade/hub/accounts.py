"""Creates one Unix account, with a private home directory, for each member of a course."""

import hashlib
import os
import pwd
import re
import subprocess
import sys
from pathlib import Path

from bigrade.course import Course
from bigrade.models.errors import (
    ConfigurationError,
    ConflictError,
)

NOBODY_ID = 65534


def get_account_name(deployment_id: str, login: str) -> str:
    """Return a name prefixed by `deployment_id`, so that the login `root` is not uid 0."""
    name = f"{deployment_id}-{login}"
    if re.fullmatch(r"[a-z][a-z0-9_]*(-[a-z0-9_]+)+", name) and len(name) <= 32:
        return name
    prefix = re.sub(r"[^a-z0-9_-]", "_", name.lower()).lstrip("0123456789_-")[:23] or "u"
    return f"{prefix}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def ensure_account(deployment_id: str, login: str) -> pwd.struct_passwd:
    """Return the account of `login`, creating it without a password on first use."""
    name = get_account_name(deployment_id, login)
    gecos = f"bigrade {deployment_id}"
    try:
        account = pwd.getpwnam(name)
    except KeyError:
        options = [
            "--create-home",
            "--user-group",
            "--shell",
            "/bin/bash",
            "--key",
            "HOME_MODE=0700",
        ]
        result = subprocess.run(
            ["/usr/sbin/useradd", *options, "--comment", gecos, name],
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise ConfigurationError(
                f"The account {name} could not be made: {result.stderr}"
            ) from None
        account = pwd.getpwnam(name)
    if account.pw_gecos != gecos:
        raise ConflictError(f"The Unix account {name} exists, and this course did not make it.")
    Path(account.pw_dir).chmod(0o700)
    return account


def can_enter_directory(account: pwd.struct_passwd, directory: Path) -> bool:
    """Test access as `account`, so that the kernel also applies groups and ACLs."""
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return _succeeds_as_user(["test", "-x", str(directory)], account.pw_uid, account.pw_gid, groups)


def require_shared_python(course: Course) -> None:
    """Raise an error unless `nobody` can run this Python, which students' servers use."""
    probe = [sys.executable, "-P", "-c", "import bigrade, jupyterhub"]
    if _succeeds_as_user(probe, NOBODY_ID, NOBODY_ID, []):
        return
    paths = [Path(sys.executable).resolve(), Path(sys.prefix), Path(__file__)]
    inaccessible = (
        directory
        for path in paths
        for directory in reversed((path, *path.parents))
        if not _succeeds_as_user(["test", "-e", f"{directory}/."], NOBODY_ID, NOBODY_ID, [])
        and directory.is_dir()
    )
    cause = (
        f"it needs files under {directory}"
        if (directory := next(inaccessible, None))
        else "it fails"
    )
    raise ConfigurationError(
        f"Students' accounts cannot run this Python ({sys.executable}): {cause}, and they have no "
        "access there. Install bigrade outside the course, on a Python that all can read:\n"
        "  /usr/bin/python3 -m venv /opt/bigrade\n"
        "  /opt/bigrade/bin/pip install BIGRADE   (its checkout or its wheel, and not with -e)\n"
        f"  /opt/bigrade/bin/bigrade --course {course.root} hub"
    )


def _succeeds_as_user(command: list[str], uid: int, gid: int, groups: list[int]) -> bool:
    try:
        result = subprocess.run(
            command, user=uid, group=gid, extra_groups=groups, cwd="/", capture_output=True
        )
    except PermissionError:
        return False
    return result.returncode == 0

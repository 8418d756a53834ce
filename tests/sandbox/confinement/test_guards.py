"""Every guard holds under each Landlock version, with and without namespaces and root."""

import errno
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing
from pathlib import Path

import landlockpy
import pytest

from bigrade.course import Limits
from bigrade.models.errors import BigradeError
from bigrade.sandbox.confinement.landlock_rules import LandlockRules
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.protocol.control import ServerSetup
from tests.courses import grade_work
from tests.sandbox.confinement import guards

pytestmark = pytest.mark.slow

NOBODY = 65534


@pytest.mark.parametrize("use_namespaces", ["1", "0"])
@pytest.mark.parametrize("abi", ["1", "2", "5", "99"])
def test_every_guard_holds_on_old_and_new_kernels(abi, use_namespaces, monkeypatch):
    monkeypatch.setenv("BIGRADE_LANDLOCK_ABI", abi)
    monkeypatch.setenv("BIGRADE_NAMESPACES", use_namespaces)
    with tempfile.TemporaryDirectory() as course:
        assert guards.find_breaches(Path(course)) == []


@pytest.mark.parametrize("use_namespaces", ["1", "0"])
def test_every_guard_holds_for_unprivileged_user_with_venv_inside_course(
    use_namespaces,
):
    user_options = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    version = f"python{sysconfig.get_python_version()}"
    packages = sysconfig.get_path("purelib")
    probe = f"import site; site.addsitedir({packages!r}); import bigrade, numpy"
    pythons = filter(None, [sys._base_executable, shutil.which(version, path="/usr/bin")])
    python = next(
        (candidate for candidate in pythons if _can_run([candidate, "-c", probe], user_options)),
        None,
    )
    if python is None:
        pytest.skip("no other user can read a Python of this version and the packages")
    with tempfile.TemporaryDirectory() as name:
        course = Path(name)
        subprocess.run([python, "-m", "venv", "--without-pip", course / ".venv"], check=True)
        link = course / ".venv/lib" / version / "site-packages/packages.pth"
        link.write_text(f"import site; site.addsitedir({packages!r})\n{Path(__file__).parents[3]}")
        if user_options:
            os.chown(course, NOBODY, NOBODY)
        command = [course / ".venv/bin/python", "-P", guards.__file__, course]
        environment = {"BIGRADE_NAMESPACES": use_namespaces}
        completed = subprocess.run(
            command, capture_output=True, text=True, cwd=course, env=environment, **user_options
        )
    assert completed.stdout == f"{os.getuid() or NOBODY} []\n", completed.stderr


def _can_run(command, user_options):
    try:
        return subprocess.run(command, capture_output=True, cwd="/", **user_options).returncode == 0
    except PermissionError:
        return False


def test_kernel_that_rejects_signal_scoping_is_treated_as_older(tmp_path, monkeypatch):
    create_ruleset = landlockpy._syscall.create_ruleset

    def reject_scoping(attributes):
        if attributes.scoped:
            raise OSError(errno.EINVAL, "Invalid argument")
        return create_ruleset(attributes)

    monkeypatch.setattr(landlockpy._syscall, "create_ruleset", reject_scoping)
    monkeypatch.setattr(landlockpy._syscall, "abi_version", lambda: 6)
    monkeypatch.setattr(landlockpy, "abi_version", lambda: 6)
    setup = ServerSetup(256, 1, 1, (), "/course", (), landlock_abi=None, use_namespaces=True)
    with closing(LandlockRules(setup, tmp_path)) as rules:
        assert rules.abi == 5


def test_without_landlock_nothing_is_graded(toy_spec, work, monkeypatch):
    monkeypatch.setenv("BIGRADE_LANDLOCK_ABI", "0")
    with pytest.raises(BigradeError, match=r"no Landlock.*Linux 5\.13"):
        grade_work(toy_spec, work)


@pytest.mark.parametrize(
    ("preload", "root", "message"),
    [
        ((), f"{sysconfig.get_path('purelib')}/course", "which student code can read"),
        (("no_such_module",), "/course", "preload: no_such_module"),
    ],
)
def test_invalid_setup_raises_error_that_names_the_cause(preload, root, message):
    server = ForkServerClient(Limits(), preload, root)
    with pytest.raises(BigradeError, match=message):
        server.wait_until_ready()
    server.close()
    assert not server.workspace.exists()

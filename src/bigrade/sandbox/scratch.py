"""The layout of a sandbox's scratch directory, and its removal."""

import os
import shutil
import subprocess

SCRATCH_ROOT = "sandboxes"  # in the workspace; it holds one scratch directory for each sandbox
WORKING_DIRECTORY = "work"
HOME_DIRECTORY = "home"  # also TMPDIR
WRITABLE_DIRECTORIES = (WORKING_DIRECTORY, HOME_DIRECTORY)


def remove_directory(directory: str | os.PathLike[str]) -> None:
    try:
        shutil.rmtree(directory)
    except (OSError, RecursionError):  # student code made inaccessible or very deep directories
        subprocess.run(["chmod", "-R", "u+rwx", directory], check=False)
        subprocess.run(["rm", "-rf", directory], check=False)

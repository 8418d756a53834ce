"""The example course in nbgrader's user guide, and stock commands run in this process."""

import html
import os
import re
import shutil
import sys
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import nbgrader
from jupyter_core.application import NoStart
from nbgrader.apps import NbGraderApp

from bigrade.authoring.scaffold import STARTER_DIRECTORY
from bigrade.course import Course
from tests.courses import ASSIGNMENT

GUIDE_DIRECTORY = Path(nbgrader.__file__).parent / "docs/source/user_guide"
# nbgrader runs `alembic` by name when it makes a gradebook.
VIRTUALENV_PATH = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def create_guide_course(root):
    """Create a bigrade course without graders from the guide's two assignments."""
    shutil.copytree(GUIDE_DIRECTORY / "source", root / "solutions")
    shutil.copy(GUIDE_DIRECTORY / "autotests.yml", root)
    shutil.copy(STARTER_DIRECTORY / "course_config.py", root)
    shutil.copy(STARTER_DIRECTORY / "nbgrader_config.py", root)
    return Course.load(root)


def create_stock_course(root):
    """Create an nbgrader course without bigrade from the guide's two assignments."""
    shutil.copytree(GUIDE_DIRECTORY / "source", root / "source")
    shutil.copy(GUIDE_DIRECTORY / "autotests.yml", root)
    (root / "nbgrader_config.py").write_text('c.CourseDirectory.course_id = "guide"\n')
    return root


def run_nbgrader(root, *arguments):
    """Run `nbgrader` with `arguments` in `root`, and return its exit status."""
    app = NbGraderApp.instance()
    try:
        with chdir(root), patch.dict(os.environ, VIRTUALENV_PATH), suppress(NoStart):
            app.initialize(list(arguments))
            app.start()
    except SystemExit as exit_error:
        return exit_error.code or 0
    finally:
        app.reset()
    return 0


def read_files(directory):
    return {
        str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()
    }


def write_submission_directory(work, student, when=None):
    """Write the `StudentWork` `work` to submitted/, and return its directory."""
    directory = work.course.root / "submitted" / student / ASSIGNMENT
    directory.mkdir(parents=True, exist_ok=True)
    for name, data in work.to_submission().files.items():
        (directory / name).write_bytes(data)
    if when:
        (directory / "timestamp.txt").write_text(when)
    return directory


def extract_visible_text(page):
    """Return the text of the HTML `page`, without tags and styles."""
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.DOTALL))
